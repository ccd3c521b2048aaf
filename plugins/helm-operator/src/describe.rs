use serde_json::json;
use wasmop_sdk::{Description, Failure, Result, Tree};
use watches::{Grants, Namespaces};

use crate::chart::Chart;
use crate::project::{Config, Project};
use crate::release::FINALIZERS;
use crate::{kinds, render};

pub fn describe(description: &mut Description, config: Config) -> Result<()> {
    describe_project(description, &config).map_err(Failure::permanent)
}

fn describe_project(description: &mut Description, config: &Config) -> Result<(), String> {
    let files = Tree::packed();
    let all = watches::load(&files)?;
    let project = Project::new(&files, watches::described(description, &all)?, config)?;
    let chart = Chart::read(&files, &project.chart)?;

    let mut grants = Grants::new(&files, &project.watch)?;
    grants.default_namespace = config.namespace().into();
    // An earlier release is stored in a Secret, and so are generated passwords.
    grants.read("v1", "Secret", Namespaces::Own);
    description.warnings = [project.warnings, kinds::grant(&chart, &mut grants)].concat();
    let crd = watches::crd(&files, &project.watch, Some(&format!("{}values.schema.json", project.chart)))?;
    watches::describe(description, &all, &project.watch, crd, &grants);

    // Only a parent with delete hooks is held, so that the others' children keep their owner references.
    description.finalizes = false;
    description.options["userFinalizers"] = json!(FINALIZERS);
    description.options["tools"] = json!([render::TOOL]);
    Ok(())
}
