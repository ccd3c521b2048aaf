//! Installing the host in a cluster: its manifests, and the RBAC rights that a Reconciler needs.

mod confinement;
mod inputs;
mod installation;
mod missing;
mod needs;
mod reach;
mod rights;
mod workload;

pub use inputs::{Definitions, read_reconcilers};
pub use installation::{Installation, is_label};
pub use missing::missing_rights;
pub use needs::{Choices, Needs};
pub use reach::warnings;
pub use workload::Workload;
