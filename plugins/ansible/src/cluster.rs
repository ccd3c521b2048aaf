//! The cluster as a role sees it: reads and writes that seem to happen at once, though they take several passes.

mod journal;
mod manifest;
mod query;
mod reads;
mod status;
mod undeclared;
mod waits;
mod writes;

use std::cell::OnceCell;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;
use wasmop_sdk::{Context, Discovery, Object};

use crate::objects::Id;
pub use journal::Journal;
use journal::State;
pub use manifest::Method;
pub use query::{Query, Seen};
pub use status::{StatusEdit, edited_status};

/// Why a step has no result.
#[derive(Debug)]
pub enum Stop {
    /// The task fails.
    Failed(String),
    /// The pass ends here. [`Cluster::halt`] says why.
    Halted,
}

pub enum Halt {
    /// The next task needs the result of a write.
    Write,
    Wait {
        why: String,
        retry: Duration,
    },
    /// A server did not answer. A role must not take that for an absent object.
    Outage(String),
}

/// A write that this pass returns.
pub struct Staged {
    pub id: Id,
    pub object: Object,
    /// What the object will be, as far as that can be told. None if it will be gone.
    predicted: Option<Value>,
    /// The digest of what it is.
    before: Option<u64>,
    /// The host has had it before, and this is why it waits.
    pub held_up: Option<String>,
}

pub struct Cluster {
    pub context: Context,
    pub journal: Journal,
    /// The place and name of the task that is running.
    pub task: String,
    pub halt: Option<Halt>,
    pub staged: Vec<Staged>,
    pub status_edits: Vec<StatusEdit>,
    /// The objects that the run has defined, whose health counts.
    pub defined: Vec<Id>,
    /// The steps whose `changed` no task has acted on yet.
    pub unheeded: Vec<u64>,
    pub has_timed_out: bool,
    /// Every write is taken to succeed and every wait to end, so that one pass reaches the last task.
    pub is_preview: bool,
    /// The preview has passed over something that a real run would have to do.
    pub is_inexact: bool,
    discovery: OnceCell<Discovery>,
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

impl From<jinja::Error> for Stop {
    fn from(error: jinja::Error) -> Self {
        Self::Failed(error.message)
    }
}

impl Cluster {
    pub fn new(context: &Context, journal: Journal, is_preview: bool) -> Self {
        Self {
            context: context.clone(),
            journal,
            task: String::new(),
            halt: None,
            staged: Vec::new(),
            status_edits: Vec::new(),
            defined: Vec::new(),
            unheeded: Vec::new(),
            has_timed_out: false,
            is_preview,
            is_inexact: false,
            discovery: OnceCell::new(),
        }
    }

    /// Whether every write so far has been made.
    pub fn is_settled(&self) -> bool {
        self.staged.is_empty() || self.is_preview
    }

    /// Goes on only once every write so far has been made.
    pub fn settle(&mut self) -> Result<(), Stop> {
        if self.is_settled() { self.check_not_halted() } else { self.stop(Halt::Write) }
    }

    /// A template may swallow the error of a lookup that has halted, so every step asks.
    pub fn check_not_halted(&self) -> Result<(), Stop> {
        if self.halt.is_some() { Err(Stop::Halted) } else { Ok(()) }
    }

    /// Whether a preview leaves every object as it is.
    pub fn changes_nothing(&self) -> bool {
        let is_same = |staged: &Staged| staged.predicted.as_ref().map(crate::objects::digest) == staged.before;
        !self.is_inexact && self.halt.is_none() && self.staged.iter().all(is_same)
    }

    fn stop<T>(&mut self, halt: Halt) -> Result<T, Stop> {
        self.halt.get_or_insert(halt);
        Err(Stop::Halted)
    }

    fn now(&self) -> u64 {
        now(&self.context)
    }

    /// Takes a step that may need several passes. `take` is given its state, and either gives its result or
    /// records a new state.
    fn step(
        &mut self,
        name: impl std::hash::Hash,
        take: impl FnOnce(&mut Self, u64, Option<State>) -> Result<Value, Stop>,
    ) -> Result<Value, Stop> {
        self.check_not_halted()?;
        let (key, position) = (Journal::key(&self.task, name), self.journal.position());
        let result = match self.journal.recall(key) {
            Some(State::Done(result)) => return Ok(result?),
            state => match take(self, key, state) {
                Ok(value) => Ok(value),
                Err(Stop::Failed(message)) => Err(message),
                Err(Stop::Halted) => return Err(Stop::Halted),
            },
        };
        if self.journal.position() == position {
            self.journal.record(key, self.now(), State::Done(result.clone()));
        }
        Ok(result?)
    }
}

/// In milliseconds since 1970.
pub fn now(context: &Context) -> u64 {
    millis(context.now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
