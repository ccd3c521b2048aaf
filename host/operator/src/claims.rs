//! Which Reconciler may write a parent's status: of two that would, the earlier.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
use wasmop_model::reconciler::{ReconcilerMode, Spec};

use crate::source::Entry;

/// Clones share the claims, and each knows which changes it has seen.
#[derive(Clone)]
pub struct Claims {
    by_name: watch::Sender<HashMap<String, Claim>>,
    seen: watch::Receiver<HashMap<String, Claim>>,
}

#[derive(Clone, PartialEq)]
struct Claim {
    /// Creation times are in whole seconds, so the order of arrival breaks a tie.
    seniority: (String, usize),
    spec: Option<Arc<Spec>>,
    /// None until its plugin has been heard, or has failed to load.
    writes_status: Option<bool>,
}

#[derive(Debug, PartialEq)]
pub enum Conflict {
    None,
    /// An earlier Reconciler for the same parents is still loading.
    Undecided,
    With(String),
}

impl Default for Claims {
    fn default() -> Self {
        let (by_name, seen) = watch::channel(HashMap::new());
        Self { by_name, seen }
    }
}

impl Claims {
    pub fn register(&self, entries: &[Entry]) {
        self.by_name.send_if_modified(|claims| {
            let before = std::mem::take(claims);
            let first_arrival = before.values().map(|claim| claim.seniority.1 + 1).max().unwrap_or(0);
            for (arrival, entry) in (first_arrival..).zip(entries).filter(|(_, entry)| !entry.deleting) {
                let known = before.get(&entry.reconciler.name);
                let claim = Claim {
                    seniority: known.map_or((entry.seniority.clone(), arrival), |known| known.seniority.clone()),
                    spec: entry.reconciler.spec.clone().ok().or_else(|| known?.spec.clone()),
                    writes_status: entry.elsewhere.or_else(|| known?.writes_status),
                };
                claims.insert(entry.reconciler.name.clone(), claim);
            }
            *claims != before
        });
    }

    pub fn declare(&self, name: &str, writes_status: bool) {
        self.by_name.send_if_modified(|claims| {
            let Some(claim) = claims.get_mut(name) else { return false };
            claim.writes_status.replace(writes_status) != Some(writes_status)
        });
    }

    /// Whether every plugin has been heard, or has failed to load.
    pub fn are_declared(&self) -> bool {
        self.by_name.borrow().values().all(|claim| claim.writes_status.is_some())
    }

    pub fn is_served(&self, name: &str) -> bool {
        self.by_name.borrow().contains_key(name)
    }

    pub async fn changed(&mut self) {
        self.seen.changed().await.ok();
    }

    /// Waits for earlier Reconcilers to load, and gives the name of one that writes the same status.
    pub async fn await_rival(&self, name: &str) -> Option<String> {
        let mut claims = self.clone();
        loop {
            match claims.conflict(name) {
                Conflict::None => return None,
                Conflict::Undecided => claims.changed().await,
                Conflict::With(earlier) => return Some(earlier),
            }
        }
    }

    /// For a Reconciler whose plugin writes status.
    pub fn conflict(&self, name: &str) -> Conflict {
        let claims = self.by_name.borrow();
        let active = |claim: &Claim| claim.spec.clone().filter(|spec| spec.mode == ReconcilerMode::Active);
        let Some((ours, spec)) = claims.get(name).and_then(|claim| Some((claim, active(claim)?))) else {
            return Conflict::None;
        };
        let rivals = claims.iter().filter(|(_, claim)| {
            claim.seniority < ours.seniority
                && claim.writes_status != Some(false)
                && active(claim).is_some_and(|other| other.target.overlaps(&spec.target))
        });
        match rivals.min_by_key(|(_, claim)| &claim.seniority) {
            None => Conflict::None,
            Some((_, Claim { writes_status: None, .. })) => Conflict::Undecided,
            Some((name, _)) => Conflict::With(name.clone()),
        }
    }
}
