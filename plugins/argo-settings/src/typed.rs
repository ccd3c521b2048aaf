//! Reading a user's JSON into a type.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads the value that is at `place`, or names the field that does not fit.
pub fn typed<T: DeserializeOwned>(place: &str, value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().to_string().as_str() {
        "." => format!("{place}: {}", error.inner()),
        path => format!("{place}.{path}: {}", error.inner()),
    })
}
