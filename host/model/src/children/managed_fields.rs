//! The entries of an object's `managedFields`.

use serde_json::{Value, json};

use super::field_set::{self, Path};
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

/// Whether two entries are one at different times.
pub fn is_same_entry(one: &Value, other: &Value) -> bool {
    ["manager", "operation", "subresource"].iter().all(|key| one[key] == other[key])
}

/// An object's entries, with some fields taken from one and given to the heir, if there is one.
pub fn handed_over(
    object: &Value,
    is_giver: impl Fn(&Value) -> bool,
    paths: &[Path],
    heir: Option<&str>,
) -> Vec<Value> {
    let (givers, mut others): (Vec<_>, Vec<_>) = entries(object).iter().cloned().partition(is_giver);
    for mut giver in givers {
        let (given, kept) = field_set::paths(&giver["fieldsV1"]).into_iter().partition(|path| paths.contains(path));
        giver["fieldsV1"] = field_set::from_paths(&kept);
        if let Some(heir) = heir {
            let mut entry = json!({"manager": heir, "operation": "Update", "apiVersion": giver["apiVersion"], "fieldsType": "FieldsV1"});
            let earlier = others
                .extract_if(.., |other| is_same_entry(other, &entry) && other["apiVersion"] == entry["apiVersion"]);
            let all = earlier.flat_map(|earlier| field_set::paths(&earlier["fieldsV1"])).chain(given).collect();
            entry["fieldsV1"] = field_set::from_paths(&all);
            others.push(entry);
        }
        others.extend((!kept.is_empty()).then_some(giver));
    }
    others
}

/// Takes off an object what applying the manifest would remove, were these its `managedFields`, with ours last.
pub fn prune(object: &mut Value, entries: &[Value], manifest: &Value) {
    let Some((ours, others)) = entries.split_last() else { return };
    let others: Vec<_> = others.iter().map(|entry| &entry["fieldsV1"]).collect();
    field_set::prune(object, &ours["fieldsV1"], manifest, &others);
}
