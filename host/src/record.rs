use std::path::PathBuf;

use anyhow::Context;
use wasmop_devtools::recording::capture;
use wasmop_engine::Standalone;

use crate::output;
use crate::parent_flags::ParentFlags;
use crate::preview_flags::{PreviewFlags, Subject};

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
    let Subject { id, candidate, setup, watch, parent } =
        arguments.preview.for_parent(&parent, arguments.reconciler.as_deref(), arguments.plugin.as_deref()).await?;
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
