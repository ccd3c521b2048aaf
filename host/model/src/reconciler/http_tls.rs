//! The grant that gives outgoing requests a CA and a client certificate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::artifact::NamespacedName;
use super::url_pattern::UrlPattern;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpTls {
    /// A URL glob that starts with https://.
    #[serde(deserialize_with = "https_only")]
    pub(super) url: UrlPattern,
    /// It has `ca.crt`, or `tls.crt` and `tls.key`, or all three. The plugin never sees it.
    pub secret: NamespacedName,
}

/// Any wider glob would also grant requests that are sent with no TLS at all.
fn https_only<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<UrlPattern, D::Error> {
    let text = String::deserialize(deserializer)?;
    if !text.to_lowercase().starts_with("https://") {
        return Err(serde::de::Error::custom(format!("`{text:.200}` must start with https://")));
    }
    text.try_into().map_err(serde::de::Error::custom)
}
