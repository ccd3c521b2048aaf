//! When a Reconciler is loaded again, and what serves it if that fails.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use wasmop_engine::loader::{Loaded, Origin};
use wasmop_engine::{Controller, SetupError};
use wasmop_files::reconcilers;
use wasmop_model::interface::StatusWriter;
use wasmop_model::reconciler::{Artifact, Location, ReconcilerMode, Spec};
use wasmop_sandbox::Plugin;

use super::{Interrupt, Supervisor, unless};
use crate::claims::Conflict;
use crate::conversion;
use crate::host::Host;
use crate::plugins::{Plugins, Resolver, Serving, baseline};
use crate::problem::Problem;
use crate::source::Entry;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// What a recorded rollout tells this process to load.
#[derive(Default, PartialEq)]
pub(super) struct RolloutDigests {
    baseline: Option<String>,
    /// Only the first shard looks up the tag, and the others follow it.
    candidate: Option<Artifact>,
}

pub(super) struct LoadFailure {
    pub problem: Problem,
    pub retry_at: Instant,
    delay: Duration,
    /// Of a plugin file, whose rewriting is worth a try at once.
    file: Option<Origin>,
}

impl Supervisor {
    /// Serves as much of the entry as can be served.
    pub(super) async fn reload(&mut self, entry: &Entry) -> Result<(), Interrupt> {
        match &entry.reconciler.spec {
            Ok(spec) => {
                self.reload_spec(spec).await?;
                self.note_readiness(spec);
            }
            Err(cause) => {
                if let Some(in_force) = self.spec_in_force() {
                    let restrained = entry.reconciler.restraining(&in_force);
                    if restrained != *in_force {
                        self.restrain(&Arc::new(restrained)).await;
                    }
                }
                self.back_off(SetupError::InvalidSpec(cause.clone()).into(), None);
            }
        }
        self.declare();
        Ok(())
    }

    async fn reload_spec(&mut self, spec: &Arc<Spec>) -> Result<(), Interrupt> {
        // A new plugin may take minutes to load. A suspension holds from now, and a withdrawn grant from the next pass.
        let is_retry = self.load_failure.is_some();
        if !is_retry
            && let Some(old) = self.spec_in_force()
            && spec.changes_restraints_of(&old)
            && (spec.plugin != old.plugin || spec.mode == ReconcilerMode::Suspended)
        {
            self.restrain(spec).await;
        }
        let file = match spec.plugin.location() {
            Ok(Location::File(path)) => Some(Origin::file(reconcilers::stamp(&path))),
            _ => None,
        };
        match unless(self.interrupt(), self.install(spec)).await? {
            Ok(plugins) => {
                self.switch_to(Some(plugins)).await;
                self.load_failure = None;
            }
            Err(problem @ Problem::StatusConflict { .. }) => {
                self.stop().await;
                self.back_off(problem, file);
            }
            Err(problem) => {
                let fallback = unless(self.interrupt(), self.fallback(spec, true)).await?;
                // A retry that fails again changes nothing, and must not reconcile every parent again.
                let is_same = self.serving.as_ref().is_some_and(|Serving { plugins, .. }| {
                    !plugins.stable.crd_has_changed()
                        && fallback.as_ref().is_none_or(|new| new.digests() == plugins.digests())
                });
                if !(is_retry && is_same) {
                    self.switch_to(fallback).await;
                }
                self.back_off(problem, file);
            }
        }
        Ok(())
    }

    async fn install(&mut self, spec: &Arc<Spec>) -> Result<Plugins, Problem> {
        self.checkpoint = self.store.checkpoint().await?;
        self.loaded_for = self.rollout_digests(spec);
        let artifact = self.loaded_for.candidate.clone().unwrap_or_else(|| spec.plugin.clone());
        let loaded = self.load(artifact).await?;
        self.resolver().install(spec, loaded, &self.claims).await
    }

    async fn load(&mut self, artifact: Artifact) -> Result<Loaded<Plugin>, Problem> {
        let should_pull_again = matches!(
            self.problem(),
            Some(Problem::Setup(SetupError::PluginInvalid(_) | SetupError::PluginUnavailable(_)))
        );
        let loaded = match self.loaded.take() {
            Some((known, loaded)) if known == artifact && !should_pull_again && !self.is_unpinned(&known, &loaded) => {
                loaded
            }
            _ => {
                self.host.runtime.loader.pinned_plugin(&artifact, self.checkpoint.pinned(&artifact).as_deref()).await?
            }
        };
        self.loaded = Some((artifact, loaded.clone()));
        Ok(loaded)
    }

    /// The last good plugin. If the spec's parents cannot be had, as when their kind is not served, the old ones stay
    /// served under the new restraints.
    async fn fallback(&self, spec: &Arc<Spec>, may_pull: bool) -> Option<Plugins> {
        if let Ok(plugins) = self.resolver().last_good(spec, may_pull).await {
            return Some(plugins);
        }
        let target = self.spec_in_force()?.target.clone();
        self.resolver().last_good(&Arc::new(Spec { target, ..(**spec).clone() }), false).await.ok()
    }

    /// Puts the plugins in force under a spec's restraints, without loading anything.
    async fn restrain(&mut self, spec: &Arc<Spec>) {
        let plugins = self.fallback(spec, false).await;
        self.switch_to(plugins).await;
    }

