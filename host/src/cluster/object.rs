//! An object as the cache holds it: JSON text, and the few facts that are needed without parsing.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::Kind;
use super::marks::{MANAGER_PREFIX, Mark};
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

impl Object {
    pub fn new(kind: &Kind, mut value: Value, keep_managed_fields: bool) -> Self {
        // The items of a list of a built-in kind do not say what they are.
        let top = json::object_at(&mut value, &[]);
        top.insert("apiVersion".into(), kind.api_version.clone().into());
        top.insert("kind".into(), kind.kind.clone().into());

        let entries = json::items(&value["metadata"]["managedFields"]).iter();
        let ours = entries.filter(|entry| json::text(&entry["manager"]).starts_with(MANAGER_PREFIX)).map(|entry| {
            OwnedFields {
                manager: json::text(&entry["manager"]).into(),
                applied: entry["operation"] == "Apply",
                fields: entry["fieldsV1"].to_string().into(),
            }
        });
        let ours = ours.collect();
        if !keep_managed_fields {
            json::remove(&mut value, "/metadata/managedFields");
        }
        let metadata = &value["metadata"];
        Self {
            json: value.to_string().into(),
            namespace: json::text(&metadata["namespace"]).into(),
            name: json::text(&metadata["name"]).into(),
            uid: json::text(&metadata["uid"]).into(),
            version: json::text(&metadata["resourceVersion"]).parse().unwrap_or(0),
            deleting: metadata["deletionTimestamp"].is_string(),
            parent: Mark::of(&value).map(|mark| mark.parent.into()),
            content: content_hash(&value),
            ours,
        }
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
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
