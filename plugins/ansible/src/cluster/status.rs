//! What `k8s_status` does to a status.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::merge::Merger;
use crate::objects::{fields, items};

#[derive(Clone, Serialize, Deserialize)]
pub struct StatusEdit {
    pub status: Value,
    pub replaces: bool,
}

pub fn edited_status(object: &Value, edits: &[StatusEdit]) -> Value {
    let mut status = if object["status"].is_object() { object["status"].clone() } else { json!({}) };
    for edit in edits {
        let earlier = if edit.replaces { &Value::Null } else { &status };
        let conditions = merged_conditions(items(&earlier["conditions"]), items(&edit.status["conditions"]));
        status = Merger::PLAIN.merged(earlier, &edit.status);
        if !items(&edit.status["conditions"]).is_empty() {
            status["conditions"] = conditions.into();
        }
    }
    status
}

/// A condition of which only the time differs stays as it is.
fn merged_conditions(earlier: &[Value], given: &[Value]) -> Vec<Value> {
    let mut conditions = earlier.to_vec();
    for new in given {
        match conditions.iter_mut().find(|old| old["type"] == new["type"]) {
            Some(old) if fields(new).all(|(key, value)| key == "lastTransitionTime" || old[key] == *value) => {}
            Some(old) => *old = new.clone(),
            None => conditions.push(new.clone()),
        }
    }
    conditions
}
