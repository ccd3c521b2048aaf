//! When a Reconciler is removed, its children stay and the host's finalizers come off its parents.

use std::sync::Arc;

use wasmop_engine::SetupError;
use wasmop_model::marks;
use wasmop_model::reconciler::{ReconcilerMode, Spec};

use super::Supervisor;
use crate::source::Entry;

impl Supervisor {
    pub(super) async fn remove(mut self, entry: &Entry) {
        let shutdown = self.host.shutdown.clone();
        let removal = async {
            self.webhooks.remove().await;
            let is_released = match self.spec_in_force().or(entry.reconciler.spec.clone().ok()) {
                Some(spec) => self.may_release(&spec).await && self.release_parents(&spec).await,
                None => false,
            };
            self.stop().await;
            // A report that stays has the next start try again. That of another host is not ours to delete.
            if is_released || !self.store.is_a_report() {
                self.store.release(self.host.runtime.shard).await;
            }
            tracing::info!(reconciler = self.name, "reconciler removed");
        };
        shutdown.run_until_cancelled(removal).await;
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
