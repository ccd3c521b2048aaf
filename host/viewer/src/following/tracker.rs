//! Finds one operation in each version of its parent, and never takes an earlier or a later one for it.

use serde_json::Value;
use wasmop_model::interface::operations::OperationEffect;
use wasmop_model::interface::options::View;
use wasmop_model::json;

use crate::action::Accepted;
use crate::history::History;
use crate::operation::{Operation, Phase};

pub struct Tracker {
    view: View,
    uid: Value,
    request: String,
    /// As it was last seen.
    known: Option<Operation>,
    /// From this version on, the parent tells of the operation unless another has taken its place.
    answered: u64,
    latest: u64,
    pub is_of_a_deletion: bool,
}

pub enum News {
    Nothing,
    Operation(Box<Operation>),
    Replaced,
    Deleted,
}

impl Tracker {
    pub fn new(view: View, effect: OperationEffect, Accepted { id, before, after, .. }: &Accepted) -> Self {
        let running = || Operation::all(&view, before).into_iter().find(|operation| operation.phase == Phase::Running);
        let known = if effect == OperationEffect::Starts { None } else { running() };
        Self {
            uid: before["metadata"]["uid"].clone(),
            request: known.as_ref().map_or(id, |known| &known.request).clone(),
            known,
            answered: after.as_ref().map_or(u64::MAX, version),
            latest: version(before),
            is_of_a_deletion: before["metadata"]["deletionTimestamp"].is_string(),
            view,
        }
    }

    pub fn see(&mut self, parent: Option<&Value>) -> News {
        let Some(parent) = parent.filter(|parent| parent["metadata"]["uid"] == self.uid) else { return News::Deleted };
        if version(parent) < self.latest {
            return News::Nothing;
        }
        self.latest = version(parent);
        let all = Operation::all(&self.view, parent);
        // One that waits for its turn may have no ID yet.
        let id = self.known.as_ref().map_or("", |known| known.id.as_str());
        let is_it = |operation: &&Operation| operation.request == self.request && (id.is_empty() || operation.id == id);
        if let Some(operation) = all.iter().rfind(is_it) {
            self.known = Some(operation.clone());
            return News::Operation(Box::new(operation.clone()));
        }
        if self.latest < self.answered {
            return News::Nothing;
        }
        // Its end was missed. An entry with its ID is its own, unless the operation that is shown has that ID too.
        let entries = History::of(&self.view, parent).map(|history| history.0).unwrap_or_default();
        let Some(known) = self.known.as_ref().filter(|known| {
            !known.id.is_empty()
                && all.iter().all(|other| other.id != known.id)
                && entries.iter().any(|entry| entry.operation == known.id && entry.user == known.user)
        }) else {
            return News::Replaced;
        };
        let message = "the history has it".into();
        News::Operation(Box::new(Operation { phase: Phase::Succeeded, message, steps: Vec::new(), ..known.clone() }))
    }
}

fn version(object: &Value) -> u64 {
    json::text(&object["metadata"]["resourceVersion"]).parse().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A version, and the operation's request, ID and phase, followed by the IDs in the history.
    fn parent(text: &str) -> Value {
        let words: Vec<_> = text.split(' ').collect();
        let status = json!({"request": words[1], "id": words[2], "phase": words[3], "history": &words[4..]});
        json!({"metadata": {"uid": "a", "resourceVersion": words[0]}, "status": status})
    }

    fn follow(effect: OperationEffect, before: &str, versions: &[&str]) -> Vec<String> {
        let view = json!({
            "operations": [{"phase": "/status/phase", "request": "/status/request", "id": "/status/id"}],
            "history": {"list": "/status/history", "id": "self", "operation": "self"},
        });
        let accepted =
            Accepted { id: "mine".into(), before: parent(before), after: Some(parent("5 - - -")), follow: None };
        let mut tracker = Tracker::new(serde_json::from_value(view).unwrap(), effect, &accepted);
        let see = |text: &&str| match tracker.see(Some(&parent(text))) {
            News::Nothing => "Nothing".into(),
            News::Operation(operation) => format!("{:?}", operation.phase),
            News::Replaced => "Replaced".into(),
            News::Deleted => "Deleted".into(),
        };
        versions.iter().map(see).collect()
    }

    #[test]
    fn only_the_operation_that_was_asked_for_counts() {
        for (versions, expected) in [
            (["2 old 1 Succeeded", "3 mine 2 Running", "4 mine 2 Failed"], ["Nothing", "Running", "Failed"]),
            (["6 mine 2 Running", "2 old 1 Failed", "7 other 3 Succeeded 3"], ["Running", "Nothing", "Replaced"]),
            (["5 mine 2 Running", "6 mine 2 Terminating", "7 mine 3 Succeeded"], ["Running", "Running", "Replaced"]),
            (["2 old 1 Failed", "5 mine 2 Running", "9 other 3 Running 2"], ["Nothing", "Running", "Succeeded"]),
            (["2 old 1 Failed", "5 mine 2 Running", "9 other 2 Succeeded 2"], ["Nothing", "Running", "Replaced"]),
        ] {
            assert_eq!(follow(OperationEffect::Starts, "1 old 1 Succeeded", &versions), expected, "{versions:?}");
        }
    }

    #[test]
    fn an_action_that_resumes_follows_what_was_running() {
        let seen = follow(OperationEffect::Resumes, "1 old 1 Running", &["5 old 1 Running", "6 old 1 Succeeded"]);
        assert_eq!(seen, ["Running", "Succeeded"]);
    }
}
