//! One call: it starts a run, takes one further, or leaves the parent at rest.

use std::rc::Rc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmop_sdk::{Context, Event, Failure, Finalization, Level, Response, Result};
use watches::Environment;

use crate::cluster::{Cluster, Halt, Journal, edited_status, now};
use crate::objects::{Id, digest};
use crate::project::Project;
use crate::report::{Progress, RUNNING, Report};
use crate::rest::{Next, Rest, Streak};
use crate::runner::{Exit, Runner};
use crate::settings::Settings;
use crate::world::World;

const PERIOD_ANNOTATIONS: [&str; 2] =
    ["ansible.sdk.operatorframework.io/reconcile-period", "ansible.operator-sdk/reconcile-period"];
/// The host's limit for one call.
const MAX_EVENTS: usize = 20;
/// The host calls when a write that it holds up can go ahead, so this is only for what it cannot watch.
const HELD_UP_POLL: Duration = Duration::from_secs(30);

/// What one call leaves for the next. Losing it only starts a new run, as a restart of operator-sdk's operator does.
#[derive(Serialize, Deserialize)]
enum Memo {
    Running(Journal, Streak),
    Resting(Rest),
}

pub struct Pass<'a> {
    pub context: &'a Context,
    pub project: Rc<Project>,
    pub settings: Settings,
    pub environment: Environment,
}

/// The tasks have been run as far as they can be.
struct Attempt {
    world: Rc<World>,
    runner: Runner,
    outcome: Result<(), Exit>,
}

