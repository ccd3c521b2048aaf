//! Application: Argo CD's resource, served from git and Helm sources.
//!
//! Each call renders the sources (`render`), compares them with the cluster (`survey`), takes one
//! step of the current operation (`sync`) and writes down what it found (`report`). It lists only
//! the objects that it acts on and prunes by name, so no failure can delete anything.

mod actions;
mod api;
mod app;
mod config;
mod crds;
mod deletion;
mod handover;
mod health;
mod ignore;
mod inhabitants;
mod live;
mod merge_patch;
mod neighbours;
mod notifications;
mod options;
mod orphans;
mod reconcile;
mod render;
mod reply;
mod report;
mod resource;
mod sparing;
mod status_size;
mod survey;
mod sync;
mod tracking;
mod trouble;
mod windows;

use argo_settings::names::API_VERSION;
use serde_json::json;
use wasmop_sdk::{Description, Plugin, Result, StatusWriter};

use crate::config::Config;

fn describe(description: &mut Description, config: Config) -> Result<()> {
    config.served().check()?;
    let anything = json!([{"apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScoped": true}]);
    description.permissions = json!({"manage": anything, "read": anything, "sources": ["*"], "clusters": ["*"]});
    description.crds = crds::all();
    // The user chooses, with a finalizer, whether deleting an Application deletes anything.
    description.finalizes = false;
    description.options["userFinalizers"] = json!(deletion::FINALIZERS);
    description.options["actions"] = actions::declarations();
    description.options["view"] = json!({"health": "/status/health/status", "sync": "/status/sync/status"});
    description.options["view"]["operations"] = actions::operations();
    description.options["view"]["history"] = actions::history();
    Ok(())
}

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

wasmop_sdk::plugin!(
    Plugin::for_existing(API_VERSION, "Application", reconcile::reconcile)
        .status_writer(StatusWriter::Plugin)
        .finalize(deletion::finalize)
        .amend(describe)
);

#[cfg(test)]
mod tests;
