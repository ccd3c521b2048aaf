//! One pass over a parent, and the queue that decides when.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

pub mod effects;
pub mod loader;
pub mod metrics;
pub mod reconcile;
