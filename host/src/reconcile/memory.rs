//! What the host remembers of a parent between passes. Losing it is safe: a restart does.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::children::{ChildKey, Past};
use crate::cluster::Connection;
use crate::effects::Dependencies;
use crate::interface::Outcome;
use crate::interface::options::Cluster;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
const LONGEST_DAMPING: Duration = Duration::from_mins(1);
/// Writes to one child in quick succession that are not yet a fight.
const FREE_WRITES: u32 = 5;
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
    pub orphaned: bool,
    pub past: BTreeMap<ChildKey, Past>,
    pub churn: BTreeMap<ChildKey, Churn>,
    /// Children whose write got no answer, and may exist although no cache shows them yet.
    pub uncertain: Vec<ChildKey>,
    pub last_pass: Option<Vec<Outcome>>,
    /// Hashes of the last pass's Events.
    pub events: Vec<u64>,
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

    pub fn note_write(&mut self, child: &ChildKey) {
        let churn = self.churn.entry(child.clone()).or_insert(Churn { writes: 0, last: Instant::now(), dispute: None });
        *churn = Churn { writes: churn.writes.saturating_add(1), last: Instant::now(), dispute: None };
    }

    pub fn forget_quiet_children(&mut self) {
        self.churn.retain(|_, churn| churn.last.elapsed() < QUIET + churn.gap() * 2);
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
    fn retries_grow_to_the_cap_and_never_overflow() {
        let delays = [0, 1, 2, 9, 10, u32::MAX].map(|steps| doubling(steps, LONGEST_RETRY).as_millis());
        assert_eq!(delays, [500, 1000, 2000, 256_000, 300_000, 300_000]);
    }
}
