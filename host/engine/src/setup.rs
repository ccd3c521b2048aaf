//! A Reconciler as its passes see it.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Semaphore;
use wasmop_cluster::{Connection, crd};
use wasmop_model::interface::StatusWriter;
use wasmop_model::pass::{Clearance, Policy, Triggers};
use wasmop_model::reconciler::{Limits, ReconcilerMode, Spec};
use wasmop_model::{Declaration, Kind, Shard, marks};
use wasmop_sandbox::Plugin;

use crate::effects::Capabilities;
use crate::loader::Loaded;

/// All that a pass needs of its Reconciler. A reload replaces it whole.
pub struct Setup {
    pub name: String,
    pub spec: Arc<Spec>,
    pub config: String,
    pub shard: Shard,
    pub capabilities: Arc<Capabilities>,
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

/// A plugin, with what it says of itself.
pub struct Described {
    pub loaded: Loaded<Plugin>,
    pub declaration: Declaration,
    /// The kind that it names when it is told of none. Empty if it names none, or has not been asked.
    pub own_kind: String,
}

impl Setup {
    pub(crate) fn policy<'a>(
        &'a self,
        clearance: &'a Clearance,
        triggers: Triggers,
        parents: &Connection,
    ) -> Policy<'a> {
        Policy {
            reconciler: &self.name,
            spec: &self.spec,
            plugin: self.plugin.as_ref().map(|plugin| &plugin.declaration),
            schema: self.schema.as_ref(),
            clearance,
            triggers,
            preview: parents.cluster.is_dry_run(),
        }
    }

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

impl Described {
    pub async fn new(
        loaded: Loaded<Plugin>,
        target: Option<Kind>,
        config: String,
        limits: Limits,
    ) -> Result<Self, String> {
        let description = loaded.component.describe(target.map(Into::into), config, limits).await?;
        Ok(Self { declaration: Declaration::parse(description)?, loaded, own_kind: String::new() })
    }

    pub fn check_crds(&self, group: &str) -> Result<(), crd::Error> {
        self.crds.iter().try_for_each(|manifest| crd::check(manifest, group))
    }
}

impl Deref for Described {
    type Target = Declaration;

    fn deref(&self) -> &Declaration {
        &self.declaration
    }
}
