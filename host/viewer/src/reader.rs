//! One reading of the clusters. It holds the watches that it read, and knows when it is out of date.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use wasmop_cluster::{Address, ApiError, Connection, Filter, Listener, Watch};
use wasmop_model::names::is_valid_name;
use wasmop_model::{Kind, Object, ObjectId, Resource};

use crate::changes::Opened;
use crate::{Viewer, is_namespace_letter};

/// Each is a connection.
const MAX_WATCHES: usize = 500;
/// Changes within this time are shown together.
const GATHER: Duration = Duration::from_millis(200);
/// A watch does not announce its failure, nor a host its end.
const CHECK: Duration = Duration::from_millis(500);
/// For what was asked for without a watch.
const POLL: Duration = Duration::from_secs(5);

/// Something that is not shown, or may be out of date.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    pub reason: Reason,
    pub what: String,
    pub cause: String,
    /// Of an outage: the cluster's last answer.
    pub since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    Forbidden,
    Disconnected,
    /// The parents' cluster no longer takes the caller's credentials.
    Unauthenticated,
    /// No host keeps it up to date.
    Unserved,
    Unavailable,
}

pub struct Reader {
    pub(crate) viewer: Arc<Viewer>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) subscriptions: Subscriptions,
    pub(crate) opened: Option<Opened>,
    /// Keeps the watches running until this reading has taken them over.
    previous: Option<Subscriptions>,
    /// Where else to look when the caller may not look everywhere.
    pub(crate) chosen_namespaces: BTreeSet<String>,
    /// By server, the kinds whose objects are as they were last seen.
    pub(crate) stale_kinds: BTreeSet<(String, String)>,
    /// By server and path, the last answers that came without a watch.
    polled: HashMap<(String, String), Value>,
}

/// What one reading depends on.
pub(crate) struct Subscriptions {
    listener: Listener,
    changed: Arc<Notify>,
    /// With whether each had failed.
    watches: Vec<(Arc<Watch>, bool)>,
    pub connections: Vec<Arc<Connection>>,
    pub polls: bool,
    /// Each says whether something that no listener hears of has changed.
    checks: Vec<Box<dyn Fn() -> bool + Send + Sync>>,
}

/// Whether it says nothing of what there is, or of the caller's rights.
fn is_outage(error: &ApiError) -> bool {
    matches!(error.code(), 0 | 401 | 429 | 500..)
}

impl Gap {
    pub(crate) fn unavailable(what: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { reason: Reason::Unavailable, what: what.into(), cause: cause.into(), since: None }
    }

    pub(crate) fn forbidden(what: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { reason: Reason::Forbidden, ..Self::unavailable(what, cause) }
    }

    pub(crate) fn of(connection: &Connection, what: String, error: &ApiError) -> Self {
        let lost_at = connection.monitor.as_ref().and_then(|monitor| {
            let contact = monitor.contact();
            contact.outage.and(contact.lost_at)
        });
        let lost = |reason, what: String, cause: String| Self { reason, what, cause, since: lost_at };
        match (error.code(), connection.server.as_str()) {
            (0, "") => lost(Reason::Disconnected, "the cluster".into(), error.to_string()),
            (401, "") => lost(Reason::Unauthenticated, "the cluster".into(), format!("{error}; log in again")),
            (0 | 401, server) => lost(Reason::Disconnected, format!("the objects on {server}"), error.to_string()),
            (403, "") => Self::forbidden(what, error.to_string()),
            (403, server) => Self::forbidden(format!("{what} on {server}"), error.to_string()),
            _ => Self::unavailable(what, error.to_string()),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since = self.since.map(|since| format!(" since {since:.0}")).unwrap_or_default();
        write!(formatter, "cannot see {}{since}: {}", self.what, self.cause)
    }
}

impl Subscriptions {
    fn new() -> Self {
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        let listener: Listener = Arc::new(move |_| notify.notify_one());
        Self { listener, changed, watches: Vec::new(), connections: Vec::new(), polls: false, checks: Vec::new() }
    }

