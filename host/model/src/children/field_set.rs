//! The sets of fields in `managedFields`. `f:NAME` is a field, `k:{…}` a list item by its keys,
//! `v:…` one by its value, and `.` the member itself.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::json;
use crate::marks::LAST_APPLIED;

/// The entries of a set that lead to one member.
pub type Path = Vec<String>;

/// Whether a list item is the one that a `k:` or `v:` entry names.
pub fn names(entry: &Value, item: &Value) -> bool {
    match entry {
        // A key that a manifest leaves out was defaulted, as a port's protocol is.
        Value::Object(keys) => keys.iter().all(|(key, value)| item.get(key).is_none_or(|given| given == value)),
        value => value == item,
    }
}

/// Where the member that an entry names is in a value, as a JSON pointer.
fn pointer(entry: &str, value: &Value) -> Option<String> {
    if let Some(name) = entry.strip_prefix("f:") {
        return value.get(name).map(|_| json::child_pointer("", name));
    }
    let named = serde_json::from_str(entry.get(2..)?).ok()?;
    json::items(value).iter().position(|item| names(&named, item)).map(|index| format!("/{index}"))
}

pub fn member<'a>(entry: &str, value: &'a Value) -> Option<&'a Value> {
    value.pointer(&pointer(entry, value)?)
}

/// The fields of a list's item, in the set of the list.
fn of_item<'a>(fields: &'a Value, item: &Value) -> Option<&'a Value> {
    let is_named =
        |entry: &str| serde_json::from_str(entry.get(2..).unwrap_or_default()).is_ok_and(|keys| names(&keys, item));
    json::fields(fields).find(|(entry, _)| is_named(entry)).map(|(_, fields)| fields)
}

/// Takes the fields that a manifest has out of a set, and gives them as a set of their own.
pub fn take_those_of(fields: &mut Value, manifest: &Value) -> Value {
    let mut taken = serde_json::Map::new();
    json::object_at(fields, &[]).retain(|entry, inner| {
        let Some(value) = member(entry, manifest) else { return true };
        let is_leaf = json::fields(inner).next().is_none();
        // An apply claims a list's item itself, but of a map or list only what is in it.
        let is_claimed = json::object_at(inner, &[]).remove(".").is_some() && !entry.starts_with("f:");
        let mut own = take_those_of(inner, value);
        if is_claimed {
            own["."] = serde_json::Map::new().into();
        }
        if is_leaf || json::fields(&own).next().is_some() {
            taken.insert(entry.clone(), own);
        }
        json::fields(inner).next().is_some()
    });
    taken.into()
}

/// Whether a set has a field that a manifest lacks.
pub fn exceeds(fields: &Value, manifest: &Value) -> bool {
    let mut entries = json::fields(fields).filter(|(entry, _)| *entry != ".");
    entries.any(|(entry, fields)| member(entry, manifest).is_none_or(|member| exceeds(fields, member)))
}

/// Whether the result lacks a field or an item of the live object. In a list that we own whole, only defaults can be
/// missing, so it is passed over.
pub fn loses(live: &Value, result: &Value, applied: Option<&Value>) -> bool {
    match (live, result) {
        (Value::Null, _) => false,
        (_, Value::Null) => true,
        (Value::Object(fields), _) => fields.iter().any(|(name, field)| {
            name != LAST_APPLIED && loses(field, &result[name], applied.and_then(|set| set.get(format!("f:{name}"))))
        }),
        (Value::Array(_), _) if applied.is_some_and(|set| json::fields(set).next().is_none()) => false,
        (Value::Array(stored), Value::Array(items)) => {
            let fields_of = |item| of_item(applied?, item);
            stored.len() > items.len() || stored.iter().zip(items).any(|(old, new)| loses(old, new, fields_of(old)))
        }
        _ => false,
    }
}

