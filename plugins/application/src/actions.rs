//! What `wasmop action` can ask of an Application.

mod declarations;
mod selection;

use argo_settings::names::DELETION_APPROVED;
use serde::Deserialize;
use serde_json::json;
use wasmop_sdk::{Action, Event};

pub use declarations::{declarations, history, operations};

use crate::api::{self, Info, Initiator, Operation, Phase, Status, Strategy, StrategyOptions, SyncRequest, Target};
use crate::app::App;
use crate::reply::Reply;
use crate::sync::approval;

/// The name in `operation.info` of the action's ID, by which `--wait` knows its own operation.
const REQUEST: &str = "Request";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Arguments {
    prune: bool,
    dry_run: bool,
    revision: String,
    resources: String,
    deletions: Option<String>,
    id: Option<i64>,
}

/// The operation that the pending action asks for, unless it is refused or starts none.
pub fn take(app: &App, reply: &mut Reply) -> Option<Operation> {
    let action = app.context.action()?;
    let taken = match action.name.as_str() {
        "refresh" => Ok(None),
        "terminate" => terminate(action, reply).map(|()| None),
        "approve" => approve(action, reply).map(|()| None),
        _ => operation(app, action, &reply.status).map(Some),
    };
    taken.unwrap_or_else(|why| {
        reply.refuse_action(why);
        None
    })
}

/// For an Application that is being deleted.
pub fn take_in_deletion(action: &Action, reply: &mut Reply) {
    let taken =
        if action.name == "approve" { approve(action, reply) } else { Err("the Application is being deleted".into()) };
    if let Err(why) = taken {
        reply.refuse_action(why);
    }
}

fn user(action: &Action) -> &str {
    if action.user.is_empty() { "wasmop action" } else { &action.user }
}

fn terminate(action: &Action, reply: &mut Reply) -> Result<(), String> {
    let state = reply.status.operation_state.as_mut().filter(|state| !state.is_over());
    let state = state.ok_or("no operation is in progress")?;
    (state.phase, state.message) = (Phase::Terminating, format!("{} by {}", crate::sync::TERMINATED, user(action)));
    Ok(())
}

fn approve(action: &Action, reply: &mut Reply) -> Result<(), String> {
    let state = reply.status.operation_state.as_ref().filter(|state| approval::is_awaited(state));
    // Not the present time, which would also approve an operation that takes this one's place within the second.
    let started = state.ok_or("no deletion is waiting for approval")?.started_at;
    reply.patch_metadata("annotations", json!({DELETION_APPROVED: started}));
    reply.event(Event::normal("DeletionApproved", format!("Deletion approved by {}", user(action))));
    Ok(())
}

fn operation(app: &App, action: &Action, status: &Status) -> Result<Operation, String> {
    let arguments: Arguments = api::parse("arguments", &action.arguments.clone().into())?;
    app.admit().map_err(|trouble| trouble.message)?;
    let mut request = match action.name.as_str() {
        "sync" => sync(app, &arguments, status)?,
        "rollback" => rollback(app, &arguments, status)?,
        name => return Err(format!("there is no action {name}")),
    };
    if !app.object["operation"].is_null() {
        return Err("another operation is in progress; wait for it, or end it with the action terminate".into());
    }
    let policy = &app.spec.sync_policy;
    (request.prune, request.dry_run) = (arguments.prune, arguments.dry_run);
    request.sync_options.clone_from(&policy.sync_options);
    let mut info = vec![Info { name: REQUEST.into(), value: action.id.clone() }];
    if let Some(names) = arguments.deletions.as_deref().filter(|_| arguments.prune) {
        info.push(approval::limit(&selection::parse("deletions", names, status)?));
    }
    Ok(Operation {
        sync: Some(request),
        initiated_by: Initiator { username: user(action).into(), automated: false },
        retry: policy.retry.clone().unwrap_or_default(),
        info,
        ..Operation::default()
    })
}

fn sync(app: &App, arguments: &Arguments, status: &Status) -> Result<SyncRequest, String> {
    let resources = selection::parse("resources", &arguments.resources, status)?;
    if resources.is_empty() && app.context.action().is_some_and(|action| action.arguments.contains_key("resources")) {
        return Err("resources names no object; leave it out to sync them all".into());
    }
    let mut request = SyncRequest { resources, ..SyncRequest::default() };
    if arguments.revision.is_empty() {
        return Ok(request);
    }
    let spec = app.spec.target();
    let revisions: Vec<String> = if spec.is_plural() {
        arguments.revision.split(',').map(|revision| revision.trim().into()).collect()
    } else {
        vec![arguments.revision.clone()]
    };
    if revisions.len() != spec.all_sources().len() {
        return Err(format!(
            "give a revision for each of the {} sources, separated by commas",
            spec.all_sources().len()
        ));
    }
    request.target = spec.at(revisions.clone());
    let (compared, sync) = (&status.sync.compared_to, status.sync.clone());
    let (source, sources) = (compared.source.clone(), compared.sources.clone());
    let shown = Target { revision: sync.revision, revisions: sync.revisions, source, sources }.normalized();
    let is_shown = shown.describe() == request.target.describe();
    // A confirmation, which always names its deletions, may have been shown a status that lagged behind the spec.
    let is_stale = shown != request.target || compared.destination != app.spec.destination;
    if is_shown && is_stale && arguments.deletions.is_some() {
        return Err("the spec has changed since that revision was compared; look again".into());
    }
    let is_own = spec.all_sources().iter().zip(&revisions).all(|(source, given)| *given == source.target_revision);
    if app.spec.automated().is_some() && !arguments.dry_run && !is_shown && !is_own {
        return Err(under_automation("a sync to another revision"));
    }
    Ok(request)
}

fn rollback(app: &App, arguments: &Arguments, status: &Status) -> Result<SyncRequest, String> {
    if app.spec.automated().is_some() && !arguments.dry_run {
        return Err(under_automation("a rollback"));
    }
    let entry = match arguments.id {
        Some(id) => status.history.iter().find(|entry| entry.id == id).ok_or_else(|| {
            let ids: Vec<_> = status.history.iter().map(|entry| entry.id).collect();
            format!("status.history has no entry {id}; choose one of {ids:?}")
        })?,
        None => status.history.iter().nth_back(1).ok_or("status.history has no earlier entry to roll back to")?,
    };
    let sync_strategy = Strategy { apply: Some(StrategyOptions::default()), hook: None };
    Ok(SyncRequest { target: entry.target.clone(), sync_strategy, ..SyncRequest::default() })
}

fn under_automation(what: &str) -> String {
    format!(
        "automated sync would undo {what}; set spec.syncPolicy.automated.enabled to false first, or revert the commit"
    )
}
