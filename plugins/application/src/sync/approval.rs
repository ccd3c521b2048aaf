//! Deletions that a person decides on: those that wait for approval, and those that a confirmation named.

use argo_settings::names::DELETION_APPROVED;
use serde_json::json;

use super::task::{Task, Work};
use crate::api::{Info, Operation, OperationState, Phase, Selection, TaskResult};
use crate::resource::Resource;

/// The message of a deletion's record until it is approved.
pub const AWAITED: &str = "its deletion waits for approval";
/// In `operation.info`, since Argo CD's CRD has no field for it.
const LIMIT: &str = "Confirmed deletions";

pub fn is_awaited(state: &OperationState) -> bool {
    // The records of a very large sync have no messages.
    let is_named = state.results().iter().any(|result| result.message == AWAITED);
    !state.is_over() && (is_named || state.message.contains(DELETION_APPROVED))
}

/// Records all that one approval would let go, also in later waves.
pub fn note(tasks: &[Task], results: &mut Vec<TaskResult>) {
    let waiting = tasks.iter().filter(|task| task.work == Work::Prune { approved: false });
    for task in waiting.filter(|task| task.live.found().is_some_and(|live| !live.object.is_being_deleted())) {
        if results.iter().all(|result| result.key != task.key) {
            results.push(task.result(None, Phase::Running, AWAITED));
        }
    }
}

/// Takes back `note`.
pub fn forget(results: &mut Vec<TaskResult>) {
    results.retain(|result| result.message != AWAITED);
}

/// The note by which an operation prunes only these.
pub fn limit(objects: &[Selection]) -> Info {
    Info { name: LIMIT.into(), value: json!(objects).to_string() }
}

pub fn spare_unconfirmed(operation: &Operation, tasks: &mut [Task]) {
    let Some(note) = operation.info.iter().find(|info| info.name == LIMIT) else { return };
    let confirmed: Vec<Selection> = serde_json::from_str(&note.value).unwrap_or_default();
    for task in tasks.iter_mut().filter(|task| matches!(task.work, Work::Prune { .. })) {
        if !confirmed.iter().any(|chosen| chosen.names(&task.key)) {
            task.work = Work::Spare("ignored (not among the confirmed deletions)");
        }
    }
}
