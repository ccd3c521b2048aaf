//! Whatever stops an Application from being compared or synced.

use wasmop_sdk::{Error, ErrorKind};

use crate::api::ConditionType;

#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub condition: ConditionType,
    pub message: String,
    /// Whether it may pass with no change to anything that is watched.
    pub transient: bool,
}

impl Trouble {
    pub fn spec(message: impl Into<String>) -> Self {
        Self { condition: ConditionType::InvalidSpecError, message: message.into(), transient: false }
    }

    /// Something is wrong in what a source holds.
    pub fn content(message: impl Into<String>) -> Self {
        Self { condition: ConditionType::ComparisonError, ..Self::spec(message) }
    }

    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self { transient: error.kind != ErrorKind::Invalid, ..Self::content(error.message) }
    }
}
