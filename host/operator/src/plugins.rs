//! Which plugins serve a Reconciler: the one that its spec names, the last good one, or in a rollout both.

use std::sync::Arc;

use wasmop_cluster::crd;
use wasmop_engine::conversion::Converter;
use wasmop_engine::loader::Loaded;
use wasmop_engine::{Canary, Controller, Described, Setup, SetupError};
use wasmop_model::interface::StatusWriter;
use wasmop_model::reconciler::{Artifact, Checkpoint, LastGood, ReconcilerMode, RolloutStatus, Spec};
use wasmop_model::schema;
use wasmop_sandbox::Plugin;

use crate::claims::Claims;
use crate::conversion;
use crate::host::Host;
use crate::problem::Problem;

#[derive(Clone)]
pub struct Plugins {
    /// Serves all parents that the candidate does not.
    pub stable: Arc<Setup>,
    /// A new digest that is being rolled out. It has no plugin if that could not be loaded.
    pub candidate: Option<Arc<Setup>>,
}

/// A running controller, with the plugins that it was given.
pub struct Serving {
    pub controller: Controller,
    pub plugins: Plugins,
}

/// Sets up the plugins for a spec, from those in force and what earlier processes recorded.
pub struct Resolver<'a> {
    pub host: &'a Host,
    pub name: &'a str,
    pub in_force: Option<&'a Plugins>,
    pub checkpoint: &'a Checkpoint,
}

/// The digest from which a new one would be rolled out.
pub fn baseline<'a>(spec: &Spec, checkpoint: &'a Checkpoint) -> Option<&'a LastGood> {
    checkpoint.last_good_for(&spec.target).filter(|_| spec.rollout.is_some() && spec.mode == ReconcilerMode::Active)
}

impl Plugins {
    pub fn setups(&self) -> impl Iterator<Item = &Arc<Setup>> {
        [&self.stable].into_iter().chain(&self.candidate)
    }

    /// Empty where there is no plugin.
    pub fn digests(&self) -> Vec<&str> {
        self.setups().map(|setup| setup.digest()).collect()
    }

    /// The latest of them that serves several versions of its kind.
    pub fn converting(&self) -> Option<&Arc<Setup>> {
        let converts = |setup: &&Arc<Setup>| {
            setup.plugin.as_ref().is_some_and(|plugin| plugin.converted_crd(&setup.resource.kind).is_some())
        };
        self.setups().filter(converts).last()
    }

    pub fn pin_tools(&self, checkpoint: &Checkpoint) {
        for setup in self.setups() {
            setup.capabilities.tools.pin(|artifact| checkpoint.pinned(artifact));
        }
    }

    /// The recorded rollout, if it is of this candidate.
    pub fn rollout<'a>(&self, checkpoint: &'a Checkpoint) -> Option<&'a RolloutStatus> {
        let (setup, rollout) = (self.candidate.as_ref()?, checkpoint.rollout.as_ref()?);
        let attempt = setup.spec.rollout.as_ref()?.attempt;
        let is_ours = setup.plugin.is_none() || rollout.digest == setup.digest() && rollout.attempt == attempt;
        is_ours.then_some(rollout)
    }

    pub fn canary(&self, checkpoint: &Checkpoint) -> Option<Canary> {
        let (cut, cleared) = self.rollout(checkpoint).map_or((0, 0), |rollout| (rollout.cut, rollout.cleared));
        Some(Canary { setup: self.candidate.clone()?, cut, cleared })
    }
}

