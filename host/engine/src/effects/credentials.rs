//! Credentials are references into Secrets. The host follows them, under the `read` grant.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use url::Url;
use wasmop_cluster::{Connection, RemoteLogin};
use wasmop_model::Kind;
use wasmop_model::interface::Error;
use wasmop_model::interface::options::{self, Cluster, SecretName, SecretValue, SourceProxy};
use wasmop_model::reconciler::UrlUse;
use wasmop_registry::Proxy;
use wasmop_sources::GitHubApp;

use super::World;

pub struct Secret {
    pub name: String,
    pub object: Value,
}

impl Secret {
    /// The text that a reference points at, or the JSON text of what is no string.
    pub(super) fn text(&self, reference: &Option<SecretValue>) -> Result<Option<String>, Error> {
        let Some(reference) = reference else { return Ok(None) };
        let Some(stored) = self.object["data"][&reference.key].as_str() else { return Ok(None) };
        let wrong = |what| Error::invalid(format!("Secret {}: the key {} is not {what}", self.name, reference.key));
        let decode = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text.trim()).ok()?).ok();
        let mut text = decode(stored).ok_or_else(|| wrong("UTF-8 text"))?;
        if let Some(pointer) = &reference.pointer {
            let document: Value = serde_json::from_str(&text).map_err(|_| wrong("JSON"))?;
            text = match document.pointer(pointer) {
                None | Some(Value::Null) => return Ok(None),
                Some(Value::String(text)) => text.clone(),
                Some(other) => other.to_string(),
            };
        }
        if reference.base64 {
            text = decode(&text).ok_or_else(|| wrong("base64 where it should be"))?;
        }
        Ok(Some(text).filter(|text| !text.is_empty()))
    }
}

impl World {
    pub(super) async fn secret(&self, name: &SecretName) -> Result<Secret, Error> {
        let found = self
            .get_from(&self.capabilities.home, &Kind::new("v1", "Secret"), name.namespace.as_deref(), &name.name, false)
            .await?;
        let name =
            format!("{}/{}", name.namespace.as_deref().or(self.parent.own_namespace()).unwrap_or_default(), name.name);
        let object = found
            .ok_or_else(|| Error::not_found(format!("Secret {name}, which holds the credentials, does not exist")))?
            .value();
        Ok(Secret { name, object })
    }

    pub(super) async fn proxy(&self, given: &SourceProxy) -> Result<Option<Proxy>, Error> {
        let secret = self.secret(&given.secret).await?;
        let Some(url) = secret.text(&Some(given.url.clone()))? else { return Ok(None) };
        let proxy = Proxy::new(&url, given.no_proxy.as_deref().unwrap_or_default());
        proxy.map(Some).map_err(|cause| Error::invalid(format!("Secret {}: {cause}", secret.name)))
    }

    pub(super) fn github_app(&self, secret: &Secret, given: &options::GitHubApp) -> Result<GitHubApp, Error> {
        let unusable = |cause| Error::invalid(format!("Secret {}: {cause}", secret.name));
        let missing = || unusable(format!("it has no GitHub App's private key under {}", given.private_key.key));
        let key = secret.text(&Some(given.private_key.clone()))?.ok_or_else(missing)?;
        let app = GitHubApp::new(given, key).map_err(|cause| unusable(cause.into()))?;
        // These are often kept beside the key, and a message must be able to say what to grant.
        self.secrets.lock().spare(&app.describe());
        Ok(app)
    }

    /// A server may quote the token that it was sent.
    pub(super) fn mask_token(&self, token: &str) {
        self.secrets.lock().learn(&serde_json::json!({"kind": "Secret", "stringData": {"token": token}}));
    }

    /// The parent's cluster, or another under the `clusters` grant.
    pub async fn connect(&self, cluster: Option<&Cluster>) -> Result<Arc<Connection>, Error> {
        let Some(cluster) = cluster else { return Ok(self.capabilities.home.clone()) };
        let secret = self.secret(&cluster.secret).await?;
        let unusable = |cause| Error::invalid(format!("Secret {}: {cause}", secret.name));
        let login = login(cluster, &secret)?;
        let server = login.server().map_err(unusable)?;
        self.capabilities.permissions.check_url(UrlUse::Clusters, &server).map_err(Error::denied)?;
        if let Some(proxy) = &login.proxy {
            self.capabilities.permissions.check_url(UrlUse::Clusters, &proxy.address()).map_err(Error::denied)?;
        }
        self.check_cluster_trust(&server, cluster, &secret, login.has_ca())?;
        if let Some(other_clusters) = &self.other_clusters {
            return Ok(other_clusters(server.as_str().trim_end_matches('/')));
        }
        self.turn.turn_to_cluster(server.as_str()).await;
        let connection = self.capabilities.services.connections.remote(login).await.map_err(unusable)?;
        connection.cluster.on_recovery(&self.dependencies.listener);
        self.dependencies.hold(connection.clone());
        Ok(connection)
    }
}

pub fn login(cluster: &Cluster, secret: &Secret) -> Result<RemoteLogin, Error> {
    let unusable = |cause| Error::invalid(format!("Secret {}: {cause}", secret.name));
    let mut login = match (secret.text(&cluster.kubeconfig)?, &cluster.kubeconfig) {
        (Some(text), _) => RemoteLogin::from_kubeconfig(&text).map_err(unusable)?,
        (None, Some(reference)) if cluster.server.is_none() => {
            return Err(unusable(format!("it has no kubeconfig under the key {}", reference.key)));
        }
        _ => RemoteLogin::default(),
    };
    // The reference may come from a parent's record, which the parent's author can write.
    if let Some(server) = &cluster.server {
        let named = login.server().ok().map(String::from).or(secret.text(&Some(SecretValue::key("server")))?);
        let parsed = |text: &str| Url::parse(text.trim()).ok().map(|url| url.as_str().trim_end_matches('/').to_owned());
        if named.as_deref().and_then(parsed).is_none_or(|named| Some(named) != parsed(server)) {
            return Err(unusable("its credentials go only to the server in its kubeconfig or under its key `server`, and that is not the one asked for".into()));
        }
    }
    let texts = [
        ("server", cluster.server.clone()),
        ("tls-server-name", cluster.server_name.clone()),
        ("token", secret.text(&cluster.token)?.map(|token| token.trim().into())),
        ("username", secret.text(&cluster.username)?),
        ("password", secret.text(&cluster.password)?),
        ("certificate-authority-data", secret.text(&cluster.ca)?),
        ("client-certificate-data", secret.text(&cluster.client_certificate)?),
        ("client-key-data", secret.text(&cluster.client_key)?),
    ];
    texts.into_iter().filter_map(|(key, text)| Some((key, text?))).for_each(|(key, text)| login.set(key, text));
    if let Some(exec) = secret.text(&cluster.exec)? {
        login.set(
            "exec",
            serde_json::from_str::<Value>(&exec).map_err(|_| unusable("its exec entry is not JSON".into()))?,
        );
    }
    if let Some(url) = secret.text(&cluster.proxy)? {
        login.proxy = Some(Proxy::new(&url, "").map_err(|cause| unusable(cause.into()))?);
    }
    if cluster.insecure {
        login.set("insecure-skip-tls-verify", true);
    }
    Ok(login)
}
