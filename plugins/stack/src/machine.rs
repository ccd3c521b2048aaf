//! The states of a Stack, and the step from one to the next.

use jiff::Timestamp;
use serde_json::Value;
use wasmop_sdk::{Context, Event, Finalization, Result};

use crate::job::{self, Manifests, needs};
use crate::prerequisites::{self, Unmet};
use crate::project::Project;
use crate::record::{Goal, Operation, Record, Run};
use crate::reply::Reply;
use crate::run::{self, Ending, Progress};
use crate::schedule::{self, Due, Policy};
use crate::slots::{self, Admission};
use crate::source::Source;
use crate::source::git::Repository;
use crate::spec::Spec;
use crate::stack::{self, Stack};
use crate::target::{Deployed, Target};
use crate::trouble::Trouble;
use crate::{actions, status::Status};

pub enum State {
    /// With the time of the next resync.
    Ready(Option<Timestamp>),
    AwaitingPrerequisites(Unmet),
    /// With the time until which it claims a slot, if it does.
    Queued(Option<Timestamp>),
    Running {
        message: String,
        /// No watch will tell when it changes.
        poll: bool,
    },
    BackingOff(Timestamp),
    GivenUp,
    Stalled(Trouble),
    /// It is deleted, and may go.
    Released,
}

pub fn step(context: &Context) -> Result<Finalization<Value>> {
    let mut stack = Stack::new(context)?;
    let mut record = Record::of(stack.object)?;
    record.recover(&stack);
    let refusal = actions::take(&mut stack, &mut record).err();
    let mut reply = Reply::new(&stack, record, refusal);
    let state = follow(&stack, &mut reply).unwrap_or_else(|| decide(&stack, &mut reply).unwrap_or_else(State::Stalled));
    Ok(reply.finish(&stack, &state))
}

/// None if there is no run, or it has just ended. Nothing but `cancel` interrupts one.
fn follow(stack: &Stack, reply: &mut Reply) -> Option<State> {
    let progress = run::observe(stack, reply.record.current.as_mut()?);
    let run = reply.record.current.clone()?;
    let ending: Ending = match progress {
        Ok(Progress::Ended(ending)) => ending,
        Ok(Progress::NoJob) => match remade(stack, reply, &run) {
            Some(manifests) => return Some(create(reply, &run, manifests)),
            None => run::gone(&run),
        },
        Ok(Progress::Going(message)) => return Some(go_on(stack, reply, &run, message, false)),
        Ok(Progress::Unread(message)) => return Some(go_on(stack, reply, &run, message, true)),
        Err(trouble) => return Some(go_on(stack, reply, &run, trouble.message().into(), true)),
    };
    reply.conclude(stack, run, ending);
    None
}

fn go_on(stack: &Stack, reply: &mut Reply, run: &Run, message: String, poll: bool) -> State {
    if is_asked_anew(stack) {
        // For the next run, which will not know that it was asked for.
        Spec::of(stack.object).and_then(|spec| Repository::of(stack, &spec)?.commit(stack, true)).ok();
    }
    reply.keep_or_stop(run);
    State::Running { message, poll }
}

/// The Job of a run that was noted just before a crash. If it has existed, the host will not make it again.
fn remade(stack: &Stack, reply: &Reply, run: &Run) -> Option<Manifests> {
    let spec = Spec::of(stack.object).ok().filter(|_| run.goal.generation == stack::generation(stack.object))?;
    let source = source(stack, &spec, run.goal.operation, &reply.record).ok()?;
    if source.revision().is_some_and(|revision| revision != run.goal.commit) {
        return None;
    }
    manifests(stack, &spec, &source, run, &reply.record).ok()
}

fn manifests(stack: &Stack, spec: &Spec, source: &Source, run: &Run, record: &Record) -> Result<Manifests, Trouble> {
    let manifests = job::manifests(stack, spec, source, run)?;
    manifests.submodules.check_none_is_missed(record.earlier_submodules().as_ref())?;
    Ok(manifests)
}

fn create(reply: &mut Reply, run: &Run, manifests: Manifests) -> State {
    reply.create(manifests);
    State::Running { message: run::at_work(run), poll: false }
}

/// What to do while nothing runs.
fn decide(stack: &Stack, reply: &mut Reply) -> Result<State, Trouble> {
    if stack.is_deleted() && (stack.context.orphaning() || !has_anything_to_destroy(stack, &reply.record)) {
        return Ok(State::Released);
    }
    let spec = Spec::of(stack.object)?;
    let operation = match (stack.is_deleted(), spec.preview) {
        (true, _) => Operation::Destroy,
        (false, true) => Operation::Preview,
        (false, false) => Operation::Up,
    };
    let source = source(stack, &spec, operation, &reply.record)?;
    let goal = goal(stack, operation, &source, &reply.record)?;
    // The original noted no digest.
    if let Some(last) = reply.record.last.as_mut().filter(|last| last.goal.digest.is_empty()) {
        last.goal.digest.clone_from(&goal.digest);
    }
    let last = reply.record.last.clone();
    let policy = Policy {
        resync_seconds: spec
            .continue_resync_on_commit_match
            .then(|| spec.resync_seconds(stack.config.minimum_resync_seconds)),
        longest_backoff_seconds: spec.retry_max_backoff_duration_seconds,
    };
    match (schedule::due(&goal, last.as_ref(), &policy, stack.now), &last) {
        (Due::Retry(time), _) => Ok(State::BackingOff(time)),
        (Due::GivenUp, _) => Ok(State::GivenUp),
        (Due::Reached(next), Some(last)) if !prerequisites::is_awaited(stack, last)? => {
            if operation == Operation::Up {
                take_over(stack, &mut reply.record, &spec, &source, goal);
            }
            Ok(State::Ready(next))
        }
        (Due::Now | Due::Reached(_), _) => start(stack, reply, &spec, &source, goal),
    }
}

