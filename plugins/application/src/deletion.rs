//! Deleting an Application: PreDelete hooks, its objects from the highest wave down, PostDelete hooks.
//! Each part runs only if its finalizer is there. It is recorded like a sync, in `operationState`.

use argo_settings::names::{POST_DELETE_FINALIZER, PRE_DELETE_FINALIZER, RESOURCES_FINALIZER};
use jiff::Timestamp;
use serde_json::{Value, json};
use wasmop_sdk::{Context, Event, Finalization, Mode, Object, Parent, Propagation, Response, Result};

use crate::api::{ConditionType, Info, Operation, OperationState, Phase, ResourceStatus, Retry, SyncPhase, SyncResult};
use crate::app::{App, Unusable};
use crate::config::Config;
use crate::handover::Peers;
use crate::live::Live;
use crate::render;
use crate::reply::Reply;
use crate::resource::{Resource, Role, items};
use crate::sparing;
use crate::survey::{self, Survey};
use crate::sync::hooks;
use crate::sync::run::{self, Progress};
use crate::sync::task::{self, Task, Work};
use crate::trouble::Trouble;

const FOREGROUND: &str = "resources-finalizer.argocd.argoproj.io/foreground";
const BACKGROUND: &str = "resources-finalizer.argocd.argoproj.io/background";
const HOOKS: [(SyncPhase, &str); 2] =
    [(SyncPhase::PreDelete, PRE_DELETE_FINALIZER), (SyncPhase::PostDelete, POST_DELETE_FINALIZER)];

pub const FINALIZERS: [&str; 7] = [
    RESOURCES_FINALIZER,
    FOREGROUND,
    BACKGROUND,
    PRE_DELETE_FINALIZER,
    POST_DELETE_FINALIZER,
    "pre-delete-finalizer.argocd.argoproj.io/cleanup",
    "post-delete-finalizer.argocd.argoproj.io/cleanup",
];

/// Gives the Application the finalizer of each sort of delete hook that it has, and no other.
pub fn keep_hook_finalizers(app: &App, survey: &Survey, reply: &mut Reply) {
    let before: Vec<_> = finalizers(app.object).collect();
    let mut after = before.clone();
    for (phase, finalizer) in HOOKS {
        if !survey.hooks.iter().any(|hook| runs_in(&hook.body, phase)) {
            after.retain(|name| name.trim_end_matches("/cleanup") != finalizer);
        } else if !after.contains(&finalizer) {
            after.push(finalizer);
        }
    }
    if after != before {
        reply.patch_metadata("finalizers", json!(after));
    }
}

pub fn finalize(_: &Parent, context: &Context) -> Result<Finalization> {
    if context.orphaning() {
        return Ok(Finalization::done());
    }
    if crate::reconcile::is_skipped(context) {
        return Ok(Finalization::pending(Response::new()));
    }
    let config = Config::load(context)?;
    let mut reply = Reply::new(context);
    if let Some(action) = context.action() {
        crate::actions::take_in_deletion(action, &mut reply);
    }
    let done = match App::open(context, &config) {
        Ok(app) => delete(&app, &mut reply),
        Err(Unusable::Broken(trouble)) => Err(trouble),
        Err(Unusable::Nowhere(trouble)) => {
            reply.event(Event::warning("ResourceDeleted", format!("No object was deleted: {}", trouble.message)));
            Ok(true)
        }
    };
    let done = done.unwrap_or_else(|trouble| {
        let message = format!("{}. Mend that, or remove the finalizers to leave the objects", trouble.message);
        reply.trouble(&Trouble { condition: ConditionType::DeletionError, message, ..trouble });
        false
    });
    Ok(if done { Finalization::done_after(reply.finish()) } else { Finalization::pending(reply.finish()) })
}

fn delete(app: &App, reply: &mut Reply) -> Result<bool, Trouble> {
    let started = app.object.text("/metadata/deletionTimestamp").parse().unwrap_or(reply.now);
    let info = vec![Info { name: "Reason".into(), value: "The Application is being deleted".into() }];
    let operation = Operation { info, retry: Retry { limit: -1, ..Retry::default() }, ..Operation::default() };
    let earlier = reply.status.operation_state.take().filter(|state| state.operation == operation);
    let mut state = earlier.unwrap_or_else(|| OperationState::begin(operation, started));
    reply.set_operation(None);
    hooks::observe(app, &mut state);
    let done = advance(app, &mut state, reply);
    reply.status.operation_state = Some(state);
    app.assessor.report(reply);
    done
}

