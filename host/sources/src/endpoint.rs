//! A source's URL, checked and granted, with what it takes to connect.

use std::sync::{Arc, Mutex, PoisonError};

use percent_encoding::percent_decode_str;
use ring::digest::{SHA256, digest};
use url::Url;
use wasmop_registry::Proxy;

use crate::{Credentials, Error, Kind, Source, UrlFilter};

/// Callers share a listing or a tree only when their endpoints have the same `key`.
#[derive(Clone)]
pub struct Endpoint {
    /// Safe to show: it has no password, and a user only for SSH.
    pub url: Url,
    /// The repository as an SSH server or git daemon is asked for it.
    pub path: String,
    /// The URL's query, which may be a signature.
    pub query: Option<String>,
    pub credentials: Credentials,
    pub known_hosts: String,
    pub insecure: bool,
    pub proxy: Option<Proxy>,
    pub key: String,
}

/// Asks the grant about each further URL that a request leads to, and remembers them, so that
/// whoever shares the answer can be asked too.
#[derive(Clone)]
pub struct VisitedUrls {
    allowed: UrlFilter,
    visited: Arc<Mutex<Vec<Url>>>,
}

impl Source {
    /// Its URL as the grant sees it, if that is granted.
    pub fn granted_url(&self) -> Result<Url, Error> {
        Ok(Endpoint::of(self)?.url)
    }
}

impl Endpoint {
    pub fn of(source: &Source) -> Result<Self, Error> {
        let expected = match source.kind {
            Kind::Git => "https://host/repo.git, ssh://git@host/repo.git or git@host:repo.git",
            Kind::Chart => "https://host/charts or oci://host/charts",
            Kind::Oci => "oci://host/repository",
            Kind::File => "https://host/file",
        };
        // The URL stays out of the message: where its password ends is not known.
        let (mut url, path) =
            parse(source.kind, source.url.trim()).map_err(|problem| Error::Url { problem, expected })?;

        let mut credentials = source.credentials.tidied();
        if credentials.password.is_none() && credentials.token.is_none() {
            credentials.password = url.password().map(decode);
        }
        if credentials.username.is_none() && !url.username().is_empty() {
            credentials.username = Some(decode(url.username()));
        }
        let query = url.query().map(str::to_owned);
        url = public(&url);
        if !(source.allowed)(&url) {
            return Err(Error::NotGranted { url: url.into() });
        }
        let proxy = source.proxy.clone();
        if let Some(proxy) = &proxy {
            check_proxy(proxy, &url, &source.allowed)?;
        }
        let has_login = credentials.password.is_some() || credentials.token.is_some();
        credentials.github_app.take_if(|_| has_login || !url.scheme().starts_with("http"));
        if let Some(app) = &mut credentials.github_app {
            app.default_owner(path.trim_start_matches('/').split('/').next().unwrap_or_default());
        }

        let known_hosts = source.known_hosts.clone().unwrap_or_default();
        let insecure = source.insecure;
        let identity =
            serde_json::json!([source.kind as u8, url.as_str(), path, query, credentials, known_hosts, insecure]);
        let route = proxy.as_ref().map(|proxy| serde_json::json!(proxy.settings()).to_string());
        let key = sha256(format!("{identity}{}", route.unwrap_or_default()).as_bytes());
        Ok(Self { url, path, query, credentials, known_hosts, insecure, proxy, key })
    }

    /// A repository under this one, with the same credentials.
    pub fn below(self, name: &str) -> Self {
        let key = sha256(format!("{}/{name}", self.key).as_bytes());
        Self { url: under(&self.url, name, None), key, ..self }
    }

    /// The host's name or address, as a socket takes it.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }
}

impl VisitedUrls {
    pub fn new(allowed: UrlFilter) -> Self {
        Self { allowed, visited: Arc::default() }
    }

    /// Must succeed before `target` is contacted on behalf of `from`.
    pub fn visit(&self, from: &Url, target: &Url) -> Result<(), Error> {
        let target = [public(target)];
        self.visited.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(&target);
        check_visited(&self.allowed, from, &target)
    }

