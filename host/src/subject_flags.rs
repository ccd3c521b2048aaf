//! Which plugin `render` and `test` call.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use wasmop_cluster::ExecPolicy;
use wasmop_devtools::authoring::{self, bundled};
use wasmop_devtools::cases::Subject;
use wasmop_engine::loader::Loader;
use wasmop_files::reconcilers;
use wasmop_model::reconciler::{Artifact, Location, Reconciler, Spec};

use crate::host_flags::HostFlags;
use crate::packing;
use crate::tool_flags::{ToolFlags, declared_tools};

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
    #[command(flatten)]
    tools: ToolFlags,
}

/// The Reconcilers that a command may run by. Each one's plugin is loaded when it is first needed.
pub struct Subjects<'a> {
    flags: &'a SubjectFlags,
    host: &'a HostFlags,
    loader: &'a Arc<Loader>,
    file: Option<PathBuf>,
    /// A project in YAML, which needs no Reconciler.
    project: Option<PathBuf>,
    pub reconcilers: Vec<Reconciler>,
    loaded: HashMap<Option<String>, Subject>,
}

impl<'a> Subjects<'a> {
    /// `found` is the file to use without `--config`.
    pub fn new(
        flags: &'a SubjectFlags,
        found: Option<&Path>,
        project: Option<PathBuf>,
        host: &'a HostFlags,
        loader: &'a Arc<Loader>,
    ) -> anyhow::Result<Self> {
        let file = flags.config.as_deref().or(found).map(Path::to_owned);
        let reconcilers = file.as_deref().map(reconcilers::read).transpose()?.unwrap_or_default();
        Ok(Self { flags, host, loader, file, project, reconcilers, loaded: HashMap::new() })
    }

    /// What to ask `get` for, to have each Reconciler that the flags allow.
    pub fn choices(&self) -> Vec<Option<String>> {
        if self.reconcilers.is_empty() || self.flags.reconciler.is_some() {
            return vec![None];
        }
        self.reconcilers.iter().map(|reconciler| Some(reconciler.name.clone())).collect()
    }

    /// `named` is the Reconciler that a case names.
    pub async fn get(&mut self, named: Option<&str>) -> anyhow::Result<&Subject> {
        let reconciler = self.choose(named.or(self.flags.reconciler.as_deref()))?;
        let key = reconciler.as_ref().map(|(name, _)| name.clone());
        if !self.loaded.contains_key(&key) {
            self.loaded.insert(key.clone(), self.load(reconciler).await?);
        }
        Ok(&self.loaded[&key])
    }

    async fn load(&self, reconciler: Option<(String, Arc<Spec>)>) -> anyhow::Result<Subject> {
        let spec = reconciler.as_ref().map(|(_, spec)| spec);
        let artifact = self.flags.plugin.as_deref().map(Artifact::from_argument).or_else(|| Some(spec?.plugin.clone()));
        let (artifact, loaded) = match (self.project_to_pack(artifact.as_ref()), artifact) {
            (Some(project), _) => {
                let (_, described) = packing::pack(&project, None, None, self.loader).await?;
                (Artifact { source: project.display().to_string(), ..Artifact::default() }, described.loaded)
            }
            (None, Some(artifact)) => {
                authoring::warn_if_stale(Path::new(&artifact.source));
                let loaded = self.loader.plugin(&artifact).await?;
                (artifact, loaded)
            }
            (None, None) => bail!("there is no plugin to call, and no reconciler.yaml; give --plugin or --config"),
        };
        let (own, config) =
            spec.map_or((BTreeMap::new(), "{}".into()), |spec| (spec.tools.clone(), spec.config_json()));
        let declared = declared_tools(&loaded, config).await;
        for name in declared.iter().filter(|name| spec.is_some() && !own.contains_key(*name)) {
            tracing::warn!(
                "the plugin runs the tool {name:.80}, which `wasmop run` finds only in the Reconciler's spec.tools"
            );
        }
        let tools = self.flags.tools.choose(own, &declared);
        let services = self.host.services(ExecPolicy::default(), Duration::MAX)?;
        Ok(Subject::new(artifact, loaded, reconciler, tools, self.loader.clone(), services))
    }

    /// Packing takes no time, so a project in YAML is run as it is now, whatever has been built of it.
    fn project_to_pack(&self, artifact: Option<&Artifact>) -> Option<PathBuf> {
        let Some(artifact) = artifact else { return self.project.clone() };
        let Ok(Location::File(file)) = artifact.location() else { return None };
        let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let can_pack = !file.exists() || bundled::plugin_for(folder).is_ok();
        (self.flags.plugin.is_none() && bundled::is_yaml_project(folder) && can_pack).then(|| folder.into())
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
