//! What wasmop knows and decides. Nothing here does I/O, so every rule can be tested with plain values.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

pub mod action;
pub mod admission;
mod catalog;
pub mod children;
pub mod conditions;
pub mod conversion;
mod declaration;
pub mod expression;
pub mod guard;
pub mod host_lease;
pub mod interface;
pub mod json;
mod label_selector;
pub mod manifests;
pub mod marks;
pub mod masking;
pub mod message;
pub mod names;
mod object;
pub mod oci;
pub mod pass;
pub mod preview;
pub mod rbac;
pub mod reconciler;
pub mod schema;
mod selector;
mod shard;
pub mod write;

pub use catalog::{Catalog, Resource};
pub use declaration::Declaration;
pub use names::{Kind, ObjectId};
pub use object::{Object, Packer, PreviewNote, Received};
pub use selector::Selector;
pub use shard::Shard;
pub use write::{Update, Via, Write};
