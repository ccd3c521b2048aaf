//! Getting past an apply that the server refuses although its manifest is valid.

use serde_json::{Value, json};

use super::managed_fields::{entries, is_apply_of};
use super::{field_set, merge};
use crate::json;

/// The merge patch that does what the apply should have: it also takes off what cannot stand beside the manifest's
/// fields, and may repeat a list's key. `entries` are the object's `managedFields`.
pub fn patch(live: &Value, entries: &[Value], manifest: &Value, manager: &str) -> Value {
    let (ours, others): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| is_apply_of(entry, manager));
    let others: Vec<_> = others.iter().map(|entry| &entry["fieldsV1"]).collect();
    let mut base = live.clone();
    if let Some(ours) = ours.first() {
        field_set::prune(&mut base, &ours["fieldsV1"], &merge::padded(manifest), &others);
    }
    json::merge_patch(live, &merge::two_way(manifest, &base)).unwrap_or_else(|| json!({}))
}

/// Whether [`patch`] can tell what is in the manifest's way. Of a custom kind it would replace every list whole.
pub fn can_make_way(manifest: &Value) -> bool {
    merge::knows_kind_of(manifest)
}

/// The manifest without the nulls that a refusal names. None if it names none.
pub fn without_refused_nulls(manifest: &Value, refusal: &str) -> Option<Value> {
    let mut refused = json::null_fields(manifest);
    refused.retain(|pointer| {
        let name = json::unescape(pointer.rsplit('/').next().unwrap_or_default());
        refusal.contains(&format!("{name}: Invalid value: \"null\""))
    });
    let mut manifest = refused.first().map(|_| manifest.clone())?;
    for pointer in &refused {
        json::remove(&mut manifest, pointer);
    }
    Some(manifest)
}

/// `managedFields` with every entry in the object's own version. For a CRD that converts nothing, fields have the
/// same names in all.
pub fn in_one_version(live: &Value, entries: &[Value]) -> Vec<Value> {
    let mut moved: Vec<Value> = Vec::new();
    for entry in entries {
        let is_same =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|key| other[key] == entry[key]);
        match moved.iter_mut().find(is_same) {
            Some(same) => json_patch::merge(&mut same["fieldsV1"], &entry["fieldsV1"]),
            None => moved.push(entry.clone()),
        }
    }
    for entry in &mut moved {
        entry["apiVersion"] = live["apiVersion"].clone();
    }
    moved
}

/// `managedFields` as if we had applied the manifest, after we wrote it in another way. Otherwise its fields would
/// outlast a later apply that drops them.
pub fn as_if_applied(written: &Value, manifest: &Value, manager: &str) -> Vec<Value> {
    let (mut kept, mut applied) = (Vec::new(), json!({}));
    for mut entry in entries(written).iter().cloned() {
        if entry["manager"] == manager && entry.get("subresource").is_none() {
            let was_applied = is_apply_of(&entry, manager);
            let fields = &mut entry["fieldsV1"];
            json_patch::merge(&mut applied, &field_set::take_those_of(fields, manifest));
            // What is left are defaults, unless the object is a parent too.
            json::object_at(fields, &[]).retain(|name, _| !was_applied && (name == "f:status" || name == "f:metadata"));
        }
        if json::fields(&entry["fieldsV1"]).next().is_some() {
            kept.push(entry);
        }
    }
    kept.push(json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": manifest["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": applied,
    }));
    kept
}
