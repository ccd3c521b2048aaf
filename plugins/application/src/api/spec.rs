//! The `spec`: what to deploy, where and when.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Info, Retry, Source, Target, Unknown, is_default, refuse_unknown};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub project: String,
    source: Option<Source>,
    sources: Vec<Source>,
    pub destination: Destination,
    pub sync_policy: SyncPolicy,
    pub ignore_differences: Vec<IgnoreRule>,
    pub revision_history_limit: Option<u32>,
    /// For people to read.
    #[serde(rename = "info")]
    _info: Vec<Info>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Destination {
    #[serde(skip_serializing_if = "is_default")]
    pub server: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SyncPolicy {
    automated: Option<Automated>,
    pub sync_options: Vec<String>,
    pub retry: Option<Retry>,
    pub managed_namespace_metadata: Option<NamespaceMetadata>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Automated {
    enabled: Option<bool>,
    pub prune: bool,
    pub self_heal: bool,
    pub allow_empty: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NamespaceMetadata {
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct IgnoreRule {
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    #[serde(skip_serializing_if = "is_default")]
    pub json_pointers: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub jq_path_expressions: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub managed_fields_managers: Vec<String>,
}

impl Spec {
    /// The sources, with no revision resolved yet.
    pub fn target(&self) -> Target {
        Target { source: self.source.clone(), sources: self.sources.clone(), ..Target::default() }.at(Vec::new())
    }

    pub fn project(&self) -> &str {
        if self.project.is_empty() { "default" } else { &self.project }
    }

    pub fn automated(&self) -> Option<&Automated> {
        self.sync_policy.automated.as_ref().filter(|automated| automated.enabled != Some(false))
    }

    pub fn check(&self) -> Result<(), String> {
        refuse_unknown("spec", &self.unknown)?;
        self.sync_policy.retry.iter().try_for_each(|retry| retry.check("spec.syncPolicy.retry"))?;
        self.target().check()
    }
}
