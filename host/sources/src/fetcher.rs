//! Gets a listing or a tree from its server, within the limits on time and parallelism.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use reqwest::{
    StatusCode,
    header::{ETAG, HeaderMap, IF_NONE_MATCH},
};
use tokio::{sync::Semaphore, task::spawn_blocking};
use url::Url;
use wasmop_registry::{Cache, Settings};

use crate::{
    Error, Tree,
    chart_index::{Index, Release},
    endpoint::{Endpoint, Trail, public, sha256},
    git,
    http::{Body, Clients, Session, under},
    limits, oci,
    question::{Listing, Query},
    store::Store,
    tree::{
        archive::{self, Layout},
        snapshot::Writer,
    },
};

/// Content that does not change, in a given repository.
#[derive(Clone)]
pub enum Content {
    /// Full or abbreviated.
    Commit(String),
    Release(Release),
    Layer {
        digest: String,
        layout: Layout,
    },
}

pub struct Fetcher {
    store: Store,
    clients: Clients,
    registry_cache: Cache,
    registry_settings: Settings,
    listings: Semaphore,
    fetches: Semaphore,
}

/// Tells blocking work that nobody waits for it any more.
#[derive(Default)]
struct StopOnDrop(Arc<AtomicBool>);

impl Content {
    /// Its name in the caches. The endpoint's part keeps callers with other credentials apart.
    pub fn key(&self, endpoint: &Endpoint) -> String {
        let name = match self {
            Self::Commit(name) | Self::Layer { digest: name, .. } => name.clone(),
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
            registry_cache,
            registry_settings,
            listings: Semaphore::new(limits::PARALLEL_LISTINGS),
            fetches: Semaphore::new(limits::PARALLEL_FETCHES),
        }
    }

    pub async fn list(
        &self,
        endpoint: &Endpoint,
        query: &Query,
        trail: &Trail,
        previous: Option<Arc<Listing>>,
    ) -> Result<Arc<Listing>, Error> {
        let _turn = self.listings.acquire().await;
        let listing = async {
            Ok(Arc::new(match query {
                Query::Refs => Listing::Refs(self.git(endpoint, trail).list().await?),
                Query::Index => return self.index(endpoint, trail, previous).await,
                Query::Tags => Listing::Tags(self.oci(endpoint)?.tags().await?),
                Query::Digest { revision, tag_prefix } => {
                    Listing::Digest(self.oci(endpoint)?.digest(revision, tag_prefix).await?)
                }
            }))
        };
        within(limits::LISTING_TIME, endpoint, "list its revisions", listing).await
    }

    /// From the disk cache, or else into it.
    pub async fn tree(self: Arc<Self>, endpoint: Endpoint, content: Content, trail: Trail) -> Result<Arc<Tree>, Error> {
        let key = content.key(&endpoint);
        let (fetcher, wanted) = (self.clone(), key.clone());
        if let Some(tree) = spawn_blocking(move || fetcher.store.get(&wanted)).await?? {
            let mut visited = tree.index.visited.iter().filter_map(|url| Url::parse(url).ok());
            visited.try_for_each(|url| trail.visit(&endpoint.url, &url))?;
            return Ok(Arc::new(tree));
        }
        let _turn = self.fetches.acquire().await;
        let fetching = self.fetch(&endpoint, content, &trail);
        let mut tree = within(limits::FETCH_TIME, &endpoint, "send the files", fetching).await?;
        let fetcher = self.clone();
        let storing = spawn_blocking(move || {
            fetcher.store.put(&key, &mut tree);
            Arc::new(tree)
        });
        Ok(storing.await?)
    }

    async fn fetch(self: &Arc<Self>, endpoint: &Endpoint, content: Content, trail: &Trail) -> Result<Tree, Error> {
        let (bytes, layout, origin) = match content {
            Content::Commit(digits) => {
                let fetcher = self.clone();
                let pack = spawn_blocking(move || fetcher.store.scratch_file()).await??;
                self.git(endpoint, trail).fetch(&digits, &pack).await?;
                let waiting = StopOnDrop::default();
                let stop = waiting.0.clone();
                let unpack = move |store: &Store, writer: &mut Writer| {
                    git::pack::unpack(pack, &digits, store.scratch_directory()?.path(), &stop, writer)
                };
                return self.write(endpoint.url.to_string(), trail, unpack).await;
            }
            Content::Release(release) => {
                let url = archive_url(endpoint, &release)?;
                trail.visit(&endpoint.url, &url)?;
                (self.chart_archive(endpoint, &url, release, trail).await?, Layout::Chart, public(&url).into())
            }
            Content::Layer { digest, layout } => {
                (self.oci(endpoint)?.archive(&digest, layout).await?, layout, format!("{}@{digest}", endpoint.url))
            }
        };
        let unpack = move |_: &Store, writer: &mut Writer| archive::unpack(bytes.as_slice(), layout, writer);
        self.write(origin, trail, move |store, writer| unpack(store, writer).map(|()| String::new())).await
    }

