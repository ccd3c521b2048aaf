//! How a pass went, in the words of a `Ready` condition.

use serde_json::Value;

use crate::interface::{Error, ErrorKind, Health, HealthState};
use crate::json;
use crate::masking::Secrets;
use crate::message::shortened;

const CONDITION_BYTES: usize = 4000;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub state: State,
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Ready,
    /// Nothing is wrong with the pass; the parent is not there yet.
    NotReady,
    /// Retried with backoff.
    Failed,
    /// Failed, and waits for a change.
    Stalled,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Health(HealthState),
    /// The plugin failed, and chose this word. It is only ever shown, so it cannot pose as one of the others.
    Plugin(String),
    PluginCrashed,
    PluginUnavailable,
    LimitExceeded,
    InvalidResult,
    InvalidRecord,
    Forbidden,
    Refused,
    ClusterUnavailable,
    Disputed,
    Paused,
    Deleting,
    NotSelected,
    ReconcilerRemoved,
}

/// Why a pass ends early.
#[derive(Debug)]
pub enum Stop {
    /// The parent seems to have changed since it was read. If it has not, this is the failure.
    Conflict(Verdict),
    Failed(Verdict),
    /// The pass is no longer wanted, and writes nothing more. Another is queued.
    Interrupted,
}

impl Reason {
    pub const PLUGIN_FAILED: &str = "PluginFailed";

    pub fn name(&self) -> &str {
        match self {
            Self::Health(state) => state.name(),
            Self::Plugin(word) => word,
            Self::PluginCrashed => "PluginCrashed",
            Self::PluginUnavailable => "PluginUnavailable",
            Self::LimitExceeded => "LimitExceeded",
            Self::InvalidResult => "InvalidResult",
            Self::InvalidRecord => "InvalidRecord",
            Self::Forbidden => "Forbidden",
            Self::Refused => "Refused",
            Self::ClusterUnavailable => "ClusterUnavailable",
            Self::Disputed => "Disputed",
            Self::Paused => "Paused",
            Self::Deleting => "Deleting",
            Self::NotSelected => "NotSelected",
            Self::ReconcilerRemoved => "ReconcilerRemoved",
        }
    }
}

impl Verdict {
    pub fn new(state: State, reason: Reason, message: impl Into<String>) -> Self {
        Self { state, reason, message: message.into() }
    }

    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(State::Failed, reason, message)
    }

    pub fn invalid(message: String) -> Self {
        Self::failed(Reason::InvalidResult, message)
    }

    pub fn exceeded(message: String) -> Self {
        Self::failed(Reason::LimitExceeded, message)
    }

    pub fn forbidden(message: String) -> Self {
        Self::failed(Reason::Forbidden, message)
    }

    pub fn invalid_record(message: String) -> Self {
        Self::new(State::Stalled, Reason::InvalidRecord, message)
    }

    pub fn of_health(health: Health) -> Self {
        let state = if health.state == HealthState::Healthy { State::Ready } else { State::NotReady };
        Self::new(state, Reason::Health(health.state), health.message)
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.state, State::Failed | State::Stalled)
    }

    /// Whether a condition tells of this failure. The kind may have none, or its plugin may have failed to write it.
    pub fn is_shown_on(&self, parent: &Value) -> bool {
        json::items(&parent["status"]["conditions"]).iter().any(|condition| {
            let is_trouble = match json::text(&condition["type"]) {
                "Ready" => condition["status"] == "False",
                other => other.ends_with("Error") && condition["status"] != "False",
            };
            is_trouble && json::text(&condition["message"]).contains(&self.message)
        })
    }

    /// For a parent that is being deleted, and so is never ready.
    pub fn while_deleting(self) -> Self {
        match self.state {
            State::Ready if self.message.is_empty() => {
                Self::new(State::NotReady, Reason::Deleting, "the plugin is finalizing")
            }
            State::Ready | State::NotReady => Self::new(State::NotReady, Reason::Deleting, self.message),
            State::Failed | State::Stalled => self,
        }
    }

    /// Masked, and short enough for a condition.
    pub fn presentable(self, secrets: &Secrets) -> Self {
        let reason = match self.reason {
            Reason::Plugin(word) => Reason::Plugin(secrets.mask(&word)),
            ours => ours,
        };
        Self { reason, message: shortened(&secrets.mask(&self.message), CONDITION_BYTES), ..self }
    }
}

/// For a read that the pass itself needs.
impl From<Error> for Verdict {
    fn from(error: Error) -> Self {
        let reason = if error.kind == ErrorKind::Denied { Reason::Forbidden } else { Reason::ClusterUnavailable };
        Self::failed(reason, error.message)
    }
}

impl From<Verdict> for Stop {
    fn from(verdict: Verdict) -> Self {
        Self::Failed(verdict)
    }
}

/// A plugin's reason, if it is one that a condition can hold.
pub fn reason_or<'a>(reason: &'a str, default: &'a str) -> &'a str {
    let fits = reason.len() <= 128
        && reason.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && reason.chars().all(|letter| letter.is_ascii_alphanumeric());
    if fits { reason } else { default }
}
