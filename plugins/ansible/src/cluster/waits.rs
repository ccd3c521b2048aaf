//! Waiting, by ending the pass and asking for a later one.

use std::time::Duration;

use serde_json::Value;

use super::journal::State;
use super::{Cluster, Halt, Query, Stop, millis};

/// Where the attempts of a task with `until` begin.
pub struct Attempts {
    position: usize,
    since: u64,
}

impl Cluster {
    /// Reads until what it finds is ready. After the timeout it gives the last that it found, and false.
    pub fn wait_for(
        &mut self,
        query: &Query,
        timeout: Duration,
        is_ready: impl Fn(&[Value]) -> bool,
    ) -> Result<(Vec<Value>, bool), Stop> {
        let result = self.step(("wait", query), |cluster, key, state| {
            cluster.settle()?;
            let found = cluster.look(query)?.unwrap_or_default();
            let what = format!("{} {}{}", query.kind, query.name, query.labels);
            let is_ready = is_ready(&found) || !cluster.wait_out(key, state, timeout, &format!("waits for {what}"))?;
            cluster.has_timed_out |= !is_ready;
            Ok(serde_json::json!([found, is_ready]))
        })?;
        Ok(serde_json::from_value(result).unwrap_or_default())
    }

    pub fn pause(&mut self, time: Duration) -> Result<(), Stop> {
        self.step("pause", |cluster, key, state| {
            cluster.settle()?;
            Ok(cluster.wait_out(key, state, time, "pauses")?.into())
        })?;
        Ok(())
    }

    /// True once the time is up, and false in a preview.
    pub(super) fn wait_for_kind(&mut self, key: u64, state: Option<State>) -> Result<bool, Stop> {
        self.wait_out(key, state, Duration::from_secs(10), "waits for its kind to be served")
    }

    /// Halts until the time is over. False if a preview has passed over it.
    fn wait_out(&mut self, key: u64, state: Option<State>, time: Duration, what: &str) -> Result<bool, Stop> {
        if self.is_preview {
            self.is_inexact = true;
            return Ok(false);
        }
        let now = self.now();
        let since = if let Some(State::Waiting { since }) = state { since } else { now };
        let left = time.saturating_sub(Duration::from_millis(now.saturating_sub(since)));
        if left.is_zero() {
            return Ok(true);
        }
        self.journal.record(key, now, State::Waiting { since });
        self.stop(Halt::Wait { why: format!("{} {what}", self.task), retry: left })
    }

    pub fn begin_attempts(&mut self) -> Result<Attempts, Stop> {
        self.step("attempts", |cluster, _, _| cluster.settle().map(|()| Value::Null))?;
        Ok(Attempts { position: self.journal.position(), since: self.journal.clock() })
    }

    /// How many attempts Ansible would have made by now. A change of what was read brings one forward, at no cost.
    pub fn count_attempts(&self, attempts: &Attempts, delay: Duration) -> u64 {
        self.journal.clock().saturating_sub(attempts.since) / millis(delay).max(1) + 1
    }

    /// Has a later pass make the attempt again. It returns only when the time is up, or with false in a preview.
    pub fn retry(&mut self, attempts: &Attempts, retries: u32, delay: Duration, writes: bool) -> Result<bool, Stop> {
        if self.is_preview {
            self.is_inexact = true;
            return Ok(false);
        }
        self.step("retry", |cluster, _, _| {
            let now = cluster.now();
            let left =
                delay.saturating_mul(retries).saturating_sub(Duration::from_millis(now.saturating_sub(attempts.since)));
            if left.is_zero() {
                return Ok(Value::Null);
            }
            cluster.journal.rewind(attempts.position);
            if writes && cluster.journal.next_write <= now {
                cluster.journal.next_write = now.saturating_add(millis(delay));
            }
            let why = format!("{} waits until its condition holds", cluster.task);
            cluster.stop(Halt::Wait { why, retry: delay.min(left) })
        })?;
        self.has_timed_out = true;
        Ok(true)
    }
}
