//! What a Reconciler says of itself, and what one process leaves for the next.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AnalysisResult, Artifact, ReconcilerMode, RolloutStatus, Spec, Target};
use crate::Shard;
use crate::interface::options::DescriptionOptions;

/// The label and key of the ConfigMap that stands for a Reconciler from a file.
pub const REPORT_LABEL: &str = "wasmop.dev/report";
pub const REPORT_KEY: &str = "reconciler.json";

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: Option<i64>,
    /// Of the plugin in use. During a rollout, the previous one.
    pub digest: Option<String>,
    pub plugin: Option<PluginSummary>,
    /// True if the host that wrote this keeps a Lease for it, so that without one it is not served.
    pub leased: Option<bool>,
    pub parents: Option<ParentCounts>,
    pub failures: Option<Failures>,
    /// In `observe` mode, the most harmful of the writes that it would make.
    pub pending: Option<Vec<String>>,
    /// How many more there are.
    pub pending_omitted: Option<u32>,
    pub conditions: Option<Vec<Value>>,
    #[serde(flatten)]
    pub checkpoint: Checkpoint,
}

/// The part of a status that hosts read back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Checkpoint {
    pub last_good: Option<LastGood>,
    pub rollout: Option<RolloutStatus>,
    /// Where the parents are shared out, each shard has its own.
    pub accepted: Option<Accepted>,
    /// What the tags of the plugin and of the tools in use stand for, by source.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub digests: BTreeMap<String, String>,
    /// By I/N, where the parents are shared out.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shards: BTreeMap<String, ShardStatus>,
}

/// The plugin that last served all the parents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LastGood {
    pub source: String,
    pub digest: String,
    /// What it served, as KIND.GROUP.
    pub kind: String,
    /// The kind that the plugin was written for.
    pub own_kind: String,
    /// As JSON.
    pub config: Option<String>,
    /// Whether the Reconciler has stopped being active since.
    #[serde(rename = "resting")]
    pub is_resting: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShardStatus {
    pub observed_generation: Option<i64>,
    pub ready: bool,
    pub reason: String,
    pub message: String,
    pub digest: Option<String>,
    pub parents: Option<ParentCounts>,
    pub failures: Option<Failures>,
    pub pending: Option<Vec<String>>,
    pub pending_omitted: Option<u32>,
    pub held: Option<HeldDeletions>,
    pub accepted: Option<Accepted>,
    pub rollout: Option<AnalysisResult>,
}

/// The last plugin of which no deletion waited for approval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Accepted {
    pub digest: String,
    /// A digest of it with its config and tools. Absent once another has served a parent.
    pub revision: Option<String>,
}

/// The deletions that are held back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HeldDeletions {
    pub children: u32,
    /// Those of them that only a change of plugin asks for.
    pub awaiting_approval: u32,
    /// The gravest reason, and what one parent says of it.
    pub reason: String,
    pub first: String,
}

/// The parents that fail, and have no condition that says so.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failures {
    pub count: u32,
    /// The first 20, by namespace and name.
    pub first: Vec<FailedParent>,
    /// The next 1,000, each as NAMESPACE/NAME/REASON.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FailedParent {
    pub namespace: String,
    pub name: String,
    pub reason: String,
    pub message: String,
}

/// What the plugin declares, for viewers, which load no plugins.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginSummary {
    pub name: String,
    pub version: String,
    pub writes_status: bool,
    #[serde(flatten)]
    pub options: DescriptionOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ParentCounts {
    pub total: u32,
    pub ready: u32,
    pub failed: u32,
}

impl Failures {
    const EXPLAINED: usize = 20;
    pub const OTHERS: usize = 1000;

