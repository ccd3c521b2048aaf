//! The conditions in a status.

use serde_json::{Value, json};

use crate::json;

pub const DELETION_HELD: &str = "DeletionHeld";

/// The time as Kubernetes writes it.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

pub fn condition(name: &str, holds: bool, reason: &str, message: &str, generation: Option<i64>) -> Value {
    let mut condition =
        json!({"type": name, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message});
    json::object_at(&mut condition, &[]).extend(observed(generation));
    condition
}

pub fn observed(generation: Option<i64>) -> Option<(String, Value)> {
    generation.map(|generation| ("observedGeneration".into(), generation.into()))
}

/// Puts conditions into a list, and takes out those of the `withdrawn` types. The time of one moves only with its status.
pub fn merge_conditions(stored: &Value, mut given: Vec<Value>, withdrawn: &[&str]) -> Vec<Value> {
    for condition in given.iter_mut().filter(|condition| condition.is_object()) {
        let same = json::items(stored)
            .iter()
            .find(|old| old["type"] == condition["type"] && old["status"] == condition["status"]);
        let since = same.and_then(|old| old.get("lastTransitionTime").cloned());
        condition["lastTransitionTime"] = since.unwrap_or_else(|| now().into());
    }
    let mut merged = Vec::new();
    for old in json::items(stored) {
        match given.iter().position(|new| new["type"] == old["type"]) {
            Some(index) => merged.push(given.remove(index)),
            None if withdrawn.contains(&json::text(&old["type"])) => {}
            None => merged.push(old.clone()),
        }
    }
    merged.extend(given);
    merged
}
