//! The CustomResourceDefinition of Reconciler, made from its Rust types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{KIND, Spec, Status};

pub fn crd() -> Value {
    let column =
        |name, kind, path, priority| json!({"name": name, "type": kind, "jsonPath": path, "priority": priority});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "reconcilers.wasmop.dev"},
        "spec": {
            "group": "wasmop.dev",
            "names": {"kind": KIND, "plural": "reconcilers", "singular": "reconciler"},
            "scope": "Cluster",
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("For", "string", ".spec.for.kind", 0),
                    column("Status", "string", r#".status.conditions[?(@.type=="Ready")].reason"#, 0),
                    column("Parents", "integer", ".status.parents.total", 0),
                    column("Ready", "integer", ".status.parents.ready", 0),
                    column("Failed", "integer", ".status.parents.failed", 0),
                    column("Digest", "string", ".status.digest", 1),
                    column("Age", "date", ".metadata.creationTimestamp", 0),
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": schema::<Spec>(), "status": schema::<Status>()},
                }},
            }],
        },
    })
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    structural(settings.into_generator().into_root_schema_for::<T>().to_value())
}

/// Keeps the keywords that Kubernetes takes. It covers only the shapes that our own types have.
fn structural(schema: Value) -> Value {
    const ANY_FIELDS: &str = "x-kubernetes-preserve-unknown-fields";
    let Value::Object(keywords) = schema else { return json!({"type": "object", ANY_FIELDS: true}) };
    let mut kept = json!({});
    for (keyword, mut value) in keywords {
        match (keyword.as_str(), &mut value) {
            // An Option: the first choice is what it holds.
            ("anyOf", Value::Array(choices)) => json_patch::merge(&mut kept, &structural(choices.swap_remove(0))),
            ("type", Value::Array(choices)) => kept["type"] = choices.swap_remove(0),
            ("properties", Value::Object(fields)) => {
                kept["properties"] =
                    fields.iter_mut().map(|(name, field)| (name.clone(), structural(field.take()))).collect();
            }
            ("additionalProperties", Value::Bool(true)) => kept[ANY_FIELDS] = json!(true),
            ("additionalProperties", Value::Object(_)) | ("items", _) => kept[&keyword] = structural(value),
            ("type" | "description" | "required" | "enum" | "minimum" | "x-kubernetes-int-or-string", _) => {
                kept[&keyword] = value
            }
            _ => {}
        }
    }
    kept
}
