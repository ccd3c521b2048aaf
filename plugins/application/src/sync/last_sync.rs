//! The last sync that counts. A dry run, a person's partial sync or a mistake takes its place in `operationState`, yet says
//! nothing of whether a revision was synced. Argo CD's CRD has no other field for it, so such an operation carries it
//! along in its `info`.

use std::borrow::Cow;

use serde_json::json;

use crate::api::{Info, Operation, OperationState, Phase, SyncRequest, SyncState, SyncStatus, TaskResult, TaskStatus};

const NAME: &str = "Last sync";

pub fn is_aside(state: &OperationState) -> bool {
    let is_whole = state.operation.sync.as_ref().is_some_and(|sync| !sync.is_partial());
    state.is_dry_run() || !(state.operation.initiated_by.automated || is_whole && state.sync_result.is_some())
}

/// None if there has been none, or if Argo CD ran the operation that took its place.
pub fn of(state: &OperationState) -> Option<Cow<'_, OperationState>> {
    if !is_aside(state) {
        return Some(Cow::Borrowed(state));
    }
    let note = state.operation.info.iter().find(|info| info.name == NAME)?;
    serde_json::from_str(&note.value).ok().map(Cow::Owned)
}

/// Notes the last sync in `state` for as long as that is not known to count itself.
pub fn carry(earlier: Option<&OperationState>, state: &mut OperationState) {
    remove_note(&mut state.operation);
    let Some(last) = earlier.filter(|_| is_aside(state)).and_then(of) else { return };
    let mut last = last.into_owned();
    if !last.operation.initiated_by.automated {
        last.operation.info.clear();
    }
    if let Some(result) = &mut last.sync_result {
        result.resources.clear();
        if let Some(request) = &mut last.operation.sync {
            let SyncRequest { prune, sync_options, auto_heal_attempts_count, .. } = std::mem::take(request);
            *request = SyncRequest { prune, sync_options, auto_heal_attempts_count, ..SyncRequest::default() };
        }
    }
    state.operation.info.push(Info { name: NAME.into(), value: json!(last).to_string() });
}

pub fn remove_note(operation: &mut Operation) {
    operation.info.retain(|info| info.name != NAME);
}

/// The message of a `SyncError`, for a failure that is not mended, whether or not automation would try again.
pub fn failure(state: &OperationState, now: &SyncState) -> Option<String> {
    // Once all is in sync a failure is history, unless a hook was kept from running, or failed at this revision.
    let is_current = state
        .sync_result
        .as_ref()
        .is_some_and(|result| (&result.target.revision, &result.target.revisions) == (&now.revision, &now.revisions));
    let still_fails = |result: &TaskResult| {
        result.hook_type.is_some()
            && (result.status == Some(TaskStatus::SyncFailed) || result.phase == Phase::Failed && is_current)
    };
    let matters = now.status != SyncStatus::Synced || state.results().iter().any(still_fails);
    let hidden =
        of(state).filter(|_| is_aside(state)).filter(|last| matches!(last.phase, Phase::Failed | Phase::Error));
    // A mistake does not take the place of the failure that it hides.
    let is_mistake = hidden.is_some() && state.results().is_empty();
    if matches!(state.phase, Phase::Failed | Phase::Error) && !state.is_dry_run() && !is_mistake && matters {
        return Some(describe_failure(state));
    }
    let is_superseded = state.phase == Phase::Succeeded && !state.is_dry_run();
    hidden.filter(|_| !is_superseded).map(|hidden| describe_failure(&hidden))
}

pub fn describe_failure(state: &OperationState) -> String {
    let requested = state.operation.sync.as_ref().map(|sync| &sync.target);
    let target = state.sync_result.as_ref().map(|result| &result.target).or(requested);
    // One that ended while it was held has not looked up its revision.
    let revision = target.map(|target| target.describe()).filter(|revision| !revision.is_empty());
    let to = revision.map(|revision| format!(" to {revision}")).unwrap_or_default();
    format!("Failed sync attempt{to}: {}", state.message)
}
