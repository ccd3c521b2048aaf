//! The life of an operation.
//!
//! ```text
//! Idle ──automated──┐        ┌──────── Backoff <──┐ failed, with retries left
//!                   v        v                    │
//! Requested ─────> Attempting ────────────────────┴──> Idle: Succeeded, Failed or Error
//! ```
//!
//! `Aborted` ends it from anywhere, and a newer revision restarts one that is only waiting. The
//! host writes the status before any object, so after a crash the status says what was begun.

pub mod approval;
mod automated;
pub mod hooks;
mod last_sync;
mod namespace;
mod plan;
mod preflight;
mod proposal;
mod records;
pub mod run;
mod stage;
pub mod task;
mod turns;

use std::time::Duration;

use serde_json::Value;
use wasmop_sdk::Event;

pub use namespace::{is_managed as manages_namespace, is_stale as namespace_is_stale};
pub use proposal::propose;

use crate::api::TaskStatus;
use crate::api::{self, ConditionType, Deployment, Operation, OperationState, Phase, Status, SyncRequest, SyncResult};
use crate::app::App;
use crate::reply::{Reply, shortened};
use crate::resource::Resource;
use crate::survey::Survey;
use crate::trouble::Trouble;
use crate::{render, status_size, windows};
use run::Progress;
use stage::Stage;

const DEFAULT_HISTORY: usize = 10;
pub const TERMINATED: &str = "Operation terminated";

/// The survey of the spec's own revision, which an operation need not share.
type Current<'a> = Result<&'a Survey<'a>, &'a Trouble>;

/// A sync that a person asks for starts from the newest revision, not the last poll's.
pub fn is_starting(app: &App, by_action: Option<&Operation>, status: &Status) -> bool {
    by_action.is_some() || matches!(Stage::of(app.object, status), Stage::Requested(_))
}

pub fn advance(app: &App, by_action: Option<Operation>, current: Current, reply: &mut Reply) {
    match (by_action, Stage::of(app.object, &reply.status)) {
        (Some(operation), _) => {
            reply.set_operation(Some(&operation));
            attempt(app, begin(operation, reply), current, reply);
        }
        (None, Stage::Idle) => {
            if let Some(operation) = current.ok().and_then(|survey| automated::decide(app, survey, reply)) {
                if let Some(hold) = windows::hold(app, &operation, None, reply.now) {
                    hold.report(reply);
                } else {
                    reply.set_operation(Some(&operation));
                    attempt(app, begin(operation, reply), current, reply);
                }
            }
        }
        (None, Stage::Requested(Ok(operation))) => attempt(app, begin(operation, reply), current, reply),
        (None, Stage::Requested(Err(why))) => reject(Operation::default(), &why, reply),
        (None, Stage::Attempting(state)) => attempt(app, state, current, reply),
        (None, Stage::Backoff(mut state)) if state.retry_at() <= Some(reply.now) => {
            state.finished_at = None;
            state.sync_result.iter_mut().for_each(|result| result.resources.clear());
            attempt(app, state, current, reply);
        }
        (None, Stage::Backoff(state)) => wait(app, state, current, reply),
        (None, Stage::Aborted { mut state, replaced }) => {
            hooks::abort(app, &mut state, reply.objects());
            // The action `terminate` has added who asked.
            let message = if state.message.starts_with(TERMINATED) { state.message.clone() } else { TERMINATED.into() };
            finish(state, Phase::Failed, &message, reply);
            if replaced {
                reply.keep_operation();
            }
        }
    }
    let spent = reply.status.operation_state.iter().filter(|state| state.finished_at.is_some() && !state.is_dry_run());
    let spent: Vec<_> = spent.flat_map(|state| hooks::spent(app, state.results())).collect();
    reply.objects().extend(spent);
}

/// Gives a failure its condition, unless a retry or automation already has.
pub fn report_failure(reply: &mut Reply) {
    let status = &reply.status;
    if status.conditions.iter().all(|condition| condition.kind != ConditionType::SyncError)
        && let Some(why) = status.operation_state.as_ref().and_then(|state| last_sync::failure(state, &status.sync))
    {
        reply.condition(ConditionType::SyncError, &why);
    }
}

/// Ends any operation of an Application that cannot be served, unless the trouble may pass.
pub fn halt(parent: &Value, trouble: &Trouble, reply: &mut Reply) {
    match Stage::of(parent, &reply.status) {
        _ if trouble.transient => {}
        Stage::Idle => {}
        Stage::Requested(operation) => reject(operation.unwrap_or_default(), &trouble.message, reply),
        Stage::Attempting(state) | Stage::Backoff(state) | Stage::Aborted { state, .. } => {
            finish(state, Phase::Error, &trouble.message, reply);
        }
    }
}

