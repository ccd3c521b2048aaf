//! Which cluster a command talks to.

use std::path::PathBuf;

use anyhow::Context;
use kube::config::Kubeconfig;
use wasmop_cluster::{Renewal, client_config};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub(crate) context: Option<String>,
}

impl ClusterFlags {
    /// Reads the same context again, even if another has become the current one.
    pub fn renewal(&self) -> Renewal {
        let current =
            || self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?.current_context;
        let pinned = Self { kubeconfig: self.kubeconfig.clone(), context: self.context.clone().or_else(current) };
        Box::new(move || {
            let flags = pinned.clone();
            Box::pin(async move { flags.config().ok() })
        })
    }

    pub fn config(&self) -> anyhow::Result<kube::Config> {
        let named = self.kubeconfig.is_some() || self.context.is_some() || std::env::var_os("KUBECONFIG").is_some();
        let kubeconfig = match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(kubeconfig) => kubeconfig,
            Err(_) if !named && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
                return Ok(kube::Config::incluster()?);
            }
            // The parser would quote the lines around the mistake, which hold credentials.
            Err(kube::config::KubeconfigError::Parse(_)) => {
                anyhow::bail!("the kubeconfig is not valid YAML; `kubectl config view` says where")
            }
            Err(error) => anyhow::bail!("{error}; name a kubeconfig with --kubeconfig or KUBECONFIG"),
        };
        client_config(kubeconfig, self.context.as_deref())
            .map_err(|error| anyhow::anyhow!("{error}"))
            .context("the kubeconfig cannot be used")
    }
}
