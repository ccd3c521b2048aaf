//! Watches: shared, filtered, started on demand and stopped when the last user lets go.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::core::ApiResource;
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::listeners::Listeners;
use wasmop_model::Packer;
use crate::store::Difference;
use crate::store::Store;
use crate::untyped::Untyped;
use crate::ApiError;
use crate::Change;
use crate::Connection;
use crate::Listener;
use wasmop_model::Object;
use wasmop_model::Received;
use wasmop_model::Resource;
use wasmop_model::Shard;
use crate::metrics;
use crate::Task;

const PAGE_SIZE: u32 = 250;
const PAGE_TIMEOUT: Duration = Duration::from_mins(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);
/// A second broken connection within this time is an outage rather than a hiccup.
const HICCUP: Duration = Duration::from_secs(10);

/// Which objects of a kind a watch holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Filter {
    /// Empty for all.
    pub namespace: String,
    pub labels: String,
    pub name: Option<String>,
    pub managed_fields: bool,
    /// Of a watch of parents. They have no label to select by, so the others arrive and are dropped.
    pub shard: Shard,
}

pub struct Watch {
    cache: Arc<Cache>,
    _task: Task,
}

struct Cache {
    connection: Arc<Connection>,
    resource: Arc<Resource>,
    filter: Filter,
    store: Mutex<Store>,
    packer: Packer,
    /// None during a list, unless the one before it failed.
    state: tokio::sync::watch::Sender<Option<Result<(), ApiError>>>,
    listeners: Listeners,
    awaiting_sync: Listeners,
}

impl Connection {
    pub fn watch(self: &Arc<Self>, resource: &Arc<Resource>, filter: Filter) -> Arc<Watch> {
        let key = (resource.kind.clone(), filter);
        let mut watches = self.watches.lock();
        if let Some(watch) = watches.get(&key).and_then(std::sync::Weak::upgrade) {
            return watch;
        }
        let cache = Arc::new(Cache {
            connection: self.clone(),
            resource: resource.clone(),
            filter: key.1.clone(),
            store: Mutex::default(),
            packer: Packer::default(),
            state: tokio::sync::watch::Sender::new(None),
            listeners: Listeners::default(),
            awaiting_sync: Listeners::default(),
        });
        let watch = Arc::new(Watch { _task: Task::spawn(cache.clone().follow()), cache });
        if watches.len() == watches.capacity() {
            watches.retain(|_, watch| watch.strong_count() > 0);
        }
        watches.insert(key, Arc::downgrade(&watch));
        watch
    }

    /// A watch that includes a namespace: one for all of them, unless this identity may not have that.
    pub async fn widest_watch(self: &Arc<Self>, resource: &Arc<Resource>, filter: Filter) -> Arc<Watch> {
        if !filter.namespace.is_empty() && !self.watched_by_namespace.lock().contains(&resource.kind) {
            let wide = self.watch(resource, Filter { namespace: String::new(), ..filter.clone() });
            if !wide.synced(None).await.is_err_and(|error| error.code() == 403) {
                return wide;
            }
            self.watched_by_namespace.lock().insert(resource.kind.clone());
        }
        self.watch(resource, filter)
    }
}

impl Watch {
    /// Waits for the first list. If the cache cannot be trusted, the listener is told when it can.
    pub async fn synced(&self, listener: Option<&Listener>) -> Result<(), ApiError> {
        let cache = &self.cache;
        let mut states = cache.state.subscribe();
        let settled = async {
            // The borrow keeps the state from changing until the listener is in place.
            let state = states.wait_for(Option::is_some).await;
            let Ok(Some(Err(error))) = state.as_deref() else { return Ok(()) };
            listener.inspect(|listener| cache.awaiting_sync.add(listener));
            Err(error.clone())
        };
        cache.connection.unless_down(settled).await?
    }

    /// Why the cache cannot be trusted now, without waiting.
    pub fn failure(&self) -> Option<ApiError> {
        self.cache.state.borrow().clone()?.err()
    }

    pub fn listen(&self, listener: &Listener) {
        self.cache.listeners.add(listener);
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.cache.resource
    }

    pub fn connection(&self) -> &Arc<Connection> {
        &self.cache.connection
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Object>> {
        self.cache.store.lock().get(namespace, name)
    }

    pub fn all(&self) -> Vec<Arc<Object>> {
        self.cache.store.lock().all()
    }

    pub fn children(&self, parent: &str, namespace: &str) -> Vec<Arc<Object>> {
        self.cache.store.lock().children(parent, namespace)
    }

    /// An answer as this cache would hold it, and its value.
    pub fn read(&self, answer: &Received) -> (Arc<Object>, Value) {
        // Its event may have been quicker.
        match self.get(&answer.namespace, &answer.name) {
            Some(known) if known.version != 0 && known.version == answer.version() => (known.clone(), known.value()),
            _ => self.cache.read(answer),
        }
    }

    /// Lets the next reader see what the server just answered. Listeners hear of it now, as its event will be no news.
    pub fn show(&self, object: &Arc<Object>) {
        let difference = self.cache.store.lock().overlay(object.clone());
        difference.inspect(|difference| self.cache.announce(difference, false));
    }

    /// As `show`, for an answer that has been parsed.
    pub fn overlay(&self, answer: Value) -> Arc<Object> {
        let Cache { resource, filter, packer, .. } = &*self.cache;
        let object = Arc::new(Object::of_value(&resource.kind, answer, filter.managed_fields, packer));
        self.show(&object);
        object
    }

    pub fn forget(&self, object: &Object) {
        let difference = self.cache.store.lock().forget(object);
        difference.inspect(|difference| self.cache.announce(difference, false));
    }
}

impl Cache {
    fn read(&self, received: &Received) -> (Arc<Object>, Value) {
        let (object, value) = Object::read(&self.resource.kind, received, self.filter.managed_fields, &self.packer);
        (Arc::new(object), value)
    }

