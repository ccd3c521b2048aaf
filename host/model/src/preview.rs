//! What the host would change for a parent and has not. It is kept in an annotation of the parent, so that a viewer
//! needs no plugin, no credentials and no right to write.

pub mod diff;
mod packing;
mod seal;
mod stored;
#[cfg(test)]
mod tests;

pub use packing::{decode, encode, room};
pub use seal::{Keyholder, Lock, Sealed};
pub use stored::{Body, Change, Preview, Verb, spec_hash};
