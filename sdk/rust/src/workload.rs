//! For the common kind whose `spec.size` is the replica count of one Deployment.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::Value;

use crate::{Context, Crd, Result};

const LABEL_LIMIT: usize = 63;

/// How many Pods there are, and how to find them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Scale {
    /// How many Pods exist.
    pub replicas: i32,
    /// How many of them are ready.
    pub ready_replicas: i32,
    /// Selects the Pods, for autoscalers.
    pub selector: String,
}

impl Scale {
    /// The status of this Deployment, or of one that does not exist yet.
    pub fn of(deployment: Option<&Value>, pod_labels: &BTreeMap<String, String>) -> Self {
        let count =
            |field| deployment.and_then(|deployment| i32::deserialize(&deployment["status"][field]).ok()).unwrap_or(0);
        let terms: Vec<_> = pod_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        Self { replicas: count("replicas"), ready_replicas: count("readyReplicas"), selector: terms.join(",") }
    }

    /// Makes `kubectl scale` work, and `kubectl get` show the size and the ready replicas.
    pub fn declare(crd: Crd) -> Crd {
        crd.scale(".spec.size", ".status.replicas", ".status.selector").column("Size", "integer", ".spec.size").column(
            "Ready",
            "integer",
            ".status.readyReplicas",
        )
    }
}

/// The child Deployment of this name. With `adopt`, one that is not a child yet is looked up,
/// which needs a `read` grant. It is JSON because the typed form adds two megabytes to a plugin.
pub fn live_deployment(context: &Context, name: &str, adopt: bool) -> Result<Option<Value>> {
    match context.child_of_kind("apps/v1", "Deployment", name)? {
        None if adopt => Ok(context.cluster().get_kind("apps/v1", "Deployment", name)?),
        child => Ok(child),
    }
}

/// Labels that select the Pods of one instance of an application. A selector cannot change, so
/// a Deployment that exists keeps its own.
pub fn pod_labels(application: &str, instance: &str, live: Option<&Value>) -> BTreeMap<String, String> {
    let existing = live.and_then(|live| BTreeMap::deserialize(&live["spec"]["selector"]["matchLabels"]).ok());
    existing.unwrap_or_else(|| {
        [
            ("app.kubernetes.io/name".into(), application.into()),
            ("app.kubernetes.io/instance".into(), label_value(instance)),
        ]
        .into()
    })
}

/// A name may be longer than a label's value.
fn label_value(name: &str) -> String {
    if name.len() <= LABEL_LIMIT {
        return name.into();
    }
    let hash = name.bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(131).wrapping_add(byte.into()));
    format!("{name:.46}-{hash:016x}")
}