impl Pass<'_> {
    pub fn run(&self) -> Result<Finalization> {
        let (context, parent) = (self.context, self.context.parent_json());
        if let Some(cause) = context.unobserved() {
            return Err(with_memo(Failure::transient(cause), context.memo().map(Into::into)));
        }
        let period = match self.period() {
            Ok(period) => period,
            Err(message) => return self.answer(&report(Progress::Failed(message)), None, None),
        };
        let is_deleted = |parent: &Value| parent["metadata"]["deletionTimestamp"].is_string();
        let (streak, carried) = match context.memo().and_then(|memo| serde_json::from_str(memo).ok()) {
            _ if context.previewing() => return self.preview(self.attempt(self.journal(Vec::new()), true), period),
            Some(Memo::Running(journal, streak)) if is_deleted(&journal.parent) == is_deleted(parent) => {
                return self.conclude(self.attempt(journal, false), streak, period, true);
            }
            Some(Memo::Resting(rest)) => {
                match rest.next(&Cluster::new(context, self.journal(Vec::new()), false), now(context)) {
                    Next::Run(streak) => (streak, rest.carried),
                    Next::Stay(requeue) => return self.answer(&rest.report, requeue, context.memo().map(Into::into)),
                }
            }
            _ => Default::default(),
        };
        let attempt = self.attempt(self.journal(carried.clone()), false);
        // Tasks may undo each other's writes, as when one sets a field that a later one overrides.
        let is_known = parent["status"]["observedGeneration"] == parent["metadata"]["generation"];
        if is_known && !attempt.world.cluster.borrow().is_settled() {
            let preview = self.attempt(self.journal(carried), true);
            if preview.outcome.is_ok() && preview.world.cluster.borrow().changes_nothing() {
                preview.world.cluster.borrow_mut().staged.clear();
                return self.conclude(preview, streak, period, false);
            }
        }
        self.conclude(attempt, streak, period, false)
    }

    fn period(&self) -> Result<Option<Duration>, String> {
        let annotations = &self.context.parent_json()["metadata"]["annotations"];
        let Some((key, text)) = PERIOD_ANNOTATIONS.iter().find_map(|key| Some((key, annotations[key].as_str()?)))
        else {
            return Ok(self.settings.watch.reconcile_period);
        };
        let period = watches::parse_duration(text).map_err(|error| format!("the annotation {key}: {error}"))?;
        Ok(Some(period).filter(|period| !period.is_zero()))
    }

    fn journal(&self, carried: Vec<u64>) -> Journal {
        Journal::new(self.context.parent_json(), self.context.random_bytes(32), now(self.context), carried)
    }

    fn attempt(&self, journal: Journal, is_preview: bool) -> Attempt {
        let program = self.settings.finalizer_for(&journal.parent).map_or(&self.settings.program, |own| &own.program);
        let cluster = Cluster::new(self.context, journal, is_preview);
        let world = Rc::new(World::new(self.project.clone(), cluster, self.environment.clone()));
        let mut runner = Runner::new(world.clone(), &self.settings);
        let outcome = runner.run(program);
        Attempt { world, runner, outcome }
    }

    /// Returns the writes of all the tasks. One that needs what only a real write gives ends it early.
    fn preview(&self, attempt: Attempt, period: Option<Duration>) -> Result<Finalization> {
        let mut cluster = attempt.world.cluster.borrow_mut();
        let mut report = attempt.report(&cluster);
        if let Progress::Failed(message) = &report.progress
            && !cluster.staged.is_empty()
        {
            self.context.log(Level::Warn, &format!("the preview ends early, at {message}"), &[]);
            report.progress = Progress::Running(RUNNING.into());
        }
        report.children.retain(|id| cluster.staged.iter().all(|staged| !staged.id.is(id)));
        let mut answer = self.answer(&report, period, None)?;
        let (objects, parent_patch) = cluster.take_writes();
        answer.response.objects.splice(..0, objects);
        answer.response.parent_patch = parent_patch;
        Ok(answer)
    }

    fn conclude(
        &self,
        attempt: Attempt,
        streak: Streak,
        period: Option<Duration>,
        is_resumed: bool,
    ) -> Result<Finalization> {
        let (context, mut cluster) = (self.context, attempt.world.cluster.borrow_mut());
        let mut report = attempt.report(&cluster);
        // What an earlier pass has read is not read again. But the host must know a Secret to mask it.
        for seen in cluster.journal.seen.iter().filter(|seen| is_resumed && seen.query.kind == "Secret") {
            cluster.see_again(seen);
        }
        let is_outdated = digest(context.parent_json()) != cluster.journal.parent_digest;
        let (why, requeue) = match (cluster.staged.first().map(|first| first.held_up.clone()), cluster.halt.take()) {
            (Some(None), _) | (None, Some(Halt::Write)) => (RUNNING.into(), Duration::ZERO),
            (Some(Some(why)), _) => (why, HELD_UP_POLL),
            (None, Some(Halt::Wait { why, retry })) => (why, retry),
            (None, Some(Halt::Outage(cause))) => {
                let failure = Failure::transient(format!("{}: {cause}", cluster.task));
                return Err(with_memo(failure, memo(Memo::Running(self.take_journal(&mut cluster), streak))));
            }
            (None, None) if is_outdated => (RUNNING.into(), HELD_UP_POLL),
            (None, None) => return self.finish(&attempt, &cluster, report, streak, period, is_resumed),
        };
        // A run goes on with the parent that it began with, but it does not keep an edit waiting.
        if is_outdated && !requeue.is_zero() {
            report.progress = Progress::Running(RUNNING.into());
            let carried = if attempt.outcome.is_ok() { Vec::new() } else { cluster.unheeded.clone() };
            let rest = Rest::after(&cluster, report.clone(), carried, streak, Some(Duration::ZERO), now(context));
            return self.answer(&report, Some(Duration::ZERO), memo(Memo::Resting(rest)));
        }
        report.progress = Progress::Running(why);
        let (objects, parent_patch) = cluster.take_writes();
        let mut answer =
            self.answer(&report, Some(requeue), memo(Memo::Running(self.take_journal(&mut cluster), streak)))?;
        answer.response.sequential = objects.len() > 1;
        answer.response.objects = objects;
        answer.response.parent_patch = parent_patch;
        answer.response.events = attempt.events();
        Ok(answer)
    }

    fn finish(
        &self,
        attempt: &Attempt,
        cluster: &Cluster,
        report: Report,
        streak: Streak,
        period: Option<Duration>,
        is_resumed: bool,
    ) -> Result<Finalization> {
        let (context, parent) = (self.context, self.context.parent_json());
        for line in &attempt.runner.log {
            context.log(Level::Info, line, &[]);
        }
        let period = attempt.runner.requeue.as_ref().map(|(delay, _)| *delay).or(period);
        let edits_status = edited_status(parent, &report.status_edits) != edited_status(parent, &[]);
        let is_quiet = !is_resumed && !edits_status && !matches!(report.progress, Progress::Failed(_));
        let is_cut_short =
            matches!(attempt.outcome, Err(Exit::Requeued)) || cluster.has_timed_out && attempt.outcome.is_err();
        let carried = if is_cut_short { cluster.unheeded.clone() } else { Vec::new() };
        let needs_rest = !is_quiet || !carried.is_empty();
        let rest = needs_rest.then(|| Rest::after(cluster, report.clone(), carried, streak, period, now(context)));
        match self.answer(&report, period, rest.map(Memo::Resting).and_then(memo)) {
            Ok(mut answer) => {
                answer.response.events = attempt.events();
                Ok(answer)
            }
            Err(failure) => Err(attempt.events().into_iter().fold(failure, Failure::event)),
        }
    }

    fn take_journal(&self, cluster: &mut Cluster) -> Journal {
        std::mem::replace(&mut cluster.journal, Journal::new(&Value::Null, Vec::new(), 0, Vec::new()))
    }

    fn answer(&self, report: &Report, requeue: Option<Duration>, memo: Option<String>) -> Result<Finalization> {
        let mut response: Response = match report.response(self.context, self.settings.manages_status, requeue) {
            Ok(response) => response,
            Err(failure) => return Err(with_memo(failure, memo)),
        };
        response.memo = memo;
        let is_done = matches!(report.progress, Progress::Succeeded) && !report.is_requeued;
        Ok(if is_done { Finalization::done_after(response) } else { Finalization::pending(response) })
    }
}

