//! Copies ignored fields that only the live object has into a manifest.

use serde_json::{Map, Value};

use crate::resource::items;

/// Whether a manifest may hold this field. The rest is the API server's or the host's to keep.
pub fn is_writable(path: &[String]) -> bool {
    match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["metadata", "labels" | "annotations", name] => {
            !name.starts_with("wasmop.dev/") && name != "kubectl.kubernetes.io/last-applied-configuration"
        }
        ["metadata", "labels" | "annotations"] => true,
        [] | ["metadata" | "status", ..] => false,
        _ => true,
    }
}

/// Adds what `live` has at the path, and says whether the manifest lacked it.
pub fn add(manifest: &mut Value, live: &Value, path: &[String]) -> bool {
    if manifest.is_null() {
        let mut made = match live {
            _ if path.is_empty() => live.clone(),
            Value::Array(_) => Value::Array(Vec::new()),
            _ => Value::Object(Map::new()),
        };
        let is_added = if path.is_empty() { !made.is_null() } else { add(&mut made, live, path) };
        if is_added {
            *manifest = made;
        }
        return is_added;
    }
    let Some((segment, rest)) = path.split_first() else { return false };
    match manifest {
        Value::Object(fields) => {
            let Some(actual) = live.get(segment) else { return false };
            if let Some(field) = fields.get_mut(segment) {
                return add(field, actual, rest);
            }
            let mut field = Value::Null;
            add(&mut field, actual, rest) && fields.insert(segment.clone(), field).is_none()
        }
        Value::Array(wanted) => segment.parse().is_ok_and(|index| add_to_list(wanted, live, index, rest)),
        _ => false,
    }
}

fn add_to_list(wanted: &mut Vec<Value>, live: &Value, index: usize, rest: &[String]) -> bool {
    let Some(actual) = live.get(index) else { return false };
    let name = actual.get("name").filter(|name| items(live).filter(|other| other["name"] == **name).count() == 1);
    let place = match name {
        Some(name) => wanted.iter().position(|item| item["name"] == *name),
        None => {
            let is_edited = |item: &Value| !rest.is_empty() && !items(live).any(|other| is_part_of(item, other));
            let same = wanted.iter().position(|item| is_part_of(item, actual));
            same.or_else(|| wanted.get(index).is_some_and(is_edited).then_some(index))
        }
    };
    match place {
        Some(place) => add(&mut wanted[place], actual, rest),
        None if rest.is_empty() => {
            wanted.insert(index.min(wanted.len()), actual.clone());
            true
        }
        // An ignored field does not bring back an item that the sources have dropped.
        None => false,
    }
}

/// Whether the two are the same but for what was added to the live one, such as defaults.
fn is_part_of(wanted: &Value, live: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, value)| is_part_of(value, &live[name])),
        _ => wanted == live,
    }
}
