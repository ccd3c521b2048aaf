//! Objects from files, standing in for a cluster.

mod stand_ins;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
pub use stand_ins::{HttpStandIn, LogStandIn, SentRequest, SourceStandIn, StandIns};
use wasmop_cluster::Filter;
use wasmop_model::children::encode_string_data;
use wasmop_model::interface::Error;
use wasmop_model::{Catalog, Kind, Object, ObjectId, Resource, Selector, json};

/// What discovery gives as the version.
const VERSION: &str = "v1.34.0";

pub struct Fixture {
    objects: Vec<Value>,
    stand_ins: Option<Arc<StandIns>>,
}

impl Fixture {
    /// Stores the objects as an API server would, in `namespace` if they name none.
    pub fn new(objects: Vec<Value>, namespace: &str, stand_ins: Option<Arc<StandIns>>) -> Result<Self, String> {
        let mut fixture = Self { objects, stand_ins };
        let stored = fixture.objects.iter().map(|object| fixture.stored(object.clone(), namespace));
        fixture.objects = stored.collect::<Result<_, _>>()?;
        Ok(fixture)
    }

    pub fn stored(&self, mut object: Value, namespace: &str) -> Result<Value, String> {
        let resource = self.resource(&Kind::of(&object));
        let named = json::remove(&mut object, "/metadata/namespace").filter(|named| !named.is_null() && named != "");
        if resource.namespaced {
            json::object_at(&mut object, &["metadata"]).insert("namespace".into(), named.unwrap_or(namespace.into()));
        }
        if resource.kind.is_secret() {
            encode_string_data(&mut object).map_err(|cause| format!("{}: {cause}", ObjectId::of(&object)))?;
        }
        Ok(object)
    }

    pub fn crd_of(&self, kind: &Kind) -> Option<&Value> {
        self.objects.iter().find(|object| {
            let spec = &object["spec"];
            spec["group"] == kind.group() && spec["names"]["kind"] == *kind.kind && Kind::of(object).is_crd()
        })
    }

    pub fn resource(&self, kind: &Kind) -> Resource {
        match self.crd_of(kind).map(|crd| &crd["spec"]) {
            Some(spec) => Resource {
                plural: json::text(&spec["names"]["plural"]).into(),
                namespaced: spec["scope"] != "Cluster",
                ..Resource::guess(kind)
            },
            None => Resource::guess(kind),
        }
    }

    pub(super) fn catalog(&self) -> Catalog {
        let kinds: BTreeSet<_> = self.objects.iter().map(Kind::of).collect();
        Catalog::of(VERSION, kinds.iter().map(|kind| self.resource(kind)))
    }

    pub(super) fn select(&self, resource: &Resource, filter: &Filter) -> Result<Vec<Arc<Object>>, Error> {
        let selector: Selector = filter.labels.parse().map_err(Error::invalid)?;
        let matching = self.objects.iter().filter(|object| {
            let metadata = &object["metadata"];
            Kind::of(object) == resource.kind
                && (filter.namespace.is_empty() || metadata["namespace"] == *filter.namespace)
                && filter.name.as_ref().is_none_or(|name| metadata["name"] == **name)
                && selector.matches(&metadata["labels"])
        });
        let mut found: Vec<_> = matching
            .map(|object| Arc::new(Object::new(&resource.kind, object.clone(), filter.managed_fields)))
            .collect();
        found.sort_by(|one, other| (&one.namespace, &one.name).cmp(&(&other.namespace, &other.name)));
        Ok(found)
    }
}
