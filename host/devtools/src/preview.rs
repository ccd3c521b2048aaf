//! What a plugin would do to a live cluster, found by rehearsing the operator's own pass.

mod change;
mod crds;
mod fleet;
mod groups;
mod permissions;
mod stage;
mod text;

pub use fleet::preview;
pub use stage::{Stage, reconcilers};
