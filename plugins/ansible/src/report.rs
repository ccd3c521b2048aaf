//! How a run stands, and what that makes of the parent's status.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wasmop_sdk::{Context, Failure, Health, HealthState, Object, Response};
use watches::Conditions;

use crate::cluster::{StatusEdit, edited_status};
use crate::objects::{Id, items, text};
use crate::runner::Tally;

pub const RUNNING: &str = "Running reconciliation";

#[derive(Clone, Serialize, Deserialize)]
pub enum Progress {
    /// With what it waits for.
    Running(String),
    Succeeded,
    Failed(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub progress: Progress,
    pub status_edits: Vec<StatusEdit>,
    pub tally: Tally,
    /// The children that the run has defined, whose health decides `Ready`.
    pub children: Vec<Id>,
    /// A `requeue_after` has run, so a finalizer is not done.
    pub is_requeued: bool,
}

impl Report {
    pub fn response(
        &self,
        context: &Context,
        manages_status: bool,
        requeue: Option<Duration>,
    ) -> Result<Response, Failure> {
        let mut response = Response::new().without_pruning();
        response.status = self.status(context, manages_status);
        response.requeue_after = requeue;
        match &self.progress {
            Progress::Running(why) => Ok(response.health(Health::new(HealthState::Progressing, why))),
            Progress::Failed(message) => {
                let mut failure = Failure::transient(message).reason("TaskFailed");
                failure.status = response.status.map(Box::new);
                Err(failure)
            }
            Progress::Succeeded => {
                response.objects = self.children.iter().map(|id| Object::keep(id.manifest())).collect();
                response.health = self.own_verdict();
                Ok(response)
            }
        }
    }

    /// The host writes `Ready`, so a role's own becomes a verdict.
    fn own_verdict(&self) -> Option<Health> {
        let status = edited_status(&Value::Null, &self.status_edits);
        let ready = items(&status["conditions"]).iter().find(|condition| condition["type"] == "Ready")?;
        let state = if ready["status"] == "True" { HealthState::Healthy } else { HealthState::Progressing };
        Some(Health::new(state, text(&ready["message"])))
    }

    fn status(&self, context: &Context, manages_status: bool) -> Option<Value> {
        let mut status = edited_status(context.parent_json(), &self.status_edits);
        if !manages_status {
            return (!self.status_edits.is_empty()).then_some(status);
        }
        let mut conditions = Conditions::of(&json!({"status": status}), context.now());
        // The counts are those of the run that brought the condition about, so an idle one writes nothing.
        let mut set_with_result = |name, reason, message: &str| {
            let is_same =
                |old: &&Value| old["status"] == "True" && old["reason"] == reason && old["message"] == message;
            if conditions.get(name).filter(is_same).is_none() {
                let mut result = json!(self.tally);
                let now = Timestamp::try_from(context.now()).unwrap_or_default();
                result["completion"] = now.strftime("%FT%T.%6f").to_string().into();
                conditions.set(name, true, reason, message)["ansibleResult"] = result;
            }
        };
        match &self.progress {
            Progress::Running(_) => {
                conditions.set("Running", true, "Running", RUNNING);
                if conditions.get("Successful").is_some() {
                    conditions.set("Successful", false, "", "");
                }
            }
            Progress::Succeeded => {
                set_with_result("Running", "Successful", "Awaiting next reconciliation");
                conditions.set("Successful", true, "Successful", "Last reconciliation succeeded");
                conditions.set("Failure", false, "", "");
            }
            Progress::Failed(message) => {
                set_with_result("Failure", "Failed", message);
                conditions.set("Running", false, "Running", RUNNING);
                conditions.set("Successful", false, "", "");
            }
        }
        status["conditions"] = conditions.to_value();
        Some(status)
    }
}
