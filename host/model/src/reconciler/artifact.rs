//! Where a plugin or tool comes from.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LimitsSpec, Span};
use crate::oci::{PublicKey, Reference};

/// A WebAssembly component.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Artifact {
    /// `oci://REGISTRY/REPOSITORY:TAG` or `@DIGEST`. A Reconciler in a file may give a path.
    pub source: String,
    /// A Secret of type kubernetes.io/dockerconfigjson.
    pub pull_secret: Option<NamespacedName>,
    /// Refuse the artifact unless it is signed.
    pub verify: Option<Verify>,
    /// How often to look whether the tag has moved. Never by default.
    pub poll: Option<Span>,
    /// For a tool only: what one run may use.
    pub limits: Option<LimitsSpec>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Verify {
    /// PEM keys, one of which made a cosign signature of the artifact.
    pub public_keys: Vec<String>,
}

pub enum Location {
    Registry(Reference),
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamespacedName {
    pub namespace: String,
    pub name: String,
}

impl Artifact {
    /// What a command line names: a file if there is one or the text can only be one, else a reference.
    pub fn from_argument(argument: &str) -> Self {
        let is_file = Path::new(argument).exists()
            || argument.ends_with(".wasm")
            || argument.starts_with(['.', '/'])
            || !argument.contains('/');
        let source =
            if is_file || argument.starts_with("oci://") { argument.into() } else { format!("oci://{argument}") };
        Self { source, ..Self::default() }
    }

    pub fn location(&self) -> Result<Location, String> {
        if self.source.starts_with("oci://") {
            self.source.parse().map(Location::Registry).map_err(|error| error.to_string())
        } else {
            Ok(Location::File(self.source.clone().into()))
        }
    }

    pub fn is_a_tag(&self) -> bool {
        matches!(self.location(), Ok(Location::Registry(reference)) if reference.digest().is_none())
    }

    /// A recorded source and digest, under this one's login and keys. A file's digest is for the caller to check.
    /// None if it is in another repository or folder: whoever can write a status must not choose code.
    pub fn at(&self, source: &str, digest: &str) -> Option<Self> {
        let unpinned = source.split_once('@').map_or(source, |(unpinned, _)| unpinned);
        let source = if source.starts_with("oci://") { format!("{unpinned}@{digest}") } else { source.into() };
        self.is_beside(&source).then(|| Self { source, ..self.clone() })
    }

    fn is_beside(&self, source: &str) -> bool {
        match (self.location(), Self { source: source.into(), ..Self::default() }.location()) {
            (Ok(Location::Registry(ours)), Ok(Location::Registry(theirs))) => {
                (ours.registry(), ours.repository()) == (theirs.registry(), theirs.repository())
            }
            (Ok(Location::File(ours)), Ok(Location::File(theirs))) => ours.parent() == theirs.parent(),
            _ => false,
        }
    }

    pub fn public_keys(&self) -> Result<Vec<PublicKey>, String> {
        let keys = self.verify.iter().flat_map(|verify| &verify.public_keys).enumerate();
        keys.map(|(index, pem)| {
            PublicKey::from_pem(pem).map_err(|error| format!("verify.publicKeys[{index}]: {error}"))
        })
        .collect()
    }

    /// Whether whatever passed the other's verification would pass this one's.
    pub(super) fn trusts_signers_of(&self, other: &Self) -> bool {
        self.verify.as_ref().is_none_or(|ours| {
            other
                .verify
                .as_ref()
                .is_some_and(|theirs| theirs.public_keys.iter().all(|key| ours.public_keys.contains(key)))
        })
    }

    /// Checks it, and makes a path relative to `folder`. With no folder, paths are refused.
    pub(super) fn settle(&mut self, folder: Option<&Path>) -> Result<(), String> {
        if self.verify.is_some() && self.public_keys()?.is_empty() {
            return Err("verify.publicKeys: is empty; give a key, or remove `verify`".into());
        }
        let Location::File(path) = self.location().map_err(|error| format!("source: {error}"))? else { return Ok(()) };
        let Some(folder) = folder.filter(|_| !self.source.contains("://")) else {
            return Err(format!(
                "source: `{}` must start with oci://; only a Reconciler in a --config file may give a path",
                self.source
            ));
        };
        if self.verify.is_some() {
            return Err("verify: a file has no signature; push it and give an oci:// source".into());
        }
        self.source = folder.join(path).display().to_string();
        Ok(())
    }
}
