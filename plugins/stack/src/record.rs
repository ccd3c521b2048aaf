//! What has run and what is running.
//!
//! It is an annotation, because the original's CRD drops what it does not know from the status,
//! and its version 1 has no place even for the current run.

use std::collections::BTreeMap;
use std::hash::Hasher;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmop_sdk::{Failure, Result};

use crate::project::Project;
use crate::source::submodules::Cloned;
use crate::stack::{self, Stack, text, true_condition};
use crate::status::Status;
use crate::target::{Deployed, Target};

/// On the Stack.
pub const RECORD: &str = "stack.wasmop.dev/record";
/// On a Job.
pub const RUN: &str = "stack.wasmop.dev/run";
const VERSION: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    v: u64,
    /// A copy of the annotation on another Stack says nothing.
    uid: String,
    /// How many runs have begun.
    count: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Past>,
    /// The one whose stack holds the resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Project>,
    pub deployed: Deployed,
    /// Whether an update has ever succeeded. Only where `lastSuccessfulCommit` says otherwise: a preview sets that,
    /// and a local source does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated: Option<bool>,
    /// Those of the last update that began. None if it ran with submodules off, or under the original.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submodules: Option<Cloned>,
    /// Whether the next run clears Pulumi's lock first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unlock: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Up,
    Preview,
    Destroy,
}

/// What a run is for. When any of it changes, another is due.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub operation: Operation,
    /// Or the revision of another source.
    pub commit: String,
    /// Of a Program, whose revision starts again when it is made anew.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
    pub generation: i64,
    pub request: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    v: u64,
    pub number: u32,
    /// Of its Job, and of its Secret if it has one.
    pub name: String,
    pub goal: Goal,
    pub started: Timestamp,
    pub project: Option<Project>,
    pub unlock: bool,
    pub cancelled: bool,
    /// Whether its log was seen to reach `pulumi up`. It is noted before a Pod that is stopped takes the log with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub updating: bool,
    /// These two are worked out from the Job, so the Job's own copy of the run lacks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// The `resourceVersion` of each Secret that the Pod uses, when the run began.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Past {
    pub goal: Goal,
    pub ended: Timestamp,
    /// In a row; 0 after a success.
    pub failures: u32,
    pub cancelled: bool,
    /// Whether it failed because the CLI is too old, which no retry mends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outdated: bool,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Preview => "preview",
            Self::Destroy => "destroy",
        }
    }
}

impl Goal {
    pub fn revision(&self) -> String {
        match self.commit.as_str() {
            "" => "the Pod's own program".into(),
            commit if commit.len() == 40 => format!("commit {commit}"),
            other => format!("revision {other}"),
        }
    }
}

impl Run {
    pub fn of(job: &Value) -> Option<Self> {
        serde_json::from_str(text(&job["metadata"]["annotations"][RUN])).ok().filter(|run: &Self| run.v == VERSION)
    }
}

impl Record {
    /// Of any Stack. One that has none has been served by the original, or by nobody.
    pub fn of(stack: &Value) -> Result<Self> {
        let stored: Value = serde_json::from_str(text(&stack["metadata"]["annotations"][RECORD])).unwrap_or_default();
        if stored["v"].as_u64() > Some(VERSION) {
            return Err(Failure::permanent(format!(
                "the annotation {RECORD} is from a later Stack plugin; upgrade the plugin"
            )));
        }
        let uid = text(&stack["metadata"]["uid"]);
        let own = Self::deserialize(&stored).ok().filter(|record| record.v == VERSION && record.uid == uid);
        Ok(own.unwrap_or_else(|| Self { v: VERSION, uid: uid.into(), last: inherited(stack), ..Self::default() }))
    }

    /// A Job that is newer than the record shows that the record was lost, as to `kubectl replace`.
    /// One that an earlier Stack of this name left behind shows nothing.
    pub fn recover(&mut self, stack: &Stack) {
        let own = stack.children("Job").filter_map(Run::of).filter(|run| run.name == self.run_name(stack, run.number));
        if let Some(run) = own.max_by_key(|run| run.number).filter(|run| run.number > self.count) {
            (self.count, self.current) = (run.number, Some(run));
        }
        if let Some(run) = self.current.as_mut().filter(|run| run.target.is_none()) {
            run.target = stack.child("Job", &run.name).and_then(|job| Target::of(stack, job).ok());
        }
        if self.deployed == Deployed::Unknown {
            self.deployed = self.deployed_by_jobs(stack);
        }
    }

