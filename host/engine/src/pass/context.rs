//! What stays the same throughout a pass.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;
use wasmop_cluster::{Address, ApiError, Connection, Listener, Watch};
use wasmop_model::children::ChildKey;
use wasmop_model::pass::{Answer, Desired, Parent, Place, Policy, Reason, Stop, Verdict};
use wasmop_model::{Kind, ObjectId, marks};

use crate::effects::World;
use crate::setup::Setup;

pub struct Context<'a> {
    pub setup: &'a Arc<Setup>,
    pub policy: Policy<'a>,
    pub world: Arc<World>,
    /// With the host's own identity.
    pub parents: Watched,
    pub child_watches: &'a ChildWatches,
    /// Whoever runs the pass may see less than the operator does, so what is forbidden is not taken for empty.
    pub may_lack_rights: bool,
    /// The pass is to find what it leaves undone, and to store that unless the cluster is a dry run.
    pub finds_preview: bool,
    /// The first result, if it led to objects that the plugin had not seen, and so to another call.
    pub superseded: OnceLock<CallResult>,
    /// The places that have been observed, by a key with no name.
    places: Mutex<BTreeMap<ChildKey, Watched>>,
    /// Each real connection with its dry run, which remembers what would have been created.
    dry_runs: Mutex<Vec<(Arc<Connection>, Arc<Connection>)>>,
}

#[derive(Clone)]
pub struct CallResult {
    pub answer: Answer,
    /// None if the call failed, or its result did not pass the check.
    pub desired: Option<Desired>,
}

/// The cache of one kind, and the connection that writes to it.
#[derive(Clone)]
pub struct Watched {
    pub connection: Arc<Connection>,
    pub watch: Arc<Watch>,
}

/// What the passes of one Reconciler share about its children.
pub struct ChildWatches {
    /// The kinds and namespaces that held children when the host started, by the path of their parent.
    pub places_at_start: OnceCell<HashMap<String, Vec<(Kind, String)>>>,
    /// Queues a parent, as for a change of one of its children.
    pub wake: Wake,
    on_change: Listener,
    /// By address, which the weak pointer keeps from being reused.
    followed: Mutex<HashMap<usize, Weak<Watch>>>,
}

type Wake = Arc<dyn Fn(&ObjectId) + Send + Sync>;

impl<'a> Context<'a> {
    pub fn new(
        setup: &'a Arc<Setup>,
        policy: Policy<'a>,
        world: World,
        parents: Watched,
        child_watches: &'a ChildWatches,
    ) -> Self {
        let (world, places, dry_runs) = (Arc::new(world), Mutex::default(), Mutex::default());
        Self {
            setup,
            policy,
            world,
            parents,
            child_watches,
            may_lack_rights: false,
            finds_preview: false,
            superseded: OnceLock::new(),
            places,
            dry_runs,
        }
    }

    /// The same world on a dry run of the cluster, with nothing observed yet.
    pub fn dry_run(&self) -> Self {
        Self {
            policy: Policy { preview: true, ..self.policy },
            world: self.world.clone(),
            parents: Watched { connection: self.parents.connection.dry_run(), watch: self.parents.watch.clone() },
            superseded: OnceLock::new(),
            places: Mutex::default(),
            dry_runs: Mutex::default(),
            ..*self
        }
    }

    /// If the parents' cluster is a dry run, so is every other.
    pub fn add_place(&self, key: ChildKey, connection: &Arc<Connection>, watch: Arc<Watch>) {
        let mut connection = connection.clone();
        if self.parents.connection.cluster.is_dry_run() {
            let mut dry_runs = self.dry_runs.lock();
            let known = dry_runs.iter().find(|(real, _)| Arc::ptr_eq(real, &connection)).cloned();
            let (real, dry_run) = known.clone().unwrap_or_else(|| (connection.clone(), connection.dry_run()));
            if known.is_none() {
                dry_runs.push((real, dry_run.clone()));
            }
            connection = dry_run;
        }
        self.places.lock().insert(key, Watched { connection, watch });
    }

