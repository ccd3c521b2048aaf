//! Takes the tasks of an attempt as far as they can go in one call.
//!
//! A task's record moves from absent, to handed to the host (no status), to written (a status, and
//! still Running), to Succeeded or Failed.

use std::collections::BTreeSet;
use std::time::Duration;

use argo_settings::names::DELETION_APPROVED;
use wasmop_sdk::{Effect, HealthState, Mode, Object, Outcome};

use super::approval;
use super::records::Records;
use super::task::{Task, Work};
use crate::api::{Phase, SyncPhase, TaskResult, TaskStatus};
use crate::app::App;
use crate::live::Lookup;
use crate::reply::Reply;
use crate::resource::{Key, Resource};

/// The host calls again after a write, but not if the write turned out to be needless.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
const MOST_FAILURES_SHOWN: usize = 5;

#[derive(Debug)]
pub enum Progress {
    /// Objects are being written, or a hook is running.
    Busy(String),
    /// Nothing of the attempt is running. It waits for health, a kind or an approval.
    Blocked(String),
    Succeeded,
    Failed(String),
}

struct Run<'a> {
    app: &'a App<'a>,
    records: Records<'a>,
    objects: Vec<Object>,
}

pub fn run(app: &App, tasks: &[Task], results: &mut Vec<TaskResult>, reply: &mut Reply) -> Progress {
    approval::forget(results);
    let progress = advance(app, tasks, results, reply);
    if results.iter().all(|result| result.phase != Phase::Failed) {
        approval::note(tasks, results);
    }
    progress
}

fn advance(app: &App, tasks: &[Task], results: &mut Vec<TaskResult>, reply: &mut Reply) -> Progress {
    // A pruned object that is gone has no task any more, nor has a namespace that someone else made.
    let planned: BTreeSet<_> = tasks.iter().map(|task| (task.phase, &task.key)).collect();
    for result in results.iter_mut().filter(|result| result.phase == Phase::Running) {
        if planned.contains(&(result.sync_phase, &result.key)) {
            continue;
        }
        if result.hook_type.is_none() {
            result.phase = Phase::Succeeded;
            result.status.get_or_insert(TaskStatus::Synced);
        } else if app.children.contains_key(&result.key) {
            // A chart may stop rendering a hook while it runs.
            return Progress::Busy(format!("waiting for completion of hook {}", result.key));
        } else {
            result.phase = Phase::Failed;
            result.message = "it is gone and no longer rendered, so its result is unknown".into();
        }
    }
    let (on_failure, ordinary): (Vec<_>, Vec<_>) = tasks.iter().partition(|task| task.phase == SyncPhase::SyncFail);
    let mut run = Run { app, records: Records::new(results), objects: Vec::new() };
    run.note_refusals(tasks);
    let mut progress = if run.records.has_failure() { None } else { run.waves(&ordinary) };
    if run.records.has_failure() {
        // Nothing new is written after a failure.
        let withheld: BTreeSet<_> = run.objects.drain(..).map(|object| object.manifest.key()).collect();
        run.records = run.records.retain(|record| record.phase != Phase::Running || !withheld.contains(&record.key));
        progress = run.wind_up(&ordinary, &on_failure);
    } else if app.context.previewing() {
        run.foresee(&ordinary);
    }
    if !run.objects.is_empty() {
        reply.call_again(LOOK_AGAIN);
    }
    reply.objects().append(&mut run.objects);
    match progress {
        Some(progress) => progress,
        None if run.records.has_failure() => Progress::Failed(failures(run.records.all())),
        None => Progress::Succeeded,
    }
}

pub fn failures(results: &[TaskResult]) -> String {
    let failed = results.iter().filter(|result| result.phase == Phase::Failed).take(MOST_FAILURES_SHOWN);
    failed.map(|result| format!("{}: {}", result.key, result.message)).collect::<Vec<_>>().join("; ")
}

impl<'a> Run<'a> {
    /// Nothing is stored of a result that the host refuses whole, so the records may be a wave behind what was refused.
    fn note_refusals(&mut self, tasks: &[Task]) {
        if self.records.all().is_empty() {
            return;
        }
        for task in tasks.iter().filter(|task| !matches!(task.work, Work::Share | Work::Spare(_))) {
            if self.records.of(task).is_none()
                && let Some(why) = self.refusal(task)
            {
                self.fail(task, why);
            }
        }
    }

