//! Turns changes into queued parents, and runs a pass for each.

use std::collections::BTreeMap;
use std::mem::replace;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, RwLock, Semaphore};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use wasmop_cluster::{Address, ApiError, Change, Connection, Filter, Listener, Task, Watch};
use wasmop_model::pass::{Next, Parent, Trigger};
use wasmop_model::reconciler::{Accepted, ReconcilerMode};
use wasmop_model::{Kind, Object, ObjectId, Resource, json, marks};
use wasmop_sandbox::LogRate;

use crate::effects::{Dependencies, World};
use crate::metrics::{self, Standing};
use crate::pass::{ChildWatches, Watched};
use crate::queue::{Job, ParentKey, Queue};
use crate::revisions::Plugins;
use crate::rollout::{Canary, Census, rank};
use crate::setup::Setup;
use crate::summary::{Summaries, Tally};
use crate::turns::{Queued, Turn, WORKERS};
use crate::worker::Worker;

/// How long stopping waits for passes under way, and removal for finalizers to come off.
const GRACE: Duration = Duration::from_secs(20);

pub struct Controller {
    inner: Arc<Inner>,
    /// Whether every parent from before the start has had a pass.
    has_started: AtomicBool,
    _tasks: [Task; 2],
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
    plugins: Mutex<Plugins>,
    /// Of the passes under way.
    cancel: Mutex<CancellationToken>,
    workers: Arc<Semaphore>,
    /// Each pass holds it for reading, also one that has given its worker back.
    under_way: Arc<RwLock<()>>,
    /// Whether every parent from before the start has been queued.
    listed: AtomicBool,
    on_parent: Listener,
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
    /// `connection` is the host's own: parents are read and written with it.
    pub fn start(
        connection: &Arc<Connection>,
        resource: &Arc<Resource>,
        setup: Arc<Setup>,
        canary: Option<Canary>,
        accepted: Accepted,
    ) -> Self {
        let parents = watch_parents(connection, resource, &setup);
        let inner = Arc::new(Inner::new(
            connection.clone(),
            parents,
            resource.kind.clone(),
            Plugins::new(setup, canary, accepted),
        ));
        for watch in inner.parents.values() {
            watch.listen(&inner.on_parent);
        }
        let tasks = [Task::spawn(inner.clone().find_parents()), Task::spawn(inner.clone().dispatch())];
        Self { inner, has_started: AtomicBool::new(false), _tasks: tasks }
    }

    /// Passes under way finish as they began, unless the mode changes. Every parent is reconciled anew.
    pub fn replace(&self, setup: Arc<Setup>, canary: Option<Canary>) {
        let mut plugins = self.inner.plugins.lock();
        if plugins.stable.setup.spec.mode != setup.spec.mode {
            self.inner.interrupt();
        }
        *plugins = Plugins::new(setup, canary, plugins.accepted.clone());
        self.reconcile_all();
    }

    /// Reconciles the parents that this moves from one plugin to the other, or clears for deletions.
    pub fn move_cut(&self, cut: u64, cleared: u64) {
        let mut plugins = self.inner.plugins.lock();
        let Some((canary, _)) = &mut plugins.canary else { return };
        for (old, new) in [(replace(&mut canary.cut, cut), cut), (replace(&mut canary.cleared, cleared), cleared)] {
            let moved = old.min(new)..old.max(new);
            if !moved.is_empty() {
                let keys = self.inner.keys().filter(|key| moved.contains(&rank(key).into()));
                keys.for_each(|key| self.inner.queue.add(&key, Trigger::Reload));
            }
        }
    }

    /// Accepts the plugin's revision if no deletion waits on it. Also gives what would approve those that do.
    pub fn accept(&self) -> (Accepted, String) {
        let tally = self.tally();
        let mut plugins = self.inner.plugins.lock();
        plugins.follow_tools();
        let Plugins { stable, canary, accepted } = &mut *plugins;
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
        futures::future::try_join_all(self.inner.parents.values().map(|watch| watch.synced(None))).await.map(drop)
    }

    pub fn holds_finalizers(&self) -> bool {
        self.inner.holds_finalizers.load(Ordering::Relaxed)
    }

    /// None until every parent has had its first pass.
    pub fn tally(&self) -> Option<Tally> {
        self.has_started().then(|| self.inner.summaries.tally())
    }

    pub fn standing(&self) -> Standing {
        self.inner.summaries.tally().standing(self.inner.queue.depth())
    }

    /// How the parents are doing, for the rollout of a digest.
    pub fn census(&self, digest: &str) -> Census {
        let is_complete = self.has_started() && !self.inner.queue.has_work_from(Trigger::Reload);
        Census { is_complete, parents: self.inner.summaries.examine(digest) }
    }

