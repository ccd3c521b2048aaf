//! Git commits, charts and OCI artifacts, under the `sources` grant.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::oneshot;
use wasmop_cluster::Change;
use wasmop_model::interface;
use wasmop_model::interface::options::{SourceCredentials, SourceOptions};
use wasmop_model::interface::{Content, Entry, Error, Mount, SourceKind, options};
use wasmop_model::reconciler::UrlUse;
use wasmop_sandbox::packed;
use wasmop_sources::{Credentials, Source, Tree};

use super::{Secret, World};
use crate::turns::Server;

const DEFAULT_POLL: Duration = Duration::from_secs(180);
const FETCH_RETRY: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct OpenTree {
    pub tree: Arc<Tree>,
    pub url: String,
    /// How soon to try again for a submodule whose server is down. Zero for never.
    retry: Duration,
}

impl World {
    pub async fn resolve(&self, source: &interface::Source, revision: &str) -> Result<String, Error> {
        let options: SourceOptions = options::parse(&source.options).map_err(Error::invalid)?;
        let every = poll_interval(&options);
        let refresh = options.refresh;
        let max_age = match every {
            _ if refresh => Duration::ZERO,
            Duration::ZERO => DEFAULT_POLL,
            every => every,
        };
        let source = self.source(source, options).await?;
        if let Some(stand_ins) = &self.stand_ins {
            return stand_ins.resolve(&source, revision);
        }
        let sources = &self.capabilities.services.sources;
        if refresh {
            sources.retry_credentials(&source, revision);
        }
        let resolved = self.wait_for_source(&source, sources.resolve(&source, revision, max_age)).await;
        let listener = self.dependencies.listener.clone();
        let on_change = Arc::new(move || listener(Change::default()));
        self.dependencies.hold(Arc::new(sources.watch(&source, revision, resolved.clone().ok(), every, on_change)));
        Ok(resolved?)
    }

    pub async fn open(&self, source: &interface::Source, resolved: &str) -> Result<String, Error> {
        let options: SourceOptions = options::parse(&source.options).map_err(Error::invalid)?;
        let (retry, with_submodules) = (poll_interval(&options).min(FETCH_RETRY), options.submodules);
        let located = self.source(source, options).await?;
        let sources = &self.capabilities.services.sources;
        let opened = match &self.stand_ins {
            Some(stand_ins) => Ok(stand_ins.open(&located, resolved)?),
            None if with_submodules => {
                self.wait_for_source(&located, sources.open_with_submodules(&located, resolved)).await
            }
            None => self.wait_for_source(&located, sources.open(&located, resolved)).await,
        };
        let tree = opened.map_err(|error| self.retried(error, retry))?;
        let handle = tree.id().to_owned();
        self.call.lock().trees.insert(handle.clone(), OpenTree { tree, url: source.url.clone(), retry });
        Ok(handle)
    }

    /// Names the packed files by their digest in each mount that shows them. False if none does.
    pub(super) fn open_packed(&self, tree: Arc<Tree>, mounts: &mut [Mount]) -> bool {
        let (handle, mut is_shown) = (format!("{}@{}", packed::TREE, tree.id()), false);
        for mount in mounts {
            if let Content::Tree(name) = &mut mount.content
                && name == packed::TREE
            {
                name.clone_from(&handle);
                is_shown = true;
            }
        }
        self.call.lock().trees.insert(handle, OpenTree { tree, url: packed::TREE.into(), retry: Duration::ZERO });
        is_shown
    }

    pub fn entries(&self, tree: &str, folder: &str, recursive: bool) -> Result<Vec<Entry>, Error> {
        let open = self.tree(tree)?;
        let entries = open.tree.entries(folder, recursive);
        self.check_submodules(&open)?;
        Ok(entries?.into_iter().map(Into::into).collect())
    }

    pub fn read_file(&self, tree: &str, path: &str) -> Result<Vec<u8>, Error> {
        let open = self.tree(tree)?;
        let content = open.tree.read(path);
        self.check_submodules(&open)?;
        Ok(content?)
    }

