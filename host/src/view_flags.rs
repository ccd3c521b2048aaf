//! What the commands that draw trees have in common.

use std::sync::Arc;

use anyhow::Context;
use wasmop_viewer::Viewer;

use crate::cluster_flags::ClusterFlags;

#[derive(clap::Args)]
pub struct ViewFlags {
    #[command(flatten)]
    pub(crate) cluster: ClusterFlags,
    /// A context of yours to use for children on its cluster, in place of the Secret that the host uses
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub(crate) also_context: Vec<String>,
}

impl ViewFlags {
    pub fn viewer(&self, only_namespace: Option<String>) -> anyhow::Result<Arc<Viewer>> {
        let (mut contexts, mut renewals) = (Vec::new(), vec![self.cluster.renewal()]);
        for name in &self.also_context {
            let flags = ClusterFlags { kubeconfig: self.cluster.kubeconfig.clone(), context: Some(name.clone()) };
            contexts.push(flags.config().with_context(|| format!("--also-context {name}"))?);
            renewals.push(flags.renewal());
        }
        let viewer = Viewer::new(self.cluster.config()?, only_namespace, contexts).map_err(anyhow::Error::msg)?;
        viewer.renew_with(renewals);
        Ok(viewer)
    }
}
