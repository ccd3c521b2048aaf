//! What `wait` waits for.

use serde_json::Value;

use crate::objects::{items, text};

/// `condition` is the `wait_condition`, or null.
pub fn is_ready(object: &Value, condition: &Value) -> bool {
    if !text(&condition["type"]).is_empty() {
        return has_condition(object, condition);
    }
    let status = &object["status"];
    let count = |name: &str| status[name].as_u64().unwrap_or_default();
    let all_are = |wanted: u64, names: &[&str]| names.iter().all(|name| count(name) == wanted);
    let is_current = status["observedGeneration"] == object["metadata"]["generation"];
    let replicas = object["spec"]["replicas"].as_u64().unwrap_or(1);
    match text(&object["kind"]) {
        "Deployment" => {
            is_current && all_are(replicas, &["replicas", "availableReplicas"]) && count("unavailableReplicas") == 0
        }
        "DaemonSet" => {
            is_current && all_are(count("desiredNumberScheduled"), &["updatedNumberScheduled", "numberReady"])
        }
        "StatefulSet" if object["spec"]["updateStrategy"]["type"] == "OnDelete" => {
            is_current && count("replicas") == replicas
        }
        "StatefulSet" => {
            let is_updated = status["updateRevision"] == status["currentRevision"];
            is_current && is_updated && all_are(replicas, &["replicas", "updatedReplicas", "readyReplicas"])
        }
        "Pod" => status["containerStatuses"].as_array().is_some_and(|all| all.iter().all(|one| one["ready"] == true)),
        _ => true,
    }
}

fn has_condition(object: &Value, wanted: &Value) -> bool {
    let status = match jinja::to_bool(&jinja::from_json(&wanted["status"])) {
        Some(false) => "False",
        _ if wanted["status"] == "Unknown" => "Unknown",
        _ => "True",
    };
    items(&object["status"]["conditions"]).iter().any(|found| {
        let has_reason = text(&wanted["reason"]).is_empty() || found["reason"] == wanted["reason"];
        found["type"] == wanted["type"] && found["status"] == status && has_reason
    })
}
