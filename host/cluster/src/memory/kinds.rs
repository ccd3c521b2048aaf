//! What is known of a kind: from its CRD, or from the table of built-in kinds, which `make api-server-tables` writes.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use wasmop_model::{Kind, Resource, json, schema};

use super::typing::{GROWS, resembles};

static API_VERSION: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new("^v[0-9]+((alpha|beta)[0-9]+)?$").ok());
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
    /// Its group is built in, but the table lacks its version or its kind.
    pub is_of_another_kubernetes: bool,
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

/// For a kind of a built-in group that the table lacks. None if it is more likely a mistake.
fn in_another_kubernetes(kind: &Kind) -> Option<Resource> {
    if !API_VERSION.as_ref()?.is_match(kind.version()) {
        return None;
    }
    if let Some(known) = built_in().find(|known| known.kind.same_kind(kind)) {
        return Some(Resource { kind: kind.clone(), ..known });
    }
    // The stable versions of the oldest groups, such as `v1` and `apps/v1`, gain no kinds.
    let is_closed = !kind.group().contains('.') && TABLE.kinds.iter().any(|row| row.api_version == kind.api_version);
    let is_mistake = is_closed || TABLE.kinds.iter().any(|row| resembles(&kind.kind, &row.kind));
    (!is_mistake).then(|| Resource::guess(kind))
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
        let unknown = Self {
            resource: Resource::guess(kind),
            is_served: false,
            is_of_another_kubernetes: false,
            crd: None,
            row: None,
        };
        match (row, crd) {
            (Some(row), _) => Self { resource: row.resource(), is_served: true, row: Some(row), ..unknown },
            (None, Some(crd)) => {
                let version = schema::version(crd, kind.version());
                let resource = Resource {
                    plural: json::text(&crd["spec"]["names"]["plural"]).into(),
                    namespaced: crd["spec"]["scope"] != "Cluster",
                    has_status: version["subresources"]["status"].is_object(),
                    ..Resource::guess(kind)
                };
                Self { resource, is_served: version["served"] == true, crd: Some(crd.clone()), ..unknown }
            }
            // The group of a CRD has a dot, and is none of Kubernetes' own.
            (None, None) if built_in().all(|known| known.kind.group() != kind.group()) => {
                Self { is_served: kind.group().contains('.'), ..unknown }
            }
            (None, None) => match in_another_kubernetes(kind) {
                Some(resource) => Self { resource, is_served: true, is_of_another_kubernetes: true, ..unknown },
                None => unknown,
            },
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.row.is_some()
    }

    /// Of the whole object, with its metadata. A kind that nothing defines may hold anything.
    pub fn schema(&self) -> std::borrow::Cow<'static, Value> {
        if let Some(row) = self.row {
            return std::borrow::Cow::Borrowed(row.expanded.get_or_init(|| {
                let mut root = expand(&row.schema);
                root[GROWS] = false.into();
                root
            }));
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
        Some(format @ ("quantity" | "int-or-string")) => return json!({"format": format}),
        Some("int32") => return json!({"type": "integer", "format": "int32"}),
        Some("integer") => return json!({"type": "integer", "format": "int64"}),
        Some(name) => {
            let named: Option<Value> = TABLE.schemas.get(name).and_then(|text| serde_json::from_str(text.get()).ok());
            let Some(named) = named else { return json!({"type": name}) };
            let mut schema = expand(&named);
            schema[GROWS] = (schema["properties"].is_object() && !name.starts_with("meta.")).into();
            return schema;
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
