//! A case's `only`: the keys of `expect` that it compares.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use wasmop_model::json;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Objects,
    Status,
    Health,
    Events,
    Writes,
    Requests,
    ParentPatch,
}

/// An outcome with only these parts, or all if there are none. A failure or a refusal always counts.
pub fn narrow<T: Serialize + DeserializeOwned>(outcome: T, parts: &[Part]) -> serde_json::Result<T> {
    if parts.is_empty() {
        return Ok(outcome);
    }
    let mut whole = json!(outcome);
    json::object_at(&mut whole, &[])
        .retain(|key, _| key == "failure" || key == "refusal" || parts.iter().any(|part| json!(part) == *key));
    serde_json::from_value(whole)
}
