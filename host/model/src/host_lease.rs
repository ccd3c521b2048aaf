//! What a host's Lease says. Other hosts keep apart by it, and to viewers it is the evidence that a host lives.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::reconciler::{ReconcilerMode, Spec, Target};
use crate::{Shard, json};

/// The label of a host's Lease, with the process's ID.
pub const HOST_LABEL: &str = "wasmop.dev/host";
pub const RESERVED: &str = "wasmop.dev/reserved";

/// The annotation `wasmop.dev/reserved`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reserved {
    pub v: u32,
    pub shard: String,
    /// `NAMESPACE/LEASE`, if the process was elected.
    pub election: Option<String>,
    pub reservations: Vec<Reservation>,
    /// What it held when it was stopped. That is in nobody's way, and tells viewers since when it is not served.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stopped: Vec<Reservation>,
}

/// What a process is the only one to write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub reconciler: String,
    /// Its `spec.for`: those parents and their children. None for the status of the Reconciler in the cluster.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub parents: Option<Value>,
}

/// When the API server says that it was last written.
pub fn written_at(lease: &Value) -> Option<Timestamp> {
    let writes = json::items(&lease["metadata"]["managedFields"]).iter();
    writes.filter_map(|write| json::text(&write["time"]).parse().ok()).max()
}

impl Reserved {
    pub fn of(lease: &Value) -> Self {
        serde_json::from_str(json::text(&lease["metadata"]["annotations"][RESERVED])).unwrap_or_default()
    }

    pub fn shard(&self) -> Shard {
        self.shard.parse().unwrap_or_default()
    }

    /// What it holds, or held when it was stopped.
    pub fn held(&self) -> impl Iterator<Item = &Reservation> {
        self.reservations.iter().chain(&self.stopped)
    }
}

impl Reservation {
    pub fn of_status(reconciler: &str) -> Self {
        Self { reconciler: reconciler.into(), parents: None }
    }

    pub fn of_parents(reconciler: &str, target: &Target) -> Self {
        Self { reconciler: reconciler.into(), parents: Some(json!(target)) }
    }

    /// A suspended Reconciler keeps its parents, or suspending it would start a host that stands by.
    pub fn for_serving(reconciler: &str, spec: &Spec) -> Option<Self> {
        (spec.mode != ReconcilerMode::Observe).then(|| Self::of_parents(reconciler, &spec.target))
    }

    pub fn is_of_parents(&self) -> bool {
        self.parents.is_some()
    }

    pub fn excludes(&self, other: &Self) -> bool {
        if self.reconciler != other.reconciler {
            return false;
        }
        match (&self.parents, &other.parents) {
            (Some(ours), Some(theirs)) => match (Target::deserialize(ours), Target::deserialize(theirs)) {
                (Ok(ours), Ok(theirs)) => ours.overlaps(&theirs),
                // A later release's may have fields that this one cannot weigh.
                _ => true,
            },
            (ours, theirs) => ours == theirs,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parents(reconciler: &str, mut target: Value) -> Reservation {
        json_patch::merge(&mut target, &json!({"apiVersion": "a.test/v1", "kind": "A"}));
        Reservation { reconciler: reconciler.into(), parents: Some(target) }
    }

    #[test]
    fn namesakes_exclude_each_other_only_where_they_could_share_a_parent() {
        let within = |namespace: &str| parents("a", json!({"namespaces": [namespace]}));
        let status = Reservation::of_status("a");
        for (other, expected) in [
            (within("x"), true),
            (parents("a", json!({})), true),
            (parents("a", json!({"namespaces": ["y"], "laterField": 1})), true),
            (within("y"), false),
            (parents("b", json!({})), false),
            (status.clone(), false),
        ] {
            assert_eq!((within("x").excludes(&other), other.excludes(&within("x"))), (expected, expected), "{other:?}");
        }
        assert!(status.excludes(&status) && !status.excludes(&Reservation::of_status("b")));
    }
}
