use std::time::Duration;

use reqwest::redirect::Policy;
use url::{Host, Url};
use wasmop_model::oci::DOCKER_HUB;

use crate::{Authorities, Error, Proxy, Reference, guard};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// How registries are reached.
///
/// A registry named in `plain_http` gets plain HTTP. So does a loopback registry, unless there are
/// `extra_roots_pem`. Every other one needs TLS: no failure leads to a second try without it.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Registries that speak plain HTTP, as `HOST:PORT`, or `HOST` for every port.
    pub plain_http: Vec<String>,
    /// PEM bundles of certificate authorities to trust beside the system's.
    pub extra_roots_pem: Vec<Vec<u8>>,
    /// For registries that a plugin names: neither their names nor their answers may lead to a [guarded](crate::guard)
    /// address.
    pub is_guarded: bool,
    /// In place of the one that the environment names.
    pub proxy: Option<Proxy>,
}

impl Settings {
    /// Refuses unusable roots now, rather than at the first pull.
    pub fn check(&self) -> Result<(), Error> {
        self.extra_roots()?;
        Ok(())
    }

    /// `SCHEME://HOST[:PORT]` of the registry's API.
    pub(crate) fn origin(&self, reference: &Reference) -> String {
        let scheme = if self.is_plain(reference) { "http" } else { "https" };
        match reference.registry() {
            DOCKER_HUB => format!("{scheme}://registry-1.docker.io"),
            registry => format!("{scheme}://{registry}"),
        }
    }

    /// Reads the system's roots, so it blocks.
    pub(crate) fn client(&self, reference: &Reference) -> Result<reqwest::Client, Error> {
        let tls = self.extra_roots()?.and_the_systems().config(None).map_err(unusable)?;
        let mut client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(concat!("wasmop/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            // Also holds for redirects, token services and upload locations.
            .https_only(!self.is_plain(reference));
        if self.is_guarded {
            let (settings, origin) = (self.clone(), self.origin(reference));
            let redirects = Policy::custom(move |attempt| match settings.check_target(&origin, attempt.url()) {
                Ok(()) => Policy::default().redirect(attempt),
                Err(cause) => attempt.error(cause),
            });
            client = client.dns_resolver(guard::Resolver).redirect(redirects);
        }
        if let Some(proxy) = &self.proxy {
            client = client.proxy(proxy.for_client());
        } else if is_loopback(reference) {
            client = client.no_proxy();
        }
        client.build().map_err(unusable)
    }

    /// For a URL that the registry at `origin` gave: a redirect, a token service or a further page.
    pub(crate) fn check_target(&self, origin: &str, target: &Url) -> Result<(), &'static str> {
        let is_its_own = Url::parse(origin).is_ok_and(|origin| origin.origin() == target.origin());
        match self.is_guarded && wasmop_model::guard::is_guarded_url(target) && !is_its_own {
            true => Err("it points to a link-local or metadata address"),
            false => Ok(()),
        }
    }

    fn is_plain(&self, reference: &Reference) -> bool {
        let host = reference.host().map(|host| host.to_string()).unwrap_or_default();
        let named = self
            .plain_http
            .iter()
            .any(|name| name.eq_ignore_ascii_case(reference.registry()) || name.eq_ignore_ascii_case(&host));
        named || (is_loopback(reference) && self.extra_roots_pem.is_empty())
    }

    fn extra_roots(&self) -> Result<Authorities, Error> {
        Authorities::from_pem(&self.extra_roots_pem).map_err(unusable)
    }
}

fn unusable(cause: impl ToString) -> Error {
    Error::Roots { cause: cause.to_string() }
}

fn is_loopback(reference: &Reference) -> bool {
    reference.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn origin(settings: &Settings, registry: &str) -> String {
        settings.origin(&format!("{registry}/a:1").parse().unwrap())
    }

    #[test]
    fn only_loopback_registries_get_plain_http_by_default() {
        let settings = Settings::default();
        for plain in ["localhost", "localhost:5000", "127.0.0.1:5000", "[::1]:5000"] {
            assert_eq!(origin(&settings, plain), format!("http://{plain}"));
        }
        for tls in ["example.com", "10.0.0.1:5000", "localhost.example.com", "127.0.0.1.example.com"] {
            assert_eq!(origin(&settings, tls), format!("https://{tls}"));
        }
        assert_eq!(origin(&settings, "docker.io"), "https://registry-1.docker.io");
    }

    #[test]
    fn a_guarded_registry_may_point_anywhere_but_to_a_guarded_address() {
        let settings = Settings { is_guarded: true, ..Settings::default() };
        let allows = |origin, target: &str| settings.check_target(origin, &target.parse().unwrap()).is_ok();
        assert!(allows("https://a.test", "https://b.test/token") && allows("https://a.test", "http://127.0.0.1:1"));
        assert!(
            !allows("https://a.test", "https://169.254.169.254/") && !allows("https://a.test", "https://[fe80::1]")
        );
        assert!(
            allows("https://169.254.1.1", "https://169.254.1.1/v2")
                && !allows("https://169.254.1.1", "https://169.254.1.2")
        );
    }

    #[test]
    fn a_private_ca_turns_on_tls_for_loopback_registries_that_are_not_named() {
        let settings = Settings {
            plain_http: vec!["localhost:1".into(), "Example.com".into()],
            extra_roots_pem: vec![b"ca".into()],
            ..Settings::default()
        };
        assert_eq!(origin(&settings, "localhost:1"), "http://localhost:1");
        assert_eq!(origin(&settings, "localhost:2"), "https://localhost:2");
        assert_eq!(origin(&settings, "example.com:80"), "http://example.com:80");
        assert_eq!(origin(&settings, "a.example.com"), "https://a.example.com");
    }
}
