//! Which Reconciler may write a parent's status: of two that would, the earlier.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmop_model::reconciler::{ReconcilerMode, Spec};

use crate::source::Entry;

#[derive(Default)]
pub struct Claims(Mutex<HashMap<String, Claim>>);

struct Claim {
    /// Creation times are in whole seconds, so the order of arrival breaks a tie.
    seniority: (String, usize),
    spec: Option<Arc<Spec>>,
    /// None until its plugin has been heard, or has failed to load.
    writes_status: Option<bool>,
}

#[derive(Debug, PartialEq)]
pub enum Standing {
    Clear,
    /// An earlier Reconciler for the same parents is still loading.
    Undecided,
    After(String),
}

impl Claims {
    pub fn register(&self, entries: &[Entry]) {
        let mut claims = self.0.lock();
        claims.retain(|name, _| entries.iter().any(|entry| entry.reconciler.name == *name && !entry.deleting));
        for entry in entries.iter().filter(|entry| !entry.deleting) {
            let arrival = claims.values().map(|claim| claim.seniority.1 + 1).max().unwrap_or(0);
            let claim = claims.entry(entry.reconciler.name.clone()).or_insert(Claim {
                seniority: (entry.seniority.clone(), arrival),
                spec: None,
                writes_status: None,
            });
            claim.writes_status = entry.elsewhere.or(claim.writes_status);
            claim.spec = entry.reconciler.spec.clone().ok().or(claim.spec.take());
        }
    }

    pub fn declare(&self, name: &str, writes_status: bool) {
        self.0.lock().get_mut(name).into_iter().for_each(|claim| claim.writes_status = Some(writes_status));
    }

    /// Whether every plugin has been heard, or has failed to load.
    pub fn are_declared(&self) -> bool {
        self.0.lock().values().all(|claim| claim.writes_status.is_some())
    }

    pub fn is_served(&self, name: &str) -> bool {
        self.0.lock().contains_key(name)
    }

    /// Waits for earlier Reconcilers to load. Fails with the name of one that writes the same status.
    pub async fn await_rival(&self, name: &str) -> Option<String> {
        loop {
            match self.standing(name) {
                Standing::Clear => return None,
                Standing::Undecided => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
                Standing::After(earlier) => return Some(earlier),
            }
        }
    }

    /// For a Reconciler whose plugin writes status.
    pub fn standing(&self, name: &str) -> Standing {
        let claims = self.0.lock();
        let active = |claim: &Claim| claim.spec.clone().filter(|spec| spec.mode == ReconcilerMode::Active);
        let Some((ours, spec)) = claims.get(name).and_then(|claim| Some((claim, active(claim)?))) else {
            return Standing::Clear;
        };
        let rivals = claims.iter().filter(|(_, claim)| {
            claim.seniority < ours.seniority
                && claim.writes_status != Some(false)
                && active(claim).is_some_and(|other| other.target.overlaps(&spec.target))
        });
        match rivals.min_by_key(|(_, claim)| &claim.seniority) {
            None => Standing::Clear,
            Some((_, Claim { writes_status: None, .. })) => Standing::Undecided,
            Some((name, _)) => Standing::After(name.clone()),
        }
    }
}
