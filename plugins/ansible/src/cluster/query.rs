//! What a read asks for, and what it has found.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::objects::{Id, text};
use crate::selectors::{has_fields, has_labels};

/// An empty name or selector means all. The namespace is `*` for all, and empty for a cluster-scoped kind.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub labels: String,
    pub fields: String,
}

/// Something that a run rests on. When it changes, another run is due.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    pub query: Query,
    /// The run has read it. Of an object that it has only written, the status does not count.
    pub is_read: bool,
    /// None until the run ends.
    pub digest: Option<u64>,
}

impl Query {
    pub fn matches(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let is_here = self.namespace == "*" || self.namespace == text(&metadata["namespace"]);
        let is_selected = || match self.name.as_str() {
            "" => has_labels(object, &self.labels) && has_fields(object, &self.fields),
            name => metadata["name"] == name,
        };
        object["kind"] == self.kind && object["apiVersion"] == self.api_version && is_here && is_selected()
    }
}

impl From<&Id> for Query {
    fn from(id: &Id) -> Self {
        let Id { api_version, kind, namespace, name } = id.clone();
        Self { api_version, kind, namespace, name, ..Self::default() }
    }
}
