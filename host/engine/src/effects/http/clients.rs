//! HTTP clients: one with the system's CAs, one for each Secret that an `httpTls` grant names, and a few for what requests trust.

use std::collections::HashMap;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, ClientBuilder, Identity};
use serde_json::Value;
use wasmop_model::{Object, json};
use wasmop_registry::Authorities;

const MOST_TRUSTING: usize = 32;

/// How a request wants its server's certificate checked.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Trust {
    pub ca: Option<String>,
    pub insecure: bool,
}

#[derive(Default)]
pub struct Clients {
    plain: OnceLock<Result<Client, String>>,
    /// By the Secret's namespace and name, with the hash of its content. A client has its own connections, so none
    /// that was opened with a certificate is used without it.
    of_secrets: Mutex<HashMap<String, (u64, Client)>>,
    trusting: Mutex<HashMap<Trust, Client>>,
}

impl Clients {
    pub fn plain(&self) -> Result<Client, String> {
        self.plain.get_or_init(|| builder().build().map_err(|error| error.to_string())).clone()
    }

    pub fn trusting(&self, trust: &Trust) -> Result<Client, String> {
        if let Some(client) = self.trusting.lock().get(trust) {
            return Ok(client.clone());
        }
        let damaged = "the request's ca has a damaged certificate";
        let builder = match trust.ca.as_deref().filter(|_| !trust.insecure) {
            None => builder().tls_danger_accept_invalid_certs(trust.insecure),
            Some(ca) => match Certificate::from_pem_bundle(ca.trim_start_matches('\u{feff}').as_bytes()) {
                Ok(certificates) if !certificates.is_empty() => {
                    let authorities = Authorities::from_pem(&[ca]).map_err(|_| damaged)?;
                    authorities.and_the_systems().secure(builder(), None).map_err(|_| damaged)?
                }
                _ => return Err("the request's ca has no PEM certificate".into()),
            },
        };
        let client = builder.build().map_err(|_| damaged)?;
        let mut clients = self.trusting.lock();
        if clients.len() >= MOST_TRUSTING {
            clients.clear();
        }
        clients.insert(trust.clone(), client.clone());
        Ok(client)
    }

    pub fn of_secret(&self, secret: &Object) -> Result<Client, String> {
        let key = format!("{}/{}", secret.namespace, secret.name);
        if let Some((_, client)) = self.of_secrets.lock().get(&key).filter(|(content, _)| *content == secret.content) {
            return Ok(client.clone());
        }
        let client = with_tls(&secret.value()["data"])?;
        self.of_secrets.lock().insert(key, (secret.content, client.clone()));
        Ok(client)
    }
}

fn builder() -> ClientBuilder {
    Client::builder().redirect(reqwest::redirect::Policy::none()).dns_resolver(wasmop_registry::guard::Resolver)
}

/// No error quotes the data.
fn with_tls(data: &Value) -> Result<Client, String> {
    let pem = |key: &str| {
        let bytes = BASE64_STANDARD.decode(json::text(&data[key])).ok()?;
        Some(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec()).filter(|pem| !pem.is_empty())
    };
    let certificates = |key: &str, pem: &[u8]| match Certificate::from_pem_bundle(pem) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(format!("has no PEM certificate in {key}")),
    };
    let (mut builder, ca, mut identity_pem) = (builder(), pem("ca.crt"), None::<Vec<u8>>);
    if let Some(ca) = &ca {
        certificates("ca.crt", ca)?;
    }
    match (pem("tls.crt"), pem("tls.key")) {
        (Some(certificate), Some(key)) => {
            certificates("tls.crt", &certificate)?;
            let identity = Identity::from_pem(identity_pem.insert([&certificate[..], b"\n", &key].concat()));
            builder = builder.identity(identity.map_err(|_| "has no unencrypted PEM key in tls.key")?);
        }
        (Some(_), None) => return Err("has tls.crt, but no tls.key".into()),
        (None, Some(_)) => return Err("has tls.key, but no tls.crt".into()),
        (None, None) if ca.is_none() => return Err("has neither ca.crt nor tls.crt and tls.key".into()),
        (None, None) => {}
    }
    let damaged =
        |cause: String| format!("has a damaged certificate, or a tls.key that is not that of tls.crt ({cause})");
    if let Some(ca) = ca {
        let authorities = Authorities::from_pem(&[ca]).map_err(damaged)?;
        builder = authorities.secure(builder, identity_pem.as_deref()).map_err(|error| damaged(error.to_string()))?;
    }
    builder.build().map_err(|error| damaged(anyhow::Error::new(error).root_cause().to_string()))
}
