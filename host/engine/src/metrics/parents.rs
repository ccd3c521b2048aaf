//! The health and sync of parents: totals, and a bounded number by name.
//!
//! These series are made at each scrape and not kept, so none can outlast its parent or its controller.

use std::collections::BTreeMap;
use std::sync::Arc;

use prometheus::{IntGaugeVec, Opts, Registry};
use serde_json::Value;
use wasmop_model::interface::HealthState;
use wasmop_model::interface::HealthState::{Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
use wasmop_model::interface::options::View;
use wasmop_model::json;
use wasmop_model::pass::{Reason, State, Verdict};

/// A namespace and a name.
type ParentKey = (Arc<str>, Arc<str>);

const WORST_FIRST: [HealthState; 6] = [Degraded, Missing, Unknown, Progressing, Suspended, Healthy];

/// How one parent is doing, in the host's words: a view may point at any text, and each would be a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ParentStatus {
    // The order of the fields, and of their values, puts first what most needs attention.
    /// An index into `WORST_FIRST`.
    health: u8,
    sync: SyncStatus,
    state: Readiness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum SyncStatus {
    Unknown,
    OutOfSync,
    Other,
    Synced,
    Undeclared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Readiness {
    Failed,
    Unready,
    Ready,
}

/// The parents of one Reconciler.
#[derive(Default)]
pub struct ParentStatuses {
    counts: BTreeMap<ParentStatus, u32>,
    named: Vec<(ParentStatus, ParentKey)>,
    omitted: usize,
}

pub(super) struct ParentGauges {
    counts: IntGaugeVec,
    info: IntGaugeVec,
    omitted: IntGaugeVec,
}

impl ParentStatus {
    pub fn of(parent: &Value, view: Option<&View>, verdict: Option<&Verdict>) -> Self {
        let at = |pointer: &str| parent.pointer(pointer).map_or("", json::text);
        let declared = view.and_then(|view| view.health.as_deref()).map(at);
        let state = match verdict.map(|verdict| verdict.state) {
            Some(State::Ready) => Readiness::Ready,
            Some(State::Failed | State::Stalled) => Readiness::Failed,
            Some(State::NotReady) | None => Readiness::Unready,
        };
        let health = match (verdict.map(|verdict| &verdict.reason), declared) {
            // The status may be from before the failure.
            _ if state == Readiness::Failed => Degraded,
            (Some(Reason::Paused), _) => Suspended,
            (Some(Reason::Deleting), _) => Progressing,
            (_, Some(name)) => WORST_FIRST.into_iter().find(|state| state.name() == name).unwrap_or(Unknown),
            (Some(Reason::Health(health)), None) => *health,
            (_, None) => Unknown,
        };
        let sync = match view.and_then(|view| view.sync.as_deref()).map(at) {
            None => SyncStatus::Undeclared,
            Some("Synced") => SyncStatus::Synced,
            Some("OutOfSync") => SyncStatus::OutOfSync,
            Some("" | "Unknown") => SyncStatus::Unknown,
            Some(_) => SyncStatus::Other,
        };
        Self { health: WORST_FIRST.iter().take_while(|state| **state != health).count() as u8, sync, state }
    }

    fn labels(self) -> [&'static str; 3] {
        let sync = match self.sync {
            SyncStatus::Unknown => "Unknown",
            SyncStatus::OutOfSync => "OutOfSync",
            SyncStatus::Other => "Other",
            SyncStatus::Synced => "Synced",
            SyncStatus::Undeclared => "",
        };
        let state = match self.state {
            Readiness::Failed => "failed",
            Readiness::Unready => "unready",
            Readiness::Ready => "ready",
        };
        [WORST_FIRST[usize::from(self.health)].name(), sync, state]
    }
}

impl ParentStatuses {
    /// Names the `limit` worst. Ties go by name, so that each scrape names the same.
    pub fn of<'a>(parents: impl Iterator<Item = (ParentStatus, &'a ParentKey)>, limit: usize) -> Self {
        let mut parents: Vec<_> = parents.collect();
        let mut counts = BTreeMap::new();
        for (status, _) in &parents {
            *counts.entry(*status).or_default() += 1;
        }
        let omitted = parents.len().saturating_sub(limit);
        if omitted > 0 {
            parents.select_nth_unstable(limit);
            parents.truncate(limit);
        }
        Self { counts, named: parents.into_iter().map(|(status, key)| (status, key.clone())).collect(), omitted }
    }
}

