//! `Ready`, `Reconciling` and `Stalled`, with the original's reasons.

use serde_json::{Value, json};
use wasmop_sdk::{Health, HealthState};

use crate::machine::State;
use crate::record::{Operation, Record};
use crate::slots;
use crate::stack::{self, Stack};
use crate::status::Status;

const TYPES: [&str; 3] = ["Ready", "Reconciling", "Stalled"];
const RETRYING: &str = "RetryingAfterFailure";
const PREVIEW_FAILED: &str = "PreviewFailed";
const OUTDATED: &str = "PulumiVersionTooLow";
const FAILED: &str = "UpdateFailed";
const LONGEST_MESSAGE: usize = 4000;

/// Gives the same verdict in the host's terms.
pub fn set(status: &mut Status, stack: &Stack, state: &State, record: &Record) -> Health {
    let limit = stack.config.max_concurrent_runs;
    let was_preview = record.last.as_ref().is_some_and(|last| last.goal.operation == Operation::Preview);
    let is_outdated = record.last.as_ref().is_some_and(|last| last.outdated);
    let (kind, reason, message) = match state {
        State::Ready(_) if was_preview => {
            ("Ready", "ProcessingCompleted", "the stack has been previewed, and nothing was deployed".into())
        }
        State::Ready(_) => ("Ready", "ProcessingCompleted", "the stack has been processed and is up to date".into()),
        State::AwaitingPrerequisites(unmet) => ("Reconciling", "PrerequisiteNotSatisfied", unmet.message.clone()),
        State::Queued(_) => {
            ("Reconciling", "WaitingForSlot", format!("a run is due, and at most {limit} may go at once"))
        }
        State::Running { message, .. } => ("Reconciling", slots::RUNNING, message.clone()),
        State::BackingOff(_) if was_preview => ("Reconciling", PREVIEW_FAILED, last_failure(status)),
        State::BackingOff(_) => ("Reconciling", RETRYING, last_failure(status)),
        State::GivenUp if is_outdated => ("Stalled", OUTDATED, last_failure(status)),
        State::GivenUp => ("Stalled", FAILED, last_failure(status)),
        State::Stalled(trouble) => ("Stalled", trouble.reasons().0, trouble.message().into()),
        State::Released => ("Reconciling", "Finalized", "the Stack is about to go".into()),
    };
    let remedy = "a new commit, a change of the spec or the action `run` starts another";
    let summary = match (state, &record.last) {
        (State::BackingOff(time), _) => format!("the last run failed, and is repeated at {time}"),
        (State::GivenUp, Some(last)) if last.cancelled => format!("the last run was cancelled; {remedy}"),
        (State::GivenUp, _) if is_outdated => format!("the Pulumi CLI is too old; {remedy}"),
        (State::GivenUp, Some(last)) => format!("the last {} runs failed; {remedy}", last.failures),
        _ => message.clone(),
    };
    let condition = |kind: &str, holds: bool, reason: &str, message: &str| {
        let holds = if holds { "True" } else { "False" };
        let same = status.conditions.iter().find(|old| old["type"] == kind && old["status"] == holds);
        json!({
            "type": kind,
            "status": holds,
            "reason": reason,
            "message": &message[..message.floor_char_boundary(LONGEST_MESSAGE)],
            "observedGeneration": stack::generation(stack.object),
            "lastTransitionTime": same.and_then(|old| old.get("lastTransitionTime")).unwrap_or(&json!(stack.now)),
        })
    };
    let (health, unready) = match kind {
        "Ready" => (HealthState::Healthy, None),
        "Stalled" => (HealthState::Degraded, Some("NotReadyStalled")),
        _ => (HealthState::Progressing, Some("NotReadyInProgress")),
    };
    let ours = unready.map(|why| condition("Ready", false, why, &summary)).into_iter();
    let ours = ours.chain([condition(kind, true, reason, &message)]);
    let others = status.conditions.iter().filter(|old| !TYPES.iter().any(|kind| old["type"] == *kind));
    status.conditions = ours.chain(others.cloned()).collect();
    Health::new(health, summary)
}

/// The original's older CRDs drop `lastUpdate.message`, which leaves only the condition.
fn last_failure(status: &Status) -> String {
    let is_failure = |old: &&Value| [RETRYING, PREVIEW_FAILED, OUTDATED, FAILED].iter().any(|it| old["reason"] == *it);
    let shown = status.conditions.iter().find(is_failure).and_then(|old| old["message"].as_str());
    let stored = status.last_update.as_ref().and_then(|last| last.message.as_deref());
    stored.or(shown).unwrap_or("the last run failed; see the Stack's Events and the log of its last Job").into()
}
