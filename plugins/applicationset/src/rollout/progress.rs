//! One Application's way through a rolling sync, as `status.applicationStatus` stores it.
//!
//! ```text
//! Waiting ──its turn──> Pending ──sync begun──> Progressing ──synced and healthy──> Healthy
//! ```
//!
//! A new revision or spec sends it back to Waiting from anywhere. One that is synced already needs no turn.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::live::Live;
use crate::hash::hash;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    pub application: String,
    last_transition_time: String,
    message: String,
    #[schemars(with = "String")]
    pub status: Stage,
    /// Counted from 1; -1 for none.
    pub step: String,
    pub target_revisions: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Pending,
    Progressing,
    Healthy,
    #[default]
    #[serde(other)]
    Waiting,
}

impl Progress {
    /// Follows what the Application has done since the last call.
    pub fn follow(&mut self, live: &Live, now: Timestamp) {
        if !live.is_compared || self.target_revisions != live.revisions() || self.message.is_empty() {
            self.target_revisions = live.revisions();
            self.enter(Stage::Waiting, now);
        }
        let has_begun = match self.status {
            Stage::Waiting => live.is_synced(),
            // Argo CD, or a user, may have synced it without a ticket.
            Stage::Pending => live.was_asked(&self.ticket(live)) || live.is_synced(),
            Stage::Progressing | Stage::Healthy => false,
        };
        if has_begun {
            self.enter(Stage::Progressing, now);
        }
        if self.status == Stage::Progressing && live.is_synced() && live.is_healthy() {
            self.enter(Stage::Healthy, now);
        }
    }

    pub fn enter(&mut self, stage: Stage, now: Timestamp) {
        if self.status != stage || self.last_transition_time.is_empty() {
            self.last_transition_time = now.strftime("%FT%TZ").to_string();
        }
        self.status = stage;
        self.message = match stage {
            Stage::Waiting => "The Application has changes, and waits for its turn",
            Stage::Pending => "It is the Application's turn, and a sync is being requested",
            Stage::Progressing => "Waiting for the Application to be synced and healthy",
            Stage::Healthy => "The Application is synced and healthy",
        }
        .into();
    }

    /// Names the sync of this turn. Times alone cannot tell it from one in the same second.
    pub fn ticket(&self, live: &Live) -> String {
        hash(&json!([self.last_transition_time, self.target_revisions, live.spec()]))
    }
}
