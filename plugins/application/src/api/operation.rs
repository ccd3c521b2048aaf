//! What is asked of one sync.

use serde::{Deserialize, Serialize};

use super::{Retry, Target, Unknown, is_default, refuse_unknown};
use crate::resource::Key;

/// The top-level `operation`: a request for one sync.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Operation {
    #[serde(skip_serializing_if = "is_default")]
    pub sync: Option<SyncRequest>,
    pub initiated_by: Initiator,
    pub retry: Retry,
    #[serde(skip_serializing_if = "is_default")]
    pub info: Vec<Info>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncRequest {
    /// Overrides of the spec's sources and revisions.
    #[serde(flatten)]
    pub target: Target,
    #[serde(skip_serializing_if = "is_default")]
    pub prune: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub dry_run: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub sync_options: Vec<String>,
    /// If there are any, only these are synced.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: Vec<Selection>,
    /// If there are any, they stand in for what the sources give.
    #[serde(skip_serializing_if = "is_default")]
    pub manifests: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub sync_strategy: Strategy,
    #[serde(skip_serializing_if = "is_default")]
    pub auto_heal_attempts_count: u32,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub kind: String,
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Strategy {
    #[serde(skip_serializing_if = "is_default")]
    pub hook: Option<StrategyOptions>,
    /// Runs no hooks.
    #[serde(skip_serializing_if = "is_default")]
    pub apply: Option<StrategyOptions>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StrategyOptions {
    #[serde(skip_serializing_if = "is_default")]
    pub force: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Initiator {
    #[serde(skip_serializing_if = "is_default")]
    pub username: String,
    #[serde(skip_serializing_if = "is_default")]
    pub automated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    pub name: String,
    pub value: String,
}

impl Operation {
    /// In the form that comes back unchanged from the status.
    pub fn normalized(mut self) -> Self {
        if let Some(SyncRequest { target, .. }) = &mut self.sync {
            for source in target.source.iter_mut().chain(&mut target.sources) {
                *source = std::mem::take(source).normalized();
            }
        }
        self
    }

    pub fn check(&self) -> Result<&SyncRequest, String> {
        refuse_unknown("operation", &self.unknown)?;
        self.retry.check("operation.retry")?;
        let sync = self.sync.as_ref().ok_or("operation.sync is required; `sync: {}` is enough")?;
        refuse_unknown("operation.sync", &sync.unknown)?;
        Ok(sync)
    }
}

impl SyncRequest {
    pub fn is_partial(&self) -> bool {
        !self.resources.is_empty()
    }

    pub fn selects(&self, key: &Key) -> bool {
        !self.is_partial() || self.resources.iter().any(|chosen| chosen.names(key))
    }

    pub fn forces(&self) -> bool {
        [&self.sync_strategy.hook, &self.sync_strategy.apply].into_iter().flatten().any(|options| options.force)
    }
}

impl Selection {
    pub fn names(&self, key: &Key) -> bool {
        (&self.group, &self.kind, &self.name) == (&key.group, &key.kind, &key.name)
            && (self.namespace.is_empty() || self.namespace == key.namespace)
    }
}

impl From<&Key> for Selection {
    fn from(key: &Key) -> Self {
        let Key { group, kind, namespace, name } = key.clone();
        Self { group, kind, name, namespace }
    }
}
