//! Reads the `conditions` of a status, or of a part of one.

use serde_json::Value;
use wasmop_sdk::{Health, HealthState};

use crate::resource::{Resource, items};

#[derive(Clone, Copy)]
pub struct Conditions<'a>(&'a Value);

#[derive(Clone, Copy)]
pub struct Condition<'a>(&'a Value);

impl<'a> Conditions<'a> {
    pub fn of(object: &'a Value) -> Self {
        Self::within(&object["status"])
    }

    pub fn within(status: &'a Value) -> Self {
        Self(&status["conditions"])
    }

    pub fn all(self) -> impl Iterator<Item = Condition<'a>> {
        items(self.0).map(Condition)
    }

    /// Some controllers append, so the last of a type is the newest.
    pub fn get(self, name: &str) -> Option<Condition<'a>> {
        self.all().filter(|condition| condition.name() == name).last()
    }

    pub fn if_true(self, name: &str) -> Option<Condition<'a>> {
        self.get(name).filter(|condition| condition.status() == "True")
    }

    pub fn if_false(self, name: &str) -> Option<Condition<'a>> {
        self.get(name).filter(|condition| condition.status() == "False")
    }
}

impl<'a> Condition<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("/type")
    }

    pub fn status(self) -> &'a str {
        self.0.text("/status")
    }

    pub fn reason(self) -> &'a str {
        self.0.text("/reason")
    }

    /// Whether its reason is of the sort that controllers give to a failure, and not to a wait.
    pub fn tells_of_failure(self) -> bool {
        ["Fail", "Err", "Invalid"].iter().any(|word| self.reason().contains(word))
    }

    /// Whether it is about an earlier generation of the object.
    pub fn is_stale(self, object: &Value) -> bool {
        is_behind(self.0, object)
    }

    /// That state, with this condition as its cause.
    pub fn means(self, state: HealthState) -> Health {
        let causes = [self.0.text("/message"), self.reason(), self.name()];
        let cause = causes.into_iter().find(|cause| !cause.is_empty());
        Health::new(state, cause.unwrap_or_default())
    }
}

/// Whether a status or a condition has an `observedGeneration` that is before the object's generation.
pub fn is_behind(part: &Value, object: &Value) -> bool {
    let seen = part["observedGeneration"].as_i64();
    seen.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, current)| seen < current)
}

pub fn healthy() -> Health {
    Health::new(HealthState::Healthy, "")
}

pub fn unreported() -> Health {
    Health::new(HealthState::Progressing, "its controller has not reported on it yet")
}

pub fn outdated() -> Health {
    Health::new(HealthState::Progressing, "its controller has not seen the last change")
}