    /// Of all the parents, sorted.
    pub fn ranks(&self) -> Vec<u32> {
        let mut ranks: Vec<_> = self.inner.summaries.examine("").iter().map(|parent| parent.rank).collect();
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
        self.inner.interrupt();
        self.reconcile_all();
        // However many parents there are, it gives up only when none has been let go for a while.
        let (mut left, mut since) = (usize::MAX, Instant::now());
        while left > 0 && since.elapsed() < GRACE {
            tokio::time::sleep(Duration::from_millis(50)).await;
            let now_left = self.inner.queue.len() + usize::from(!self.inner.listed.load(Ordering::Relaxed));
            if now_left < left {
                (left, since) = (now_left, Instant::now());
            }
        }
        self.stop().await;
        left == 0
    }

    /// Starts no more passes, and waits for those under way.
    pub async fn stop(self) {
        let Self { inner, _tasks: tasks, .. } = self;
        drop(tasks);
        tokio::time::timeout(GRACE, inner.under_way.write()).await.ok();
    }
}

impl Inner {
    fn new(connection: Arc<Connection>, parents: BTreeMap<String, Arc<Watch>>, kind: Kind, plugins: Plugins) -> Self {
        let queue = Arc::new(Queue::default());
        let (for_parents, for_children) = (queue.clone(), queue.clone());
        Self {
            queue,
            parents,
            summaries: Summaries::default(),
            retired: AtomicBool::new(false),
            holds_finalizers: AtomicBool::new(false),
            connection,
            log_rate: Arc::default(),
            cancel: Mutex::default(),
            plugins: Mutex::new(plugins),
            workers: Arc::new(Semaphore::new(WORKERS as usize)),
            under_way: Arc::default(),
            listed: AtomicBool::new(false),
            on_parent: Arc::new(move |change| {
                if let Some(parent) = change.new.or(change.old) {
                    for_parents.add(&key_of(parent), parent_trigger(change));
                }
            }),
            child_watches: ChildWatches::new(Arc::new(move |change| {
                let marked = [change.old, change.new].into_iter().flatten().filter(|_| !change.initial);
                let parents = marked.filter_map(|child| ObjectId::from_path(child.parent.as_deref()?));
                for parent in parents.filter(|parent| parent.kind == kind.kind && parent.group == kind.group()) {
                    for_children.add(&(parent.namespace.into(), parent.name.into()), Trigger::Child);
                }
            })),
        }
    }

    fn watch_of(&self, namespace: &str) -> Option<&Arc<Watch>> {
        self.parents.get(namespace).or_else(|| self.parents.values().next())
    }

    fn interrupt(&self) {
        std::mem::take(&mut *self.cancel.lock()).cancel();
    }

    fn keys(&self) -> impl Iterator<Item = ParentKey> {
        self.parents.values().flat_map(|watch| watch.all()).map(|parent| key_of(&parent))
    }

    fn add_all(&self, trigger: Trigger) {
        self.keys().for_each(|key| self.queue.add(&key, trigger));
    }

    /// Queues the parents of a watch that was running already, and those that stopped matching
    /// while the host was down and still have its finalizer.
    async fn find_parents(self: Arc<Self>) {
        self.add_all(Trigger::Start);
        let setup = self.plugins.lock().stable.setup.clone();
        let ours = [marks::cleanup_finalizer(&setup.name), marks::plugin_finalizer(&setup.name)];
        for watch in self.parents.values() {
            while watch.synced(None).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        if let Some(watch) = self.parents.values().next().filter(|_| setup.spec.target.is_filtered()) {
            let mut visit = |parent: Value| {
                let [namespace, name] = ["namespace", "name"].map(|field| json::text(&parent["metadata"][field]));
                let is_watched = self.watch_of(namespace).is_some_and(|watch| watch.get(namespace, name).is_some());
                if !is_watched && ours.iter().any(|finalizer| marks::has_finalizer(&parent, finalizer)) {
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
    }

    async fn dispatch(self: Arc<Self>) {
        while let Ok(worker) = self.workers.clone().acquire_owned().await {
            let (mut job, inner) = (self.queue.next().await, self.clone());
            let under_way = self.under_way.clone().read_owned().await;
            tokio::spawn(async move {
                let _under_way = under_way;
                let Some(next) = inner.serve(&mut job, worker).await else { return inner.queue.put_off(job) };
                if next == Next::Never {
                    inner.summaries.set(&job.key, None);
                }
                inner.queue.finish(job, next);
            });
        }
    }

    /// None if the pass is put off.
    async fn serve(&self, job: &mut Job, worker: OwnedSemaphorePermit) -> Option<Next> {
        // First, so that a setup that is replaced meanwhile comes with a cancelled token.
        let cancel = self.cancel.lock().child_token();
        let (setup, clearance) = self.plugins.lock().serving(&job.key);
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
        let on_read = Arc::new(move |_: Change| add(Trigger::Read));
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
