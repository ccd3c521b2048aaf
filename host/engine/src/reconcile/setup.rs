//! A Reconciler as its passes see it.

use super::Described;
use wasmop_cluster::Connection;
use wasmop_model::Shard;
use wasmop_model::marks;
use crate::effects::Reach;
use wasmop_model::interface::StatusWriter;
use wasmop_model::reconciler::ReconcilerMode;
use wasmop_model::reconciler::Spec;
use serde_json::Value;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// All that a pass needs of its Reconciler. A reload replaces it whole.
pub struct Setup {
    pub name: String,
    pub spec: Arc<Spec>,
    pub config: String,
    pub shard: Shard,
    pub reach: Arc<Reach>,
    /// The parents' cluster, as the Reconciler's service account if it has one.
    pub connection: Arc<Connection>,
    /// None if no plugin has ever loaded. Clean-up needs none.
    pub plugin: Option<Arc<Described>>,
    /// The schema of the parents' kind, if it is a custom one.
    pub schema: Option<Value>,
    pub instances: Semaphore,
    /// Whether this host serves a Reconciler of some name.
    pub is_served: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Setup {
    pub fn status_writer(&self) -> StatusWriter {
        self.plugin.as_ref().map_or(StatusWriter::Nobody, |plugin| plugin.status_writer)
    }

    pub fn digest(&self) -> &str {
        self.plugin.as_ref().map_or("", |plugin| &plugin.loaded.digest)
    }

    /// Selects this shard's children.
    pub fn child_selector(&self) -> String {
        let terms = [Some(format!("{}={}", marks::RECONCILER_LABEL, self.name)), self.shard.child_selector()];
        terms.into_iter().flatten().collect::<Vec<_>>().join(",")
    }

    pub fn observes(&self) -> bool {
        self.spec.mode == ReconcilerMode::Observe
    }
}
