//! The fields that given managers own, from `managedFields`.

use serde_json::{Map, Value};

use super::Path;
use crate::resource::{Resource, items};

/// The paths in `object` that the managers own in `live`.
pub fn paths(managers: &[String], live: &Value, object: &Value) -> Vec<Path> {
    collect(managers, live, object, false)
}

/// The same in `live` itself, with each item that they have added to a list ahead of its fields.
pub fn paths_and_items(managers: &[String], live: &Value) -> Vec<Path> {
    collect(managers, live, live, true)
}

fn collect(managers: &[String], live: &Value, object: &Value, with_items: bool) -> Vec<Path> {
    let mut found = Vec::new();
    for entry in items(&live["metadata"]["managedFields"]) {
        if managers.iter().any(|manager| manager == entry.text("/manager")) {
            walk(&entry["fieldsV1"], object, &[], with_items, &mut found);
        }
    }
    found
}

fn walk(owned: &Value, object: &Value, path: &[String], with_items: bool, found: &mut Vec<Path>) {
    for (member, below) in owned.as_object().into_iter().flatten() {
        let Some((segment, value)) = select(member, object) else { continue };
        let path = [path, &[segment]].concat();
        if below.as_object().is_none_or(Map::is_empty) {
            found.push(path);
        } else {
            if with_items && object.is_array() && below.get(".").is_some() {
                found.push(path.clone());
            }
            walk(below, value, &path, with_items, found);
        }
    }
}

/// `f:` names a field, `k:` an item by its keys, `v:` one by its value and `i:` one by its index.
fn select<'a>(member: &str, object: &'a Value) -> Option<(String, &'a Value)> {
    let index = match member.split_once(':')? {
        ("f", name) => return Some((name.into(), object.get(name)?)),
        ("k", keys) => {
            let keys: Map<String, Value> = serde_json::from_str(keys).ok()?;
            // A manifest may leave a key, such as a port's protocol, to its default.
            items(object)
                .position(|item| keys.iter().all(|(key, value)| item.get(key).is_none_or(|own| own == value)))?
        }
        ("v", value) => {
            let value: Value = serde_json::from_str(value).ok()?;
            items(object).position(|item| *item == value)?
        }
        (_, index) => index.parse().ok()?,
    };
    Some((index.to_string(), object.get(index)?))
}
