//! The Reconciler, read the same way from a cluster and from a file.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Artifact, Limits, LimitsSpec, MetricsSpec, NamespacedName, Permissions, Rollout, Span, Target};
use crate::{Kind, json};

pub const API_VERSION: &str = "wasmop.dev/v1alpha1";
pub const KIND: &str = "Reconciler";

/// A Reconciler as it was found. One that is wrong has a name all the same, to report under.
#[derive(Clone, Debug, PartialEq)]
pub struct Reconciler {
    pub name: String,
    pub labels: Value,
    pub spec: Result<Arc<Spec>, String>,
    /// Read by themselves, so that a mistake elsewhere cannot keep a withdrawn grant in force.
    pub(super) permissions: Option<Permissions>,
    pub(super) mode: Option<ReconcilerMode>,
}

/// Which plugin serves which kind, and what it may do.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    #[serde(rename = "for")]
    pub target: Target,
    pub plugin: Artifact,
    /// Components that the plugin may run, by name.
    #[serde(default)]
    pub tools: BTreeMap<String, Artifact>,
    /// Handed to the plugin.
    #[serde(default)]
    pub config: Map<String, Value>,
    #[serde(default)]
    pub permissions: Permissions,
    /// `observe` reports what it would do, and `suspended` does nothing. Neither writes a parent or child.
    #[serde(default)]
    pub mode: ReconcilerMode,
    /// Impersonated for lookups and children in this cluster.
    pub service_account: Option<NamespacedName>,
    #[serde(default)]
    pub limits: LimitsSpec,
    #[serde(default)]
    pub metrics: MetricsSpec,
    /// How often each parent is reconciled when nothing changes. 10m.
    pub resync: Option<Span>,
    pub rollout: Option<Rollout>,
    /// Taken out of `rollout`, which is then None unless it has steps.
    #[serde(skip)]
    pub approved: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ReconcilerMode {
    #[default]
    Active,
    Observe,
    Suspended,
}

impl Reconciler {
    /// `folder` holds the file it came from; None for the cluster.
    pub fn parse(object: &Value, folder: Option<&Path>) -> Self {
        let name = json::text(&object["metadata"]["name"]).to_owned();
        let spec = Spec::parse(&name, object, folder).map(Arc::new);
        let part = |field: &str| without_empty_keys(object["spec"][field].clone());
        Self {
            name,
            labels: object["metadata"]["labels"].clone(),
            spec,
            permissions: Permissions::deserialize(part("permissions")).ok(),
            mode: ReconcilerMode::deserialize(part("mode")).ok(),
        }
    }

    /// For one that is wrong: the spec in force, with as much of this one's restraints as can be read.
    pub fn restraining(&self, in_force: &Spec) -> Spec {
        Spec {
            permissions: self.permissions.clone().unwrap_or_else(|| in_force.permissions.clone()),
            mode: self.mode.filter(|mode| *mode != ReconcilerMode::Active).unwrap_or(in_force.mode),
            ..in_force.clone()
        }
    }
}

impl Spec {
    fn parse(name: &str, object: &Value, folder: Option<&Path>) -> Result<Self, String> {
        // The name goes into label values and annotation keys.
        let plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
        let ends_plain = name.starts_with(plain) && name.ends_with(plain);
        if name.len() > 63 || !ends_plain || !name.chars().all(|letter| plain(letter) || matches!(letter, '-' | '.')) {
            return Err(format!("metadata.name: `{name}` must be 1 to 63 lower-case letters, digits, dashes and dots"));
        }
        let known = ["apiVersion", "kind", "metadata", "spec", "status"];
        if let Some((key, _)) = json::fields(object).find(|(key, _)| !known.contains(&key.as_str())) {
            return Err(format!("unknown field `{key}`; a Reconciler's settings go under `spec`"));
        }
        let mut spec: Self = json::typed("spec", &without_empty_keys(object["spec"].clone()))?;
        if spec.target.kind().same_kind(&Kind::new(API_VERSION, KIND)) {
            return Err("spec.for: a plugin for Reconcilers could change its own grants; choose another kind".into());
        }
        if spec.plugin.limits.is_some() {
            return Err("spec.plugin.limits: a plugin's limits go in spec.limits".into());
        }
        spec.metrics.check().map_err(|error| format!("spec.metrics.{error}"))?;
        if let Some(rollout) = &spec.rollout {
            rollout.check().map_err(|error| format!("spec.rollout.{error}"))?;
        }
        spec.approved = spec.rollout.as_mut().and_then(|rollout| rollout.approved.take());
        spec.rollout.take_if(|rollout| rollout.steps.is_none());
        spec.plugin.settle(folder).map_err(|error| format!("spec.plugin.{error}"))?;
        for (name, tool) in &mut spec.tools {
            tool.settle(folder).map_err(|error| format!("spec.tools.{name}.{error}"))?;
        }
        Ok(spec)
    }

