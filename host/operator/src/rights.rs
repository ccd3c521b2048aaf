//! When to ask which RBAC rules a Reconciler lacks. Asking costs requests, so an idle host never does.

use std::time::Duration;

use tokio::time::Instant;
use wasmop_model::json;

use crate::missing_rights::missing_rights;
use crate::status::{Observed, RIGHTS_COMPLETE};

const RECHECK: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct RightsCheck {
    missing: Option<String>,
    /// When it may ask again. None until it has asked.
    pub deadline: Option<Instant>,
    /// How many requests had been forbidden when it last asked.
    refusals: u64,
}

impl RightsCheck {
    /// The rules to add.
    pub async fn missing(&mut self, now: &Observed<'_>) -> Option<String> {
        let (connection, name) = (&now.host.runtime.connection, &now.entry.reconciler.name);
        let (spec, status) = (now.entry.reconciler.spec.as_ref().ok()?, &now.stored["status"]);
        let is_new = now.entry.generation.is_some_and(|generation| status["observedGeneration"] != generation);
        let was_lacking = json::items(&status["conditions"]).iter().any(|old| old["type"] == RIGHTS_COMPLETE);
        let has_failed_parents = now.serving.is_some_and(|serving| serving.controller.has_failed_parents());
        let is_failing = has_failed_parents || now.problem.is_some() || now.failure.is_some();
        let was_forbidden = is_failing && connection.cluster.refusals() > self.refusals;
        let should_ask = match self.deadline {
            None => is_new || was_lacking || was_forbidden,
            Some(deadline) => deadline <= Instant::now() && (self.missing.is_some() || was_forbidden),
        };
        if should_ask {
            self.deadline = Some(Instant::now() + RECHECK);
            self.refusals = connection.cluster.refusals();
            match missing_rights(connection, name, spec).await {
                Ok(missing) => self.missing = missing,
                Err(error) => tracing::debug!(reconciler = name, %error, "its rights cannot be reviewed"),
            }
        }
        self.missing.clone()
    }
}
