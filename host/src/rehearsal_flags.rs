//! What the commands that rehearse a pass on a live cluster have in common.

use std::path::PathBuf;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wasmop_cluster::Connection;
use wasmop_devtools::preview;
use wasmop_model::reconciler::Reconciler;
use wasmop_operator::{Host, Role};

use crate::cluster_flags::ClusterFlags;
use crate::exec_flags::ExecFlags;
use crate::host_flags::HostFlags;

const WATCH_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
pub struct RehearsalFlags {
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

impl RehearsalFlags {
    pub async fn connect(self) -> anyhow::Result<(Host, Vec<Reconciler>)> {
        let config = self.cluster.config().await?;
        let connection = Connection::open(config.clone(), String::new(), WATCH_TIMEOUT).map_err(anyhow::Error::msg)?;
        let reconcilers = preview::reconcilers(&connection, self.config.as_deref()).await?;
        let host = Host {
            loader: self.host.users_loader()?,
            services: self.host.services(self.exec.policy(), WATCH_TIMEOUT)?,
            connection,
            config,
            watch_timeout: WATCH_TIMEOUT,
            role: Role::default(),
            shutdown: CancellationToken::new(),
        };
        Ok((host, reconcilers))
    }
}