fn advance(app: &App, state: &mut OperationState, reply: &mut Reply) -> Result<bool, Trouble> {
    if let Some(due) = state.retry_at().filter(|due| reply.now < *due) {
        reply.condition(ConditionType::DeletionError, &state.message);
        reply.call_again_at(due);
        return Ok(false);
    }
    let (tasks, notices) = plan(app, state.started_at, reply)?;
    let results = &mut state.sync_result.get_or_insert_with(SyncResult::default).resources;
    if state.finished_at.take().is_some() {
        results.retain(|result| result.phase != Phase::Failed);
    }
    // An object that was deleted and has come back must go again.
    results.retain(|result| result.hook_type.is_some() || result.phase != Phase::Succeeded);
    // A hook that the sources or the finalizers no longer ask for holds up nothing.
    results.retain(|result| result.hook_type.is_none() || tasks.iter().any(|task| task.key == result.key));
    match run::run(app, &tasks, results, reply) {
        Progress::Busy(message) | Progress::Blocked(message) => state.message = message,
        Progress::Failed(message) => {
            (state.message, state.finished_at) = (message, Some(reply.now));
            state.retry_count = state.retry_count.saturating_add(1);
            reply.condition(ConditionType::DeletionError, &state.message);
            reply.call_again_at(state.retry_at().unwrap_or(reply.now));
        }
        Progress::Succeeded => match tasks.iter().find(|task| task.is_removal()) {
            Some(task) => state.message = format!("waiting for deletion of {}", task.key),
            None => {
                notices.into_iter().for_each(|notice| reply.event(Event::warning("DeletionHeld", notice)));
                reply.objects().extend(last_deletions(app, &tasks, state));
                return Ok(true);
            }
        },
    }
    Ok(false)
}

/// The tasks, and a notice for each object that stays for what is in it or for another Application.
fn plan<'a>(app: &App<'a>, started: Timestamp, reply: &Reply) -> Result<(Vec<Task<'a>>, Vec<String>), Trouble> {
    let phases: Vec<_> = HOOKS.iter().filter(|(_, name)| holds(app, name)).map(|(phase, _)| *phase).collect();
    let (mut tasks, mut notices) = (Vec::new(), Vec::new());
    // Only hooks need the sources, so a repository that is gone holds up no other deletion.
    if !phases.is_empty() {
        app.admit()?;
        let target = render::resolve(app, &app.spec.target(), false)?;
        tasks = hooks::tasks(app, &render::render(app, &target)?.manifests, &phases, &target, started)?;
        if let Some(why) = tasks.iter().find_map(|task| app.forbids(&task.key)) {
            return Err(Trouble::spec(why));
        }
    }
    if cascades(app) {
        let propagation = if holds(app, BACKGROUND) { Propagation::Background } else { Propagation::Foreground };
        let doomed = survey::tracked(app, &reply.before.resources, |key| tasks.iter().all(|task| task.key != *key))?;
        let (spared, mut doomed): (Vec<_>, Vec<_>) =
            doomed.into_iter().partition(|live| is_spared(app, live, &reply.before.resources));
        let mut staying: Vec<_> = spared.iter().map(|live| live.object.key()).collect();
        let is_store = |live: &Live| sparing::holds_data(&live.object) && !live.object.key().is_namespace();
        let peers = if doomed.iter().any(is_store) { Peers::of(app)? } else { Peers::none(app) };
        for key in doomed.iter().filter(|live| is_store(live)).map(|live| live.object.key()) {
            if let Some(name) = peers.listing(&key) {
                notices.push(sparing::notice(&key, &format!("the Application {name} has it in its sources")));
                staying.push(key);
            }
        }
        doomed.retain(|live| !staying.contains(&live.object.key()));
        let going: Vec<_> = doomed.iter().map(|live| live.object.key()).collect();
        for live in doomed {
            let key = live.object.key();
            if let Some(why) = app.inhabitant(&live.object, &staying, &going)? {
                notices.push(sparing::notice(&key, &why));
                continue;
            }
            let approved = !app.options().of(&live.object).is("Delete", "confirm") || task::is_approved(app, started);
            let task = Task::removal(app, Work::Prune { approved }, live, propagation);
            tasks.push(Task { wave: -task.wave, ..task });
        }
    }
    task::share_approvals(&mut tasks);
    task::sort(&mut tasks);
    Ok((tasks, notices))
}

/// The delete hooks themselves.
fn last_deletions(app: &App, tasks: &[Task], state: &OperationState) -> Vec<Object> {
    if !cascades(app) {
        return hooks::spent(app, state.results());
    }
    let goes = |live: &&Live| !sparing::holds_data(&live.object) && !is_spared(app, live, &[]);
    let hooks = tasks.iter().filter_map(|task| task.live.found()).filter(goes);
    let mut hooks: Vec<_> = hooks.map(|live| live.object.reference()).collect();
    hooks.sort_by_cached_key(Resource::key);
    hooks.dedup();
    hooks.into_iter().map(|hook| app.object(Mode::Delete, hook)).collect()
}

fn is_spared(app: &App, live: &Live, listed: &[ResourceStatus]) -> bool {
    let key = live.object.key();
    // One that left the sources while it was in use is no longer the Application's.
    let is_dropped_namespace = key.is_namespace() && listed.iter().all(|resource| resource.key() != key);
    // An Application of Applications may list itself, and would wait for its own end.
    let is_the_app = key == app.object.key() && live.object["metadata"]["uid"] == app.object["metadata"]["uid"];
    key.is_crd()
        || is_dropped_namespace
        || is_the_app
        || app.options().of(&live.object).is("Delete", "false")
        || sparing::is_kept_by_helm(&live.object)
}

fn cascades(app: &App) -> bool {
    [RESOURCES_FINALIZER, FOREGROUND, BACKGROUND].iter().any(|name| holds(app, name))
}

fn holds(app: &App, finalizer: &str) -> bool {
    finalizers(app.object).any(|name| name == finalizer)
}

fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["metadata"]["finalizers"]).filter_map(Value::as_str)
}

fn runs_in(hook: &Value, phase: SyncPhase) -> bool {
    matches!(hook.role(), Role::Hook(phases) if phases.contains(&phase))
}
