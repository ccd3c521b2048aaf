//! Serving one Reconciler: a queue of parents, and for each a pass that observes, calls the plugin,
//! plans, writes and reports.

mod adoptees;
mod call;
mod canary;
mod commit;
mod consult;
mod controller;
mod converge;
mod deletion;
mod described;
mod events;
mod finalizers;
mod held;
mod journal;
mod memory;
mod outcomes;
mod parent;
mod pass;
pub mod pending;
mod queue;
mod recovery;
mod rehearsal;
mod removal;
mod reporting;
mod review;
mod second_opinion;
mod setup;
mod sites;
pub mod status;
mod steps;
mod summary;
mod takeover;
mod verdict;
mod witness;
mod writer;

pub use call::{Answer, ask};
pub use canary::{Canary, Census, Examined, RANKS, Wellness};
pub use commit::check_patch;
pub use controller::{Controller, watch_parents};
pub use described::Described;
pub use rehearsal::{Foreseen, Rehearsal, Rehearsed};
pub use setup::Setup;
pub use sites::watch_children;
pub use summary::Tally;
pub use verdict::Outlook;
