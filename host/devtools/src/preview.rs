//! What a plugin would do to a live cluster, found by a dry run of the operator's own pass.

mod admission;
mod candidate;
mod change;
mod crds;
mod fleet;
mod groups;
mod permissions;
mod text;

pub use candidate::{Candidate, reconcilers};
pub use fleet::preview;
