//! What the host remembers of a parent between passes. Losing it is safe: a restart does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::held::Notice;
use super::review::Review;
use super::second_opinion::EarlierPlugin;
use wasmop_model::children::record::Record;
use wasmop_model::children::Cascade;
use wasmop_model::children::ChildKey;
use wasmop_model::children::ChildTag;
use wasmop_model::children::Hold;
use wasmop_model::children::Past;
use wasmop_cluster::Connection;
use wasmop_model::ObjectId;
use crate::effects::Dependencies;
use wasmop_model::interface::options::Cluster;
use wasmop_model::interface::Effect;
use wasmop_model::interface::ObjectName;
use wasmop_model::interface::Outcome;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
const LONGEST_DAMPING: Duration = Duration::from_mins(1);
/// Writes to one child in quick succession that are not yet a fight.
const FREE_WRITES: u32 = 5;
const EVENT_BURST: u32 = 50;
const EVENT_INTERVAL: Duration = Duration::from_secs(10);
const QUIET: Duration = Duration::from_secs(10);
/// Passes in a row that each ask for another at once, as many waves do.
const FREE_REPEATS: u32 = 20;

#[derive(Default)]
pub struct Memory {
    pub uid: Box<str>,
    /// The parent as the last pass left it, so that our own writes trigger nothing.
    pub version: u64,
    pub content: u64,
    pub failures: u32,
    pub repeats: u32,
    /// Of its deletion, once that is known.
    pub cascade: Option<Cascade>,
    /// Its deletion began before this process watched it.
    pub missed_deletion: bool,
    pub witness_refused: bool,
    /// An object had a new child's name, so the others' names are looked up before the next write.
    pub found_a_name_taken: bool,
    /// The last record whose places could all be seen, in case the annotation is wiped.
    pub record: Option<Box<Record>>,
    pub review: Option<Review>,
    pub earlier_plugins: Vec<EarlierPlugin>,
    pub held: Vec<Notice>,
    /// See `Evidence::approved`.
    pub approved: HashSet<(Box<str>, Hold)>,
    pub wave_waiting_since: Option<jiff::Timestamp>,
    pub past: HashMap<ChildTag, Past>,
    pub churn: HashMap<ChildTag, Churn>,
    /// Children whose write got no answer, and may exist although no cache shows them yet.
    pub uncertain: Vec<ChildKey>,
    pub last_pass: Option<Vec<Outcome>>,
    /// Hashes of the last pass's Events.
    pub events: Vec<u64>,
    runaway: (usize, u32),
    /// A patch that left the parent as it was, such as of a field that its CRD prunes.
    pub fruitless_patch: Option<Value>,
    /// When the Events sent so far will have been paid for.
    events_paid: Option<Instant>,
    /// The types of the conditions that the plugin last gave.
    pub conditions: Vec<String>,
    /// For clean-up after the Secret with the credentials has gone.
    pub remotes: Vec<(Cluster, Arc<Connection>)>,
    /// What the last call read, and what a later pass read that did not get as far as a call.
    pub dependencies: [Option<Dependencies>; 2],
}

/// Recent writes to one child.
pub struct Churn {
    writes: u32,
    last: Instant,
    /// Who keeps changing it.
    pub dispute: Option<String>,
}

fn doubling(steps: u32, longest: Duration) -> Duration {
    FIRST_DELAY.saturating_mul(1 << steps.min(20)).min(longest)
}

/// Up to a tenth longer, so that parents that started together drift apart.
pub fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 10.0)
}

impl Memory {
    pub fn retry_delay(&self) -> Duration {
        jittered(doubling(self.failures.saturating_sub(1), LONGEST_RETRY))
    }

    pub fn repeat_delay(&self) -> Duration {
        (Duration::from_millis(50) * self.repeats.saturating_sub(FREE_REPEATS)).min(LONGEST_DAMPING)
    }

    pub fn was_refused(&self, id: &ObjectId) -> bool {
        let is_it = |name: &ObjectName| {
            name.kind.kind == id.kind
                && name.name == id.name
                && name.namespace.as_deref().unwrap_or_default() == id.namespace
        };
        self.last_pass.iter().flatten().any(|outcome| outcome.effect == Effect::Refused && is_it(&outcome.name))
    }

    /// Notes how many children await pruning. True once that has only grown for several passes, each
    /// of which followed from the last: the plugin makes up a new name every time.
    pub fn is_running_away(&mut self, dropped: usize, has_news: bool) -> bool {
        let (before, passes) = self.runaway;
        let passes = if has_news || dropped == 0 { 0 } else { passes + u32::from(dropped > before) };
        self.runaway = (dropped, passes);
        passes > FREE_WRITES
    }

    /// A burst, and then a steady rate.
    pub fn may_send_event(&mut self) -> bool {
        let now = Instant::now();
        let paid = self.events_paid.map_or(now, |paid| paid.max(now)) + EVENT_INTERVAL;
        let within = paid - now <= EVENT_INTERVAL * EVENT_BURST;
        self.events_paid = if within { Some(paid) } else { self.events_paid };
        within
    }

    /// A changed parent gets a fresh start.
    pub fn note_content(&mut self, content: u64) {
        if std::mem::replace(&mut self.content, content) != content {
            (self.failures, self.repeats, self.runaway, self.fruitless_patch) = (0, 0, (0, 0), None);
            self.churn.clear();
        }
    }

    pub fn for_parent(uid: Box<str>) -> Self {
        Self { uid, ..Self::default() }
    }

    pub fn note_write(&mut self, child: &ChildKey) {
        let churn = self.churn.entry(child.tag()).or_insert(Churn { writes: 0, last: Instant::now(), dispute: None });
        *churn = Churn { writes: churn.writes.saturating_add(1), last: Instant::now(), dispute: None };
    }

    pub fn forget_quiet_children(&mut self) {
        self.churn.retain(|_, churn| churn.last.elapsed() < QUIET + churn.gap() * 2);
        self.churn.shrink_to_fit();
    }
}

impl Churn {
    fn gap(&self) -> Duration {
        self.writes.checked_sub(FREE_WRITES).map_or(Duration::ZERO, |excess| doubling(excess, LONGEST_DAMPING))
    }

    /// How long the next write must wait, if at all.
    pub fn wait(&self) -> Option<Duration> {
        self.gap().checked_sub(self.last.elapsed()).filter(|wait| !wait.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_events_is_cut_to_one_burst() {
        let mut memory = Memory::default();
        assert_eq!((0..1000).filter(|_| memory.may_send_event()).count(), EVENT_BURST as usize);
    }

    #[test]
    fn retries_grow_to_the_cap_and_never_overflow() {
        let delays = [0, 1, 2, 9, 10, u32::MAX].map(|steps| doubling(steps, LONGEST_RETRY).as_millis());
        assert_eq!(delays, [500, 1000, 2000, 256_000, 300_000, 300_000]);
    }
}
