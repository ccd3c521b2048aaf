use serde::{Deserialize, Serialize};

use crate::object::is_default;

/// Another cluster. Its server needs a `clusters` grant and its Secret a `read` grant.
///
/// Credentials are references, so that the host can reconnect for clean-up. One that points at
/// nothing counts as not given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Cluster {
    /// The API server's URL, which the Secret must name too: in the kubeconfig, or under the key
    /// `server`. It may be left to the kubeconfig.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The Secret that the references below point into.
    pub secret: SecretName,
    /// A kubeconfig, whose current context is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubeconfig: Option<SecretValue>,
    /// A bearer token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<SecretValue>,
    /// For basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<SecretValue>,
    /// For basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretValue>,
    /// PEM certificates to trust.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<SecretValue>,
    /// PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_certificate: Option<SecretValue>,
    /// PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_key: Option<SecretValue>,
    /// A JSON object with `command`, `args`, `env` and `apiVersion`, run only if the host's flags allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exec: Option<SecretValue>,
    /// Whether to skip checking the server's certificate.
    #[serde(skip_serializing_if = "is_default")]
    pub insecure: bool,
    /// The name to expect in the server's certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
}

/// Names a Secret on the parent's cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretName {
    /// None for the parent's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

/// Points at a value in a Secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretValue {
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    base64: bool,
}

impl Cluster {
    /// A cluster whose credentials are in this Secret. Set the references next.
    pub fn new(secret: SecretName) -> Self {
        Self { secret, ..Self::default() }
    }
}

impl SecretValue {
    /// The value of this key.
    pub fn key(key: impl Into<String>) -> Self {
        Self { key: key.into(), ..Self::default() }
    }

    /// The key holds JSON, and the value is at this JSON pointer.
    pub fn at(self, pointer: impl Into<String>) -> Self {
        Self { pointer: Some(pointer.into()), ..self }
    }

    /// The value is base64, besides the Secret's own encoding.
    pub fn base64(self) -> Self {
        Self { base64: true, ..self }
    }
}
