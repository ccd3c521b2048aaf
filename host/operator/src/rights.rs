//! When to ask which RBAC rules a Reconciler lacks. Asking costs requests, so an idle host never does.

use std::time::Duration;

use tokio::time::Instant;
use wasmop_model::reconciler::Spec;

use crate::host::Host;
use crate::missing_rights::missing_rights;

const RECHECK: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct RightsCheck {
    missing: Option<String>,
    checked_at: Option<Instant>,
    /// How many requests the connection had been refused by then.
    refusals: u64,
}

/// When to ask, besides while some are known to be missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    Never,
    /// Something is failing, and a request may have been forbidden.
    IfForbidden,
    /// Nobody has checked this spec, or the status says that some are missing.
    Once,
}

impl RightsCheck {
    /// The rules to add.
    pub async fn missing(&mut self, host: &Host, name: &str, spec: &Spec, check: Check) -> Option<String> {
        let connection = &host.runtime.connection;
        let is_suspect =
            self.missing.is_some() || check == Check::IfForbidden && connection.cluster.refusals() > self.refusals;
        let is_due = self.deadline().is_none_or(|deadline| deadline <= Instant::now());
        if check == Check::Once && self.checked_at.is_none() || is_suspect && is_due {
            self.checked_at = Some(Instant::now());
            self.refusals = connection.cluster.refusals();
            match missing_rights(connection, host.namespace(), name, spec).await {
                Ok(missing) => self.missing = missing,
                Err(error) => tracing::debug!(reconciler = name, %error, "its rights cannot be reviewed"),
            }
        }
        self.missing.clone()
    }

    /// When it may ask again.
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.checked_at? + RECHECK)
    }
}
