//! Fields that a kind does not have. Ansible's requests pass over them, so roles have some, but an apply refuses them.
//!
//! They are learned from that refusal and left out. An annotation names them, for users and for later runs.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::objects::text;

const ANNOTATION: &str = "ansible.wasmop.io/undeclared-fields";

/// Paths such as `spec.containers.typo`, which holds for every item of a list.
pub type Paths = BTreeSet<String>;

pub fn noted_on(object: &Value) -> impl Iterator<Item = String> {
    text(&object["metadata"]["annotations"][ANNOTATION]).split_terminator(',').map(Into::into)
}

/// The server writes `.spec.containers[name="web"].typo: field not declared in schema`.
pub fn named_in(refusal: &str) -> Paths {
    let mut parts: Vec<_> = refusal.split(": field not declared in schema").collect();
    parts.pop();
    let without_items = |path: &str| path.split('[').map(|part| part.rsplit(']').next().unwrap_or(part)).collect();
    parts
        .iter()
        .filter_map(|part| part.rsplit(char::is_whitespace).next()?.strip_prefix('.'))
        .map(without_items)
        .collect()
}

pub fn without(definition: &Value, paths: &Paths) -> Value {
    let mut trimmed = definition.clone();
    for path in paths {
        remove(&mut trimmed, path);
    }
    if trimmed != *definition {
        trimmed["metadata"]["annotations"][ANNOTATION] = Vec::from_iter(paths.iter().cloned()).join(",").into();
    }
    trimmed
}

fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => {
            for item in items {
                remove(item, path);
            }
        }
        (Value::Object(fields), Some((name, rest))) => {
            if let Some(field) = fields.get_mut(name) {
                remove(field, rest);
            }
        }
        (Value::Object(fields), None) => {
            fields.remove(path);
        }
        _ => {}
    }
}
