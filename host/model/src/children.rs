//! What a parent has, what it should have, and the steps between the two. Nothing here does I/O.

pub mod adoption;
pub mod displaced;
mod draft;
mod evidence;
mod family;
pub mod field_set;
pub mod health;
mod last_applied;
mod links;
pub mod managed_fields;
mod merge;
pub mod patch;
mod plan;
pub mod ready_when;
pub mod record;
pub mod repair;
mod sync_state;
mod wanted;

pub use draft::{Draft, DraftError, encode_string_data};
pub use evidence::{Cascade, Cause, Evidence, Hold, Suspects};
pub use family::{Child, ChildKey, ChildTag, Family};
pub use plan::{Action, Circumstances, Past, Pruning, Step, plan};
pub use sync_state::{SyncState, differences, sync_state};
pub use wanted::Wanted;
