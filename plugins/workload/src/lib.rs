//! For a kind whose `spec.size` is the replica count of one Deployment.

use std::collections::BTreeMap;

use wasmop_sdk::Crd;
use wasmop_sdk::prelude::*;

const LABEL_LIMIT: usize = 63;

type Labels = BTreeMap<String, String>;

/// How many Pods there are, and how to find them.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Scale {
    /// How many Pods exist.
    replicas: i32,
    /// How many of them are ready.
    ready_replicas: i32,
    /// Selects the Pods, for autoscalers.
    selector: String,
}

/// The few fields that matter of a live Deployment, so that the rest is never built.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Deployment {
    spec: Spec,
    status: Counts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    selector: Selector,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Selector {
    match_labels: Option<Labels>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Counts {
    replicas: i32,
    ready_replicas: i32,
}

impl Scale {
    /// Makes `kubectl scale` work, and `kubectl get` show the size and the ready replicas.
    pub fn declare(crd: Crd) -> Crd {
        let scalable = crd.scale(".spec.size", ".status.replicas", ".status.selector");
        scalable.column("Size", "integer", ".spec.size").column("Ready", "integer", ".status.readyReplicas")
    }
}

impl Deployment {
    /// The child of this name, or an empty one. With `adopt`, one that is not a child yet is looked
    /// up, which needs a `read` grant.
    pub fn observe(context: &Context, name: &str, adopt: bool) -> Result<Self> {
        let found = match context.child_of_kind("apps/v1", "Deployment", name)? {
            None if adopt => context.cluster().get_kind("apps/v1", "Deployment", name)?,
            child => child,
        };
        Ok(found.unwrap_or_default())
    }

    /// Labels that select the Pods of one instance of an application. A selector cannot change, so
    /// a Deployment that exists keeps its own.
    pub fn pod_labels(&self, application: &str, instance: &str) -> Labels {
        self.spec.selector.match_labels.clone().unwrap_or_else(|| {
            Labels::from([
                ("app.kubernetes.io/instance".into(), label_value(instance)),
                ("app.kubernetes.io/name".into(), application.into()),
            ])
        })
    }

    /// The parent's status.
    pub fn scale(&self, pod_labels: &Labels) -> Scale {
        let terms: Vec<_> = pod_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        Scale { replicas: self.status.replicas, ready_replicas: self.status.ready_replicas, selector: terms.join(",") }
    }
}

/// A name may be longer than a label's value.
fn label_value(name: &str) -> String {
    if name.len() <= LABEL_LIMIT {
        return name.into();
    }
    let hash = name.bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(131).wrapping_add(byte.into()));
    format!("{name:.46}-{hash:016x}")
}
