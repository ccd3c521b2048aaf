use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::generate::Generator;
use crate::problem::{Problem, Reason, typed};
use crate::rollout::Strategy;

/// Which Applications to make, and how to keep them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// Each gives sets of parameters: list, clusters, git, pullRequest, scmProvider, plugin, clusterDecisionResource, matrix or merge.
    // Open in the CRD, so that a generator that is not supported reaches the plugin and is named.
    #[schemars(with = "Vec<Map<String, Value>>")]
    pub generators: Vec<Generator>,
    /// The metadata and spec of an Application, with parameters in its strings.
    pub template: Map<String, Value>,
    /// Whether strings are Go templates, as in {{.key}}, instead of plain {{key}}.
    pub go_template: Option<bool>,
    /// Options of text/template, such as missingkey=error.
    pub go_template_options: Option<Vec<String>>,
    /// YAML that is rendered as a whole and merged over each Application.
    pub template_patch: Option<String>,
    sync_policy: Option<SyncPolicy>,
    /// Labels and annotations of an Application whose live values stay.
    pub preserved_fields: Option<PreservedFields>,
    /// Other fields of an Application whose live values stay.
    pub ignore_application_differences: Option<Vec<IgnoreRule>>,
    /// The order in which Applications are synced and deleted.
    #[schemars(with = "Option<Map<String, Value>>")]
    #[serde(default, skip_serializing)]
    pub strategy: Strategy,
    /// Has no effect: nested selectors always apply.
    #[serde(rename = "applyNestedSelectors")]
    _apply_nested_selectors: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SyncPolicy {
    /// What may be done to Applications besides creating them. The default, sync, updates and deletes.
    applications_sync: Option<ApplicationsSync>,
    /// Whether an Application's objects outlive it.
    preserve_resources_on_deletion: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ApplicationsSync {
    Sync,
    CreateOnly,
    CreateUpdate,
    CreateDelete,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PreservedFields {
    pub annotations: Option<Vec<String>>,
    pub labels: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IgnoreRule {
    /// The one Application that this is about; all if absent.
    pub name: Option<String>,
    pub json_pointers: Option<Vec<String>>,
    pub jq_path_expressions: Option<Vec<String>>,
}

impl Spec {
    pub fn parse(spec: &Value) -> Result<Self, Problem> {
        let mut spec = spec.clone();
        drop_nulls(&mut spec);
        let spec: Self = typed(Reason::InvalidSpec, "spec", spec)?;
        spec.strategy.check()?;
        for (index, generator) in spec.generators.iter().enumerate() {
            generator.check(&format!("spec.generators[{index}]"), 0)?;
        }
        Ok(spec)
    }

    pub fn policy(&self) -> ApplicationsSync {
        self.own_policy().unwrap_or(ApplicationsSync::Sync)
    }

    pub fn own_policy(&self) -> Option<ApplicationsSync> {
        self.sync_policy.as_ref()?.applications_sync
    }

    pub fn set_policy(&mut self, policy: Option<ApplicationsSync>) {
        self.sync_policy.get_or_insert_default().applications_sync = policy;
    }

    /// Adds to `preservedFields`.
    pub fn preserve(&mut self, labels: Vec<String>, annotations: Vec<String>) {
        if !labels.is_empty() || !annotations.is_empty() {
            let fields = self.preserved_fields.get_or_insert_default();
            fields.labels.get_or_insert_default().extend(labels);
            fields.annotations.get_or_insert_default().extend(annotations);
        }
    }

    pub fn names_a_policy(&self) -> bool {
        self.own_policy().is_some()
    }

    pub fn preserves_resources(&self) -> bool {
        self.sync_policy.as_ref().is_some_and(|policy| policy.preserve_resources_on_deletion == Some(true))
    }
}

impl ApplicationsSync {
    pub fn updates(self) -> bool {
        matches!(self, Self::Sync | Self::CreateUpdate)
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Sync | Self::CreateDelete)
    }
}

/// For a set that is being deleted, whatever else is wrong with it. Only an order of deletion must be understood.
pub fn strategy_of(spec: &Value) -> Result<Strategy, Problem> {
    let mut strategy = spec["strategy"].clone();
    if strategy["deletionOrder"].is_null() {
        return Ok(Strategy::default());
    }
    drop_nulls(&mut strategy);
    typed(Reason::InvalidSpec, "spec.strategy", strategy)
}

/// A key left without a value in YAML is absent, as under Argo CD's CRD. In a user's own data it
/// stays: Helm reads a null as "remove the default".
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            let structured =
                fields.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "valuesObject" | "elements" | "input"));
            structured.for_each(|(_, value)| drop_nulls(value));
        }
        _ => {}
    }
}
