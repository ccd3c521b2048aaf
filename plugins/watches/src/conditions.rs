use std::time::SystemTime;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::yaml::items;

/// The host's own, which it adds to those of a plugin.
const HOSTS: [&str; 3] = ["Ready", "Stalled", "DeletionHeld"];

/// A parent's conditions. One keeps its `lastTransitionTime` until its status changes, so setting it again writes nothing.
#[derive(Clone, Debug)]
pub struct Conditions {
    all: Vec<Value>,
    now: String,
}

impl Conditions {
    /// Those that the parent has, less the host's own.
    pub fn of(parent: &Value, now: SystemTime) -> Self {
        let mut all = items(&parent["status"]["conditions"]).to_vec();
        all.retain(|condition| condition["type"].as_str().is_some_and(|name| !HOSTS.contains(&name)));
        let now = Timestamp::try_from(now).unwrap_or_default().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        Self { all, now }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.all.iter().find(|condition| condition["type"] == name)
    }

    /// Replaces the condition, and gives it so that further fields can be added.
    pub fn set(&mut self, name: &str, is_true: bool, reason: &str, message: &str) -> &mut Value {
        let status = if is_true { "True" } else { "False" };
        let unchanged = self.get(name).filter(|earlier| earlier["status"] == status);
        let since = unchanged.and_then(|earlier| earlier["lastTransitionTime"].as_str()).unwrap_or(&self.now);
        let condition =
            json!({"type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": since});
        let index = self.all.iter().position(|earlier| earlier["type"] == name).unwrap_or(self.all.len());
        self.all.resize(self.all.len().max(index + 1), Value::Null);
        self.all[index] = condition;
        &mut self.all[index]
    }

    pub fn remove(&mut self, name: &str) {
        self.all.retain(|condition| condition["type"] != name);
    }

    /// The value of `status.conditions`.
    pub fn to_value(&self) -> Value {
        self.all.clone().into()
    }
}
