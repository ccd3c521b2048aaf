//! Which plugins serve a Reconciler: the one that its spec names, the last good one, or in a rollout both.

use std::sync::Arc;

use wasmop_engine::loader::Loaded;
use wasmop_engine::{Canary, Described};
use wasmop_model::reconciler::{Artifact, LastGood, ReconcilerMode, Record, RolloutStatus, Spec};
use wasmop_sandbox::Plugin;

use crate::activation::{Activation, Active, Problem};

#[derive(Clone)]
pub struct Lineup {
    /// Serves all parents that the candidate does not.
    pub stable: Active,
    /// A new digest that is being rolled out. It has no plugin if that could not be loaded.
    pub candidate: Option<Active>,
}

/// The digest from which a new one would be rolled out.
pub fn baseline<'a>(spec: &Spec, record: &'a Record) -> Option<&'a LastGood> {
    record.last_good_for(&spec.target).filter(|_| spec.rollout.is_some() && spec.mode == ReconcilerMode::Active)
}

impl Lineup {
    /// The recorded rollout, if it is of this candidate.
    pub fn rollout<'a>(&self, record: &'a Record) -> Option<&'a RolloutStatus> {
        let setup = &self.candidate.as_ref()?.setup;
        let attempt = setup.spec.rollout.as_ref()?.attempt;
        let is_ours = |rollout: &&RolloutStatus| {
            setup.plugin.is_none() || (&*rollout.digest, rollout.attempt) == (setup.digest(), attempt)
        };
        record.rollout.as_ref().filter(is_ours)
    }

    pub fn canary(&self, record: &Record) -> Option<Canary> {
        let (cut, cleared) = self.rollout(record).map_or((0, 0), |rollout| (rollout.cut, rollout.cleared));
        Some(Canary { setup: self.candidate.as_ref()?.setup.clone(), cut, cleared })
    }

    /// Empty where there is no plugin.
    pub fn digests(&self) -> Vec<&str> {
        [&self.stable].into_iter().chain(&self.candidate).map(|active| active.setup.digest()).collect()
    }

    fn holding(&self, digest: &str) -> Option<&Active> {
        [&self.stable].into_iter().chain(&self.candidate).find(|active| active.setup.digest() == digest)
    }
}

/// Makes a lineup for a spec, from the one in force and what earlier processes recorded.
pub struct Casting<'a> {
    pub activation: Activation<'a>,
    pub in_force: Option<&'a Lineup>,
    pub record: &'a Record,
}

