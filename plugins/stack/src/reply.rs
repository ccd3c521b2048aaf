//! The answer of one call: objects, Events, the record, and the state as the original shows it.

mod conditions;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use wasmop_sdk::{Event, Fate, Finalization, Object, Propagation, Response};

use crate::job::{GRACE_SECONDS, Manifests};
use crate::machine::State;
use crate::prerequisites::WANTS_FRESH;
use crate::record::{Operation, RECORD, Record, Run};
use crate::run::{Ending, Fault, FaultKind, Reach, Success};
use crate::slots;
use crate::stack::{self, REQUEST, Stack, after, text};
use crate::status::{CurrentUpdate, LastUpdate, ProjectInfo, Status};
use crate::target::Deployed;
use crate::trouble::Trouble;

const LOG_POLL_SECONDS: u32 = 3;
const RETRY_SECONDS: u32 = 30;

pub struct Reply {
    pub record: Record,
    status: Status,
    response: Response<Value>,
}

impl Reply {
    pub fn new(stack: &Stack, record: Record, refused_action: Option<String>) -> Self {
        let mut response = Response::new().without_pruning();
        response.refuse_action = refused_action;
        Self { record, status: Status::of(stack.object), response }
    }

    pub fn event(&mut self, event: Event) {
        self.response.events.push(event);
    }

    pub fn create(&mut self, manifests: Manifests) {
        // It is only a copy of what the spec holds.
        let secret = manifests.secret.map(|secret| Object::create(secret).wave(-1).when_parent_deleted(Fate::Delete));
        self.response.objects.extend(secret);
        if let Some(first) = manifests.submodules.refusals().next() {
            let count = manifests.submodules.refusals().count();
            self.event(Event::warning("StackSubmoduleSkipped", format!("{first} (submodules left empty: {count})")));
        }
        self.response.objects.push(Object::create(manifests.job));
    }

    pub fn keep_or_stop(&mut self, run: &Run) {
        let job = named("batch/v1", "Job", &run.name);
        let stopped = Object::delete(&job).propagation(Propagation::Foreground);
        self.response.objects.push(if run.cancelled { stopped } else { Object::keep(job) });
    }

