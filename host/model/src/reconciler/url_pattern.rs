//! URL globs, matched part by part so that no `*` reaches from one part into another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;
use wildmatch::WildMatch;

use crate::guard::is_guarded_url;

/// `*` for any network URL, or `scheme://host[:port][/path]` with `*` in any part. A `*` in the host
/// never stands for a link-local or metadata address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct UrlPattern {
    text: String,
    scheme: String,
    host: String,
    /// None for the scheme's own.
    port: Option<String>,
    path: String,
}

impl TryFrom<String> for UrlPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let spelled_out = match text.split_once(':') {
            _ if text == "*" => "*://*".to_owned(),
            Some((login, path)) if login.contains('@') && !path.starts_with("//") => {
                format!("ssh://{login}/{}", path.trim_start_matches('/'))
            }
            _ => text.clone(),
        };
        let wrong = |why| format!("`{text}` {why}; write a URL glob such as https://git.example.com/team/*");
        let (scheme, rest) = spelled_out.split_once("://").ok_or_else(|| wrong("has no scheme"))?;
        if rest.contains(['?', '#']) {
            return Err(wrong("has a query or fragment, which are not matched"));
        }
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port)),
            _ => (authority, (authority == "*").then_some("*")),
        };
        if host.is_empty() {
            return Err(wrong("has no host, and local files are never granted"));
        }
        Ok(Self {
            scheme: scheme.to_lowercase(),
            host: host.to_lowercase(),
            port: port.map(Into::into),
            path: if matches!(path, "" | "/") { "*".into() } else { path.into() },
            text,
        })
    }
}

impl From<UrlPattern> for String {
    fn from(pattern: UrlPattern) -> Self {
        pattern.text
    }
}

impl UrlPattern {
    pub fn matches(&self, url: &Url) -> bool {
        let glob = |pattern: &str, text: &str| WildMatch::new(pattern).matches(text);
        let Some(host) = url.host_str().filter(|_| url.scheme() != "file") else { return false };
        let usual_port = match url.scheme() {
            "ssh" => Some(22),
            "git" => Some(9418),
            "http" => Some(80),
            _ => Some(443),
        };
        let port = url.port().or(usual_port);
        let port_matches =
            self.port.as_ref().map_or(port == usual_port, |wanted| glob(wanted, &port.unwrap_or(0).to_string()));
        glob(&self.scheme, url.scheme())
            && glob(&self.host, &host.to_lowercase())
            && !(self.host.contains('*') && is_guarded_url(url))
            && port_matches
            && (self.path == "*" || glob(&self.path, url.path()) && !may_climb(url.path()))
    }
}

/// Some servers decode these into `../` after we have matched the path.
fn may_climb(path: &str) -> bool {
    let decoded =
        path.to_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/").replace(['\\', ';'], "/");
    decoded.split('/').any(|segment| segment == "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, url: &str) -> bool {
        UrlPattern::try_from(pattern.to_owned()).unwrap().matches(&url.parse().unwrap())
    }

    #[test]
    fn granted_urls_match() {
        for (pattern, url) in [
            ("*", "ssh://git@host:2222/a.git"),
            ("https://*.example.com/team/*", "https://GIT.example.com:443/team/a/b?x=1"),
            ("https://api.example.com", "https://api.example.com/any/path"),
            ("http://127.0.0.1:*/a/*", "http://127.0.0.1:8080/a/b"),
            ("http://[::1]/*", "http://[::1]/a"),
            ("git@example.com:team/*", "ssh://git@example.com/team/a.git"),
        ] {
            assert!(matches(pattern, url), "{pattern} {url}");
        }
    }

    #[test]
    fn a_link_local_or_metadata_address_is_granted_only_by_spelling_it_out() {
        for host in
            ["169.254.169.254", "[fe80::1]", "[::ffff:a9fe:a9fe]", "100.100.100.200", "metadata.google.internal"]
        {
            for scheme in ["http", "https", "ssh", "git", "oci"] {
                let url = format!("{scheme}://{host}/a");
                for wildcard in ["*", "*://*/*", "*://169.254.*", "*://*.internal", "*://[*]"] {
                    assert!(!matches(wildcard, &url), "{wildcard} {url}");
                }
                assert!(matches(&format!("*://{host}:*/*"), &url), "{url}");
            }
        }
        assert!(!matches("*", "http://2852039166/") && !matches("*", "ssh://0xa9fea9fe/a"));
        assert!(
            matches("*", "http://127.0.0.1:8080/") && matches("*", "http://[::1]/") && matches("*", "http://10.0.0.1/")
        );
    }

    #[test]
    fn look_alikes_do_not() {
        for url in [
            "http://git.example.com/team/a",
            "https://git.example.com:8443/team/a",
            "https://git.example.com.test/team/a",
            "https://git.example.com@other.test/team/a",
            "https://other.test/.example.com/team/a",
            "https://git.example.com/team/../other",
            "https://git.example.com/team/%2e%2e/other",
            "https://git.example.com/team/..%2fother",
            "https://git.example.com/other?/team/a",
        ] {
            assert!(!matches("https://*.example.com/team/*", url), "{url}");
        }
        assert!(!matches("*", "file:///etc/passwd") && !matches("*", "file://host/etc/passwd"));
    }
}
