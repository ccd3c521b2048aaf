//! A chart, rendered by the `helm` tool over what the destination already has.

use helm_tool::{Answer, Output, Question};
use serde_json::{Map, json};

use super::lookup;
use super::tool::Run;
use super::{Checkout, Manifest, Rendered};
use crate::resource::Resource;
use crate::trouble::Trouble;

pub fn render(checkout: &Checkout, rendered: &mut Rendered) -> Result<(), Trouble> {
    let unknown = helm_tool::unknown_apis(checkout.discovery()?);
    let answer = |question: &Question| lookup::answer(question, checkout, &mut rendered.warnings);
    let output = over_cluster(checkout, prepare(checkout)?, &unknown, answer)?;
    collect(checkout, output, &unknown, rendered)
}

/// Runs the tool until it has no question left.
pub fn over_cluster(
    checkout: &Checkout,
    mut run: Run,
    unknown_apis: &[&str],
    answer: impl FnMut(&Question) -> Result<Answer, Trouble>,
) -> Result<Output, Trouble> {
    // The host caches the tool's runs, random values and all. No sync may get those of an earlier one.
    let sync = checkout.started.map_or(0, |started| started.as_second());
    let release = format!("{} {} {sync}", checkout.app.object.text("/metadata/uid"), checkout.app.cluster.server);
    let run = |cluster| {
        run.arguments.insert("cluster".into(), cluster);
        run.output(checkout).map_err(explain_old_tool)
    };
    helm_tool::render(&release, unknown_apis, run, answer)?.ok_or_else(|| Trouble::content(helm_tool::TOO_DEEP))
}

fn collect(checkout: &Checkout, output: Output, unknown: &[&str], rendered: &mut Rendered) -> Result<(), Trouble> {
    for body in output.objects {
        let has_generated_values = output.generated.iter().any(|reference| reference.names(&body));
        rendered.manifests.push(Manifest { has_generated_values, ..Manifest::new(body) });
    }
    for reference in output.omitted {
        rendered.omitted.insert(lookup::key(&reference, checkout)?);
    }
    for reference in output.uncertain {
        rendered.uncertain.insert(lookup::key(&reference, checkout)?, unknown.join(", "));
    }
    Ok(())
}

fn explain_old_tool(mut trouble: Trouble) -> Trouble {
    if trouble.message.ends_with("unknown field \"cluster\"") {
        trouble.message += "; the tool is older than this plugin, so upgrade the Reconciler's tools.helm";
    }
    trouble
}

fn prepare(checkout: &Checkout) -> Result<Run, Trouble> {
    let app = checkout.app;
    let mut run = Run::new("helm", checkout, &checkout.source.helm)?;
    if let Some(tool) = app.config.helm3_tool.as_ref().filter(|_| checkout.source.wants_helm_3()) {
        run.tool.clone_from(tool);
    }
    run.arguments.retain(|name, _| name != "version" && name != "passCredentials");
    let defaults = [
        ("releaseName", json!(app.object.text("/metadata/name"))),
        ("namespace", json!(Some(&app.spec.destination.namespace).filter(|namespace| !namespace.is_empty()))),
        ("kubeVersion", json!(helm_tool::kube_version(checkout.discovery()?))),
        ("apiVersions", json!(helm_tool::api_versions(checkout.discovery()?))),
    ];
    for (name, default) in defaults {
        run.arguments.entry(name).or_insert(default);
    }
    let mut refs = Map::new();
    for (source, tree) in checkout.target.all_sources().iter().zip(checkout.trees) {
        if !source.reference.is_empty() {
            let mount = format!("/ref-{}", source.reference);
            if refs.insert(source.reference.clone(), json!(mount)).is_some() {
                return Err(Trouble::spec(format!("two sources have the ref {}; rename one", source.reference)));
            }
            run.mounts.push(tree.at(mount));
        }
    }
    run.arguments.insert("refs".into(), refs.into());
    Ok(run)
}