    fn take_event(&self, received: &Received, gone: bool) {
        if !gone && self.store.lock().pass_echo(&received.namespace, &received.name, received.version()) {
            return;
        }
        let object = self.read(received).0;
        let difference = self.store.lock().event(object, gone);
        difference.inspect(|difference| self.announce(difference, false));
    }

    async fn follow(self: Arc<Self>) {
        let (mut delay, mut has_listed) = (FIRST_RETRY, false);
        loop {
            let started = Instant::now();
            let mut error = self.list_and_watch(&mut has_listed).await;
            tracing::debug!(kind = %self.resource.kind, namespace = self.filter.namespace, %error, "watch failed");
            metrics::count_request("WATCH", Some(error.code()));
            if let ApiError::Answered { code: 404, message } = &mut error {
                *message = format!("the cluster no longer serves {}", self.resource.kind);
                self.connection.discovery.invalidate();
            }
            self.state.send_replace(Some(Err(error)));
            delay = if started.elapsed() > LAST_RETRY { FIRST_RETRY } else { (delay * 2).min(LAST_RETRY) };
            tokio::time::sleep(delay.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }

    /// Runs until the cache can no longer be trusted. The watcher would resume without saying so,
    /// and only a new list tells us that we have caught up.
    async fn list_and_watch(&self, has_listed: &mut bool) -> ApiError {
        let mut events = std::pin::pin!(self.watcher());
        let (mut listed, mut last_break) = (None, None::<Instant>);
        loop {
            let patience = if listed.is_some() { PAGE_TIMEOUT } else { Duration::MAX };
            let Ok(Some(event)) = timeout(patience, events.next()).await else {
                return self.connection.unavailable(format!("listing {} takes too long", self.resource.plural));
            };
            let gone = matches!(event, Ok(Event::Delete(_)));
            match event {
                Ok(Event::Init) => {
                    listed = Some(Vec::new());
                    // After a 410 the cache has missed events, so readers wait for the new list.
                    self.state.send_if_modified(|state| state.take_if(|state| state.is_ok()).is_some());
                }
                Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object))
                    if !self.filter.shard.holds(&object.received.namespace, &object.received.name) => {}
                Ok(Event::InitApply(object)) => listed.get_or_insert_default().push(self.read(&object.received).0),
                Ok(Event::InitDone) => {
                    let differences = self.store.lock().replace(listed.take().unwrap_or_default());
                    differences.iter().for_each(|difference| self.announce(difference, !*has_listed));
                    metrics::count_request("WATCH", None);
                    *has_listed = true;
                    self.state.send_replace(Some(Ok(())));
                    self.awaiting_sync.notify_once();
                }
                Ok(Event::Apply(object) | Event::Delete(object)) => self.take_event(&object.received, gone),
                // The watcher lists again by itself.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(watcher::Error::WatchFailed(_)) if last_break.is_none_or(|at| at.elapsed() > HICCUP) => {
                    last_break = Some(Instant::now())
                }
                Err(watcher::Error::WatchError(status)) => return self.connection.explain(kube::Error::Api(status)),
                Err(
                    watcher::Error::InitialListFailed(error)
                    | watcher::Error::WatchStartFailed(error)
                    | watcher::Error::WatchFailed(error),
                ) => {
                    return self.connection.explain(error);
                }
                Err(error) => return self.connection.unavailable(error.to_string()),
            }
        }
    }

    fn announce(&self, (old, new): &Difference, initial: bool) {
        self.listeners.notify(Change { old: old.as_deref(), new: new.as_deref(), initial });
    }

    fn watcher(&self) -> impl futures::Stream<Item = watcher::Result<Event<Untyped>>> + use<> {
        let Resource { kind, plural, .. } = &*self.resource;
        let resource = ApiResource::from_gvk_with_plural(
            &kube::core::GroupVersionKind::gvk(kind.group(), kind.version(), &kind.kind),
            plural,
        );
        let client = self.connection.client.clone();
        let api = match self.filter.namespace.as_str() {
            "" => kube::Api::all_with(client, &resource),
            namespace => kube::Api::namespaced_with(client, namespace, &resource),
        };
        let escaped = |name: &String| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        let config = watcher::Config {
            label_selector: Some(self.filter.labels.clone()).filter(|labels| !labels.is_empty()),
            field_selector: self.filter.name.as_ref().map(|name| format!("metadata.name={}", escaped(name))),
            // The server ends each watch after this long, so silence beyond it is a stall.
            timeout: Some(self.connection.watch_timeout.as_secs().clamp(1, 290) as u32),
            page_size: Some(PAGE_SIZE),
            ..watcher::Config::default()
        };
        watcher::watcher(api, config)
    }
}
