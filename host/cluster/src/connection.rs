//! One identity's connection to one cluster. Its watches are its own, so no cache is shared between identities.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::TryStreamExt;
use kube::runtime::watcher;
use parking_lot::Mutex;
use serde_json::Value;
use wasmop_model::interface::Event;
use wasmop_model::{Kind, Object, Packer, Resource, Write};

use crate::cluster::{Address, Cluster, Filter, Request, Written};
use crate::discovery::Discovery;
use crate::dry_run::DryRun;
use crate::error::ApiError;
use crate::fence;
use crate::live::Live;
use crate::monitor::Monitor;
use crate::patch;
use crate::watch::Watch;

pub struct Connection {
    /// Empty for the parents' own cluster.
    pub server: String,
    /// Where this process keeps what has no other namespace.
    pub own_namespace: String,
    pub discovery: Arc<Discovery>,
    /// For reads that no cache answers. Writes go through [`Connection::write`], which checks the Lease.
    pub cluster: Arc<dyn Cluster>,
    /// The same as `cluster`, if that is monitored.
    pub monitor: Option<Arc<Monitor>>,
    watches: Arc<Mutex<Watches>>,
    /// The config and watch timeout that a live one was opened with.
    opened_with: Option<Arc<(kube::Config, Duration)>>,
}

#[derive(Default)]
struct Watches {
    running: HashMap<(Kind, Filter), Weak<Watch>>,
    /// Kinds that this identity may not watch in all namespaces at once.
    by_namespace: HashSet<Kind>,
}

impl Connection {
    /// `server` names another cluster, or is empty for the parents' own.
    pub fn new(cluster: Arc<dyn Cluster>, server: String, own_namespace: String) -> Arc<Self> {
        Arc::new(Self::to(cluster, server, own_namespace))
    }

    fn to(cluster: Arc<dyn Cluster>, server: String, own_namespace: String) -> Self {
        let discovery = Discovery::new(cluster.clone());
        Self { server, own_namespace, discovery, cluster, monitor: None, watches: Arc::default(), opened_with: None }
    }

    /// To a live cluster.
    pub fn open(config: kube::Config, server: String, watch_timeout: Duration) -> Result<Arc<Self>, String> {
        let own_namespace = config.default_namespace.clone();
        let opened_with = Some(Arc::new((config.clone(), watch_timeout)));
        let cluster = Arc::new(Live::new(config, !server.is_empty(), watch_timeout)?);
        Ok(Arc::new(Self { opened_with, ..Self::to(cluster, server, own_namespace) }))
    }

    /// The same cluster as another user. One that is not live has no users, and is given back as it is.
    pub(crate) fn impersonate(self: &Arc<Self>, user: String) -> Result<Arc<Self>, String> {
        let Some((mut config, watch_timeout)) = self.opened_with.as_deref().cloned() else { return Ok(self.clone()) };
        config.auth_info.impersonate = Some(user);
        config.auth_info.impersonate_groups = None;
        let connection = Self::open(config, self.server.clone(), watch_timeout)?;
        Ok(if self.cluster.is_dry_run() { connection.dry_run() } else { connection })
    }

    /// The same cluster and the same watches, with every write withheld. It is meant for one pass.
    pub fn dry_run(&self) -> Arc<Self> {
        Arc::new(Self {
            server: self.server.clone(),
            own_namespace: self.own_namespace.clone(),
            discovery: self.discovery.clone(),
            cluster: Arc::new(DryRun::over(self.cluster.clone())),
            monitor: None,
            watches: self.watches.clone(),
            opened_with: self.opened_with.clone(),
        })
    }

    /// The same cluster with watches of its own, which fail within seconds when it stops answering.
    pub fn monitored(&self) -> Arc<Self> {
        let monitor = Monitor::start(self.cluster.clone(), self.opened_with.clone());
        Arc::new(Self {
            server: self.server.clone(),
            own_namespace: self.own_namespace.clone(),
            discovery: Discovery::new(monitor.clone()),
            cluster: monitor.clone(),
            monitor: Some(monitor),
            watches: Arc::default(),
            opened_with: self.opened_with.clone(),
        })
    }

