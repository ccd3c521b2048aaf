//! A cluster that is asked every moment whether it still answers, for views that must say how fresh they are.
//!
//! During an outage every request fails at once and every watch ends, keeping its cache. Afterwards each lists again.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, SinkExt, StreamExt, future, stream};
use jiff::Timestamp;
use kube::runtime::watcher;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use wasmop_model::interface::Event;
use wasmop_model::{Catalog, Received, Resource};

use crate::cluster::{Address, Cluster, Filter, Request, Written};
use crate::error::ApiError;
use crate::live::Live;
use crate::task::Task;

const PING_EVERY: Duration = Duration::from_millis(1500);
const LEAST_PAUSE: Duration = Duration::from_millis(250);
/// Each renewal may run a credential command.
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// A view opens each watch again every few seconds, which for hundreds would burden the API server.
const QUICK_WATCHES: usize = 40;
const SLOW_WATCH_TIMEOUT: Duration = Duration::from_secs(30);

/// Reads the kubeconfig again.
pub type Renewal = Box<dyn Fn() -> BoxFuture<'static, Option<kube::Config>> + Send + Sync>;

pub struct Monitor {
    shared: Arc<Shared>,
    /// Each open watch holds a clone.
    watches: Arc<()>,
    _pinging: Task,
}

/// What is known of a cluster from asking it.
#[derive(Clone, Default)]
pub struct Contact {
    /// The time of its last answer, by its own clock.
    pub answered_at: Option<Timestamp>,
    /// The last answer before the latest outage.
    pub lost_at: Option<Timestamp>,
    pub outage: Option<ApiError>,
}

struct Shared {
    cluster: Mutex<Arc<dyn Cluster>>,
    contact: watch::Sender<Contact>,
    suspicion: Notify,
    renewal: OnceLock<Renewal>,
}

impl Monitor {
    pub(crate) fn start(cluster: Arc<dyn Cluster>, opened_with: Option<Arc<(kube::Config, Duration)>>) -> Arc<Self> {
        let shared = Arc::new(Shared {
            cluster: Mutex::new(cluster),
            contact: watch::Sender::default(),
            suspicion: Notify::new(),
            renewal: OnceLock::new(),
        });
        Arc::new(Self {
            _pinging: Task::spawn(shared.clone().keep_pinging(opened_with)),
            watches: Arc::default(),
            shared,
        })
    }

    /// Where to find other credentials when these stop working.
    pub fn renew_with(&self, renewal: Renewal) {
        self.shared.renewal.get_or_init(|| renewal);
    }

    pub fn contact(&self) -> Contact {
        self.shared.contact.borrow().clone()
    }

    /// Waits until the cluster has answered once, or has failed to.
    pub async fn first_contact(&self) {
        self.wait_for(|contact| contact.answered_at.is_some() || contact.outage.is_some()).await;
    }

    async fn wait_for(&self, holds: fn(&Contact) -> bool) -> Contact {
        let mut contacts = self.shared.contact.subscribe();
        contacts.wait_for(holds).await.map(|contact| contact.clone()).unwrap_or_default()
    }

    async fn unless_down<T>(&self, work: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        tokio::select! {
            biased;
            outage = self.outage() => Err(outage),
            done = work => done,
        }
    }
}

impl Shared {
    fn cluster(&self) -> Arc<dyn Cluster> {
        self.cluster.lock().clone()
    }

    async fn keep_pinging(self: Arc<Self>, opened_with: Option<Arc<(kube::Config, Duration)>>) {
        let mut next_renewal = Instant::now();
        loop {
            let answer = self.cluster().ping().await;
            self.contact.send_modify(|contact| contact.note(&answer));
            if let (Err(failure), Some((config, watch_timeout))) = (&answer, opened_with.as_deref())
                && (failure.code() == 401 || config.auth_info.exec.is_none())
                && next_renewal <= Instant::now()
            {
                self.renew(&config.cluster_url, *watch_timeout).await;
                next_renewal = Instant::now() + RENEW_EVERY;
            }
            sleep(LEAST_PAUSE).await;
            timeout(PING_EVERY.saturating_sub(LEAST_PAUSE), self.suspicion.notified()).await.ok();
            // With no watch or request to tell, nobody is looking.
            while answer.is_ok() && self.contact.receiver_count() == 0 {
                sleep(LEAST_PAUSE).await;
            }
        }
    }

