//! Stacks that must have succeeded first.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::record::{Operation, Past, Record};
use crate::stack::{self, Stack, items, text};
use crate::trouble::Trouble;

/// On a Stack that waits only for fresher runs of its prerequisites. They see it, and run again.
pub const WANTS_FRESH: &str = "stack.wasmop.dev/wants-fresh-prerequisites";

#[derive(Deserialize)]
pub struct Prerequisite {
    name: String,
    #[serde(default)]
    requirement: Requirement,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Requirement {
    succeeded_within_duration: Option<String>,
}

pub struct Unmet {
    pub message: String,
    pub only_too_old: bool,
}

impl Prerequisite {
    pub fn check(&self) -> Result<(), Trouble> {
        match &self.requirement.succeeded_within_duration {
            Some(given) if self.window().is_none() => Err(Trouble::Spec(format!(
                "spec.prerequisites: the succeededWithinDuration of {} is {given:?}; write a duration such as 90s or 1h30m",
                self.name
            ))),
            _ => Ok(()),
        }
    }

    fn window(&self) -> Option<SignedDuration> {
        self.requirement.succeeded_within_duration.as_ref()?.parse().ok().filter(SignedDuration::is_positive)
    }

    fn finds_too_old(&self, last: &Past, now: Timestamp) -> bool {
        self.window().is_some_and(|window| now.duration_since(last.ended) > window)
    }
}

pub fn unmet(stack: &Stack, prerequisites: &[Prerequisite]) -> Result<Option<Unmet>, Trouble> {
    let (mut causes, mut only_too_old) = (Vec::new(), true);
    for prerequisite in prerequisites {
        let name = &prerequisite.name;
        if name == stack.name() || name.is_empty() {
            return Err(Trouble::Spec("spec.prerequisites: each needs the name of another Stack".into()));
        }
        let found: Option<Value> =
            stack.context.cluster().get_kind(text(&stack.object["apiVersion"]), "Stack", name)?;
        match found.as_ref().ok_or("does not exist").and_then(success) {
            Ok(last) if prerequisite.finds_too_old(&last, stack.now) => {
                causes.push(format!("the Stack {name} last succeeded at {}, which is too long ago", last.ended));
            }
            Ok(_) => {}
            Err(cause) => {
                causes.push(format!("the Stack {name} {cause}"));
                only_too_old = false;
            }
        }
    }
    Ok((!causes.is_empty()).then(|| Unmet { message: causes.join("; "), only_too_old }))
}

/// As in the original, a preview that succeeded counts.
fn success(other: &Value) -> Result<Past, &'static str> {
    match Record::of(other).ok().and_then(|record| record.last) {
        _ if !other["metadata"]["deletionTimestamp"].is_null() => Err("is being deleted"),
        None => Err("has not run yet"),
        Some(last) if last.failures > 0 || last.goal.operation == Operation::Destroy => Err("has failed"),
        Some(last)
            if last.goal.generation != stack::generation(other) || last.goal.request != stack::request(other) =>
        {
            Err("has not run since it was changed")
        }
        Some(last) => Ok(last),
    }
}

/// Whether another Stack is waiting for a later success than this one.
pub fn is_awaited(stack: &Stack, last: &Past) -> Result<bool, Trouble> {
    let waiting = stack.labelled(stack.namespace(), WANTS_FRESH)?;
    let awake = waiting.iter().filter(|other| other["metadata"]["annotations"]["wasmop.dev/paused"] != "true");
    let mut wishes = awake.flat_map(|other| items(&other["spec"]["prerequisites"])).flat_map(Prerequisite::deserialize);
    Ok(wishes.any(|wish| wish.name == stack.name() && wish.finds_too_old(last, stack.now)))
}