fn goal(stack: &Stack, operation: Operation, source: &Source, record: &Record) -> Result<Goal, Trouble> {
    let commit = match (source, &record.last) {
        (Source::Git(repository), _) => repository.commit(stack, is_asked_anew(stack))?,
        (Source::Stub(_), Some(last)) => last.goal.commit.clone(),
        _ => source.revision().unwrap_or_default().into(),
    };
    let digest = if let Source::Program(program) = source { program.digest() } else { String::new() };
    Ok(Goal { operation, commit, digest, generation: stack::generation(stack.object), request: stack.request.clone() })
}

/// Notes what the original deployed. The source may be gone by the time that is destroyed.
fn take_over(stack: &Stack, record: &mut Record, spec: &Spec, source: &Source, goal: Goal) {
    if record.project.is_none() {
        record.project = project(stack, source, &goal, record).ok().flatten();
    }
    if record.deployed == Deployed::Unknown {
        let run = record.next_run(stack, goal, record.project.clone());
        let target = job::manifests(stack, spec, source, &run).and_then(|made| Target::of(stack, &made.job));
        record.deployed = target.map_or(Deployed::Unknown, Deployed::To);
    }
}

fn start(stack: &Stack, reply: &mut Reply, spec: &Spec, source: &Source, goal: Goal) -> Result<State, Trouble> {
    let project = project(stack, source, &goal, &reply.record)?;
    let mut run = reply.record.next_run(stack, goal, project);
    let manifests = manifests(stack, spec, source, &run, &reply.record)?;
    let is_update = run.goal.operation != Operation::Destroy;
    let target = Target::of(stack, &manifests.job)?;
    match run.goal.operation {
        Operation::Up => target.check_state_lasts()?,
        Operation::Preview => {}
        Operation::Destroy => {
            if reply.record.deployed == Deployed::Unknown && is_as_last_deployed(stack, &reply.record) {
                reply.record.deployed = Deployed::To(target.clone());
            }
            target.check_destroyable(stack, &reply.record.deployed)?;
        }
    }
    (run.target, run.secrets) = (Some(target), needs::secret_versions(stack, &manifests.job)?);
    if is_update && let Some(unmet) = prerequisites::unmet(stack, &spec.prerequisites)? {
        return Ok(State::AwaitingPrerequisites(unmet));
    }
    match slots::ask(stack)? {
        Admission::Full => return Ok(State::Queued(None)),
        Admission::ClaimedUntil(time) => return Ok(State::Queued(Some(time))),
        Admission::Granted => {}
    }
    let is_new = reply.record.last.as_ref().is_none_or(|last| last.goal.commit != run.goal.commit);
    if is_update && is_new && !run.goal.commit.is_empty() {
        reply.event(Event::normal("StackUpdateDetected", format!("New commit detected: {}", run.goal.commit)));
    }
    if run.goal.operation == Operation::Up {
        reply.record.submodules = stack.config.submodules.then(|| manifests.submodules.cloned());
    }
    reply.record.begin(run.clone());
    Ok(create(reply, &run, manifests))
}

/// From the bare fields, so that a Stack with a wrong spec can still be deleted.
fn has_anything_to_destroy(stack: &Stack, record: &Record) -> bool {
    let spec = &stack.object["spec"];
    let is_standing =
        record.last.as_ref().is_some_and(|last| last.goal.operation != Operation::Destroy || last.failures > 0);
    is_standing && record.deployed != Deployed::Nothing && spec["destroyOnFinalize"] == true && spec["preview"] != true
}

/// Whether a deleted Stack has the spec of a last run that succeeded. The deletion itself is one generation.
fn is_as_last_deployed(stack: &Stack, record: &Record) -> bool {
    let before_deletion = stack::generation(stack.object).saturating_sub(1);
    let update = record.last.as_ref().filter(|last| last.goal.operation == Operation::Up);
    update.is_some_and(|last| last.failures == 0 && last.goal.generation >= before_deletion)
}

fn source(stack: &Stack, spec: &Spec, operation: Operation, record: &Record) -> Result<Source, Trouble> {
    match known_project(stack, record) {
        Some(project) if operation == Operation::Destroy && !spec.run_program => Ok(Source::Stub(project)),
        _ => Source::of(stack, spec),
    }
}

fn known_project(stack: &Stack, record: &Record) -> Option<Project> {
    record.project.clone().or_else(|| {
        let info = Status::of(stack.object).project_info.filter(|info| !info.name.is_empty())?;
        Some(Project { name: info.name, runtime: info.runtime, backend: None })
    })
}

fn project(stack: &Stack, source: &Source, goal: &Goal, record: &Record) -> Result<Option<Project>, Trouble> {
    match source {
        Source::Git(repository) => repository.project(stack, &goal.commit),
        Source::Program(program) => Ok(Some(program.project.clone())),
        Source::Stub(project) => Ok(Some(project.clone())),
        // Until the run's log says otherwise. A backend that was refused must not hold up the run that corrects it.
        Source::Flux(_) | Source::Local(_) | Source::Workspace => Ok(known_project(stack, record)
            .filter(|_| goal.operation == Operation::Destroy || record.deployed != Deployed::Nothing)),
    }
}

/// Whoever edits a Stack or asks for a run may have pushed a moment before.
fn is_asked_anew(stack: &Stack) -> bool {
    let status = &stack.object["status"];
    status["observedGeneration"] != stack::generation(stack.object)
        || stack::text(&status["observedReconcileRequest"]) != stack.request
}
