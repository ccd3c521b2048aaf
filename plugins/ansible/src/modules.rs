//! The modules that work on the cluster. Each gives what a task registers.

mod definitions;
mod k8s;
mod k8s_info;
mod k8s_scale;
mod k8s_status;
mod readiness;

pub use definitions::definitions;
pub use k8s::k8s;
pub use k8s_info::{k8s_cluster_info, k8s_info, k8s_log};
pub use k8s_scale::k8s_scale;
pub use k8s_status::k8s_status;
