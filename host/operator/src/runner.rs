//! One Reconciler's life: serving, reporting, and letting its parents go.

mod digests;
mod reload;
mod reserve;

use std::sync::Arc;
use std::time::Duration;

use reload::{Directions, Trouble};
use tokio::sync::watch::Receiver;
use wasmop_engine::loader::Loaded;
use wasmop_engine::{Controller, metrics};
use wasmop_model::reconciler::{Artifact, Checkpoint, Finding, ReconcilerMode, Spec};
use wasmop_sandbox::Plugin;

use crate::Host;
use crate::claims::Claims;
use crate::ledger::Ledger;
use crate::plugins::Plugins;
use crate::problem::Problem;
use crate::report::Reporter;
use crate::reservations::{Reservations, Ticket};
use crate::rights::RightsCheck;
use crate::situation::Situation;
use crate::source::Entry;
use crate::trial::Trial;

const TICK: Duration = Duration::from_millis(500);

pub struct Runner {
    host: Arc<Host>,
    claims: Arc<Claims>,
    reservations: Arc<Reservations>,
    /// What has been granted.
    tickets: Vec<Ticket>,
    entries: Receiver<Entry>,
    name: String,
    reporter: Reporter,
    serving: Option<Serving>,
    /// The last plugin that loaded, whether or not it could be served.
    loaded: Option<(Artifact, Loaded<Plugin>)>,
    trouble: Option<Trouble>,
    /// As last read.
    checkpoint: Checkpoint,
    /// The digests that the checkpoint named at the last reload.
    reloaded_for: Directions,
    trial: Trial,
    rights: RightsCheck,
}

pub struct Serving {
    pub controller: Controller,
    pub plugins: Plugins,
}

enum Wake {
    Reload,
    Removed,
    Shutdown,
}

