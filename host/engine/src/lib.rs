//! One pass over a parent, and the queue that decides when. `pass.rs` is the place to start.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

mod admission;
mod controller;
pub mod conversion;
pub mod effects;
pub mod loader;
pub mod metrics;
mod pass;
mod queue;
mod replay;
mod revisions;
mod rollout;
mod runtime;
mod setup;
mod standalone;
mod summary;
mod turns;
mod worker;

pub use admission::WebhookPlugin;
pub use controller::{Controller, watch_parents};
pub use pass::{CallResult, Memory, Withheld, result_of_error, watch_children};
pub use replay::RecordedCall;
pub use rollout::{Canary, ParentHealth, ParentsHealth, RANKS, RolloutHealth};
pub use runtime::Runtime;
pub use setup::{Described, Setup, SetupError};
pub use standalone::{Finished, Standalone};
pub use summary::Tally;
