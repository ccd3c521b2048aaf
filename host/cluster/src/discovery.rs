//! Keeping a cluster's catalog fresh, with no more requests than somebody is waiting for.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use wasmop_model::{Catalog, Kind, Resource};

use crate::cluster::Cluster;
use crate::error::ApiError;
use crate::listeners::{Change, Listener, Listeners};
use crate::task::Task;

/// How old an answer may be when it lacks the kind that is asked for.
const AFTER_A_MISS: Duration = Duration::from_secs(1);
const WHILE_WAITING: Duration = Duration::from_secs(5);
const WHILE_READ: Duration = Duration::from_mins(1);
const AFTER_A_FAILURE: Duration = Duration::from_secs(1);

pub struct Discovery {
    cluster: Arc<dyn Cluster>,
    /// The time is None once it is known to be out of date.
    known: Mutex<Option<(Arc<Catalog>, Option<Instant>)>>,
    fetching: tokio::sync::Mutex<()>,
    waiting: Listeners,
    reading: Listeners,
    /// Wakes the polling task, for a new listener or a catalog that is out of date.
    wake: Arc<Notify>,
    _polling: Task,
}

impl Discovery {
    pub(crate) fn new(cluster: Arc<dyn Cluster>) -> Arc<Self> {
        let wake = Arc::new(Notify::new());
        Arc::new_cyclic(|this| Self {
            cluster,
            known: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
            waiting: Listeners::default(),
            reading: Listeners::default(),
            _polling: Task::spawn(poll(this.clone(), wake.clone())),
            wake,
        })
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<Catalog>> {
        self.known
            .lock()
            .clone()
            .filter(|(_, fetched)| fetched.is_some_and(|at| at.elapsed() < age))
            .map(|(catalog, _)| catalog)
    }

    fn listen(&self, listeners: &Listeners, listener: &Listener) {
        listeners.add(listener);
        self.wake.notify_one();
    }

    /// Fetches the catalog if it is too old for those who listen. Gives how long it will now do.
    async fn refresh(&self) -> Result<Duration, ApiError> {
        let age = match (self.waiting.is_empty(), self.reading.is_empty()) {
            (false, _) => WHILE_WAITING,
            (true, false) => WHILE_READ,
            (true, true) => return Ok(Duration::MAX),
        };
        self.catalog_within(age).await?;
        let fetched = self.known.lock().as_ref().and_then(|(_, fetched)| *fetched);
        Ok(fetched.map_or(Duration::ZERO, |at| age.saturating_sub(at.elapsed())))
    }

    pub fn invalidate(&self) {
        if let Some((_, fetched)) = &mut *self.known.lock() {
            *fetched = None;
        }
        self.wake.notify_one();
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
        self.listen(&self.reading, listener);
        let catalog = self.catalog_within(WHILE_READ).await?;
        if catalog.unknown().next().is_some() {
            self.listen(&self.waiting, listener);
        }
        Ok(catalog)
    }

    /// If the kind is not served, the listener is told when the catalog changes.
    pub async fn resource(&self, kind: &Kind, listener: Option<&Listener>) -> Result<Option<Arc<Resource>>, ApiError> {
        if let Some(resource) = self.catalog().await?.exact(kind) {
            return Ok(Some(resource));
        }
        if let Some(resource) = self.cluster.unlisted(kind) {
            return Ok(Some(Arc::new(resource)));
        }
        let resource = self.fresh_catalog().await?.exact(kind);
        if let (None, Some(listener)) = (&resource, listener) {
            self.listen(&self.waiting, listener);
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
            sleep(Duration::from_millis(100)).await;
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

/// Discovery cannot be watched, so it is polled while somebody listens.
async fn poll(discovery: Weak<Discovery>, wake: Arc<Notify>) {
    let mut fresh_for = Duration::MAX;
    loop {
        timeout(fresh_for, wake.notified()).await.ok();
        let refreshed = match discovery.upgrade() {
            Some(discovery) => discovery.refresh().await,
            None => return,
        };
        fresh_for = match refreshed {
            Ok(fresh_for) => fresh_for,
            Err(error) => {
                tracing::debug!(%error, "discovery failed");
                sleep(AFTER_A_FAILURE).await;
                Duration::ZERO
            }
        };
    }
}
