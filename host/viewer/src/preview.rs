//! What the host would change for a parent and has not, as far as the caller's rights show it.

use serde::Serialize;

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Preview {
    /// It changes whenever what would be applied or deleted does. Empty if nothing would be.
    pub digest: String,
    /// The plugin's word for what the changes lead to, such as a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub changes: Vec<Change>,
    /// How many more there are than the parent has room to name.
    pub omitted: usize,
    /// Why the changes may not be all, or not the latest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stale: Option<String>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The server's URL, unless it is the parent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// `create`, `update` or `prune`.
    pub change: &'static str,
    /// Why it would not be made without more being done first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// The hunks of a unified diff of its YAML.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Why there is no diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<String>,
}
