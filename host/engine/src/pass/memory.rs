//! What is kept of a parent between passes: its history, and the things that must stay alive for it.

use std::sync::Arc;

use wasmop_cluster::Connection;
use wasmop_model::children::ChildTag;
use wasmop_model::interface::options::Cluster;
use wasmop_model::pass::History;

use crate::effects::{Dependencies, World};
use crate::setup::Setup;
use crate::turns::Ticket;

#[derive(Default)]
pub struct Memory {
    pub history: History,
    /// While it waits in line for a slow server.
    pub(crate) ticket: Option<Arc<Ticket>>,
    pub(super) earlier_plugins: Vec<EarlierPlugin>,
    /// For clean-up after the Secret with the credentials has gone.
    pub(super) remotes: Vec<(Cluster, Arc<Connection>)>,
    /// What the last call read, and what a later pass read that did not get as far as a call.
    dependencies: [Option<Dependencies>; 2],
}

/// The children that one setup was the last to want.
pub struct EarlierPlugin {
    pub setup: Arc<Setup>,
    pub tools: Arc<str>,
    pub children: Vec<ChildTag>,
}

impl Memory {
    pub(crate) fn begin_pass(&mut self, parent: &wasmop_model::pass::Parent, triggers: wasmop_model::pass::Triggers) {
        if self.history.uid != parent.object.uid {
            *self = Self::default();
        }
        self.history.begin_pass(parent, triggers);
    }

    pub(super) fn keep_watching(&mut self, world: &World) {
        let read = Some(world.dependencies.clone());
        if world.has_called() {
            self.dependencies = [read, None];
        } else {
            self.dependencies[1] = read;
        }
    }
}
