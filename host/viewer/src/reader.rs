//! One reading of the clusters. It holds the watches that it read, and knows when it is out of date.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use wasmop_cluster::{Address, ApiError, Connection, Filter, Listener, Watch};
use wasmop_model::names::is_valid_name;
use wasmop_model::{Kind, Object, ObjectId, Resource};

use crate::{Viewer, is_namespace_letter};

/// Each is a connection.
const MAX_WATCHES: usize = 500;
/// Changes within this time are shown together.
const GATHER: Duration = Duration::from_millis(200);
/// A watch does not announce its failure.
const CHECK: Duration = Duration::from_secs(1);
/// For what was asked for without a watch.
const POLL: Duration = Duration::from_secs(5);

/// Something that is not shown, or may be out of date.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub reason: Reason,
    pub what: String,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    Forbidden,
    /// From the parents' cluster.
    Disconnected,
    Unavailable,
}

pub struct Reader {
    pub(crate) viewer: Arc<Viewer>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) subscriptions: Subscriptions,
    /// Keeps the watches running until this reading has taken them over.
    previous: Option<Subscriptions>,
}

/// What one reading depends on.
pub(crate) struct Subscriptions {
    listener: Listener,
    changed: Arc<Notify>,
    /// With whether each had failed.
    watches: Vec<(Arc<Watch>, bool)>,
    pub connections: Vec<Arc<Connection>>,
    pub polls: bool,
}

impl Gap {
    pub(crate) fn unavailable(what: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { reason: Reason::Unavailable, what: what.into(), cause: cause.into() }
    }

    pub(crate) fn of(connection: &Connection, what: String, error: &ApiError) -> Self {
        let (reason, what) = match (error.code(), connection.server.as_str()) {
            (0, "") => (Reason::Disconnected, "the cluster".into()),
            (0, server) => (Reason::Unavailable, format!("the objects on {server}")),
            (401 | 403, "") => (Reason::Forbidden, what),
            (401 | 403, server) => (Reason::Forbidden, format!("{what} on {server}")),
            _ => (Reason::Unavailable, what),
        };
        Self { reason, what, cause: error.to_string() }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cannot see {}: {}", self.what, self.cause)
    }
}

impl Subscriptions {
    fn new() -> Self {
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        let listener: Listener = Arc::new(move |_| notify.notify_one());
        Self { listener, changed, watches: Vec::new(), connections: Vec::new(), polls: false }
    }

    fn has_failed_or_recovered(&self) -> bool {
        self.watches.iter().any(|(watch, failed)| watch.failure().is_some() != *failed)
    }
}

impl Reader {
    pub fn new(viewer: Arc<Viewer>) -> Self {
        Self { viewer, gaps: Vec::new(), subscriptions: Subscriptions::new(), previous: None }
    }

    /// Waits until something that was read has changed, and makes ready to read again.
    pub async fn renew(&mut self) {
        self.previous = None;
        let since = Instant::now();
        while timeout(CHECK, self.subscriptions.changed.notified()).await.is_err() {
            if self.subscriptions.has_failed_or_recovered() || self.subscriptions.polls && since.elapsed() >= POLL {
                break;
            }
        }
        sleep(GATHER).await;
        self.gaps.clear();
        self.previous = Some(std::mem::replace(&mut self.subscriptions, Subscriptions::new()));
    }

    pub(crate) fn note(&mut self, gap: Gap) {
        if self.gaps.iter().all(|known| known.what != gap.what) {
            self.gaps.push(gap);
        }
    }

    /// Forgets the refusals since there were this many gaps: what was refused was only a guess.
    pub(crate) fn forget_refusals_since(&mut self, count: usize) {
        let later = self.gaps.split_off(count);
        self.gaps.extend(later.into_iter().filter(|gap| gap.reason != Reason::Forbidden));
    }

    /// In any version, if that one is not served.
    pub(crate) async fn resource(&mut self, connection: &Connection, kind: &Kind) -> Option<Arc<Resource>> {
        let found = async {
            let catalog = connection.discovery.catalog().await?;
            match catalog.exact(kind).or_else(|| catalog.preferred(kind.group(), &kind.kind)) {
                Some(resource) => Ok(Some(resource)),
                None => {
                    connection.discovery.resource(kind, Some(&self.subscriptions.listener)).await?;
                    Ok(connection.discovery.catalog().await?.preferred(kind.group(), &kind.kind))
                }
            }
        };
        let found: Result<_, ApiError> = found.await;
        found.unwrap_or_else(|error| {
            self.subscriptions.polls = true;
            self.note(Gap::of(connection, "the cluster's kinds".into(), &error));
            None
        })
    }

