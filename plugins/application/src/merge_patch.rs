//! JSON merge patches (RFC 7386).

use serde_json::{Map, Value};

pub fn apply(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return target.clone_from(patch) };
    let mut fields = if let Value::Object(fields) = target.take() { fields } else { Map::new() };
    for (name, change) in changes {
        if change.is_null() {
            fields.remove(name);
        } else {
            apply(fields.entry(name).or_insert(Value::Null), change);
        }
    }
    *target = fields.into();
}

/// The patch that leaves nothing of `old`.
pub fn replacing(old: &Value, mut new: Value) -> Value {
    if let (Value::Object(old), Value::Object(new)) = (old, &mut new) {
        for (name, before) in old {
            let after = new.entry(name).or_insert(Value::Null);
            *after = replacing(before, after.take());
        }
    }
    new
}
