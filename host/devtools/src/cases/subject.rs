//! A plugin under test, with the Reconciler that it runs by.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use serde_json::{Value, json};
use wasmop_engine::Described;
use wasmop_engine::conversion::Converter;
use wasmop_engine::effects::{Services, Toolbox};
use wasmop_engine::loader::{Loaded, Loader};
use wasmop_model::reconciler::{Artifact, Limits, Permissions, ReconcilerMode, Spec};
use wasmop_model::{Kind, json};
use wasmop_sandbox::Plugin;

use super::case::Case;

pub struct Subject {
    artifact: Artifact,
    pub loaded: Loaded<Plugin>,
    pub reconciler: Option<(String, Arc<Spec>)>,
    /// The Reconciler's, with those of the command line in their place.
    tools: BTreeMap<String, Artifact>,
    pub(super) loader: Arc<Loader>,
    pub services: Arc<Services>,
    /// Each tool is loaded once for all cases.
    pub(super) toolbox: Toolbox,
}

impl Subject {
    pub fn new(
        artifact: Artifact,
        loaded: Loaded<Plugin>,
        reconciler: Option<(String, Arc<Spec>)>,
        tools: BTreeMap<String, Artifact>,
        loader: Arc<Loader>,
        services: Arc<Services>,
    ) -> Self {
        let toolbox = Toolbox::new(&tools, &loader, None);
        Self { loaded, artifact, reconciler, tools, loader, services, toolbox }
    }

    pub fn target(&self) -> Option<Kind> {
        self.reconciler.as_ref().map(|(_, spec)| spec.target.kind())
    }

    /// The kinds that the plugin names when it is told of none.
    pub async fn own_kinds(&self) -> anyhow::Result<Vec<Kind>> {
        let limits = Limits::PLUGIN;
        let described = Described::new(self.loaded.clone(), None, "{}".into(), limits).await;
        let options = described.map_err(|cause| anyhow!("{}: {cause}", self.artifact.source))?.declaration.options;
        let served = options.serves.iter().map(|served| Kind::new(&served.api_version, &served.kind));
        Ok(options.target.into_iter().chain(served).collect())
    }

    /// The Reconciler's spec as this case and the command line change it.
    pub(super) async fn spec_for(&self, case: &Case) -> anyhow::Result<Spec> {
        let kind = Kind::of(&case.parent);
        let mut spec = match &self.reconciler {
            Some((_, spec)) => Spec::clone(spec),
            None => {
                let (plugin, config) = (&self.loaded.component, json!(case.config.clone().unwrap_or_default()));
                let converter =
                    Converter::of_own_version(plugin, &kind, &config.to_string(), Limits::PLUGIN, &self.services).await;
                let hub = converter.map_or(kind.clone(), |converter| converter.hub);
                serde_json::from_value(json!({"for": hub, "plugin": {"source": ""}, "permissions": any_grant(case)}))?
            }
        };
        let target = spec.target.kind();
        ensure!(target.same_kind(&kind), "{}: it is a {kind}, but the Reconciler is for {target}", case.parent_place);
        spec.plugin = self.artifact.clone();
        spec.tools = self.tools.clone();
        spec.mode = ReconcilerMode::Active;
        if let Some(config) = &case.config {
            spec.config = config.clone();
        }
        Ok(spec)
    }
}

fn any_grant(case: &Case) -> Value {
    let mut grants = json!(Permissions::any_object());
    // Harmless where only stand-ins answer.
    if case.seal.is_some() {
        json::object_at(&mut grants, &[])
            .extend(["sources", "http", "clusters"].map(|key| (key.into(), Value::from(["*"]))));
    }
    grants
}
