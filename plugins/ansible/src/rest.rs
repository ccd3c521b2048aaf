//! The time between two runs.
//!
//! A run that has changed nothing leaves no memo, and every later call runs the role again. But a role may change
//! something on every run, such as a password that it does not look up first, and each write leads to another call. So
//! after a run that wrote, waited or failed, the next starts only when it has something new to go on.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::{Cluster, Seen};
use crate::objects::digest;
use crate::report::{Progress, Report};

/// operator-sdk's default.
const LONGEST_REST: Duration = Duration::from_hours(10);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
const LONGEST_DAMPING: Duration = Duration::from_mins(1);
/// Runs in a row that may each follow at once from a change of what the one before has seen.
const FREE_REPEATS: u32 = 8;

#[derive(Serialize, Deserialize)]
pub struct Rest {
    pub report: Report,
    /// See `Journal::carried`.
    pub carried: Vec<u64>,
    parent_digest: u64,
    generation: Value,
    seen: Vec<Seen>,
    since: u64,
    period: Option<Duration>,
    streak: Streak,
}

/// Of the runs just before this one.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Streak {
    failures: u32,
    repeats: u32,
}

pub enum Next {
    Run(Streak),
    /// With the time at which to look again.
    Stay(Option<Duration>),
}

fn doubling(steps: u32, longest: Duration) -> Duration {
    Duration::from_millis(500 << steps.min(20)).min(longest)
}

impl Rest {
    pub fn after(
        cluster: &Cluster,
        report: Report,
        carried: Vec<u64>,
        streak: Streak,
        period: Option<Duration>,
        now: u64,
    ) -> Self {
        let journal = &cluster.journal;
        let settled = |seen: &Seen| Seen { digest: seen.digest.or_else(|| cluster.see_again(seen)), ..seen.clone() };
        let has_failed = matches!(report.progress, Progress::Failed(_));
        Self {
            report,
            carried,
            parent_digest: journal.parent_digest,
            generation: journal.parent["metadata"]["generation"].clone(),
            seen: journal.seen.iter().map(settled).collect(),
            since: now,
            period: if has_failed { Some(doubling(streak.failures, LONGEST_RETRY)) } else { period },
            streak: Streak { failures: if has_failed { streak.failures + 1 } else { 0 }, ..streak },
        }
    }

    pub fn next(&self, cluster: &Cluster, now: u64) -> Next {
        let parent = cluster.context.parent_json();
        if digest(parent) != self.parent_digest || parent["metadata"]["generation"] != self.generation {
            return Next::Run(Streak::default());
        }
        let passed = Duration::from_millis(now.saturating_sub(self.since));
        // All are read, so that all stay watched.
        let changes = self.seen.iter().filter(|seen| cluster.see_again(seen) != seen.digest).count();
        if passed >= self.period.unwrap_or(LONGEST_REST) {
            return Next::Run(Streak { repeats: 0, ..self.streak });
        }
        let left = self.period.map(|period| period.saturating_sub(passed));
        if changes == 0 {
            return Next::Stay(left);
        }
        let repeats = if passed > LONGEST_DAMPING * 2 { 0 } else { self.streak.repeats };
        let gap = repeats.checked_sub(FREE_REPEATS).map(|excess| doubling(excess, LONGEST_DAMPING)).unwrap_or_default();
        match gap.saturating_sub(passed) {
            Duration::ZERO => Next::Run(Streak { repeats: repeats + 1, ..self.streak }),
            wait => Next::Stay(Some(left.map_or(wait, |left| left.min(wait)))),
        }
    }
}
