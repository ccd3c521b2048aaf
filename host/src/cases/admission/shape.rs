//! Pruning and defaulting.

use serde_json::Value;

use super::{field_path, field_schema, metadata};
use crate::json;

/// Drops the fields that the schema does not have, and gives their paths.
pub fn prune(object: &mut Value, schema: &Value) -> Vec<String> {
    let mut dropped = Vec::new();
    prune_at(object, schema, false, "", &mut dropped);
    dropped
}

/// A list that keeps unknown fields passes that on to its items, as `keep`.
fn prune_at(value: &mut Value, schema: &Value, keep: bool, path: &str, dropped: &mut Vec<String>) {
    let keep = keep || schema["x-kubernetes-preserve-unknown-fields"] == true;
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                prune_at(item, &schema["items"], keep, &format!("{path}[{index}]"), dropped);
            }
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let path = field_path(path, name);
            let is_resource = schema["x-kubernetes-embedded-resource"] == true;
            match (name.as_str(), schema["properties"].get(name).or(schema.get("additionalProperties"))) {
                ("apiVersion" | "kind", _) if is_resource => {}
                ("metadata", _) if is_resource => dropped.extend(metadata::prune(field, &path)),
                (_, Some(declared)) => prune_at(field, declared, false, &path, dropped),
                _ if keep => {}
                _ => {
                    dropped.push(path);
                    return false;
                }
            }
            true
        }),
        _ => {}
    }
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
