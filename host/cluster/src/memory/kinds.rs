//! What is known of a kind: from its CRD, or from the table of built-in kinds, which `make api-server-tables` writes.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use wasmop_model::{Kind, Resource, json, schema};

static TABLE: LazyLock<Table> =
    LazyLock::new(|| serde_json::from_str(include_str!("built_in.json")).unwrap_or_default());

#[derive(Default, Deserialize)]
struct Table {
    kinds: Vec<Row>,
    schemas: HashMap<String, Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    api_version: String,
    kind: String,
    plural: String,
    namespaced: bool,
    has_status: bool,
    watchable: bool,
    schema: Value,
    #[serde(skip)]
    expanded: OnceLock<Value>,
}

pub struct Definition {
    pub resource: Resource,
    pub is_served: bool,
    pub crd: Option<Value>,
    row: Option<&'static Row>,
}

pub fn built_in() -> impl Iterator<Item = Resource> {
    TABLE.kinds.iter().map(Row::resource)
}

pub fn served_by(crd: &Value) -> impl Iterator<Item = Kind> {
    let spec = &crd["spec"];
    json::items(&spec["versions"]).iter().filter(|version| version["served"] == true).map(|version| {
        let api_version = format!("{}/{}", json::text(&spec["group"]), json::text(&version["name"]));
        Kind::new(&api_version, json::text(&spec["names"]["kind"]))
    })
}

pub fn defines(crd: &Value, group: &str, kind: &str) -> bool {
    crd["spec"]["group"] == group && crd["spec"]["names"]["kind"] == kind
}

impl Row {
    fn resource(&self) -> Resource {
        Resource {
            kind: Kind::new(&self.api_version, &self.kind),
            plural: self.plural.clone(),
            short_names: Vec::new(),
            namespaced: self.namespaced,
            has_status: self.has_status,
            watchable: self.watchable,
        }
    }
}

impl Definition {
    pub fn new(kind: &Kind, crd: Option<&Value>) -> Self {
        let row = TABLE.kinds.iter().find(|row| row.kind == kind.kind && row.api_version == kind.api_version);
        match (row, crd) {
            (Some(row), _) => Self { resource: row.resource(), is_served: true, crd: None, row: Some(row) },
            (None, Some(crd)) => {
                let version = schema::version(crd, kind.version());
                let resource = Resource {
                    plural: json::text(&crd["spec"]["names"]["plural"]).into(),
                    namespaced: crd["spec"]["scope"] != "Cluster",
                    has_status: version["subresources"]["status"].is_object(),
                    ..Resource::guess(kind)
                };
                Self { resource, is_served: version["served"] == true, crd: Some(crd.clone()), row: None }
            }
            (None, None) => {
                // The group of a CRD has a dot, and is none of Kubernetes' own.
                let group = kind.group();
                let is_served = group.contains('.') && built_in().all(|resource| resource.kind.group() != group);
                Self { resource: Resource::guess(kind), is_served, crd: None, row: None }
            }
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.row.is_some()
    }

    /// Of the whole object, with its metadata. A kind that nothing defines may hold anything.
    pub fn schema(&self) -> std::borrow::Cow<'static, Value> {
        if let Some(row) = self.row {
            return std::borrow::Cow::Borrowed(row.expanded.get_or_init(|| expand(&row.schema)));
        }
        let mut root = match &self.crd {
            Some(crd) => schema::of_version(crd, self.resource.kind.version()).clone(),
            None => json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
        };
        for (field, schema) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "meta.v1.ObjectMeta")] {
            json::object_at(&mut root, &["properties"]).insert(field.into(), expand(&schema.into()));
        }
        std::borrow::Cow::Owned(root)
    }
}

/// From the table's form to that of a CRD.
fn expand(compact: &Value) -> Value {
    match compact.as_str() {
        Some("any" | "object") => return json!({"x-kubernetes-preserve-unknown-fields": true}),
        Some("scalar") => return json!({"x-kubernetes-int-or-string": true}),
        Some(name) => {
            let named = TABLE.schemas.get(name).and_then(|text| serde_json::from_str(text.get()).ok());
            return named.map_or_else(|| json!({"type": name}), |named| expand(&named));
        }
        None => {}
    }
    let mut schema = match compact.get("is") {
        Some(base) => expand(base),
        None => json!({"type": if compact["items"].is_null() { "object" } else { "array" }}),
    };
    for (keyword, value) in json::fields(compact) {
        schema[keyword] = match keyword.as_str() {
            "properties" => json::fields(value).map(|(name, field)| (name.clone(), expand(field))).collect(),
            "items" | "additionalProperties" => expand(value),
            _ => value.clone(),
        };
    }
    schema
}
