//! How each parent's last pass went, and what that adds up to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use wasmop_model::children::Hold;
use wasmop_model::pass::{Notice, pending};
use wasmop_model::reconciler::{FailedParent, Failures, HeldDeletions, ParentCounts};

use crate::metrics::{ParentStats, ParentStatus, ParentStatuses};
use crate::queue::ParentKey;
use crate::rollout::{ParentHealth, RolloutHealth, rank};

pub struct Summary {
    pub ready: bool,
    pub failed: bool,
    pub status: ParentStatus,
    /// Why, if no condition of the parent says so.
    pub failure: Option<Box<FailedParent>>,
    pub health: RolloutHealth,
    /// In `observe` mode, the writes that it would make.
    pub pending: Vec<String>,
    pub held: Vec<Notice>,
    /// The revision under which it has no suspects.
    pub reviewed: Option<Arc<str>>,
    /// Since when a finalizer of ours has held it.
    pub deleting_since: Option<Timestamp>,
    pub wave_waiting_since: Option<Timestamp>,
    /// If a rollout's new digest served it.
    pub trial: Option<Box<TrialSummary>>,
}

pub struct TrialSummary {
    pub digest: String,
    pub held_prunes: Option<u32>,
    /// The verdict in words.
    pub account: String,
}

#[derive(Clone, Default)]
pub struct Tally {
    pub counts: ParentCounts,
    pub failures: Option<Failures>,
    /// The most harmful of them, and how many others there are.
    pub pending: (Vec<String>, u32),
    pub held: Option<HeldDeletions>,
    /// The revision under which no parent has a suspect.
    pub reviewed: Option<Arc<str>>,
    deleting_since: Option<Timestamp>,
    wave_waiting_since: Option<Timestamp>,
}

#[derive(Default)]
pub struct Summaries(Mutex<State>);

#[derive(Default)]
struct State {
    by_parent: HashMap<ParentKey, Summary>,
    /// Kept until a pass ends, so that asking costs nothing when idle.
    tally: Option<Tally>,
}

impl Summaries {
    pub fn set(&self, parent: &ParentKey, summary: Option<Summary>) {
        let mut state = self.0.lock();
        state.tally = None;
        match summary {
            Some(summary) => state.by_parent.insert(parent.clone(), summary),
            None => state.by_parent.remove(parent),
        };
    }

    pub fn tally(&self) -> Tally {
        let State { by_parent, tally } = &mut *self.0.lock();
        tally.get_or_insert_with(|| Tally::of(by_parent)).clone()
    }

    pub fn statuses(&self, most_named: usize) -> ParentStatuses {
        ParentStatuses::of(self.0.lock().by_parent.iter().map(|(key, summary)| (summary.status, key)), most_named)
    }

    pub fn health(&self, digest: &str) -> Vec<ParentHealth> {
        let parent_health = |(key, summary): (&ParentKey, &Summary)| {
            let trial = summary.trial.as_deref();
            ParentHealth {
                rank: rank(key),
                health: summary.health,
                on_trial: trial.map(|trial| trial.digest == digest),
                held_prunes: trial.and_then(|trial| trial.held_prunes),
                account: trial.map(|trial| trial.account.clone()).unwrap_or_default(),
            }
        };
        self.0.lock().by_parent.iter().map(parent_health).collect()
    }
}

fn held_deletions(summaries: &HashMap<ParentKey, Summary>) -> Option<HeldDeletions> {
    let notices = || summaries.iter().flat_map(|(key, summary)| summary.held.iter().map(move |notice| (key, notice)));
    let ((namespace, name), first) = notices().min_by_key(|(key, notice)| (&notice.hold, *key))?;
    let children = |chosen: fn(&Hold) -> bool| {
        notices()
            .filter(|(_, notice)| chosen(&notice.hold))
            .map(|(_, notice)| notice.children)
            .fold(0, u32::saturating_add)
    };
    Some(HeldDeletions {
        children: children(|_| true),
        awaiting_approval: children(|hold| *hold == Hold::PluginChanged),
        reason: first.hold.reason().into(),
        first: format!("{}: {}", format!("{namespace}/{name}").trim_start_matches('/'), first.message),
    })
}

impl Tally {
    fn of(summaries: &HashMap<ParentKey, Summary>) -> Self {
        let count = |counted: fn(&Summary) -> bool| {
            summaries.values().filter(|summary| counted(summary)).count().try_into().unwrap_or(u32::MAX)
        };
        let mut revisions = summaries.values().map(|summary| &summary.reviewed);
        let reviewed = revisions.next().filter(|first| revisions.all(|other| other == *first));
        Self {
            counts: ParentCounts {
                total: count(|_| true),
                ready: count(|summary| summary.ready),
                failed: count(|summary| summary.failed),
            },
            failures: Failures::of(
                count(|summary| summary.failure.is_some()),
                summaries.values().filter_map(|summary| summary.failure.as_deref()),
            ),
            pending: pending::worst(summaries.values().flat_map(|summary| &summary.pending)),
            held: held_deletions(summaries),
            reviewed: reviewed.cloned().flatten(),
            deleting_since: summaries.values().filter_map(|summary| summary.deleting_since).min(),
            wave_waiting_since: summaries.values().filter_map(|summary| summary.wave_waiting_since).min(),
        }
    }

    pub fn stats(&self, queued: usize, statuses: ParentStatuses) -> ParentStats {
        let age = |since: Option<Timestamp>| {
            since.and_then(|since| Timestamp::now().duration_since(since).try_into().ok()).unwrap_or(Duration::ZERO)
        };
        let ParentCounts { total, ready, failed } = self.counts;
        ParentStats {
            queued,
            statuses,
            ready,
            failed,
            unready: total - ready - failed,
            longest_deletion: age(self.deleting_since),
            longest_wave_wait: age(self.wave_waiting_since),
        }
    }
}
