//! Pruning and defaulting, as the API server does them.

use serde_json::Value;

use super::field_schema;
use crate::json;

const METADATA_FIELDS: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Drops the fields that the schema does not have, and gives their paths.
pub fn prune(object: &mut Value, schema: &Value) -> Vec<String> {
    prune_at(object, schema, false).iter().map(|path| path.strip_prefix('.').unwrap_or(path).into()).collect()
}

/// A list that keeps unknown fields passes that on to its items, as `keep`.
fn prune_at(value: &mut Value, schema: &Value, keep: bool) -> Vec<String> {
    let keep = keep || schema["x-kubernetes-preserve-unknown-fields"] == true;
    let is_resource = schema["x-kubernetes-embedded-resource"] == true;
    let mut dropped = Vec::new();
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                dropped.extend(prune_at(item, &schema["items"], keep).iter().map(|path| format!("[{index}]{path}")));
            }
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let within = match (name.as_str(), schema["properties"].get(name).or(schema.get("additionalProperties"))) {
                ("apiVersion" | "kind", _) if is_resource => return true,
                ("metadata", _) if is_resource => prune_metadata(field),
                (_, Some(declared)) => prune_at(field, declared, false),
                _ if keep => return true,
                _ => {
                    dropped.push(format!(".{name}"));
                    return false;
                }
            };
            dropped.extend(within.iter().map(|path| format!(".{name}{path}")));
            true
        }),
        _ => {}
    }
    dropped
}

/// Drops unknown and empty fields, and gives the paths of the unknown ones.
fn prune_metadata(metadata: &mut Value) -> Vec<String> {
    let Value::Object(fields) = metadata else { return Vec::new() };
    let is_known = |name: &str| METADATA_FIELDS.contains(&name);
    let unknown = fields.keys().filter(|name| !is_known(name)).map(|name| format!(".{name}")).collect();
    fields.retain(|name, field| {
        let is_empty = match field {
            Value::Object(entries) => {
                entries.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
                entries.is_empty()
            }
            Value::Array(items) => items.is_empty(),
            other => other.is_null() || other == "",
        };
        is_known(name) && !is_empty
    });
    unknown
}

/// A null that is not allowed gets the default, and with no default its field is dropped.
pub fn add_defaults(value: &mut Value, schema: &Value) {
    if let Some(default) = schema.get("default").filter(|_| is_unset(value, schema)) {
        *value = default.clone();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| add_defaults(item, &schema["items"])),
        Value::Object(fields) => {
            for (name, declared) in json::fields(&schema["properties"]) {
                if let Some(default) = declared.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            fields.retain(|name, field| {
                field_schema(schema, name).is_none_or(|declared| {
                    add_defaults(field, declared);
                    !is_unset(field, declared)
                })
            });
        }
        _ => {}
    }
}

fn is_unset(value: &Value, schema: &Value) -> bool {
    value.is_null() && schema["nullable"] != true
}
