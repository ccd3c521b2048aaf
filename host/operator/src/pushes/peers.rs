//! Passing a push on. A Service gives it to any one Pod, which may be a standby or serve another shard.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use futures::future::join_all;
use ring::hmac::{self, Key};
use serde_json::json;

use super::delivery::{ANY_REPOSITORY, GITHUB_EVENT, GITHUB_SIGNATURE};

/// A push that has it is not passed on again.
pub const RELAYED_BY: &str = "wasmop-relayed-by";
const RELAY_TIME: Duration = Duration::from_secs(5);

pub struct Peers {
    /// By which a process knows its own push, since it is among the addresses.
    pub own_id: String,
    names: Vec<String>,
    path: &'static str,
    client: reqwest::Client,
}

impl Peers {
    pub fn new(names: Vec<String>, path: &'static str) -> reqwest::Result<Self> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(RELAY_TIME);
        let client = client.redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { own_id: fastrand::u64(..).to_string(), names, path, client })
    }

    /// It is signed as GitHub signs, so the secret does not cross the network.
    pub async fn relay(&self, repository: Option<String>, secret: &Key) {
        let body = json!({"repository": {"html_url": repository.as_deref().unwrap_or(ANY_REPOSITORY)}}).to_string();
        let signature = format!("sha256={}", hex::encode(hmac::sign(secret, body.as_bytes())));
        join_all(self.addresses().await.into_iter().map(|peer| self.send(peer, &body, &signature))).await;
    }

    async fn addresses(&self) -> BTreeSet<SocketAddr> {
        let mut addresses = BTreeSet::new();
        for name in &self.names {
            match tokio::net::lookup_host(name).await {
                Ok(found) => addresses.extend(found),
                Err(cause) => tracing::warn!(peer = name, %cause, "push not passed on"),
            }
        }
        addresses
    }

    async fn send(&self, peer: SocketAddr, body: &str, signature: &str) {
        let request = self.client.post(format!("http://{peer}{}", self.path)).header(RELAYED_BY, &self.own_id);
        let request = request.header(GITHUB_EVENT, "push").header(GITHUB_SIGNATURE, signature).body(body.to_owned());
        if let Err(cause) = request.send().await.and_then(reqwest::Response::error_for_status) {
            tracing::warn!(%peer, %cause, "push not passed on");
        }
    }
}
