//! How a new digest reaches the parents, and how far it has got.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;
use crate::json::is_default;

/// Moves parents to a new digest in steps, while they stay healthy.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rollout {
    /// Rising percentages of the parents, such as [10, 50]. The last step is always 100. Only `approved` works without them.
    pub(super) steps: Option<Vec<u8>>,
    /// How long a step's parents must stay healthy. 1m.
    pause: Option<Span>,
    /// How long they may take to get there. 10m.
    timeout: Option<Span>,
    /// The percentage of them that may be less healthy than before. 0.
    #[serde(default)]
    pub tolerate: u8,
    /// `halt` leaves them on the new digest, and `rollback` returns them to the previous one.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// More deletions than this wait for `approved`. 0.
    #[serde(default)]
    pub prune_budget: u32,
    /// The digest whose deletions may go ahead, however many they are.
    pub(super) approved: Option<String>,
    /// Any other number starts the rollout again.
    #[serde(default)]
    pub attempt: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnFailure {
    #[default]
    Halt,
    Rollback,
}

/// The latest rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutStatus {
    pub source: String,
    pub digest: String,
    pub attempt: u32,
    pub phase: Phase,
    pub message: String,
    /// Of the step that it is at. 0 while the parents' health is being noted.
    pub percent: u8,
    /// The step's parents are those whose rank is below this.
    pub cut: u64,
    /// The highest cut since the last complete rollout. Ill health below it may be an earlier candidate's doing.
    pub reached: u64,
    /// How many deletions it makes in all, going by the parents that have moved.
    pub prunes: u32,
    /// The parents whose rank is below this may lose children within the budget.
    pub cleared: u64,
    /// How much of the budget they took.
    pub spent: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub excused: Excused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Progressing,
    AwaitingApproval,
    Halted,
    RolledBack,
    Complete,
}

/// The ranks of the parents that were not healthy when it began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Excused {
    pub unready: Vec<u32>,
    pub failing: Vec<u32>,
}

/// What one shard finds of a step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AnalysisResult {
    pub digest: String,
    pub attempt: u32,
    pub percent: u8,
    pub passed: bool,
    pub failure: Option<String>,
    /// How many deletions are being held back.
    pub prunes: u32,
    /// How many parents that count is of.
    pub counted: u32,
    /// How many parents, moved or not, have yet to be cleared for deletions. Absent until the step's have all had a pass.
    pub uncleared: Option<u32>,
    /// No parent could show what the new digest would delete.
    #[serde(rename = "blind")]
    pub is_blind: bool,
    /// The lowest rank of a healthy parent, which the first step must include.
    pub witness: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub excused: Excused,
}

impl Rollout {
    pub fn steps(&self) -> &[u8] {
        self.steps.as_deref().unwrap_or_default()
    }

    pub fn pause(&self) -> Duration {
        self.pause.map_or(Duration::from_mins(1), |span| span.0)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_mins(10), |span| span.0)
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        let only_approves = *self == Self { approved: self.approved.clone(), ..Self::default() };
        let is_rising = self.steps().is_sorted_by(|one, next| one < next);
        if self.steps.is_none() && !only_approves
            || !is_rising
            || self.steps().iter().any(|step| !(1..=100).contains(step))
        {
            return Err("steps: give rising percentages from 1 to 100, such as [10, 50]");
        }
        if self.tolerate > 99 {
            return Err("tolerate: give a percentage below 100");
        }
        let is_digest = |text: &String| text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64);
        if !self.approved.as_ref().is_none_or(is_digest) {
            return Err("approved: give the whole digest, as in the message that asks for approval");
        }
        Ok(())
    }
}

impl RolloutStatus {
    pub fn is_open(&self) -> bool {
        self.phase != Phase::Complete
    }

    pub fn is_being_judged(&self) -> bool {
        matches!(self.phase, Phase::Progressing | Phase::AwaitingApproval)
    }

    pub fn is_judged_by(&self, result: &AnalysisResult) -> bool {
        (&self.digest, self.attempt, self.percent) == (&result.digest, result.attempt, result.percent)
    }
}
