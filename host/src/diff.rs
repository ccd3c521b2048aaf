mod parent;

use std::process::ExitCode;

use anyhow::ensure;
use serde_json::json;
use wasmop_devtools::preview::{Candidate, preview};

use crate::output;
use crate::output::Format;
use crate::parent_flags::{self, ParentFlags};
use crate::preview_flags::PreviewFlags;
use crate::view_flags::ViewFlags;

/// Show what would change for one parent, or what another plugin would change for every parent of a Reconciler
#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing would change, 1 if something would, and 2 on an error.\n\n\
    Examples:\n  wasmop diff application/shop -n argocd    # what a sync would do\n  \
    wasmop diff hello --plugin oci://registry.example.com/plugins/hello:2.0.0\n  \
    wasmop diff hello --plugin hello.wasm --config reconciler.yaml -o json\n  \
    wasmop diff hello    # what its own plugin has yet to do, such as the deletions that a rollout holds")]
pub struct Arguments {
    /// A parent, or a Reconciler's name
    #[arg(value_name = "KIND/NAME|RECONCILER")]
    subject: String,
    /// The parent's namespace [default: the context's]
    #[arg(short, long, value_parser = parent_flags::namespace)]
    namespace: Option<String>,
    /// Run the parent's plugin here, in place of reading what the host has stored. --plugin and --config imply it
    #[arg(long)]
    live: bool,
    /// The Reconciler whose plugin is run, if several serve the parent. It implies --live
    #[arg(long, value_name = "NAME")]
    reconciler: Option<String>,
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
    /// A context of yours to use for a parent's children on its cluster, in place of the Secret that the host uses
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    also_context: Vec<String>,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    if arguments.subject.contains('/') {
        let Arguments { subject, namespace, live, reconciler, plugin, output, preview, also_context, .. } = arguments;
        let is_live = live || reconciler.is_some() || plugin.is_some() || preview.config.is_some();
        let parent = ParentFlags { parent: subject, namespace };
        let view = ViewFlags { cluster: preview.cluster.clone(), also_context };
        return parent::run(parent::Request { parent, view, preview, is_live, reconciler, plugin, output }).await;
    }
    ensure!(
        arguments.namespace.is_none() && arguments.reconciler.is_none() && arguments.also_context.is_empty(),
        "--namespace, --reconciler and --also-context are for one parent; name it as KIND/NAME"
    );
    let (runtime, reconcilers) = arguments.preview.connect().await?;
    let candidate = Candidate::new(runtime, reconcilers, &arguments.subject, arguments.plugin.as_deref()).await?;
    let report = preview(&candidate, arguments.concurrency.into()).await?;
    output::even_if_unread(match arguments.output {
        Some(format) => format.print(&json!(report)),
        None => output::print(&report.to_string()),
    })?;
    eprintln!("previewed {candidate}; nothing was written");
    ensure!(report.is_complete(), "the preview is incomplete; see what it lists as unknown");
    Ok(u8::from(report.has_differences()).into())
}
