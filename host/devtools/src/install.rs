//! Installing the host in a cluster: its manifests and its RBAC.

mod confinement;
mod inputs;
mod installation;
mod warnings;
mod workload;

pub use inputs::{Definitions, Given, read_reconcilers};
pub use installation::Installation;
pub use warnings::warnings;
pub use workload::Workload;
