//! Where a generator asks, and with which token. A set's author chooses both, so a Secret that is
//! meant for something else is refused.

use argo_settings::Settings;
use serde::{Deserialize, Serialize};
use wasmop_sdk::Context;
use wasmop_sdk::k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::client::Endpoint;
use crate::controller::Controller;
use crate::problem::Problem;

const TYPE_LABEL: &str = "argocd.argoproj.io/secret-type";
const FOR_GENERATORS: &str = "scm-creds";
const ARGO_CD_SECRETS: [&str; 4] =
    ["argocd-secret", "argocd-initial-admin-secret", "argocd-notifications-secret", "argocd-redis"];

/// The fields that every provider has.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Access {
    pub api: String,
    token_ref: Option<TokenRef>,
    pub app_secret_name: String,
    ca_ref: Option<CaRef>,
    insecure: bool,
}

/// What is read to log in.
#[derive(Clone, Copy)]
pub struct Logins<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings<'a>,
    pub controller: &'a Controller,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CaRef {
    config_map_name: String,
    key: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TokenRef {
    secret_name: String,
    key: String,
}

impl Access {
    /// `url` is the root of the provider's API.
    pub(super) fn endpoint(&self, url: String, logins: Logins) -> Result<Endpoint, Problem> {
        let Logins { context, controller, .. } = logins;
        controller.check_provider(&self.api)?;
        if !(url.starts_with("https://") || url.starts_with("http://")) || url.contains(['@', '?', '#', '\\']) {
            return Err(Problem::generation("api: give an http:// or https:// URL with no login or query"));
        }
        let token = self.token_ref.as_ref().filter(|_| self.app_secret_name.is_empty());
        let token = token.map(|reference| reference.read(&url, controller, context));
        let token = token.transpose().map_err(|problem| problem.at("tokenRef"))?.unwrap_or_default();
        let ca = self.ca_ref.as_ref().map(|reference| reference.read(context)).transpose();
        let ca = ca.map_err(|problem| problem.at("caRef"))?;
        Ok(Endpoint { url, token, ca, insecure: self.insecure, ..Endpoint::default() })
    }
}

impl CaRef {
    fn read(&self, context: &Context) -> Result<String, Problem> {
        let Self { config_map_name: name, key } = self;
        let found = context.cluster().get::<ConfigMap>(name)?.and_then(|found| found.data?.remove(key));
        found.ok_or_else(|| {
            Problem::generation(format!("there is no ConfigMap {name} with the key {key} beside the set"))
        })
    }
}

impl TokenRef {
    fn read(&self, url: &str, controller: &Controller, context: &Context) -> Result<String, Problem> {
        let name = &self.secret_name;
        let secret = context.cluster().get::<Secret>(name)?;
        let secret = secret.ok_or_else(|| Problem::generation(format!("there is no Secret {name} beside the set")))?;
        let label = secret.metadata.labels.as_ref().and_then(|labels| labels.get(TYPE_LABEL)).map(String::as_str);
        let is_for_something_else = label == Some("cluster")
            || ARGO_CD_SECRETS.contains(&name.as_str())
            || !matches!(secret.type_.as_deref(), None | Some("Opaque" | "kubernetes.io/basic-auth"));
        if label != Some(FOR_GENERATORS) && (is_for_something_else || controller.has_strict_tokens()) {
            return Err(Problem::generation(format!(
                "the Secret {name} is not for generators; use one labelled {TYPE_LABEL}={FOR_GENERATORS}"
            )));
        }
        if label.is_some() {
            check_address(&secret, url)?;
        }
        secret_value(&secret, &self.key)
    }
}

/// Trimmed, since a value made from a file ends in a line break.
pub fn secret_value(secret: &Secret, key: &str) -> Result<String, Problem> {
    let value = secret.data.as_ref().and_then(|data| str::from_utf8(&data.get(key)?.0).ok());
    value.map(str::trim).filter(|value| !value.is_empty()).map(Into::into).ok_or_else(|| {
        let name = secret.metadata.name.as_deref().unwrap_or_default();
        Problem::generation(format!("the Secret {name} has no text in the key {key}"))
    })
}

/// A Secret for repositories is good for the API of their server, which GitHub has at `api.HOST`.
pub(super) fn check_address(secret: &Secret, api: &str) -> Result<(), Problem> {
    let Ok(own) = secret_value(secret, "url").map(|url| url.to_lowercase()) else { return Ok(()) };
    let (scheme, rest) = own.split_once("://").unwrap_or(("ssh", &own));
    let authority = rest.split('/').next().and_then(|authority| authority.rsplit('@').next()).unwrap_or_default();
    let (scheme, host) = match scheme {
        "http" | "https" => (scheme, authority),
        _ => ("https", authority.split(':').next().unwrap_or_default()),
    };
    if ["", "api."].iter().any(|prefix| api.to_lowercase().starts_with(&format!("{scheme}://{prefix}{host}/"))) {
        return Ok(());
    }
    let name = secret.metadata.name.as_deref().unwrap_or_default();
    Err(Problem::generation(format!(
        "the Secret {name} is for {scheme}://{host}, so it is not sent to {api}; use one whose url names that server"
    )))
}
