//! The entry point: resolve, watch and open.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use url::Url;
use wasmop_registry::{Cache, Settings};

use crate::endpoint::Endpoint;
use crate::fetcher::{Content, Fetcher};
use crate::git::refs;
use crate::open_trees::OpenTrees;
use crate::question::{Answer, Listing, Query, Question};
use crate::remote::{Remote, Watcher};
use crate::store::Store;
use crate::submodules::{Failures, Submodules};
use crate::{Error, Kind, Source, Tokens, Tree, Watch, oci, pushed};

/// How long an unwatched listing stays in memory.
const KEPT_IDLE: Duration = Duration::from_secs(600);

/// Every source of one host. Clones are cheap and share listings, polls and trees.
#[derive(Clone)]
pub struct Sources(Arc<Caches>);

struct Caches {
    fetcher: Arc<Fetcher>,
    remotes: Mutex<HashMap<RemoteKey, Arc<Remote>>>,
    trees: OpenTrees,
    failed_submodules: Failures,
}

#[derive(PartialEq, Eq, Hash)]
struct RemoteKey {
    endpoint: String,
    url: Url,
    query: Query,
}

impl Sources {
    /// Keeps up to `max_bytes` of trees in `dir`. `cache` and `settings` are for OCI registries.
    /// It touches neither disk nor network until it is used.
    pub fn new(dir: PathBuf, max_bytes: u64, cache: Cache, settings: Settings) -> Self {
        let fetcher = Arc::new(Fetcher::new(Store::new(dir, max_bytes), cache, settings));
        let (remotes, trees, failed_submodules) = Default::default();
        Self(Arc::new(Caches { fetcher, remotes, trees, failed_submodules }))
    }

    /// The full commit, chart version or digest that `revision` means.
    ///
    /// A listing younger than `max_age` is reused, and so for a few seconds is a failure. With a
    /// `max_age` of zero the answer comes from a request that began after this call.
    pub async fn resolve(&self, source: &Source, revision: &str, max_age: Duration) -> Result<String, Error> {
        let question = Question::new(source, revision)?;
        let Some(remote) = self.remote(&question) else {
            return Ok(question.revision);
        };
        let attempt = remote.attempt(&question.allowed, max_age).await?;
        match question.answer(&attempt)? {
            Answer::Resolved(resolved) => Ok(resolved),
            Answer::Abbreviated(digits) => {
                Ok(self.tree(&question, Content::Commit(digits)).await?.index.revision.clone())
            }
        }
    }

    /// Lets credentials that were refused be tried again now, since the server's side may have been mended.
    pub fn retry_credentials(&self, source: &Source, revision: &str) {
        if let Ok(question) = Question::new(source, revision) {
            self.0.fetcher.pauses.end_refusals(&question.endpoint.key);
        }
    }

    /// Calls `on_change` each time the answer to `revision` changes, starting from `seen`. None
    /// stands for a failure, so an outage and its end are changes.
    ///
    /// The repository is polled at the shortest `every` of its watchers; zero asks for no poll.
    /// Call this inside a Tokio runtime. `on_change` must not block, and runs before this returns
    /// if `seen` is already out of date.
    pub fn watch(
        &self,
        source: &Source,
        revision: &str,
        seen: Option<String>,
        every: Duration,
        on_change: Arc<dyn Fn() + Send + Sync>,
    ) -> Watch {
        let watch = Question::new(source, revision).ok().and_then(|question| {
            let remote = self.remote(&question)?;
            Some(remote.watch(Watcher { question, seen: Mutex::new(seen), every, on_change }))
        });
        watch.unwrap_or_default()
    }

    /// The files at what [`resolve`](Self::resolve) gave.
    pub async fn open(&self, source: &Source, resolved: &str) -> Result<Arc<Tree>, Error> {
        let question = Question::new(source, resolved)?;
        let revision = question.revision.clone();
        let unresolved = |expected| Error::Revision { revision: revision.clone(), expected };
        let content = match source.kind {
            Kind::Git if refs::is_commit(&revision) => Content::Commit(revision.to_ascii_lowercase()),
            Kind::Git => return Err(unresolved("a commit, as `resolve` gives it")),
            Kind::Oci if oci::is_digest(&revision) => Content::Artifact(revision),
            Kind::Oci => return Err(unresolved("a digest, as `resolve` gives it")),
            Kind::File => self.file(&question).await?,
            Kind::Chart => match self.chart(&question, Duration::MAX).await {
                // The version may be newer than the listing.
                Err(Error::NoRevision { .. } | Error::NoChart { .. }) => self.chart(&question, Duration::ZERO).await?,
                found => found?,
            },
        };
        self.tree(&question, content).await
    }

