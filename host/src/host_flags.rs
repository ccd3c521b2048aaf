//! What the commands that run plugins have in common.

use std::sync::Arc;
use std::time::Duration;

use wasmop_cluster::{Connections, ExecPolicy};
use wasmop_engine::effects::Services;
use wasmop_engine::loader::{Loader, Login, Policy};
use wasmop_model::reconciler::Span;
use wasmop_operator::Identity;
use wasmop_registry::Cache;
use wasmop_sandbox::Sandbox;
use wasmop_sources::Sources;

use crate::progress::progress;
use crate::registry_flags::RegistryFlags;

#[derive(clap::Args)]
pub struct HostFlags {
    #[command(flatten)]
    registry: RegistryFlags,
    /// How long compiling one plugin or tool may take
    #[arg(long, default_value = "5m", value_name = "TIME")]
    compile_timeout: Span,
}

impl HostFlags {
    pub fn loader(&self, policy: Policy, login: Login) -> anyhow::Result<Arc<Loader>> {
        let sandbox = Sandbox::new(self.registry.cache()?, self.compile_timeout.0)?;
        Ok(Arc::new(Loader { sandbox, registry: self.registry.registry()?, policy, login }))
    }

    /// For a command that a person runs, with their own registry logins.
    pub fn users_loader(&self) -> anyhow::Result<Arc<Loader>> {
        self.loader(Policy::default(), Login::User(progress("Pulling")))
    }

    pub fn identity(&self) -> anyhow::Result<Identity> {
        Ok(Identity::new(&self.registry.cache_dir()?))
    }

    pub fn services(&self, exec: ExecPolicy, watch_timeout: Duration) -> anyhow::Result<Arc<Services>> {
        let flags = &self.registry;
        // Apart from the plugins, which a restart during an outage needs, and which sources must not evict.
        let folder = flags.cache_dir()?.join("sources");
        let sources = Sources::new(
            folder.clone(),
            flags.cache_size.0,
            Cache::open(&folder, flags.cache_size.0)?,
            flags.settings()?,
        );
        Ok(Arc::new(Services::new(sources, Connections::new(exec, watch_timeout))))
    }
}
