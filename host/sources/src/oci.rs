//! Charts and tar artifacts in OCI registries.

use wasmop_registry::{Cache, Credentials, Error as RegistryError, Reference, Registry, Settings};

use crate::endpoint::Endpoint;
use crate::range::Range;
use crate::tree::archive::Layout;
use crate::{Error, ErrorKind, limits};

const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const TAR_LAYERS: [&str; 4] = [
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.oci.image.layer.v1.tar",
    "application/vnd.cncf.flux.content.v1.tar+gzip",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
];

/// One repository of a registry, with the caller's credentials.
pub struct Repository {
    registry: Registry,
    url: String,
    credentials: Credentials,
}

impl Repository {
    pub fn new(endpoint: &Endpoint, settings: &Settings, cache: &Cache) -> Result<Self, Error> {
        let url = endpoint.url.as_str().trim_end_matches('/').to_owned();
        let path = endpoint.path.trim_matches('/');
        if path.is_empty() || path.contains([':', '@']) {
            let problem = "must name a repository, and leave its tag or digest to the revision";
            return Err(Error::Url { problem, expected: "oci://host/repository" });
        }
        let given = endpoint.credentials.clone();
        if given.client_certificate.is_some() {
            let cause = "registries take only a password or a token".into();
            return Err(Error::Credential { url, field: "client certificate", cause });
        }
        let credentials = match (given.username, given.password, given.token) {
            (None, None, None) => Credentials::Anonymous,
            (None, None, Some(token)) => Credentials::Bearer(token),
            (username, password, token) => Credentials::Basic {
                username: username.unwrap_or_default(),
                password: password.or(token).unwrap_or_default(),
            },
        };
        let mut settings = Settings { is_guarded: true, proxy: endpoint.proxy.clone(), ..settings.clone() };
        settings.extra_roots_pem.extend(given.ca.map(String::into_bytes));
        Ok(Self { registry: Registry::new(settings, cache.clone()), url, credentials })
    }

    pub async fn tags(&self) -> Result<Vec<String>, Error> {
        Ok(self.registry.tags(&self.url.parse()?, &self.credentials).await?)
    }

    /// The digest of a tag, or of the highest tag in a version range.
    pub async fn digest(&self, revision: &str, tag_prefix: &str) -> Result<String, Error> {
        let mut reference = self.reference(revision);
        if let Some(range) = Range::parse_unless_version(revision) {
            let tags = self.tags().await?;
            let versions = tags.iter().filter_map(|tag| Some((tag.strip_prefix(tag_prefix)?, tag)));
            let tag = range.highest(versions).or_else(|| tags.iter().find(|tag| *tag == revision));
            reference = self.reference(tag.ok_or_else(|| Error::NoRevision {
                url: self.url.clone(),
                wanted: "tag in the range".into(),
                revision: revision.into(),
            })?);
        }
        Ok(self.registry.resolve(&reference?, &self.credentials).await?)
    }

    pub async fn chart(&self, tag_or_digest: &str) -> Result<Vec<u8>, Error> {
        let reference = self.reference(tag_or_digest)?;
        Ok(self.registry.pull_layer(&reference, &self.credentials, &CHART_LAYERS, limits::ARCHIVE_BYTES).await?.1)
    }

    /// A tar layer, or else a chart's.
    pub async fn artifact(&self, digest: &str) -> Result<(Vec<u8>, Layout), Error> {
        let reference = self.reference(digest)?;
        let pull = |layers| self.registry.pull_layer(&reference, &self.credentials, layers, limits::ARCHIVE_BYTES);
        match pull(&TAR_LAYERS).await {
            Err(no_tar @ RegistryError::NoLayer { .. }) => match pull(&CHART_LAYERS).await {
                Err(RegistryError::NoLayer { .. }) => Err(no_tar.into()),
                chart => Ok((chart?.1, Layout::Chart)),
            },
            tar => Ok((tar?.1, Layout::Flat)),
        }
    }

    fn reference(&self, tag_or_digest: &str) -> Result<Reference, Error> {
        let separator = if is_digest(tag_or_digest) { '@' } else { ':' };
        Ok(format!("{}{separator}{tag_or_digest}", self.url).parse()?)
    }
}

pub fn is_digest(revision: &str) -> bool {
    revision.starts_with("sha256:")
}

/// A tag cannot hold `+`, so Helm writes `_`.
pub fn chart_tag(version: &str) -> String {
    version.replace('+', "_")
}

pub fn chart_version(tag: &str) -> String {
    tag.replace('_', "+")
}

impl From<RegistryError> for Error {
    fn from(error: RegistryError) -> Self {
        let kind = match &error {
            // Its own remedy is for a plugin's registry.
            RegistryError::Anonymous { subject, .. } => return Self::NeedsCredentials { url: subject.clone() },
            RegistryError::Denied { .. } => return Self::RegistryDenied { message: error.to_string() },
            RegistryError::Throttled { wait, .. } => {
                return Self::Throttled { message: error.to_string(), wait: *wait };
            }
            RegistryError::NotFound { .. } => ErrorKind::NotFound,
            RegistryError::Reference { .. }
            | RegistryError::Roots { .. }
            | RegistryError::TooLarge { .. }
            | RegistryError::Index { .. }
            | RegistryError::NoLayer { .. } => ErrorKind::Invalid,
            _ => ErrorKind::Unavailable,
        };
        Self::Registry { kind, message: error.to_string() }
    }
}

impl From<wasmop_model::oci::InvalidReference> for Error {
    fn from(error: wasmop_model::oci::InvalidReference) -> Self {
        RegistryError::from(error).into()
    }
}
