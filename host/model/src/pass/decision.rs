//! What the planner asks about one step, and what it decides.

use std::time::Duration;

use serde_json::Value;

use super::child_write::{ChildWrite, Verb};
use super::results::StepResult;
use crate::Write;

/// What the planner needs to know of one object.
#[derive(Debug, PartialEq)]
pub enum Question {
    /// The object as the server has it, with its `managedFields`.
    Live,
    /// The parent that this object's mark names, unless that parent is known to be gone.
    OtherParent(Value),
    /// A child of another living parent that would go with this Namespace or CRD.
    Tenant(Value),
    /// What the server would make of this update.
    Trial(Write),
    /// Whether the server would take this as a new object, were its name free.
    Replacement(Write),
    /// What the server would make of a patch's target, or why it would refuse.
    PatchTrial(Write),
}

/// The answers so far. Each is None until its question has been asked.
#[derive(Default)]
pub struct Facts {
    pub live: Option<Option<Value>>,
    pub other_parent: Option<Option<String>>,
    pub tenant: Option<Option<String>>,
    pub trial: Option<Trial>,
    /// If it is not, the step ends with the server's refusal.
    pub is_replacement_valid: bool,
    pub patch_trials: Vec<(Write, Result<Value, StepResult>)>,
}

pub enum Trial {
    Accepted(Value),
    /// An immutable field would change.
    Immutable,
    Invalid,
}

#[derive(Debug)]
pub struct Decision {
    pub operation: Operation,
    /// An object that is no child has the name. Its going, or its release, is to reconcile the parent.
    pub watches_name: bool,
    pub retry_in: Option<Duration>,
}

#[derive(Debug)]
pub enum Operation {
    /// Nothing is written, and this is why.
    None(StepResult),
    /// The cache is behind, and is to hold this.
    Refresh(Option<Value>),
    Write(Box<ChildWrite>),
}

impl From<Operation> for Decision {
    fn from(operation: Operation) -> Self {
        Self { operation, watches_name: false, retry_in: None }
    }
}

impl From<StepResult> for Decision {
    fn from(result: StepResult) -> Self {
        Operation::None(result).into()
    }
}

impl From<ChildWrite> for Decision {
    fn from(write: ChildWrite) -> Self {
        Operation::Write(Box::new(write)).into()
    }
}

impl Decision {
    /// None if it writes nothing.
    pub fn verb(&self) -> Option<Verb> {
        match &self.operation {
            Operation::Write(write) => Some(write.verb),
            Operation::None(_) | Operation::Refresh(_) => None,
        }
    }

    pub(super) fn watching_name(self) -> Self {
        Self { watches_name: true, ..self }
    }

    pub(super) fn retrying_in(self, delay: Duration) -> Self {
        Self { retry_in: Some(delay), ..self }
    }
}
