//! Everything that can go wrong, as sentences for the author of a source.

use std::time::Duration;
use std::{io, iter};

use reqwest::StatusCode;

use crate::limits;

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The caller's grant does not cover a URL.
    Denied,
    /// The repository, revision or path does not exist.
    NotFound,
    /// The source, or what it holds, has to change.
    Invalid,
    /// The server could not be used, and may be later.
    Unavailable,
}

/// A failure with its cause and remedy. It never holds a credential.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("the source's URL {problem}; write it as {expected}")]
    Url { problem: &'static str, expected: &'static str },
    #[error("the plugin may not reach {url}; to allow it, add to the Reconciler's spec.permissions.sources: {url:?}")]
    NotGranted { url: String },
    #[error(
        "{url} leads to {target}, which the plugin may not reach; to allow it, add to the Reconciler's spec.permissions.sources: {target:?}"
    )]
    TargetNotGranted { url: String, target: String },
    #[error("the {field} for {url} cannot be used ({cause}); correct it in the source's Secret")]
    Credential { url: String, field: &'static str, cause: String },
    #[error("cannot reach {url} ({cause}); check the URL and that the server is up")]
    Unreachable { url: String, cause: String },
    #[error("cannot trust the certificate of {url} ({cause}); give its authority as `ca` in the source's credentials")]
    Certificate { url: String, cause: String },
    #[error("{url} took more than {seconds} s to {step}; check the server and the network")]
    TimedOut { url: String, step: &'static str, seconds: u64 },
    #[error("{url} requires authentication; give the source credentials that may read it")]
    NeedsCredentials { url: String },
    #[error("{url} refused the credentials; check that they are current and may read it")]
    RefusedCredentials { url: String },
    #[error("{url} was not found ({cause}); check the URL, and the credentials if it is private")]
    NoRepository { url: String, cause: String },
    #[error("{url} gave an unusable answer ({cause}); check that the URL names {expected}")]
    Protocol { url: String, cause: String, expected: &'static str },
    #[error("{url} {problem}; point the source at the final address")]
    Redirect { url: String, problem: &'static str },
    #[error(
        "the SSH host key of {host} ({fingerprint}) is not known; check it, then add the output of `{command}` to the source's known hosts"
    )]
    UnknownHostKey { host: String, fingerprint: String, command: String },
    #[error(
        "the SSH host key of {host} ({fingerprint}) {problem} in the source's known hosts; ask the server's owner for its key before you change the entry"
    )]
    WrongHostKey { host: String, fingerprint: String, problem: &'static str },
    #[error("{revision:?} is not {expected}; correct the revision")]
    Revision { revision: String, expected: &'static str },
    #[error("{url} has no {wanted} {revision:?}; correct the revision or publish it")]
    NoRevision { url: String, wanted: String, revision: String },
    #[error("{url} has several commits that start with {prefix}; write more digits")]
    AmbiguousCommit { url: String, prefix: String },
    #[error("the chart source {url} needs a chart's name; set `chart` to a name such as `nginx`")]
    ChartName { url: String },
    #[error("the index of {url} has no chart {chart:?}; correct the chart's name or publish it")]
    NoChart { url: String, chart: String },
    #[error("{origin} is not a usable archive ({cause}); publish it again")]
    Archive { origin: String, cause: String },
    #[error("{origin} is over the limit of {limit}; keep what is deployed in a smaller source")]
    TooLarge { origin: String, limit: String },
    #[error("{message}")]
    Registry { kind: ErrorKind, message: String },
    #[error("{message}")]
    RegistryDenied { message: String },
    #[error("{message}")]
    Throttled { message: String, wait: Duration },
    #[error("{path:?} does not exist in the source; check the path and the revision")]
    NoPath { path: String },
    #[error("{path:?} leaves the source; write a path inside it")]
    OutsidePath { path: String },
    #[error("the symbolic link {link:?} leaves the source; remove it or point it inside")]
    OutsideLink { link: String },
    #[error("the symbolic link {link:?} leads nowhere; remove it or point it at a file")]
    BrokenLink { link: String },
    #[error(
        "{path:?} is a git submodule, which is not fetched without an entry in .gitmodules or with submodules turned \
         off; if it was committed by accident, remove it with `git rm --cached`"
    )]
    Submodule { path: String },
    #[error("the git submodule {path:?} cannot be read: {cause}")]
    UnreadSubmodule { path: String, cause: Box<Error> },
    #[error("{problem}")]
    Gitmodules { problem: String },
    #[error("{cause}; the source's own credentials go only to {server}, so give the submodule a URL there")]
    CredentialsWithheld { server: String, cause: Box<Error> },
    #[error("{url} has not sent it yet, and the fetch goes on")]
    StillFetching { url: String },
    #[error("the GitHub App cannot log in: {cause}")]
    GitHubApp { cause: String, is_outage: bool },
    #[error("{url} cannot be reached through a proxy such as {proxy}; {remedy}")]
    Proxy { url: String, proxy: String, remedy: &'static str },
    #[error("{path:?} is a folder; name a file in it")]
    NotAFile { path: String },
    #[error("{path:?} is a file; name the folder that holds it")]
    NotAFolder { path: String },
    #[error(
        "{path:?} is over the limit of {} MiB for one file; split it or leave it out",
        limits::FILE_BYTES >> 20
    )]
    FileTooLarge { path: String },
    #[error("cannot read {path} ({cause}); check the path and its permissions")]
    Directory { path: String, cause: String },
    #[error("cannot use the source cache ({cause}); check the cache directory and its free space")]
    Cache { cause: String },
    #[error("reading the source stopped unexpectedly ({cause}); try again")]
    Interrupted { cause: String },
}

