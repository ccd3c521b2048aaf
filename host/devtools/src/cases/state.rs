//! What a step came to, in the form of its `expect`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wasmop_engine::effects::SentRequest;
use wasmop_model::json::is_default;
use wasmop_model::{ObjectId, json};

use super::outcome::{self, Event, Failure};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct State {
    /// Of the plugin's admission, as are `warnings`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<SentRequest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requeue_after_millis: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_action: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_patch: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub parent_gone: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Map<String, Value>>,
    /// One on another cluster is `{cluster, object}`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Map<String, Value>>,
    /// What was asked for and had no stand-in.
    #[serde(skip)]
    pub missed: Vec<String>,
}

impl State {
    /// A diff for each object or other part that is not as expected. Empty if all are.
    pub fn differences(&self, expected: &Self) -> String {
        outcome::differences(&expected.parts(), &self.parts())
    }

    fn parts(&self) -> BTreeMap<String, Value> {
        let name = |entry: &Value| match entry.get("kind") {
            Some(_) => ObjectId::of(entry).to_string(),
            None => format!("{} on {}", ObjectId::of(&entry["object"]), json::text(&entry["cluster"])),
        };
        outcome::parts(json!(self), self.objects.iter().map(|entry| name(&json!(entry))))
    }
}
