//! The parents in a namespace, for a caller who may see no Reconciler. Hosts leave their names on what they write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::time::Instant;
use wasmop_cluster::{Address, ApiError, Connection};
use wasmop_model::marks::{self, Mark};
use wasmop_model::{Catalog, Kind, ObjectId, Resource, json};

use crate::Reader;
use crate::children::USUAL;
use crate::served::Served;

const AT_ONCE: usize = 8;
/// A search takes a request for each kind, so that it stays good for longer where there are many.
const GOOD_FOR_EACH_KIND: Duration = Duration::from_millis(200);
const KEPT_FOR: Duration = Duration::from_hours(1);

/// Of one namespace.
#[derive(Clone)]
pub(crate) struct Search {
    good_until: Instant,
    traces: Arc<BTreeSet<Trace>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Trace {
    reconciler: String,
    parent: ObjectId,
    writes_status: bool,
    /// The group and kind of the child that names the parent.
    child: Option<(String, String)>,
}

/// What an object's metadata says of itself as a parent, and of its own parent.
fn traces_on(object: &Value) -> Vec<Trace> {
    let (metadata, id) = (&object["metadata"], ObjectId::of(object));
    let maker = json::text(&metadata["labels"][marks::RECONCILER_LABEL]);
    let mut traces = Vec::new();
    for entry in json::items(&metadata["managedFields"]) {
        let (manager, writes_status) = (json::text(&entry["manager"]), entry["fieldsV1"]["f:status"].is_object());
        if let Some(reconciler) = manager.strip_prefix(marks::MANAGER_PREFIX)
            && !marks::is_patch_manager(manager)
            && entry["operation"] == "Update"
            && (writes_status || reconciler != maker)
        {
            traces.push(Trace { reconciler: reconciler.into(), parent: id.clone(), writes_status, child: None });
        }
    }
    let parent =
        Mark::of(object).filter(|mark| mark.origin.is_none()).and_then(|mark| ObjectId::from_path(&mark.parent));
    if let Some(parent) = parent.filter(|parent| parent.namespace == id.namespace && !maker.is_empty()) {
        traces.push(Trace { reconciler: maker.into(), parent, writes_status: false, child: Some((id.group, id.kind)) });
    }
    traces
}

async fn traces_of_kind(home: &Connection, resource: Arc<Resource>, namespace: &str) -> Result<Vec<Trace>, ApiError> {
    // An object of a built-in kind is found as a child, or by its children.
    let labels = if resource.kind.is_custom() { "" } else { marks::RECONCILER_LABEL };
    let mut traces = Vec::new();
    let mut visit = |object: Value| traces.extend(traces_on(&object));
    match home.cluster.each_metadata(Address::new(&resource, namespace, ""), labels, &mut visit).await {
        Err(error) if matches!(error.code(), 0 | 401) => Err(error),
        _ => Ok(traces),
    }
}

async fn search(home: &Connection, catalog: &Catalog, namespace: &str) -> Result<Search, ApiError> {
    let custom = catalog.watchable_kinds().filter(|resource| resource.namespaced && resource.kind.is_custom());
    let usual = USUAL.iter().filter_map(|(group, plural)| catalog.by_plural(group, plural));
    let mut requests = Vec::new();
    for resource in custom.cloned().chain(usual).collect::<Vec<_>>() {
        requests.push(traces_of_kind(home, resource, namespace));
    }
    let good_for = GOOD_FOR_EACH_KIND * u32::try_from(requests.len()).unwrap_or(u32::MAX);
    let (mut answers, mut traces) = (futures::stream::iter(requests).buffer_unordered(AT_ONCE), BTreeSet::new());
    while let Some(answer) = answers.next().await {
        traces.extend(answer?);
    }
    Ok(Search { good_until: Instant::now() + good_for, traces: Arc::new(traces) })
}

/// One that writes the status of some objects of a kind is taken to serve them all, so that a new one is not missed.
fn reconciler_of(name: &str, kind: &Kind, traces: &[Trace]) -> Served {
    let namespaces: BTreeSet<_> = traces.iter().map(|trace| &trace.parent.namespace).collect();
    let target = json!({"apiVersion": kind.api_version, "kind": kind.kind, "namespaces": namespaces});
    let mut served = Served::hidden(name, &target, "what it has written");
    served.declared.writes_status = traces.iter().any(|trace| trace.writes_status);
    if !served.declared.writes_status {
        served.declared.only = Some(traces.iter().map(|trace| trace.parent.clone()).collect());
    }
    served
}

impl Reader {
    /// The Reconcilers that have written in the caller's namespaces.
    pub(crate) async fn traced(&mut self) -> Vec<Served> {
        self.subscriptions.polls = true;
        let Ok(catalog) = self.viewer.home.discovery.catalog().await else { return Vec::new() };
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for namespace in self.namespaces() {
            for trace in self.traces_in(&catalog, &namespace).await.iter() {
                let key = (trace.reconciler.clone(), trace.parent.group.clone(), trace.parent.kind.clone());
                found.entry(key).or_default().push(trace.clone());
            }
        }
        let mut traced = Vec::new();
        for ((name, group, kind), traces) in found {
            traced.extend(catalog.preferred(&group, &kind).map(|parents| reconciler_of(&name, &parents.kind, &traces)));
        }
        traced
    }

    /// The kinds of the children that a parent has in its own namespace.
    pub(crate) async fn traced_children(&mut self, catalog: &Catalog, parent: &ObjectId) -> Vec<Arc<Resource>> {
        self.subscriptions.polls = true;
        let traces = self.traces_in(catalog, &parent.namespace).await;
        let kinds = traces.iter().filter(|trace| trace.parent == *parent).filter_map(|trace| trace.child.as_ref());
        kinds.filter_map(|(group, kind)| catalog.preferred(group, kind)).collect()
    }

    async fn traces_in(&self, catalog: &Catalog, namespace: &str) -> Arc<BTreeSet<Trace>> {
        let known = self.viewer.searches.lock().get(namespace).cloned();
        // During an outage the last one stands.
        if known.as_ref().is_none_or(|known| known.good_until <= Instant::now())
            && let Ok(fresh) = search(&self.viewer.home, catalog, namespace).await
        {
            let mut searches = self.viewer.searches.lock();
            searches.retain(|_, old| old.good_until.elapsed() < KEPT_FOR);
            searches.insert(namespace.into(), fresh.clone());
            return fresh.traces;
        }
        known.map(|known| known.traces).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_of_a_host_marks_a_parent_unless_it_made_or_patched_the_object() {
        let found = |manager: &str, operation: &str, field: &str| {
            let entry = json!({"manager": manager, "operation": operation, "fieldsV1": {field: {}}});
            let labels = json!({marks::RECONCILER_LABEL: "maker"});
            let metadata = json!({"name": "a", "namespace": "x", "labels": labels, "managedFields": [entry]});
            let traces = traces_on(&json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": metadata}));
            traces.first().map(|trace| trace.writes_status)
        };
        assert_eq!(found("wasmop/other", "Update", "f:status"), Some(true));
        assert_eq!(found("wasmop/other", "Update", "f:metadata"), Some(false));
        assert_eq!(found("wasmop/maker", "Update", "f:metadata"), None);
        assert_eq!(found("wasmop/other/x/b", "Update", "f:status"), None);
        assert_eq!(found("kubectl", "Update", "f:status"), None);
    }
}
