//! A Reconciler and a plugin, to be previewed under the caller's own identity.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use wasmop_cluster::{Connection, Filter};
use wasmop_engine::conversion::Converter;
use wasmop_engine::{Described, Runtime, Setup};
use wasmop_files::reconcilers;
use wasmop_model::reconciler::{API_VERSION, Artifact, KIND, Location, Reconciler, Spec};
use wasmop_model::{Kind, Object};

pub struct Candidate {
    pub runtime: Runtime,
    pub name: String,
    pub spec: Arc<Spec>,
    pub source: String,
    pub plugin: Arc<Described>,
    converter: Option<Converter>,
}

/// Those in `config`, or else those in the cluster.
pub async fn reconcilers(connection: &Arc<Connection>, config: Option<&Path>) -> anyhow::Result<Vec<Reconciler>> {
    if let Some(config) = config {
        return reconcilers::read(config);
    }
    let served = connection.discovery.resource(&Kind::new(API_VERSION, KIND), None).await?;
    let resource = served.context("the cluster has no Reconcilers; give the operator's file with --config")?;
    let watch = connection.watch(&resource, Filter::default());
    watch.synced(None).await.context("cannot list Reconcilers")?;
    Ok(watch.all().iter().map(|object| Reconciler::parse(&object.value(), None)).collect())
}

async fn describe(runtime: &Runtime, spec: &Spec, artifact: &Artifact) -> anyhow::Result<Described> {
    let loaded = runtime.loader.plugin(artifact).await?;
    // A later plugin may reconcile a later version, to which `for` would move with it.
    let kind = Converter::with_own_hub(&loaded.component, spec, &runtime.services).await.target.kind();
    let described = Described::new(loaded, Some(kind), spec.config_json(), spec.limits()).await;
    described.map_err(|cause| anyhow!("{}: {cause}", artifact.source))
}

/// Which plugin it is: a tag may have moved since the operator pulled it.
impl fmt::Display for Candidate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({})", self.source, self.plugin.loaded.digest)
    }
}

impl Candidate {
    /// `plugin` is what a command line names in place of the Reconciler's own.
    pub async fn new(
        mut runtime: Runtime,
        all: Vec<Reconciler>,
        name: &str,
        plugin: Option<&str>,
    ) -> anyhow::Result<Self> {
        let reconciler = all.iter().find(|reconciler| reconciler.name == name).with_context(|| {
            let names: Vec<_> = all.iter().map(|reconciler| &*reconciler.name).collect();
            format!(
                "there is no Reconciler {name}; there {}",
                if names.is_empty() { "are none".into() } else { format!("are only these: {}", names.join(", ")) }
            )
        })?;
        let spec = reconciler.spec.clone().map_err(anyhow::Error::msg)?;
        let mut artifact = plugin.map_or_else(|| spec.plugin.clone(), Artifact::from_argument);
        // The operator would refuse it without the signature.
        if matches!(artifact.location(), Ok(Location::Registry(_))) {
            artifact.verify.clone_from(&spec.plugin.verify);
        }
        let plugin = Arc::new(describe(&runtime, &spec, &artifact).await?);
        plugin.check_crds(&spec.target.kind())?;
        runtime.is_served = Arc::new(move |name| all.iter().any(|reconciler| reconciler.name == name));
        let in_hub = Converter::with_own_hub(&plugin.loaded.component, &spec, &runtime.services).await;
        let converter = Converter::new(&plugin, &in_hub, &runtime.services);
        Ok(Self { runtime, name: name.into(), spec, source: artifact.source, plugin, converter })
    }

    /// The plugin that the Reconciler names.
    pub(super) async fn current_plugin(&self) -> anyhow::Result<Described> {
        describe(&self.runtime, &self.spec, &self.spec.plugin).await
    }

    /// A parent that was read in any version, as the plugin is to see it.
    pub async fn in_hub(&self, parent: Arc<Object>) -> anyhow::Result<Arc<Object>> {
        let Some(converter) = &self.converter else { return Ok(parent) };
        let (hub, value) = (&converter.hub, parent.value());
        if Kind::of(&value) == *hub {
            return Ok(parent);
        }
        Ok(Arc::new(Object::new(
            hub,
            converter.convert(value, hub.version()).await.map_err(anyhow::Error::msg)?,
            false,
        )))
    }

    /// For a plugin that converts, parents are read in its hub if the cluster has that yet, and else in another version.
    pub async fn setup(&self) -> anyhow::Result<Arc<Setup>> {
        let mut spec = self.spec.clone();
        if let Some(Converter { hub, .. }) = &self.converter {
            let catalog = self.runtime.connection.discovery.catalog().await?;
            if let Some(served) = catalog.exact(hub).or(catalog.preferred(hub.group(), &hub.kind)) {
                Arc::make_mut(&mut spec).target = self.spec.target.in_version_of(&served.kind);
            }
        }
        let setup = self.runtime.setup(&self.name, &spec, Some(self.plugin.clone()), None).await;
        setup.map_err(|cause| anyhow!("Reconciler {}: {cause}", self.name))
    }
}
