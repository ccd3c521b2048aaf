//! Whether a child is as it should be, told without asking the server.

use serde_json::Value;

use super::{Child, Wanted, field_set};
use crate::interface::options::ApplyAs;
use crate::{Object, json, marks};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncState {
    InSync,
    /// The plugin wants something other than what was last applied.
    Outdated,
    /// Somebody else changed or removed a field of ours.
    Drifted,
    /// Ownership and values disagree, as after a mutating webhook. Only a dry run can tell.
    Unknown,
}

pub fn sync_state(wanted: &Wanted, child: &Child, manager: &str) -> SyncState {
    if child.value["metadata"]["annotations"][marks::APPLIED] != *wanted.hash {
        return SyncState::Outdated;
    }
    if wanted.with_removals(&child.value).is_some() {
        return SyncState::Drifted;
    }
    let compared = wanted.compared();
    let applied = child.object.applied_fields(manager);
    let owned = applied.as_ref().is_some_and(|fields| field_set::owns_object(fields, &compared));
    let equal =
        if wanted.options.fingerprint.is_some() { owned } else { differences(&compared, &child.value).is_empty() };
    if wanted.options.apply_as != ApplyAs::ServerSide && wanted.options.fingerprint.is_none() {
        if wanted.moves_to_string_data(child) {
            return SyncState::Outdated;
        }
        let result = wanted.result_for(child, applied.as_ref().unwrap_or(&Value::Null));
        if Object::changes(&child.value, &result).is_empty() {
            return SyncState::InSync;
        }
        if owned && equal && field_set::loses(&child.value, &result, applied.as_ref()) {
            return SyncState::Unknown;
        }
    }
    match (owned, equal) {
        (true, true) => SyncState::InSync,
        (false, false) => SyncState::Drifted,
        _ => SyncState::Unknown,
    }
}

/// A value that the server may leave out of what it stores.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
    }
}

/// JSON pointers to where the live object lacks a wanted value. What others added is no difference.
pub fn differences(wanted: &Value, live: &Value) -> Vec<String> {
    fn walk(wanted: &Value, live: &Value, pointer: &str, paths: &mut Vec<String>) {
        match (wanted, live) {
            _ if contains(wanted, live) => {}
            (Value::Object(fields), Value::Object(_)) => {
                fields
                    .iter()
                    .for_each(|(name, field)| walk(field, &live[name], &json::child_pointer(pointer, name), paths));
            }
            (Value::Array(items), Value::Array(stored)) if items.len() == stored.len() => {
                for (index, (item, stored)) in items.iter().zip(stored).enumerate() {
                    walk(item, stored, &format!("{pointer}/{index}"), paths);
                }
            }
            _ => paths.push(pointer.into()),
        }
    }
    let mut paths = Vec::new();
    walk(wanted, live, "", &mut paths);
    paths
}

fn contains(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Null, _) => true,
        (_, Value::Null) => is_blank(wanted),
        (Value::Object(fields), Value::Object(_)) => fields.iter().all(|(name, field)| contains(field, &live[name])),
        // In order, since the order of `env` matters.
        (Value::Array(items), Value::Array(stored)) => {
            let mut rest = stored.iter();
            items.iter().all(|item| rest.any(|stored| contains(item, stored)))
        }
        _ => json::same(wanted, live) || quantity(wanted).is_some_and(|amount| quantity(live) == Some(amount)),
    }
}

/// A quantity in millionths, since the server rewrites `1000m` as `1` and `0.5` as `500m`.
fn quantity(value: &Value) -> Option<u128> {
    let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = |names: [&str; 5], base: u128| {
        Some(base.pow(names.iter().position(|name| *name == suffix)? as u32 + 1) * 1_000_000)
    };
    let unit = match suffix {
        "m" => 1000,
        "" => 1_000_000,
        _ => power(["k", "M", "G", "T", "P"], 1000).or(power(["Ki", "Mi", "Gi", "Ti", "Pi"], 1024))?,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let scaled = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(unit)?;
    let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    scaled.is_multiple_of(divisor).then(|| scaled / divisor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_additions_and_rewritten_quantities_are_no_difference() {
        let wanted =
            json!({"cpu": "1000m", "half": 0.5, "memory": "1.5Gi", "off": false, "list": [{"a": 1}, {"a": 2}]});
        let live = json!({"cpu": "1", "half": "500m", "memory": "1536Mi", "more": 1, "list": [{"a": 1, "b": 1}, {"a": 9}, {"a": 2}]});
        assert_eq!(differences(&wanted, &live), [""; 0]);
    }

    #[test]
    fn a_changed_value_and_a_reordered_list_are() {
        let wanted = json!({"a/b": "1Gi", "env": ["x", "y"]});
        assert_eq!(differences(&wanted, &json!({"a/b": "1G", "env": ["y", "x"]})), ["/a~1b", "/env/0", "/env/1"]);
    }
}
