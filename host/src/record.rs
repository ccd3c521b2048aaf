use std::path::PathBuf;

use anyhow::{Context, bail};
use serde_json::Value;
use wasmop_cluster::{Address, Filter};
use wasmop_devtools::preview::Candidate;
use wasmop_devtools::recording::capture;
use wasmop_engine::Standalone;
use wasmop_model::reconciler::Reconciler;
use wasmop_model::{Kind, ObjectId};

use crate::output;
use crate::parent_flags::ParentFlags;
use crate::preview_flags::PreviewFlags;

/// Save one reconcile of a live parent, to replay without a cluster. Nothing is written to the cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop record application/shop -n argocd -o shop.recording.yaml\n  \
    wasmop record hello/world --config reconciler.yaml -o world.recording.yaml")]
pub struct Arguments {
    #[command(flatten)]
    parent: ParentFlags,
    /// Where to save it; - is standard output
    #[arg(short, long, value_name = "FILE", value_parser = output::file_or_dash)]
    output: PathBuf,
    /// Which Reconciler, if several serve the parent
    #[arg(long, value_name = "NAME")]
    reconciler: Option<String>,
    /// A component, or a reference to one, to run in place of the Reconciler's
    #[arg(long, value_name = "FILE|REF")]
    plugin: Option<String>,
    #[command(flatten)]
    preview: PreviewFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let parent = arguments.parent.parse()?;
    let (runtime, reconcilers) = arguments.preview.connect().await?;
    let (resource, id) = parent.locate(&runtime.connection, &runtime.connection.own_namespace).await?;
    let name = id.name.as_str();
    let absent = || format!("{id} does not exist");
    let parent = runtime.connection.get(Address::new(&resource, &id.namespace, name)).await?.with_context(absent)?;

    let reconciler = serving(&reconcilers, &parent, arguments.reconciler.as_deref())?;
    let candidate = Candidate::new(runtime, reconcilers, &reconciler, arguments.plugin.as_deref()).await?;
    let setup = candidate.setup().await?;
    // Again, in the version that the Reconciler reads.
    let filter = Filter { namespace: id.namespace.clone(), name: Some(name.into()), ..Filter::default() };
    let watch = candidate.runtime.connection.watch(&setup.resource, filter);
    watch.synced(None).await?;
    let parent = candidate.in_hub(watch.get(&id.namespace, name).with_context(absent)?).await?;
    let recorded =
        capture(&Standalone::new(setup.clone()), &candidate.plugin, &candidate.runtime.connection, &watch, &parent)
            .await;
    let recording = recorded.with_context(|| id.to_string())?;
    match arguments.output.to_str() {
        Some("-") => output::print(&recording.text()?)?,
        _ => recording.write(&arguments.output)?,
    }
    recording.warn_if_inexact();
    let effects = recording.effects.len();
    eprintln!("recorded {id} under {candidate}, with {effects} effect{}", if effects == 1 { "" } else { "s" });
    let result = &recording.result;
    if let Some(failure) = result["failure"]["message"].as_str().or(result["stopped"].as_str()) {
        eprintln!("the recorded call failed: {failure:?}");
    }
    Ok(())
}

fn serving(reconcilers: &[Reconciler], parent: &Value, chosen: Option<&str>) -> anyhow::Result<String> {
    let serves = |reconciler: &&Reconciler| {
        reconciler
            .spec
            .as_ref()
            .is_ok_and(|spec| spec.target.kind().same_kind(&Kind::of(parent)) && spec.target.selects(parent))
    };
    let considered = || reconcilers.iter().filter(|reconciler| chosen.is_none_or(|name| name == reconciler.name));
    let (names, id): (Vec<_>, _) =
        (considered().filter(serves).map(|reconciler| &*reconciler.name).collect(), ObjectId::of(parent));
    match (&names[..], considered().find_map(|reconciler| reconciler.spec.as_ref().err())) {
        ([only], _) => Ok((*only).into()),
        ([], Some(mistake)) => bail!("no valid Reconciler serves {id}; one is wrong: {mistake}"),
        ([], None) => bail!(
            "no Reconciler {}serves {id}; if the operator reads its Reconcilers from files, give them with --config",
            chosen.map(|name| format!("called {name} ")).unwrap_or_default()
        ),
        _ => bail!("{} serve {id}; choose one with --reconciler", names.join(" and ")),
    }
}
