//! Reading and writing the files that users name.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

pub mod disk;
mod manifests;
pub mod reconcilers;

pub use manifests::{read as read_objects, read_text};
