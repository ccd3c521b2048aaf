//! What `wasmop action` can ask of a Stack.

use serde_json::{Value, json};

use crate::record::Record;
use crate::slots;
use crate::stack::Stack;

pub fn declarations() -> Value {
    json!([
        {"name": "run", "description": "Run again, on the branch's latest commit", "operation": "starts", "arguments": [
            {"name": "unlock", "type": "boolean", "description": "First clear a lock that a killed update left behind"},
        ]},
        {"name": "cancel", "description": "Stop the current run once Pulumi has finished its current steps", "operation": "ends",
         "when": format!("self.status.conditions.exists(c, c.reason == '{}')", slots::RUNNING),
         "confirm": {"unchanged": ["/status/currentUpdate/name"]}},
    ])
}

/// The run that is going, one that is asked for and has not begun, and the last.
pub fn operations() -> Value {
    let message = "self.status.conditions.filter(c, c.status == 'True' && c.type in ['Ready', 'Reconciling', 'Stalled'])[0].message";
    let lacks = |run: &str| {
        format!(
            "!(has(self.status.{run}) && has(self.status.{run}.reconcileRequest) && self.status.{run}.reconcileRequest == self.status.observedReconcileRequest)"
        )
    };
    // The original's older CRDs have no place for a run's request, so there the conditions tell the whole run.
    let asked = format!(
        "!has(self.status.observedReconcileRequest) || !({} && {}) ? '' \
         : self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') ? 'Succeeded' \
         : self.status.conditions.exists(c, c.type == 'Stalled' || c.reason == 'RetryingAfterFailure') ? 'Failed' : 'Waiting'",
        lacks("currentUpdate"),
        lacks("lastUpdate"),
    );
    json!([
        {"name": "'Run'", "phase": "/status/currentUpdate/name", "id": "/status/currentUpdate/name", "message": message,
         "request": "/status/currentUpdate/reconcileRequest", "revision": "/status/currentUpdate/commit"},
        {"name": "'Run'", "phase": asked, "request": "/status/observedReconcileRequest", "message": message},
        {"name": "'Run'", "phase": "/status/lastUpdate/state", "id": "/status/lastUpdate/name",
         "request": "/status/lastUpdate/reconcileRequest", "message": "/status/lastUpdate/message",
         "revision": "/status/lastUpdate/lastAttemptedCommit", "finishedAt": "/status/lastUpdate/lastResyncTime"},
    ])
}

/// The error is why the pending action is refused.
pub fn take(stack: &mut Stack, record: &mut Record) -> Result<(), String> {
    let Some(action) = stack.context.action() else { return Ok(()) };
    let unlock = action.arguments.get("unlock").is_some_and(|unlock| unlock == true);
    match (action.name.as_str(), &mut record.current) {
        ("cancel", Some(run)) => run.cancelled = true,
        ("cancel", None) => return Err("no run is in progress".into()),
        ("run", Some(run)) if unlock => {
            return Err(format!("the lock may be that of the Job {}; wait for it, or cancel it", run.name));
        }
        ("run", _) if unlock && stack.object["spec"]["preview"] == true => {
            return Err("a preview changes nothing, and needs no lock; clear it from the Stack that deploys".into());
        }
        ("run", _) => (stack.request, record.unlock) = (action.id.clone(), unlock),
        (other, _) => return Err(format!("there is no action {other}")),
    }
    Ok(())
}