    pub fn renew_when(&mut self, has_changed: impl Fn() -> bool + Send + Sync + 'static) {
        self.checks.push(Box::new(has_changed));
    }

    fn is_out_of_date(&self) -> bool {
        self.watches.iter().any(|(watch, failed)| watch.failure().is_some() != *failed)
            || self.checks.iter().any(|has_changed| has_changed())
    }
}

impl Reader {
    pub fn new(viewer: Arc<Viewer>) -> Self {
        Self {
            viewer,
            gaps: Vec::new(),
            subscriptions: Subscriptions::new(),
            opened: None,
            previous: None,
            chosen_namespaces: BTreeSet::new(),
            stale_kinds: BTreeSet::new(),
            polled: HashMap::new(),
        }
    }

    /// Where to look when the caller may not look everywhere.
    pub(crate) fn namespaces(&self) -> BTreeSet<String> {
        let first = self.viewer.only_namespace.as_ref().unwrap_or(&self.viewer.own_namespace);
        self.chosen_namespaces.iter().chain([first]).cloned().collect()
    }

    /// Waits until something that was read has changed, and makes ready to read again.
    pub async fn renew(&mut self) {
        self.previous = None;
        let since = Instant::now();
        while timeout(CHECK, self.subscriptions.changed.notified()).await.is_err() {
            if self.subscriptions.is_out_of_date() || self.subscriptions.polls && since.elapsed() >= POLL {
                break;
            }
        }
        sleep(GATHER).await;
        self.gaps.clear();
        self.stale_kinds.clear();
        self.previous = Some(std::mem::replace(&mut self.subscriptions, Subscriptions::new()));
    }

    pub(crate) fn note(&mut self, gap: Gap) {
        if self.gaps.iter().all(|known| known.what != gap.what) {
            self.gaps.push(gap);
        }
    }

    pub(crate) fn has_refusals_since(&self, count: usize) -> bool {
        self.gaps.iter().skip(count).any(|gap| gap.reason == Reason::Forbidden)
    }

    /// Notes its outage, even if nothing that the caller may see is affected, and reads again when that changes.
    pub(crate) fn depend_on(&mut self, connection: &Arc<Connection>) {
        let is_known = self.subscriptions.connections.iter().any(|known| Arc::ptr_eq(known, connection));
        let Some(monitor) = connection.monitor.clone().filter(|_| !is_known) else { return };
        self.subscriptions.connections.push(connection.clone());
        let outage = monitor.contact().outage;
        if let Some(outage) = &outage {
            self.note(Gap::of(connection, String::new(), outage));
        }
        let shown = outage.map(|outage| outage.code());
        self.subscriptions.renew_when(move || monitor.contact().outage.map(|outage| outage.code()) != shown);
    }

    fn note_failure(&mut self, connection: &Connection, resource: &Resource, what: String, error: &ApiError) {
        if is_outage(error) {
            self.stale_kinds.insert((connection.server.clone(), resource.kind.kind.clone()));
        }
        self.note(Gap::of(connection, what, error));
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
        let count = self.subscriptions.watches.len();
        let watch = self.begin_quietly(connection, resource, filter)?;
        if self.subscriptions.watches.len() > count {
            watch.listen(&self.subscriptions.listener);
        }
        Some(watch)
    }

    /// As `begin`, but a change of its objects is no reason to read again.
    pub(crate) fn begin_quietly(
        &mut self,
        connection: &Arc<Connection>,
        resource: &Arc<Resource>,
        filter: Filter,
    ) -> Option<Arc<Watch>> {
        self.depend_on(connection);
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
            self.subscriptions.watches.push((watch.clone(), false));
        }
        Some(watch)
    }

