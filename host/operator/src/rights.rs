//! When to ask which RBAC rules a Reconciler lacks. Asking costs requests, so an idle host never does.

use std::time::Duration;

use tokio::time::Instant;
use wasmop_model::reconciler::Spec;

use crate::Host;
use crate::missing_rights::missing_rights;

const RECHECK: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct RightsCheck {
    missing: Option<String>,
    checked_at: Option<Instant>,
    /// How many requests the connection had been refused by then.
    refusals: u64,
}

/// Why rights may be missing.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspicion {
    None,
    /// Something is failing. It counts if a request has been refused too.
    Trouble,
    /// Nobody has checked this spec, or the status says that some are.
    Unchecked,
}

impl RightsCheck {
    /// The rules to add.
    pub async fn missing(&mut self, host: &Host, name: &str, spec: &Spec, why: Suspicion) -> Option<String> {
        let connection = &host.runtime.connection;
        let is_suspect =
            self.missing.is_some() || why == Suspicion::Trouble && connection.cluster.refusals() > self.refusals;
        let is_due = self.checked_at.is_none_or(|at| at.elapsed() > RECHECK);
        if why == Suspicion::Unchecked && self.checked_at.is_none() || is_suspect && is_due {
            (self.checked_at, self.refusals) = (Some(Instant::now()), connection.cluster.refusals());
            match missing_rights(connection, &host.runtime.connection.own_namespace, name, spec).await {
                Ok(missing) => self.missing = missing,
                Err(error) => tracing::debug!(reconciler = name, %error, "its rights cannot be reviewed"),
            }
        }
        self.missing.clone()
    }
}