    /// What the first unfinished wave waits for. None if all are finished, or one has failed.
    fn waves(&mut self, tasks: &[&Task]) -> Option<Progress> {
        let (spared, tasks): (Vec<&Task>, Vec<&Task>) =
            tasks.iter().partition(|task| matches!(task.work, Work::Spare(_)));
        spared.into_iter().for_each(|task| drop(self.step(task, false)));
        let mut waves = tasks.chunk_by(|a, b| (a.phase, a.wave) == (b.phase, b.wave)).peekable();
        while let Some(wave) = waves.next() {
            // A last wave without hooks is done once it is written.
            let gate = waves.peek().is_some() || wave.iter().any(|task| task.work == Work::Hook);
            let waits: Vec<_> = wave.iter().filter_map(|task| self.step(task, gate)).collect();
            if wave.iter().any(|task| task.phase != SyncPhase::SyncFail && self.records.is_in(task, Phase::Failed)) {
                return None;
            }
            if let Some(wait) = waits.into_iter().min_by_key(|wait| matches!(wait, Progress::Blocked(_))) {
                return Some(wait);
            }
        }
        None
    }

    /// Adds what the later waves would write, since a preview has no later call.
    fn foresee(&mut self, tasks: &[&Task]) {
        let mut listed: BTreeSet<_> = self.objects.iter().map(|object| object.manifest.key()).collect();
        for task in tasks {
            let live = task.live.found();
            let writes = match task.work {
                Work::Prune { approved } => approved && live.is_some_and(|live| !live.object.is_being_deleted()),
                Work::Apply { unchanged: false } | Work::Hook => !matches!(task.live, Lookup::Unserved),
                Work::Apply { unchanged: true } | Work::Share | Work::Spare(_) => false,
            };
            if writes && self.records.of(task).is_none() && listed.insert(task.key.clone()) {
                self.objects.push(match live {
                    Some(_) if task.afresh => self.app.object(Mode::Delete, task.object.manifest.reference()),
                    _ => task.object.clone(),
                });
            }
        }
    }

    /// After a failure, running hooks finish and then the SyncFail hooks run.
    fn wind_up(&mut self, ordinary: &[&Task], on_failure: &[&Task]) -> Option<Progress> {
        let running = |task: &&&Task| task.work == Work::Hook && self.records.is_in(task, Phase::Running);
        let running: Vec<_> = ordinary.iter().filter(running).collect();
        running.into_iter().find_map(|task| self.step(task, true)).or_else(|| self.waves(on_failure))
    }

    /// What the task waits for, if it is not finished.
    fn step(&mut self, task: &Task, gate: bool) -> Option<Progress> {
        let record = self.records.of(task).map(|record| &*record);
        let (handed_over, written) = (record.is_some(), record.is_some_and(|record| record.status.is_some()));
        if record.is_some_and(|record| record.phase != Phase::Running) {
            return None;
        }
        // The project, or the scope of a kind, may have changed since the preflight.
        let is_exempt =
            matches!(task.work, Work::Spare(_)) || (task.is_removal() && self.app.object.is_being_deleted());
        if !is_exempt && let Some(why) = self.app.forbids(&task.key) {
            return self.fail(task, &why);
        }
        // Of two Applications that make a Namespace at once, one is refused.
        if task.work == Work::Share {
            return self.settle(task, false, Some("unchanged"));
        }
        if let Some(why) = &task.awaits {
            return Some(Progress::Blocked(why.clone()));
        }
        // Also before it is recorded: the host writes no status when it refuses a whole result.
        if let Some(why) = self.refusal(task) {
            return self.fail(task, why);
        }
        let (key, live) = (&task.key, task.live.found());
        let last = self.app.outcomes.get(key).copied().filter(|_| handed_over);
        match task.work {
            Work::Spare(why) => {
                self.records.put(task.result(Some(TaskStatus::PruneSkipped), Phase::Succeeded, why));
                None
            }
            Work::Prune { approved } => self.prune(task, approved, gate),
            _ if written => self.settle(task, gate, None),
            Work::Apply { unchanged: true } if !handed_over => self.settle(task, gate, Some("unchanged")),
            _ if task.afresh && !handed_over && live.is_some() => {
                self.objects.push(self.app.object(Mode::Delete, task.object.manifest.reference()));
                Some(self.held(key).unwrap_or_else(|| Progress::Busy(format!("waiting for deletion of {key}"))))
            }
            _ => match last {
                Some(Outcome { effect: Effect::Applied | Effect::Unchanged, .. }) if live.is_some() => {
                    self.settle(task, gate, Some("serverside-applied"))
                }
                _ => {
                    self.records.put(task.result(None, Phase::Running, ""));
                    self.objects.push(task.object.clone());
                    Some(match last.filter(|last| last.effect == Effect::Waiting) {
                        Some(waiting) => Progress::Blocked(format!("waiting for {key}: {}", waiting.message)),
                        None => Progress::Busy("one or more tasks are running".into()),
                    })
                }
            },
        }
    }

