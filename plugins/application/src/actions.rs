//! What `wasmop action` can ask of an Application.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, Initiator, Operation, Status, Strategy, StrategyOptions, SyncRequest};
use crate::app::App;
use crate::reply::Reply;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Arguments {
    prune: bool,
    dry_run: bool,
    revision: String,
    id: Option<i64>,
}

pub fn declarations() -> Value {
    let prune =
        json!({"name": "prune", "type": "boolean", "description": "Delete objects that are no longer in the source"});
    json!([
        {"name": "sync", "description": "Apply what the sources hold now", "arguments": [
            prune,
            {"name": "dryRun", "type": "boolean", "description": "Check everything and change nothing"},
            {"name": "revision", "type": "string", "description": "A revision in place of targetRevision"},
        ]},
        {"name": "refresh", "description": "Ask the repositories for new revisions now", "arguments": []},
        {"name": "rollback", "description": "Sync to an entry of the history", "arguments": [
            {"name": "id", "type": "integer", "description": "The entry; by default the one before the last",
             "choices": {"list": "/status/history", "value": "/id", "label": "/revision"}},
            prune,
        ]},
    ])
}

/// The operation that the pending action asks for, unless it is refused.
pub fn take(app: &App, reply: &mut Reply) -> Option<Operation> {
    let action = app.context.action().filter(|action| action.name != "refresh")?;
    let arguments = api::parse("arguments", &action.arguments.clone().into());
    let operation = arguments.and_then(|arguments| operation(app, &action.name, arguments, &reply.status));
    operation.map_err(|why| reply.refuse_action(why)).ok()
}

fn operation(app: &App, name: &str, arguments: Arguments, status: &Status) -> Result<Operation, String> {
    app.admit().map_err(|trouble| trouble.message)?;
    let mut request = match name {
        "sync" => sync(app, &arguments)?,
        "rollback" => rollback(app, &arguments, status)?,
        _ => return Err(format!("there is no action {name}")),
    };
    if !app.object["operation"].is_null() {
        return Err("another operation is in progress; wait for it, or remove the Application's `operation`".into());
    }
    let policy = &app.spec.sync_policy;
    (request.prune, request.dry_run) = (arguments.prune, arguments.dry_run);
    request.sync_options.clone_from(&policy.sync_options);
    Ok(Operation {
        sync: Some(request),
        initiated_by: Initiator { username: "wasmop action".into(), automated: false },
        retry: policy.retry.clone().unwrap_or_default(),
        ..Operation::default()
    })
}

fn sync(app: &App, arguments: &Arguments) -> Result<SyncRequest, String> {
    let mut request = SyncRequest::default();
    if arguments.revision.is_empty() {
        return Ok(request);
    }
    let Some(source) = app.spec.target().source else {
        return Err("revision needs a single source; set operation.sync.revisions instead".into());
    };
    if app.spec.automated().is_some() && !arguments.dry_run && arguments.revision != source.target_revision {
        return Err(under_automation("a sync to another revision"));
    }
    request.target.revision.clone_from(&arguments.revision);
    Ok(request)
}

fn rollback(app: &App, arguments: &Arguments, status: &Status) -> Result<SyncRequest, String> {
    if app.spec.automated().is_some() {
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
