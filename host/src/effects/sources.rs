//! Git commits, charts and OCI artifacts, under the `sources` grant.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use wasmop_sources::{Credentials, Source, Tree};

use super::World;
use crate::cluster::Change;
use crate::interface::options::{self, SourceCredentials, SourceOptions};
use crate::interface::sources::{self, SourceKind};
use crate::interface::{Entry, EntryKind, Error, ErrorKind};
use crate::mapping::UrlUse;

const DEFAULT_POLL_SECONDS: u32 = 180;

#[derive(Clone)]
pub(super) struct OpenTree {
    pub tree: Arc<Tree>,
    pub url: String,
}

/// A source, and the reason for the last URL that its grant refused.
struct Granted {
    source: Source,
    refusal: Arc<Mutex<Option<String>>>,
}

impl Granted {
    fn explain(&self, error: wasmop_sources::Error) -> Error {
        self.refusal.lock().take().map_or_else(|| error.into(), Error::denied)
    }
}

impl World {
    pub async fn resolve(&self, source: &sources::Source, revision: &str) -> Result<String, Error> {
        let options: SourceOptions = options::parse(&source.options).map_err(Error::invalid)?;
        let every = Duration::from_secs(options.poll_seconds.unwrap_or(DEFAULT_POLL_SECONDS).into());
        let max_age = match every {
            _ if options.refresh => Duration::ZERO,
            Duration::ZERO => Duration::from_secs(DEFAULT_POLL_SECONDS.into()),
            every => every,
        };
        let granted = self.granted(source, options).await?;
        let sources = &self.reach.services.sources;
        let resolved =
            sources.resolve(&granted.source, revision, max_age).await.map_err(|error| granted.explain(error));
        let listener = self.dependencies.listener.clone();
        let watch = sources.watch(
            &granted.source,
            revision,
            resolved.clone().ok(),
            every,
            Arc::new(move || listener(Change::default())),
        );
        self.dependencies.hold(Arc::new(watch));
        resolved
    }

    pub async fn open(&self, source: &sources::Source, resolved: &str) -> Result<String, Error> {
        let granted = self.granted(source, options::parse(&source.options).map_err(Error::invalid)?).await?;
        let tree = self
            .reach
            .services
            .sources
            .open(&granted.source, resolved)
            .await
            .map_err(|error| granted.explain(error))?;
        let handle = tree.id().to_owned();
        self.call.lock().trees.insert(handle.clone(), OpenTree { tree, url: source.url.clone() });
        Ok(handle)
    }

    pub fn entries(&self, tree: &str, folder: &str, recursive: bool) -> Result<Vec<Entry>, Error> {
        Ok(self.tree(tree)?.tree.entries(folder, recursive)?.into_iter().map(Into::into).collect())
    }

    pub fn read_file(&self, tree: &str, path: &str) -> Result<Vec<u8>, Error> {
        Ok(self.tree(tree)?.tree.read(path)?)
    }

    pub(super) fn tree(&self, handle: &str) -> Result<OpenTree, Error> {
        self.call
            .lock()
            .trees
            .get(handle)
            .cloned()
            .ok_or_else(|| Error::invalid("the tree was not opened in this call"))
    }

    async fn granted(&self, source: &sources::Source, options: SourceOptions) -> Result<Granted, Error> {
        let mut credentials = match &options.credentials {
            Some(references) => self.source_credentials(references).await?,
            None => Credentials::default(),
        };
        credentials.ca =
            [credentials.ca.take(), options.ca].into_iter().flatten().reduce(|one, other| format!("{one}\n{other}"));
        let (reach, refusal) = (self.reach.clone(), Arc::new(Mutex::new(None)));
        let noted = refusal.clone();
        let source = Source {
            kind: match source.kind {
                SourceKind::Git => wasmop_sources::Kind::Git,
                SourceKind::Chart => wasmop_sources::Kind::Chart,
                SourceKind::Oci => wasmop_sources::Kind::Oci,
            },
            url: source.url.clone(),
            chart: options.chart,
            tag_prefix: options.tag_prefix,
            credentials,
            known_hosts: options.known_hosts,
            insecure: options.insecure,
            allowed: Arc::new(move |url| {
                reach.permissions.check_url(UrlUse::Sources, url).map_err(|why| *noted.lock() = Some(why)).is_ok()
            }),
        };
        Ok(Granted { source, refusal })
    }

    async fn source_credentials(&self, references: &SourceCredentials) -> Result<Credentials, Error> {
        let secret = self.secret(&references.secret).await?;
        Ok(Credentials {
            username: secret.text(&references.username)?,
            password: secret.text(&references.password)?,
            token: secret.text(&references.token)?,
            ssh_private_key: secret.text(&references.ssh_private_key)?,
            ssh_passphrase: secret.text(&references.ssh_passphrase)?,
            ca: secret.text(&references.ca)?,
            client_certificate: secret.text(&references.client_certificate)?,
            client_key: secret.text(&references.client_key)?,
        })
    }
}

impl From<wasmop_sources::Error> for Error {
    fn from(error: wasmop_sources::Error) -> Self {
        let kind = match error.kind() {
            wasmop_sources::ErrorKind::Denied => ErrorKind::Denied,
            wasmop_sources::ErrorKind::NotFound => ErrorKind::NotFound,
            wasmop_sources::ErrorKind::Invalid => ErrorKind::Invalid,
            wasmop_sources::ErrorKind::Unavailable => ErrorKind::Unavailable,
        };
        Self { kind, message: error.to_string() }
    }
}

impl From<wasmop_sources::EntryKind> for EntryKind {
    fn from(kind: wasmop_sources::EntryKind) -> Self {
        match kind {
            wasmop_sources::EntryKind::File => Self::File,
            wasmop_sources::EntryKind::Directory => Self::Directory,
            wasmop_sources::EntryKind::OutsideLink => Self::OutsideLink,
            wasmop_sources::EntryKind::BrokenLink => Self::BrokenLink,
        }
    }
}

impl From<wasmop_sources::Entry> for Entry {
    fn from(entry: wasmop_sources::Entry) -> Self {
        Self { path: entry.path, kind: entry.kind.into() }
    }
}
