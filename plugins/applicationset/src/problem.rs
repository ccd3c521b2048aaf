//! What stops a whole set, and the reason that its status gives.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmop_sdk::{Error, ErrorKind, Failure};

#[derive(Debug)]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
    /// Whether trying again may help, with nothing changed that the host watches.
    transient: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    NamespaceNotServed,
    InvalidSpec,
    Generation,
    Rendering,
    Validation,
    Create,
    Update,
    Delete,
    Held,
}

impl Reason {
    /// Argo CD's name, where it has one.
    pub fn name(self) -> &'static str {
        match self {
            Self::NamespaceNotServed => "NamespaceNotServed",
            Self::InvalidSpec => "InvalidSpec",
            Self::Generation => "ApplicationGenerationFromParamsError",
            Self::Rendering => "RenderTemplateParamsError",
            Self::Validation => "ApplicationValidationError",
            Self::Create => "CreateApplicationError",
            Self::Update => "UpdateApplicationError",
            Self::Delete => "DeleteApplicationError",
            Self::Held => "DeletionHeld",
        }
    }
}

impl Problem {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), transient: false }
    }

    pub fn generation(message: impl Into<String>) -> Self {
        Self::new(Reason::Generation, message)
    }

    /// Says where it arose.
    pub fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    pub fn during(self, reason: Reason) -> Self {
        Self { reason, ..self }
    }

    pub fn failure(&self) -> Failure {
        let failure = if self.transient { Failure::transient } else { Failure::permanent };
        failure(self.message.clone()).reason(self.reason.name())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self { transient: error.kind != ErrorKind::Invalid, ..Self::generation(error.message) }
    }
}

pub fn typed<T: DeserializeOwned>(reason: Reason, place: &str, value: Value) -> Result<T, Problem> {
    argo_settings::typed(place, value).map_err(|message| Problem::new(reason, message))
}
