//! What a caller asks for.

use std::fmt;
use std::sync::Arc;

use url::Url;
use wasmop_registry::Proxy;

use crate::GitHubApp;

/// How a source's URL is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A git repository.
    Git,
    /// A chart in an HTTP chart repository or under an `oci://` URL.
    Chart,
    /// An OCI artifact whose layer is a tar archive.
    Oci,
    /// One file at an HTTP URL.
    File,
}

/// The caller's grant. It is asked about the source's URL, every redirect and every archive that an
/// index names, also when the answer comes from a cache. It sees no password and no query.
pub type UrlFilter = Arc<dyn Fn(&Url) -> bool + Send + Sync>;

/// Where files come from.
#[derive(Clone)]
pub struct Source {
    /// How `url` is read.
    pub kind: Kind,
    /// A network URL. Local paths are refused.
    pub url: String,
    /// The chart's name, for [`Kind::Chart`].
    pub chart: Option<String>,
    /// A version range sees only the tags with this prefix, and sees them without it.
    pub tag_prefix: Option<String>,
    /// Sent to the origin of `url` and nowhere else.
    pub credentials: Credentials,
    /// The text of an OpenSSH known_hosts file.
    pub known_hosts: Option<String>,
    /// Skips the check of the server's certificate or host key.
    pub insecure: bool,
    /// In place of the one that the environment names. The grant must cover it.
    pub proxy: Option<Proxy>,
    /// The caller's grant.
    pub allowed: UrlFilter,
}

/// What proves access to a source. Keys and certificates are PEM text.
#[derive(Clone, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[allow(missing_docs)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: Option<String>,
    pub token: Option<String>,
    pub ssh_private_key: Option<String>,
    pub ssh_passphrase: Option<String>,
    pub ca: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    /// Left out when absent, as cached trees are named after this form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub github_app: Option<GitHubApp>,
}

impl Credentials {
    /// Without empty values, and without the line break that `echo` leaves at the end of one.
    pub(crate) fn tidied(&self) -> Self {
        let tidy = |value: &Option<String>| {
            let value = value.as_deref()?.trim_end_matches(['\r', '\n']);
            (!value.is_empty()).then(|| value.to_owned())
        };
        Self {
            username: tidy(&self.username),
            password: tidy(&self.password),
            token: tidy(&self.token),
            ssh_private_key: tidy(&self.ssh_private_key),
            ssh_passphrase: tidy(&self.ssh_passphrase),
            ca: tidy(&self.ca),
            client_certificate: tidy(&self.client_certificate),
            client_key: tidy(&self.client_key),
            github_app: self.github_app.clone(),
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
