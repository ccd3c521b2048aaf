//! Who may use the server: the browser that was given the address, from the page itself.
//!
//! The session is a bearer token that the page keeps in its origin's storage. A cookie would be sent
//! to every port of the host.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{self, HeaderValue};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};
use wasmop_model::oci::sha256;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub struct Guard {
    /// The values of `Host` that mean this server.
    hosts: [String; 2],
    token: Mutex<String>,
    session: String,
}

fn secret() -> std::io::Result<String> {
    let bytes = generate::<[u8; 32]>(&SystemRandom::new()).map_err(|_| std::io::Error::other("no random numbers"))?;
    Ok(hex::encode(bytes.expose()))
}

/// By their hashes, so that the time taken tells nothing of the secret.
fn same(given: &str, secret: &str) -> bool {
    sha256(given.as_bytes()) == sha256(secret.as_bytes())
}

impl Guard {
    pub fn new(address: SocketAddr) -> std::io::Result<Self> {
        // A browser leaves out the default port.
        let hosts = [address.to_string(), format!("localhost:{}", address.port())];
        let hosts = hosts.map(|host| host.strip_suffix(":80").unwrap_or(&host).to_owned());
        Ok(Self { hosts, token: Mutex::new(secret()?), session: secret()? })
    }

    /// The token is in the fragment, which a browser sends nowhere.
    pub fn url(&self) -> String {
        format!("http://{}/#token={}", self.hosts[0], self.token.lock())
    }

    /// Gives the session for the token, which is then replaced.
    pub(super) fn exchange(&self, given: &str) -> Option<String> {
        let mut token = self.token.lock();
        if !same(given, &token) {
            return None;
        }
        *token = secret().ok()?;
        Some(self.session.clone())
    }

    fn refusal(&self, path: &str, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
        let text = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let host = text(header::HOST).unwrap_or_default();
        let session = text(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        if !self.hosts.iter().any(|own| own == host) {
            Some((StatusCode::FORBIDDEN, "wasmop ui answers only at the address that it printed"))
        } else if text(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            Some((StatusCode::FORBIDDEN, "wasmop ui answers only its own page"))
        } else if path.starts_with("/api/") && !session.is_some_and(|given| same(given, &self.session)) {
            Some((StatusCode::UNAUTHORIZED, "open the last address that wasmop ui printed"))
        } else {
            None
        }
    }
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let refusal = guard.refusal(request.uri().path(), request.headers());
    let mut response = match refusal {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
