//! The operator: keeps a supervisor running for each Reconciler, as they come, change and go. `supervisor.rs` is the
//! place to start.
//!
//! This crate is part of the `wasmop` command, and has no stable API.

mod analysis;
mod claims;
mod conversion;
mod departed;
mod election;
pub mod endpoints;
mod host;
mod host_lease;
mod identity;
mod missing_rights;
mod other_hosts;
mod plugins;
mod problem;
pub mod pushes;
mod readiness;
mod reporter;
mod reservations;
mod rights;
mod rollout;
mod serve;
mod shards;
mod source;
mod standby;
mod status;
mod status_store;
mod supervisor;
mod webhook_endpoint;
mod webhooks;

pub use host::Host;
pub use identity::Identity;
pub use readiness::Readiness;
pub use serve::{serve, serve_when_elected};
pub use source::Source;
pub use webhook_endpoint::{WebhookEndpoint, WebhookUrl};
pub use webhooks::WebhookServer;
