//! Finding a parent's children as the host does: by their marks, where its grants and records say.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;
use wasmop_cluster::{Connection, Filter};
use wasmop_model::children::record::{Record, RecordedCluster};
use wasmop_model::children::{ChildKey, Family};
use wasmop_model::{Kind, Object, ObjectId, Resource, json, marks};

use crate::served::Served;
use crate::{Gap, Reader};

/// Where to look when the Reconciler, and so what it manages, cannot be seen.
pub(crate) const USUAL: [(&str, &str); 11] = [
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("batch", "jobs"),
    ("batch", "cronjobs"),
    ("networking.k8s.io", "ingresses"),
    ("", "services"),
    ("", "configmaps"),
    ("", "secrets"),
    ("", "persistentvolumeclaims"),
    ("", "pods"),
];

/// An object, and the cluster that it is on.
pub(crate) type Located = (Arc<Connection>, Arc<Object>);

/// One kind in one namespace of one cluster.
struct Collection {
    connection: Arc<Connection>,
    resource: Arc<Resource>,
    namespace: String,
    guessed: bool,
}

/// A parent's records, by Reconciler.
pub(crate) fn records(parent: &Value) -> Vec<(String, Result<Record, String>)> {
    let prefix = marks::record_annotation("");
    let names = json::fields(&parent["metadata"]["annotations"]).filter_map(|(key, _)| key.strip_prefix(&prefix));
    names.map(|name| (name.to_owned(), Record::read(parent, name))).collect()
}

impl Reader {
    pub(crate) async fn children(&mut self, parent: &Value, serving: &[&Served]) -> Vec<Located> {
        let id = ObjectId::of(parent);
        let mut collections = self.unrecorded_collections(&id, serving).await;
        let mut origins = HashMap::new();
        for (reconciler, record) in records(parent) {
            match record {
                Ok(record) => {
                    let served = serving.iter().copied().find(|served| served.name == reconciler);
                    collections.extend(
                        self.recorded_collections(parent, served, &record, |recorded| recorded.places().collect())
                            .await,
                    );
                    origins.insert(reconciler, record.origin);
                }
                Err(cause) => self.note(Gap::unavailable("some children", cause)),
            }
        }
        let labels = format!("{}={}", marks::BUCKET_LABEL, marks::bucket(&id.namespace, &id.name));
        let filter = |collection: &Collection| Filter {
            namespace: collection.namespace.clone(),
            labels: labels.clone(),
            ..Filter::default()
        };
        for collection in &collections {
            self.begin(&collection.connection, &collection.resource, filter(collection));
        }
        let (path, mut family) = (id.path(), Family::new("", parent));
        let mut children = BTreeMap::<ChildKey, Located>::new();
        for collection in &collections {
            let gaps = self.gaps.len();
            let objects = self.list(&collection.connection, &collection.resource, filter(collection)).await;
            if collection.guessed {
                self.forget_refusals_since(gaps);
            }
            for object in objects.into_iter().filter(|object| object.parent.as_deref() == Some(path.as_str())) {
                family.reconciler = json::text(&object.value()["metadata"]["labels"][marks::RECONCILER_LABEL]).into();
                family.origin = origins.get(&family.reconciler).unwrap_or(&family.uid).clone();
                let child = family.recognize(&collection.connection.server, object);
                children.extend(child.map(|(key, child)| (key, (collection.connection.clone(), child.object))));
            }
        }
        children.into_values().collect()
    }

    /// Other people's objects on which it has set fields.
    pub(crate) async fn patched(&mut self, parent: &Value, serving: &[&Served]) -> Vec<Located> {
        let mut patched = Vec::new();
        for (reconciler, record) in records(parent) {
            let Ok(record) = record else { continue };
            let served = serving.iter().copied().find(|served| served.name == reconciler);
            let family = Family { origin: record.origin.clone(), ..Family::new(&reconciler, parent) };
            let collections = self
                .recorded_collections(parent, served, &record, |recorded| recorded.patched_places().collect())
                .await;
            for Collection { connection, resource, namespace, .. } in collections {
                let manager = family.patch_manager(&connection.server).into();
                let objects = self.list(&connection, &resource, Filter { namespace, ..Filter::default() }).await;
                let ours = objects.into_iter().filter(|object| object.patchers.contains(&manager));
                patched.extend(ours.map(|object| (connection.clone(), object)));
            }
        }
        patched
    }

    async fn unrecorded_collections(&mut self, parent: &ObjectId, serving: &[&Served]) -> Vec<Collection> {
        let home = self.viewer.home.clone();
        let (Ok(catalog), Some(namespace)) = (home.discovery.catalog().await, parent.own_namespace()) else {
            return Vec::new();
        };
        let guessed = serving.iter().all(|served| served.is_hidden);
        let named = serving.iter().flat_map(|served| served.declared.permissions.named_for_managing());
        let mut resources: Vec<_> = named
            .chain(USUAL.into_iter().filter(|_| guessed))
            .filter_map(|(group, plural)| catalog.by_plural(group, plural))
            .collect();
        if serving.iter().any(|served| served.is_hidden) {
            resources.extend(self.traced_children(&catalog, parent).await);
        }
        let collection =
            |resource| Collection { connection: home.clone(), resource, namespace: namespace.into(), guessed };
        resources.into_iter().filter(|resource| resource.namespaced).map(collection).collect()
    }

    async fn recorded_collections(
        &mut self,
        parent: &Value,
        served: Option<&Served>,
        record: &Record,
        places: impl Fn(&RecordedCluster) -> Vec<(Kind, &str)>,
    ) -> Vec<Collection> {
        let mut collections = Vec::new();
        for recorded in record.places.iter().filter(|recorded| !places(recorded).is_empty()) {
            let Some(connection) = self.connect(parent, served, recorded).await else { continue };
            for (kind, namespace) in places(recorded) {
                let resource = self.resource(&connection, &kind).await;
                let sound = resource.filter(|resource| resource.namespaced != namespace.is_empty());
                let (connection, namespace) = (connection.clone(), namespace.into());
                collections.extend(sound.map(|resource| Collection {
                    connection,
                    resource,
                    namespace,
                    guessed: false,
                }));
            }
        }
        collections
    }
}