    /// A kubeconfig that now names another server is not followed there.
    async fn renew(&self, server: &http::Uri, watch_timeout: Duration) {
        let Some(renewal) = self.renewal.get() else { return };
        let Some(config) = renewal().await.filter(|config| config.cluster_url == *server) else { return };
        // Making a client runs the credential command, and waits for it.
        if let Ok(Ok(live)) = tokio::task::spawn_blocking(move || Live::new(config, false, watch_timeout)).await {
            *self.cluster.lock() = Arc::new(live);
        }
    }
}

impl Contact {
    fn note(&mut self, answer: &Result<Timestamp, ApiError>) {
        match answer {
            Ok(time) => {
                self.answered_at = Some(*time);
                self.outage = None;
            }
            Err(failure) => {
                self.lost_at = self.answered_at;
                self.outage = Some(failure.clone());
            }
        }
    }
}

#[async_trait]
impl Cluster for Monitor {
    async fn discover(&self, previous: Option<&Catalog>) -> Result<Catalog, ApiError> {
        self.unless_down(self.shared.cluster().discover(previous)).await
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Value>, ApiError> {
        self.unless_down(self.shared.cluster().get(address)).await
    }

    async fn list(&self, collection: Address<'_>, labels: &str) -> Result<Vec<Value>, ApiError> {
        self.unless_down(self.shared.cluster().list(collection, labels)).await
    }

    async fn each_metadata(
        &self,
        collection: Address<'_>,
        labels: &str,
        visit: &mut (dyn FnMut(Value) + Send),
    ) -> Result<(), ApiError> {
        self.unless_down(self.shared.cluster().each_metadata(collection, labels, visit)).await
    }

    fn watch<'a>(
        &'a self,
        resource: &Resource,
        filter: &Filter,
    ) -> BoxStream<'a, Result<watcher::Event<Received>, ApiError>> {
        let (resource, mut filter) = (resource.clone(), filter.clone());
        // Those of the whole cluster or of one object are few, and all else depends on them.
        if Arc::strong_count(&self.watches) > QUICK_WATCHES && !filter.namespace.is_empty() && filter.name.is_none() {
            filter.timeout = Some(SLOW_WATCH_TIMEOUT);
        }
        let counted = self.watches.clone();
        let (mut sender, receiver) = futures::channel::mpsc::channel(0);
        // The events borrow a cluster that a renewal may replace, so a future holds both.
        let relay = async move {
            let _counted = counted;
            self.wait_for(|contact| contact.outage.is_none()).await;
            let cluster = self.shared.cluster();
            let (mut events, mut outage) = (cluster.watch(&resource, &filter), pin!(self.outage()));
            let failure = loop {
                tokio::select! {
                    biased;
                    outage = &mut outage => break outage,
                    Some(event) = events.next() => match event {
                        Ok(event) => sender.send(Ok(event)).await.unwrap_or_default(),
                        Err(failure) => break failure,
                    },
                }
            };
            if matches!(failure.code(), 0 | 401) {
                self.shared.suspicion.notify_one();
            }
            sender.send(Err(failure)).await.ok();
        };
        stream::select(receiver, relay.into_stream().filter_map(|()| future::ready(None))).boxed()
    }

    /// A write that has been sent is waited for, as it may yet be made.
    async fn write(&self, request: Request<'_>) -> Result<Written, ApiError> {
        match self.contact().outage {
            Some(outage) => Err(outage),
            None => self.shared.cluster().write(request).await,
        }
    }

    async fn send_event(&self, about: &Value, source: &str, event: &Event) -> Result<bool, ApiError> {
        self.unless_down(self.shared.cluster().send_event(about, source, event)).await
    }

    async fn pod_log(
        &self,
        pod: Address<'_>,
        query: &[(&str, &str)],
    ) -> Result<BoxStream<'static, std::io::Result<Bytes>>, ApiError> {
        self.unless_down(self.shared.cluster().pod_log(pod, query)).await
    }

    async fn outage(&self) -> ApiError {
        match self.wait_for(|contact| contact.outage.is_some()).await.outage {
            Some(outage) => outage,
            None => future::pending().await,
        }
    }
}