impl Resolver<'_> {
    /// The plugin that the spec names, with its CRDs installed. In a rollout it is the candidate.
    pub async fn install(&self, spec: &Arc<Spec>, loaded: Loaded<Plugin>, claims: &Claims) -> Result<Plugins, Problem> {
        let mut plugin = Described::for_spec(loaded, spec).await?;
        self.check_succession(spec, &plugin)?;
        plugin.check_kind(spec)?;
        plugin.check_crds(&spec.target.kind())?;
        self.check_rollout(spec, &plugin)?;
        let writes_status = plugin.status_writer != StatusWriter::Nobody;
        claims.declare(self.name, writes_status);
        if writes_status && let Some(earlier) = claims.await_rival(self.name).await {
            return Err(Problem::StatusConflict { earlier });
        }
        plugin.crd_lacks = self.install_crds(spec, &plugin).await?;
        let new = self.setup(spec, Some(Arc::new(plugin))).await?;
        new.capabilities.tools.load_polled().await;

        let Some(good) = baseline(spec, self.checkpoint).filter(|good| good.digest != new.digest()) else {
            return Ok(Plugins { stable: new, candidate: None });
        };
        // Under its own source, so that becoming active is meant for it too.
        let stable = match self.reuse(&with_source(spec, &good.source), &good.digest).await? {
            Some(held) if held.spec.mode == spec.mode => held,
            _ => {
                let pulled = self.pull(spec, &good.source, &good.digest, good.config.as_deref()).await;
                pulled.map_err(Problem::RolloutBlocked)?
            }
        };
        Ok(Plugins { stable, candidate: Some(new) })
    }

    /// The last good plugin, or none, under all of the spec that does not depend on the plugin.
    /// With `may_pull` it may take as long as any load.
    pub async fn last_good(&self, spec: &Arc<Spec>, may_pull: bool) -> Result<Plugins, SetupError> {
        let baseline = baseline(spec, self.checkpoint);
        let digest = baseline.map(|good| &*good.digest).or(self.in_force.map(|plugins| plugins.stable.digest()));
        let mut stable = self.reuse(spec, digest.unwrap_or_default()).await?;
        if stable.is_none()
            && may_pull
            && let Some(good) = self.checkpoint.last_good_for(&spec.target)
        {
            // Becoming active together with a new plugin was meant for that plugin.
            let rests = good.is_resting && spec.mode == ReconcilerMode::Active && good.source != spec.plugin.source;
            let spec = Spec { mode: if rests { ReconcilerMode::Suspended } else { spec.mode }, ..(**spec).clone() };
            stable = self.pull(&spec, &good.source, &good.digest, good.config.as_deref()).await.ok();
        }
        let stable = self.or_without_plugin(spec, stable).await?;
        let Some(rollout) = self.checkpoint.open_rollout().filter(|_| baseline.is_some()) else {
            return Ok(Plugins { stable, candidate: None });
        };
        // Parents that have moved wait, rather than being moved back by an outage.
        let mut candidate = self.reuse(spec, &rollout.digest).await?;
        if candidate.is_none() && may_pull {
            candidate = self.pull(spec, &rollout.source, &rollout.digest, None).await.ok();
        }
        Ok(Plugins { stable, candidate: Some(self.or_without_plugin(spec, candidate).await?) })
    }

    /// A plugin may serve its kind under another name, but not in place of one that was written for something else.
    fn check_succession(&self, spec: &Spec, plugin: &Described) -> Result<(), SetupError> {
        let in_force = self.in_force.map(|plugins| &plugins.stable);
        let in_force = in_force.filter(|setup| setup.spec.target.qualified_kind() == spec.target.qualified_kind());
        let last_good = self.checkpoint.last_good_for(&spec.target);
        let is_alike = match (in_force.and_then(|setup| setup.plugin.as_ref()), last_good) {
            (Some(earlier), _) => earlier.own_kind == plugin.own_kind,
            (_, Some(good)) => good.own_kind == plugin.own_kind || good.digest == plugin.loaded.digest,
            _ => true,
        };
        let fits = is_alike || plugin.own_kind.is_empty() || plugin.own_kind == spec.target.kind().kind;
        if fits { Ok(()) } else { Err(plugin.wrong_kind(&plugin.own_kind, spec)) }
    }

    /// Both plugins of a rollout are given the version that `for` names.
    fn check_rollout(&self, spec: &Spec, plugin: &Described) -> Result<(), SetupError> {
        let (kind, earlier) = (spec.target.kind(), self.in_force.map(|plugins| &plugins.stable));
        let has_moved = earlier.is_some_and(|earlier| earlier.plugin.is_some() && earlier.resource.kind != kind);
        if has_moved && plugin.converted_crd(&kind).is_some() && baseline(spec, self.checkpoint).is_some() {
            let cause = "spec.rollout: the previous plugin cannot read the version that spec.for now names; remove spec.rollout for this upgrade";
            return Err(SetupError::InvalidSpec(cause.into()));
        }
        Ok(())
    }

    /// Gives what those lack that are not wasmop's to upgrade.
    async fn install_crds(&self, spec: &Spec, plugin: &Described) -> Result<Vec<String>, Problem> {
        let (connection, kind) = (&self.host.runtime.connection, spec.target.kind());
        let mut lacks = Vec::new();
        for manifest in &plugin.crds {
            lacks.extend(match plugin.crd_of(&kind) == Some(manifest) {
                true => conversion::install_crd(self.host, self.name, spec, plugin, manifest).await?,
                false => crd::install(connection, manifest, &kind.kind, spec.mode == ReconcilerMode::Active).await?,
            });
        }
        if lacks.is_empty() && plugin.crd_of(&kind).is_some_and(|crd| !schema::version(crd, kind.version()).is_null()) {
            connection.discovery.await_resource(&kind).await?;
        }
        Ok(lacks)
    }

    async fn setup(&self, spec: &Arc<Spec>, plugin: Option<Arc<Described>>) -> Result<Arc<Setup>, SetupError> {
        self.host.runtime.setup(self.name, spec, plugin, self.in_force.map(|plugins| &*plugins.stable)).await
    }

    async fn setup_earlier(&self, spec: Spec, plugin: Option<Arc<Described>>) -> Result<Arc<Setup>, SetupError> {
        let setup = self.setup(&Arc::new(spec), plugin).await?;
        setup.check_version()?;
        Ok(setup)
    }

    async fn or_without_plugin(&self, spec: &Arc<Spec>, found: Option<Arc<Setup>>) -> Result<Arc<Setup>, SetupError> {
        match found {
            Some(setup) => Ok(setup),
            None => self.setup(spec, None).await,
        }
    }

    /// A plugin that is loaded already, with its own config, unless the spec would refuse it.
    async fn reuse(&self, spec: &Spec, digest: &str) -> Result<Option<Arc<Setup>>, SetupError> {
        let mut in_force = self.in_force.into_iter().flat_map(Plugins::setups);
        let Some(held) = in_force.find(|setup| setup.plugin.is_some() && setup.digest() == digest) else {
            return Ok(None);
        };
        let Some(spec) = spec.with_plugin_of(&held.spec) else { return Ok(None) };
        Ok(Some(self.setup_earlier(spec, held.plugin.clone()).await?))
    }

    /// Loads a recorded digest under the spec's login and keys. Its CRDs are not installed: a later one's may be there.
    async fn pull(
        &self,
        spec: &Spec,
        source: &str,
        digest: &str,
        config: Option<&str>,
    ) -> Result<Arc<Setup>, SetupError> {
        let Some(artifact) = spec.plugin.at(source, digest) else {
            let cause = format!("{source} is not in the repository or folder of spec.plugin.source");
            return Err(SetupError::PluginUnavailable(cause));
        };
        let loaded = self.host.runtime.loader.plugin(&artifact).await?;
        if loaded.digest != digest {
            return Err(SetupError::PluginUnavailable(format!("{source} is no longer {digest}")));
        }
        let mut spec = with_source(spec, source);
        if let Some(config) = config.and_then(|config| serde_json::from_str(config).ok()) {
            spec.config = config;
        }
        // `for` may have moved to another version with a plugin that was refused. A rollout's two plugins share one.
        if baseline(&spec, self.checkpoint).is_none() {
            spec = Converter::with_own_hub(&loaded.component, &spec, &self.host.runtime.services).await;
        }
        let plugin = Described::for_spec(loaded, &spec).await?;
        self.setup_earlier(spec, Some(Arc::new(plugin))).await
    }
}

fn with_source(spec: &Spec, source: &str) -> Spec {
    Spec { plugin: Artifact { source: source.into(), ..spec.plugin.clone() }, ..spec.clone() }
}