/// Takes off an object what an apply would: the fields of a set that neither the manifest nor another manager has.
pub fn prune(object: &mut Value, fields: &Value, manifest: &Value, others: &[&Value]) {
    for (entry, fields) in json::fields(fields) {
        let Some(place) = pointer(entry, object) else { continue };
        let others: Vec<_> = others.iter().filter_map(|fields| fields.get(entry)).collect();
        let wanted = member(entry, manifest);
        // To have set a field of a list's item is not to have the item.
        let is_shared = others.iter().any(|theirs| !entry.starts_with("k:") || has_itself(theirs));
        if wanted.is_none() && !is_shared {
            json::remove(object, &place);
        } else if let Some(inner) = object.pointer_mut(&place) {
            prune(inner, fields, wanted.unwrap_or(&Value::Null), &others);
        }
    }
}

pub fn has_itself(fields: &Value) -> bool {
    fields.get(".").is_some() || json::fields(fields).next().is_none()
}

/// Moves the members of a set that are at a path of entries, and are chosen, into another.
pub fn transfer(from: &mut Value, into: &mut Value, path: &[&str], chosen: impl Fn(&str) -> bool) {
    let at = path.iter().fold(String::new(), |at, entry| json::child_pointer(&at, entry));
    let Some(Value::Object(members)) = from.pointer_mut(&at) else { return };
    let entries: Vec<_> = members.keys().filter(|entry| *entry != "." && chosen(entry)).cloned().collect();
    for entry in entries {
        json::object_at(into, path).extend(members.remove_entry(&entry));
    }
}

/// A value that makes no entry in a field set.
pub fn is_hollow(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|fields| fields.values().all(is_hollow))
}

fn owns_field(fields: &Value, name: &str, wanted: &Value) -> bool {
    fields.get(format!("f:{name}")).map_or_else(|| is_hollow(wanted), |fields| owns(fields, wanted))
}

/// A field set leaves out what names the object.
pub fn owns_object(fields: &Value, manifest: &Value) -> bool {
    json::fields(manifest).all(|(name, wanted)| match name.as_str() {
        "apiVersion" | "kind" => true,
        "metadata" => json::fields(wanted).all(|(name, wanted)| {
            matches!(name.as_str(), "name" | "namespace") || owns_field(&fields["f:metadata"], name, wanted)
        }),
        _ => owns_field(fields, name, wanted),
    })
}

/// Whether a `fieldsV1` set includes every field of a value.
fn owns(fields: &Value, wanted: &Value) -> bool {
    let owned_whole = json::fields(fields).next().is_none();
    match wanted {
        Value::Object(members) if !owned_whole => members.iter().all(|(name, member)| owns_field(fields, name, member)),
        Value::Array(items) if !owned_whole => {
            // `k:{"name":"web"}` names an item by its keys, and `v:"text"` by its value.
            let entries = json::fields(fields)
                .filter_map(|(entry, fields)| Some((serde_json::from_str::<Value>(entry.get(2..)?).ok()?, fields)));
            let entries: Vec<_> = entries.collect();
            items.iter().all(|item| {
                item.is_null() || entries.iter().any(|(entry, fields)| names(entry, item) && owns(fields, item))
            })
        }
        _ => true,
    }
}

/// The members of a set.
pub fn paths(fields: &Value) -> BTreeSet<Path> {
    let mut paths = BTreeSet::new();
    for (entry, inner) in json::fields(fields).filter(|(entry, _)| *entry != ".") {
        if inner.get(".").is_some() || json::fields(inner).next().is_none() {
            paths.insert(vec![entry.clone()]);
        }
        paths.extend(self::paths(inner).into_iter().map(|rest| [vec![entry.clone()], rest].concat()));
    }
    paths
}

pub fn from_paths(paths: &BTreeSet<Path>) -> Value {
    let mut fields = json!({});
    // Backwards, so that what is in a member is there before the member itself.
    for path in paths.iter().rev() {
        let inner = json::object_at(&mut fields, &path.iter().map(String::as_str).collect::<Vec<_>>());
        if !inner.is_empty() {
            inner.insert(".".into(), json!({}));
        }
    }
    fields
}

/// The part of a set that is about a member, or about what is in it.
pub fn at<'a>(fields: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(fields, |fields, entry| fields.get(entry))
}

