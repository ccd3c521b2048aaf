//! A cluster in memory, for `render`, `test` and the engine's own tests. It stores, refuses and collects garbage as
//! an API server does, and runs no other controller. The same writes always give the same objects.

mod admission;
mod decoding;
mod deletion;
mod kinds;
mod managed_fields;
mod storage;
#[cfg(test)]
mod tests;
mod typing;
mod writes;

use std::collections::BTreeSet;

pub use admission::Invalid;
use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
pub use kinds::built_in as built_in_kinds;
use kube::runtime::watcher;
use parking_lot::Mutex;
use serde_json::{Value, json};
pub use storage::Revision;
use storage::{Query, Storage};
use wasmop_model::interface::Event;
use wasmop_model::{Catalog, Kind, Received, Resource, Write};

use crate::cluster::{Address, Cluster, Filter, Request, Written};
use crate::error::ApiError;
use crate::update;

/// What discovery gives as the version.
const VERSION: &str = "v1.34.0";

pub struct InMemory {
    storage: Mutex<Storage>,
    events: Mutex<Vec<Event>>,
    lists_all_kinds: bool,
}

impl InMemory {
    /// Discovery lists the kinds of the stored objects, and with `lists_all_kinds` those that are built in or have a
    /// CRD. Any custom kind is served, listed or not.
    pub fn new(now: Timestamp, lists_all_kinds: bool) -> Self {
        Self { storage: Mutex::new(Storage::new(now)), events: Mutex::default(), lists_all_kinds }
    }

    pub fn set_time(&self, now: Timestamp) {
        self.storage.lock().now = now;
    }

    /// Stores an object as it is, with no check.
    pub fn insert(&self, object: Value) {
        self.storage.lock().insert(object, false);
    }

    /// Has watches and lists show another cluster's object, for as long as nothing here takes its name.
    pub fn mirror(&self, object: Value) {
        self.storage.lock().insert(object, true);
    }

    /// Less the mirrored ones.
    pub fn objects(&self) -> Vec<Value> {
        self.storage.lock().own_objects().cloned().collect()
    }

    /// What has changed since this was last asked, in order.
    pub fn take_revisions(&self) -> Vec<Revision> {
        std::mem::take(&mut self.storage.lock().revisions)
    }

    pub fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock())
    }

    /// Gives an object the UID, versions and creation time that it lacks.
    pub fn add_bookkeeping(&self, object: &mut Value) {
        self.storage.lock().add_bookkeeping(object, true);
    }

    /// Of any kind, served or not.
    pub fn resource(&self, kind: &Kind) -> Resource {
        self.storage.lock().definition(kind).resource
    }

    pub fn crd_of(&self, kind: &Kind) -> Option<Value> {
        self.storage.lock().definition(kind).crd
    }

    pub fn is_built_in(kind: &Kind) -> bool {
        kinds::built_in().any(|resource| resource.kind.same_kind(kind))
    }

    /// The built-in kind that may have been meant.
    pub fn similar_kind(kind: &Kind) -> Option<Kind> {
        kinds::built_in().map(|resource| resource.kind).find(|known| known.kind.eq_ignore_ascii_case(&kind.kind))
    }

    /// Prunes, defaults and validates a new object by its CRD, if it has one. Gives warnings of what was dropped or
    /// could not be checked.
    pub fn admit(&self, object: &mut Value) -> Result<Vec<String>, Invalid> {
        match self.crd_of(&Kind::of(object)) {
            Some(crd) => admission::admit(object, &crd),
            None => Ok(Vec::new()),
        }
    }

    /// What is wrong with the field names and types of a patch, if anything.
    pub fn type_fault(&self, kind: &Kind, patch: &Value) -> Option<String> {
        match typing::check(patch, &self.storage.lock().definition(kind).schema()) {
            Ok(unknown) => unknown.first().map(|path| format!("{path}: field not declared in schema")),
            Err(fault) => Some(fault),
        }
    }

    /// Warnings of what a write of this object takes on trust, since another Kubernetes may have it.
    pub fn unchecked(&self, object: &Value) -> Vec<String> {
        let kind = Kind::of(object);
        let definition = self.storage.lock().definition(&kind);
        let unknown = if definition.is_of_another_kubernetes {
            vec![kind.to_string()]
        } else if definition.is_built_in() {
            typing::check(object, &definition.schema()).unwrap_or_default()
        } else {
            Vec::new()
        };
        let warning = |name: &String| {
            let name = name.trim_start_matches('.');
            format!(
                "{name} is not in a default Kubernetes {VERSION}, so it is not checked; make sure that your cluster has it"
            )
        };
        unknown.iter().map(warning).collect()
    }

    /// Ends when every watch has taken in every change.
    pub async fn delivered(&self) {
        let in_flight = self.storage.lock().in_flight.clone();
        in_flight.closed().await;
    }
}

