//! The answer to one call, as it is built up.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use wasmop_sdk::{Context, Event, Object, Proposal, Response};

use crate::api::{Condition, ConditionType, Operation, Status};
use crate::trouble::Trouble;
use crate::{merge_patch, status_size};

const MOST_CONDITIONS_OF_A_TYPE: usize = 10;
const LONGEST_MESSAGE: usize = 4096;
const SHORTEST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(180);

pub struct Reply<'a> {
    /// In whole seconds, as Kubernetes keeps times.
    pub now: Timestamp,
    pub before: Status,
    /// Starts as `before`, without the conditions: each call finds its own.
    pub status: Status,
    /// Set when `reconciledAt` should move even if nothing else does.
    pub refreshed: bool,
    parent: &'a Value,
    response: Response,
}

impl<'a> Reply<'a> {
    pub fn new(context: &'a Context) -> Self {
        let parent = context.parent_json();
        let seconds = Timestamp::try_from(context.now()).unwrap_or_default().as_second();
        let now = Timestamp::from_second(seconds).unwrap_or_default();
        let before = Status::read(&parent["status"]);
        let status = Status { conditions: Vec::new(), ..before.clone() };
        Self { now, before, status, refreshed: false, parent, response: Response::new().without_pruning() }
    }

    pub fn condition(&mut self, kind: ConditionType, message: &str) {
        let message = shortened(message);
        let same_type = || self.status.conditions.iter().filter(|condition| condition.kind == kind);
        if same_type().count() < MOST_CONDITIONS_OF_A_TYPE && same_type().all(|other| other.message != message) {
            let last_transition_time = self.since(kind);
            self.status.conditions.push(Condition { kind, message, last_transition_time });
        }
    }

    /// Reports it and, if it may pass, looks again after as long as it has lasted.
    pub fn trouble(&mut self, trouble: &Trouble) {
        self.condition(trouble.condition, &trouble.message);
        if trouble.transient {
            let age = self.now.duration_since(self.since(trouble.condition)).unsigned_abs();
            self.call_again(age.clamp(SHORTEST_RETRY, LONGEST_RETRY));
        }
    }

    pub fn event(&mut self, event: Event) {
        self.response.events.push(event);
    }

    pub fn objects(&mut self) -> &mut Vec<Object> {
        &mut self.response.objects
    }

    pub fn propose(&mut self, proposal: Proposal) {
        self.response.proposal = Some(proposal);
    }

    pub fn call_again(&mut self, after: Duration) {
        self.response.requeue_after = Some(self.response.requeue_after.map_or(after, |other| other.min(after)));
    }

    pub fn call_again_at(&mut self, time: Timestamp) {
        self.call_again(time.duration_since(self.now).try_into().unwrap_or_default());
    }

    pub fn refuse_action(&mut self, why: impl Into<String>) {
        self.response.refuse_action = Some(why.into());
    }

    /// Sets or removes the top-level `operation`.
    pub fn set_operation(&mut self, operation: Option<&Operation>) {
        let patch = self.response.parent_patch.get_or_insert_with(|| json!({}));
        patch["operation"] = merge_patch::replacing(&self.parent["operation"], json!(operation));
    }

    /// Takes back `set_operation`.
    pub fn keep_operation(&mut self) {
        if let Some(Value::Object(patch)) = &mut self.response.parent_patch {
            patch.remove("operation");
        }
    }

    pub fn patch_metadata(&mut self, field: &str, change: Value) {
        let earlier = &mut self.response.parent_patch.get_or_insert_with(|| json!({}))["metadata"][field];
        match (earlier, change) {
            (Value::Object(earlier), Value::Object(more)) => earlier.extend(more),
            (earlier, change) => *earlier = change,
        }
    }

    pub fn finish(mut self) -> Response {
        let health = &mut self.status.health;
        let unchanged = self.before.health.last_transition_time.filter(|_| health.status == self.before.health.status);
        health.last_transition_time = unchanged.or(Some(self.now));
        if let Some(warning) = status_size::shorten(self.parent, &mut self.status) {
            self.condition(ConditionType::StatusShortenedWarning, &warning);
        }
        if self.refreshed || self.status != self.before {
            self.status.reconciled_at = Some(self.now);
        }
        self.response.health(self.status.verdict()).status(json!(self.status))
    }

    fn since(&self, kind: ConditionType) -> Timestamp {
        let earlier = self.before.conditions.iter().find(|condition| condition.kind == kind);
        earlier.map_or(self.now, |condition| condition.last_transition_time)
    }
}

/// Tools and servers can say more than fits in an object.
pub fn shortened(message: &str) -> String {
    match message.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.into(),
    }
}