    /// None if there are none. `count` includes those that are not `named`.
    pub fn of<'a>(count: u32, named: impl Iterator<Item = &'a FailedParent>) -> Option<Self> {
        let mut all: Vec<_> = named.collect();
        all.sort_unstable_by_key(|parent| (parent.message.is_empty(), *parent));
        let (first, others) = all.split_at(all.len().min(Self::EXPLAINED));
        let brief = |parent: &&FailedParent| format!("{}/{}/{}", parent.namespace, parent.name, parent.reason);
        (count > 0).then(|| Self {
            count,
            first: first.iter().copied().cloned().collect(),
            others: others.iter().take(Self::OTHERS).map(brief).collect(),
        })
    }

    /// The others have no message.
    pub fn named(&self) -> impl Iterator<Item = FailedParent> {
        let others = self.others.iter().map(|brief| {
            let mut parts = brief.splitn(3, '/');
            let [namespace, name, reason] = [(); 3].map(|()| parts.next().unwrap_or_default().to_owned());
            FailedParent { namespace, name, reason, message: String::new() }
        });
        self.first.iter().cloned().chain(others)
    }
}

impl Checkpoint {
    pub fn last_good_for(&self, target: &Target) -> Option<&LastGood> {
        self.last_good.as_ref().filter(|good| good.kind == target.qualified_kind())
    }

    pub fn accepted_by(&self, shard: Shard) -> Accepted {
        let of_shard = self.shards.get(&shard.to_string()).and_then(|status| status.accepted.clone());
        of_shard.or(self.accepted.clone()).unwrap_or_default()
    }

    /// Whether a plugin has served the Reconciler, and one is still wanted.
    pub fn expects_a_plugin(&self, spec: &Spec) -> bool {
        self.last_good_for(&spec.target).is_some() && spec.mode != ReconcilerMode::Suspended
    }

    /// The digest that a tag with no `poll` stays at.
    pub fn pinned(&self, artifact: &Artifact) -> Option<String> {
        let rollout = self.open_rollout().map(|rollout| (&rollout.source, &rollout.digest));
        let good = self.last_good.as_ref().map(|good| (&good.source, &good.digest));
        let (_, digest) =
            self.digests.iter().chain(rollout).chain(good).find(|(source, _)| **source == artifact.source)?;
        (artifact.poll.is_none() && artifact.is_a_tag()).then(|| digest.clone())
    }

    pub fn open_rollout(&self) -> Option<&RolloutStatus> {
        self.rollout.as_ref().filter(|rollout| rollout.is_open())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_recorded_tag_with_no_poll_is_pinned() {
        let checkpoint = Checkpoint::deserialize(json!({
            "digests": {"oci://r.test/tool:1": "tool", "oci://r.test/a:1": "recorded"},
            "lastGood": {"source": "oci://r.test/a:2", "digest": "good"},
            "rollout": {"source": "oci://r.test/a:3", "digest": "candidate"},
        }));
        let pinned = |artifact| checkpoint.as_ref().unwrap().pinned(&Artifact::deserialize(artifact).unwrap());
        for (tag, digest) in [("tool:1", "tool"), ("a:1", "recorded"), ("a:2", "good"), ("a:3", "candidate")] {
            let source = format!("oci://r.test/{tag}");
            assert_eq!(pinned(json!({"source": source})).as_deref(), Some(digest));
            assert_eq!(pinned(json!({"source": source, "poll": "5m"})), None);
        }
        assert_eq!(pinned(json!({"source": "oci://r.test/a:4"})), None);
    }

    #[test]
    fn failures_beyond_the_first_keep_their_names_and_reasons() {
        let parent = |number| FailedParent {
            namespace: String::new(),
            name: format!("p{number:04}"),
            reason: "Broken".into(),
            message: "why".into(),
        };
        let all: Vec<_> = (0..1100).map(parent).collect();
        let named: Vec<_> = Failures::of(1100, all.iter()).unwrap().named().collect();
        assert_eq!((named.len(), &named[..20]), (1020, &all[..20]));
        assert_eq!(named[1019], FailedParent { message: String::new(), ..parent(1019) });
    }

    #[test]
    fn a_file_is_never_pinned() {
        let checkpoint = Checkpoint::deserialize(json!({"lastGood": {"source": "a.wasm", "digest": "good"}})).unwrap();
        assert_eq!(checkpoint.pinned(&Artifact::from_argument("a.wasm")), None);
    }
}
