//! The entries of an object's `managedFields`.

use serde_json::Value;

use super::field_set;
use crate::json;

pub fn entries(object: &Value) -> &[Value] {
    json::items(&object["metadata"]["managedFields"])
}

/// Null if the manager has applied nothing, or the object lacks its `managedFields`.
pub fn applied_fields<'a>(object: &'a Value, manager: &str) -> &'a Value {
    entries(object).iter().find(|entry| is_apply_of(entry, manager)).map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

pub fn is_apply_of(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["operation"] == "Apply"
}

/// Takes off an object what applying the manifest would remove, were these its `managedFields`, with ours last.
pub fn prune(object: &mut Value, entries: &[Value], manifest: &Value) {
    let Some((ours, others)) = entries.split_last() else { return };
    let others: Vec<_> = others.iter().map(|entry| &entry["fieldsV1"]).collect();
    field_set::prune(object, &ours["fieldsV1"], manifest, &others);
}
