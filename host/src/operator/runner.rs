//! One Reconciler's life: loading, serving, reloading, and letting its parents go.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch::Receiver;
use tokio::time::Instant;

use super::Host;
use super::activation::{Activation, Active, Problem};
use super::claims::{Claims, Standing};
use super::report::Reporter;
use super::source::Entry;
use crate::cluster::Watch;
use crate::interface::StatusWriter;
use crate::loader::{Loaded, Origin};
use crate::mapping::{Artifact, Location, Spec, files};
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
    serving: Option<(Controller, Active)>,
    /// The last plugin that loaded, whether or not it could be served.
    loaded: Option<(Artifact, Loaded<Plugin>)>,
    trouble: Option<Trouble>,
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
    pub fn new(
        host: Arc<Host>,
        claims: Arc<Claims>,
        reconcilers: Option<Arc<Watch>>,
        entries: Receiver<Entry>,
    ) -> Self {
        let name = entries.borrow().reconciler.name.clone();
        Self {
            reporter: Reporter::new(&name, reconcilers),
            host,
            claims,
            entries,
            name,
            serving: None,
            loaded: None,
            trouble: None,
        }
    }

    pub async fn run(mut self) {
        loop {
            let entry = self.entries.borrow_and_update().clone();
            let wake = if entry.deleting { Wake::Removed } else { self.reload_and_serve(&entry).await };
            match wake {
                Wake::Reload => {}
                Wake::Removed => return self.retire(&entry).await,
                Wake::Shutdown => return self.stop().await,
            }
        }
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
        self.trouble = None;
        wake
    }

    /// Serves as much of the entry as can be served, unless it is interrupted.
    async fn reload(&mut self, entry: &Entry, entries: &mut Receiver<Entry>) -> Option<Wake> {
        let host = self.host.clone();
        let in_force = self.serving.as_ref().map(|(_, active)| active.setup.spec.clone());
        let spec = match &entry.reconciler.spec {
            Ok(spec) => spec,
            Err(cause) => {
                if let Some(in_force) = in_force.filter(|in_force| entry.reconciler.restraining(in_force) != **in_force)
                {
                    self.stand_in(&Arc::new(entry.reconciler.restraining(&in_force))).await;
                }
                self.settle(Some(Problem::new("InvalidSpec", cause)), None);
                return None;
            }
        };
        // A new plugin may take minutes to load. A withdrawn grant or a suspension holds from now.
        let is_retry = self.trouble.is_some();
        if !is_retry && in_force.is_some_and(|old| spec.plugin != old.plugin && spec.changes_restraints_of(&old)) {
            self.stand_in(spec).await;
        }
        let stamp = match spec.plugin.location() {
            Ok(Location::File(path)) => Some(Origin::file(files::stamp(&path))),
            _ => None,
        };
        let activated = tokio::select! {
            activated = self.activate(spec) => activated,
            wake = Self::interrupted(&host, entries) => return Some(wake),
        };
        // A retry that fails again changes nothing, and must not reconcile every parent again.
        let unchanged = is_retry && self.serving.as_ref().is_some_and(|(_, active)| !active.crd_has_changed());
        match &activated {
            Ok(active) => self.switch_to(active.clone()).await,
            Err(problem) if problem.is_conflict() => self.stop().await,
            Err(_) if unchanged => {}
            Err(_) => self.stand_in(spec).await,
        }
        self.settle(activated.err(), stamp);
        None
    }

    fn activation(&self) -> Activation<'_> {
        let previous = self.serving.as_ref().map(|(_, active)| active);
        Activation { host: &self.host, claims: &self.claims, name: &self.name, previous }
    }

    async fn activate(&mut self, spec: &Arc<Spec>) -> Result<Active, Problem> {
        let loaded = self.load(spec).await?;
        self.activation().with_plugin(spec, loaded).await
    }

    /// If not even that can be had, as when the new kind is not served, the old parents stay served under the new restraints.
    async fn stand_in(&mut self, spec: &Arc<Spec>) {
        let activation = self.activation();
        let mut active = activation.stand_in(spec).await;
        if let (Err(_), Some(previous)) = (&active, activation.previous) {
            let target = previous.setup.spec.target.clone();
            active = activation.stand_in(&Arc::new(Spec { target, ..(**spec).clone() })).await;
        }
        match active {
            Ok(active) => self.switch_to(active).await,
            Err(_) => self.stop().await,
        }
    }

    fn settle(&mut self, problem: Option<Problem>, stamp: Option<Origin>) {
        let writes = |(_, active): &(Controller, Active)| active.setup.status_writer() != StatusWriter::Nobody;
        self.claims.declare(&self.name, self.serving.as_ref().is_some_and(writes));
        let delay =
            self.trouble.as_ref().map_or(Duration::from_secs(1), |trouble| (trouble.delay * 2).min(LONGEST_RETRY));
        self.trouble = problem.map(|problem| Trouble { problem, retry_at: Instant::now() + delay, delay, stamp });
    }

    async fn load(&mut self, spec: &Spec) -> Result<Loaded<Plugin>, Problem> {
        let load_failed = self.trouble.as_ref().is_some_and(|trouble| trouble.problem.is_about_the_plugin());
        if let Some((_, loaded)) = self.loaded.take().filter(|(artifact, _)| *artifact == spec.plugin && !load_failed) {
            return Ok(self.loaded.insert((spec.plugin.clone(), loaded)).1.clone());
        }
        let loaded = self.host.loader.plugin(&spec.plugin).await?;
        Ok(self.loaded.insert((spec.plugin.clone(), loaded)).1.clone())
    }

    async fn switch_to(&mut self, active: Active) {
        match self.serving.take() {
            Some((controller, old))
                if old.setup.spec.target == active.setup.spec.target && old.resource == active.resource =>
            {
                controller.replace(active.setup.clone());
                return self.serving = Some((controller, active));
            }
            Some((controller, old)) if old.resource.kind.same_kind(&active.resource.kind) => controller.stop().await,
            Some((controller, _)) => drop(controller.retire().await),
            None => {}
        }
        self.serving = Some((Controller::start(&self.host.connection, &active.resource, active.setup.clone()), active));
    }

    /// Reports, until there is a reason to reload.
    async fn serve(&mut self, entry: &Entry) {
        // Tools load on first use, but what the host's flags refuse is known now.
        let mut tools = entry.reconciler.spec.iter().flat_map(|spec| &spec.tools);
        let refused_tool =
            tools.find_map(|(name, tool)| Some(Problem::of_tool(name, &self.host.loader.policy.check(tool).err()?)));
        loop {
            let failure = match &self.serving {
                Some((controller, active)) => controller.synced().await.err().or_else(|| active.forbidden_watch()),
                None => None,
            };
            let problem = self.trouble.as_ref().map(|trouble| trouble.problem.clone());
            self.reporter
                .report(entry, self.serving.as_ref(), problem, failure.map(Into::into).or(refused_tool.clone()))
                .await;
            tokio::time::sleep(TICK).await;
            if self.is_outdated(entry).await {
                return;
            }
        }
    }

    async fn is_outdated(&mut self, entry: &Entry) -> bool {
        let Ok(spec) = &entry.reconciler.spec else { return false };
        let loader = &self.host.loader;
        let origin = self
            .loaded
            .as_ref()
            .map(|(_, loaded)| &loaded.origin)
            .or(self.trouble.as_ref().and_then(|trouble| trouble.stamp.as_ref()));
        if let Some(origin) = origin
            && loader.has_moved(&spec.plugin, origin).await
        {
            self.loaded = None;
            return true;
        }
        let standing = self.claims.standing(&self.name);
        if let Some(trouble) = &self.trouble {
            let resolved = trouble.problem.is_conflict() && standing == Standing::Clear;
            if resolved || Instant::now() >= trouble.retry_at {
                return true;
            }
        }
        let Some((controller, active)) = &self.serving else { return false };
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
        if let Some((controller, _)) = self.serving.take() {
            controller.stop().await;
        }
    }

    /// Children stay, and the host's finalizers come off the parents.
    async fn retire(mut self, entry: &Entry) {
        let host = self.host.clone();
        let release = async {
            if let (None, true, Ok(spec)) = (&self.serving, entry.deleting, &entry.reconciler.spec) {
                let activation = Activation { host: &host, claims: &self.claims, name: &self.name, previous: None };
                match activation.stand_in(spec).await {
                    Ok(active) => self.switch_to(active).await,
                    Err(problem) if problem.reason == "KindNotServed" => {}
                    Err(problem) => {
                        tracing::warn!(reconciler = self.name, cause = problem.cause, "its parents cannot be found")
                    }
                }
            }
            if let Some((controller, _)) = self.serving.take()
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
            self.reporter.release().await;
        };
        host.shutdown.run_until_cancelled(release).await;
    }
}
