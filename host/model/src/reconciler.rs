//! Reconcilers: which plugin serves which kind, and what it may do.

mod artifact;
mod crd;
mod http_tls;
mod limits;
mod metrics;
mod permissions;
mod rollout;
mod spec;
mod status;
mod target;
mod units;
mod url_pattern;

pub use artifact::{Artifact, Location, NamespacedName};
pub use crd::crd;
pub use limits::{Limits, LimitsSpec};
pub use metrics::MetricsSpec;
pub use permissions::{Access, Permissions, Rule, UrlUse, without_secrets};
pub use rollout::{AnalysisResult, Excused, OnFailure, Phase, Rollout, RolloutStatus};
pub use spec::{API_VERSION, KIND, Reconciler, ReconcilerMode, Spec};
pub use status::{
    Accepted, Checkpoint, FailedParent, Failures, HeldDeletions, LastGood, ParentCounts, PluginSummary, REPORT_KEY,
    REPORT_LABEL, ShardStatus, Status,
};
pub use target::Target;
pub use units::{Size, Span};
