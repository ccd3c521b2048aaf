use std::process::ExitCode;

use anyhow::ensure;
use serde_json::json;
use wasmop_devtools::preview::{Candidate, preview};

use crate::output;
use crate::output::Format;
use crate::preview_flags::PreviewFlags;

/// Show what another plugin would change for every parent of a Reconciler, writing nothing
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing would change, 1 if something would, and 2 on an error.\n\n\
    Examples:\n  wasmop diff hello --plugin oci://registry.example.com/plugins/hello:2.0.0\n  \
    wasmop diff hello --plugin hello.wasm --config reconciler.yaml -o json\n  \
    wasmop diff hello    # what its own plugin has yet to do, such as the deletions that a rollout holds")]
pub struct Arguments {
    /// The Reconciler's name
    reconciler: String,
    /// The component to try, or a reference to one in a registry [default: the Reconciler's]
    #[arg(long, value_name = "FILE|REF")]
    plugin: Option<String>,
    /// Print the report for programs to read
    #[arg(short, long, value_enum, value_name = "FORMAT")]
    output: Option<Format>,
    /// How many parents are previewed at once
    #[arg(long, default_value = "8", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    concurrency: u16,
    #[command(flatten)]
    preview: PreviewFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let (runtime, reconcilers) = arguments.preview.connect().await?;
    let candidate = Candidate::new(runtime, reconcilers, &arguments.reconciler, arguments.plugin.as_deref()).await?;
    let report = preview(&candidate, arguments.concurrency.into()).await?;
    output::even_if_unread(match arguments.output {
        Some(format) => format.print(&json!(report)),
        None => output::print(&report.to_string()),
    })?;
    eprintln!("previewed {candidate}; nothing was written");
    ensure!(report.is_complete(), "the preview is incomplete; see what it lists as unknown");
    Ok(u8::from(report.has_differences()).into())
}
