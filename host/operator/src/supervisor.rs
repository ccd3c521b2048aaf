//! One Reconciler's life: reserve it, load its plugin, serve it until something changes, and at last let its parents go.
//!
//! The supervisor owns the controller, which owns the passes. It sleeps until one of the events in `next_event`.

mod digests;
mod reload;
mod removal;
mod reserve;

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use reload::{LoadFailure, RolloutDigests};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use wasmop_cluster::fence::HOST_LEASE;
use wasmop_engine::loader::Loaded;
use wasmop_engine::metrics;
use wasmop_model::reconciler::{AnalysisResult, Artifact, Checkpoint, Spec};
use wasmop_sandbox::Plugin;

use crate::analysis::Analysis;
use crate::claims::Claims;
use crate::conversion;
use crate::election::PATIENCE;
use crate::host::Host;
use crate::plugins::Serving;
use crate::problem::Problem;
use crate::reporter::StatusReporter;
use crate::reservations::{ReservationGuard, Reservations};
use crate::rights::RightsCheck;
use crate::source::Entry;
use crate::status::Observed;
use crate::status_store::StatusStore;
use crate::webhooks::Registration;

/// The least time between two status writes or two reloads, unless the spec changes. Events in it are taken together.
const MIN_INTERVAL: Duration = Duration::from_millis(500);

pub struct Supervisor {
    name: String,
    host: Arc<Host>,
    entries: Receiver<Entry>,
    claims: Claims,
    reservations: Arc<Reservations>,
    /// The reservations that have been granted.
    guards: Vec<ReservationGuard>,
    store: StatusStore,
    /// As last read from the store.
    checkpoint: Checkpoint,
    reporter: StatusReporter,
    serving: Option<Serving>,
    /// The last plugin that loaded, whether or not it could be served.
    loaded: Option<(Artifact, Loaded<Plugin>)>,
    /// What the checkpoint named at the last reload.
    loaded_for: RolloutDigests,
    load_failure: Option<LoadFailure>,
    analysis: Analysis,
    rights: RightsCheck,
    crd_keeper: conversion::Keeper,
    /// When the status was last made.
    had_lease: bool,
    /// As the status last said.
    migration: Option<conversion::Migration>,
    webhooks: Registration,
}

/// What ends any step at once.
enum Interrupt {
    SpecChanged,
    Removed,
    Shutdown,
}

impl Supervisor {
    pub fn new(
        host: Arc<Host>,
        claims: Claims,
        reservations: Arc<Reservations>,
        store: StatusStore,
        entries: Receiver<Entry>,
    ) -> Self {
        let name = entries.borrow().reconciler.name.clone();
        Self {
            webhooks: Registration::new(&host, &name),
            name,
            host,
            entries,
            claims,
            reservations,
            guards: Vec::new(),
            store,
            checkpoint: Checkpoint::default(),
            reporter: StatusReporter::default(),
            serving: None,
            loaded: None,
            loaded_for: RolloutDigests::default(),
            load_failure: None,
            analysis: Analysis::default(),
            rights: RightsCheck::default(),
            crd_keeper: conversion::Keeper::default(),
            migration: None,
            had_lease: false,
        }
    }

    pub async fn run(mut self) {
        loop {
            let entry = self.entries.borrow_and_update().clone();
            match self.follow(&entry).await {
                Ok(()) => {}
                // What was wrong with the old spec says nothing of the new one.
                Err(Interrupt::SpecChanged) => {
                    self.load_failure = None;
                    self.rights = RightsCheck::default();
                }
                Err(Interrupt::Removed) if entry.elsewhere.is_none() => return self.remove(&entry).await,
                Err(Interrupt::Removed | Interrupt::Shutdown) => {
                    self.save_digests(&entry).await;
                    return self.leave().await;
                }
            }
        }
    }

    /// Serves one version of the Reconciler, until its plugins must be loaded again.
    async fn follow(&mut self, entry: &Entry) -> Result<(), Interrupt> {
        if entry.elsewhere.is_some() {
            // Passing to another installation is no removal, so the parents keep their finalizers.
            self.drain().await;
            self.guards.clear();
            self.loaded = None;
            metrics::forget(&self.name);
            unless(self.interrupt(), self.webhooks.remove()).await?;
            return Err(self.interrupt().await);
        }
        self.reserve(entry).await?;
        if entry.deleting {
            return Err(Interrupt::Removed);
        }
        self.reload(entry).await?;
        self.trim_reservations(entry);
        unless(self.interrupt(), self.serve(entry)).await
    }

    async fn serve(&mut self, entry: &Entry) {
        let earliest_reload = Instant::now() + MIN_INTERVAL;
        loop {
            let woken_at = Instant::now();
            self.update_status(entry).await;
            if self.needs_reload(entry).await {
                return sleep_until(earliest_reload).await;
            }
            sleep(MIN_INTERVAL).await;
            self.next_event(entry, woken_at).await;
        }
    }

