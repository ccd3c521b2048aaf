//! The parents that a rollout has moved to a new digest: which they are, and how they are doing.

use std::sync::Arc;

use wasmop_model::children::Hold;
use wasmop_model::interface::HealthState::{Degraded, Suspended};
use wasmop_model::json;
use wasmop_model::pass::{History, Notice, Reason, Report, State, Verdict};

use crate::queue::ParentKey;
use crate::setup::Setup;

/// How many ranks there are.
pub const RANKS: u64 = 1 << 32;
/// Failures in a row that are more than a hiccup.
const PERSISTENT: u32 = 5;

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
pub enum RolloutHealth {
    Healthy,
    /// Paused, going or waiting for approval, so it says nothing of the plugin.
    Idle,
    Unready,
    /// It failed, but that may pass.
    Retrying,
    Failing,
}

pub struct ParentsHealth {
    /// Whether every parent has had a pass since the last change of plugin or step.
    pub is_complete: bool,
    pub parents: Vec<ParentHealth>,
}

pub struct ParentHealth {
    pub rank: u32,
    pub health: RolloutHealth,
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

pub fn held_for_approval(history: &History) -> Option<&Notice> {
    history.held.iter().find(|notice| notice.hold == Hold::PluginChanged)
}

impl RolloutHealth {
    pub(crate) fn of(report: &Report, history: &History, is_on_trial: bool) -> Self {
        let Some(Verdict { state, reason, .. }) = &report.verdict else { return Self::Idle };
        match (state, reason) {
            // What it has just written or deleted has yet to show.
            (State::Ready, _) if report.again && is_on_trial => Self::Unready,
            (State::Ready, _) | (State::NotReady, Reason::Health(Suspended)) => Self::Healthy,
            (State::NotReady, Reason::Paused | Reason::Deleting) => Self::Idle,
            (State::Stalled, _) | (State::NotReady, Reason::Health(Degraded)) => Self::Failing,
            (State::NotReady, _) if held_for_approval(history).is_some_and(|held| held.is_awaited) => Self::Idle,
            (State::NotReady, _) => Self::Unready,
            (State::Failed, Reason::ClusterUnavailable) => Self::Retrying,
            (State::Failed, _) if history.failures < PERSISTENT => Self::Retrying,
            (State::Failed, _) => Self::Failing,
        }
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