    /// This spec for the plugin of an earlier one, unless this one would refuse that plugin.
    pub fn with_plugin_of(&self, earlier: &Self) -> Option<Self> {
        // Becoming active together with a new plugin was meant for that plugin.
        let activates_another = self.mode == ReconcilerMode::Active && self.plugin.source != earlier.plugin.source;
        let mode = if activates_another { earlier.mode } else { self.mode };
        let fits =
            self.target.kind().same_kind(&earlier.target.kind()) && self.plugin.trusts_signers_of(&earlier.plugin);
        fits.then(|| Self { plugin: earlier.plugin.clone(), config: earlier.config.clone(), mode, ..self.clone() })
    }

    /// Whether it lets a plugin do anything other than an earlier one did.
    pub fn changes_restraints_of(&self, earlier: &Self) -> bool {
        (&self.permissions, self.mode, &self.service_account, &self.plugin.verify)
            != (&earlier.permissions, earlier.mode, &earlier.service_account, &earlier.plugin.verify)
    }

    pub fn limits(&self) -> Limits {
        self.limits.or(Limits::PLUGIN)
    }

    pub fn resync(&self) -> Duration {
        self.resync.map_or(Duration::from_mins(10), |span| span.0)
    }

    pub fn config_json(&self) -> String {
        Value::Object(self.config.clone()).to_string()
    }
}

/// A key whose entries are all commented out is null, which the API server takes as absent.
fn without_empty_keys(mut value: Value) -> Value {
    if let Value::Object(fields) = &mut value {
        fields.retain(|_, field| !field.is_null());
        for (_, field) in fields.iter_mut().filter(|(key, _)| *key != "config") {
            *field = without_empty_keys(field.take());
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(changes: Value, folder: Option<&str>) -> Result<Arc<Spec>, String> {
        let mut spec =
            json!({"for": {"apiVersion": "a.test/v1", "kind": "A"}, "plugin": {"source": "oci://r.test/a:1"}});
        json_patch::merge(&mut spec, &changes);
        Reconciler::parse(&json!({"metadata": {"name": "a"}, "spec": spec}), folder.map(Path::new)).spec
    }

    #[test]
    fn a_mistyped_key_is_named_with_its_path_and_the_right_ones() {
        let error = parse(json!({"permissions": {"manages": []}}), None).unwrap_err();
        assert!(error.starts_with("spec.permissions.manages: unknown field") && error.contains("`manage`"), "{error}");
    }

    #[test]
    fn only_a_reconciler_in_a_file_may_name_a_path() {
        let path = json!({"plugin": {"source": "a.wasm"}});
        assert_eq!(parse(path.clone(), Some("/etc/wasmop")).unwrap().plugin.source, "/etc/wasmop/a.wasm");
        assert!(parse(path, None).unwrap_err().starts_with("spec.plugin.source"));
    }

    #[test]
    fn verification_with_no_key_is_refused_rather_than_skipped() {
        let error = parse(json!({"plugin": {"verify": {"publicKeys": []}}}), None).unwrap_err();
        assert!(error.starts_with("spec.plugin.verify.publicKeys"), "{error}");
    }
}
