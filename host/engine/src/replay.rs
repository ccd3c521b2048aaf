//! The one stage of a pass that a recording holds: the call. It goes through the pass's own code.

use std::sync::Arc;
use std::time::SystemTime;

use wasmop_model::children::Family;
use wasmop_model::reconciler::Limits;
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
    /// Nothing behind the tape can be reached, even by mistake.
    pub async fn replay(&self, plugin: &Plugin, services: Arc<Services>, matching: Matching) -> Take {
        let capabilities = Capabilities { tools: self.tools.clone(), ..Capabilities::none(services, self.limits) };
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
