//! One Reconciler's life: loading, serving, reloading, and letting its parents go.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch::Receiver;
use tokio::time::Instant;

use super::Host;
use super::activation::{Activation, Problem};
use super::claims::{Claims, Standing};
use super::ledger::Ledger;
use super::lineup::{Casting, Lineup, baseline};
use super::report::{Reporter, Situation};
use super::rights::RightsCheck;
use super::source::Entry;
use super::trial::Trial;
use crate::interface::StatusWriter;
use crate::loader::{Loaded, Origin};
use crate::mapping::{Artifact, Finding, Location, Record, Spec, files};
use crate::metrics;
use crate::reconcile::Controller;
use crate::sandbox::Plugin;

const TICK: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub struct Runner {
    host: Arc<Host>,
    claims: Arc<Claims>,
    entries: Receiver<Entry>,
    name: String,
    reporter: Reporter,
    serving: Option<Serving>,
    /// The last plugin that loaded, whether or not it could be served.
    loaded: Option<(Artifact, Loaded<Plugin>)>,
    trouble: Option<Trouble>,
    /// As last read.
    record: Record,
    /// The digests that the record named at the last reload.
    reloaded_for: Directions,
    trial: Trial,
    rights: RightsCheck,
}

pub struct Serving {
    pub controller: Controller,
    pub lineup: Lineup,
}

/// What a rollout's record tells this process to load.
#[derive(Default, PartialEq)]
struct Directions {
    baseline: Option<String>,
    /// Only the first shard looks up the tag, and the others follow it.
    candidate: Option<Artifact>,
}

struct Trouble {
    problem: Problem,
    retry_at: Instant,
    delay: Duration,
    /// Of a plugin file, whose rewriting is worth a try at once.
    stamp: Option<Origin>,
}

enum Wake {
    Reload,
    Removed,
    Shutdown,
}