    /// `unpack` fills the tree and gives its revision.
    async fn write(
        self: &Arc<Self>,
        origin: String,
        trail: &Trail,
        unpack: impl FnOnce(&Store, &mut Writer) -> Result<String, Error> + Send + 'static,
    ) -> Result<Tree, Error> {
        let (fetcher, visited) = (self.clone(), trail.visited());
        spawn_blocking(move || {
            let mut writer = Writer::new(fetcher.store.scratch_file()?, origin);
            let revision = unpack(&fetcher.store, &mut writer)?;
            writer.finish(revision, visited.into_iter().map(String::from).collect())
        })
        .await?
    }

    async fn index(
        &self,
        endpoint: &Endpoint,
        trail: &Trail,
        previous: Option<Arc<Listing>>,
    ) -> Result<Arc<Listing>, Error> {
        let mut headers = HeaderMap::new();
        if let Some(Listing::Index(Index { entity_tag: Some(tag), .. })) = previous.as_deref() {
            headers.insert(IF_NONE_MATCH, tag.clone());
        }
        let url = under(&endpoint.url, "index.yaml", endpoint.query.as_deref());
        let response = Session::new(&self.clients, endpoint, trail).send(url, &headers, None).await?;
        if let Some(previous) = previous.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(previous);
        }
        let entity_tag = response.headers().get(ETAG).cloned();
        let text = Body::new(response, limits::LISTING_BYTES).all().await?;
        let url = endpoint.url.clone();
        let mut index = spawn_blocking(move || Index::parse(&url, &text)).await??;
        index.entity_tag = entity_tag;
        Ok(Arc::new(Listing::Index(index)))
    }

    async fn chart_archive(
        &self,
        endpoint: &Endpoint,
        url: &Url,
        release: Release,
        trail: &Trail,
    ) -> Result<Vec<u8>, Error> {
        if url.scheme() == "oci" {
            // Some indexes point into a registry, which is another origin and gets no credentials.
            let url = public(url);
            let (path, tag) = url.path().split_once(['@', ':']).unwrap_or((url.path(), &release.version));
            let mut elsewhere =
                Endpoint { url: url.clone(), path: path.into(), credentials: Default::default(), ..endpoint.clone() };
            elsewhere.url.set_path(path);
            return self.oci(&elsewhere)?.archive(&oci::chart_tag(tag), Layout::Chart).await;
        }
        let response = Session::new(&self.clients, endpoint, trail).send(url.clone(), &HeaderMap::new(), None).await?;
        let bytes = Body::new(response, limits::ARCHIVE_BYTES).all().await?;
        let url = public(url).into();
        spawn_blocking(move || match release.sha256() {
            Some(stated) if !stated.eq_ignore_ascii_case(&sha256(&bytes)) => Err(Error::Digest { url }),
            _ => Ok(bytes),
        })
        .await?
    }

    fn git<'a>(&'a self, endpoint: &'a Endpoint, trail: &'a Trail) -> git::Repository<'a> {
        git::Repository { clients: &self.clients, endpoint, trail }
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

/// As in Helm, a relative URL starts at the repository and inherits its query.
fn archive_url(endpoint: &Endpoint, release: &Release) -> Result<Url, Error> {
    let first = release.urls.iter().flatten().next();
    let url = first.and_then(|text| {
        Url::parse(text).ok().or_else(|| {
            let mut url = under(&endpoint.url, "", None).join(text).ok()?;
            if url.query().is_none() && url.origin() == endpoint.url.origin() {
                url.set_query(endpoint.query.as_deref());
            }
            Some(url)
        })
    });
    url.filter(|url| matches!(url.scheme(), "https" | "http" | "oci")).ok_or_else(|| Error::Protocol {
        url: endpoint.url.to_string(),
        cause: format!("version {:?} has no network URL", crate::error::excerpt(&release.version)),
        expected: "a chart repository",
    })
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