    pub fn is_remote(&self) -> bool {
        !self.server.is_empty()
    }

    pub fn watch(&self, resource: &Arc<Resource>, filter: Filter) -> Arc<Watch> {
        let key = (resource.kind.clone(), filter);
        let running = &mut self.watches.lock().running;
        if let Some(watch) = running.get(&key).and_then(Weak::upgrade) {
            return watch;
        }
        let watch =
            Arc::new(Watch::start(self.cluster.clone(), self.discovery.clone(), resource.clone(), key.1.clone()));
        if running.len() == running.capacity() {
            running.retain(|_, watch| watch.strong_count() > 0);
        }
        running.insert(key, Arc::downgrade(&watch));
        watch
    }

    /// A watch that includes a namespace: one for all of them, unless this identity may not have that.
    pub async fn widest_watch(&self, resource: &Arc<Resource>, filter: Filter) -> Arc<Watch> {
        if !filter.namespace.is_empty() && !self.watches.lock().by_namespace.contains(&resource.kind) {
            let wide = self.watch(resource, Filter { namespace: String::new(), ..filter.clone() });
            if !wide.synced(None).await.is_err_and(|error| error.code() == 403) {
                return wide;
            }
            self.watches.lock().by_namespace.insert(resource.kind.clone());
        }
        self.watch(resource, filter)
    }

    /// Asks the server, not a cache.
    pub async fn get(&self, address: Address<'_>) -> Result<Option<Value>, ApiError> {
        self.cluster.get(address).await
    }

    /// Asks the server for the few objects with these labels. With no namespace, in all of them.
    pub async fn list(&self, resource: &Resource, namespace: &str, labels: &str) -> Result<Vec<Value>, ApiError> {
        self.cluster.list(Address::new(resource, namespace, ""), labels).await
    }

    /// What a watch would start with, from the server and under the same rights. Nothing stays open.
    pub async fn snapshot(&self, resource: &Resource, filter: &Filter) -> Result<Vec<Arc<Object>>, ApiError> {
        let (mut events, packer, mut found) = (self.cluster.watch(resource, filter), Packer::default(), Vec::new());
        loop {
            match events.try_next().await? {
                Some(watcher::Event::Init) => found.clear(),
                Some(watcher::Event::InitApply(object)) => {
                    found.push(Arc::new(Object::read(&resource.kind, &object, filter.managed_fields, &packer).0));
                }
                _ => return Ok(found),
            }
        }
    }

    /// The metadata of the objects of many kinds that have some labels. A kind that may not be listed is passed over.
    pub async fn search(
        &self,
        resources: &[Arc<Resource>],
        namespace: &str,
        labels: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let mut found = Vec::new();
        for resource in resources {
            match self
                .cluster
                .each_metadata(Address::new(resource, namespace, ""), labels, &mut |object| found.push(object))
                .await
            {
                Err(error) if !matches!(error.code(), 403..=405 | 503) => return Err(error),
                _ => {}
            }
        }
        Ok(found)
    }

    pub async fn write(&self, address: Address<'_>, manager: &str, write: &Write) -> Result<Written, ApiError> {
        fenced(patch::or_create(&*self.cluster, Request { address, manager, write, dry_run: false })).await
    }

    /// Asks the server what a write would make of the object.
    pub async fn try_out(&self, address: Address<'_>, manager: &str, write: &Write) -> Result<Value, ApiError> {
        patch::or_create(&*self.cluster, Request { address, manager, write, dry_run: true }).await?.value()
    }

    /// False if it was withheld.
    pub async fn send_event(&self, about: &Value, source: &str, event: &Event) -> Result<bool, ApiError> {
        fenced(self.cluster.send_event(about, source, event)).await
    }
}

async fn fenced<T>(write: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    fence::guard(write).await.map_err(|closed| ApiError::answered(503, closed))?
}
