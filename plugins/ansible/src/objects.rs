//! Naming Kubernetes objects, and telling whether one has changed.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Names one object. The namespace of a cluster-scoped one is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn of(object: &Value) -> Self {
        Self {
            api_version: text(&object["apiVersion"]).into(),
            kind: text(&object["kind"]).into(),
            namespace: text(&object["metadata"]["namespace"]).into(),
            name: text(&object["metadata"]["name"]).into(),
        }
    }

    /// An object is the same in every version of its kind.
    pub fn is(&self, other: &Self) -> bool {
        (group_of(&self.api_version), &self.kind, &self.namespace, &self.name)
            == (group_of(&other.api_version), &other.kind, &other.namespace, &other.name)
    }

    /// A manifest that only names the object.
    pub fn manifest(&self) -> Value {
        let mut manifest = json!({"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name}});
        if !self.namespace.is_empty() {
            manifest["metadata"]["namespace"] = self.namespace.clone().into();
        }
        manifest
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(formatter, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The namespace of a parent's children. A Namespace's is itself.
pub fn home_of(parent: &Value) -> &str {
    text(&parent["metadata"][if parent["kind"] == "Namespace" { "name" } else { "namespace" }])
}

pub fn is_built_in(api_version: &str) -> bool {
    let group = group_of(api_version);
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// Whether a label, annotation or finalizer is one that the host writes.
pub fn is_mark(key: &str) -> bool {
    let (domain, name) = key.split_once('/').unwrap_or_default();
    match domain.strip_suffix("wasmop.dev") {
        Some("") => !matches!(name, "paused" | "action" | "reconcile-now"),
        Some(part) => matches!(part, "cleanup." | "created." | "finalize." | "patch." | "record." | "witness."),
        None => false,
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A hash of what users and roles set. It leaves out the status, and what the server and the host add.
pub fn digest(object: &Value) -> u64 {
    let metadata = &object["metadata"];
    let is_bookkeeping = |key: &str| is_mark(key) || key == LAST_APPLIED || key == "deployment.kubernetes.io/revision";
    let keys = |part: &str| fields(&metadata[part]).filter(|(key, _)| !is_bookkeeping(key)).collect::<Vec<_>>();
    let finalizers: Vec<_> = items(&metadata["finalizers"]).iter().filter(|name| !is_mark(text(name))).collect();
    let content: Vec<_> = fields(object).filter(|(key, _)| *key != "metadata" && *key != "status").collect();
    hash((content, keys("labels"), keys("annotations"), finalizers, &metadata["uid"], &metadata["deletionTimestamp"]))
}
