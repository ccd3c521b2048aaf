//! The one stage of a pass that a recording holds: the call. It goes through the pass's own code.

use std::sync::Arc;
use std::time::SystemTime;

use wasmop_cluster::{Connection, InMemory};
use wasmop_model::children::Family;
use wasmop_model::reconciler::{Limits, Permissions};
use wasmop_sandbox::Plugin;

use crate::effects::tape::forms::Asked;
use crate::effects::tape::{Exchange, Matching, Take, Tape};
use crate::effects::{Capabilities, Dependencies, Services, Toolbox, World};
use crate::pass;

pub struct RecordedCall<'a> {
    pub reconciler: &'a str,
    pub request: &'a Asked,
    pub effects: &'a [Exchange],
    /// Run only on packed files, where the recording has no answer.
    pub tools: &'a Toolbox,
    pub limits: Limits,
    pub now: SystemTime,
    pub seed: [u8; 32],
}

impl RecordedCall<'_> {
    /// Behind the tape there is an empty cluster and no grant, so nothing can be reached even by mistake.
    pub async fn replay(&self, plugin: &Plugin, services: Arc<Services>, matching: Matching) -> Take {
        let cluster = Arc::new(InMemory::new(jiff::Timestamp::UNIX_EPOCH, false));
        let capabilities = Capabilities {
            services,
            permissions: Permissions::default(),
            limits: self.limits,
            tools: self.tools.clone(),
            home: Connection::new(cluster, String::new(), String::new()),
        };
        let family = Family { deleting: self.request.finalize, ..Family::new(self.reconciler, &self.request.parent) };
        let tape = Arc::new(Tape::playing(self.effects.to_vec(), matching));
        let mut world = World::new(Arc::new(capabilities), family.parent.clone(), Dependencies::new(Arc::new(|_| {})));
        world.now = self.now;
        world.seed = Some(self.seed);
        world.tape = Some(tape.clone());
        pass::ask(plugin, &Arc::new(world), &Arc::new(family), self.request.request(), true).await;
        tape.take()
    }
}
