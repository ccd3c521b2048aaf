//! The parents that a rollout has moved to a new digest: which they are, what is held back from
//! them, and how they are doing.

use std::sync::Arc;

use super::Setup;
use super::pass::Pass;
use super::queue::ParentKey;
use super::summary::TrialSummary;
use super::verdict::{Outlook, Verdict};
use crate::children::{Action, Circumstances, Family, Pruning, Step, Wanted, plan};
use crate::interface::HealthState;
use crate::json;
use crate::message::shortened;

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
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wellness {
    Healthy,
    /// Paused or going, so it says nothing of the plugin.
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

/// The deletions that a pass on trial did not make.
#[derive(Default)]
pub struct Held {
    prunes: Option<u32>,
    /// The plugin waits for one, and that is all that keeps the parent from being ready.
    is_awaited: bool,
}

/// A parent's place in every rollout. Cuts are stored, so it must not change. It is independent of the bucket.
pub fn rank((namespace, name): &ParentKey) -> u32 {
    u32::from_str_radix(&json::short_hash(&format!("{namespace}/{name}"))[2..10], 16).unwrap_or(0)
}

impl Canary {
    pub fn serves(&self, parent: &ParentKey) -> bool {
        u64::from(rank(parent)) < self.cut
    }
}

impl Held {
    /// The plan without its deletions.
    pub fn plan<'a>(
        &mut self,
        wanted: &'a [Wanted],
        family: &'a Family,
        circumstances: Circumstances,
    ) -> Vec<Step<'a>> {
        let is_deletion = |step: &Step| step.action == Action::Delete;
        let everything = plan(wanted, family, &Circumstances { preview: true, unserved: None, ..circumstances });
        self.prunes = everything.iter().filter(|step| is_deletion(step)).count().try_into().ok();
        let mut staying =
            everything.iter().filter(|step| !is_deletion(step)).filter_map(|step| step.child?.health.as_ref());
        let is_otherwise_healthy = staying.all(|health| health.state == HealthState::Healthy);
        let mut steps = plan(wanted, family, &Circumstances { pruning: Pruning::None, ..circumstances });
        for step in steps.iter_mut().filter(|step| is_deletion(step)) {
            step.action =
                Action::Wait(format!("the deletion of {} waits for the end of the Reconciler's rollout", step.key));
            self.is_awaited = is_otherwise_healthy;
        }
        steps
    }
}

impl Pass<'_> {
    pub fn wellness(&self, verdict: Option<&Verdict>) -> Wellness {
        let Some(Verdict { outlook, reason, .. }) = verdict else { return Wellness::Idle };
        match (outlook, reason.as_str()) {
            (Outlook::Ready, _) | (Outlook::Unready, "Suspended") => Wellness::Healthy,
            (Outlook::Unready, "Paused" | "Deleting") => Wellness::Idle,
            (Outlook::Stalled, _) | (Outlook::Unready, "Degraded") => Wellness::Failing,
            (Outlook::Unready, _) if self.trial.as_ref().is_some_and(|held| held.is_awaited) => Wellness::Healthy,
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
        Some(Box::new(TrialSummary {
            held_prunes: self.trial.as_ref()?.prunes.or(self.parent.object.deleting.then_some(0)),
            digest: self.setup.digest().into(),
            account: account.unwrap_or_default(),
        }))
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