#[async_trait]
impl Cluster for InMemory {
    async fn discover(&self, _: Option<&Catalog>) -> Result<Catalog, ApiError> {
        let storage = self.storage.lock();
        let mut others: BTreeSet<_> = storage.all_objects().map(Kind::of).collect();
        let mut resources = Vec::new();
        if self.lists_all_kinds {
            resources.extend(kinds::built_in());
            others.extend(storage.crds().flat_map(kinds::served_by));
            others.retain(|kind| resources.iter().all(|resource| resource.kind != *kind));
        }
        resources.extend(others.iter().map(|kind| storage.definition(kind).resource));
        Ok(Catalog::of(VERSION, resources.into_iter()))
    }

    fn unlisted(&self, kind: &Kind) -> Option<Resource> {
        let definition = self.storage.lock().definition(kind);
        definition.is_served.then_some(definition.resource)
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Value>, ApiError> {
        Ok(self.storage.lock().get(address))
    }

    async fn list(&self, collection: Address<'_>, labels: &str) -> Result<Vec<Value>, ApiError> {
        let filter = Filter { namespace: collection.namespace.into(), labels: labels.into(), ..Filter::default() };
        Ok(self.storage.lock().select(&Query::new(collection.resource, &filter)?))
    }

    async fn each_metadata(
        &self,
        collection: Address<'_>,
        labels: &str,
        visit: &mut (dyn FnMut(Value) + Send),
    ) -> Result<(), ApiError> {
        for object in self.list(collection, labels).await? {
            visit(json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]}));
        }
        Ok(())
    }

    fn watch<'a>(
        &'a self,
        resource: &Resource,
        filter: &Filter,
    ) -> BoxStream<'a, Result<watcher::Event<Received>, ApiError>> {
        let deliveries = match Query::new(resource, filter) {
            Ok(query) => self.storage.lock().watch(query),
            Err(error) => return futures::stream::iter([Err(error)]).boxed(),
        };
        // An event counts as in flight until its reader comes back for the next.
        let events = futures::stream::unfold((deliveries, None), |(mut deliveries, last_receipt)| async move {
            drop(last_receipt);
            let (event, receipt) = deliveries.recv().await?;
            Some((event, (deliveries, Some(receipt))))
        });
        events.boxed()
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, ApiError> {
        if let Write::Update(update) = request.write {
            return update::write(self, request, update).await;
        }
        let answer = writes::write(&mut self.storage.lock(), request)?;
        // No cache is ever behind, so no pass depends on which task runs first.
        self.delivered().await;
        match answer {
            Some(object) => storage::received(&object).map(Written::Object),
            None => Ok(Written::Gone),
        }
    }

    async fn send_event(&self, _: &Value, _: &str, event: &Event) -> Result<bool, ApiError> {
        self.events.lock().push(event.clone());
        Ok(true)
    }

    async fn pod_log(
        &self,
        pod: Address<'_>,
        _: &[(&str, &str)],
    ) -> Result<BoxStream<'static, std::io::Result<Bytes>>, ApiError> {
        Err(ApiError::answered(404, format!("Pod {:.80} has no log", pod.name)))
    }
}