    /// Starts a watch, so that several can list at once.
    pub(crate) fn begin(
        &mut self,
        connection: &Arc<Connection>,
        resource: &Arc<Resource>,
        filter: Filter,
    ) -> Option<Arc<Watch>> {
        // It goes into a path as it is.
        if !resource.watchable || !filter.namespace.chars().all(is_namespace_letter) {
            return None;
        }
        if self.subscriptions.watches.len() >= MAX_WATCHES {
            self.note(Gap::unavailable("everything", format!("it would take more than {MAX_WATCHES} watches")));
            return None;
        }
        let watch = connection.watch(resource, filter);
        if !self.subscriptions.watches.iter().any(|(known, _)| Arc::ptr_eq(known, &watch)) {
            watch.listen(&self.subscriptions.listener);
            self.subscriptions.watches.push((watch.clone(), false));
        }
        Some(watch)
    }

    async fn settle(&mut self, watch: &Arc<Watch>) -> Result<(), ApiError> {
        let state = watch.synced(Some(&self.subscriptions.listener)).await;
        if let Some((_, failed)) = self.subscriptions.watches.iter_mut().find(|(known, _)| Arc::ptr_eq(known, watch)) {
            *failed = watch.failure().is_some();
        }
        // Another cluster may be down without its watches having noticed.
        self.subscriptions.polls |= state.as_ref().is_err_and(|error| error.code() == 0);
        state
    }

    /// During an outage, what was last seen.
    pub(crate) async fn list(
        &mut self,
        connection: &Arc<Connection>,
        resource: &Arc<Resource>,
        filter: Filter,
    ) -> Vec<Arc<Object>> {
        let what = match filter.namespace.as_str() {
            "" => resource.plural.clone(),
            namespace => format!("{} in {namespace}", resource.plural),
        };
        let Some(watch) = self.begin(connection, resource, filter) else { return Vec::new() };
        if let Err(error) = self.settle(&watch).await {
            self.note(Gap::of(connection, what, &error));
            if (400..500).contains(&error.code()) {
                return Vec::new();
            }
        }
        watch.all()
    }

    /// In all namespaces of the parents' cluster, or else in the caller's own.
    pub(crate) async fn list_everywhere(&mut self, resource: &Arc<Resource>, labels: &str) -> Vec<Arc<Object>> {
        let viewer = self.viewer.clone();
        let mut filter = Filter { labels: labels.into(), ..Filter::default() };
        if resource.namespaced
            && let Some(wide) = self.begin(&viewer.home, resource, filter.clone())
            && let Err(error) = self.settle(&wide).await
            && error.code() == 403
        {
            filter.namespace = viewer.only_namespace.clone().unwrap_or_else(|| viewer.own_namespace.clone());
            self.note(Gap::of(&viewer.home, format!("{} outside {}", resource.plural, filter.namespace), &error));
        }
        self.list(&viewer.home, resource, filter).await
    }

    /// One object. It is polled for a caller who may get it but not watch it.
    pub(crate) async fn get(&mut self, connection: &Arc<Connection>, id: &ObjectId) -> Option<Arc<Object>> {
        let resource = self.resource_of(connection, id).await?;
        let filter = Filter { namespace: id.namespace.clone(), name: Some(id.name.clone()), ..Filter::default() };
        let watch = self.begin(connection, &resource, filter)?;
        match self.settle(&watch).await {
            Ok(()) => {}
            Err(error) if error.code() == 403 => {
                self.subscriptions.polls = true;
                let found = connection.get(Address::new(&resource, &id.namespace, &id.name)).await;
                let found = found.map_err(|error| self.note(Gap::of(connection, id.to_string(), &error))).ok()??;
                return Some(Arc::new(Object::new(&resource.kind, found, false)));
            }
            Err(error) => self.note(Gap::of(connection, id.to_string(), &error)),
        }
        watch.get(&id.namespace, &id.name)
    }

    /// None also if no object of that kind can have that name and namespace.
    pub(crate) async fn resource_of(&mut self, connection: &Connection, id: &ObjectId) -> Option<Arc<Resource>> {
        let any_version = Kind::new(&format!("{}/", id.group), &id.kind);
        let resource = self.resource(connection, &any_version).await?;
        let in_scope = if resource.namespaced { is_valid_name(&id.namespace) } else { id.namespace.is_empty() };
        (in_scope && is_valid_name(&id.name)).then_some(resource)
    }
}