/// Whether a set has what is in a member one by one.
pub fn has_members(fields: &Value, path: &[String]) -> bool {
    at(fields, path).is_some_and(|inner| json::fields(inner).next().is_some())
}

/// Whether it is one of the fields that name a list's item.
pub fn is_key(path: &[String]) -> bool {
    let [.., item, field] = path else { return false };
    let keys = item.strip_prefix("k:").and_then(|keys| serde_json::from_str::<Value>(keys).ok());
    keys.zip(field.strip_prefix("f:")).is_some_and(|(keys, name)| keys.get(name).is_some())
}

pub fn value_at<'a>(object: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(object, |value, entry| member(entry, value))
}

/// Sets a member, unless it is in a list's item that is not there.
pub fn put(object: &mut Value, path: &[String], value: Value) {
    let Some((entry, rest)) = path.split_first() else {
        *object = value;
        return;
    };
    let inner = match entry.strip_prefix("f:") {
        Some(name) => Some(json::object_at(object, &[]).entry(name).or_insert(Value::Null)),
        None => pointer(entry, object).and_then(|place| object.pointer_mut(&place)),
    };
    if let Some(inner) = inner {
        put(inner, rest, value);
    }
}

pub fn remove(object: &mut Value, path: &[String]) {
    let Some((entry, rest)) = path.split_first() else { return };
    let Some(place) = pointer(entry, object) else { return };
    if rest.is_empty() {
        json::remove(object, &place);
    } else if let Some(inner) = object.pointer_mut(&place) {
        remove(inner, rest);
    }
}

/// As `spec.containers[{"name":"app"}].image`.
pub fn describe(path: &[String]) -> String {
    let part = |entry: &String| match entry.strip_prefix("f:") {
        Some(name) => format!(".{name}"),
        None => format!("[{}]", entry.get(2..).unwrap_or_default()),
    };
    path.iter().map(part).collect::<String>().trim_start_matches('.').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields() -> Value {
        let item = json!({".": {}, "f:name": {}});
        json!({"f:a": {}, "f:env": {r#"k:{"name":"X"}"#: item, r#"k:{"name":"Y"}"#: item}})
    }

    #[test]
    fn a_set_exceeds_a_manifest_that_lacks_a_field_or_an_item() {
        assert!(!exceeds(&fields(), &json!({"a": 1, "b": 2, "env": [{"name": "Y"}, {"name": "X"}]})));
        assert!(exceeds(&fields(), &json!({"env": [{"name": "Y"}, {"name": "X"}]})));
        assert!(exceeds(&fields(), &json!({"a": 1, "env": [{"name": "X"}]})));
    }

    #[test]
    fn an_item_goes_whole_although_somebody_has_edited_it() {
        let mut object = json!({"env": [{"name": "X", "value": "theirs"}]});
        let theirs = json!({"f:env": {r#"k:{"name":"X"}"#: {"f:value": {}}}});
        prune(&mut object, &fields(), &json!({}), &[&theirs]);
        assert_eq!(object, json!({"env": []}));
    }

    #[test]
    fn pruning_spares_what_is_wanted_shared_or_not_in_the_set() {
        let mut object = json!({"a": 1, "b": 2, "env": [{"name": "X"}, {"name": "Y"}, {"name": "Z"}]});
        prune(&mut object, &fields(), &json!({"env": [{"name": "Y"}]}), &[&json!({"f:a": {}})]);
        assert_eq!(object, json!({"a": 1, "b": 2, "env": [{"name": "Y"}, {"name": "Z"}]}));
    }

    #[test]
    fn a_field_set_must_include_every_wanted_field() {
        let fields = json!({"f:args": {}, "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}});
        assert!(owns(&fields, &json!({"args": ["a"], "ports": [{"port": 80}], "empty": {}})));
        assert!(!owns(&fields, &json!({"ports": [{"port": 80, "name": "web"}]})));
        assert!(!owns(&fields, &json!({"ports": [{"port": 81}]})));
        assert!(!owns(&fields, &json!({"replicas": 0})));
    }
}
