//! Becoming the only host that writes for a Reconciler, and standing by while another does.

use std::convert::Infallible;

use tokio::time::{sleep, timeout};
use wasmop_cluster::fence::HOST_LEASE;
use wasmop_engine::metrics;
use wasmop_model::host_lease::Reservation;
use wasmop_model::reconciler::Spec;

use super::{Interrupt, MIN_INTERVAL, Supervisor, unless};
use crate::problem::Problem;
use crate::reservations::Answer;
use crate::source::Entry;
use crate::standby::Prefetch;
use crate::status::Observed;

impl Supervisor {
    /// Waits until the entry may be served.
    pub(super) async fn reserve(&mut self, entry: &Entry) -> Result<(), Interrupt> {
        for reservation in self.needs(entry) {
            if !self.holds(&reservation) {
                unless(self.interrupt(), self.acquire(entry, reservation)).await?;
            }
        }
        Ok(())
    }

    async fn acquire(&mut self, entry: &Entry, reservation: Reservation) {
        let mut guard = self.reservations.request(reservation.clone());
        loop {
            match guard.next_answer().await {
                Answer::Granted => break,
                Answer::Pending => {}
                Answer::Refused { holder, .. } => tokio::select! {
                    () = guard.left_by(&holder) => {}
                    never = self.stand_by(entry, &reservation, &holder) => match never {},
                },
            }
        }
        self.guards.push(guard);
        self.store.refresh();
    }

    /// Gives up what neither the entry nor the spec in force needs.
    pub(super) fn trim_reservations(&mut self, entry: &Entry) {
        let mut needed = self.needs(entry);
        needed.extend(self.spec_in_force().and_then(|spec| Reservation::for_serving(&self.name, &spec)));
        self.guards.retain(|guard| needed.contains(&guard.reservation));
        self.store.set_reserved(self.guards.iter().any(|guard| guard.reservation.is_of_parents()));
    }

    /// Whether the finalizers on a spec's parents are this host's to take off. A host that only observed, or stood by,
    /// would take off another's.
    pub(super) async fn may_release(&mut self, spec: &Spec) -> bool {
        let parents = Reservation::of_parents(&self.name, &spec.target);
        self.holds(&parents) || self.store.has_been_ours().await && self.outwait(parents).await
    }

    /// Waits out a host that has died, but not one that lives.
    async fn outwait(&mut self, reservation: Reservation) -> bool {
        let mut guard = self.reservations.request(reservation);
        loop {
            match guard.next_answer().await {
                Answer::Granted => break,
                Answer::Refused { is_alive: true, .. } => return false,
                Answer::Refused { .. } | Answer::Pending => {}
            }
        }
        self.guards.push(guard);
        self.store.set_reserved(true);
        true
    }

    fn holds(&self, reservation: &Reservation) -> bool {
        self.guards.iter().any(|guard| guard.reservation == *reservation)
    }

    /// The status comes first, so that of two hosts neither gets half.
    fn needs(&self, entry: &Entry) -> Vec<Reservation> {
        let status = (!self.store.is_a_report()).then(|| Reservation::of_status(&self.name));
        let spec = entry.reconciler.spec.as_ref().ok().filter(|_| !entry.deleting);
        status.into_iter().chain(spec.and_then(|spec| Reservation::for_serving(&self.name, spec))).collect()
    }

    async fn stand_by(&mut self, entry: &Entry, wanted: &Reservation, holder: &str) -> Infallible {
        self.stop().await;
        self.guards.retain(|guard| !guard.reservation.is_of_parents());
        let problem = Problem::ServedElsewhere { holder: holder.into() };
        tracing::info!(reconciler = self.name, cause = %problem, "standing by");
        metrics::forget(&self.name);
        let mut prefetch = Prefetch::default();
        loop {
            self.store.refresh();
            let stored = self.store.read().await.unwrap_or_default();
            self.checkpoint = self.store.checkpoint_in(&stored);
            // The other host has it from a file, so the Reconciler in the cluster would show no reason.
            if wanted.is_of_parents() && !self.store.is_a_report() {
                let observed = Observed {
                    host: &self.host,
                    checkpoint: &self.checkpoint,
                    serving: None,
                    problem: Some(problem.clone()),
                    failure: None,
                    result: None,
                    missing_rights: None,
                    migration: None,
                    is_leased: HOST_LEASE.exists(),
                    stored,
                    entry,
                };
                self.reporter.report(&observed, &mut self.store).await;
            }
            if let Ok(spec) = &entry.reconciler.spec {
                let is_prepared = prefetch.prepare(&self.host, &self.name, spec, &self.checkpoint).await;
                self.host.readiness.note(&self.name, !is_prepared);
            }
            self.declare();
            sleep(MIN_INTERVAL).await;
            let next_round = prefetch.end_round(self.store.is_a_report());
            match self.store.is_a_report() {
                true => sleep(next_round).await,
                false => timeout(next_round, self.store.changed()).await.unwrap_or_default(),
            }
        }
    }
}
