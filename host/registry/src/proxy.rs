//! A proxy that a Secret names, for sources and clusters alike.

use std::fmt;

use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use url::Url;

const SOCKS_PORT: u16 = 1080;

/// A proxy, and the hosts that are reached without it. Only [`address`](Self::address) is fit to be shown.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Proxy {
    url: Url,
    no_proxy: String,
}

/// How a connection is made through a [`Proxy`], over a connector that reaches the proxy itself.
#[allow(missing_docs)]
pub enum Route<Connector> {
    Connect(Tunnel<Connector>),
    Socks(SocksV5<Connector>),
}

impl Proxy {
    /// As in curl and Go, a URL with no scheme is an HTTP proxy's. The error quotes nothing.
    pub fn new(url: &str, no_proxy: &str) -> Result<Self, &'static str> {
        let url = url.trim();
        let url = if url.contains("://") { url.into() } else { format!("http://{url}") };
        let invalid = "the proxy's URL is not valid; write it as http://USER:PASSWORD@HOST:PORT, with the password percent-encoded";
        let mut url = Url::parse(&url).map_err(|_| invalid)?;
        // With a `/`, `?` or `#` in the password, the start of the login would be taken for the host.
        if !url.has_host() || !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
            return Err(invalid);
        }
        match url.scheme() {
            "http" | "https" => {}
            "socks5" | "socks5h" => url.set_port(url.port().or(Some(SOCKS_PORT))).map_err(|()| invalid)?,
            _ => return Err("the proxy's scheme is not supported; use http, https or socks5"),
        }
        let proxy = Self { url, no_proxy: no_proxy.trim().into() };
        proxy.intercept("", "host").ok_or(invalid)?;
        Ok(proxy)
    }

    /// Its URL with no login.
    pub fn address(&self) -> Url {
        let mut address = self.url.clone();
        // These fail only for a URL with no host.
        let _ = (address.set_username(""), address.set_password(None));
        address
    }

    /// Its URL with the login, and its exceptions.
    pub fn settings(&self) -> (&str, &str) {
        (self.url.as_str(), &self.no_proxy)
    }

    /// Whether it speaks SOCKS5, and not HTTP.
    pub fn is_socks(&self) -> bool {
        self.url.scheme().starts_with("socks")
    }

    /// False if the target is among the exceptions. They are read as Go reads `NO_PROXY`.
    pub fn serves(&self, target: &Url) -> bool {
        let port = format!(":{}", target.port_or_known_default().unwrap_or(22));
        let mut hosts = Vec::new();
        for entry in self.no_proxy.split([',', ' ', '\n']).map(str::trim) {
            if entry == "*" {
                return false;
            }
            hosts.push(entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*').trim_matches(['[', ']']));
        }
        self.intercept(&hosts.join(","), target.host_str().unwrap_or_default()).is_some()
    }

    /// For an HTTP client. It must not be a SOCKS proxy.
    pub fn for_client(&self) -> reqwest::Proxy {
        let proxy = self.clone();
        reqwest::Proxy::custom(move |target| proxy.serves(target).then(|| proxy.url.clone()))
    }

    /// For any other connection. `connector` must speak TLS if the proxy's scheme is `https`.
    pub fn route<Connector>(&self, connector: Connector) -> Route<Connector> {
        let proxy = self.intercept("", "host").expect("`new` has tried it");
        if self.is_socks() {
            let socks = SocksV5::new(proxy.uri().clone(), connector);
            return Route::Socks(match proxy.raw_auth() {
                Some((user, password)) => socks.with_auth(user.into(), password.into()),
                None => socks,
            });
        }
        let tunnel = Tunnel::new(proxy.uri().clone(), connector);
        Route::Connect(match proxy.basic_auth() {
            Some(login) => tunnel.with_auth(login.clone()),
            None => tunnel,
        })
    }

    fn intercept(&self, exceptions: &str, host: &str) -> Option<Intercept> {
        let matcher = Matcher::builder().all(self.url.as_str()).no(exceptions).build();
        matcher.intercept(&format!("https://{host}").parse().ok()?)
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Proxy").field(&self.address().as_str()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_has_no_login_however_the_url_is_written() {
        for (text, address) in [
            ("http://me:hush@proxy.test:3128\n", "http://proxy.test:3128/"),
            ("me:hush@proxy.test:3128", "http://proxy.test:3128/"),
            ("socks5://me:hu%2Fsh@proxy.test", "socks5://proxy.test:1080"),
        ] {
            assert_eq!(Proxy::new(text, "").unwrap().address().as_str(), address);
        }
        for text in ["", "ftp://proxy.test", "http://me:12/hush@proxy.test", "http://me:12#hush@proxy.test"] {
            assert!(!Proxy::new(text, "").unwrap_err().contains("hush"), "{text}");
        }
    }

    #[test]
    fn exceptions_are_domains_addresses_and_ranges_with_or_without_a_port() {
        let proxy = Proxy::new("proxy.test", "a.test, .b.test,*.c.test,d.test:8443,10.0.0.0/8,[::1]").unwrap();
        let serves = |host: &str| proxy.serves(&format!("https://{host}/x").parse().unwrap());
        for host in ["a.test", "git.A.test", "git.b.test", "git.c.test", "d.test:8443", "10.1.2.3", "[::1]"] {
            assert!(!serves(host), "{host}");
        }
        for host in ["nota.test", "d.test", "11.1.2.3", "a.test.other"] {
            assert!(serves(host), "{host}");
        }
        assert!(!Proxy::new("proxy.test", "*").unwrap().serves(&"ssh://10.0.0.1/x".parse().unwrap()));
    }
}
