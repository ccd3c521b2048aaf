use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::host::Host;
use crate::object::is_default;
use crate::{Context, Entry, Error, GitHubApp, SecretName, SecretValue, SourceKind, ToolError};

pub(crate) const PACKED: &str = "packed";

/// Where files come from. Its URL needs a `sources` grant.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Source {
    /// How the URL is read.
    pub kind: SourceKind,
    /// The repository.
    pub url: String,
    /// Credentials and the finer points.
    pub options: SourceOptions,
}

/// The options of a [`Source`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SourceOptions {
    /// The chart's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    /// The URL is that of one file, whatever the kind. Its tree holds it as `content`.
    #[serde(skip_serializing_if = "is_default")]
    pub single_file: bool,
    /// A semver range chooses among the tags that start with this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag_prefix: Option<String>,
    /// How often a resolved revision is looked up again: 180 by default, 0 for never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll_seconds: Option<u32>,
    /// Whether to ask the server now instead of using the last poll.
    #[serde(skip_serializing_if = "is_default")]
    pub refresh: bool,
    /// Whether to skip checking the server's certificate or host key.
    #[serde(skip_serializing_if = "is_default")]
    pub insecure: bool,
    /// SSH host keys, as in a `known_hosts` file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_hosts: Option<String>,
    /// PEM certificates to trust, where they are no secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    /// None for a public source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<SourceCredentials>,
    /// Whether a commit's tree holds its git submodules. One that cannot be read is listed as
    /// [`EntryKind::Submodule`](crate::EntryKind::Submodule), and looking inside it fails with the cause.
    #[serde(skip_serializing_if = "is_default")]
    pub submodules: bool,
    /// In place of the proxy that the host's environment names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<SourceProxy>,
}

/// A proxy that a Secret names. Its URL needs a `sources` grant too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct SourceProxy {
    /// The Secret that `url` points into.
    pub secret: SecretName,
    /// Its URL, with any user and password.
    pub url: SecretValue,
    /// The hosts that are reached directly, as in `NO_PROXY`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_proxy: Option<String>,
}

/// References into a Secret under the `read` grant. One that points at nothing counts as not given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct SourceCredentials {
    pub secret: SecretName,
    pub username: Option<SecretValue>,
    pub password: Option<SecretValue>,
    pub token: Option<SecretValue>,
    pub ssh_private_key: Option<SecretValue>,
    pub ssh_passphrase: Option<SecretValue>,
    pub ca: Option<SecretValue>,
    pub client_certificate: Option<SecretValue>,
    pub client_key: Option<SecretValue>,
    /// For git over HTTP(S), where there is no password or token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub github_app: Option<GitHubApp>,
}

/// An opened commit, chart or artifact, or the files that are packed with the plugin.
#[derive(Clone)]
pub struct Tree {
    host: Rc<dyn Host>,
    pub(crate) handle: String,
}

/// What a tool sees at an absolute path. Of mounts that overlap, the longer path wins.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Mount {
    Tree { path: String, tree: Tree },
    File { path: String, content: Vec<u8> },
}

impl Source {
    /// A source of any kind.
    pub fn new(kind: SourceKind, url: impl Into<String>) -> Self {
        Self { kind, url: url.into(), options: SourceOptions::default() }
    }

    /// A git repository.
    pub fn git(url: impl Into<String>) -> Self {
        Self::new(SourceKind::Git, url)
    }

    /// One file at an HTTP URL. Its tree holds it as `content`.
    pub fn file(url: impl Into<String>) -> Self {
        let mut source = Self::git(url);
        source.options.single_file = true;
        source
    }

    /// A chart in an HTTP chart repository or under an `oci://` URL.
    pub fn chart(url: impl Into<String>, name: impl Into<String>) -> Self {
        let mut source = Self::new(SourceKind::Chart, url);
        source.options.chart = Some(name.into());
        source
    }
}

impl SourceCredentials {
    /// Credentials in this Secret. Set the references next.
    pub fn new(secret: SecretName) -> Self {
        Self { secret, ..Self::default() }
    }
}

impl SourceProxy {
    /// The proxy whose URL is at this place in this Secret.
    pub fn new(secret: SecretName, url: SecretValue) -> Self {
        Self { secret, url, no_proxy: None }
    }
}

impl Tree {
    /// The files that `wasmop build` packed with the plugin. They need no grant, and can be read while the plugin
    /// describes itself. A native test gives them with [`testing::pack`](crate::testing::pack).
    pub fn packed() -> Self {
        #[cfg(target_arch = "wasm32")]
        let host = Rc::new(crate::wit::Imports);
        #[cfg(not(target_arch = "wasm32"))]
        let host = crate::testing::packed_files();
        Self { host, handle: PACKED.into() }
    }

    /// What a folder holds, sorted by path. `""` is the root.
    pub fn entries(&self, folder: &str, recursive: bool) -> Result<Vec<Entry>, Error> {
        self.host.entries(&self.handle, folder, recursive)
    }

    /// A file's content.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        self.host.read(&self.handle, path)
    }

    /// Shows the tree to a tool at this path.
    pub fn at(&self, path: impl Into<String>) -> Mount {
        Mount::Tree { path: path.into(), tree: self.clone() }
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Tree").field(&self.handle).finish()
    }
}

impl Context {
    /// Turns a branch, tag, ref or semver range into a commit, chart version or digest. When the
    /// answer changes, the parent is reconciled.
    pub fn resolve(&self, source: &Source, revision: &str) -> Result<String, Error> {
        self.host.resolve(source, revision)
    }

    /// Opens what [`resolve`](Self::resolve) gave.
    pub fn open(&self, source: &Source, resolved: &str) -> Result<Tree, Error> {
        self.host.open(source, resolved).map(|handle| Tree { host: self.host.clone(), handle })
    }

    /// Runs one of the Reconciler's `tools`. The outer error says that it could not be run; the
    /// inner one is the tool's own answer.
    pub fn run_tool(
        &self,
        name: &str,
        mounts: &[Mount],
        arguments: impl Serialize,
    ) -> Result<Result<Vec<u8>, ToolError>, Error> {
        self.host.run_tool(name, mounts, &json!(arguments))
    }
}