    fn back_off(&mut self, problem: Problem, file: Option<Origin>) {
        let delay = self.load_failure.as_ref().map_or(FIRST_RETRY, |earlier| (earlier.delay * 2).min(LONGEST_RETRY));
        self.load_failure = Some(LoadFailure { problem, retry_at: Instant::now() + delay, delay, file });
    }

    /// Keeps the controller if its parents stay the same, and else starts another.
    pub(super) async fn switch_to(&mut self, plugins: Option<Plugins>) {
        let Some(plugins) = plugins else { return self.stop().await };
        plugins.pin_tools(&self.checkpoint);
        let (new, canary) = (plugins.stable.clone(), plugins.canary(&self.checkpoint));
        if let Some(Serving { mut controller, plugins: earlier }) = self.serving.take() {
            let old = &earlier.stable;
            if old.spec.target == new.spec.target && old.resource == new.resource {
                controller.replace(new, canary);
                self.serving = Some(Serving { controller, plugins });
                return;
            }
            if !old.resource.kind.same_kind(&new.resource.kind) && self.may_release(&old.spec).await {
                let converter = conversion::keep_answering(&self.host, earlier.converting());
                controller.retire().await;
                self.release_crd(&old.spec, true, converter.is_some()).await;
            } else {
                controller.stop().await;
            }
        }
        let Host { runtime, lease_lost, .. } = &*self.host;
        let accepted = self.checkpoint.accepted_by(runtime.shard);
        let controller = Controller::start(&runtime.connection, new, canary, accepted, lease_lost);
        self.serving = Some(Serving { controller, plugins });
    }

    /// Tells the other supervisors that this Reconciler has loaded, or has failed to.
    pub(super) fn declare(&self) {
        self.claims.declare(&self.name, self.writes_status());
        if self.claims.are_declared() {
            self.host.readiness.mark_loaded();
        }
    }

    /// Also replaces the tools that have moved, which takes no reload.
    pub(super) async fn needs_reload(&mut self, entry: &Entry) -> bool {
        let Ok(spec) = &entry.reconciler.spec else { return false };
        if let Some((artifact, origin)) = self.plugin_source(entry)
            && self.host.runtime.loader.has_moved(&artifact, &origin).await
        {
            self.loaded = None;
            return true;
        }
        match self.claims.conflict(&self.name) {
            Conflict::With(earlier) if self.writes_status() => {
                self.stop().await;
                self.back_off(Problem::StatusConflict { earlier }, None);
                return true;
            }
            Conflict::None if matches!(self.problem(), Some(Problem::StatusConflict { .. })) => return true,
            _ => {}
        }
        if self.loaded.as_ref().is_some_and(|(artifact, loaded)| self.is_unpinned(artifact, loaded))
            || self.rollout_has_moved(spec)
            || self.load_failure.as_ref().is_some_and(|failure| Instant::now() >= failure.retry_at)
        {
            return true;
        }
        let Some(Serving { controller, plugins }) = &self.serving else { return false };
        plugins.pin_tools(&self.checkpoint);
        if plugins.stable.capabilities.tools.reload_moved().await {
            controller.reconcile_all();
        }
        plugins.stable.crd_has_changed()
    }

    /// The file or tag to follow: of the plugin that loaded, or of a file that did not.
    pub(super) fn plugin_source(&self, entry: &Entry) -> Option<(Artifact, Origin)> {
        let spec = entry.reconciler.spec.as_ref().ok()?;
        match &self.loaded {
            Some((artifact, loaded)) => Some((artifact.clone(), loaded.origin.clone())),
            None => Some((spec.plugin.clone(), self.load_failure.as_ref()?.file.clone()?)),
        }
    }

    /// Whether another shard found another digest under the tag, and recorded it first.
    fn is_unpinned(&self, artifact: &Artifact, loaded: &Loaded<Plugin>) -> bool {
        self.checkpoint.pinned(artifact).is_some_and(|pinned| pinned != loaded.digest)
    }

    fn rollout_digests(&self, spec: &Spec) -> RolloutDigests {
        let Some(baseline) = baseline(spec, &self.checkpoint) else { return RolloutDigests::default() };
        let followed = self.checkpoint.open_rollout();
        let followed =
            followed.filter(|rollout| !self.host.runtime.shard.is_first() && rollout.source == spec.plugin.source);
        RolloutDigests {
            baseline: Some(baseline.digest.clone()),
            candidate: followed.and_then(|rollout| spec.plugin.at(&rollout.source, &rollout.digest)),
        }
    }

    fn rollout_has_moved(&self, spec: &Spec) -> bool {
        let wanted = self.rollout_digests(spec);
        let is_served_already = match (&wanted, &self.serving) {
            (RolloutDigests { baseline: Some(digest), candidate: None }, Some(serving)) => {
                serving.plugins.digests() == [digest]
            }
            _ => false,
        };
        wanted != self.loaded_for && !is_served_already
    }

    pub(super) fn resolver(&self) -> Resolver<'_> {
        let in_force = self.serving.as_ref().map(|serving| &serving.plugins);
        Resolver { host: &self.host, name: &self.name, in_force, checkpoint: &self.checkpoint }
    }

    pub(super) fn spec_in_force(&self) -> Option<Arc<Spec>> {
        Some(self.serving.as_ref()?.plugins.stable.spec.clone())
    }

    pub(super) fn problem(&self) -> Option<&Problem> {
        Some(&self.load_failure.as_ref()?.problem)
    }

    fn writes_status(&self) -> bool {
        self.serving.as_ref().is_some_and(|serving| serving.plugins.stable.status_writer() != StatusWriter::Nobody)
    }
}