    pub fn conclude(&mut self, stack: &Stack, run: Run, ending: Ending) {
        let mut successful_commit = self.status.last_successful_commit().to_owned();
        let mut has_updated = self.record.has_updated(&successful_commit);
        let result = match ending.result {
            // No update got as far as making the stack.
            Err(Fault { kind: FaultKind::StackNotFound, .. })
                if run.goal.operation == Operation::Destroy && !has_updated =>
            {
                self.event(Event::normal(
                    "StackNotFound",
                    "The stack was never created, so there is nothing to destroy",
                ));
                Ok(None)
            }
            result => result.map(Some),
        };
        let succeeded = result.is_ok();
        let outdated = result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Outdated);
        if run.goal.operation != Operation::Preview {
            // Until one has succeeded, the only resources are those that a failed update left.
            let reach = result.as_ref().err().filter(|_| !has_updated).map(|fault| fault.reach);
            self.note_deployed(&run, succeeded, reach);
        }
        let message = match result {
            Ok(None) => None,
            Ok(Some(Success::Updated(outputs))) => {
                successful_commit.clone_from(&run.goal.commit);
                has_updated = true;
                self.updated(&run, outputs)
            }
            Ok(Some(Success::Previewed(changes))) => {
                successful_commit.clone_from(&run.goal.commit);
                let changes = changes.as_deref().unwrap_or("see its log");
                let message = format!("The Job {} previewed {}: {changes}", run.name, run.goal.revision());
                self.event(Event::normal("StackPreviewed", &message));
                Some(message)
            }
            Ok(Some(Success::Destroyed)) => {
                self.status.outputs.clear();
                self.event(Event::normal(
                    "StackDestroyed",
                    format!("The Job {} destroyed the stack's resources", run.name),
                ));
                None
            }
            Err(fault) => {
                self.event(Event::warning(event_reason(fault.kind), &fault.message));
                Some(fault.message)
            }
        };
        self.record.updated = (has_updated == successful_commit.is_empty()).then_some(has_updated);
        self.status.last_update = Some(LastUpdate {
            state: if succeeded { "succeeded" } else { "failed" }.into(),
            last_attempted_commit: run.goal.commit.clone(),
            last_successful_commit: successful_commit,
            permalink: ending.permalink,
            last_resync_time: Some(stack.now),
            name: Some(run.name.clone()),
            r#type: Some(run.goal.operation.name().into()),
            generation: Some(run.goal.generation),
            reconcile_request: Some(run.goal.request.clone()).filter(|request| !request.is_empty()),
            message,
            failures: Some(self.record.end(run, succeeded, outdated, stack.now)),
        });
    }

    /// `reach` is that of a failure that no success came before.
    fn note_deployed(&mut self, run: &Run, succeeded: bool, reach: Option<Reach>) {
        let is_partial = reach == Some(Reach::Update) || reach == Some(Reach::Unknown) && run.updating;
        // It may have left resources, or never have touched a stack that is somebody else's.
        let is_doubtful = reach == Some(Reach::Unknown) && !matches!(self.record.deployed, Deployed::To(_));
        if run.project.is_some() && (succeeded || is_partial || is_doubtful || self.record.project.is_none()) {
            self.record.project.clone_from(&run.project);
        }
        if run.goal.operation == Operation::Up && (succeeded || is_partial) {
            self.record.deployed = run.target.clone().map_or(Deployed::Unknown, Deployed::To);
        } else if is_doubtful {
            self.record.deployed = Deployed::Unknown;
        }
    }

    /// Gives what is amiss, if anything is.
    fn updated(&mut self, run: &Run, outputs: Result<Map<String, Value>, String>) -> Option<String> {
        self.event(Event::normal("StackCreated", format!("The Job {} deployed {}", run.name, run.goal.revision())));
        let cause = outputs.map(|outputs| self.status.outputs = outputs).err()?;
        let message = format!("status.outputs lacks the outputs of the Job {}: {cause}", run.name);
        self.event(Event::warning("StackOutputRetrievalFailure", &message));
        Some(message)
    }

    pub fn finish(mut self, stack: &Stack, state: &State) -> Finalization<Value> {
        if let State::Stalled(trouble) = state {
            self.event(Event::warning(trouble.reasons().1, trouble.message()));
        }
        self.clean_up(stack);
        self.response.parent_patch = self.parent_patch(stack, state);
        let wait = |time: Timestamp| Duration::try_from(time.duration_since(stack.now)).unwrap_or_default();
        self.response.requeue_after = next_call(stack, state).map(wait);

        let Self { record, mut status, response } = self;
        status.observed_generation = Some(stack::generation(stack.object));
        status.observed_reconcile_request.clone_from(&stack.request);
        let health = conditions::set(&mut status, stack, state, &record);
        status.current_update = record.current.map(|run| CurrentUpdate {
            name: run.name,
            generation: run.goal.generation,
            commit: run.goal.commit,
            reconcile_request: run.goal.request,
        });
        let project = record.project.map(|project| ProjectInfo { name: project.name, runtime: project.runtime });
        status.project_info = project.or(status.project_info);
        let response = response.health(health).status(json!(status));
        if matches!(state, State::Released) {
            Finalization::done_after(response)
        } else {
            Finalization::pending(response)
        }
    }

    /// Old Jobs go, and the Secrets of runs that are over.
    fn clean_up(&mut self, stack: &Stack) {
        let is_over = |name: &&str| self.record.current.as_ref().is_none_or(|run| run.name != *name);
        let name = |child: &'_ Value| text(&child["metadata"]["name"]).to_owned();
        let mut jobs: Vec<_> =
            stack.children("Job").map(|job| (Run::of(job).map(|run| (run.started, run.number)), name(job))).collect();
        jobs.sort();
        let jobs =
            jobs.iter().rev().map(|(_, name)| name.as_str()).filter(is_over).skip(stack.config.job_history as usize);
        let secrets: Vec<_> = stack.children("Secret").map(name).collect();
        let secrets = secrets.iter().map(String::as_str).filter(is_over);
        let old =
            jobs.map(|name| named("batch/v1", "Job", name)).chain(secrets.map(|name| named("v1", "Secret", name)));
        self.response.objects.extend(old.map(Object::delete));
    }

    fn parent_patch(&self, stack: &Stack, state: &State) -> Option<Value> {
        let slot = match (state, &self.record.current) {
            (State::Queued(claim), _) => *claim,
            (_, Some(run)) if stack.config.max_concurrent_runs > 0 => {
                Some(after(after(run.started, stack.config.deadline_seconds), GRACE_SECONDS))
            }
            _ => None,
        };
        let wants_fresh = matches!(state, State::AwaitingPrerequisites(unmet) if unmet.only_too_old);
        let mut wanted = vec![
            ("annotations", RECORD, json!(json!(self.record).to_string())),
            ("labels", slots::LABEL, json!(slot.map(|time| time.as_second().to_string()))),
            ("labels", WANTS_FRESH, json!(wants_fresh.then_some("true"))),
        ];
        if stack.request != stack::request(stack.object) {
            wanted.push(("annotations", REQUEST, json!(stack.request)));
        }
        let mut patch = Value::Null;
        for (field, key, value) in wanted {
            if stack.object["metadata"][field][key] != value {
                patch["metadata"][field][key] = value;
            }
        }
        Some(patch).filter(|patch| !patch.is_null())
    }
}

fn named(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn event_reason(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::GitAuthentication => "StackGitAuthenticationFailure",
        FaultKind::Initialization | FaultKind::StackNotFound | FaultKind::Outdated => "StackInitializationFailure",
        FaultKind::Configuration => "StackConfigInvalid",
        FaultKind::Locked => "StackUpdateConflictDetected",
        FaultKind::Update => "StackUpdateFailure",
    }
}

/// Where no watch would cause one.
fn next_call(stack: &Stack, state: &State) -> Option<Timestamp> {
    match state {
        State::Ready(next) => *next,
        State::BackingOff(time) => Some(*time),
        State::Running { poll, .. } => poll.then(|| after(stack.now, LOG_POLL_SECONDS)),
        State::GivenUp | State::Released | State::AwaitingPrerequisites(_) | State::Stalled(Trouble::Spec(_)) => None,
        State::Queued(_) | State::Stalled(_) => Some(after(stack.now, RETRY_SECONDS)),
    }
}