    fn refusal(&self, task: &Task) -> Option<&'a str> {
        // An operation whose first result was refused whole begins anew, and a generated name ends in that time.
        let stem =
            |key: &Key| Key { name: key.name.trim_end_matches(|c: char| c.is_ascii_digit()).into(), ..key.clone() };
        let is_generated = task.work == Work::Hook && !task.object.manifest.text("/metadata/generateName").is_empty();
        let earlier = || self.app.outcomes.keys().find(|key| stem(key) == stem(&task.key));
        self.app.refusal(&task.key).or_else(|| self.app.refusal(is_generated.then(earlier)??))
    }

    fn prune(&mut self, task: &Task, approved: bool, gate: bool) -> Option<Progress> {
        let key = &task.key;
        if task.live.found().is_some_and(|live| live.object.is_being_deleted()) {
            self.records.put(task.result(
                Some(TaskStatus::Pruned),
                if gate { Phase::Running } else { Phase::Succeeded },
                "pruned",
            ));
            return gate.then(|| Progress::Blocked(format!("waiting for deletion of {key}")));
        }
        if !approved {
            let Key { namespace, name, .. } = self.app.object.key();
            let remedy = format!(
                "waiting for approval to delete {key}; run `wasmop action application/{name} approve -n {namespace}`, \
                 or set the annotation {DELETION_APPROVED} to the present time"
            );
            return Some(Progress::Blocked(remedy));
        }
        self.records.put(task.result(Some(TaskStatus::Pruned), Phase::Running, "pruned"));
        self.objects.push(task.object.clone());
        Some(self.held(key).unwrap_or_else(|| Progress::Busy("one or more tasks are running".into())))
    }

    /// The host's reason for not deleting an object yet, which says how to let it go.
    fn held(&self, key: &Key) -> Option<Progress> {
        let waiting = self.app.outcomes.get(key).filter(|outcome| outcome.effect == Effect::Waiting)?;
        Some(Progress::Blocked(format!("waiting for deletion of {key}: {}", waiting.message)))
    }

    /// The object is written, just now if there is a `message`. A later wave may need it healthy.
    fn settle(&mut self, task: &Task, gate: bool, message: Option<&str>) -> Option<Progress> {
        if let Some(message) = message {
            self.records.put(task.result(Some(TaskStatus::Synced), Phase::Running, message));
        }
        let Some(live) = task.live.found() else { return self.fail(task, "it was deleted before it finished") };
        if task.work == Work::Hook {
            return Some(Progress::Busy(format!("waiting for completion of hook {}", task.key)));
        }
        let health = if gate { live.assess(self.app) } else { None };
        match health.filter(|health| health.state != HealthState::Healthy) {
            Some(health) if health.state == HealthState::Degraded => self.fail(task, &health.message),
            Some(_) => Some(Progress::Blocked(format!("waiting for healthy state of {}", task.key))),
            None => {
                self.records.of(task)?.phase = Phase::Succeeded;
                None
            }
        }
    }

    fn fail(&mut self, task: &Task, why: &str) -> Option<Progress> {
        self.records.put(task.failure(why));
        None
    }
}
