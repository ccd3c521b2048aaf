//! What viewers are told of the actions, and where the status has their progress.

use serde_json::{Value, json};

use super::REQUEST;
use crate::sync::approval::AWAITED;

const STATE: &str = "self.status.operationState";
const IDLE: &str = "!has(self.operation) && !has(self.metadata.deletionTimestamp)";

pub fn declarations() -> Value {
    let switch = |name, description| json!({"name": name, "type": "boolean", "role": name, "description": description});
    let prune = switch("prune", "Delete objects that are no longer in the source");
    let dry_run = switch("dryRun", "Check everything and change nothing");
    let deletions =
        json!({"name": "deletions", "role": "deletions", "description": "With prune, delete none but these objects"});
    let awaiting = format!("{STATE}.syncResult.resources.filter(r, has(r.message) && r.message == '{AWAITED}')");
    let running = "/status/operationState/startedAt";
    json!([
        {"name": "sync", "description": "Apply what the sources hold", "when": IDLE, "operation": "starts",
         "confirm": {"preview": true, "revision": revision("self.status.sync"), "unchanged": ["/spec", "/status/sync/comparedTo"],
                     "objects": "self.status.resources.filter(r, has(r.status) && r.status == 'OutOfSync')"},
         "arguments": [
            prune,
            dry_run,
            {"name": "revision", "role": "revision", "description": "A revision in place of targetRevision; one for each source, separated by commas"},
            {"name": "resources", "role": "objects", "description": "Only these objects, as KIND/NAME separated by commas. No hooks run"},
            deletions,
        ]},
        {"name": "refresh", "description": "Ask the repositories for new revisions now", "when": "!has(self.metadata.deletionTimestamp)"},
        {"name": "rollback", "description": "Sync to an entry of the history", "operation": "starts",
         "when": format!("{IDLE} && size(self.status.history) > 1"),
         "confirm": {"unchanged": ["/spec/destination"]},
         "arguments": [
            {"name": "id", "type": "integer", "role": "history", "description": "The entry; by default the one before the last"},
            prune,
            dry_run,
            deletions,
        ]},
        {"name": "approve", "description": "Let the deletions that ask for confirmation go ahead", "operation": "resumes",
         "when": format!("{STATE}.phase == 'Running' && size({awaiting}) > 0"),
         "confirm": {"deletes": awaiting, "unchanged": [running]}},
        {"name": "terminate", "description": "End the sync and stop its hooks. What it has applied stays", "operation": "ends",
         "when": "/operation", "confirm": {"unchanged": [running]}},
    ])
}

pub fn operations() -> Value {
    json!([{
        "phase": "/status/operationState/phase",
        "request": format!("{STATE}.operation.info.filter(i, i.name == '{REQUEST}')[0].value"),
        "id": "/status/operationState/startedAt",
        "name": "has(self.metadata.deletionTimestamp) ? 'Deletion' : 'Sync'",
        "message": "/status/operationState/message",
        "user": user(&format!("{STATE}.operation")),
        "revision": revision(&format!("{STATE}.syncResult")),
        "startedAt": "/status/operationState/startedAt",
        "finishedAt": "/status/operationState/finishedAt",
        "dryRun": "/status/operationState/operation/sync/dryRun",
        "mended": "!has(self.status.conditions) || !self.status.conditions.exists(c, c.type == 'SyncError')",
        "steps": "/status/operationState/syncResult/resources",
        "stepPhase": "/hookPhase",
    }])
}

pub fn history() -> Value {
    json!({
        "list": "/status/history",
        "id": "/id",
        "operation": "/deployStartedAt",
        "time": "/deployedAt",
        "user": user("self"),
        "revision": revision("self"),
        "sources": "has(self.sources) ? self.sources : [self.source]",
        "source": "self.repoURL + (has(self.chart) ? ' ' + self.chart : has(self.path) ? ' ' + self.path : '')",
    })
}

fn revision(holder: &str) -> String {
    format!("has({holder}.revisions) ? {holder}.revisions : {holder}.revision")
}

fn user(holder: &str) -> String {
    format!(
        "has({holder}.initiatedBy.username) ? {holder}.initiatedBy.username : {holder}.initiatedBy.automated ? 'automation' : ''"
    )
}
