//! Which plugin `render` and `test` call.

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use wasmop_cluster::ExecPolicy;
use wasmop_devtools::authoring;
use wasmop_devtools::cases::Subject;
use wasmop_engine::loader::Loader;
use wasmop_files::reconcilers;
use wasmop_model::reconciler::{Artifact, Reconciler, Spec};

use crate::host_flags::HostFlags;

#[derive(clap::Args)]
pub struct SubjectFlags {
    /// A Reconciler whose plugin, config, tools, permissions and limits apply
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Which Reconciler, if there are several and a case names none
    #[arg(long, value_name = "NAME")]
    reconciler: Option<String>,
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

/// The Reconcilers that a command may run by. Each one's plugin is loaded when it is first needed.
pub struct Subjects<'a> {
    flags: &'a SubjectFlags,
    host: &'a HostFlags,
    loader: &'a Arc<Loader>,
    file: Option<PathBuf>,
    pub reconcilers: Vec<Reconciler>,
    loaded: HashMap<Option<String>, Subject>,
}

impl<'a> Subjects<'a> {
    /// `found` is the file to use without `--config`.
    pub fn new(
        flags: &'a SubjectFlags,
        found: Option<&Path>,
        host: &'a HostFlags,
        loader: &'a Arc<Loader>,
    ) -> anyhow::Result<Self> {
        let file = flags.config.as_deref().or(found).map(Path::to_owned);
        let reconcilers = file.as_deref().map(reconcilers::read).transpose()?.unwrap_or_default();
        Ok(Self { flags, host, loader, file, reconcilers, loaded: HashMap::new() })
    }

    /// `named` is the Reconciler that a case names.
    pub async fn get(&mut self, named: Option<&str>) -> anyhow::Result<&Subject> {
        let reconciler = self.choose(named.or(self.flags.reconciler.as_deref()))?;
        let entry = match self.loaded.entry(reconciler.as_ref().map(|(name, _)| name.clone())) {
            Entry::Occupied(loaded) => return Ok(loaded.into_mut()),
            Entry::Vacant(entry) => entry,
        };
        let spec = reconciler.as_ref().map(|(_, spec)| spec);
        let artifact = self.flags.plugin.as_deref().map(Artifact::from_argument).or_else(|| Some(spec?.plugin.clone()));
        let artifact =
            artifact.context("there is no plugin to call, and no reconciler.yaml; give --plugin or --config")?;
        authoring::warn_if_stale(Path::new(&artifact.source));
        let mut tools = spec.map(|spec| spec.tools.clone()).unwrap_or_default();
        for (name, source) in &self.flags.tool {
            let limits = tools.remove(name).and_then(|replaced| replaced.limits);
            tools.insert(name.clone(), Artifact { limits, ..Artifact::from_argument(source) });
        }
        let services = self.host.services(ExecPolicy::default(), Duration::MAX)?;
        Ok(entry.insert(Subject::load(artifact, reconciler, tools, self.loader.clone(), services).await?))
    }

    fn choose(&self, name: Option<&str>) -> anyhow::Result<Option<(String, Arc<Spec>)>> {
        let Some(file) = self.file.as_deref().map(Path::display) else { return Ok(None) };
        let names = self.reconcilers.iter().map(|reconciler| &*reconciler.name).collect::<Vec<_>>().join(", ");
        let chosen = match (name, &self.reconcilers[..]) {
            (_, []) => bail!("{file}: holds no Reconciler; give a file with one"),
            (None, [only]) => only,
            (None, _) => bail!(
                "{file}: holds the Reconcilers {names}; choose one with `reconciler: NAME` in the case, or with --reconciler"
            ),
            (Some(name), all) => all
                .iter()
                .find(|reconciler| reconciler.name == name)
                .with_context(|| format!("reconciler: there is no {name} in {file}, only {names}"))?,
        };
        Ok(Some((chosen.name.clone(), chosen.spec.clone().map_err(anyhow::Error::msg)?)))
    }
}
