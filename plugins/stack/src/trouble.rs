//! Why a Stack is stalled.

use wasmop_sdk::Error;

#[derive(Debug, PartialEq)]
pub enum Trouble {
    /// The spec, or something that it names, must change.
    Spec(String),
    Source(String),
    GitAuthentication(String),
    /// The host could not answer.
    Lookup(String),
}

impl Trouble {
    pub fn unsupported(field: &str) -> Self {
        Self::Spec(format!("{field} is not supported; remove it"))
    }

    pub fn message(&self) -> &str {
        let (Self::Spec(message) | Self::Source(message) | Self::GitAuthentication(message) | Self::Lookup(message)) =
            self;
        message
    }

    /// Of the condition, and of the Event.
    pub fn reasons(&self) -> (&'static str, &'static str) {
        match self {
            Self::Spec(_) => ("SpecInvalid", "StackConfigInvalid"),
            Self::Source(_) => ("SourceUnavailable", "StackInitializationFailure"),
            Self::GitAuthentication(_) => ("SourceUnavailable", "StackGitAuthenticationFailure"),
            Self::Lookup(_) => ("LookupFailed", "StackInitializationFailure"),
        }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Lookup(error.message)
    }
}
