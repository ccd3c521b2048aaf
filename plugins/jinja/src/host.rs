//! What templates need from the world.

use serde_json::Value as Json;

/// A read of the cluster by the `k8s` lookup.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Query {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<String>,
}

/// Paths are relative to the project's root, with `/` between their parts and no `.` or `..`.
pub trait Host {
    /// A file's content, or `None` if there is no such file.
    fn read(&self, path: &str) -> Option<Vec<u8>>;

    /// The names of the files directly in a folder.
    fn list(&self, folder: &str) -> Vec<String>;

    /// The objects that match. A named object that does not exist gives an empty list.
    fn objects(&self, query: &Query) -> Result<Vec<Json>, String>;

    /// The answer to `lookup('k8s', cluster_info=topic)`, where the topic is `api_groups` or `version`.
    fn cluster_info(&self, topic: &str) -> Result<Json, String>;

    /// The value for `lookup('env', name)`.
    fn env(&self, name: &str) -> Option<String>;

    /// The time since the Unix epoch.
    fn now(&self) -> std::time::Duration;

    /// Random bits, good enough for passwords.
    fn random(&self) -> u64;
}
