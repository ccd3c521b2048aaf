//! Why a template or a YAML file could not be used.

use std::fmt;

use minijinja::ErrorKind;

pub type Result<T> = std::result::Result<T, Error>;

/// The message names variables, filters and files but not values, which may be secret.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub message: String,
    /// The line, from 1, in the text that was given to `yaml::load` or to a check.
    pub line: Option<usize>,
    /// Whether the cause is a variable or key that does not exist.
    pub undefined: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Error { message: message.into(), line: None, undefined: false }
    }

    pub(crate) fn at(self, line: usize) -> Self {
        Error { line: Some(line), ..self }
    }

    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        Error { message: format!("{place}: {}", self.message), ..self }
    }
}

/// Returns an error with a formatted message.
macro_rules! fail {
    ($($message:tt)*) => { return Err($crate::error::Error::new(format!($($message)*))) };
}
pub(crate) use fail;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for minijinja::Error {
    fn from(error: Error) -> Self {
        let kind = if error.undefined { ErrorKind::UndefinedError } else { ErrorKind::InvalidOperation };
        minijinja::Error::new(kind, error.message)
    }
}

impl From<&minijinja::Error> for Error {
    fn from(error: &minijinja::Error) -> Self {
        let message = match (error.kind(), error.detail()) {
            (ErrorKind::SyntaxError, Some(detail)) => format!("syntax error: {detail}"),
            (_, Some(detail)) => detail.to_owned(),
            (kind, None) => kind.to_string(),
        };
        Error { message, line: error.line(), undefined: error.kind() == ErrorKind::UndefinedError }
    }
}

impl From<minijinja::Error> for Error {
    fn from(error: minijinja::Error) -> Self {
        Error::from(&error)
    }
}
