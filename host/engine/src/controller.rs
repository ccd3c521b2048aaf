//! Turns changes into queued parents, and runs a pass for each. No pass outlives its controller.

use std::collections::BTreeMap;
use std::mem::replace;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use wasmop_cluster::{Address, ApiError, Change, Connection, Filter, Listener, Watch};
use wasmop_model::pass::{Next, Parent, Trigger};
use wasmop_model::reconciler::{Accepted, ReconcilerMode};
use wasmop_model::{Object, ObjectId, Resource, json, marks};
use wasmop_sandbox::LogRate;

use crate::effects::{Dependencies, World};
use crate::metrics::{self, ParentStats, StatsSource};
use crate::pass::{ChildWatches, Watched};
use crate::queue::{Job, ParentKey, Queue};
use crate::revisions::Revisions;
use crate::rollout::{Canary, ParentsHealth, rank};
use crate::setup::Setup;
use crate::summary::{Summaries, Tally};
use crate::turns::{Queued, Turn, WORKERS};
use crate::worker::Worker;

/// How long stopping waits for passes under way, and removal for finalizers to come off.
const GRACE: Duration = Duration::from_secs(20);

/// Dropping it aborts its passes.
pub struct Controller {
    inner: Arc<Inner>,
    /// Whether every parent from before the start has had a pass.
    has_started: AtomicBool,
    /// Of the watches behind the setup in force.
    on_watch: Listener,
    tasks: JoinSet<()>,
}

/// What the controller shares with its tasks.
struct Inner {
    /// The host's own, which reads and writes parents.
    connection: Arc<Connection>,
    queue: Arc<Queue>,
    /// One, or one for each namespace that is named.
    parents: BTreeMap<String, Arc<Watch>>,
    summaries: Summaries,
    /// The Reconciler has been removed, so no parent is selected any more.
    retired: AtomicBool,
    holds_finalizers: AtomicBool,
    child_watches: ChildWatches,
    log_rate: Arc<LogRate>,
    revisions: Mutex<Revisions>,
    /// Ends every pass before its next write, for good.
    cancel: CancellationToken,
    /// A child of `cancel`: ends the passes under way, and is then replaced.
    cancel_running: Mutex<CancellationToken>,
    /// A child of `cancel`: no more passes start.
    draining: CancellationToken,
    /// Whether every parent from before the start has been queued.
    listed: AtomicBool,
    changed: Arc<Notify>,
    on_parent: Listener,
}

fn notifying(notify: &Arc<Notify>) -> Listener {
    let notify = notify.clone();
    Arc::new(move |_| notify.notify_one())
}

fn key_of(parent: &Object) -> ParentKey {
    (parent.namespace.clone(), parent.name.clone())
}

fn parent_trigger(change: Change) -> Trigger {
    match (change.old, change.new) {
        // The garbage collector takes its finalizer off within moments, so it is noted as it passes.
        (_, Some(new)) if new.deleting && marks::has_finalizer(&new.value(), "orphan") => Trigger::Orphaned,
        _ if change.initial => Trigger::Start,
        (None, _) => Trigger::Created,
        (Some(old), Some(new)) if old.content == new.content => Trigger::Status,
        _ => Trigger::Parent,
    }
}

/// One watch, or one for each namespace that is named.
pub fn watch_parents(
    connection: &Arc<Connection>,
    resource: &Arc<Resource>,
    setup: &Setup,
) -> BTreeMap<String, Arc<Watch>> {
    let (target, shard) = (&setup.spec.target, setup.shard);
    let namespaces =
        target.exact_namespaces().filter(|_| resource.namespaced).map_or_else(|| vec![String::new()], <[_]>::to_vec);
    let watch = |namespace: String| {
        (
            namespace.clone(),
            connection
                .watch(resource, Filter { namespace, labels: target.label_selector(), shard, ..Filter::default() }),
        )
    };
    namespaces.into_iter().map(watch).collect()
}

impl Controller {
    /// `connection` is the host's own: parents are read and written with it. `cancel` ends every pass before its
    /// next write.
    pub fn start(
        connection: &Arc<Connection>,
        setup: Arc<Setup>,
        canary: Option<Canary>,
        accepted: Accepted,
        cancel: &CancellationToken,
    ) -> Self {
        let revisions = Revisions::new(setup.clone(), canary, accepted);
        let inner = Arc::new(Inner::new(connection.clone(), revisions, cancel.child_token()));
        for watch in inner.parents.values() {
            watch.listen(&inner.on_parent);
        }
        let mut tasks = JoinSet::new();
        tasks.spawn(inner.clone().run());
        Self { on_watch: inner.listen_to_watches(&setup), inner, has_started: AtomicBool::new(false), tasks }
    }