    pub(crate) async fn settle(&mut self, watch: &Arc<Watch>) -> Result<(), ApiError> {
        let state = watch.synced(Some(&self.subscriptions.listener)).await;
        if let Some((_, failed)) = self.subscriptions.watches.iter_mut().find(|(known, _)| Arc::ptr_eq(known, watch)) {
            *failed = watch.failure().is_some();
        }
        let mut refusals = self.viewer.refusals.lock();
        if state.as_ref().is_err_and(is_outage) {
            // Its cause may change, which no watch tells of.
            self.subscriptions.polls = true;
            let earlier = refusals.iter().find(|(refused, _)| std::ptr::eq(refused.as_ptr(), Arc::as_ptr(watch)));
            return earlier.map_or(state, |(_, refusal)| Err(refusal.clone()));
        }
        refusals
            .retain(|(refused, _)| refused.strong_count() > 0 && !std::ptr::eq(refused.as_ptr(), Arc::as_ptr(watch)));
        if let Err(refusal) = &state {
            refusals.push((Arc::downgrade(watch), refusal.clone()));
        }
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
            self.note_failure(connection, resource, what, &error);
            if !is_outage(&error) {
                return Vec::new();
            }
        }
        watch.all()
    }

    /// In all namespaces of the parents' cluster, or else in these.
    pub(crate) async fn list_everywhere(
        &mut self,
        resource: &Arc<Resource>,
        filter: Filter,
        namespaces: BTreeSet<String>,
    ) -> Vec<Arc<Object>> {
        let home = self.viewer.home.clone();
        if resource.namespaced
            && let Some(wide) = self.begin(&home, resource, filter.clone())
            && let Err(error) = self.settle(&wide).await
            && error.code() == 403
        {
            let namespaces = Vec::from_iter(namespaces);
            self.note(Gap::of(&home, format!("{} outside {}", resource.plural, namespaces.join(", ")), &error));
            return self.list_in(resource, filter, namespaces).await;
        }
        self.list(&home, resource, filter).await
    }

    /// In some namespaces of the parents' cluster.
    pub(crate) async fn list_in(
        &mut self,
        resource: &Arc<Resource>,
        filter: Filter,
        namespaces: Vec<String>,
    ) -> Vec<Arc<Object>> {
        let (home, mut objects) = (self.viewer.home.clone(), Vec::new());
        for namespace in namespaces {
            objects.extend(self.list(&home, resource, Filter { namespace, ..filter.clone() }).await);
        }
        objects
    }

    /// One object, with no watch. During an outage, as it was last seen.
    pub(crate) async fn poll(
        &mut self,
        connection: &Connection,
        address: Address<'_>,
    ) -> Result<Option<Value>, ApiError> {
        self.subscriptions.polls = true;
        let id = address.resource.kind.object(address.namespace, address.name);
        let key = (connection.server.clone(), id.path());
        let answer = connection.get(address).await;
        match (&answer, self.polled.remove(&key)) {
            (Ok(Some(object)), _) => {
                self.polled.insert(key, object.clone());
            }
            (Err(error), Some(last)) if is_outage(error) => {
                self.note_failure(connection, address.resource, id.to_string(), error);
                self.polled.insert(key, last.clone());
                return Ok(Some(last));
            }
            _ => {}
        }
        answer
    }

    /// One object. It is polled for a caller who may get it but not watch it.
    pub(crate) async fn get(&mut self, connection: &Arc<Connection>, id: &ObjectId) -> Option<Arc<Object>> {
        let resource = self.resource_of(connection, id).await?;
        let filter = Filter { namespace: id.namespace.clone(), name: Some(id.name.clone()), ..Filter::default() };
        let watch = self.begin(connection, &resource, filter)?;
        match self.settle(&watch).await {
            Ok(()) => {}
            Err(error) if error.code() == 403 => {
                let found = self.poll(connection, Address::new(&resource, &id.namespace, &id.name)).await;
                let found = found.map_err(|error| self.note(Gap::of(connection, id.to_string(), &error))).ok()??;
                return Some(Arc::new(Object::new(&resource.kind, found, false)));
            }
            Err(error) => self.note_failure(connection, &resource, id.to_string(), &error),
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
