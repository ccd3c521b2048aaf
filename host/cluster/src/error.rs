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

    /// An apply takes no list that repeats a key, although the kind may. Nothing else is wrong with the manifest.
    pub(crate) fn is_about_repeated_keys(&self) -> bool {
        let message = self.to_string();
        let mut faults = message.lines().filter(|line| !line.ends_with("errors:"));
        message.contains("failed to create typed") && faults.all(|fault| fault.contains("duplicate entries for key"))
    }

    /// An apply converts the object to each version that a field manager has used, and an old one may lack a new field.
    pub(crate) fn is_about_versions(&self) -> bool {
        let message = self.to_string();
        self.code() == 500
            && message.contains("failed to convert")
            && message.contains("field not declared in schema")
            && !message.contains("conversion webhook")
    }

    /// A value that fits the schema but not the kind, such as a malformed quantity.
    fn is_about_decoding(&self) -> bool {
        self.to_string().contains("to proper version: unable to convert unstructured object")
    }

    /// Any other write drops a null that a custom kind does not allow.
    pub(crate) fn is_about_nulls(&self) -> bool {
        self.code() == 422 && self.to_string().contains(r#"Invalid value: "null""#)
    }

    /// The manifest's fields may be invalid only beside the defaults, or beside what others wrote.
    pub(crate) fn is_about_merged_fields(&self) -> bool {
        let phrases = [
            "].name: Duplicate value",
            "].name: Required value",
            "may not be specified when",
            "may not specify more than 1",
            "may not have more than one field",
            "only allowed for updateStrategy",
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
            500 if error.is_about_decoding() => Self::invalid(error),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_field_that_an_old_version_lacks_is_about_versions() {
        let failure = |cause: &str| ApiError::answered(500, format!("failed to convert new object{cause}"));
        assert!(failure(": .spec.more: field not declared in schema").is_about_versions());
        for cause in ["connection refused", ".spec.more: field not declared in schema"] {
            let outage = failure(&format!(": conversion webhook for a.test/v2, Kind=A failed: {cause}"));
            assert!(!outage.is_about_versions());
            assert_eq!(interface::Error::from(outage).kind, interface::ErrorKind::Unavailable);
        }
        let malformed =
            failure(" (n/a; /v1, Kind=Pod) to proper version: unable to convert unstructured object to Pod");
        assert!(!malformed.is_about_versions());
        assert_eq!(interface::Error::from(malformed).kind, interface::ErrorKind::Invalid);
    }
}