    /// The same, with a commit's submodules in their places. Each call gives a tree of its own, which notes
    /// [whether one was missed](Tree::has_missed).
    pub async fn open_with_submodules(&self, source: &Source, resolved: &str) -> Result<Arc<Tree>, Error> {
        let tree = self.open(source, resolved).await?;
        if source.kind != Kind::Git {
            return Ok(tree);
        }
        let open = |question: Question, content: Content| async move { self.tree(&question, content).await }.boxed();
        Submodules::join(source, tree, &open, &self.0.failed_submodules).await
    }

    /// Lists again the git repository with this web address, or every one, for those who watch it. Gives the
    /// number of listings that it concerns. Call this inside a Tokio runtime.
    pub fn note_push(&self, web_url: Option<&Url>) -> usize {
        let remotes = self.0.remotes.lock().unwrap_or_else(PoisonError::into_inner);
        let mut count = 0;
        for (key, remote) in remotes.iter() {
            if key.query == Query::Refs && web_url.is_none_or(|web| pushed::is_same_repository(&key.url, web)) {
                remote.note_push();
                count += 1;
            }
        }
        count
    }

    /// The tokens of GitHub Apps, which other requests may share.
    pub fn tokens(&self) -> &Tokens {
        &self.0.fetcher.clients.tokens
    }

    /// The token that the source's GitHub App was last given, if it has one.
    pub fn token_of(&self, source: &Source) -> Option<String> {
        source.credentials.github_app.as_ref()?;
        self.tokens().last(&Endpoint::of(source).ok()?.credentials.github_app?)
    }

    /// A chart version can be published again, so its content is named by what the server lists.
    async fn chart(&self, question: &Question, max_age: Duration) -> Result<Content, Error> {
        let layer = |digest: &String| Content::ChartLayer(digest.clone());
        let Some(remote) = self.remote(question) else {
            return Ok(layer(&question.revision));
        };
        let url = &question.endpoint.url;
        match &*remote.attempt(&question.allowed, max_age).await?.result_for(&question.allowed, url)? {
            Listing::Index(index) => {
                Ok(Content::Release(index.find(url, &question.chart, &question.revision)?.clone()))
            }
            Listing::Digest(digest) => Ok(layer(digest)),
            Listing::Refs(_) | Listing::Tags(_) | Listing::File(_) => {
                Err(Error::Revision { revision: question.revision.clone(), expected: "a version with three numbers" })
            }
        }
    }

    /// A server has only a file's present content.
    async fn file(&self, question: &Question) -> Result<Content, Error> {
        let url = &question.endpoint.url;
        if let Some(remote) = self.remote(question)
            && let Listing::File(file) =
                &*remote.attempt(&question.allowed, Duration::MAX).await?.result_for(&question.allowed, url)?
            && file.digest == question.revision
        {
            return Ok(Content::File(file.clone()));
        }
        let revision = question.revision.clone();
        Err(Error::NoRevision { url: url.to_string(), wanted: "content with the digest".into(), revision })
    }

    async fn tree(&self, question: &Question, content: Content) -> Result<Arc<Tree>, Error> {
        let load = |visited_urls| self.0.fetcher.clone().tree(question.endpoint.clone(), content.clone(), visited_urls);
        self.0.trees.get(&content.key(&question.endpoint), question, load).await
    }

    /// None if the revision needs no listing.
    fn remote(&self, question: &Question) -> Option<Arc<Remote>> {
        let Endpoint { key, url, .. } = &question.endpoint;
        let key = RemoteKey { endpoint: key.clone(), url: url.clone(), query: question.query()? };
        let mut remotes = self.0.remotes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(remote) = remotes.get(&key) {
            return Some(remote.clone());
        }
        remotes.retain(|_, remote| Arc::strong_count(remote) > 1 || remote.last_active().elapsed() < KEPT_IDLE);
        let request = Arc::new((self.0.fetcher.clone(), question.endpoint.clone(), key.query.clone()));
        let remote = Remote::new(Box::new(move |visited_urls, previous| {
            let request = request.clone();
            async move {
                let (fetcher, endpoint, query) = &*request;
                fetcher.list(endpoint, query, &visited_urls, previous).await
            }
            .boxed()
        }));
        remotes.insert(key, remote.clone());
        Some(remote)
    }
}
