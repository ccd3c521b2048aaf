//! A Stack's status, as the original writes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    pub observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub observed_reconcile_request: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_update: Option<CurrentUpdate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_update: Option<LastUpdate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_info: Option<ProjectInfo>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub outputs: Map<String, Value>,
    pub conditions: Vec<Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct CurrentUpdate {
    pub name: String,
    pub generation: i64,
    pub commit: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reconcile_request: String,
}

/// Version 1 of the original has only the state, the commits, the permalink and the time.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct LastUpdate {
    pub state: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_attempted_commit: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub last_successful_commit: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permalink: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_resync_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconcile_request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<u32>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectInfo {
    pub name: String,
    pub runtime: String,
}

impl Status {
    pub fn of(stack: &Value) -> Self {
        Self::deserialize(&stack["status"]).unwrap_or_default()
    }

    pub fn last_successful_commit(&self) -> &str {
        self.last_update.as_ref().map_or("", |last| &last.last_successful_commit)
    }
}
