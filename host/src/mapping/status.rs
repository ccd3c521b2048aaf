//! What a Reconciler in a cluster says of itself.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::interface::options::DescriptionOptions;

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: Option<i64>,
    /// Of the plugin in use.
    pub digest: Option<String>,
    pub plugin: Option<PluginSummary>,
    pub parents: Option<ParentCounts>,
    /// In `observe` mode, the first of the writes that it would make.
    pub pending: Option<Vec<String>>,
    pub conditions: Option<Vec<Value>>,
}

/// What the plugin declares, for viewers, which load no plugins.
#[derive(Serialize, JsonSchema)]
pub struct PluginSummary {
    pub name: String,
    pub version: String,
    #[serde(flatten)]
    pub options: DescriptionOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct ParentCounts {
    pub total: u32,
    pub ready: u32,
    pub failed: u32,
}