impl ParentGauges {
    pub(super) fn new(registry: &Registry) -> prometheus::Result<Self> {
        let gauge = |name: &str, help: &str, labels: &[&str]| -> prometheus::Result<IntGaugeVec> {
            let gauge = IntGaugeVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(gauge.clone()))?;
            Ok(gauge)
        };
        Ok(Self {
            counts: gauge(
                "parents_by_status",
                "Parents, by health, sync and how their last pass went.",
                &["reconciler", "health", "sync", "state"],
            )?,
            // Prometheus gives each series a `namespace` of its own, which is the Pod's.
            info: gauge(
                "parent_info",
                "1 for each parent, up to the Reconciler's metrics.parents.",
                &["reconciler", "health", "sync", "state", "parent_namespace", "parent"],
            )?,
            omitted: gauge("parent_info_omitted", "Parents that wasmop_parent_info leaves out.", &["reconciler"])?,
        })
    }

    pub(super) fn set(&self, reconciler: &str, statuses: &ParentStatuses) {
        for (status, count) in &statuses.counts {
            let [health, sync, state] = status.labels();
            self.counts.with_label_values(&[reconciler, health, sync, state]).set((*count).into());
        }
        for (status, (namespace, name)) in &statuses.named {
            let [health, sync, state] = status.labels();
            self.info.with_label_values(&[reconciler, health, sync, state, &**namespace, &**name]).set(1);
        }
        self.omitted.with_label_values(&[reconciler]).set(statuses.omitted as i64);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(health: &str, sync: &str, verdict: &Verdict) -> ParentStatus {
        let view: View = serde_json::from_value(json!({"health": "/health", "sync": "/sync"})).unwrap();
        ParentStatus::of(&json!({"health": health, "sync": sync}), Some(&view), Some(verdict))
    }

    fn ready() -> Verdict {
        Verdict::new(State::Ready, Reason::Health(Healthy), "")
    }

    #[test]
    fn labels_are_the_hosts_own_words_and_a_failed_pass_comes_before_the_status() {
        let (failed, paused) = (Verdict::invalid("no".into()), Verdict::new(State::NotReady, Reason::Paused, ""));
        assert_eq!(status("Missing", "OutOfSync", &ready()).labels(), ["Missing", "OutOfSync", "ready"]);
        assert_eq!(status("hunter2", "hunter2", &ready()).labels(), ["Unknown", "Other", "ready"]);
        assert_eq!(status("Healthy", "", &failed).labels(), ["Degraded", "Unknown", "failed"]);
        assert_eq!(status("Healthy", "Synced", &paused).labels(), ["Suspended", "Synced", "unready"]);
        assert_eq!(ParentStatus::of(&json!({}), None, Some(&ready())).labels(), ["Healthy", "", "ready"]);
    }

    #[test]
    fn the_worst_parents_are_named_and_all_are_counted() {
        let keys: Vec<ParentKey> = (0..10_000).map(|index| ("web".into(), format!("{index:04}").into())).collect();
        let status_of = |(_, name): &ParentKey| match &**name {
            "9000" => status("Degraded", "Synced", &ready()),
            "8000" => status("Healthy", "OutOfSync", &ready()),
            _ => status("Healthy", "Synced", &ready()),
        };
        let statuses = |limit| ParentStatuses::of(keys.iter().rev().map(|key| (status_of(key), key)), limit);
        let mut three = statuses(3);
        three.named.sort();
        assert_eq!(three.named.iter().map(|(_, key)| &*key.1).collect::<Vec<_>>(), ["9000", "8000", "0000"]);
        assert_eq!((three.omitted, three.counts.into_values().collect()), (9_997, vec![1, 1, 9_998]));
        assert_eq!((statuses(0).named.len(), statuses(10_000).omitted), (0, 0));
        assert_eq!(size_of::<ParentStatus>(), 3);
    }
}
