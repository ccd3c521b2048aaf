//! How the API server reaches this installation's webhooks, and whom it is to trust there.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Weak;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use url::Url;
use wasmop_engine::conversion::Converter;
use wasmop_model::json;
use wasmop_model::rbac::webhooks_name;

use crate::source::Source;

/// `https://HOST:PORT`.
#[derive(Clone)]
pub struct WebhookUrl(Url);

/// PEM certificates, or why there are none. None until the first attempt to get them has ended.
pub(crate) type CaBundle = Option<Result<String, String>>;

pub struct WebhookEndpoint {
    /// None where the Service is used.
    pub(crate) url: Option<WebhookUrl>,
    pub(crate) namespace: String,
    /// Of the Service, and of the certificate's Secret.
    pub(crate) name: String,
    /// Tells this installation's webhook configurations from those of another host with a Reconciler of the same name.
    pub(crate) owner: String,
    pub(crate) ca_bundle: watch::Sender<CaBundle>,
    /// By Reconciler, what converts a kind that it no longer names, while its supervisor lets that kind go.
    pub(crate) leaving: Mutex<HashMap<String, Weak<Converter>>>,
}

impl FromStr for WebhookUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_bare = |url: &Url| url.scheme() == "https" && url.as_str() == format!("{}/", origin(url));
        Url::parse(text).ok().filter(is_bare).map(Self).ok_or("write https://HOST:PORT, with no path, login or query")
    }
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl WebhookEndpoint {
    /// `namespace` is the host's, and `lease` the installation's name.
    pub fn new(url: Option<WebhookUrl>, namespace: &str, lease: &str, source: &Source) -> Self {
        Self {
            url,
            namespace: namespace.into(),
            name: webhooks_name(lease),
            owner: source.config_id().map_or_else(|| json::short_hash(lease), Into::into),
            ca_bundle: watch::Sender::default(),
            leaving: Mutex::default(),
        }
    }

    /// The name that the API server expects in the certificate.
    pub(crate) fn server_name(&self) -> String {
        match &self.url {
            Some(WebhookUrl(url)) => url.host_str().unwrap_or_default().trim_matches(['[', ']']).into(),
            None => format!("{}.{}.svc", self.name, self.namespace),
        }
    }

    /// For the route `/WEBHOOK/RECONCILER`, with the current CA bundle. `ca_bundle` tells when that changes.
    pub(crate) async fn client_config(&self, webhook: &str, reconciler: &str) -> Result<Value, String> {
        let bundle = self.ca_bundle.subscribe().wait_for(Option::is_some).await.ok().and_then(|bundle| bundle.clone());
        let bundle = BASE64_STANDARD.encode(bundle.transpose()?.unwrap_or_default());
        let path = format!("/{webhook}/{reconciler}");
        Ok(match &self.url {
            Some(WebhookUrl(url)) => json!({"url": origin(url) + &path, "caBundle": bundle}),
            None => {
                let service = json!({"namespace": self.namespace, "name": self.name, "port": 443, "path": path});
                json!({"service": service, "caBundle": bundle})
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_an_https_origin_and_nothing_more() {
        for text in ["https://127.0.0.1:9443", "https://[::1]:9443/", "https://a.test"] {
            assert!(text.parse::<WebhookUrl>().is_ok(), "{text}");
        }
        for text in ["", "a.test:9443", "http://a.test", "https://a.test/x", "https://u:p@a.test", "https://a.test?x"] {
            assert!(text.parse::<WebhookUrl>().is_err(), "{text}");
        }
    }
}
