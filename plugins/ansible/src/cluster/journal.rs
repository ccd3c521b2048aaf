//! What a run has done so far. Each pass runs the tasks from the top, and takes from here the result of every step
//! that an earlier pass has taken. With the same parent, clock and random bits, it then takes the same way.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::query::Seen;
use super::undeclared::Paths;
use crate::objects::{digest, hash};

#[derive(Serialize, Deserialize)]
pub struct Journal {
    /// As the run found it.
    pub parent: Value,
    /// The digest of the parent with the run's own edits.
    pub parent_digest: u64,
    pub seen: Vec<Seen>,
    /// The UIDs of what the run has deleted, which a cache may still show.
    pub deleted: Vec<String>,
    /// The steps of an earlier run whose `changed` no task has acted on.
    pub carried: Vec<u64>,
    /// A write that is being retried waits until then.
    pub next_write: u64,
    pub has_written: bool,
    pub writes_singly: bool,
    /// For each object, the fields that its kind does not have.
    pub undeclared: BTreeMap<String, Paths>,
    seed: Vec<u8>,
    started: u64,
    steps: Vec<Step>,
    #[serde(skip)]
    position: usize,
    #[serde(skip)]
    draws: u64,
}

#[derive(Serialize, Deserialize)]
struct Step {
    key: u64,
    /// In milliseconds since 1970.
    time: u64,
    state: State,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum State {
    Done(Result<Value, String>),
    /// The host was given a write, and has yet to say how it went.
    Sent(Sent),
    Waiting {
        since: u64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sent {
    /// The digest of the object before the write.
    pub before: Option<u64>,
    pub uid: String,
    pub since: u64,
    pub tries: u32,
    pub is_applied: bool,
}

impl Journal {
    pub fn new(parent: &Value, seed: Vec<u8>, now: u64, carried: Vec<u64>) -> Self {
        Self {
            parent: parent.clone(),
            parent_digest: digest(parent),
            seen: Vec::new(),
            deleted: Vec::new(),
            carried,
            next_write: 0,
            has_written: false,
            writes_singly: false,
            undeclared: BTreeMap::new(),
            seed,
            started: now,
            steps: Vec::new(),
            position: 0,
            draws: 0,
        }
    }

    /// The state of the next step, if it has been begun. A step that is done is passed.
    pub fn recall(&mut self, key: u64) -> Option<State> {
        // A write that was taken to succeed has failed, so what was to follow it is void.
        let Some(step) = self.steps.get(self.position).filter(|step| step.key == key) else {
            self.steps.truncate(self.position);
            return None;
        };
        self.position += usize::from(matches!(step.state, State::Done(_)));
        Some(step.state.clone())
    }

    /// Sets the state of the step that was just recalled, and passes it.
    pub fn record(&mut self, key: u64, now: u64, state: State) {
        match self.steps.get_mut(self.position) {
            // Later steps may have been worked out with its time.
            Some(step) if matches!(step.state, State::Sent(_)) => step.state = state,
            Some(step) => *step = Step { key, time: now, state },
            None => self.steps.push(Step { key, time: now, state }),
        }
        self.position += 1;
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// Forgets the steps from there on, so that the next pass takes them again.
    pub fn rewind(&mut self, position: usize) {
        self.steps.truncate(position);
    }

    /// The time of the last step. It stands still between steps.
    pub fn clock(&self) -> u64 {
        self.position.checked_sub(1).and_then(|last| self.steps.get(last)).map_or(self.started, |step| step.time)
    }

    pub fn random(&mut self) -> u64 {
        self.draws += 1;
        let block = Sha256::new()
            .chain_update(&self.seed)
            .chain_update([self.started, self.draws].map(u64::to_be_bytes).concat())
            .finalize();
        block.iter().take(8).fold(0, |bits, byte| bits << 8 | u64::from(*byte))
    }

    pub fn key(task: &str, step: impl std::hash::Hash) -> u64 {
        hash((task, step))
    }
}