    /// For a record that does not say: the last update that succeeded.
    fn deployed_by_jobs(&self, stack: &Stack) -> Deployed {
        if self.last.is_none() {
            return Deployed::Nothing;
        }
        let counted = stack.children("Job").filter(|job| true_condition(job, "Complete").is_some());
        let runs = counted.filter_map(|job| Some((Run::of(job)?, job)));
        let updates =
            runs.filter(|(run, _)| run.goal.operation == Operation::Up && run.name == self.run_name(stack, run.number));
        let last = updates.max_by_key(|(run, _)| run.number);
        last.and_then(|(_, job)| Target::of(stack, job).ok()).map_or(Deployed::Unknown, Deployed::To)
    }

    /// A Job's name is also a label's value, of at most 63 characters.
    fn run_name(&self, stack: &Stack, number: u32) -> String {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(format!("{}/{}", stack.name(), self.uid).as_bytes());
        format!("{:.45}-{:06x}-{number}", stack.name().replace('.', "-"), hasher.finish() & 0xff_ffff)
    }

    /// The run that [`begin`](Self::begin) would take next.
    pub fn next_run(&self, stack: &Stack, goal: Goal, project: Option<Project>) -> Run {
        let number = self.count.saturating_add(1);
        let name = self.run_name(stack, number);
        Run {
            v: VERSION,
            number,
            name,
            goal,
            started: stack.now,
            project,
            unlock: self.unlock,
            cancelled: false,
            updating: false,
            target: None,
            secrets: BTreeMap::new(),
        }
    }

    pub fn begin(&mut self, run: Run) {
        (self.count, self.unlock, self.current) = (run.number, false, Some(run));
    }

    /// None if what is deployed was made without submodules.
    pub fn earlier_submodules(&self) -> Option<Cloned> {
        self.submodules.clone().or((self.deployed == Deployed::Nothing).then(Cloned::new))
    }

    pub fn has_updated(&self, successful_commit: &str) -> bool {
        let by_last =
            |last: &Past| !successful_commit.is_empty() || last.failures == 0 && last.goal.operation == Operation::Up;
        self.updated.unwrap_or(self.last.as_ref().is_some_and(by_last))
    }

    /// Gives the number of failures in a row. As in the original, a new commit does not reset it.
    pub fn end(&mut self, run: Run, succeeded: bool, outdated: bool, now: Timestamp) -> u32 {
        let is_same_wish =
            |last: &&Past| (last.goal.generation, &last.goal.request) == (run.goal.generation, &run.goal.request);
        let before = self.last.as_ref().filter(is_same_wish).map_or(0, |last| last.failures);
        let failures = if succeeded { 0 } else { before.saturating_add(1) };
        let cancelled = run.cancelled && !succeeded;
        self.last = Some(Past { goal: run.goal, ended: now, failures, cancelled, outdated });
        self.current = None;
        failures
    }
}

/// The last run, as far as the status tells.
fn inherited(stack: &Value) -> Option<Past> {
    let status = Status::of(stack);
    let last = status.last_update.filter(|last| !last.state.is_empty())?;
    let operation = match last.r#type.as_deref() {
        Some("destroy") => Operation::Destroy,
        Some("preview") => return None,
        _ => Operation::Up,
    };
    // Older versions note only what they have seen, not what a run was for.
    let has_caught_up = last.generation.is_none() || true_condition(stack, "Ready").is_some();
    let request = last.reconcile_request.or(has_caught_up.then_some(status.observed_reconcile_request));
    let succeeded = last.state == "succeeded";
    let goal = Goal {
        operation,
        commit: if succeeded { last.last_successful_commit } else { last.last_attempted_commit },
        digest: String::new(),
        generation: last.generation.or(status.observed_generation).unwrap_or(stack::generation(stack)),
        request: request.unwrap_or_default(),
    };
    let failures = if succeeded { 0 } else { last.failures.unwrap_or(0).max(1) };
    Some(Past { goal, ended: last.last_resync_time.unwrap_or_default(), failures, cancelled: false, outdated: false })
}