impl Casting<'_> {
    pub async fn with_plugin(&self, spec: &Arc<Spec>, loaded: Loaded<Plugin>) -> Result<Lineup, Problem> {
        let plugin = self.activation.describe(spec, loaded).await?;
        self.check_succession(spec, &plugin)?;
        let new = self.activation.with_plugin(spec, plugin).await?;
        let Some(good) = baseline(spec, self.record).filter(|good| good.digest != new.setup.digest()) else {
            return Ok(Lineup { stable: new, candidate: None });
        };
        // Under its own source, so that becoming active is meant for it too.
        let resumed =
            Spec { plugin: Artifact { source: good.source.clone(), ..spec.plugin.clone() }, ..(**spec).clone() };
        let stable = match self.keep(&resumed, &good.digest).await?.filter(|held| held.setup.spec.mode == spec.mode) {
            Some(held) => held,
            None => self.recall(spec, &good.source, &good.digest, good.config.as_deref()).await.map_err(|problem| {
                let remedy = "remove spec.rollout to move all parents to the new one at once";
                Problem::new(
                    "RolloutBlocked",
                    format!("the previous digest cannot be had: {}; {remedy}", problem.cause),
                )
            })?,
        };
        Ok(Lineup { stable, candidate: Some(new) })
    }

    /// A plugin may serve its kind under another name, but not in place of one that was written for something else.
    fn check_succession(&self, spec: &Spec, plugin: &Described) -> Result<(), Problem> {
        let in_force = self.in_force.map(|lineup| &lineup.stable.setup);
        let in_force = in_force.filter(|setup| setup.spec.target.qualified_kind() == spec.target.qualified_kind());
        let is_alike = match (in_force.and_then(|setup| setup.plugin.as_ref()), self.record.last_good_for(&spec.target))
        {
            (Some(earlier), _) => earlier.own_kind == plugin.own_kind,
            (_, Some(good)) => good.own_kind == plugin.own_kind || good.digest == plugin.loaded.digest,
            _ => true,
        };
        let fits = is_alike || plugin.own_kind.is_empty() || plugin.own_kind == spec.target.kind().kind;
        if fits { Ok(()) } else { Err(Problem::wrong_kind(plugin, &plugin.own_kind, spec)) }
    }

    /// The last good plugin, or none, under all of the spec that does not depend on the plugin.
    /// With `may_pull` it may take as long as any load.
    pub async fn stand_in(&self, spec: &Arc<Spec>, may_pull: bool) -> Result<Lineup, Problem> {
        let baseline = baseline(spec, self.record);
        let digest = baseline.map(|good| &*good.digest).or(self.in_force.map(|lineup| lineup.stable.setup.digest()));
        let mut stable = self.keep(spec, digest.unwrap_or_default()).await?;
        if let (None, Some(good), true) = (&stable, self.record.last_good_for(&spec.target), may_pull) {
            // Becoming active together with a new plugin was meant for that plugin.
            let rests = good.is_resting && spec.mode == ReconcilerMode::Active && good.source != spec.plugin.source;
            let spec = Spec { mode: if rests { ReconcilerMode::Suspended } else { spec.mode }, ..(**spec).clone() };
            stable = self.recall(&spec, &good.source, &good.digest, good.config.as_deref()).await.ok();
        }
        let stable = self.or_none(spec, stable).await?;
        let Some(rollout) = self.record.open_rollout().filter(|_| baseline.is_some()) else {
            return Ok(Lineup { stable, candidate: None });
        };
        // Parents that have moved wait, rather than being moved back by an outage.
        let mut candidate = self.keep(spec, &rollout.digest).await?;
        if candidate.is_none() && may_pull {
            candidate = self.recall(spec, &rollout.source, &rollout.digest, None).await.ok();
        }
        Ok(Lineup { stable, candidate: Some(self.or_none(spec, candidate).await?) })
    }

    async fn or_none(&self, spec: &Arc<Spec>, found: Option<Active>) -> Result<Active, Problem> {
        match found {
            Some(active) => Ok(active),
            None => self.activation.assemble(spec, None, Vec::new()).await,
        }
    }

    /// A plugin that is loaded already, with its own config, unless the spec would refuse it.
    async fn keep(&self, spec: &Spec, digest: &str) -> Result<Option<Active>, Problem> {
        let held = self.in_force.and_then(|lineup| lineup.holding(digest)).filter(|held| held.setup.plugin.is_some());
        let Some((held, spec)) = held.and_then(|held| Some((held, spec.with_plugin_of(&held.setup.spec)?))) else {
            return Ok(None);
        };
        self.activation.assemble(&Arc::new(spec), held.setup.plugin.clone(), held.lacks.clone()).await.map(Some)
    }

    /// Loads a recorded digest under the spec's login and keys. Its CRDs are not installed: a later one's may be there.
    async fn recall(&self, spec: &Spec, source: &str, digest: &str, config: Option<&str>) -> Result<Active, Problem> {
        let elsewhere = || {
            Problem::new(
                "PluginUnavailable",
                format!("{source} is not in the repository or folder of spec.plugin.source"),
            )
        };
        let loaded = self.activation.host.loader.plugin(&spec.plugin.at(source, digest).ok_or_else(elsewhere)?).await?;
        if loaded.digest != digest {
            return Err(Problem::new("PluginUnavailable", format!("{source} is no longer {digest}")));
        }
        let spec = Arc::new(Spec {
            plugin: Artifact { source: source.into(), ..spec.plugin.clone() },
            config: config.and_then(|config| serde_json::from_str(config).ok()).unwrap_or_else(|| spec.config.clone()),
            ..spec.clone()
        });
        let plugin = self.activation.describe(&spec, loaded).await?;
        self.activation.assemble(&spec, Some(Arc::new(plugin)), Vec::new()).await?.checked()
    }
}