    pub fn place_of(&self, child: &ChildKey) -> Option<Watched> {
        let places = self.places.lock();
        places.get(child).or_else(|| places.get(&Place::key_of(child))).cloned()
    }

    /// A watch that has failed shows the past.
    pub async fn check_parents_are_watched(&self) -> Result<(), Verdict> {
        let Some(error) = self.parents.watch.failure() else { return Ok(()) };
        self.parents.watch.synced(Some(&self.world.dependencies.listener)).await.ok();
        Err(Verdict::failed(Reason::ClusterUnavailable, error.to_string()))
    }

    /// A polled tool may be replaced during a call, whose result is then not of the revision that was cleared.
    pub fn check_tools_are_the_same(&self) -> Result<(), Stop> {
        let has_moved =
            !self.policy.preview && *self.policy.clearance.tools != self.setup.capabilities.tools.identity();
        if has_moved { Err(Stop::Interrupted) } else { Ok(()) }
    }

    /// Whether the cache of its place would hold it. That of children holds only what has our label.
    pub fn is_cached(&self, key: &ChildKey, object: &Value) -> bool {
        key.patch.is_some() || object["metadata"]["labels"][marks::RECONCILER_LABEL] == *self.setup.name
    }
}

impl Watched {
    pub fn address<'a>(&'a self, id: &'a ObjectId) -> Address<'a> {
        Address::new(self.watch.resource(), &id.namespace, &id.name)
    }

    /// From the server, with its `managedFields`.
    pub async fn get(&self, id: &ObjectId) -> Result<Option<Value>, ApiError> {
        self.connection.get(self.address(id)).await
    }

    pub fn forget(&self, id: &ObjectId) {
        if let Some(cached) = self.watch.get(&id.namespace, &id.name) {
            self.watch.forget(&cached);
        }
    }

    /// A parent as the server has it now, which the cache then shows too.
    pub async fn fetch_parent(&self, id: &ObjectId) -> Result<Option<Parent>, ApiError> {
        let Some(live) = self.get(id).await? else {
            self.forget(id);
            return Ok(None);
        };
        Ok(Some(Parent::new(self.watch.resource(), self.watch.overlay(live))))
    }
}

impl ChildWatches {
    pub fn new(wake: Wake) -> Self {
        let wake_parent = wake.clone();
        let on_change: Listener = Arc::new(move |change| {
            let is_news = !change.initial && !change.is_only_of_previews();
            let marked = [change.old, change.new].into_iter().flatten().filter(|_| is_news);
            for parent in marked.filter_map(|child| ObjectId::from_path(child.parent.as_deref()?)) {
                wake_parent(&parent);
            }
        });
        Self { places_at_start: OnceCell::new(), wake, on_change, followed: Mutex::default() }
    }

    /// Has changes to a watch's objects reconcile their parents.
    pub fn follow(&self, watch: &Arc<Watch>) {
        let mut followed = self.followed.lock();
        if followed.len() == followed.capacity() {
            followed.retain(|_, watch| watch.strong_count() > 0);
        }
        if followed.insert(Arc::as_ptr(watch).addr(), Arc::downgrade(watch)).is_none() {
            watch.listen(&self.on_change);
        }
    }
}

/// For a request about the parent.
pub fn stop_for(error: ApiError) -> Stop {
    let (stop, reason): (fn(Verdict) -> Stop, _) = match error.code() {
        404 | 409 => (Stop::Conflict, Reason::Refused),
        400 | 413 | 422 => (Stop::Failed, Reason::InvalidResult),
        401 | 403 => (Stop::Failed, Reason::Forbidden),
        _ => (Stop::Failed, Reason::ClusterUnavailable),
    };
    stop(Verdict::failed(reason, format!("the parent cannot be written: {error}")))
}