impl Error {
    /// What a caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NotGranted { .. } | Self::TargetNotGranted { .. } => ErrorKind::Denied,
            Self::NoRepository { .. }
            | Self::NoRevision { .. }
            | Self::NoChart { .. }
            | Self::NoPath { .. }
            | Self::BrokenLink { .. } => ErrorKind::NotFound,
            Self::Unreachable { .. }
            | Self::Certificate { .. }
            | Self::TimedOut { .. }
            | Self::NeedsCredentials { .. }
            | Self::RefusedCredentials { .. }
            | Self::Protocol { .. }
            | Self::UnknownHostKey { .. }
            | Self::WrongHostKey { .. }
            | Self::RegistryDenied { .. }
            | Self::Throttled { .. }
            | Self::CredentialsWithheld { .. }
            | Self::StillFetching { .. }
            | Self::GitHubApp { is_outage: true, .. }
            | Self::Cache { .. }
            | Self::Interrupted { .. } => ErrorKind::Unavailable,
            Self::Registry { kind, .. } => *kind,
            Self::UnreadSubmodule { cause, .. } => match cause.kind() {
                // That would say that the path does not exist, which nobody knows.
                ErrorKind::NotFound => ErrorKind::Unavailable,
                kind => kind,
            },
            _ => ErrorKind::Invalid,
        }
    }

    pub(crate) fn too_large(origin: impl ToString, bytes: u64, of: &str) -> Self {
        Self::TooLarge { origin: origin.to_string(), limit: format!("{} MiB {of}", bytes >> 20) }
    }

    pub(crate) fn throttled(url: impl std::fmt::Display, status: StatusCode, wait: Duration) -> Self {
        let wait = wait.min(limits::ASKED_WAIT);
        let message =
            format!("{url} is busy (HTTP {status}) and asks to wait; it is left alone for {} s", wait.as_secs());
        Self::Throttled { message, wait }
    }

    pub(crate) fn cache(error: io::Error) -> Self {
        Self::Cache { cause: error.to_string() }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Interrupted { cause: excerpt(&error.to_string()) }
    }
}

/// The innermost cause, which is the one that means something to a user.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = iter::successors(Some(error), |error| error.source()).last();
    excerpt(&root.unwrap_or(error).to_string())
}

/// Text that a server may have chosen, as one short line.
pub(crate) fn excerpt(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    line.chars().take(200).collect()
}
