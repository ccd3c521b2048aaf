//! Kubernetes clusters. [`Cluster`] is what one can be asked, and a [`Connection`] adds discovery and a cache of watches.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

mod cluster;
mod connection;
mod connections;
pub mod crd;
mod discovery;
mod dry_run;
mod error;
pub mod fence;
mod kubeconfig;
mod leases;
mod listeners;
mod live;
mod memory;
pub mod metrics;
mod monitor;
mod patch;
mod remote;
mod store;
mod task;
mod update;
mod watch;

pub use cluster::{Address, Cluster, Filter, Request, Written};
pub use connection::Connection;
pub use connections::Connections;
pub use discovery::Discovery;
pub use error::ApiError;
pub use kubeconfig::client_config;
pub use listeners::{Change, Listener};
pub use memory::{InMemory, Invalid, Revision, built_in_kinds};
pub use monitor::{Contact, Monitor, Renewal};
pub use remote::{ExecPolicy, RemoteLogin};
pub use task::Task;
pub use watch::Watch;