fn begin(operation: Operation, reply: &mut Reply) -> OperationState {
    let automated = if operation.initiated_by.automated { "automated " } else { "" };
    let revision = operation.sync.as_ref().map(|sync| sync.target.describe()).filter(|revision| !revision.is_empty());
    let to = revision.map(|revision| format!(" to {revision}")).unwrap_or_default();
    let state = OperationState::begin(operation, reply.now);
    let what = if state.is_dry_run() { "dry run of a sync" } else { "sync" };
    reply.event(Event::normal("OperationStarted", format!("Initiated {automated}{what}{to}")));
    state
}

fn reject(operation: Operation, why: &str, reply: &mut Reply) {
    finish(OperationState::begin(operation, reply.now), Phase::Error, why, reply);
}

fn attempt(app: &App, mut state: OperationState, current: Current, reply: &mut Reply) {
    let request = match state.operation.check() {
        Ok(request) => request.clone(),
        Err(why) => return finish(state, Phase::Error, &why, reply),
    };
    // Before anything that can fail: a hook that is being deleted is seen only once.
    hooks::observe(app, &mut state);
    if let Some(hold) = windows::hold(app, &state.operation, Some(state.started_at), reply.now) {
        hold.report(reply);
        state.message = shortened(&hold.message);
        return if state.results().is_empty() { wait(app, state, current, reply) } else { store(state, reply) };
    }
    match step(app, &request, &mut state, current, reply) {
        Ok(Progress::Succeeded) => succeed(app, &request, state, reply),
        Ok(Progress::Failed(why)) => fail(app, state, Phase::Failed, &why, current, reply),
        Ok(Progress::Blocked(message)) => wait(app, OperationState { message, ..state }, current, reply),
        Ok(Progress::Busy(message)) => store(OperationState { message, ..state }, reply),
        // Starting again would run the hooks twice.
        Err(trouble) if trouble.transient && !state.results().is_empty() => {
            reply.trouble(&trouble);
            store(OperationState { message: shortened(&trouble.message), ..state }, reply);
        }
        // No retry mends a misspelt selection.
        Err(trouble) if trouble.condition == ConditionType::InvalidSpecError && is_hand_picked(&state) => {
            finish(state, Phase::Error, &trouble.message, reply);
        }
        Err(trouble) => fail(app, state, Phase::Error, &trouble.message, current, reply),
    }
}

fn step(
    app: &App,
    request: &SyncRequest,
    state: &mut OperationState,
    current: Current,
    reply: &mut Reply,
) -> Result<Progress, Trouble> {
    app.admit()?;
    // What an earlier attempt has pruned is no longer there to be selected.
    let checks_selection = is_hand_picked(state) && (state.retry_count == 0 || !request.prune);
    let result = match &mut state.sync_result {
        Some(result) => result,
        None => {
            state.sync_result.insert(SyncResult { target: resolve(app, request, current)?, ..SyncResult::default() })
        }
    };
    let own;
    let survey = match current {
        Ok(survey) if survey.target == result.target && request.manifests.is_empty() && !survey.may_generate() => {
            survey
        }
        _ => {
            let given = (!request.manifests.is_empty()).then(|| render::given(app, &request.manifests));
            let rendered =
                given.unwrap_or_else(|| render::render_for_sync(app, &result.target, Some(state.started_at)))?;
            own = Survey::take(app, result.target.clone(), rendered, &reply.before.resources)?;
            &own
        }
    };
    result.managed_namespace_metadata.clone_from(&app.spec.sync_policy.managed_namespace_metadata);
    let mut tasks = plan::plan(app, request, survey, state.started_at)?;
    approval::spare_unconfirmed(&state.operation, &mut tasks);
    turns::note_waits(app, &result.target, &mut tasks)?;
    if result.resources.is_empty() {
        if checks_selection {
            check_selection(request, survey)?;
        }
        result.resources = preflight::check(app, request, survey, &tasks)?;
        if !result.resources.is_empty() {
            return Ok(Progress::Failed(format!("some objects are not valid: {}", run::failures(&result.resources))));
        }
    }
    if request.dry_run {
        result.resources = tasks.iter().map(task::Task::rehearsal).collect();
    }
    let mut results = std::mem::take(&mut result.resources);
    if results.is_empty() || request.dry_run {
        let records = tasks.iter().map(|task| task.result(Some(TaskStatus::Synced), Phase::Succeeded, ""));
        if let Err(why) = status_size::check(app.object, state, records.collect()) {
            return Ok(Progress::Failed(why));
        }
    }
    let progress = if request.dry_run { Progress::Succeeded } else { run::run(app, &tasks, &mut results, reply) };
    state.sync_result.get_or_insert_default().resources = results;
    Ok(progress)
}

fn is_hand_picked(state: &OperationState) -> bool {
    !state.operation.initiated_by.automated && state.operation.sync.as_ref().is_some_and(SyncRequest::is_partial)
}

