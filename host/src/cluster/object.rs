//! An object as the cache holds it: JSON text, and the few facts that are needed without parsing.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::marks::{MANAGER_PREFIX, Mark};
use super::{Kind, Received};
use crate::json;

#[derive(Debug)]
pub struct Object {
    /// As plugins see it.
    pub json: Box<str>,
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
    /// Zero where a server's versions are not numbers.
    pub version: u64,
    pub deleting: bool,
    /// Changes with everything but the status and the server's bookkeeping.
    pub content: u64,
    /// The path of the parent that its mark names.
    pub parent: Option<Box<str>>,
    ours: Box<[OwnedFields]>,
}

/// One of wasmop's entries in `managedFields`.
#[derive(Debug)]
struct OwnedFields {
    manager: Box<str>,
    applied: bool,
    fields: Box<str>,
}

#[derive(Deserialize)]
struct FieldsEntry<'a> {
    #[serde(default)]
    manager: String,
    #[serde(default)]
    operation: String,
    #[serde(borrow, rename = "fieldsV1")]
    fields: Option<&'a RawValue>,
}

fn our_entries(managed_fields: &str) -> Box<[OwnedFields]> {
    let entries: Vec<FieldsEntry> = serde_json::from_str(managed_fields).unwrap_or_default();
    let ours = entries.into_iter().filter(|entry| entry.manager.starts_with(MANAGER_PREFIX));
    ours.map(|entry| OwnedFields {
        manager: entry.manager.into(),
        applied: entry.operation == "Apply",
        fields: entry.fields.map_or("null", RawValue::get).into(),
    })
    .collect()
}

impl Object {
    pub fn new(kind: &Kind, mut value: Value, keep_managed_fields: bool) -> Self {
        let ours = our_entries(&value["metadata"]["managedFields"].to_string());
        Self::compact(kind, &mut value, ours, keep_managed_fields)
    }

    /// Gives its `value()` too, which had to be built anyway.
    pub fn read(kind: &Kind, received: &Received, keep_managed_fields: bool) -> (Self, Value) {
        let text = if keep_managed_fields { received.text.to_string() } else { received.lean() };
        let ours = our_entries(received.managed_fields());
        match serde_json::from_str(&text) {
            Ok(mut value) => (Self::compact(kind, &mut value, ours, keep_managed_fields), value),
            // One object that is too deep for a tree must not break the watch of all the others.
            Err(_) => {
                let mut value = json::shallow_fields(&text);
                let partial = Self::compact(kind, &mut value, ours, keep_managed_fields);
                (Self { json: text.into(), content: partial.version, ..partial }, value)
            }
        }
    }

    fn compact(kind: &Kind, value: &mut Value, ours: Box<[OwnedFields]>, keep_managed_fields: bool) -> Self {
        // The items of a list of a built-in kind do not say what they are.
        let top = json::object_at(value, &[]);
        top.insert("apiVersion".into(), kind.api_version.clone().into());
        top.insert("kind".into(), kind.kind.clone().into());
        if !keep_managed_fields {
            json::remove(value, "/metadata/managedFields");
        }
        let metadata = &value["metadata"];
        Self {
            // A copy of the exact size, as shrinking in place would leave the allocator a gap.
            json: json::to_text(value).as_str().into(),
            namespace: json::text(&metadata["namespace"]).into(),
            name: json::text(&metadata["name"]).into(),
            uid: json::text(&metadata["uid"]).into(),
            version: json::text(&metadata["resourceVersion"]).parse().unwrap_or(0),
            deleting: metadata["deletionTimestamp"].is_string(),
            parent: Mark::of(value).map(|mark| mark.parent.into()),
            content: content_hash(value),
            ours,
        }
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_else(|_| json::shallow_fields(&self.json))
    }

    /// The fields that this manager's last apply still owns.
    pub fn applied_fields(&self, manager: &str) -> Option<Value> {
        self.fields(manager, true).next()
    }

    /// The fields that this manager's patches own, in each of its entries.
    pub fn patched_fields(&self, manager: &str) -> impl Iterator<Item = Value> {
        self.fields(manager, false)
    }

    fn fields(&self, manager: &str, applied: bool) -> impl Iterator<Item = Value> {
        let entries = self.ours.iter().filter(move |entry| &*entry.manager == manager && entry.applied == applied);
        entries.filter_map(|entry| serde_json::from_str(&entry.fields).ok())
    }

    /// The JSON pointers at which two states of an object differ, status and bookkeeping aside.
    pub fn changes(before: &Value, after: &Value) -> Vec<String> {
        let mut paths = json::changed_paths(before, after);
        paths.retain(|path| {
            let mut segments = path.split('/').skip(1);
            match (segments.next(), segments.next()) {
                (Some("metadata"), Some(field)) => !BOOKKEEPING.contains(&field),
                (top, _) => top != Some("status"),
            }
        });
        paths
    }
}

/// Without a status subresource, `generation` moves with the status too.
const BOOKKEEPING: [&str; 3] = ["resourceVersion", "generation", "managedFields"];

fn content_hash(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    let content = json::fields(value).filter(|(key, _)| !matches!(key.as_str(), "status" | "metadata"));
    let metadata = json::fields(&value["metadata"]).filter(|(key, _)| !BOOKKEEPING.contains(&key.as_str()));
    content.chain(metadata).for_each(|field| field.hash(&mut hasher));
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SENT: &str = r#"{"spec":{"z":"a\u0026b","a":1},"metadata":{"name":"a","resourceVersion":"7","managedFields":[
        {"manager":"other","operation":"Apply","fieldsV1":{"f:spec":{"f:a":{}}}},
        {"manager":"wasmop/x","operation":"Apply","fieldsV1":{"f:spec":{"f:z":{}}}}],"uid":"1"}}"#;

    fn read(text: &str, keep_managed_fields: bool) -> (Object, Value) {
        Object::read(&Kind::new("v1", "A"), &Received::new(text.into()).unwrap(), keep_managed_fields)
    }

    #[test]
    fn text_and_tree_give_the_same_object() {
        for keep in [false, true] {
            let (of_text, value) = read(SENT, keep);
            let of_tree = Object::new(&Kind::new("v1", "A"), serde_json::from_str(SENT).unwrap(), keep);
            assert_eq!(format!("{of_text:?}"), format!("{of_tree:?}"));
            assert_eq!(value, of_text.value());
            assert_eq!(of_text.json.contains("managedFields"), keep);
            assert_eq!(of_text.applied_fields("wasmop/x").unwrap().to_string(), r#"{"f:spec":{"f:z":{}}}"#);
        }
    }

    #[test]
    fn an_object_too_deep_for_a_tree_keeps_its_name_and_its_text() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let (object, _) = read(&SENT.replace(r#""a":1"#, &format!(r#""a":{deep}"#)), false);
        assert!(object.json.contains(&deep));
        assert_eq!((&*object.name, &object.value()["metadata"]["uid"]), ("a", &Value::from("1")));
    }
}
