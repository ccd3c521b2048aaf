//! Installing the host in a cluster: its manifests and its RBAC.

mod confinement;
mod inputs;
mod installation;
mod reach;
mod workload;

pub use inputs::{Definitions, read_reconcilers};
pub use installation::Installation;
pub use reach::warnings;
pub use workload::Workload;
