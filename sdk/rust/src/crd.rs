use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::StatusWriter;
use crate::schema::structural;

/// The CustomResourceDefinition of a plugin's own kind.
#[derive(Clone, Debug)]
pub struct Crd {
    // Functions, so that only `describe` pays for making a schema.
    spec: fn() -> Value,
    pub(crate) status: fn() -> Value,
    plural: Option<&'static str>,
    short_names: Vec<&'static str>,
    cluster_scoped: bool,
    columns: Vec<[&'static str; 3]>,
    scale: Option<[&'static str; 3]>,
}

impl Crd {
    /// A namespaced kind with this spec and status.
    pub fn of<Spec: JsonSchema, Status: JsonSchema>() -> Self {
        Self {
            spec: structural::<Spec>,
            status: structural::<Status>,
            plural: None,
            short_names: Vec::new(),
            cluster_scoped: false,
            columns: Vec::new(),
            scale: None,
        }
    }

    /// The plural name, where the English rules for a regular noun give the wrong one.
    pub fn plural(self, plural: &'static str) -> Self {
        Self { plural: Some(plural), ..self }
    }

    /// Adds a short name for kubectl.
    pub fn short_name(mut self, name: &'static str) -> Self {
        self.short_names.push(name);
        self
    }

    /// Objects of this kind are in no namespace.
    pub fn cluster_scoped(self) -> Self {
        Self { cluster_scoped: true, ..self }
    }

    /// Adds a column to `kubectl get`, such as `("Size", "integer", ".spec.size")`.
    pub fn column(mut self, name: &'static str, column_type: &'static str, json_path: &'static str) -> Self {
        self.columns.push([name, column_type, json_path]);
        self
    }

    /// Makes `kubectl scale` and autoscalers work, given the paths of the wanted count, the
    /// actual count and the Pods' label selector.
    pub fn scale(self, wanted: &'static str, actual: &'static str, selector: &'static str) -> Self {
        Self { scale: Some([wanted, actual, selector]), ..self }
    }

    /// The manifest, for a plugin that adds a CRD to its [`Description`](crate::Description) by itself.
    pub fn manifest(&self, api_version: &str, kind: &str, status_writer: StatusWriter) -> Value {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let plural = self.plural.map_or_else(|| plural_of(kind), Into::into);
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "shortNames": self.short_names},
                "scope": if self.cluster_scoped { "Cluster" } else { "Namespaced" },
                "versions": [self.version(version, status_writer)],
            },
        })
    }

    pub(crate) fn version(&self, name: &str, status_writer: StatusWriter) -> Value {
        let mut columns = self.columns.clone();
        if status_writer == StatusWriter::Host {
            columns.push(["Status", "string", r#".status.conditions[?(@.type=="Ready")].reason"#]);
        }
        columns.push(["Age", "date", ".metadata.creationTimestamp"]);
        let columns: Vec<_> =
            columns.iter().map(|[name, kind, path]| json!({"name": name, "type": kind, "jsonPath": path})).collect();
        let mut subresources = json!({"status": {}});
        if let Some([wanted, actual, selector]) = self.scale {
            subresources["scale"] =
                json!({"specReplicasPath": wanted, "statusReplicasPath": actual, "labelSelectorPath": selector});
        }
        json!({
            "name": name,
            "served": true,
            "storage": true,
            "subresources": subresources,
            "additionalPrinterColumns": columns,
            "schema": {"openAPIV3Schema": self.schema(status_writer)},
        })
    }

    fn schema(&self, status_writer: StatusWriter) -> Value {
        let (mut spec, mut status) = ((self.spec)(), (self.status)());
        status["type"] = json!("object");
        // A failure writes a status that has only the host's fields.
        status.as_object_mut().map(|status| status.remove("required"));
        if status_writer == StatusWriter::Host {
            status["properties"]["observedGeneration"] = json!({"type": "integer", "format": "int64"});
            status["properties"]["conditions"] = conditions();
        }
        let required: &[&str] = if spec.get("required").is_some() { &["spec"] } else { &[] };
        if required.is_empty() {
            // The defaults of its fields apply only if there is a spec.
            spec["default"] = json!({});
        }
        json!({"type": "object", "required": required, "properties": {"spec": spec, "status": status}})
    }
}

fn conditions() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": ["type", "status"],
            "properties": {
                "type": text,
                "status": text,
                "reason": text,
                "message": text,
                "lastTransitionTime": {"type": "string", "format": "date-time"},
                "observedGeneration": {"type": "integer", "format": "int64"},
            },
        },
    })
}

fn plural_of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|end| singular.ends_with(end)) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::plural_of;

    #[test]
    fn regular_nouns_get_their_english_plural() {
        let plurals = ["Hello", "Policy", "Gateway", "Ingress", "Patch"].map(plural_of);
        assert_eq!(plurals, ["hellos", "policies", "gateways", "ingresses", "patches"]);
    }
}
