//! The seam: everything that a plugin learns of the outside comes through `World`, which checks
//! the grants, notes what the call depends on, and collects the secrets that it saw.

mod admit;
mod compare;
mod credentials;
mod fixture;
mod http;
mod imports;
mod reads;
mod sources;
pub mod tape;
mod tools;
mod trust;
mod view;

use wasmop_model::masking::Secrets;
use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wasmop_sources::Sources;

pub use admit::{Admitted, Refusal};
pub use compare::preview_apply;
pub use credentials::{Secret, login};
pub use fixture::{Fixture, HttpStandIn, LogStandIn, SentRequest, SourceStandIn, StandIns};
pub use tools::Toolbox;
pub use view::View;

use wasmop_model::children::Family;
use wasmop_cluster::Filter;
use wasmop_model::Kind;
use wasmop_cluster::Listener;
use wasmop_model::Object;
use wasmop_model::ObjectId;
use wasmop_cluster::Remotes;
use wasmop_model::Resource;
use wasmop_model::interface::Error;
use wasmop_model::interface::ErrorKind;
use wasmop_model::reconciler::Access;
use wasmop_model::reconciler::Limits;
use wasmop_model::reconciler::Permissions;
use wasmop_sandbox::LogRate;

/// What all Reconcilers share.
pub struct Services {
    pub sources: Sources,
    pub remotes: Remotes,
    http: OnceLock<Result<reqwest::Client, String>>,
}

/// What all calls of one Reconciler share.
pub struct Reach {
    pub services: Arc<Services>,
    pub permissions: Permissions,
    pub limits: Limits,
    pub tools: Toolbox,
    /// The parents' cluster, as the Reconciler's service account if it has one.
    pub home: View,
}

/// The outside, as one pass over one parent sees it.
pub struct World {
    pub reach: Arc<Reach>,
    pub parent: ObjectId,
    pub dependencies: Dependencies,
    pub secrets: Mutex<Secrets>,
    /// What the plugin's clock says throughout the call.
    pub now: SystemTime,
    /// Of all the plugin's randomness. The operator gives none, and gets a fresh one that nothing keeps.
    pub seed: Option<[u8; 32]>,
    pub tape: Option<Arc<tape::Tape>>,
    /// What the plugin logs is shown only at the debug level.
    pub quiet: bool,
    pub log_rate: Option<Arc<LogRate>>,
    /// Ends a call that is under way.
    pub cancel: CancellationToken,
    call: Mutex<CallState>,
}

#[derive(Default)]
struct CallState {
    family: Option<Arc<Family>>,
    read_only: bool,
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
    pub fn new(sources: Sources, remotes: Remotes) -> Self {
        Self { sources, remotes, http: OnceLock::new() }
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
    pub fn new(reach: Arc<Reach>, parent: ObjectId, dependencies: Dependencies) -> Self {
        Self {
            reach,
            parent,
            dependencies,
            secrets: Mutex::default(),
            now: SystemTime::now(),
            seed: None,
            tape: None,
            quiet: false,
            log_rate: None,
            cancel: CancellationToken::new(),
            call: Mutex::default(),
        }
    }

    pub fn environment(self: &Arc<Self>) -> wasmop_sandbox::Environment {
        let (limits, cancel) = (self.reach.limits, self.cancel.clone());
        wasmop_sandbox::Environment { outside: self.clone(), limits, now: self.now, seed: self.seed, cancel }
    }

    /// Sets what `compare` compares with, and whether HTTP requests may change anything.
    pub fn prepare_call(&self, family: Arc<Family>, read_only: bool) {
        *self.call.lock() = CallState { family: Some(family), read_only, ..CallState::default() };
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
        Access { resource, namespace, name, own_namespace: self.parent.own_namespace() }
    }
}
