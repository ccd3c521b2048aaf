use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use wasmop_cluster::ExecPolicy;
use wasmop_devtools::difference;
use wasmop_devtools::recording::Recording;
use wasmop_engine::effects::Toolbox;
use wasmop_model::ObjectId;
use wasmop_model::reconciler::Artifact;

use crate::host_flags::HostFlags;
use crate::output;
use crate::output::Format;
use crate::tool_flags::{ToolFlags, declared_tools};

/// Run a plugin on a recording, with no cluster or network, and compare its result
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if the result is the recorded one, 1 if it differs, and 2 on an error.\n\n\
    Example:\n  wasmop replay shop.recording.yaml --plugin application.wasm")]
pub struct Arguments {
    /// What `wasmop record` saved; - is standard input
    #[arg(value_name = "FILE")]
    recording: PathBuf,
    /// A component, or a reference to one in a registry
    #[arg(long, value_name = "FILE|REF")]
    plugin: String,
    /// Print the plugin's result in place of the difference
    #[arg(short, long, value_enum, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    tools: ToolFlags,
    #[command(flatten)]
    host: HostFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let recording = Recording::read(&arguments.recording)?;
    let loader = arguments.host.users_loader()?;
    let plugin = loader.plugin(&Artifact::from_argument(&arguments.plugin)).await?;
    let declared = declared_tools(&plugin, recording.request.config.to_string()).await;
    let tools = Toolbox::new(&arguments.tools.choose(BTreeMap::new(), &declared), &loader, None);
    let services = arguments.host.services(ExecPolicy::default(), Duration::MAX)?;
    let replayed = recording.replay(&plugin.component, services, &tools).await;
    let result = replayed.with_context(|| arguments.recording.display().to_string())?;
    output::even_if_unread(match arguments.output {
        Some(format) => format.print(&result),
        None => output::print(&difference::of_values(&recording.result, &result)),
    })?;
    recording.warn_if_inexact();
    let differs = result != recording.result;
    let relation = if differs { "differs from" } else { "is the same as" };
    eprintln!("{}: the result {relation} the recorded one", ObjectId::of(&recording.request.parent));
    Ok(u8::from(differs).into())
}
