//! How a pass went, in the words of a `Ready` condition.

use wasmop_cluster::ApiError;
use crate::effects::Refusal;
use wasmop_model::interface::Health;
use wasmop_model::interface::HealthState;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub outlook: Outlook,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    Ready,
    /// Nothing is wrong with the pass; the parent is not there yet.
    Unready,
    /// Retried with backoff.
    Failed,
    /// Failed, and waits for a change.
    Stalled,
}

/// Why a pass ends early.
#[derive(Debug)]
pub enum Stop {
    /// The parent seems to have changed since it was read. If it has not, this is the failure.
    Stale(Verdict),
    Failed(Verdict),
    /// The pass is no longer wanted, and writes nothing more. Another is queued.
    Interrupted,
}

impl Verdict {
    pub fn new(outlook: Outlook, reason: &str, message: impl Into<String>) -> Self {
        Self { outlook, reason: reason.into(), message: message.into() }
    }

    pub fn of_health(health: Health) -> Self {
        Self::new(
            if health.state == HealthState::Healthy { Outlook::Ready } else { Outlook::Unready },
            health.state.name(),
            health.message,
        )
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.outlook, Outlook::Failed | Outlook::Stalled)
    }
}

impl Stop {
    pub fn invalid_record(cause: String) -> Self {
        Self::Failed(Verdict::new(Outlook::Stalled, "InvalidRecord", cause))
    }
}

impl From<Refusal> for Verdict {
    fn from(refusal: Refusal) -> Self {
        Self::new(Outlook::Failed, refusal.reason, refusal.message)
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Failed(refusal.into())
    }
}

/// For requests about the parent.
impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        let (stop, reason): (fn(Verdict) -> Self, _) = match error.code() {
            404 | 409 => (Self::Stale, "Refused"),
            400 | 413 | 422 => (Self::Failed, "InvalidResult"),
            401 | 403 => (Self::Failed, "Forbidden"),
            _ => (Self::Failed, "ClusterUnavailable"),
        };
        stop(Verdict::new(Outlook::Failed, reason, format!("the parent cannot be written: {error}")))
    }
}

/// A plugin's reason, if it is one that a condition can hold.
pub fn reason_or<'a>(reason: &'a str, default: &'a str) -> &'a str {
    let fits = reason.len() <= 128
        && reason.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && reason.chars().all(|letter| letter.is_ascii_alphanumeric());
    if fits { reason } else { default }
}
