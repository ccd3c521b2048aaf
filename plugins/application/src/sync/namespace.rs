//! `CreateNamespace=true` and `managedNamespaceMetadata`. The namespace is not tracked, so never pruned.

use std::borrow::Cow;

use serde_json::json;
use wasmop_sdk::Mode;

use super::last_sync;
use super::task::{Task, Work};
use crate::api::{Status, SyncPhase};
use crate::app::App;
use crate::options::SyncOptions;
use crate::resource::{Key, Resource};
use crate::survey::Survey;
use crate::trouble::Trouble;

pub fn is_managed(app: &App, key: &Key) -> bool {
    key.is_namespace()
        && key.name == app.spec.destination.namespace
        && app.spec.sync_policy.managed_namespace_metadata.is_some()
}

/// Whether the metadata has changed since the last sync.
pub fn is_stale(app: &App, status: &Status) -> bool {
    let wanted = &app.spec.sync_policy.managed_namespace_metadata;
    let last = status.operation_state.as_ref();
    let last = last.and_then(|state| match state.sync_result {
        Some(_) if !state.is_dry_run() => Some(Cow::Borrowed(state)),
        _ => last_sync::of(state),
    });
    let synced = last.as_ref().and_then(|state| state.sync_result.as_ref());
    app.options().on("CreateNamespace") && synced.is_some_and(|synced| synced.managed_namespace_metadata != *wanted)
}

pub fn task<'a>(app: &App<'a>, options: SyncOptions, survey: &Survey) -> Result<Option<Task<'a>>, Trouble> {
    let name = &app.spec.destination.namespace;
    let metadata = &app.spec.sync_policy.managed_namespace_metadata;
    let mut manifest =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata.clone().unwrap_or_default()});
    manifest["metadata"]["name"] = json!(name);
    let key = manifest.key();
    if !options.on("CreateNamespace") || name.is_empty() || survey.items.iter().any(|item| item.manifest.key == key) {
        return Ok(None);
    }
    let live = app.look_up("v1", &key)?;
    if live.found().is_some_and(|live| !live.is_child && metadata.is_none()) {
        return Ok(None);
    }
    // Applications that share a namespace race to create it, and the loser must not take it over.
    let object = app.object(Mode::Apply, manifest).adopt(metadata.is_some());
    Ok(Some(Task::new(Work::Apply { unchanged: false }, object, live, SyncPhase::Sync)))
}