    /// Ends at once for what has happened since it was last awaited. Deadlines up to `handled` have been dealt with.
    async fn next_event(&mut self, entry: &Entry, handled: Instant) {
        let retry = self.load_failure.as_ref().map(|failure| failure.retry_at);
        let deadlines = [retry, self.analysis.deadline(), self.rights.deadline, self.reporter.deadline()];
        let deadline = deadlines.into_iter().flatten().filter(|deadline| *deadline > handled).min();
        let (serving, source) = (self.serving.as_ref(), self.plugin_source(entry));
        tokio::select! {
            () = self.store.changed() => {}
            () = self.claims.changed() => {}
            () = self.crd_keeper.changed(&self.migration) => {}
            () = self.webhooks.changed() => {}
            () = HOST_LEASE.changed(self.had_lease) => {}
            // A pass has ended, a watch has failed or recovered, or the parents' CRD has changed.
            Some(()) = OptionFuture::from(serving.map(|serving| serving.controller.changed())) => {}
            Some(()) = OptionFuture::from(serving.map(|serving| serving.plugins.stable.capabilities.tools.changed())) => {}
            Some(()) = OptionFuture::from(source.as_ref().map(|(artifact, origin)| origin.poll_due(artifact))) => {}
            Some(()) = OptionFuture::from(deadline.map(sleep_until)) => {}
        }
    }

    /// Borrows nothing, so that it can be awaited beside a step.
    fn interrupt(&self) -> impl Future<Output = Interrupt> + use<> {
        let (shutdown, mut entries) = (self.host.shutdown.clone(), self.entries.clone());
        async move {
            match shutdown.run_until_cancelled(entries.changed()).await {
                Some(Ok(())) => Interrupt::SpecChanged,
                Some(Err(_)) if !shutdown.is_cancelled() => Interrupt::Removed,
                _ => Interrupt::Shutdown,
            }
        }
    }

    async fn update_status(&mut self, entry: &Entry) {
        let spec = entry.reconciler.spec.as_ref().ok();
        // First, since the parents' watch may be waiting for the webhook.
        self.crd_keeper.follow(&self.host, self.serving.as_ref().map(|serving| &*serving.plugins.stable));
        let admission = self.webhooks.keep(entry, self.serving.as_ref().map(|serving| &*serving.plugins.stable)).await;
        let failure = self
            .watch_failure()
            .await
            .or_else(|| self.refused_tool(spec?))
            .or(admission)
            .or_else(|| self.unserved_conversion());
        self.migration = self.crd_keeper.migration();
        self.had_lease = HOST_LEASE.exists();
        let stored = self.store.read().await.ok();
        if let Some(stored) = &stored {
            self.checkpoint = self.store.checkpoint_in(stored);
        }
        if let Some(spec) = spec {
            self.note_digests(spec);
            self.note_readiness(spec);
        }
        let mut observed = Observed {
            result: self.follow_rollout(),
            host: &self.host,
            checkpoint: &self.checkpoint,
            serving: self.serving.as_ref(),
            problem: self.problem().cloned(),
            failure,
            missing_rights: None,
            migration: self.migration.clone(),
            is_leased: self.had_lease,
            stored: stored.unwrap_or_default(),
            entry,
        };
        observed.missing_rights = self.rights.missing(&observed).await;
        self.reporter.report(&observed, &mut self.store).await;
    }

    /// Waits for the parents' first list.
    async fn watch_failure(&self) -> Option<Problem> {
        let Serving { controller, plugins } = self.serving.as_ref()?;
        Some(controller.synced().await.err().or_else(|| plugins.stable.forbidden_watch())?.into())
    }

    fn unserved_conversion(&self) -> Option<Problem> {
        let converts = self.serving.as_ref()?.plugins.converting().is_some();
        (converts && self.host.webhooks.is_none()).then_some(Problem::WebhooksNotServed)
    }

    /// Tools load on first use, but what the host's flags refuse is known now.
    fn refused_tool(&self, spec: &Spec) -> Option<Problem> {
        spec.tools.iter().find_map(|(name, tool)| {
            let cause = self.host.runtime.loader.policy.check(tool).err()?;
            Some(Problem::ToolRefused { tool: name.clone(), cause })
        })
    }

    /// Parents move only once the step is stored, so that the next process finds them where they are.
    fn follow_rollout(&mut self) -> Option<AnalysisResult> {
        let Serving { controller, plugins } = self.serving.as_ref()?;
        let (candidate, state) = (plugins.candidate.as_ref()?, plugins.rollout(&self.checkpoint));
        controller.move_cut(state.map_or(0, |state| state.cut), state.map_or(0, |state| state.cleared));
        let state = state.filter(|state| state.is_being_judged() && !plugins.digests().contains(&""))?;
        let result = self.analysis.judge(candidate.spec.rollout.as_ref()?, state, &controller.health(&state.digest));
        // A spec that cannot be served may have been meant to end the rollout.
        Some(AnalysisResult { passed: result.passed && self.load_failure.is_none(), ..result })
    }

    /// Ends the passes under way before their next write.
    async fn stop(&mut self) {
        self.crd_keeper.follow(&self.host, None);
        if let Some(serving) = self.serving.take() {
            serving.controller.stop().await;
        }
    }

    /// The other shards go on writing the status, and would count this one's last entry as ready.
    async fn leave(&mut self) {
        let (shard, has_served) = (self.host.runtime.shard, self.serving.is_some());
        self.drain().await;
        if has_served && !shard.is_whole() {
            timeout(PATIENCE, self.store.mark_unready(shard, "ShardStopped", "its process has stopped")).await.ok();
        }
    }

    /// Lets the passes under way finish.
    async fn drain(&mut self) {
        self.crd_keeper.follow(&self.host, None);
        if let Some(serving) = self.serving.take() {
            serving.controller.drain().await;
        }
    }
}

async fn unless<T>(interrupt: impl Future<Output = Interrupt>, step: impl Future<Output = T>) -> Result<T, Interrupt> {
    tokio::select! {
        biased;
        interrupt = interrupt => Err(interrupt),
        done = step => Ok(done),
    }
}
