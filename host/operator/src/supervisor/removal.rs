//! When a Reconciler is removed, its children stay and the host's finalizers come off its parents.

use std::sync::Arc;
use std::time::Duration;

use wasmop_engine::SetupError;
use wasmop_model::interface::Event;
use wasmop_model::marks;
use wasmop_model::reconciler::{ReconcilerMode, Spec};

use super::Supervisor;
use crate::conversion;
use crate::source::Entry;
use crate::status_store::MANAGER;

const ATTEMPTS: u64 = 3;
const LONGEST_RETRY_SECONDS: u64 = 60;

impl Supervisor {
    pub(super) async fn remove(mut self, entry: &Entry) {
        let shutdown = self.host.shutdown.clone();
        let removal = async {
            self.webhooks.remove().await;
            self.crd_keeper.follow(&self.host, None);
            let converting = self.serving.as_ref().and_then(|serving| serving.plugins.converting());
            let converter = conversion::keep_answering(&self.host, converting);
            // A process that starts during the removal has only the status to go by.
            let stored = self.store.read().await.unwrap_or_default();
            let converts = converter.is_some() || stored["status"]["plugin"]["converts"] == true;
            let mut is_released = false;
            if let Some(spec) = self.spec_in_force().or(entry.reconciler.spec.clone().ok()) {
                let has_served = self.may_release(&spec).await;
                is_released = has_served && self.release_parents(&spec).await;
                is_released &= self.release_crd(&spec, has_served, converts).await;
            }
            self.stop().await;
            // A report that stays has the next start try again. That of another host is not ours to delete.
            if is_released || !self.store.is_a_report() {
                self.store.release(self.host.runtime.shard).await;
            }
            tracing::info!(reconciler = self.name, "reconciler removed");
        };
        shutdown.run_until_cancelled(removal).await;
    }

    /// False if the kind still depends on the Reconciler's webhook. One that its finalizer holds tries until it does not.
    pub(super) async fn release_crd(&mut self, spec: &Spec, has_served: bool, converts: bool) -> bool {
        let (kind, shard, mut attempts) = (spec.target.kind(), self.host.runtime.shard, 0);
        if converts && has_served {
            let message = format!("{} is being left with only its storage version", kind.kind);
            self.store.mark_unready(shard, "Removing", &message).await;
        }
        while let Err(cause) = conversion::release(&self.host, &self.name, spec, has_served, converts).await {
            let message = format!(
                "{} still needs this Reconciler's conversion webhook, and cannot be read without it: {cause} (docs/versions.md)",
                kind.kind
            );
            tracing::error!(reconciler = self.name, cause = message, "its CRD cannot be released");
            self.store.mark_unready(shard, "ConversionNeeded", &message).await;
            let stored = self.store.read().await.unwrap_or_default();
            let is_held = stored["metadata"]["deletionTimestamp"].is_string();
            attempts += 1;
            if is_held && attempts == 1 {
                let event = Event { warning: true, reason: "ConversionNeeded".into(), message };
                self.host.runtime.connection.send_event(&stored, MANAGER, &event).await.ok();
            }
            if !is_held && attempts >= ATTEMPTS {
                return false;
            }
            tokio::time::sleep(Duration::from_secs(attempts.min(LONGEST_RETRY_SECONDS))).await;
        }
        true
    }

    /// False if some parents may still have the host's finalizer.
    async fn release_parents(&mut self, spec: &Spec) -> bool {
        if self.serving.is_none() {
            // No pass is to clean up, or converge, before the controller is told to retire.
            let spec = Arc::new(Spec { mode: ReconcilerMode::Suspended, ..spec.clone() });
            match self.resolver().last_good(&spec, false).await {
                Ok(plugins) => self.switch_to(Some(plugins)).await,
                Err(SetupError::KindNotServed(_)) => return true,
                Err(cause) => tracing::warn!(reconciler = self.name, %cause, "its parents cannot be found"),
            }
        }
        let Some(serving) = self.serving.take() else { return false };
        let is_done = serving.controller.retire().await;
        if !is_done {
            let (reconciler, finalizer) = (&self.name, marks::cleanup_finalizer(&self.name));
            tracing::warn!(reconciler, finalizer, "some parents may still have the finalizer; remove it by hand");
        }
        is_done
    }
}
