//! Becoming the only host that writes for a Reconciler, and standing by while another does.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::sleep;
use wasmop_engine::metrics;
use wasmop_model::reconciler::Spec;

use super::{Runner, Wake};
use crate::problem::Problem;
use crate::reservations::{Answer, Reservation};
use crate::situation::Situation;
use crate::source::Entry;
use crate::standby;
use crate::standby::Preparation;

/// For a status that could not be written at the first try.
const REPORT_AGAIN: Duration = Duration::from_secs(1);

impl Runner {
    /// Waits until the entry may be served, unless it is interrupted.
    pub(super) async fn reserve(&mut self, entry: &Entry) -> Option<Wake> {
        let (host, mut entries) = (self.host.clone(), self.entries.clone());
        for reservation in self.needs(entry) {
            if self.holds(&reservation) {
                continue;
            }
            let mut ticket = self.reservations.request(reservation.clone());
            let mut answer = Answer::Pending;
            while answer != Answer::Granted {
                if matches!(answer, Answer::Refused { .. }) {
                    self.stop().await;
                    self.tickets.retain(|ticket| !ticket.reservation.is_of_parents());
                }
                let meanwhile = async {
                    match &answer {
                        Answer::Refused { holder, .. } => self.stand_by(entry, &reservation, holder).await,
                        _ => std::future::pending().await,
                    }
                };
                let news = async {
                    loop {
                        match (ticket.next_answer().await, &answer) {
                            (Answer::Refused { holder, .. }, Answer::Refused { holder: known, .. })
                                if holder == *known => {}
                            (next, _) => return next,
                        }
                    }
                };
                answer = tokio::select! {
                    next = news => next,
                    wake = Self::interrupted(&host, &mut entries) => return Some(wake),
                    never = meanwhile => match never {},
                };
            }
            self.tickets.push(ticket);
            self.reporter.ledger.refresh();
        }
        None
    }

    /// Gives up what neither the entry nor the spec in force needs.
    pub(super) fn trim_reservations(&mut self, entry: &Entry) {
        let in_force = self.serving.as_ref().map(|serving| &serving.plugins.stable.spec);
        let mut needed = self.needs(entry);
        needed.extend(in_force.and_then(|spec| Reservation::for_serving(&self.name, spec)));
        self.tickets.retain(|ticket| needed.contains(&ticket.reservation));
        self.reporter.ledger.set_reserved(self.tickets.iter().any(|ticket| ticket.reservation.is_of_parents()));
    }

    /// Whether the finalizers on a spec's parents are this host's to take off. A host that only observed, or stood by,
    /// would take off another's.
    pub(super) async fn may_release(&mut self, spec: &Spec) -> bool {
        let parents = Reservation::of_parents(&self.name, &spec.target);
        self.holds(&parents) || self.reporter.ledger.has_been_ours().await && self.outwait(parents).await
    }

    /// Waits out a host that has died, but not one that lives.
    async fn outwait(&mut self, reservation: Reservation) -> bool {
        let mut ticket = self.reservations.request(reservation);
        loop {
            match ticket.next_answer().await {
                Answer::Granted => break,
                Answer::Refused { is_alive: true, .. } => return false,
                Answer::Refused { .. } | Answer::Pending => {}
            }
        }
        self.tickets.push(ticket);
        self.reporter.ledger.set_reserved(true);
        true
    }

    fn holds(&self, reservation: &Reservation) -> bool {
        self.tickets.iter().any(|ticket| ticket.reservation == *reservation)
    }

    /// The status comes first, so that of two hosts neither gets half.
    fn needs(&self, entry: &Entry) -> Vec<Reservation> {
        let status = (!self.reporter.ledger.is_a_report()).then(|| Reservation::of_status(&self.name));
        let spec = entry.reconciler.spec.as_ref().ok().filter(|_| !entry.deleting);
        status.into_iter().chain(spec.and_then(|spec| Reservation::for_serving(&self.name, spec))).collect()
    }

    async fn stand_by(&mut self, entry: &Entry, wanted: &Reservation, holder: &str) -> Infallible {
        let cause = format!("{holder}; stop that host to have this one take over");
        tracing::info!(reconciler = self.name, cause, "standing by");
        metrics::forget(&self.name);
        // The other host has it from a file, so the Reconciler in the cluster would show no reason.
        let has_status = wanted.is_of_parents() && !self.reporter.ledger.is_a_report();
        let mut preparation = Preparation::default();
        loop {
            self.reporter.ledger.refresh();
            self.checkpoint = self.reporter.ledger.checkpoint().await.unwrap_or_default();
            if has_status {
                self.report_alone(entry, Problem::ServedElsewhere { holder: holder.into() }).await;
            }
            if let Ok(spec) = &entry.reconciler.spec {
                let is_prepared = preparation.prepare(&self.host, &self.name, spec, &self.checkpoint).await;
                preparation.end_round();
                self.host.readiness.note(&self.name, !is_prepared);
            }
            self.declare();
            sleep(if has_status { REPORT_AGAIN } else { standby::RETRY }).await;
        }
    }

    async fn report_alone(&mut self, entry: &Entry, problem: Problem) {
        let stored = self.reporter.ledger.read().await.unwrap_or_default();
        let situation = Situation {
            host: &self.host,
            checkpoint: self.reporter.ledger.checkpoint_in(&stored),
            serving: None,
            problem: Some(problem),
            failure: None,
            finding: None,
            missing_rights: None,
            stored,
            entry,
        };
        self.reporter.report(situation).await;
    }
}
