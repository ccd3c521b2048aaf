//! Runs the roles and playbooks of an operator-sdk project, whose files are packed with the plugin.
//!
//! `pass` is where a call starts, `runner` runs the tasks, and `cluster` makes their reads and writes seem to happen at
//! once. `check` is what `wasmop build` runs. docs/ansible.md says what a user sees.

mod arguments;
mod check;
mod cluster;
mod free_form;
mod merge;
mod module;
mod modules;
mod objects;
mod pass;
mod play;
mod project;
mod report;
mod rest;
mod role;
mod runner;
mod selectors;
mod settings;
mod snake_case;
mod task;
#[cfg(test)]
mod tests;
mod world;

use wasmop_sdk::prelude::*;
use wasmop_sdk::{Description, StatusWriter, Target, Tree};
use watches::{Environment, Grants};

use objects::{is_built_in, text};
use project::Project;
use settings::Settings;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Config {
    /// What `lookup('env')` gives.
    env: Environment,
}

fn describe(description: &mut Description, _: Target, _: Config) -> Result<()> {
    describe_project(description, &Project::new(Tree::packed())).map_err(Failure::permanent)
}

fn describe_project(description: &mut Description, project: &Project) -> Result<(), String> {
    let files = &*project.files;
    let watches = watches::load(files)?;
    let settings = Settings::new(project, watches::described(description, &watches)?)?;
    let (watch, mut grants) = (&settings.watch, Grants::new(files, &settings.watch)?);
    let findings = check::check(project, &settings);
    // `build` asks with no kind, and must hear of every watch.
    let mut problems = findings.problems.clone();
    for other in watches.iter().filter(|other| description.options["for"]["kind"] == "" && other.kind != watch.kind) {
        match Settings::new(project, other.clone()) {
            Ok(other) => problems.extend(check::check(project, &other).problems),
            Err(problem) => problems.push(problem),
        }
    }
    let mut named = std::collections::BTreeSet::new();
    problems.retain(|problem| named.insert(problem.clone()));
    if !problems.is_empty() {
        return Err(problems.join("\n"));
    }
    description.warnings = [watch.warnings(), findings.warnings.clone(), findings.ask_for(&mut grants, watch)].concat();
    watches::describe(description, &watches, watch, watches::crd(files, watch, None)?, &grants);
    description.finalizes = settings.finalizer.is_some();
    if let Some(finalizer) = &settings.finalizer {
        description.options["finalizer"] = finalizer.name.clone().into();
    }
    description.status_writer = match is_built_in(&watch.api_version()) {
        true if findings.sets_status => StatusWriter::Plugin,
        true => StatusWriter::Nobody,
        false if findings.sets_ready && !settings.manages_status => StatusWriter::Plugin,
        false => StatusWriter::Host,
    };
    Ok(())
}

fn finalize(_: &Parent, context: &Context) -> Result<Finalization> {
    let (project, parent) = (Project::new(Tree::packed()), context.parent_json());
    let watches = watches::load(&*project.files).map_err(Failure::permanent)?;
    let watch = watches::serving(&watches, text(&parent["apiVersion"]), text(&parent["kind"]));
    let settings = watch.and_then(|watch| Settings::new(&project, watch)).map_err(Failure::permanent)?;
    // The project may have had a finalizer when the parent got it.
    if parent["metadata"]["deletionTimestamp"].is_string() && settings.finalizer.is_none() {
        return Ok(Finalization::done());
    }
    pass::Pass { context, project: project.into(), settings, environment: context.config::<Config>()?.env }.run()
}

fn reconcile(parent: &Parent, context: &Context) -> Result<Response> {
    Ok(finalize(parent, context)?.response)
}

wasmop_sdk::plugin!(Plugin::for_existing("", "", reconcile).finalize(finalize).amend_for(describe));
