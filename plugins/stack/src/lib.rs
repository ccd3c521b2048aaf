//! Stack: the Pulumi Kubernetes Operator's resource, deployed by a Job for each run.
//!
//! Each call takes one step of `machine`: it follows the current run (`run`), or else decides
//! whether another is due (`schedule`) and starts it (`job`). What has run is kept in `record`,
//! and `reply` shows the resulting state in the original's status.

mod actions;
mod config;
mod crd;
mod job;
mod machine;
mod prerequisites;
mod project;
mod record;
mod reply;
mod run;
mod schedule;
mod slots;
mod source;
mod spec;
mod stack;
mod status;
mod target;
mod trouble;

use serde_json::{Value, json};
use wasmop_sdk::{Context, Description, Finalization, Parent, Plugin, Response, Result, StatusWriter};

use crate::config::Config;
use crate::source::flux;

fn describe(description: &mut Description, config: Config) -> Result<()> {
    config.check()?;
    let api_version = description.options["for"]["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let mut stacks = json!({"apiGroups": [group], "resources": ["stacks"]});
    if config.max_concurrent_runs > 0 {
        stacks["namespaces"] = json!(["*"]);
    }
    description.permissions["read"] = json!([
        {"apiGroups": [""], "resources": ["secrets", "configmaps", "pods", "pods/log"]},
        {"apiGroups": [flux::GROUP], "resources": flux::RESOURCES},
        {"apiGroups": [group], "resources": ["programs"]},
        stacks,
    ]);
    description.permissions["sources"] = json!(["*"]);
    description.crds = vec![crd::stack(group, version), crd::program(group, version)];
    description.options["finalizer"] = json!("finalizer.stack.pulumi.com");
    description.options["actions"] = actions::declarations();
    description.options["view"] = json!({"sync": "/status/lastUpdate/state", "operations": actions::operations()});
    Ok(())
}

// The spec is parsed later: a run must be followed to its end whatever the spec has become.
fn reconcile(_: &Parent, context: &Context) -> Result<Response<Value>> {
    Ok(machine::step(context)?.response)
}

fn finalize(_: &Parent, context: &Context) -> Result<Finalization<Value>> {
    machine::step(context)
}

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: wasmop_sdk::Arena = wasmop_sdk::Arena::new();

wasmop_sdk::plugin!(
    Plugin::for_existing("pulumi.com/v1", "Stack", reconcile)
        .status_writer(StatusWriter::Plugin)
        .manages("batch", "jobs")
        .manages("", "secrets")
        .finalize(finalize)
        .amend(describe)
);

#[cfg(test)]
mod tests;
