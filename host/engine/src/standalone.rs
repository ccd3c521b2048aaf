//! The operator's own pass, run by a command on one parent. What it writes depends only on the cluster that it is given.

use std::sync::Arc;

use wasmop_cluster::{Connection, Watch};
use wasmop_model::Object;
use wasmop_model::pass::{Clearance, Parent, Task, Triggers, Verdict};
use wasmop_model::preview::Preview;

use crate::effects::{Dependencies, World};
use crate::pass::{self, CallResult, ChildWatches, Context, Memory, Watched, Withheld};
use crate::setup::Setup;

pub struct Standalone {
    pub setup: Arc<Setup>,
    /// Unless this is set, a parent is served even if it is paused or the Reconciler does not select it.
    pub heeds_selection: bool,
    /// What children are stamped with. Without one they look like those of a host from before stamps.
    pub revision: Arc<str>,
    /// A dry run is to find what a viewer is shown, with the plugin's proposal.
    pub finds_preview: bool,
    child_watches: ChildWatches,
}

pub struct Finished {
    /// Its watches run for as long as it is kept.
    pub world: Arc<World>,
    pub verdict: Option<Verdict>,
    /// The operator would follow it with another pass at once.
    pub again: bool,
    pub withheld: Vec<Withheld>,
    pub result: Option<CallResult>,
    pub preview: Option<Preview>,
    /// Of the first call, if there were several.
    pub superseded: Option<CallResult>,
}

impl Standalone {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self {
            setup,
            heeds_selection: false,
            revision: Arc::default(),
            finds_preview: false,
            child_watches: ChildWatches::new(Arc::new(|_| {})),
        }
    }

    /// `prepare` sets up the plugin's world.
    pub async fn pass(
        &self,
        connection: Arc<Connection>,
        watch: &Arc<Watch>,
        parent: Arc<Object>,
        memory: &mut Memory,
        prepare: impl FnOnce(&mut World),
    ) -> Finished {
        let (setup, parent) = (&self.setup, Parent::new(watch.resource(), parent));
        let mut world = World::new(setup.capabilities.clone(), parent.id.clone(), Dependencies::new(Arc::new(|_| {})));
        prepare(&mut world);
        memory.begin_pass(&parent, Triggers::default());
        let clearance = Clearance {
            revision: self.revision.clone(),
            tools: setup.capabilities.tools.identity().into(),
            ..Clearance::default()
        };
        let policy = setup.policy(&clearance, Triggers::default(), &connection);
        let mut context =
            Context::new(setup, policy, world, Watched { connection, watch: watch.clone() }, &self.child_watches);
        context.may_lack_rights = setup.spec.service_account.is_none();
        context.finds_preview = self.finds_preview;
        let task = if self.heeds_selection { Task::of(&parent, policy, false) } else { Task::serving(&parent) };
        let pass::Ended { report, withheld, result, preview, .. } = pass::run(&context, task, parent, memory).await;
        let superseded = context.superseded.take();
        Finished {
            world: context.world,
            verdict: report.verdict,
            again: report.again,
            withheld,
            result,
            preview,
            superseded,
        }
    }

    /// A pass on a dry run of the cluster. One that finds its cache behind has no verdict, and is repeated.
    pub async fn preview(
        &self,
        connection: &Connection,
        watch: &Arc<Watch>,
        parent: &Arc<Object>,
        prepare: impl Fn(&mut World),
    ) -> (Finished, Memory) {
        const ATTEMPTS: usize = 3;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut memory = Memory::default();
            let finished = self.pass(connection.dry_run(), watch, parent.clone(), &mut memory, &prepare).await;
            if finished.verdict.is_some() || parent.deleting || attempts == ATTEMPTS {
                return (finished, memory);
            }
        }
    }
}
