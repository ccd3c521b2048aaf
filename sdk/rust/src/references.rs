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
    /// The URL of a proxy, which needs a `clusters` grant too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<SecretValue>,
}

/// A GitHub App. The host exchanges its key for a token, which it renews and the plugin never sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct GitHubApp {
    /// Its app ID or client ID.
    pub id: String,
    /// PEM, as PKCS#1 or PKCS#8.
    pub private_key: SecretValue,
    /// Without one, the installation of `owner` is looked up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installation_id: Option<String>,
    /// The user or organization that installed it. A source's default is the owner in its URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// `https://api.github.com` by default. It needs the same grant as the source or request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_url: Option<String>,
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

impl GitHubApp {
    /// The app with this ID and key. Set its installation or owner next.
    pub fn new(id: impl Into<String>, private_key: SecretValue) -> Self {
        Self { id: id.into(), private_key, ..Self::default() }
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
