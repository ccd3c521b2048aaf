//! A Kubernetes operator host that runs sandboxed WebAssembly plugins.
//!
//! The product is the `wasmop` command. This library is its body, and has no stable API.
//! `docs/architecture.md` is the map.

mod authoring;
mod cases;
mod children;
mod cli;
mod cluster;
mod difference;
mod disk;
mod effects;
mod install;
mod interface;
mod json;
mod loader;
mod manifests;
mod mapping;
mod message;
mod metrics;
mod operator;
mod preview;
mod reconcile;
mod recording;
mod sandbox;
mod task;
mod viewer;

#[doc(hidden)]
pub use cli::main;
