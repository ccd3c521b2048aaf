//! A watch and its cache. It is shared, starts on demand, and stops when the last user lets go.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout};
use wasmop_model::{Object, Packer, Received, Resource};

use crate::cluster::{Cluster, Filter};
use crate::discovery::Discovery;
use crate::error::ApiError;
use crate::listeners::{Change, Listener, Listeners};
use crate::metrics;
use crate::store::{Difference, Store};
use crate::task::Task;

const PAGE_TIMEOUT: Duration = Duration::from_mins(1);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);

pub struct Watch {
    cache: Arc<Cache>,
    _task: Task,
}

struct Cache {
    cluster: Arc<dyn Cluster>,
    discovery: Arc<Discovery>,
    resource: Arc<Resource>,
    filter: Filter,
    store: Mutex<Store>,
    packer: Packer,
    /// None during a list, unless the one before it failed.
    state: tokio::sync::watch::Sender<Option<Result<(), ApiError>>>,
    listeners: Listeners,
    awaiting_sync: Listeners,
    state_listeners: Listeners,
}

impl Watch {
    pub(crate) fn start(
        cluster: Arc<dyn Cluster>,
        discovery: Arc<Discovery>,
        resource: Arc<Resource>,
        filter: Filter,
    ) -> Self {
        let cache = Arc::new(Cache {
            cluster,
            discovery,
            resource,
            filter,
            store: Mutex::default(),
            packer: Packer::default(),
            state: tokio::sync::watch::Sender::new(None),
            listeners: Listeners::default(),
            awaiting_sync: Listeners::default(),
            state_listeners: Listeners::default(),
        });
        Self { _task: Task::spawn(cache.clone().follow()), cache }
    }

    /// Waits for the first list. If the cache cannot be trusted, the listener is told when it can.
    pub async fn synced(&self, listener: Option<&Listener>) -> Result<(), ApiError> {
        let cache = &self.cache;
        let mut states = cache.state.subscribe();
        let settled = async {
            // The borrow keeps the state from changing until the listener is in place.
            let state = states.wait_for(Option::is_some).await;
            let Ok(Some(Err(error))) = state.as_deref() else { return Ok(()) };
            if let Some(listener) = listener {
                cache.awaiting_sync.add(listener);
            }
            Err(error.clone())
        };
        tokio::select! {
            biased;
            outage = cache.cluster.outage() => Err(outage),
            settled = settled => settled,
        }
    }

    /// Why the cache cannot be trusted now, without waiting.
    pub fn failure(&self) -> Option<ApiError> {
        self.cache.state.borrow().clone()?.err()
    }

    pub fn listen(&self, listener: &Listener) {
        self.cache.listeners.add(listener);
    }

    /// Tells the listener whenever the watch fails or has listed.
    pub fn listen_to_state(&self, listener: &Listener) {
        self.cache.state_listeners.add(listener);
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.cache.resource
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
        self.cache.announce(difference, false);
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
        self.cache.announce(difference, false);
    }
}

impl Cache {
    fn read(&self, received: &Received) -> (Arc<Object>, Value) {
        let Self { resource, filter, packer, .. } = self;
        let (mut object, mut value) = Object::read(&resource.kind, received, filter.managed_fields, packer);
        if let Some(prefix) = filter.without_annotations
            && let Some(Value::Object(annotations)) = value.pointer_mut("/metadata/annotations")
            && annotations.keys().any(|key| key.starts_with(prefix))
        {
            annotations.retain(|key, _| !key.starts_with(prefix));
            object = Object::of_value(&resource.kind, value.clone(), filter.managed_fields, packer);
        }
        (Arc::new(object), value)
    }

    fn take_event(&self, received: &Received, gone: bool) {
        if !gone && self.store.lock().pass_echo(&received.namespace, &received.name, received.version()) {
            return;
        }
        let object = self.read(received).0;
        let difference = self.store.lock().event(object, gone);
        self.announce(difference, false);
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
                self.discovery.invalidate();
            }
            self.state.send_replace(Some(Err(error)));
            self.state_listeners.notify(Change::default());
            delay = if started.elapsed() > LAST_RETRY { FIRST_RETRY } else { (delay * 2).min(LAST_RETRY) };
            tokio::time::sleep(delay.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }

    /// Runs until the cache can no longer be trusted. Only a new list then tells us that we have caught up.
    async fn list_and_watch(&self, has_listed: &mut bool) -> ApiError {
        let mut events = self.cluster.watch(&self.resource, &self.filter);
        let mut listed = None;
        loop {
            let patience = if listed.is_some() { PAGE_TIMEOUT } else { Duration::MAX };
            let Ok(Some(event)) = timeout(patience, events.next()).await else {
                return ApiError::answered(504, format!("listing {} takes too long", self.resource.plural));
            };
            match event {
                Ok(Event::Init) => {
                    listed = Some(Vec::new());
                    // After a 410 the cache has missed events, so readers wait for the new list.
                    self.state.send_if_modified(|state| state.take_if(|state| state.is_ok()).is_some());
                }
                Ok(Event::InitApply(object) | Event::Apply(object) | Event::Delete(object))
                    if !self.filter.shard.holds(&object.namespace, &object.name) => {}
                Ok(Event::InitApply(object)) => listed.get_or_insert_default().push(self.read(&object).0),
                Ok(Event::InitDone) => {
                    let differences = self.store.lock().replace(listed.take().unwrap_or_default());
                    self.announce(differences, !*has_listed);
                    metrics::count_request("WATCH", None);
                    *has_listed = true;
                    self.state.send_replace(Some(Ok(())));
                    self.awaiting_sync.notify_once();
                    self.state_listeners.notify(Change::default());
                }
                Ok(Event::Apply(object)) => self.take_event(&object, false),
                Ok(Event::Delete(object)) => self.take_event(&object, true),
                Err(error) => return error,
            }
        }
    }

    fn announce(&self, differences: impl IntoIterator<Item = Difference>, initial: bool) {
        for (old, new) in differences {
            self.listeners.notify(Change { old: old.as_deref(), new: new.as_deref(), initial });
        }
    }
}
