//! Who may weaken the check of a server's identity: the Reconciler's `insecure` grant, or the people who wrote the
//! Secrets and ConfigMaps that the call has read. Never the plugin by itself, nor a parent through it.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use url::Url;
use wasmop_cluster::Connection;
use wasmop_model::interface::Error;
use wasmop_model::interface::options::{Cluster, SourceOptions};
use wasmop_model::reconciler::{UrlUse, without_secrets};
use wasmop_model::{Kind, Object, json};

use super::{Secret, World};

/// In lower case, with no dashes.
const WAIVERS: [&str; 4] = ["insecure", "insecureskipverify", "insecureskiptlsverify", "insecureignorehostkey"];

impl World {
    pub(super) fn note_settings(&self, connection: &Connection, kind: &Kind, objects: &[Arc<Object>]) {
        if !connection.is_remote() && (kind.is_secret() || *kind == Kind::new("v1", "ConfigMap")) {
            let settings = &mut self.call.lock().settings;
            settings.extend(
                objects
                    .iter()
                    .map(|object| (format!("{}/{}/{}", object.namespace, kind.kind, object.name), object.clone())),
            );
        }
    }

    /// `login` is the Secret with the source's credentials.
    pub(super) fn check_source_trust(
        &self,
        url: &Url,
        options: &SourceOptions,
        login: Option<&Secret>,
    ) -> Result<(), Error> {
        if self.capabilities.permissions.check_url(UrlUse::Insecure, url).is_ok() {
            return Ok(());
        }
        let settings: Vec<_> = self.call.lock().settings.values().cloned().collect();
        let settings = || settings.iter().map(|object| object.value());
        let is_waived = || {
            let is_for_any_url = |secret: &Value| text_at(secret, "url").is_none();
            login.is_some_and(|login| is_for_any_url(&login.object) && waives(&login.object))
                || settings().any(|secret| is_about(&secret, url) && waives(&secret))
        };
        if options.insecure && !is_waived() {
            let remedy = "set the key `insecure` to true in the Secret with its credentials";
            return Err(refusal("skip the check of the certificate or host key of", url, remedy));
        }
        let is_given = |ca: &str| settings().any(|object| texts(&object).any(|text| text.contains(ca)));
        if options.ca.as_deref().is_some_and(|ca| !ca.trim().is_empty() && !is_given(ca.trim())) {
            let remedy = "keep the CA in a Secret or ConfigMap that the plugin reads";
            return Err(refusal("add a CA of its own for", url, remedy));
        }
        Ok(())
    }

    /// With no CA of the cluster's own, any name to expect would admit whoever has a public certificate for it.
    pub(super) fn check_cluster_trust(
        &self,
        server: &Url,
        cluster: &Cluster,
        secret: &Secret,
        has_ca: bool,
    ) -> Result<(), Error> {
        let is_named = |name: &String| {
            server.host_str() == Some(name) || texts(&secret.object).any(|text| text.contains(name.as_str()))
        };
        let what = match &cluster.server_name {
            _ if cluster.insecure => "skip the check of the certificate of",
            Some(name) if !has_ca && !is_named(name) => "expect another name in the certificate of",
            _ => return Ok(()),
        };
        if waives(&secret.object) || self.capabilities.permissions.check_url(UrlUse::Insecure, server).is_ok() {
            return Ok(());
        }
        let remedy = format!("put the cluster's CA in Secret {}, or set its key `insecure` to true", secret.name);
        Err(refusal(what, server, &remedy))
    }
}

fn refusal(what: &str, url: &Url, remedy: &str) -> Error {
    let url = without_secrets(url);
    Error::denied(format!(
        "the plugin may not {what} {url}; to allow it, {remedy}, or add to the Reconciler's spec.permissions.insecure: \"{url}\""
    ))
}

fn text_at(object: &Value, key: &str) -> Option<String> {
    let text = object["data"][key].as_str()?;
    match object["kind"] == "Secret" {
        true => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok(),
        false => Some(text.into()),
    }
}

fn texts(object: &Value) -> impl Iterator<Item = String> {
    json::fields(&object["data"]).filter_map(|(key, _)| text_at(object, key))
}

/// Whether a Secret says so: by a key, or by a field in a JSON object under one.
fn waives(secret: &Value) -> bool {
    let says_so = |(key, _): (&String, _)| {
        let text = text_at(secret, key).unwrap_or_default();
        is_waiver(key, &json::parse(&text).unwrap_or_else(|_| text.into()))
    };
    secret["kind"] == "Secret" && json::fields(&secret["data"]).any(says_so)
}

fn is_waiver(key: &str, value: &Value) -> bool {
    let is_true = *value == true || *value == 1 || matches!(&*json::text(value).trim().to_lowercase(), "true" | "t");
    is_true && WAIVERS.contains(&&*key.to_lowercase().replace(['-', '_'], ""))
        || json::fields(value).any(|(key, value)| is_waiver(key, value))
}

/// Whether its key `url` has the same host. It may be written `user@host:path`, or with no scheme.
fn is_about(secret: &Value, url: &Url) -> bool {
    let text = text_at(secret, "url").unwrap_or_default().trim().to_lowercase();
    let rest = text.split_once("://").map_or(&*text, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or_default().rsplit('@').next().unwrap_or_default();
    let after_host = url.host_str().and_then(|host| authority.strip_prefix(host));
    after_host.is_some_and(|after| after.is_empty() || after.starts_with(':'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(key: &str, value: &str) -> Value {
        json!({"kind": "Secret", "data": {key: BASE64_STANDARD.encode(value)}})
    }

    #[test]
    fn only_a_secret_that_says_yes_waives_the_check() {
        for (key, value, expected) in [
            ("insecure", "true\n", true),
            ("insecure", "True", true),
            ("insecureIgnoreHostKey", "1", true),
            ("config", r#"{"tlsClientConfig": {"insecure": true}}"#, true),
            ("config", r#"{"tlsClientConfig": {"insecure": false}, "other": true}"#, false),
            ("insecure", "false", false),
            ("insecure", "", false),
            ("insecureOCIForceHttp", "true", false),
            ("password", "insecure", false),
        ] {
            assert_eq!(waives(&secret(key, value)), expected, "{key}: {value}");
        }
        assert!(!waives(&json!({"kind": "ConfigMap", "data": {"insecure": "true"}})));
    }

    #[test]
    fn a_secret_is_about_the_host_of_its_url_however_that_is_written() {
        let is_ours = |text| is_about(&secret("url", text), &"ssh://git@git.test:2222/a.git".parse().unwrap());
        assert!(
            ["https://Git.test/b", "git@git.test:a.git", "git.test/charts", "ssh://git.test:22"].map(is_ours)
                == [true; 4]
        );
        assert!(
            ["", "https://git.test.other/a", "https://git.test@other/a", "other/git.test"].map(is_ours) == [false; 4]
        );
    }
}
