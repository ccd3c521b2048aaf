//! Hooks: their tasks, their results and their deletion.

use jiff::Timestamp;
use serde_json::Value;
use wasmop_sdk::{Child, Health, HealthState, Mode, Object};

use super::task::{Task, Work};
use crate::api::{OperationState, Phase, SyncPhase, Target, TaskResult, TaskStatus};
use crate::app::App;
use crate::health::{self, Assessment};
use crate::live::Lookup;
use crate::render::Manifest;
use crate::reply::shortened;
use crate::resource::{HookDeletion, Resource, Role, items};
use crate::sparing::{holds_data, hook_goes};
use crate::trouble::Trouble;

/// One task for each hook and each of its phases that is among `phases`.
pub fn tasks<'a>(
    app: &App<'a>,
    hooks: &[Manifest],
    phases: &[SyncPhase],
    target: &Target,
    started: Timestamp,
) -> Result<Vec<Task<'a>>, Trouble> {
    let mut tasks: Vec<Task> = Vec::new();
    for hook in hooks {
        let Role::Hook(own) = hook.body.role() else { continue };
        for phase in own.into_iter().filter(|phase| phases.contains(phase)) {
            let mut body = hook.body.clone();
            if hook.key.name.is_empty() {
                let revision = target.revision_of(0).trim_start_matches("sha256:").chars().take(7);
                let revision: String = revision.map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
                let suffix = format!("{revision}-{phase:?}-{}", started.as_second()).to_lowercase();
                body["metadata"]["name"] = format!("{}{suffix}", body.text("/metadata/generateName")).into();
                app.tracking.mark(&mut body);
            }
            let key = body.key();
            if tasks.iter().any(|task| task.phase == phase && task.key == key) {
                return Err(Trouble::content(format!(
                    "two {phase:?} hooks would both be {key}; give each a generateName of its own"
                )));
            }
            let permitted = app.forbids(&key).is_none();
            let live = if permitted { app.look_up(body.text("/apiVersion"), &key)? } else { Lookup::Absent };
            let afresh = hook_goes(&body, HookDeletion::BeforeCreation)
                && !hook.stores_generated_values()
                && live.found().is_none_or(|live| live.may_be_remade(app));
            let is_shared = live.found().is_some_and(|live| live.namespace_keeper(app).is_some());
            let (work, hold) = (if is_shared { Work::Share } else { Work::Hook }, deletes_itself(&body));
            let mut object = app.object(Mode::Apply, body);
            object.options.hold = hold;
            tasks.push(Task { afresh, ..Task::new(work, object, live, phase) });
        }
    }
    Ok(tasks)
}

/// Records the results of the hooks that are running.
pub fn observe(app: &App, state: &mut OperationState) {
    for result in running(state) {
        if let Some(why) = app.refusal(&result.key).filter(|_| result.status.is_none()) {
            (result.status, result.phase, result.message) = (Some(TaskStatus::SyncFailed), Phase::Failed, why.into());
        } else if let Some(child) = app.children.get(&result.key) {
            result.status = Some(TaskStatus::Synced);
            let (phase, message) = outcome(app, child);
            result.phase = phase;
            result.message = shortened(&message);
        }
    }
}

/// Deletes the hooks that are still running.
pub fn abort(app: &App, state: &mut OperationState, objects: &mut Vec<Object>) {
    for result in running(state) {
        (result.phase, result.message) = (Phase::Failed, "terminated".into());
        let hook = app.children.get(&result.key).map(|child| &child.object);
        let stopped = hook.filter(|hook| !holds_data(hook) && !hook_goes(hook, HookDeletion::OnFailure));
        objects.extend(stopped.map(|hook| app.object(Mode::Delete, hook.reference())));
    }
}

/// The deletions that the hooks' policies ask for, once an attempt is over.
pub fn spent(app: &App, results: &[TaskResult]) -> Vec<Object> {
    let is_spent = |key, hook: &Value| {
        // A hook of several phases is judged by the last.
        match results.iter().rfind(|result| result.hook_type.is_some() && result.key == key).map(|result| result.phase)
        {
            Some(Phase::Succeeded) => hook_goes(hook, HookDeletion::OnSuccess),
            Some(Phase::Failed) => hook_goes(hook, HookDeletion::OnFailure),
            _ => false,
        }
    };
    let hooks = app.children.values().map(|child| &child.object).filter(|object| object.is_hook());
    let spent = hooks.filter(|hook| !hook.is_being_deleted() && is_spent(hook.key(), hook));
    spent.map(|hook| app.object(Mode::Delete, hook.reference())).collect()
}

fn running(state: &mut OperationState) -> impl Iterator<Item = &mut TaskResult> {
    let is_dry = state.is_dry_run();
    let results = state.sync_result.iter_mut().flat_map(|result| &mut result.resources);
    results.filter(move |result| !is_dry && result.hook_type.is_some() && result.phase == Phase::Running)
}

/// Such a hook is held with a finalizer, or it could be gone before its result is read.
fn deletes_itself(hook: &Value) -> bool {
    hook["spec"].get("ttlSecondsAfterFinished").is_some() || hook.key().is("argoproj.io", "Workflow")
}

/// As in Argo CD, a hook of a kind that has no health has succeeded once it exists.
fn outcome(app: &App, child: &Child) -> (Phase, String) {
    let object = &child.object;
    let health = match app.assessor.assess(object) {
        Assessment::Scripted(health) => health,
        Assessment::Pending(_) if !object.is_being_deleted() => return (Phase::Running, String::new()),
        Assessment::NoTool(why) if builtin_health(child).is_none() => return (Phase::Failed, why),
        _ => builtin_health(child),
    };
    match health {
        Some(Health { state: HealthState::Healthy, message }) => (Phase::Succeeded, message),
        Some(Health { state: HealthState::Degraded | HealthState::Unknown, message }) => (Phase::Failed, message),
        _ if object.is_being_deleted() => (Phase::Failed, "it was deleted without having succeeded".into()),
        Some(_) => (Phase::Running, String::new()),
        None => (Phase::Succeeded, String::new()),
    }
}

/// The host's health does not tell how a hook ended: whatever is being deleted is Progressing.
fn builtin_health(child: &Child) -> Option<Health> {
    let object = &child.object;
    if object.key().is("batch", "Job") {
        let mut conditions = items(&object["status"]["conditions"]).filter(|condition| condition["status"] == "True");
        return Some(
            match conditions.find(|condition| condition["type"] == "Complete" || condition["type"] == "Failed") {
                Some(end) if end["type"] == "Complete" => Health::new(HealthState::Healthy, end.text("/message")),
                Some(end) => Health::new(HealthState::Degraded, end.text("/message")),
                None => Health::new(HealthState::Progressing, ""),
            },
        );
    }
    if object.is_being_deleted() && object.text("/status/phase") == "Succeeded" {
        return Some(Health::new(HealthState::Healthy, ""));
    }
    health::by_rule(object, child.health.as_ref())
}
