//! The seam: everything that a plugin learns of the outside comes through `World`, which checks
//! the grants, notes what the call depends on, and collects the secrets that it saw.

mod compare;
mod credentials;
mod http;
mod imports;
mod reads;
mod sources;
mod stand_ins;
pub mod tape;
mod tools;
mod trust;

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

pub use credentials::{Secret, login};
use parking_lot::Mutex;
pub use stand_ins::{HttpStandIn, LogStandIn, SentRequest, SourceStandIn, StandIns, Traffic};
use tokio_util::sync::CancellationToken;
pub use tools::Toolbox;
use wasmop_cluster::{Connection, Connections, Filter, InMemory, Listener};
use wasmop_model::children::Family;
use wasmop_model::interface::{Error, ErrorKind};
use wasmop_model::masking::Secrets;
use wasmop_model::reconciler::{Access, Limits, Permissions};
use wasmop_model::{Kind, Object, ObjectId, Resource};
use wasmop_sandbox::LogRate;
use wasmop_sources::Sources;

use crate::turns::Turn;

/// What all Reconcilers share.
pub struct Services {
    pub sources: Sources,
    pub connections: Connections,
    http: http::Clients,
}

/// What all calls of one Reconciler share.
pub struct Capabilities {
    pub services: Arc<Services>,
    pub permissions: Permissions,
    pub limits: Limits,
    pub tools: Toolbox,
    /// The parents' cluster, as the Reconciler's service account if it has one.
    pub home: Arc<Connection>,
}

/// The outside, as one pass over one parent sees it.
pub struct World {
    pub capabilities: Arc<Capabilities>,
    pub parent: ObjectId,
    pub dependencies: Dependencies,
    pub secrets: Mutex<Secrets>,
    /// What the plugin's clock says throughout the call.
    pub now: SystemTime,
    /// Of all the plugin's randomness. The operator gives none, and gets a fresh one that nothing keeps.
    pub seed: Option<[u8; 32]>,
    pub tape: Option<Arc<tape::Tape>>,
    /// Where there are any, they answer in place of the network.
    pub stand_ins: Option<Arc<StandIns>>,
    /// Gives the cluster at a server's URL, in place of a connection to it.
    pub other_clusters: Option<OtherClusters>,
    /// No HTTP request may change anything.
    pub read_only: bool,
    /// What the plugin logs is shown only at the debug level.
    pub quiet: bool,
    /// The plugin is asked for the objects of all its steps, as in a preview.
    pub previewing: bool,
    pub log_rate: Option<Arc<LogRate>>,
    /// Ends a call that is under way.
    pub cancel: CancellationToken,
    pub(crate) turn: Arc<Turn>,
    call: Mutex<CallState>,
    has_called: AtomicBool,
}

type OtherClusters = Box<dyn Fn(&str) -> Arc<Connection> + Send + Sync>;

#[derive(Default)]
struct CallState {
    family: Option<Arc<Family>>,
    read_only: bool,
    /// Each read asks the server, and starts no watch.
    uncached: bool,
    trees: HashMap<String, sources::OpenTree>,
    http_refusal: Option<String>,
    /// The Secrets and ConfigMaps that it has read in the parents' cluster, by namespace, kind and name.
    settings: HashMap<String, Arc<Object>>,
    unseen: Unseen,
    /// Both by server, kind and filter.
    watches: HashSet<(String, Kind, Filter)>,
    names_read: HashMap<(String, Kind, Filter), HashSet<String>>,
}

/// What a call asked about and did not get to see.
#[derive(Default)]
pub struct Unseen {
    pub failed_read: Option<String>,
    pub partial_discovery: Option<String>,
}

/// What a pass has read. While it is kept, the watches run and a change calls the listener.
#[derive(Clone)]
pub struct Dependencies {
    pub listener: Listener,
    held: Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>,
}

impl Services {
    pub fn new(sources: Sources, connections: Connections) -> Self {
        Self { sources, connections, http: http::Clients::default() }
    }
}

impl Capabilities {
    /// An empty cluster, and no grant.
    pub(crate) fn none(services: Arc<Services>, limits: Limits) -> Self {
        let cluster = Arc::new(InMemory::new(jiff::Timestamp::UNIX_EPOCH, false));
        let home = Connection::new(cluster, String::new(), String::new());
        Self { services, permissions: Permissions::default(), limits, tools: Toolbox::default(), home }
    }
}

impl Dependencies {
    pub fn new(listener: Listener) -> Self {
        Self { listener, held: Arc::default() }
    }

    pub fn hold(&self, dependency: Arc<dyn Any + Send + Sync>) {
        self.held.lock().push(dependency);
    }
}

impl World {
    pub fn new(capabilities: Arc<Capabilities>, parent: ObjectId, dependencies: Dependencies) -> Self {
        Self {
            capabilities,
            parent,
            dependencies,
            secrets: Mutex::default(),
            now: SystemTime::now(),
            seed: None,
            tape: None,
            stand_ins: None,
            other_clusters: None,
            read_only: false,
            quiet: false,
            previewing: false,
            log_rate: None,
            cancel: CancellationToken::new(),
            turn: Arc::default(),
            call: Mutex::default(),
            has_called: AtomicBool::new(false),
        }
    }

    pub fn environment(self: &Arc<Self>) -> wasmop_sandbox::Environment {
        let (limits, cancel) = (self.capabilities.limits, self.cancel.clone());
        wasmop_sandbox::Environment { outside: self.clone(), limits, now: self.now, seed: self.seed, cancel }
    }

    /// Sets what `compare` compares with, and whether HTTP requests may change anything.
    pub fn prepare_call(&self, family: Arc<Family>, read_only: bool) {
        let read_only = read_only || self.read_only;
        if let Some(stand_ins) = &self.stand_ins {
            stand_ins.begin_call();
        }
        *self.call.lock() = CallState { family: Some(family), read_only, ..CallState::default() };
        self.has_called.store(true, Ordering::Relaxed);
    }

    /// A review must see what was written a moment ago, and nothing is called again when that changes.
    pub(crate) fn prepare_webhook_call(&self) {
        if let Some(stand_ins) = &self.stand_ins {
            stand_ins.begin_call();
        }
        *self.call.lock() = CallState { read_only: true, uncached: true, ..CallState::default() };
    }

    pub fn has_called(&self) -> bool {
        self.has_called.load(Ordering::Relaxed)
    }

    /// Lets go of the call's trees. Gives the reason for a refused request, which `wasi:http` cannot carry.
    pub fn finish_call(&self) -> (Option<String>, Unseen) {
        let call = std::mem::take(&mut *self.call.lock());
        (call.http_refusal, call.unseen)
    }

    /// Notes a read that got no answer. Learning that something does not exist is an answer.
    pub fn note_failed_read(&self, error: &Error) {
        if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Denied) {
            self.call.lock().unseen.failed_read.get_or_insert_with(|| error.message.clone());
        }
    }

    pub fn access<'a>(&'a self, resource: &'a Resource, namespace: &'a str, name: Option<&'a str>) -> Access<'a> {
        Access::new(&self.parent, resource, namespace, name)
    }
}
