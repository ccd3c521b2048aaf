//! `status.release`: how far a release has come.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use wasmop_sdk::{Failure, Result};

const VERSION: u32 = 1;

/// In the order in which a release goes through them. An upgrade starts again from the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    PreHooks,
    Applying,
    PostHooks,
    Deployed,
    PreDeleteHooks,
    Deleting,
    PostDeleteHooks,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub version: u32,
    /// 1 until the installation has succeeded.
    pub revision: u32,
    pub phase: Phase,
    /// Counts the times that hooks were started anew, so that no earlier run is taken for this one.
    pub attempt: u32,
    /// A digest of the chart and the values.
    pub inputs: String,
    /// A digest of the objects that were last applied.
    pub objects: String,
    /// The hooks of this phase that have succeeded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finished: Vec<String>,
    /// Why a hook of this phase has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Whether the chart must be rendered to uninstall it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_delete_hooks: bool,
    /// For a chart that calls `lookup`: digests of the names of the children that it has rendered from these inputs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rendered: Vec<String>,
    /// The inputs that `rendered` is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rendered_from: String,
}

pub fn digest(text: &str) -> String {
    Sha256::digest(text)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Record {
    pub fn new(revision: u32, phase: Phase) -> Self {
        Self { version: VERSION, revision, phase, ..Self::default() }
    }

    pub fn stored(parent: &Value) -> Result<Option<Self>> {
        match Option::<Self>::deserialize(&parent["status"]["release"]) {
            Ok(record) if record.as_ref().is_none_or(|record| record.version == VERSION) => Ok(record),
            _ => Err(Failure::permanent(
                "status.release is damaged or from a later wasmop; build the plugin with that one, or remove the field",
            )),
        }
    }

    pub fn is_upgrade(&self) -> bool {
        self.revision > 1
    }

    pub fn was_installed(&self) -> bool {
        self.is_upgrade() || self.phase >= Phase::Deployed
    }

    /// The hooks that this phase runs.
    pub fn event(&self) -> Option<&'static str> {
        match (self.phase, self.is_upgrade()) {
            (Phase::PreHooks, false) => Some("pre-install"),
            (Phase::PreHooks, true) => Some("pre-upgrade"),
            (Phase::PostHooks, false) => Some("post-install"),
            (Phase::PostHooks, true) => Some("post-upgrade"),
            (Phase::PreDeleteHooks, _) => Some("pre-delete"),
            (Phase::PostDeleteHooks, _) => Some("post-delete"),
            _ => None,
        }
    }

    pub fn enter(&mut self, phase: Phase) {
        (self.phase, self.failure) = (phase, None);
        self.finished.clear();
    }

    /// Runs the failed hook again, and then those after it.
    pub fn retry(&mut self) {
        (self.attempt, self.failure) = (self.attempt.saturating_add(1), None);
    }

    /// Takes note of another chart or other values, which give these objects. As in operator-sdk, that is an
    /// upgrade only if the objects differ.
    pub fn change(&mut self, inputs: &str, objects: &str) {
        self.inputs = inputs.into();
        self.retry();
        if self.phase > Phase::Deployed {
            return;
        }
        if !self.was_installed() {
            self.enter(if self.phase == Phase::PreHooks { Phase::PreHooks } else { Phase::Applying });
        } else if objects == self.objects && matches!(self.phase, Phase::Deployed | Phase::PreHooks) {
            self.enter(Phase::Deployed);
        } else {
            self.revision = self.revision.saturating_add(1);
            self.enter(Phase::PreHooks);
        }
    }
}
