//! The parents that a rollout has moved to a new digest: which they are, and how they are doing.

use std::sync::Arc;

use super::Setup;
use super::held::Notice;
use super::pass::Pass;
use super::queue::ParentKey;
use super::summary::TrialSummary;
use super::verdict::{Outlook, Verdict};
use wasmop_model::children::Hold;
use wasmop_model::json;
use wasmop_model::message::shortened;

/// How many ranks there are.
pub const RANKS: u64 = 1 << 32;
/// Failures in a row that are more than a hiccup.
const PERSISTENT: u32 = 5;
const ACCOUNT_BYTES: usize = 500;

#[derive(Clone)]
pub struct Canary {
    pub setup: Arc<Setup>,
    /// It serves the parents whose rank is below this.
    pub cut: u64,
    /// It may delete the children of those below this.
    pub cleared: u64,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wellness {
    Healthy,
    /// Paused, going or waiting for approval, so it says nothing of the plugin.
    Idle,
    Unready,
    /// It failed, but that may pass.
    Faltering,
    Failing,
}

pub struct Census {
    /// Whether every parent has had a pass since the last change of plugin or step.
    pub is_complete: bool,
    pub parents: Vec<Examined>,
}

pub struct Examined {
    pub rank: u32,
    pub wellness: Wellness,
    /// None if the previous digest served it, and false if the candidate of an earlier rollout did.
    pub on_trial: Option<bool>,
    /// None if its last pass made no plan.
    pub held_prunes: Option<u32>,
    pub account: String,
}

/// A parent's place in every rollout. Cuts are stored, so it must not change. It is independent of the bucket.
pub fn rank((namespace, name): &ParentKey) -> u32 {
    u32::from_str_radix(&json::short_hash(&format!("{namespace}/{name}"))[2..10], 16).unwrap_or(0)
}

impl Canary {
    pub fn serves(&self, parent: &ParentKey) -> bool {
        u64::from(rank(parent)) < self.cut
    }

    pub fn may_delete(&self, parent: &ParentKey) -> bool {
        self.setup.spec.approved.as_deref() == Some(self.setup.digest()) || u64::from(rank(parent)) < self.cleared
    }
}

impl Pass<'_> {
    fn held_for_approval(&self) -> Option<&Notice> {
        self.memory.held.iter().find(|notice| notice.hold == Hold::PluginChanged)
    }

    pub fn wellness(&self, verdict: Option<&Verdict>) -> Wellness {
        let Some(Verdict { outlook, reason, .. }) = verdict else { return Wellness::Idle };
        match (outlook, reason.as_str()) {
            // What it has just written or deleted has yet to show.
            (Outlook::Ready, _) if self.again && self.clearance.on_trial => Wellness::Unready,
            (Outlook::Ready, _) | (Outlook::Unready, "Suspended") => Wellness::Healthy,
            (Outlook::Unready, "Paused" | "Deleting") => Wellness::Idle,
            (Outlook::Stalled, _) | (Outlook::Unready, "Degraded") => Wellness::Failing,
            (Outlook::Unready, _) if self.held_for_approval().is_some_and(|held| held.is_awaited) => Wellness::Idle,
            (Outlook::Unready, _) => Wellness::Unready,
            (Outlook::Failed, "ClusterUnavailable") => Wellness::Faltering,
            (Outlook::Failed, _) if self.memory.failures < PERSISTENT => Wellness::Faltering,
            (Outlook::Failed, _) => Wellness::Failing,
        }
    }

    pub fn trial_summary(&self, verdict: Option<&Verdict>) -> Option<Box<TrialSummary>> {
        let account =
            verdict.filter(|verdict| verdict.outlook != Outlook::Ready).map(|Verdict { reason, message, .. }| {
                shortened(&format!("{}: {reason}: {message}", self.parent.id), ACCOUNT_BYTES)
            });
        let held = self.held_for_approval();
        let is_known = self.suspects_left.is_some() || self.parent.object.deleting;
        self.clearance.on_trial.then(|| {
            Box::new(TrialSummary {
                held_prunes: is_known.then(|| held.map_or(0, |notice| notice.children)),
                digest: self.setup.digest().into(),
                account: account.unwrap_or_default(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_is_the_same_in_every_release() {
        assert_eq!(rank(&("shop".into(), "web".into())), 0x3756_46b1);
    }
}