impl Runner {
    pub fn new(
        host: Arc<Host>,
        claims: Arc<Claims>,
        reservations: Arc<Reservations>,
        ledger: Ledger,
        entries: Receiver<Entry>,
    ) -> Self {
        let name = entries.borrow().reconciler.name.clone();
        Self {
            reporter: Reporter::new(&name, ledger),
            host,
            claims,
            reservations,
            tickets: Vec::new(),
            entries,
            name,
            serving: None,
            loaded: None,
            trouble: None,
            checkpoint: Checkpoint::default(),
            reloaded_for: Directions::default(),
            trial: Trial::default(),
            rights: RightsCheck::default(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let entry = self.entries.borrow_and_update().clone();
            let wake = match entry.elsewhere {
                Some(_) => self.stand_aside().await,
                None => match self.reserve(&entry).await {
                    Some(wake) => wake,
                    None if entry.deleting => Wake::Removed,
                    None => self.reload_and_serve(&entry).await,
                },
            };
            match wake {
                Wake::Reload => {}
                Wake::Removed if entry.elsewhere.is_none() => return self.retire(&entry).await,
                Wake::Removed | Wake::Shutdown => {
                    if let (Some(_), Ok(spec)) = (&self.serving, &entry.reconciler.spec) {
                        self.save_digests(spec).await;
                    }
                    return self.stop().await;
                }
            }
        }
    }

    /// Passing to another installation is no removal, so the parents keep their finalizers.
    async fn stand_aside(&mut self) -> Wake {
        self.stop().await;
        self.tickets.clear();
        self.loaded = None;
        metrics::forget(&self.name);
        Self::interrupted(&self.host, &mut self.entries).await
    }

    async fn interrupted(host: &Host, entries: &mut Receiver<Entry>) -> Wake {
        tokio::select! {
            biased;
            () = host.shutdown.cancelled() => Wake::Shutdown,
            changed = entries.changed() => if changed.is_ok() { Wake::Reload } else { Wake::Removed },
        }
    }

    async fn reload_and_serve(&mut self, entry: &Entry) -> Wake {
        let (host, mut entries) = (self.host.clone(), self.entries.clone());
        let wake = self.reload(entry, &mut entries).await;
        let wake = match wake {
            Some(wake) => wake,
            None => tokio::select! {
                () = self.serve(entry) => return Wake::Reload,
                wake = Self::interrupted(&host, &mut entries) => wake,
            },
        };
        // What was wrong with the old spec says nothing of the new one.
        (self.trouble, self.rights) = (None, RightsCheck::default());
        wake
    }

    /// Reports, until there is a reason to reload.
    async fn serve(&mut self, entry: &Entry) {
        self.trim_reservations(entry);
        // Tools load on first use, but what the host's flags refuse is known now.
        let mut tools = entry.reconciler.spec.iter().flat_map(|spec| &spec.tools);
        let refused_tool = tools.find_map(|(name, tool)| {
            Some(Problem::ToolRefused { tool: name.clone(), cause: self.host.runtime.loader.policy.check(tool).err()? })
        });
        loop {
            let failure = match &self.serving {
                Some(Serving { controller, plugins }) => {
                    controller.synced().await.err().or_else(|| plugins.stable.forbidden_watch())
                }
                None => None,
            };
            let stored = self.reporter.ledger.read().await.ok();
            if let Some(stored) = &stored {
                self.checkpoint = self.reporter.ledger.checkpoint_in(stored);
            }
            if let Ok(spec) = &entry.reconciler.spec {
                self.note_digests(spec);
                self.note_readiness(spec);
            }
            let mut situation = Situation {
                finding: self.follow_rollout(),
                host: &self.host,
                checkpoint: self.checkpoint.clone(),
                serving: self.serving.as_ref(),
                problem: self.trouble.as_ref().map(|trouble| trouble.problem.clone()),
                failure: failure.map(Into::into).or(refused_tool.clone()),
                missing_rights: None,
                stored: stored.unwrap_or_default(),
                entry,
            };
            if let Ok(spec) = &entry.reconciler.spec {
                let why = situation.suspicion();
                situation.missing_rights = self.rights.missing(&self.host, &self.name, spec, why).await;
            }
            self.reporter.report(situation).await;
            tokio::time::sleep(TICK).await;
            if self.is_outdated(entry).await {
                return;
            }
        }
    }

    /// Parents move only once the step is stored, so that the next process finds them where they are.
    fn follow_rollout(&mut self) -> Option<Finding> {
        let Serving { controller, plugins } = self.serving.as_ref()?;
        let (candidate, state) = (plugins.candidate.as_ref()?, plugins.rollout(&self.checkpoint));
        controller.move_cut(state.map_or(0, |state| state.cut), state.map_or(0, |state| state.cleared));
        let state = state
            .filter(|state| state.is_being_judged() && plugins.digests().iter().all(|digest| !digest.is_empty()))?;
        let finding = self.trial.judge(candidate.spec.rollout.as_ref()?, state, &controller.census(&state.digest));
        // A spec that cannot be served may have been meant to end the rollout.
        Some(Finding { passed: finding.passed && self.trouble.is_none(), ..finding })
    }

    async fn stop(&mut self) {
        if let Some(Serving { controller, .. }) = self.serving.take() {
            controller.stop().await;
        }
    }

    /// Children stay, and the host's finalizers come off the parents.
    async fn retire(mut self, entry: &Entry) {
        let host = self.host.clone();
        let release = async {
            let in_force = self.serving.as_ref().map(|serving| serving.plugins.stable.spec.clone());
            let is_ours = match in_force.as_ref().or(entry.reconciler.spec.as_ref().ok()) {
                Some(spec) => self.may_release(spec).await,
                None => false,
            };
            let is_released = is_ours && self.release_parents(entry).await;
            self.stop().await;
            // A report that stays has the next start try again. That of another host is not ours to delete.
            if is_released || !self.reporter.ledger.is_a_report() {
                self.reporter.release(&host).await;
            }
            tracing::info!(reconciler = self.name, "reconciler removed");
        };
        host.shutdown.run_until_cancelled(release).await;
    }

    /// False if some parents may still have the host's finalizer.
    async fn release_parents(&mut self, entry: &Entry) -> bool {
        if let (None, Ok(spec)) = (&self.serving, &entry.reconciler.spec) {
            // No pass is to clean up, or converge, before the controller is told to retire.
            let spec = Arc::new(Spec { mode: ReconcilerMode::Suspended, ..(**spec).clone() });
            match self.resolver().last_good(&spec, false).await {
                Ok(plugins) => self.switch_to(Some(plugins)).await,
                Err(wasmop_engine::SetupError::KindNotServed(_)) => return true,
                Err(problem) => {
                    tracing::warn!(reconciler = self.name, cause = %problem, "its parents cannot be found")
                }
            }
        }
        let Some(Serving { controller, .. }) = self.serving.take() else { return false };
        let is_done = controller.retire().await;
        if !is_done {
            let finalizer = wasmop_model::marks::cleanup_finalizer(&self.name);
            tracing::warn!(
                reconciler = self.name,
                finalizer,
                "some parents may still have the finalizer; remove it by hand"
            );
        }
        is_done
    }
}
