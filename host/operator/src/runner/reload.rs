//! When a Reconciler is loaded again, and what serves it if that fails.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch::Receiver;
use tokio::time::Instant;
use wasmop_engine::loader::{Loaded, Origin};
use wasmop_engine::{Controller, SetupError};
use wasmop_files::reconcilers;
use wasmop_model::interface::StatusWriter;
use wasmop_model::reconciler::{Artifact, Location, Spec};
use wasmop_sandbox::Plugin;

use super::{Runner, Serving, TICK, Wake};
use crate::claims::Standing;
use crate::plugins::{Plugins, Resolver, baseline};
use crate::problem::Problem;
use crate::source::Entry;

const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// What a rollout's checkpoint tells this process to load.
#[derive(Default, PartialEq)]
pub(super) struct Directions {
    baseline: Option<String>,
    /// Only the first shard looks up the tag, and the others follow it.
    candidate: Option<Artifact>,
}

pub(super) struct Trouble {
    pub problem: Problem,
    retry_at: Instant,
    delay: Duration,
    /// Of a plugin file, whose rewriting is worth a try at once.
    stamp: Option<Origin>,
}

impl Runner {
    /// Serves as much of the entry as can be served, unless it is interrupted.
    pub(super) async fn reload(&mut self, entry: &Entry, entries: &mut Receiver<Entry>) -> Option<Wake> {
        let host = self.host.clone();
        let in_force = self.serving.as_ref().map(|serving| serving.plugins.stable.spec.clone());
        let spec = match &entry.reconciler.spec {
            Ok(spec) => spec,
            Err(cause) => {
                if let Some(in_force) = in_force.filter(|in_force| entry.reconciler.restraining(in_force) != **in_force)
                {
                    self.restrain(&Arc::new(entry.reconciler.restraining(&in_force))).await;
                }
                self.settle(Some(SetupError::InvalidSpec(cause.clone()).into()), None);
                self.declare();
                return None;
            }
        };
        // A new plugin may take minutes to load. A withdrawn grant or a suspension holds from now.
        let is_retry = self.trouble.is_some();
        if !is_retry && in_force.is_some_and(|old| spec.plugin != old.plugin && spec.changes_restraints_of(&old)) {
            self.restrain(spec).await;
        }
        let stamp = match spec.plugin.location() {
            Ok(Location::File(path)) => Some(Origin::file(reconcilers::stamp(&path))),
            _ => None,
        };
        let activated = tokio::select! {
            activated = self.activate(spec) => activated,
            wake = Self::interrupted(&host, entries) => return Some(wake),
        };
        match &activated {
            Ok(plugins) => self.switch_to(Some(plugins.clone())).await,
            Err(Problem::StatusConflict { .. }) => self.stop().await,
            Err(_) => {
                let stand_in = tokio::select! {
                    stand_in = self.stand_in(spec, true) => stand_in,
                    wake = Self::interrupted(&host, entries) => return Some(wake),
                };
                // A retry that fails again changes nothing, and must not reconcile every parent again.
                let is_same = |serving: &Serving| {
                    !serving.plugins.stable.crd_has_changed()
                        && stand_in.as_ref().is_none_or(|new| new.digests() == serving.plugins.digests())
                };
                if !(is_retry && self.serving.as_ref().is_some_and(is_same)) {
                    self.switch_to(stand_in).await;
                }
            }
        }
        self.settle(activated.err(), stamp);
        self.note_readiness(spec);
        self.declare();
        None
    }

