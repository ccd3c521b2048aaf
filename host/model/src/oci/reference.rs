use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use super::digest::is_sha256;
use crate::message::quoted;

pub const DOCKER_HUB: &str = "docker.io";
const MAX_REPOSITORY_LEN: usize = 255;
const MAX_TAG_LEN: usize = 128;

/// An artifact's address: `[oci://]REGISTRY/REPOSITORY[:TAG][@DIGEST]`.
///
/// The registry is never implied, so a mistyped file name cannot become a pull from Docker Hub.
/// With neither tag nor digest the tag is `latest`; with both, the digest decides.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{text:?} is not an OCI reference: {cause}; write it like oci://registry.example.com/plugins/hello:1.0.0")]
pub struct InvalidReference {
    text: String,
    cause: &'static str,
}

impl Reference {
    /// The host, with its port if one was written.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// The path within the registry.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The tag, unless only a digest was written.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The pinned manifest digest.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }

    /// The same reference, pinned to `digest`. The tag stays, for readers.
    pub fn with_digest(&self, digest: &str) -> Self {
        Self { digest: Some(digest.to_owned()), ..self.clone() }
    }

    /// What the registry is asked for.
    pub fn version(&self) -> &str {
        self.digest().or(self.tag()).unwrap_or("latest")
    }

    /// `REGISTRY/REPOSITORY`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
    }

    pub fn host(&self) -> Option<Host> {
        host_of(&self.registry)
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.strip_prefix("oci://").unwrap_or(text);
        if text.contains("://") {
            return Err("the only scheme is oci://");
        }
        let (registry, rest) = text
            .split_once('/')
            .filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost")
            .ok_or("it must start with a registry's host name and a slash")?;
        if host_of(registry).is_none() {
            return Err("the registry is not a valid HOST or HOST:PORT");
        }
        let (rest, digest) = split_suffix(rest, '@');
        let (repository, tag) = split_suffix(rest, ':');
        if repository.len() > MAX_REPOSITORY_LEN || !repository.split('/').all(is_path_component) {
            return Err("a repository has up to 255 lower-case letters and digits, joined by / . _ or -");
        }
        if !tag.is_none_or(is_tag) {
            return Err("a tag has 1 to 128 letters, digits, _ . or -, and does not start with . or -");
        }
        if !digest.is_none_or(is_sha256) {
            return Err("a digest is sha256: and 64 lower-case hex digits");
        }

        let registry = canonical_registry(registry);
        let official = registry == DOCKER_HUB && !repository.contains('/');
        Ok(Self {
            registry,
            repository: format!("{}{repository}", if official { "library/" } else { "" }),
            tag: tag.or(digest.is_none().then_some("latest")).map(str::to_owned),
            digest: digest.map(str::to_owned),
        })
    }
}

impl FromStr for Reference {
    type Err = InvalidReference;

    fn from_str(text: &str) -> Result<Self, InvalidReference> {
        Self::parse(text).map_err(|cause| InvalidReference { text: without_login(text), cause })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.registry, self.repository)?;
        if let Some(tag) = &self.tag {
            write!(f, ":{tag}")?;
        }
        if let Some(digest) = &self.digest {
            write!(f, "@{digest}")?;
        }
        Ok(())
    }
}

/// Lower case, and one name for Docker Hub.
pub fn canonical_registry(registry: &str) -> String {
    match registry.to_ascii_lowercase() {
        hub if hub == "index.docker.io" || hub == "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        other => other,
    }
}

fn host_of(registry: &str) -> Option<Host> {
    let plain = registry.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
        && !registry.ends_with(':')
        && registry.chars().all(|c| c.is_ascii_alphanumeric() || "._-:[]".contains(c));
    let url = Url::parse(&format!("https://{registry}")).ok().filter(|_| plain)?;
    url.host().map(|host| host.to_owned())
}

/// A password written into the reference must not reach the error that refuses it.
fn without_login(text: &str) -> String {
    let after_login = text.rmatch_indices('@').map(|(at, _)| &text[at..]).find(|rest| !rest.starts_with("@sha256"));
    match after_login {
        Some(rest) => quoted(&format!("***{rest}")),
        None => quoted(text),
    }
}

fn split_suffix(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn is_path_component(text: &str) -> bool {
    let word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let separator = |s: &str| matches!(s, "." | "_" | "__") || s.bytes().all(|b| b == b'-');
    text.starts_with(word) && text.ends_with(word) && text.split(word).all(separator)
}

fn is_tag(text: &str) -> bool {
    (1..=MAX_TAG_LEN).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

#[cfg(test)]
mod tests;