fn check_selection(request: &SyncRequest, survey: &Survey) -> Result<(), Trouble> {
    let rendered = survey.items.iter().map(|item| item.manifest.key.clone());
    let dropped = survey.extras.iter().chain(&survey.untouched).map(|live| live.object.key());
    let keys: Vec<_> = rendered.chain(dropped).collect();
    match request.resources.iter().enumerate().find(|(_, chosen)| !keys.iter().any(|key| chosen.names(key))) {
        None => Ok(()),
        Some((index, chosen)) => Err(Trouble::spec(format!(
            "operation.sync.resources[{index}]: the Application has no {} {} in the group {:?}; copy the group, kind, \
             namespace and name from status.resources, and leave hooks out",
            chosen.kind, chosen.name, chosen.group
        ))),
    }
}

/// The operation's sources and revisions, with the spec's for what it leaves out.
fn resolve(app: &App, request: &SyncRequest, current: Current) -> Result<api::Target, Trouble> {
    let mut wanted = request.target.clone();
    if wanted.all_sources().is_empty() {
        let spec = app.spec.target();
        (wanted.source, wanted.sources) = (spec.source, spec.sources);
    }
    match current {
        Ok(survey) if wanted == survey.target || wanted == app.spec.target() => Ok(survey.target.clone()),
        _ => render::resolve(app, &wanted, true),
    }
}

/// Nothing of the operation is running, so a newer revision may take its place: it may be the fix.
fn wait(app: &App, state: OperationState, current: Current, reply: &mut Reply) {
    if let Some(successor) = current.ok().and_then(|survey| automated::successor(app, survey, &state)) {
        reply.set_operation(Some(&successor));
        let state = begin(successor, reply);
        record(state, reply);
        // It starts in the next call, when the last pass's outcomes are no longer the old operation's.
        return reply.call_again(Duration::ZERO);
    }
    state.retry_at().into_iter().for_each(|time| reply.call_again_at(time));
    store(state, reply);
}

fn store(state: OperationState, reply: &mut Reply) {
    if state.retry_count > 0 {
        let earlier = reply.before.conditions.iter().find(|condition| condition.kind == ConditionType::SyncError);
        let cause = earlier.filter(|_| state.finished_at.is_none()).map_or(&state.message, |earlier| &earlier.message);
        reply.condition(ConditionType::SyncError, &cause.clone());
    }
    record(state, reply);
}

fn record(mut state: OperationState, reply: &mut Reply) {
    last_sync::carry(reply.before.operation_state.as_ref(), &mut state);
    reply.status.operation_state = Some(state);
}

fn fail(app: &App, mut state: OperationState, phase: Phase, why: &str, current: Current, reply: &mut Reply) {
    // A dry run that waited for a retry would keep automation waiting too.
    if state.is_dry_run() || !state.operation.retry.allows(state.retry_count) {
        let retried =
            if state.retry_count > 0 { format!(" (retried {} times)", state.retry_count) } else { String::new() };
        return finish(state, phase, &format!("{why}{retried}"), reply);
    }
    state.retry_count = state.retry_count.saturating_add(1);
    state.finished_at = Some(reply.now);
    let due = state.retry_at().unwrap_or(reply.now);
    state.message = format!("{}. Retrying attempt #{} at {due}.", shortened(why), state.retry_count);
    wait(app, state, current, reply);
}

fn succeed(app: &App, request: &SyncRequest, state: OperationState, reply: &mut Reply) {
    if let Some(result) = state.sync_result.as_ref().filter(|_| !request.dry_run && !request.is_partial()) {
        let history = &mut reply.status.history;
        history.push(Deployment {
            id: history.last().map_or(0, |last| last.id.saturating_add(1)),
            target: result.target.clone(),
            deploy_started_at: Some(state.started_at),
            deployed_at: reply.now,
            initiated_by: state.operation.initiated_by.clone(),
        });
        let limit = app.spec.revision_history_limit.map_or(DEFAULT_HISTORY, |limit| limit as usize);
        history.drain(..history.len().saturating_sub(limit));
    }
    let message = if request.dry_run {
        "the dry run found no fault, and nothing was changed"
    } else {
        "successfully synced (all tasks run)"
    };
    finish(state, Phase::Succeeded, message, reply);
}

fn finish(mut state: OperationState, phase: Phase, message: &str, reply: &mut Reply) {
    if let Some(result) = &mut state.sync_result {
        approval::forget(&mut result.resources);
    }
    let to = state.sync_result.as_ref().map(|result| format!(" to {}", result.target.describe())).unwrap_or_default();
    let message = shortened(message);
    let what = if state.is_dry_run() { "Dry run of a sync" } else { "Sync operation" };
    reply.event(match phase {
        Phase::Succeeded if state.is_dry_run() => {
            Event::normal("OperationCompleted", format!("{what}{to} found no fault"))
        }
        Phase::Succeeded => Event::normal("OperationCompleted", format!("{what}{to} succeeded")),
        _ => Event::warning("OperationCompleted", format!("{what}{to} failed: {message}")),
    });
    record(OperationState { phase, message, finished_at: Some(reply.now), ..state }, reply);
    reply.set_operation(None);
    // Automation has not looked at this call's survey.
    reply.call_again(Duration::ZERO);
}