    pub fn visited(&self) -> Vec<Url> {
        self.visited.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn check_proxy(proxy: &Proxy, url: &Url, allowed: &UrlFilter) -> Result<(), Error> {
    let address = proxy.address();
    check_visited(allowed, url, std::slice::from_ref(&address))?;
    let remedy = match (url.scheme(), address.scheme()) {
        ("ssh" | "git", "https") => "use an http or socks5 proxy",
        ("http" | "https" | "oci", "socks5" | "socks5h") => "use an http or https proxy",
        _ => return Ok(()),
    };
    Err(Error::Proxy { url: url.to_string(), proxy: address.into(), remedy })
}

/// Whether a caller may have an answer that took these URLs to get.
pub fn check_visited(allowed: &UrlFilter, from: &Url, visited: &[Url]) -> Result<(), Error> {
    match visited.iter().find(|url| !allowed(url)) {
        Some(url) => Err(Error::TargetNotGranted { url: from.to_string(), target: url.to_string() }),
        None => Ok(()),
    }
}

/// A URL without the parts that can hold a secret.
pub fn public(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_query(None);
    url.set_fragment(None);
    // These fail only for URLs that can have no user in the first place.
    let _ = url.set_password(None);
    if url.scheme() != "ssh" {
        let _ = url.set_username("");
    }
    url
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub fn parse(kind: Kind, text: &str) -> Result<(Url, String), &'static str> {
    if text.starts_with(['/', '.', '~', '\\']) || text.to_ascii_lowercase().starts_with("file:") {
        return Err("is a local path, and only network sources are read");
    }
    let short_form = split_scp_like(text).filter(|_| kind == Kind::Git);
    let mut url = match short_form {
        Some((host, path)) => Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))),
        None => Url::parse(text),
    }
    .map_err(|_| "is not a valid URL")?;

    let schemes: &[&str] = match kind {
        Kind::Git => &["https", "http", "ssh", "git"],
        Kind::Chart => &["https", "http", "oci"],
        Kind::Oci => &["oci"],
        Kind::File => &["https", "http"],
    };
    if !schemes.contains(&url.scheme()) {
        return Err("has a scheme that this kind of source does not support");
    }
    let host = url.host_str().ok_or("has no host")?.to_ascii_lowercase();
    url.set_host(Some(&host)).map_err(|_| "has no host")?;

    // The server must be asked for the very path that the grant saw.
    let path = decode(url.path());
    if path.contains(char::is_control) || path.split('/').any(|segment| segment == "..") {
        return Err("has a control character or an escaped `..` in its path");
    }
    let from_home = short_form.is_some_and(|(_, path)| !path.starts_with('/')) || path.starts_with("/~");
    let path = if from_home { path.trim_start_matches('/').to_owned() } else { path };
    if path.starts_with('-') {
        return Err("has a path that starts with `-`");
    }
    Ok((url, path))
}

/// Splits `user@host:path`. As in git, the colon comes before any slash.
fn split_scp_like(text: &str) -> Option<(&str, &str)> {
    let after_ipv6 = text.find("]:").unwrap_or(0);
    let (host, path) = text.split_at(after_ipv6 + text[after_ipv6..].find(':')?);
    let is_other = host.contains('/') || path.starts_with("://") || path.starts_with("::");
    (!is_other).then(|| (host, &path[1..]))
}

/// `base` with one more piece of path.
pub fn under(base: &Url, name: &str, query: Option<&str>) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{name}", base.path().trim_end_matches('/')));
    url.set_query(query);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(url: &str) -> Source {
        Source {
            kind: Kind::Git,
            url: url.into(),
            chart: None,
            tag_prefix: None,
            credentials: Credentials::default(),
            known_hosts: None,
            insecure: false,
            proxy: None,
            allowed: Arc::new(|_| true),
        }
    }

    #[test]
    fn the_grant_and_the_server_see_the_same_repository() {
        for (text, url, path) in [
            ("git@Example.com:org/repo.git", "ssh://git@example.com/org/repo.git", "org/repo.git"),
            ("git@example.com:/srv/repo", "ssh://git@example.com/srv/repo", "/srv/repo"),
            ("git@example.com:org/../other", "ssh://git@example.com/other", "other"),
            ("git@[::1]:repo", "ssh://git@[::1]/repo", "repo"),
            ("ssh://git@example.com:2222/~me/a%20b", "ssh://git@example.com:2222/~me/a%20b", "~me/a b"),
            (" https://me:secret@example.com/r?k=secret\n", "https://example.com/r", "/r"),
            ("git://[::1]:9418/r", "git://[::1]:9418/r", "/r"),
        ] {
            let endpoint = Endpoint::of(&source(text)).unwrap();
            assert_eq!((endpoint.url.as_str(), endpoint.path.as_str()), (url, path));
        }
    }

    #[test]
    fn only_network_urls_are_accepted() {
        for text in [
            "",
            "/srv/repo",
            "../repo",
            "repo",
            "FILE:///srv/repo",
            "file:/srv/repo",
            "ext::helper",
            "oci://example.com/repo",
            "ssh:///repo",
            "ssh://example.com/org/..%2Fother",
            "git://example.com/a%00b",
            "git@example.com:-option",
        ] {
            assert!(matches!(Endpoint::of(&source(text)), Err(Error::Url { .. })), "{text}");
        }
    }

    #[test]
    fn a_source_has_the_key_under_which_the_first_release_cached_it() {
        let identity = concat!(
            r#"[0,"https://example.com/r","/r",null,{"ca":null,"client_certificate":null,"client_key":null,"#,
            r#""password":null,"ssh_passphrase":null,"ssh_private_key":null,"token":null,"username":null},"",false]"#
        );
        assert_eq!(Endpoint::of(&source("https://example.com/r")).unwrap().key, sha256(identity.as_bytes()));
    }

    #[test]
    fn any_difference_in_credentials_or_trust_gives_another_key() {
        let changes: [fn(&mut Source); 7] = [
            |_| {},
            |source| source.url = "https://me:secret@example.com/r".into(),
            |source| source.credentials.token = Some("secret".into()),
            |source| source.credentials.password = Some("secret".into()),
            |source| source.known_hosts = Some("text".into()),
            |source| source.insecure = true,
            |source| source.proxy = Proxy::new("proxy.example.com", "").ok(),
        ];
        let keys = changes.map(|change| {
            let mut source = source("https://example.com/r");
            change(&mut source);
            Endpoint::of(&source).unwrap().key
        });
        assert_eq!(std::collections::HashSet::from(keys).len(), changes.len());
    }
}
