//! What the Application and ApplicationSet plugins read from the control-plane namespace:
//! repositories, clusters and projects, in the forms that Argo CD keeps them. Also the names,
//! globs, pointers and jq paths that both kinds use.
//!
//! Errors are the SDK's: `NotFound` for an unknown cluster or project, `Invalid` for a setting
//! that is wrong or not supported, and `Denied` for what a project forbids. A failed read keeps
//! the host's kind. No message holds a credential.

#![deny(missing_docs)]

mod argocd_cm;
mod clusters;
mod github_app;
mod glob;
mod jq;
pub mod names;
pub mod pointer;
mod project;
mod repositories;
mod secret;
mod selector;
mod served;
mod typed;

use std::cell::OnceCell;

use wasmop_sdk::{Context, Error, ErrorKind, Reader};

pub use argocd_cm::{ARGOCD_CM, ArgoCdCm, CMD_PARAMS_CM};
pub use clusters::{Cluster, IN_CLUSTER};
pub use glob::Glob;
pub use jq::JqPath;
pub use project::{GlobalProject, Project, SyncWindow};
pub use repositories::CONFIG_MAPS;
pub use selector::Selector;
pub use served::Served;
pub use typed::typed;

/// Where Argo CD keeps its settings unless told otherwise.
pub const DEFAULT_NAMESPACE: &str = "argocd";

/// The settings in one namespace. Each sort of Secret is read once, when it is first needed.
pub struct Settings<'a> {
    reader: Reader<'a>,
    namespace: &'a str,
    argocd_cm: OnceCell<Result<ArgoCdCm, Error>>,
    clusters: OnceCell<Result<Vec<Cluster>, Error>>,
    repositories: OnceCell<Result<Vec<secret::Secret>, Error>>,
}

impl<'a> Settings<'a> {
    /// Needs `read` grants there for Secrets, AppProjects, [`ARGOCD_CM`] and [`CONFIG_MAPS`].
    pub fn new(context: &'a Context, namespace: &'a str) -> Self {
        let reader = context.cluster().namespace(namespace);
        Self { reader, namespace, argocd_cm: OnceCell::new(), clusters: OnceCell::new(), repositories: OnceCell::new() }
    }

    /// Reads anything else in that namespace.
    pub fn reader(&self) -> Reader<'a> {
        self.reader
    }
}

fn invalid(message: String) -> Error {
    Error { kind: ErrorKind::Invalid, message }
}

#[cfg(test)]
mod tests;
