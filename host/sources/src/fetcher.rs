//! Gets a listing or a tree from its server, within the limits on time and parallelism.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use url::Url;
use wasmop_registry::{Cache, Settings};

use crate::chart_index::Release;
use crate::charts::{self};
use crate::endpoint::{Endpoint, VisitedUrls, public};
use crate::http::{Clients, Session};
use crate::pauses::Pauses;
use crate::permits::Permits;
use crate::question::{Download, Listing, Query};
use crate::store::Store;
use crate::tree::archive::{self, Layout};
use crate::tree::snapshot::Writer;
use crate::{Error, Tree, file, git, limits, oci};

/// Content that does not change, in a given repository.
#[derive(Clone)]
pub enum Content {
    /// Full or abbreviated.
    Commit(String),
    /// One whose cached tree does not say which commits its submodules are at.
    CommitAgain(String),
    Release(Release),
    /// By its manifest's digest, as is an artifact.
    ChartLayer(String),
    Artifact(String),
    File(Download),
}

pub struct Fetcher {
    store: Store,
    pub clients: Clients,
    pub pauses: Pauses,
    registry_cache: Cache,
    registry_settings: Settings,
    listings: Permits,
    fetches: Permits,
    unpacking: Semaphore,
}

/// Tells blocking work that nobody waits for it any more.
#[derive(Default)]
struct StopOnDrop(Arc<AtomicBool>);

impl Content {
    /// Its name in the caches. The endpoint's part keeps callers with other credentials apart.
    pub fn key(&self, endpoint: &Endpoint) -> String {
        let name = match self {
            Self::Commit(name) | Self::ChartLayer(name) | Self::Artifact(name) => name.clone(),
            Self::CommitAgain(name) => format!("{name} again"),
            Self::File(file) => file.digest.clone(),
            Self::Release(release) => serde_json::json!([release.version, release.digest, release.urls]).to_string(),
        };
        format!("tree {} {name}", endpoint.key)
    }
}

impl Fetcher {
    pub fn new(store: Store, registry_cache: Cache, registry_settings: Settings) -> Self {
        Self {
            store,
            clients: Clients::default(),
            pauses: Pauses::default(),
            registry_cache,
            registry_settings,
            listings: Permits::new(limits::LISTINGS_PER_SERVER, limits::LISTINGS_IN_ALL),
            fetches: Permits::new(limits::FETCHES_PER_SERVER, limits::FETCHES_IN_ALL),
            unpacking: Semaphore::new(limits::UNPACKED_AT_ONCE),
        }
    }

    pub async fn list(
        &self,
        endpoint: &Endpoint,
        query: &Query,
        visited_urls: &VisitedUrls,
        previous: Option<Arc<Listing>>,
    ) -> Result<Arc<Listing>, Error> {
        let _permit = self.listings.acquire(&endpoint.url).await;
        let listing = async {
            Ok(Arc::new(match query {
                Query::Refs => Listing::Refs(self.git(endpoint, visited_urls).list().await?),
                Query::Index => return self.charts(endpoint, visited_urls).index(previous).await,
                Query::File => {
                    let session = Session::new(&self.clients, endpoint, visited_urls);
                    return file::download(session, endpoint, previous).await;
                }
                Query::Tags => Listing::Tags(self.oci(endpoint)?.tags().await?),
                Query::Digest { revision, tag_prefix } => {
                    Listing::Digest(self.oci(endpoint)?.digest(revision, tag_prefix).await?)
                }
            }))
        };
        let part = match query {
            Query::Digest { revision, .. } => format!("tag {revision}"),
            _ => String::new(),
        };
        let listing = Box::pin(within(limits::LISTING_TIME, endpoint, "list its revisions", listing));
        self.pauses.unless_paused(endpoint, part, visited_urls, listing).await
    }

