//! The RBAC rights that serving a Reconciler needs.

mod needs;
mod rights;
mod webhooks;

pub use needs::{CLUSTER, CRD_GROUP, CRDS, Choices, Error, Needs, RBAC};
pub use rights::{Right, Rights, Scope};
pub use webhooks::webhooks_name;