    pub(super) fn resolver(&self) -> Resolver<'_> {
        let in_force = self.serving.as_ref().map(|serving| &serving.plugins);
        Resolver { runtime: &self.host.runtime, name: &self.name, in_force, checkpoint: &self.checkpoint }
    }

    fn directions(&self, spec: &Spec) -> Directions {
        let baseline = baseline(spec, &self.checkpoint).map(|good| good.digest.clone());
        let followed = self.checkpoint.open_rollout().filter(|rollout| {
            baseline.is_some() && !self.host.runtime.shard.is_first() && rollout.source == spec.plugin.source
        });
        Directions {
            baseline,
            candidate: followed.and_then(|rollout| spec.plugin.at(&rollout.source, &rollout.digest)),
        }
    }

    async fn activate(&mut self, spec: &Arc<Spec>) -> Result<Plugins, Problem> {
        self.checkpoint = self.reporter.ledger.checkpoint().await?;
        self.reloaded_for = self.directions(spec);
        let artifact = self.reloaded_for.candidate.clone().unwrap_or_else(|| spec.plugin.clone());
        let loaded = self.load(artifact).await?;
        self.resolver().install(spec, loaded, &self.claims).await
    }

    /// If not even that can be had, as when the new kind is not served, the old parents stay served under the new restraints.
    async fn stand_in(&self, spec: &Arc<Spec>, may_pull: bool) -> Option<Plugins> {
        let resolver = self.resolver();
        match (resolver.last_good(spec, may_pull).await, resolver.in_force) {
            (Err(_), Some(in_force)) => {
                let target = in_force.stable.spec.target.clone();
                resolver.last_good(&Arc::new(Spec { target, ..(**spec).clone() }), false).await.ok()
            }
            (found, _) => found.ok(),
        }
    }

    /// Puts the plugins in force under a spec's restraints, without loading anything.
    async fn restrain(&mut self, spec: &Arc<Spec>) {
        let plugins = self.stand_in(spec, false).await;
        self.switch_to(plugins).await;
    }

    /// Tells the others that this Reconciler has loaded, or has failed to.
    pub(super) fn declare(&self) {
        let writes = |serving: &Serving| serving.plugins.stable.status_writer() != StatusWriter::Nobody;
        self.claims.declare(&self.name, self.serving.as_ref().is_some_and(writes));
        if self.claims.are_declared() {
            self.host.readiness.reach();
        }
    }

    fn settle(&mut self, problem: Option<Problem>, stamp: Option<Origin>) {
        let delay =
            self.trouble.as_ref().map_or(Duration::from_secs(1), |trouble| (trouble.delay * 2).min(LONGEST_RETRY));
        self.trouble = problem.map(|problem| Trouble { problem, retry_at: Instant::now() + delay, delay, stamp });
    }

    async fn load(&mut self, artifact: Artifact) -> Result<Loaded<Plugin>, Problem> {
        let load_failed = self.trouble.as_ref().is_some_and(|trouble| {
            matches!(trouble.problem, Problem::Setup(SetupError::PluginInvalid(_) | SetupError::PluginUnavailable(_)))
        });
        let loaded = match self.loaded.take().filter(|(known, _)| *known == artifact && !load_failed) {
            Some((_, loaded)) if !self.strays(&artifact, &loaded) => loaded,
            _ => {
                self.host.runtime.loader.pinned_plugin(&artifact, self.checkpoint.pinned(&artifact).as_deref()).await?
            }
        };
        Ok(self.loaded.insert((artifact, loaded)).1.clone())
    }

    /// Whether another shard found another digest under the tag, and recorded it first.
    fn strays(&self, artifact: &Artifact, loaded: &Loaded<Plugin>) -> bool {
        self.checkpoint.pinned(artifact).is_some_and(|pinned| pinned != loaded.digest)
    }

    pub(super) async fn switch_to(&mut self, plugins: Option<Plugins>) {
        let Some(plugins) = plugins else { return self.stop().await };
        self.pin_tools(&plugins);
        let (new, canary) = (&plugins.stable, plugins.canary(&self.checkpoint));
        match self.serving.take().map(|serving| (serving.controller, serving.plugins.stable)) {
            Some((controller, old)) if old.spec.target == new.spec.target && old.resource == new.resource => {
                controller.replace(new.clone(), canary);
                return self.serving = Some(Serving { controller, plugins });
            }
            Some((controller, old)) if old.resource.kind.same_kind(&new.resource.kind) => controller.stop().await,
            Some((controller, old)) => match self.may_release(&old.spec).await {
                true => drop(controller.retire().await),
                false => controller.stop().await,
            },
            None => {}
        }
        let accepted = self.checkpoint.accepted_by(self.host.runtime.shard);
        let controller = Controller::start(&self.host.runtime.connection, &new.resource, new.clone(), canary, accepted);
        self.serving = Some(Serving { controller, plugins });
    }

    pub(super) async fn is_outdated(&mut self, entry: &Entry) -> bool {
        let Ok(spec) = &entry.reconciler.spec else { return false };
        let failed_file = self.trouble.as_ref().and_then(|trouble| Some((&spec.plugin, trouble.stamp.as_ref()?)));
        let followed = self.loaded.as_ref().map(|(artifact, loaded)| (artifact, &loaded.origin)).or(failed_file);
        if let Some((artifact, origin)) = followed
            && self.host.runtime.loader.has_moved(artifact, origin).await
        {
            self.loaded = None;
            return true;
        }
        if self.loaded.as_ref().is_some_and(|(artifact, loaded)| self.strays(artifact, loaded)) {
            return true;
        }
        let directions = self.directions(spec);
        let is_served_alone = |serving: &Serving| {
            Some(serving.plugins.digests()) == directions.baseline.as_deref().map(|digest| vec![digest])
        };
        if directions != self.reloaded_for
            && (directions.candidate.is_some() || !self.serving.as_ref().is_some_and(is_served_alone))
        {
            return true;
        }
        let standing = self.claims.standing(&self.name);
        if let Some(trouble) = &self.trouble {
            let resolved = matches!(trouble.problem, Problem::StatusConflict { .. }) && standing == Standing::Clear;
            if resolved || Instant::now() >= trouble.retry_at {
                return true;
            }
        }
        let Some(Serving { controller, plugins }) = &self.serving else { return false };
        let active = &plugins.stable;
        self.pin_tools(plugins);
        if active.capabilities.tools.reload_moved().await {
            controller.reconcile_all();
        }
        if active.status_writer() != StatusWriter::Nobody
            && let Standing::After(earlier) = standing
        {
            self.stop().await;
            self.trouble = Some(Trouble {
                problem: Problem::StatusConflict { earlier },
                retry_at: Instant::now(),
                delay: TICK,
                stamp: None,
            });
            return true;
        }
        active.crd_has_changed()
    }
}