    /// Passes under way finish as they began, unless the mode changes. Every parent is reconciled anew.
    pub fn replace(&mut self, setup: Arc<Setup>, canary: Option<Canary>) {
        self.on_watch = self.inner.listen_to_watches(&setup);
        let mut revisions = self.inner.revisions.lock();
        if revisions.stable.setup.spec.mode != setup.spec.mode {
            self.inner.cancel_running();
        }
        *revisions = Revisions::new(setup, canary, revisions.accepted.clone());
        self.reconcile_all();
    }

    /// Ends once a pass has ended, a watch has failed or recovered, or the parents' CRD has changed. For one waiter,
    /// who misses nothing between two calls.
    pub async fn changed(&self) {
        self.inner.changed.notified().await;
    }

    /// Reconciles the parents that this moves from one plugin to the other, or clears for deletions.
    pub fn move_cut(&self, cut: u64, cleared: u64) {
        let mut revisions = self.inner.revisions.lock();
        let Some((canary, _)) = &mut revisions.canary else { return };
        for (old, new) in [(replace(&mut canary.cut, cut), cut), (replace(&mut canary.cleared, cleared), cleared)] {
            let moved = old.min(new)..old.max(new);
            if moved.is_empty() {
                continue;
            }
            for key in self.inner.keys().filter(|key| moved.contains(&rank(key).into())) {
                self.inner.queue.add(&key, Trigger::Reload);
            }
        }
    }

    /// Accepts the plugin's revision if no deletion waits on it. Also gives what would approve those that do.
    pub fn accept(&self) -> (Accepted, String) {
        let tally = self.tally();
        let mut revisions = self.inner.revisions.lock();
        revisions.follow_tools();
        let Revisions { stable, canary, accepted } = &mut *revisions;
        let is_reviewed = |tally: Tally| tally.counts.total == 0 || tally.reviewed.as_ref() == Some(&stable.digest);
        let is_serving = stable.setup.plugin.is_some() && stable.setup.spec.mode == ReconcilerMode::Active;
        if canary.is_none() && is_serving && (stable.is_cleared(accepted) || tally.is_some_and(is_reviewed)) {
            *accepted = stable.accepted();
        }
        (accepted.clone(), stable.approval(accepted).into())
    }

    pub fn reconcile_all(&self) {
        self.inner.add_all(Trigger::Reload);
    }

    /// Waits for the parents' first list, and says why it failed if it did.
    pub async fn synced(&self) -> Result<(), ApiError> {
        for watch in self.inner.parents.values() {
            watch.synced(None).await?;
        }
        Ok(())
    }

    pub fn holds_finalizers(&self) -> bool {
        self.inner.holds_finalizers.load(Ordering::Relaxed)
    }

    /// None until every parent has had its first pass.
    pub fn tally(&self) -> Option<Tally> {
        self.has_started().then(|| self.inner.summaries.tally())
    }

    pub fn has_failed_parents(&self) -> bool {
        self.inner.summaries.tally().counts.failed > 0
    }

    pub fn stats(&self) -> StatsSource {
        let inner = Arc::downgrade(&self.inner);
        Box::new(move || {
            let Some(inner) = inner.upgrade() else { return ParentStats::default() };
            let most_named = inner.revisions.lock().stable.setup.spec.metrics.parents;
            inner.summaries.tally().stats(inner.queue.depth(), inner.summaries.statuses(most_named as usize))
        })
    }

    /// How the parents are doing, for the rollout of a digest.
    pub fn health(&self, digest: &str) -> ParentsHealth {
        let is_complete = self.has_started() && !self.inner.queue.has_work_from(Trigger::Reload);
        ParentsHealth { is_complete, parents: self.inner.summaries.health(digest) }
    }

    /// Of all the parents, sorted.
    pub fn ranks(&self) -> Vec<u32> {
        let mut ranks: Vec<_> = self.inner.summaries.health("").iter().map(|parent| parent.rank).collect();
        ranks.sort_unstable();
        ranks
    }

    fn has_started(&self) -> bool {
        let has_started = self.has_started.load(Ordering::Relaxed)
            || self.inner.listed.load(Ordering::Relaxed) && !self.inner.queue.has_work_from(Trigger::Start);
        self.has_started.store(has_started, Ordering::Relaxed);
        has_started
    }

