//! API servers: requests, discovery, and one cache of watched objects.

mod catalog;
mod connection;
pub mod crd;
mod discovery;
mod events;
pub mod fence;
mod guarded_client;
mod leases;
mod listeners;
mod logs;
pub mod marks;
mod names;
mod object;
mod packed;
mod received;
mod remote;
mod requests;
pub mod schema;
mod selector;
mod shard;
mod store;
mod untyped;
mod watch;

pub use catalog::{Catalog, Resource};
pub use connection::{ApiError, Connection};
pub use events::now;
pub use listeners::{Change, Listener};
pub use names::{Kind, ObjectId};
pub use object::Object;
pub use received::Received;
pub use remote::{ExecPolicy, RemoteLogin, Remotes};
pub use requests::{Address, Patch};
pub use selector::Selector;
pub use shard::Shard;
pub use watch::{Filter, Watch};
