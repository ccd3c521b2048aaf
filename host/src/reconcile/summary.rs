//! How each parent's last pass went, and what that adds up to.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::canary::{Examined, Wellness, rank};
use super::queue::ParentKey;
use crate::mapping::ParentCounts;
use crate::metrics::Standing;

pub const MAX_PENDING_SHOWN: usize = 50;

pub struct Summary {
    pub ready: bool,
    pub failed: bool,
    pub wellness: Wellness,
    /// In `observe` mode, the writes that it would make.
    pub pending: Vec<String>,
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
    /// The first of them.
    pub pending: Vec<String>,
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

    pub fn examine(&self, digest: &str) -> Vec<Examined> {
        let examined = |(key, summary): (&ParentKey, &Summary)| {
            let trial = summary.trial.as_deref();
            Examined {
                rank: rank(key),
                wellness: summary.wellness,
                on_trial: trial.map(|trial| trial.digest == digest),
                held_prunes: trial.and_then(|trial| trial.held_prunes),
                account: trial.map(|trial| trial.account.clone()).unwrap_or_default(),
            }
        };
        self.0.lock().by_parent.iter().map(examined).collect()
    }
}

impl Tally {
    fn of(summaries: &HashMap<ParentKey, Summary>) -> Self {
        let count = |counted: fn(&Summary) -> bool| {
            summaries.values().filter(|summary| counted(summary)).count().try_into().unwrap_or(u32::MAX)
        };
        let mut pending: Vec<_> = summaries.values().flat_map(|summary| &summary.pending).collect();
        pending.sort();
        Self {
            counts: ParentCounts {
                total: count(|_| true),
                ready: count(|summary| summary.ready),
                failed: count(|summary| summary.failed),
            },
            pending: pending.into_iter().take(MAX_PENDING_SHOWN).cloned().collect(),
            deleting_since: summaries.values().filter_map(|summary| summary.deleting_since).min(),
            wave_waiting_since: summaries.values().filter_map(|summary| summary.wave_waiting_since).min(),
        }
    }

    pub fn standing(&self, queued: usize) -> Standing {
        let age = |since: Option<Timestamp>| {
            since.and_then(|since| Timestamp::now().duration_since(since).try_into().ok()).unwrap_or(Duration::ZERO)
        };
        let ParentCounts { total, ready, failed } = self.counts;
        Standing {
            queued,
            ready,
            failed,
            unready: total - ready - failed,
            longest_deletion: age(self.deleting_since),
            longest_wave_wait: age(self.wave_waiting_since),
        }
    }
}