    /// Takes the host's finalizers off every parent, and stops. False if some may be left.
    pub async fn retire(self) -> bool {
        self.inner.retired.store(true, Ordering::Relaxed);
        self.inner.cancel_running();
        self.reconcile_all();
        // However many parents there are, it gives up only when none has been let go for a while.
        let (mut fewest, mut deadline) = (usize::MAX, Instant::now());
        loop {
            let left = usize::from(!self.inner.listed.load(Ordering::Relaxed)) + self.inner.queue.len();
            if left < fewest {
                fewest = left;
                deadline = Instant::now() + GRACE;
            }
            if left == 0 || Instant::now() >= deadline || self.inner.cancel.is_cancelled() {
                self.stop().await;
                return left == 0;
            }
            self.inner.cancel.run_until_cancelled(timeout_at(deadline, self.changed())).await;
        }
    }

    /// Ends the passes under way before their next write, and waits for them.
    pub async fn stop(self) {
        self.inner.cancel.cancel();
        self.drain().await;
    }

    /// Starts no more passes, and gives those under way time to finish.
    pub async fn drain(mut self) {
        self.inner.draining.cancel();
        self.tasks.join_next().await;
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        // A call runs on a thread of the sandbox, where aborting its pass does not reach.
        self.inner.cancel.cancel();
    }
}

impl Inner {
    fn new(connection: Arc<Connection>, revisions: Revisions, cancel: CancellationToken) -> Self {
        let setup = &revisions.stable.setup;
        let (queue, kind) = (Arc::new(Queue::default()), setup.resource.kind.clone());
        let (for_parents, for_children) = (queue.clone(), queue.clone());
        Self {
            queue,
            parents: watch_parents(&connection, &setup.resource, setup),
            summaries: Summaries::default(),
            retired: AtomicBool::new(false),
            holds_finalizers: AtomicBool::new(false),
            connection,
            log_rate: Arc::default(),
            cancel_running: Mutex::new(cancel.child_token()),
            draining: cancel.child_token(),
            cancel,
            changed: Arc::default(),
            revisions: Mutex::new(revisions),
            listed: AtomicBool::new(false),
            on_parent: Arc::new(move |change| {
                if let Some(parent) = change.new.or(change.old).filter(|_| !change.is_only_of_previews()) {
                    for_parents.add(&key_of(parent), parent_trigger(change));
                }
            }),
            child_watches: ChildWatches::new(Arc::new(move |parent: &ObjectId| {
                if parent.kind == kind.kind && parent.group == kind.group() {
                    for_children.add(&(parent.namespace.as_str().into(), parent.name.as_str().into()), Trigger::Child);
                }
            })),
        }
    }

    fn watch_of(&self, namespace: &str) -> Option<&Arc<Watch>> {
        self.parents.get(namespace).or_else(|| self.parents.values().next())
    }

    fn listen_to_watches(&self, setup: &Setup) -> Listener {
        let listener = notifying(&self.changed);
        setup.listen(&listener);
        for watch in self.parents.values() {
            watch.listen_to_state(&listener);
        }
        listener
    }

    fn cancel_running(&self) {
        replace(&mut *self.cancel_running.lock(), self.cancel.child_token()).cancel();
    }

    fn keys(&self) -> impl Iterator<Item = ParentKey> {
        self.parents.values().flat_map(|watch| watch.all()).map(|parent| key_of(&parent))
    }

    fn add_all(&self, trigger: Trigger) {
        for key in self.keys() {
            self.queue.add(&key, trigger);
        }
    }

    /// The controller's one task, which owns those of the passes.
    async fn run(self: Arc<Self>) {
        let mut passes = JoinSet::new();
        let work = async { tokio::join!(self.find_parents(), self.dispatch(&mut passes)) };
        self.draining.run_until_cancelled(work).await;
        timeout(GRACE, async { while passes.join_next().await.is_some() {} }).await.ok();
        self.cancel.cancel();
        passes.shutdown().await;
    }

