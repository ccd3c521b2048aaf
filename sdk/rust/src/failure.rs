use std::fmt;

use serde::{Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Error, ErrorKind, Event, ToolError};

/// The result of a plugin's function.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A call that failed. The host reports it on the parent, and writes and prunes no child.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// The cause and its remedy.
    pub message: String,
    /// Whether to wait for a change instead of retrying.
    pub permanent: bool,
    /// The reason of the condition and the Event, in UpperCamelCase.
    pub reason: Option<String>,
    /// A status to write all the same.
    pub status: Option<Box<Value>>,
    /// Events besides the failure's own.
    pub events: Vec<Event>,
    /// As [`Response::memo`](crate::Response::memo).
    pub memo: Option<Box<str>>,
}

impl Failure {
    /// A failure that is retried with backoff.
    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), permanent: false, reason: None, status: None, events: Vec::new(), memo: None }
    }

    /// A failure that waits for the parent, or something the call read, to change.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { permanent: true, ..Self::transient(message) }
    }

    /// Sets the reason of the condition and the Event.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    /// Writes this status all the same.
    pub fn status(self, status: impl Serialize) -> Self {
        Self { status: Some(Box::new(json!(status))), ..self }
    }

    /// Adds an Event.
    pub fn event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }
}

/// Reads a user's value, or fails permanently with the path of the field that is wrong.
pub(crate) fn typed<'de, T: DeserializeOwned>(root: &str, value: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().to_string();
        let field = if path == "." { root.to_owned() } else { format!("{root}.{path}") };
        Failure::permanent(format!("{field}: {}", error.inner()))
    })
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::Denied => Self::transient(error.message).reason("Forbidden"),
            ErrorKind::Invalid => Self::permanent(error.message),
            ErrorKind::NotFound | ErrorKind::Unavailable => Self::transient(error.message),
        }
    }
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        match error {
            ToolError::Failed(message) => Self::permanent(message),
            ToolError::Needs(urls) => Self::permanent(format!("the tool needs {}", urls.join(", "))),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::transient(error.to_string())
    }
}
