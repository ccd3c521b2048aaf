//! Keeping a connection's catalog fresh, with no more requests than somebody is waiting for.

use std::sync::Arc;
use std::time::Duration;

use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::listeners::Listeners;
use crate::ApiError;
use wasmop_model::Catalog;
use crate::Change;
use crate::Connection;
use wasmop_model::Kind;
use crate::Listener;
use wasmop_model::Resource;
use wasmop_model::json;

/// How old an answer may be when it lacks the kind that is asked for.
const AFTER_A_MISS: Duration = Duration::from_secs(1);
const WHILE_WAITING: Duration = Duration::from_secs(5);
const WHILE_READ: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(crate) struct Discovery {
    /// The time is None once it is known to be out of date.
    known: Mutex<Option<(Arc<Catalog>, Option<Instant>)>>,
    fetching: tokio::sync::Mutex<()>,
    waiting: Listeners,
    reading: Listeners,
}

impl Discovery {
    fn younger_than(&self, age: Duration) -> Option<Arc<Catalog>> {
        self.known
            .lock()
            .clone()
            .filter(|(_, fetched)| fetched.is_some_and(|at| at.elapsed() < age))
            .map(|(catalog, _)| catalog)
    }

    pub(crate) fn invalidate(&self) {
        self.known.lock().iter_mut().for_each(|(_, fetched)| *fetched = None);
    }
}

impl Connection {
    /// The catalog as last seen.
    pub async fn catalog(&self) -> Result<Arc<Catalog>, ApiError> {
        self.catalog_within(Duration::MAX).await
    }

    /// A catalog that is fresh enough to believe that a kind is not served.
    pub async fn fresh_catalog(&self) -> Result<Arc<Catalog>, ApiError> {
        self.catalog_within(AFTER_A_MISS).await
    }

    /// The catalog, with the listener told when it changes.
    pub async fn watched_catalog(&self, listener: &Listener) -> Result<Arc<Catalog>, ApiError> {
        self.discovery.reading.add(listener);
        let catalog = self.catalog_within(WHILE_READ).await?;
        if catalog.unknown().next().is_some() {
            self.discovery.waiting.add(listener);
        }
        Ok(catalog)
    }

    /// If the kind is not served, the listener is told when the catalog changes.
    pub async fn resource(&self, kind: &Kind, listener: Option<&Listener>) -> Result<Option<Arc<Resource>>, ApiError> {
        if let Some(resource) = self.catalog().await?.exact(kind) {
            return Ok(Some(resource));
        }
        let resource = self.fresh_catalog().await?.exact(kind);
        if let (None, Some(listener)) = (&resource, listener) {
            self.discovery.waiting.add(listener);
            // Another task's fetch may have finished before the listener was added.
            return Ok(self.catalog().await?.exact(kind));
        }
        Ok(resource)
    }

    /// Gives a CRD that has just been installed time to be served.
    pub async fn await_resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let resource = self.catalog_within(Duration::ZERO).await?.exact(kind);
            if resource.is_some() || Instant::now() > deadline {
                return Ok(resource);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn catalog_within(&self, age: Duration) -> Result<Arc<Catalog>, ApiError> {
        if let Some(catalog) = self.discovery.younger_than(age) {
            return Ok(catalog);
        }
        let _fetching = self.discovery.fetching.lock().await;
        if let Some(catalog) = self.discovery.younger_than(age) {
            return Ok(catalog);
        }
        let catalog = Arc::new(self.fetch_catalog().await?);
        let previous = self.discovery.known.lock().replace((catalog.clone(), Some(Instant::now())));
        if previous.is_some_and(|(previous, _)| previous != catalog) {
            self.discovery.waiting.notify_once();
            self.discovery.reading.notify(Change::default());
        }
        Ok(catalog)
    }

    async fn fetch_catalog(&self) -> Result<Catalog, ApiError> {
        let groups = async |path| {
            let list = self
                .send_json(http::Request::get(path).header("accept", ACCEPT_AGGREGATED_DISCOVERY_V2), Vec::new())
                .await?;
            let unsupported =
                || self.unavailable("it has no aggregated discovery; wasmop needs Kubernetes 1.27 or later");
            let aggregated = list["kind"] == "APIGroupDiscoveryList";
            serde_json::from_value::<APIGroupDiscoveryList>(list).ok().filter(|_| aggregated).ok_or_else(unsupported)
        };
        let version = self.send_json(http::Request::get("/version"), Vec::new());
        let (version, core, named) = tokio::try_join!(version, groups("/api"), groups("/apis"))?;
        let previous = self.discovery.known.lock().clone().map(|(catalog, _)| catalog);
        let groups = core.items.into_iter().chain(named.items);
        Ok(Catalog::discovered(json::text(&version["gitVersion"]).into(), groups, previous.as_deref()))
    }

    /// Called regularly. Discovery cannot be watched.
    pub(crate) async fn poll_catalog(&self) {
        let age = match (self.discovery.waiting.is_empty(), self.discovery.reading.is_empty()) {
            (false, _) => WHILE_WAITING,
            (true, false) => WHILE_READ,
            (true, true) => return,
        };
        if let Err(error) = self.catalog_within(age).await {
            tracing::debug!(%error, "discovery failed");
        }
    }
}
