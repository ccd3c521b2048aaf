//! The decisions of one pass over one parent, in the order in which the engine asks for them:
//!
//! 1. [`Task`]: what the pass is to do. The engine then observes a [`Snapshot`] and calls the plugin.
//! 2. [`Answer`] and [`check`]: the plugin's result, parsed and held to its grants.
//! 3. [`Planner`] and [`Plan`]: every write, as data. The engine carries them out.
//! 4. [`Reporter`] and [`Report`]: the parent's status and Events, and when the [`Next`] pass is due.

mod answer;
pub mod check;
mod child_write;
mod clean_up;
mod decision;
mod finalizers;
mod held;
mod history;
mod ownership;
mod parent;
mod parent_edit;
mod patcher;
pub mod pending;
mod plan;
mod planner;
mod policy;
mod report;
mod reporter;
mod results;
pub mod review;
mod schedule;
mod snapshot;
mod status;
mod task;
mod triggers;
pub mod unmade;
mod verdict;
mod witness;

pub use answer::Answer;
pub use check::Desired;
pub use child_write::{ChildWrite, Verb};
pub use clean_up::CleanUp;
pub use decision::{Decision, Facts, Operation, Question, Trial};
pub use finalizers::Release;
pub use held::{Notice, UNLISTED};
pub use history::History;
pub use parent::Parent;
pub use parent_edit::{Edited, ParentEdit};
pub use plan::{Inputs, Outcome, Plan};
pub use planner::Planner;
pub use policy::{Clearance, Policy};
pub use report::Report;
pub use reporter::{Reporter, Setback};
pub use results::{Executed, StepResult};
pub use schedule::Next;
pub use snapshot::{Adoptee, Place, Snapshot};
pub use status::StatusUpdate;
pub use task::Task;
pub use triggers::{Trigger, Triggers};
pub use verdict::{Reason, State, Stop, Verdict};
pub use witness::Witness;

#[cfg(test)]
mod tests;
