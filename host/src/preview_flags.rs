//! What the commands that preview a pass on a live cluster have in common.

use std::path::PathBuf;
use std::time::Duration;

use wasmop_cluster::Connection;
use wasmop_devtools::preview;
use wasmop_engine::Runtime;
use wasmop_model::reconciler::Reconciler;

use crate::cluster_flags::ClusterFlags;
use crate::exec_flags::ExecFlags;
use crate::host_flags::HostFlags;

const WATCH_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
pub struct PreviewFlags {
    /// A file or folder of Reconcilers, to use in place of those in the cluster
    #[arg(long, value_name = "FILE|DIR")]
    config: Option<PathBuf>,
    #[command(flatten)]
    exec: ExecFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    host: HostFlags,
}

impl PreviewFlags {
    pub async fn connect(self) -> anyhow::Result<(Runtime, Vec<Reconciler>)> {
        let config = self.cluster.config().await?;
        let connection = Connection::open(config, String::new(), WATCH_TIMEOUT).map_err(anyhow::Error::msg)?;
        let reconcilers = preview::reconcilers(&connection, self.config.as_deref()).await?;
        let services = self.host.services(self.exec.policy(), WATCH_TIMEOUT)?;
        Ok((Runtime::new(connection, self.host.users_loader()?, services), reconcilers))
    }
}