impl Runner {
    pub fn new(host: Arc<Host>, claims: Arc<Claims>, ledger: Ledger, entries: Receiver<Entry>) -> Self {
        let name = entries.borrow().reconciler.name.clone();
        Self {
            reporter: Reporter::new(&name, ledger),
            host,
            claims,
            entries,
            name,
            serving: None,
            loaded: None,
            trouble: None,
            record: Record::default(),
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
                None if entry.deleting => Wake::Removed,
                None => self.reload_and_serve(&entry).await,
            };
            match wake {
                Wake::Reload => {}
                Wake::Removed if entry.elsewhere.is_none() => return self.retire(&entry).await,
                Wake::Removed | Wake::Shutdown => return self.stop().await,
            }
        }
    }

    /// Passing to another installation is no removal, so the parents keep their finalizers.
    async fn stand_aside(&mut self) -> Wake {
        self.stop().await;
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

    /// Serves as much of the entry as can be served, unless it is interrupted.
    async fn reload(&mut self, entry: &Entry, entries: &mut Receiver<Entry>) -> Option<Wake> {
        let host = self.host.clone();
        let in_force = self.serving.as_ref().map(|serving| serving.lineup.stable.setup.spec.clone());
        let spec = match &entry.reconciler.spec {
            Ok(spec) => spec,
            Err(cause) => {
                if let Some(in_force) = in_force.filter(|in_force| entry.reconciler.restraining(in_force) != **in_force)
                {
                    self.restrain(&Arc::new(entry.reconciler.restraining(&in_force))).await;
                }
                self.settle(Some(Problem::new("InvalidSpec", cause)), None);
                return None;
            }
        };
        // A new plugin may take minutes to load. A withdrawn grant or a suspension holds from now.
        let is_retry = self.trouble.is_some();
        if !is_retry && in_force.is_some_and(|old| spec.plugin != old.plugin && spec.changes_restraints_of(&old)) {
            self.restrain(spec).await;
        }
        let stamp = match spec.plugin.location() {
            Ok(Location::File(path)) => Some(Origin::file(files::stamp(&path))),
            _ => None,
        };
        let activated = tokio::select! {
            activated = self.activate(spec) => activated,
            wake = Self::interrupted(&host, entries) => return Some(wake),
        };
        match &activated {
            Ok(lineup) => self.switch_to(Some(lineup.clone())).await,
            Err(problem) if problem.is_conflict() => self.stop().await,
            Err(_) => {
                let stand_in = tokio::select! {
                    stand_in = self.stand_in(spec, true) => stand_in,
                    wake = Self::interrupted(&host, entries) => return Some(wake),
                };
                // A retry that fails again changes nothing, and must not reconcile every parent again.
                let is_same = |serving: &Serving| {
                    !serving.lineup.stable.crd_has_changed()
                        && stand_in.as_ref().is_none_or(|new| new.digests() == serving.lineup.digests())
                };
                if !(is_retry && self.serving.as_ref().is_some_and(is_same)) {
                    self.switch_to(stand_in).await;
                }
            }
        }
        self.settle(activated.err(), stamp);
        None
    }

    fn casting(&self) -> Casting<'_> {
        let in_force = self.serving.as_ref().map(|serving| &serving.lineup);
        let previous = in_force.map(|lineup| &lineup.stable);
        let activation = Activation { host: &self.host, claims: &self.claims, name: &self.name, previous };
        Casting { activation, in_force, record: &self.record }
    }

    fn directions(&self, spec: &Spec) -> Directions {
        let baseline = baseline(spec, &self.record).map(|good| good.digest.clone());
        let followed = self.record.open_rollout().filter(|rollout| {
            baseline.is_some() && !self.host.role.shard.is_first() && rollout.source == spec.plugin.source
        });
        Directions {
            baseline,
            candidate: followed.and_then(|rollout| spec.plugin.at(&rollout.source, &rollout.digest)),
        }
    }

    async fn activate(&mut self, spec: &Arc<Spec>) -> Result<Lineup, Problem> {
        self.record = self.reporter.ledger.record().await?;
        self.reloaded_for = self.directions(spec);
        let artifact = self.reloaded_for.candidate.clone().unwrap_or_else(|| spec.plugin.clone());
        let loaded = self.load(artifact).await?;
        self.casting().with_plugin(spec, loaded).await
    }

    /// If not even that can be had, as when the new kind is not served, the old parents stay served under the new restraints.
    async fn stand_in(&self, spec: &Arc<Spec>, may_pull: bool) -> Option<Lineup> {
        let casting = self.casting();
        match (casting.stand_in(spec, may_pull).await, casting.in_force) {
            (Err(_), Some(in_force)) => {
                let target = in_force.stable.setup.spec.target.clone();
                casting.stand_in(&Arc::new(Spec { target, ..(**spec).clone() }), false).await.ok()
            }
            (found, _) => found.ok(),
        }
    }

    /// Puts the plugins in force under a spec's restraints, without loading anything.
    async fn restrain(&mut self, spec: &Arc<Spec>) {
        let lineup = self.stand_in(spec, false).await;
        self.switch_to(lineup).await;
    }

    fn settle(&mut self, problem: Option<Problem>, stamp: Option<Origin>) {
        let writes = |serving: &Serving| serving.lineup.stable.setup.status_writer() != StatusWriter::Nobody;
        self.claims.declare(&self.name, self.serving.as_ref().is_some_and(writes));
        if self.claims.are_declared() {
            self.host.role.readiness.reach();
        }
        let delay =
            self.trouble.as_ref().map_or(Duration::from_secs(1), |trouble| (trouble.delay * 2).min(LONGEST_RETRY));
        self.trouble = problem.map(|problem| Trouble { problem, retry_at: Instant::now() + delay, delay, stamp });
    }

    async fn load(&mut self, artifact: Artifact) -> Result<Loaded<Plugin>, Problem> {
        let load_failed = self.trouble.as_ref().is_some_and(|trouble| trouble.problem.is_about_the_plugin());
        let loaded = match self.loaded.take().filter(|(known, _)| *known == artifact && !load_failed) {
            Some((_, loaded)) => loaded,
            None => self.host.loader.plugin(&artifact).await?,
        };
        Ok(self.loaded.insert((artifact, loaded)).1.clone())
    }

    async fn switch_to(&mut self, lineup: Option<Lineup>) {
        let Some(lineup) = lineup else { return self.stop().await };
        let (new, canary) = (&lineup.stable, lineup.canary(&self.record));
        match self.serving.take().map(|serving| (serving.controller, serving.lineup.stable)) {
            Some((controller, old))
                if old.setup.spec.target == new.setup.spec.target && old.resource == new.resource =>
            {
                controller.replace(new.setup.clone(), canary);
                return self.serving = Some(Serving { controller, lineup });
            }
            Some((controller, old)) if old.resource.kind.same_kind(&new.resource.kind) => controller.stop().await,
            Some((controller, _)) => drop(controller.retire().await),
            None => {}
        }
        let controller = Controller::start(&self.host.connection, &new.resource, new.setup.clone(), canary);
        self.serving = Some(Serving { controller, lineup });
    }

    /// Reports, until there is a reason to reload.
    async fn serve(&mut self, entry: &Entry) {
        // Tools load on first use, but what the host's flags refuse is known now.
        let mut tools = entry.reconciler.spec.iter().flat_map(|spec| &spec.tools);
        let refused_tool =
            tools.find_map(|(name, tool)| Some(Problem::of_tool(name, &self.host.loader.policy.check(tool).err()?)));
        loop {
            let failure = match &self.serving {
                Some(Serving { controller, lineup }) => {
                    controller.synced().await.err().or_else(|| lineup.stable.forbidden_watch())
                }
                None => None,
            };
            let stored = self.reporter.ledger.read().await.ok();
            if let Some(stored) = &stored {
                self.record = self.reporter.ledger.record_in(stored);
            }
            let mut situation = Situation {
                finding: self.follow_rollout(),
                host: &self.host,
                record: self.record.clone(),
                serving: self.serving.as_ref(),
                problem: self.trouble.as_ref().map(|trouble| trouble.problem.clone()),
                failure: failure.map(Into::into).or(refused_tool.clone()),
                missing_rights: None,
                stored: stored.unwrap_or_default(),
                entry,
            };
            if let Ok(spec) = &entry.reconciler.spec {
                let why = situation.suspicion();
                situation.missing_rights = self.rights.missing(&self.host.connection, &self.name, spec, why).await;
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
        let Serving { controller, lineup } = self.serving.as_ref()?;
        let (candidate, state) = (&lineup.candidate.as_ref()?.setup, lineup.rollout(&self.record));
        controller.move_cut(state.map_or(0, |state| state.cut));
        let state = state
            .filter(|state| state.is_being_judged() && lineup.digests().iter().all(|digest| !digest.is_empty()))?;
        let finding = self.trial.judge(candidate.spec.rollout.as_ref()?, state, &controller.census(&state.digest));
        // A spec that cannot be served may have been meant to end the rollout.
        Some(Finding { passed: finding.passed && self.trouble.is_none(), ..finding })
    }

    async fn is_outdated(&mut self, entry: &Entry) -> bool {
        let Ok(spec) = &entry.reconciler.spec else { return false };
        let failed_file = self.trouble.as_ref().and_then(|trouble| Some((&spec.plugin, trouble.stamp.as_ref()?)));
        let followed = self.loaded.as_ref().map(|(artifact, loaded)| (artifact, &loaded.origin)).or(failed_file);
        if let Some((artifact, origin)) = followed
            && self.host.loader.has_moved(artifact, origin).await
        {
            self.loaded = None;
            return true;
        }
        let directions = self.directions(spec);
        let is_served_alone = |serving: &Serving| {
            Some(serving.lineup.digests()) == directions.baseline.as_deref().map(|digest| vec![digest])
        };
        if directions != self.reloaded_for
            && (directions.candidate.is_some() || !self.serving.as_ref().is_some_and(is_served_alone))
        {
            return true;
        }
        let standing = self.claims.standing(&self.name);
        if let Some(trouble) = &self.trouble {
            let resolved = trouble.problem.is_conflict() && standing == Standing::Clear;
            if resolved || Instant::now() >= trouble.retry_at {
                return true;
            }
        }
        let Some(Serving { controller, lineup: Lineup { stable: active, .. } }) = &self.serving else { return false };
        if active.setup.reach.tools.reload_moved().await {
            controller.reconcile_all();
        }
        if active.setup.status_writer() != StatusWriter::Nobody
            && let Standing::After(earlier) = standing
        {
            self.stop().await;
            self.trouble = Some(Trouble {
                problem: Problem::conflict(&earlier),
                retry_at: Instant::now(),
                delay: TICK,
                stamp: None,
            });
            return true;
        }
        active.crd_has_changed()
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
            if let (None, true, Ok(spec)) = (&self.serving, entry.deleting, &entry.reconciler.spec) {
                match self.casting().stand_in(spec, false).await {
                    Ok(lineup) => self.switch_to(Some(lineup)).await,
                    Err(problem) if problem.reason == "KindNotServed" => {}
                    Err(problem) => {
                        tracing::warn!(reconciler = self.name, cause = problem.cause, "its parents cannot be found")
                    }
                }
            }
            if let Some(Serving { controller, .. }) = self.serving.take()
                && !controller.retire().await
            {
                let finalizer = crate::cluster::marks::cleanup_finalizer(&self.name);
                tracing::warn!(
                    reconciler = self.name,
                    finalizer,
                    "some parents may still have the finalizer; remove it by hand"
                );
            }
            tracing::info!(reconciler = self.name, "reconciler removed");
            self.reporter.release(&host).await;
        };
        host.shutdown.run_until_cancelled(release).await;
    }
}