    /// From the disk cache, or else into it.
    pub async fn tree(
        self: Arc<Self>,
        endpoint: Endpoint,
        content: Content,
        visited_urls: VisitedUrls,
    ) -> Result<Arc<Tree>, Error> {
        let key = content.key(&endpoint);
        let (fetcher, wanted) = (self.clone(), key.clone());
        if let Some(tree) = spawn_blocking(move || fetcher.store.get(&wanted)).await?? {
            for url in tree.index.visited.iter().filter_map(|url| Url::parse(url).ok()) {
                visited_urls.visit(&endpoint.url, &url)?;
            }
            return Ok(Arc::new(tree));
        }
        let _permit = self.fetches.acquire(&endpoint.url).await;
        let part = match content {
            // Git lets a login read all of a repository or none of it.
            Content::Commit(_) | Content::CommitAgain(_) => String::new(),
            _ => key.clone(),
        };
        let fetching = self.fetch(&endpoint, content, &visited_urls);
        let fetching = Box::pin(within(limits::FETCH_TIME, &endpoint, "send the files", fetching));
        let mut tree = self.pauses.unless_paused(&endpoint, part, &visited_urls, fetching).await?;
        let fetcher = self.clone();
        let storing = spawn_blocking(move || {
            fetcher.store.put(&key, &mut tree);
            Arc::new(tree)
        });
        Ok(storing.await?)
    }

    async fn fetch(
        self: &Arc<Self>,
        endpoint: &Endpoint,
        content: Content,
        visited_urls: &VisitedUrls,
    ) -> Result<Tree, Error> {
        let (bytes, layout, origin) = match content {
            Content::Commit(digits) | Content::CommitAgain(digits) => {
                let fetcher = self.clone();
                let pack = spawn_blocking(move || fetcher.store.scratch_file()).await??;
                self.git(endpoint, visited_urls).fetch(&digits, &pack).await?;
                let waiting = StopOnDrop::default();
                let stop = waiting.0.clone();
                let unpack = move |store: &Store, writer: &mut Writer| {
                    git::pack::unpack(pack, &digits, store.scratch_directory()?.path(), &stop, writer)
                };
                return self.write(endpoint.url.to_string(), visited_urls, unpack).await;
            }
            Content::Release(release) => {
                let charts = self.charts(endpoint, visited_urls);
                let url = charts.locate(&release)?;
                let bytes = match url.scheme() {
                    "oci" => {
                        let (elsewhere, tag) = charts.in_registry(&url, &release);
                        self.oci(&elsewhere)?.chart(&tag).await?
                    }
                    _ => charts.archive(&url, release).await?,
                };
                (bytes, Layout::Chart, public(&url).into())
            }
            Content::ChartLayer(digest) => {
                (self.oci(endpoint)?.chart(&digest).await?, Layout::Chart, format!("{}@{digest}", endpoint.url))
            }
            Content::Artifact(digest) => {
                let (bytes, layout) = self.oci(endpoint)?.artifact(&digest).await?;
                (bytes, layout, format!("{}@{digest}", endpoint.url))
            }
            Content::File(Download { content, .. }) => {
                let store = move |_: &Store, writer: &mut Writer| {
                    let node = writer.store(&content)?;
                    writer.add(file::NAME, node)?;
                    Ok(String::new())
                };
                return self.write(endpoint.url.to_string(), visited_urls, store).await;
            }
        };
        self.write(origin, visited_urls, move |_, writer| {
            archive::unpack(&*bytes, layout, writer).map(|()| String::new())
        })
        .await
    }

    /// `unpack` fills the tree and gives its revision.
    async fn write(
        self: &Arc<Self>,
        origin: String,
        visited_urls: &VisitedUrls,
        unpack: impl FnOnce(&Store, &mut Writer) -> Result<String, Error> + Send + 'static,
    ) -> Result<Tree, Error> {
        let _permit = self.unpacking.acquire().await;
        let (fetcher, visited) = (self.clone(), visited_urls.visited());
        spawn_blocking(move || {
            let mut writer = Writer::new(fetcher.store.scratch_file()?, origin);
            let revision = unpack(&fetcher.store, &mut writer)?;
            writer.finish(revision, visited.into_iter().map(String::from).collect())
        })
        .await?
    }

    fn git<'a>(&'a self, endpoint: &'a Endpoint, visited_urls: &'a VisitedUrls) -> git::Repository<'a> {
        git::Repository { clients: &self.clients, endpoint, visited_urls }
    }

    fn charts<'a>(&'a self, endpoint: &'a Endpoint, visited_urls: &'a VisitedUrls) -> charts::Repository<'a> {
        charts::Repository { clients: &self.clients, endpoint, visited_urls }
    }

    fn oci(&self, endpoint: &Endpoint) -> Result<oci::Repository, Error> {
        oci::Repository::new(endpoint, &self.registry_settings, &self.registry_cache)
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

async fn within<T>(
    limit: Duration,
    endpoint: &Endpoint,
    step: &'static str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| Error::TimedOut { url: endpoint.url.to_string(), step, seconds: limit.as_secs() };
    tokio::time::timeout(limit, work).await.map_err(late)?
}
