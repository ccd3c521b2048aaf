//! Keeping the values of Secrets out of what wasmop writes and shows.

mod addresses;
mod redaction;
mod secrets;

pub use redaction::{Redaction, Redactor, Way};
pub use secrets::{MASK, SHORTEST, Secrets};
