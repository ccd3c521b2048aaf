//! Keeping a cluster's catalog fresh, with no more requests than somebody is waiting for.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use wasmop_model::{Catalog, Kind, Resource};

use crate::cluster::Cluster;
use crate::error::ApiError;
use crate::listeners::{Change, Listener, Listeners};
use crate::task::Task;

/// How old an answer may be when it lacks the kind that is asked for.
const AFTER_A_MISS: Duration = Duration::from_secs(1);
const WHILE_WAITING: Duration = Duration::from_secs(5);
const WHILE_READ: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_secs(1);

pub struct Discovery {
    cluster: Arc<dyn Cluster>,
    /// The time is None once it is known to be out of date.
    known: Mutex<Option<(Arc<Catalog>, Option<Instant>)>>,
    fetching: tokio::sync::Mutex<()>,
    waiting: Listeners,
    reading: Listeners,
    _polling: Task,
}

impl Discovery {
    pub(crate) fn new(cluster: Arc<dyn Cluster>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            cluster,
            known: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
            waiting: Listeners::default(),
            reading: Listeners::default(),
            _polling: Task::spawn(poll(this.clone())),
        })
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<Catalog>> {
        self.known
            .lock()
            .clone()
            .filter(|(_, fetched)| fetched.is_some_and(|at| at.elapsed() < age))
            .map(|(catalog, _)| catalog)
    }

    pub fn invalidate(&self) {
        if let Some((_, fetched)) = &mut *self.known.lock() {
            *fetched = None;
        }
    }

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
        self.reading.add(listener);
        let catalog = self.catalog_within(WHILE_READ).await?;
        if catalog.unknown().next().is_some() {
            self.waiting.add(listener);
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
            self.waiting.add(listener);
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
        if let Some(catalog) = self.younger_than(age) {
            return Ok(catalog);
        }
        let _fetching = self.fetching.lock().await;
        if let Some(catalog) = self.younger_than(age) {
            return Ok(catalog);
        }
        let previous = self.known.lock().clone().map(|(catalog, _)| catalog);
        let catalog = Arc::new(self.cluster.discover(previous.as_deref()).await?);
        *self.known.lock() = Some((catalog.clone(), Some(Instant::now())));
        if previous.is_some_and(|previous| previous != catalog) {
            self.waiting.notify_once();
            self.reading.notify(Change::default());
        }
        Ok(catalog)
    }
}

/// Discovery cannot be watched.
async fn poll(discovery: Weak<Discovery>) {
    loop {
        tokio::time::sleep(POLL).await;
        let Some(discovery) = discovery.upgrade() else { return };
        let age = match (discovery.waiting.is_empty(), discovery.reading.is_empty()) {
            (false, _) => WHILE_WAITING,
            (true, false) => WHILE_READ,
            (true, true) => continue,
        };
        if let Err(error) = discovery.catalog_within(age).await {
            tracing::debug!(%error, "discovery failed");
        }
    }
}
