//! What a kubeconfig's context says about reaching its cluster.
//!
//! kube's own loader is not used. It reads the proxy variables otherwise than kubectl, and cannot be kept from them.

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{ExecAuthCluster, Kubeconfig, KubeconfigError};
use url::{Host, Url};
use wasmop_registry::Proxy;

/// Of the named context, or else the current one.
pub fn client_config(kubeconfig: Kubeconfig, context: Option<&str>) -> anyhow::Result<kube::Config> {
    load(kubeconfig, context, &|name| std::env::var(name).ok())
}

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

fn load(kubeconfig: Kubeconfig, context: Option<&str>, environment: Environment) -> anyhow::Result<kube::Config> {
    let name = context.or(kubeconfig.current_context.as_deref()).ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = kubeconfig.contexts.into_iter().find(|entry| entry.name == name).and_then(|entry| entry.context);
    let context = context.ok_or_else(|| KubeconfigError::LoadContext(name.into()))?;
    let cluster = kubeconfig.clusters.into_iter().find(|entry| entry.name == context.cluster);
    let cluster = cluster.and_then(|entry| entry.cluster);
    let cluster = cluster.ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?;
    let user = kubeconfig.auth_infos.into_iter().find(|entry| Some(&entry.name) == context.user.as_ref());
    let server = cluster.server.as_deref().ok_or(KubeconfigError::MissingClusterUrl)?;
    let with_ca = ExecAuthCluster::try_from(&cluster)?;

    let mut config = kube::Config::new(server.parse().map_err(KubeconfigError::ParseClusterUrl)?);
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.root_cert = with_ca.certificate_authority_data.as_deref().map(certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user.and_then(|entry| entry.auth_info).unwrap_or_default();
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(with_ca);
    }
    let proxy = match cluster.proxy_url.filter(|url| !url.is_empty()) {
        Some(url) => Some(Proxy::new(&url, "").map_err(|cause| anyhow!("proxy-url: {cause}"))?),
        None => proxy_for(server, environment)?,
    };
    config.proxy_url = proxy.map(|proxy| proxy.settings().0.parse()).transpose()?;
    Ok(config)
}

fn certificates(pem: &[u8]) -> anyhow::Result<Vec<Vec<u8>>> {
    let decode = |block: &str| {
        let (text, _) = block.split_once("-----END CERTIFICATE-----")?;
        BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
    };
    let pem = String::from_utf8_lossy(pem);
    let all: Option<_> = pem.split("-----BEGIN CERTIFICATE-----").skip(1).map(decode).collect();
    all.context("the certificate authority is not valid PEM")
}

/// By the rules of Go's `httpproxy`, which kubectl follows.
fn proxy_for(server: &str, environment: Environment) -> anyhow::Result<Option<Proxy>> {
    let variable = |name: &str| {
        [name, &name.to_lowercase()].into_iter().filter_map(environment).find(|value| !value.trim().is_empty())
    };
    let Ok(server) = Url::parse(server) else { return Ok(None) };
    let is_loopback = match server.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    };
    let name = if server.scheme() == "http" { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let Some(url) = variable(name).filter(|_| !is_loopback) else { return Ok(None) };
    let exceptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let proxy = Proxy::new(&url, &exceptions).map_err(|cause| anyhow!("{name}: {cause}"))?;
    Ok(proxy.serves(&server).then_some(proxy))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const PROXY: (&str, &str) = ("HTTPS_PROXY", "proxy.test:3128");

    fn loaded(cluster: &Value, variables: &[(&str, &str)]) -> anyhow::Result<kube::Config> {
        let kubeconfig = json!({
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "b", "user": {"exec": {"command": "login", "provideClusterInfo": true}}}],
            "contexts": [{"name": "c", "context": {"cluster": "a", "user": "b", "namespace": "team"}}],
            "current-context": "c",
        });
        let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into());
        load(serde_json::from_value(kubeconfig).unwrap(), None, &environment)
    }

    fn proxy(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        loaded(&json!({"server": server}), variables).unwrap().proxy_url.map(|url| url.to_string())
    }

    #[test]
    fn a_proxy_needs_no_scheme_and_serves_the_scheme_that_it_is_named_for() {
        assert_eq!(proxy("https://a.test", &[PROXY]).unwrap(), "http://proxy.test:3128/");
        assert_eq!(proxy("http://a.test", &[PROXY]), None);
        assert!(proxy("http://a.test", &[("HTTP_PROXY", ""), ("http_proxy", "proxy.test")]).is_some());
        let error = loaded(&json!({"server": "https://a.test"}), &[("HTTPS_PROXY", "ftp://me:hush@proxy.test")]);
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with("HTTPS_PROXY: ") && !error.contains("hush"), "{error}");
    }

    #[test]
    fn loopback_and_the_exceptions_are_reached_directly() {
        let variables = [PROXY, ("no_proxy", ",A.test,, 10.0.0.0/8,b.test:6443,1.2.3.4/99,")];
        for host in ["localhost:6443", "127.0.0.2", "[::1]:6443", "a.test", "api.a.test", "10.1.2.3", "b.test:6443"] {
            assert_eq!(proxy(&format!("https://{host}"), &variables), None, "{host}");
        }
        for host in ["nota.test", "b.test", "11.1.2.3", "localhost.test"] {
            assert!(proxy(&format!("https://{host}"), &variables).is_some(), "{host}");
        }
    }

    #[test]
    fn the_kubeconfigs_own_proxy_has_no_exceptions() {
        let cluster = json!({"server": "https://localhost", "proxy-url": "http://own.test"});
        assert_eq!(loaded(&cluster, &[PROXY, ("NO_PROXY", "*")]).unwrap().proxy_url.unwrap(), "http://own.test/");
    }

    #[test]
    fn the_context_gives_its_namespace_user_and_authorities() {
        let block = |text| format!("# A\r\n-----BEGIN CERTIFICATE-----\r\n{text}\r\n-----END CERTIFICATE-----\r\n");
        let with = |pem: String| {
            let ca = BASE64_STANDARD.encode(pem);
            loaded(&json!({"server": "https://a.test", "certificate-authority-data": ca, "tls-server-name": "b"}), &[])
        };
        let config = with(block("b2\r\n5l") + &block("dHdv")).unwrap();
        assert_eq!(config.root_cert.unwrap(), [b"one", b"two"]);
        assert_eq!((config.default_namespace.as_str(), config.tls_server_name.as_deref()), ("team", Some("b")));
        assert!(config.auth_info.exec.unwrap().cluster.is_some() && !config.accept_invalid_certs);
        assert!(with(block("?")).is_err());
    }
}