    /// Queues the parents of a watch that was running already, and those that stopped matching
    /// while the host was down and still have its finalizer or its patch.
    async fn find_parents(&self) {
        self.add_all(Trigger::Start);
        let setup = self.revisions.lock().stable.setup.clone();
        let ours = [marks::cleanup_finalizer(&setup.name), marks::plugin_finalizer(&setup.name)];
        let recovered = Arc::new(Notify::new());
        let on_recovery = notifying(&recovered);
        for watch in self.parents.values() {
            while watch.synced(Some(&on_recovery)).await.is_err() {
                recovered.notified().await;
            }
        }
        if let Some(watch) = self.parents.values().next().filter(|_| setup.spec.target.is_filtered()) {
            let mut visit = |parent: Value| {
                let [namespace, name] = ["namespace", "name"].map(|field| json::text(&parent["metadata"][field]));
                let is_watched = self.watch_of(namespace).is_some_and(|watch| watch.get(namespace, name).is_some());
                let patcher = marks::patch_manager(&setup.name, &ObjectId::of(&parent), None);
                let is_patched =
                    json::items(&parent["metadata"]["managedFields"]).iter().any(|entry| entry["manager"] == patcher);
                if !is_watched && (is_patched || ours.iter().any(|finalizer| marks::has_finalizer(&parent, finalizer)))
                {
                    self.queue.add(&(namespace.into(), name.into()), Trigger::Start);
                }
            };
            if let Err(error) =
                self.connection.cluster.each_metadata(Address::new(watch.resource(), "", ""), "", &mut visit).await
            {
                tracing::debug!(reconciler = setup.name, %error, "cannot look for parents that no longer match");
            }
        }
        self.listed.store(true, Ordering::Relaxed);
        self.changed.notify_one();
    }

    async fn dispatch(self: &Arc<Self>, passes: &mut JoinSet<()>) {
        let workers = Arc::new(Semaphore::new(WORKERS as usize));
        loop {
            tokio::select! {
                biased;
                Some(_) = passes.join_next() => {}
                (Ok(worker), job) = async { (workers.clone().acquire_owned().await, self.queue.next().await) } => {
                    passes.spawn(self.clone().run_job(job, worker));
                }
            }
        }
    }

    async fn run_job(self: Arc<Self>, mut job: Job, worker: OwnedSemaphorePermit) {
        let Some(next) = self.serve(&mut job, worker).await else { return self.queue.put_off(job) };
        if next == Next::Never {
            self.summaries.set(&job.key, None);
        }
        self.queue.finish(job, next);
        self.changed.notify_one();
    }

    /// None if the pass is put off.
    async fn serve(&self, job: &mut Job, worker: OwnedSemaphorePermit) -> Option<Next> {
        // First, so that a setup that is replaced meanwhile comes with a cancelled token.
        let cancel = self.cancel_running.lock().child_token();
        let (setup, clearance) = self.revisions.lock().serving(&job.key);
        let Some(watch) = self.watch_of(&job.key.0) else { return Some(Next::Never) };
        let (queue, key) = (Arc::downgrade(&self.queue), job.key.clone());
        let add = move |trigger| {
            if let Some(queue) = queue.upgrade() {
                queue.add(&key, trigger);
            }
        };
        let add_again = add.clone();
        let queued = Queued {
            turns: setup.turns.clone(),
            ticket: job.memory.ticket.take(),
            is_urgent: job.triggers.has(Trigger::Parent),
            wake: Arc::new(move || add_again(Trigger::Again)),
        };
        let turn = Arc::new(Turn::new(worker, queued));
        let on_read = Arc::new(move |change: Change| {
            if !change.is_only_of_previews() {
                add(Trigger::Read);
            }
        });
        let world = |parent: &Parent| {
            let mut world = World::new(setup.capabilities.clone(), parent.id.clone(), Dependencies::new(on_read));
            world.cancel = cancel.clone();
            world.turn = turn.clone();
            world.log_rate = Some(self.log_rate.clone());
            world
        };
        let worker = Worker {
            setup: &setup,
            clearance: &clearance,
            parents: Watched { connection: self.connection.clone(), watch: watch.clone() },
            child_watches: &self.child_watches,
            is_retired: self.retired.load(Ordering::Relaxed),
        };
        let serving = metrics::on_behalf_of(&setup.name, Box::pin(worker.serve(job, world)));
        // A fault of ours in one pass must not leave its parent unserved for good.
        let served = match turn.run(AssertUnwindSafe(serving).catch_unwind()).await {
            Ok(Ok(served)) => served,
            Ok(Err(_)) => return Some(Next::After(setup.spec.resync(), Trigger::Retry)),
            Err(ticket) => {
                tracing::debug!(reconciler = setup.name, namespace = &*job.key.0, name = &*job.key.1, "put off");
                cancel.cancel();
                job.memory.ticket = Some(ticket);
                return None;
            }
        };
        self.holds_finalizers.fetch_or(served.holds_finalizer, Ordering::Relaxed);
        if served.summary.is_some() {
            self.summaries.set(&job.key, served.summary);
        }
        Some(served.next)
    }
}
