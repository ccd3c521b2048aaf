//! Why a cluster did not do what it was asked.

use wasmop_model::{interface, json};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Answered { code: u16, message: String },
    #[error("the cluster {server} is unreachable: {cause}")]
    Unreachable { server: String, cause: String },
}

impl ApiError {
    pub fn code(&self) -> u16 {
        match self {
            Self::Answered { code, .. } => *code,
            Self::Unreachable { .. } => 0,
        }
    }

    pub fn answered(code: u16, message: impl ToString) -> Self {
        Self::Answered { code, message: message.to_string() }
    }

    /// By how the API server says it, for the kinds that it serves itself and for CEL rules.
    pub fn is_about_immutability(&self) -> bool {
        let phrases = [
            "immutable",
            "may not change",
            "may not be changed",
            "cannot change",
            "updates to statefulset spec",
            "updates to parameters are forbidden",
        ];
        self.code() == 422 && phrases.iter().any(|phrase| self.to_string().contains(phrase))
    }
}

impl From<ApiError> for interface::Error {
    fn from(error: ApiError) -> Self {
        match error.code() {
            401 | 403 => Self::denied(error),
            404 => Self::not_found(error),
            400 | 405 | 413 | 422 => Self::invalid(error),
            _ => Self::unavailable(error),
        }
    }
}

pub(crate) fn parse(answer: &str) -> Result<serde_json::Value, ApiError> {
    serde_json::from_str(answer).map_err(|error| match json::shallow(answer) {
        Ok(_) => ApiError::answered(413, "an object in the cluster is nested deeper than the limit of 127; flatten it"),
        Err(_) => ApiError::answered(502, format!("the cluster's answer is not JSON: {error}")),
    })
}
