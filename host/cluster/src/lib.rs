//! API servers: requests, discovery, and one cache of watched objects.

mod connection;
pub mod crd;
mod discovery;
mod events;
pub mod fence;
mod guarded_client;
mod leases;
mod listeners;
mod logs;
pub mod metrics;
mod remote;
mod requests;
mod store;
mod task;
mod untyped;
mod watch;

pub use connection::{ApiError, Connection};
pub use listeners::{Change, Listener};
pub use remote::{ExecPolicy, RemoteLogin, Remotes};
pub use requests::{Address, Patch};
pub use watch::{Filter, Watch};
pub use task::Task;
