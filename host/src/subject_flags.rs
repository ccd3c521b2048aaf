//! Which plugin `render` and `test` call.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use wasmop_cluster::ExecPolicy;
use wasmop_devtools::authoring;
use wasmop_devtools::cases::Subject;
use wasmop_engine::effects::Toolbox;
use wasmop_engine::loader::Loader;
use wasmop_files::reconcilers;
use wasmop_model::reconciler::Artifact;

use crate::host_flags::HostFlags;

#[derive(clap::Args)]
pub struct SubjectFlags {
    /// A Reconciler whose plugin, config, tools, permissions and limits apply
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A component, or a reference to one in a registry, in place of the Reconciler's
    #[arg(long, value_name = "FILE|REF")]
    pub plugin: Option<String>,
    /// A tool, in place of the Reconciler's of that name
    #[arg(long, value_name = "NAME=FILE|REF", value_parser = named_tool)]
    tool: Vec<(String, String)>,
}

fn named_tool(argument: &str) -> Result<(String, String), &'static str> {
    let (name, source) = argument.split_once('=').ok_or("give a name and a source, as in helm=helm.wasm")?;
    Ok((name.into(), source.into()))
}

impl SubjectFlags {
    /// `found` is the Reconciler to use without `--config`.
    pub async fn load(&self, found: Option<&Path>, host: &HostFlags, loader: &Arc<Loader>) -> anyhow::Result<Subject> {
        let reconciler = self.config.as_deref().or(found).map(reconcilers::read_one).transpose()?;
        let spec = reconciler.as_ref().map(|(_, spec)| spec);
        let artifact = self.plugin.as_deref().map(Artifact::from_argument).or_else(|| Some(spec?.plugin.clone()));
        let artifact =
            artifact.context("there is no plugin to call, and no reconciler.yaml; give --plugin or --config")?;
        authoring::warn_if_stale(Path::new(&artifact.source));
        let mut tools = spec.map(|spec| spec.tools.clone()).unwrap_or_default();
        for (name, source) in &self.tool {
            let limits = tools.remove(name).and_then(|replaced| replaced.limits);
            tools.insert(name.clone(), Artifact { limits, ..Artifact::from_argument(source) });
        }
        Ok(Subject {
            loaded: loader.plugin(&artifact).await?,
            source: artifact.source,
            tools: Toolbox::new(&tools, loader, None),
            services: host.services(ExecPolicy::default(), Duration::MAX)?,
            reconciler,
        })
    }
}