    /// Fails if, since this was last asked, anything has looked inside a submodule that could not be read.
    pub(super) fn check_submodules(&self, open: &OpenTree) -> Result<(), Error> {
        match open.tree.take_missed() {
            Some(error) => Err(self.retried(error, open.retry)),
            None => Ok(()),
        }
    }

    /// No poll sees a fetch start to work: the revision's answer stays the same.
    fn retried(&self, error: wasmop_sources::Error, delay: Duration) -> Error {
        if error.kind() == wasmop_sources::ErrorKind::Unavailable && !delay.is_zero() {
            self.reconcile_after(delay);
        }
        error.into()
    }

    pub(super) fn tree(&self, handle: &str) -> Result<OpenTree, Error> {
        self.call
            .lock()
            .trees
            .get(handle)
            .cloned()
            .ok_or_else(|| Error::invalid("the tree was not opened in this call"))
    }

    /// An answer from memory needs no seat at the server.
    async fn wait_for_source<T>(
        &self,
        source: &Source,
        answer: impl Future<Output = Result<T, wasmop_sources::Error>>,
    ) -> Result<T, wasmop_sources::Error> {
        let mut answer = pin!(answer);
        let answer = match answer.as_mut().now_or_never() {
            Some(known) => known,
            None => self.turn.wait_for(Server::of(&source.granted_url()?), answer).await,
        };
        if let Some(token) = self.capabilities.services.sources.token_of(source) {
            self.mask_token(&token);
        }
        answer
    }

    /// A later pass cancels it.
    fn reconcile_after(&self, delay: Duration) {
        let (held, released) = oneshot::channel::<()>();
        let listener = self.dependencies.listener.clone();
        tokio::spawn(async move {
            if tokio::time::timeout(delay, released).await.is_err() {
                listener(Change::default());
            }
        });
        self.dependencies.hold(Arc::new(held));
    }

    async fn source(&self, source: &interface::Source, options: SourceOptions) -> Result<Source, Error> {
        let (login, mut credentials) = match &options.credentials {
            Some(references) => {
                let secret = self.secret(&references.secret).await?;
                let mut credentials = credentials_in(&secret, references)?;
                if let Some(app) = &references.github_app {
                    credentials.github_app = Some(self.github_app(&secret, app)?);
                }
                (Some(secret), credentials)
            }
            None => (None, Credentials::default()),
        };
        let authorities = [credentials.ca.take(), options.ca.clone()];
        credentials.ca = authorities.into_iter().flatten().reduce(|one, other| format!("{one}\n{other}"));
        let proxy = match &options.proxy {
            Some(given) => self.proxy(given).await?,
            None => None,
        };
        let capabilities = self.capabilities.clone();
        let source = Source {
            kind: match source.kind {
                _ if options.single_file => wasmop_sources::Kind::File,
                SourceKind::Git => wasmop_sources::Kind::Git,
                SourceKind::Chart => wasmop_sources::Kind::Chart,
                SourceKind::Oci => wasmop_sources::Kind::Oci,
            },
            url: source.url.clone(),
            chart: options.chart.clone(),
            tag_prefix: options.tag_prefix.clone(),
            credentials,
            known_hosts: options.known_hosts.clone(),
            insecure: options.insecure,
            proxy,
            allowed: Arc::new(move |url| capabilities.permissions.check_url(UrlUse::Sources, url).is_ok()),
        };
        if options.insecure || options.ca.is_some() {
            self.check_source_trust(&source.granted_url()?, &options, login.as_ref())?;
        }
        Ok(source)
    }
}

fn credentials_in(secret: &Secret, references: &SourceCredentials) -> Result<Credentials, Error> {
    Ok(Credentials {
        username: secret.text(&references.username)?,
        password: secret.text(&references.password)?,
        token: secret.text(&references.token)?,
        ssh_private_key: secret.text(&references.ssh_private_key)?,
        ssh_passphrase: secret.text(&references.ssh_passphrase)?,
        ca: secret.text(&references.ca)?,
        client_certificate: secret.text(&references.client_certificate)?,
        client_key: secret.text(&references.client_key)?,
        github_app: None,
    })
}

fn poll_interval(options: &SourceOptions) -> Duration {
    options.poll_seconds.map_or(DEFAULT_POLL, |seconds| Duration::from_secs(seconds.into()))
}
