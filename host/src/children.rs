//! What a parent has, what it should have, and the steps between the two. Nothing here does I/O.

mod currency;
mod family;
pub mod health;
mod plan;
pub mod record;
mod wanted;

pub use currency::{Currency, currency, differences};
pub use family::{Child, ChildKey, ChildTag, Family};
pub use plan::{Action, Circumstances, Past, Pruning, Step, plan};
pub use wanted::{Draft, DraftError, Wanted, encode_string_data};