impl Attempt {
    fn report(&self, cluster: &Cluster) -> Report {
        let progress = match (&self.outcome, &self.runner.requeue) {
            (Ok(()) | Err(Exit::EndOfPlay | Exit::EndOfRole), _) => Progress::Succeeded,
            (Err(Exit::Failed(failed)), _) => Progress::Failed(failed.message.clone()),
            (Err(Exit::Invalid(message)), _) => Progress::Failed(message.clone()),
            (Err(Exit::Requeued), Some((_, task))) => Progress::Running(format!("{task} has asked for a later run")),
            (Err(Exit::Halted | Exit::Requeued), _) => Progress::Running(RUNNING.into()),
        };
        let mut children: Vec<Id> = Vec::new();
        for id in cluster.defined.iter().filter(|id| cluster.is_child(id)) {
            if children.iter().all(|listed| !listed.is(id)) {
                children.push(id.clone());
            }
        }
        let status_edits = cluster.status_edits.clone();
        Report {
            progress,
            status_edits,
            tally: self.runner.tally,
            children,
            is_requeued: self.runner.requeue.is_some(),
        }
    }

    fn events(&self) -> Vec<Event> {
        let events = &self.runner.events;
        events[events.len().saturating_sub(MAX_EVENTS)..].to_vec()
    }
}

fn report(progress: Progress) -> Report {
    Report { progress, status_edits: Vec::new(), tally: Default::default(), children: Vec::new(), is_requeued: false }
}

fn memo(memo: Memo) -> Option<String> {
    serde_json::to_string(&memo).ok()
}

fn with_memo(mut failure: Failure, memo: Option<String>) -> Failure {
    failure.memo = memo.map(Into::into);
    failure
}
