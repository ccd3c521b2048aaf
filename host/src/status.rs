use std::time::Duration;

use wasmop_viewer::{Reader, Survey, Viewer, terminal};

use crate::cluster_flags::ClusterFlags;
use crate::output::Format;
use crate::{output, parent_flags};

const POD_TIMEOUT: Duration = Duration::from_secs(8);

/// List the Reconcilers, and the parents that are not healthy with their reasons
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop status\n  wasmop status -n shop -o json")]
pub struct Arguments {
    /// Only parents in this namespace [default: all]
    #[arg(short, long, value_parser = parent_flags::namespace)]
    namespace: Option<String>,
    /// Print this in place of tables
    #[arg(short, long, value_enum, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let config = arguments.cluster.config()?;
    let viewer = Viewer::new(config, arguments.namespace, Vec::new()).map_err(anyhow::Error::msg)?;
    viewer.home().discovery.catalog().await?;
    let mut reader = Reader::new(viewer);
    let mut overview = reader.overview(&Default::default()).await;
    if let Some(gap) = reader.survey(&mut overview, &mut Survey::default(), POD_TIMEOUT).await {
        overview.gaps.push(gap);
    }
    reader.explain(&mut overview).await;
    eprint!("{}", terminal::warnings(&overview.gaps));
    if overview.reconcilers.is_empty() && !overview.gaps.is_empty() {
        anyhow::bail!("no Reconciler or parent can be seen; the warnings say why, and -n names a namespace of yours");
    }
    match arguments.output {
        Some(format) => format.print(&overview.report())?,
        None => output::print(&terminal::overview(&overview))?,
    }
    Ok(())
}
