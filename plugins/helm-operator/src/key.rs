//! Naming objects, and reading their metadata.

use std::fmt;

use serde_json::{Value, json};

const HOLD_DATA: [&str; 6] = [
    "CustomResourceDefinition",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "VolumeSnapshot",
    "VolumeSnapshotContent",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub group: String,
    pub kind: String,
    /// Empty if the kind is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Self {
        let [api_version, kind, namespace, name] =
            ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"].map(|pointer| text(object, pointer));
        Self::new(api_version, kind, namespace, name)
    }

    /// Whether a hook of this kind takes time, and can fail.
    pub fn runs(&self) -> bool {
        matches!((&*self.group, &*self.kind), ("batch", "Job") | ("", "Pod"))
    }

    /// Whether the host leaves it when its parent is deleted.
    pub fn holds_data(&self) -> bool {
        HOLD_DATA.contains(&&*self.kind)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

/// Empty if there is no text at that JSON pointer.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> &'a str {
    object["metadata"]["annotations"][name].as_str().unwrap_or_default().trim()
}

/// Whether an annotation has this word, among others that commas part.
pub fn lists(object: &Value, name: &str, word: &str) -> bool {
    annotation(object, name).split(',').any(|listed| listed.trim().eq_ignore_ascii_case(word))
}

pub fn is_kept(object: &Value) -> bool {
    lists(object, "helm.sh/resource-policy", "keep")
}

pub fn is_being_deleted(object: &Value) -> bool {
    !text(object, "/metadata/deletionTimestamp").is_empty()
}

/// Sets one of the `labels` or `annotations` of an object whose `metadata` is a map.
pub fn set(object: &mut Value, part: &str, name: &str, value: &str) {
    let entries = &mut object["metadata"][part];
    if !entries.is_object() {
        *entries = json!({});
    }
    entries[name] = value.into();
}

/// A manifest that only names the object.
pub fn stub(object: &Value) -> Value {
    let mut metadata = json!({"name": object["metadata"]["name"]});
    if !text(object, "/metadata/namespace").is_empty() {
        metadata["namespace"] = object["metadata"]["namespace"].clone();
    }
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata})
}
