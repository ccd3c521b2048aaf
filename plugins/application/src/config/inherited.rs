//! What Argo CD's two ConfigMaps say, as far as it changes what happens to an Application.

use std::collections::BTreeMap;

use argo_settings::{ARGOCD_CM, ArgoCdCm, CMD_PARAMS_CM, GlobalProject};
use jiff::SignedDuration;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::exclusions::Exclusions;
use crate::api::IgnoreRule;
use crate::tracking::Method;

const POLL: &str = "timeout.reconciliation";

/// The settings that `config` has no key for.
#[derive(Default)]
pub struct Inherited {
    /// Each with the key that it came from.
    pub ignore_differences: Vec<(String, IgnoreRule)>,
    pub exclusions: Exclusions,
    pub global_projects: Vec<GlobalProject>,
    pub installation_id: Option<String>,
    pub skips_submodules: bool,
    /// Why no Application is synced.
    pub refusal: Option<String>,
    pub warnings: Vec<String>,
    /// The keys that are set to `false`.
    switched_off: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Ignored {
    json_pointers: Option<Vec<String>>,
    jq_path_expressions: Option<Vec<String>>,
    managed_fields_managers: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Customization {
    ignore_differences: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct CompareOptions {
    ignore_aggregated_roles: bool,
    ignore_resource_status_field: Value,
}

/// Gives `config` the keys that it does not set itself.
pub fn fill(
    config: &mut Map<String, Value>,
    general: &ArgoCdCm,
    parameters: &ArgoCdCm,
    home: &str,
) -> Result<(), String> {
    let mut found = Map::new();
    if let Some(method) = general.get("application.resourceTrackingMethod")
        && !config.contains_key("trackingMethod")
    {
        let place = format!("{ARGOCD_CM}: application.resourceTrackingMethod");
        argo_settings::typed::<Method>(&place, method.into())?;
        found.insert("trackingMethod".into(), method.into());
    }
    if let Some(interval) = general.get(POLL).and_then(seconds) {
        found.insert("pollSeconds".into(), interval.into());
    }
    for (name, key) in
        [("instanceLabelKey", "application.instanceLabelKey"), ("kustomizeBuildOptions", "kustomize.buildOptions")]
    {
        if let Some(value) = general.get(key) {
            found.insert(name.into(), value.into());
        }
    }
    found.insert("namespaces".into(), parameters.list("application.namespaces").chain([home]).collect());
    found.insert("resourceHealth".into(), (parameters.flag("controller.resource.health.persist") == Some(true)).into());
    for (name, value) in found {
        config.entry(name).or_insert(value);
    }
    Ok(())
}

impl Inherited {
    pub fn new(general: &ArgoCdCm, parameters: &ArgoCdCm) -> Result<Self, String> {
        let listed = |key| general.get(key).map_or(Ok(Vec::new()), |text| yaml(key, text));
        let mut inherited = Self::default();
        if general.entries().next().is_some() {
            inherited.exclusions = Exclusions::new(listed("resource.exclusions")?, listed("resource.inclusions")?);
        }
        let combined = "resource.customizations";
        let customizations: BTreeMap<String, Option<Customization>> =
            yaml(combined, general.get(combined).unwrap_or_default())?;
        for (kind, customization) in customizations {
            inherited.ignore(combined, &kind, yaml(combined, &customization.unwrap_or_default().ignore_differences)?);
        }
        for (kind, text) in general.customizations("ignoreDifferences") {
            let key = format!("{combined}.ignoreDifferences.{}", kind.replace("*/*", "all").replace('/', "_"));
            inherited.ignore(&key, &kind, yaml(&key, text)?);
        }
        inherited.compare_options(general)?;

        let impersonation = "application.sync.impersonation.enabled";
        if general.flag(impersonation) == Some(true) {
            inherited.refusal = Some(format!("{ARGOCD_CM}: {}", crate::api::unsupported(impersonation)));
        }
        inherited.global_projects = yaml("globalProjects", general.get("globalProjects").unwrap_or_default())?;
        inherited.installation_id = general.get("installationID").map(Into::into);
        inherited.skips_submodules = parameters.flag("reposerver.enable.git.submodule") == Some(false);
        if let Some(interval) = general.get(POLL).filter(|interval| seconds(interval).is_none()) {
            let warning = format!("{ARGOCD_CM}: {POLL}: {interval:?} is not a duration such as 180s, and is ignored");
            inherited.warnings.push(warning);
        }
        let timeout = "controller.sync.timeout.seconds";
        if parameters.get(timeout).is_some_and(|seconds| seconds != "0") {
            inherited.warnings.push(format!("{CMD_PARAMS_CM}: {timeout} is not supported; a sync has no time-out"));
        }
        let off = general.entries().filter(|(key, _)| general.flag(key) == Some(false));
        inherited.switched_off = off.map(|(key, _)| key.into()).collect();
        Ok(inherited)
    }

    /// For a switch that is on by default.
    pub fn require(&self, key: &str) -> Result<(), String> {
        if self.switched_off.iter().any(|off| off == key) {
            return Err(format!("{ARGOCD_CM}: {key} is false, so this is not synced"));
        }
        Ok(())
    }

    fn compare_options(&mut self, general: &ArgoCdCm) -> Result<(), String> {
        let key = "resource.compareoptions";
        let options: CompareOptions = yaml(key, general.get(key).unwrap_or_default())?;
        if options.ignore_aggregated_roles {
            let jq_path_expressions = Some(vec!["select(.aggregationRule != null) | .rules".into()]);
            self.ignore(
                key,
                "rbac.authorization.k8s.io/ClusterRole",
                Ignored { jq_path_expressions, ..Ignored::default() },
            );
        }
        if [json!("none"), json!("off"), json!(false)].contains(&options.ignore_resource_status_field) {
            let warning = "ignoreResourceStatusField is not supported; a status is never compared";
            self.warnings.push(format!("{ARGOCD_CM}: {key}: {warning}"));
        }
        Ok(())
    }

    fn ignore(&mut self, key: &str, group_and_kind: &str, ignored: Ignored) {
        let (group, kind) = group_and_kind.split_once('/').unwrap_or(("", group_and_kind));
        let rule = IgnoreRule {
            group: group.into(),
            kind: kind.into(),
            json_pointers: ignored.json_pointers.unwrap_or_default(),
            jq_path_expressions: ignored.jq_path_expressions.unwrap_or_default(),
            managed_fields_managers: ignored.managed_fields_managers.unwrap_or_default(),
            ..IgnoreRule::default()
        };
        self.ignore_differences.push((format!("{ARGOCD_CM}: {key}"), rule));
    }
}

fn yaml<T: DeserializeOwned + Default>(key: &str, text: &str) -> Result<T, String> {
    let place = format!("{ARGOCD_CM}: {key}");
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Ok(T::default());
    }
    let value = serde_saphyr::from_str(text).map_err(|error| format!("{place}: {error}"))?;
    Ok(argo_settings::typed::<Option<T>>(&place, value)?.unwrap_or_default())
}

fn seconds(duration: &str) -> Option<u32> {
    if duration == "0" {
        return Some(0);
    }
    if let Some(days) = duration.trim().strip_suffix('d') {
        return days.parse::<u32>().ok()?.checked_mul(24 * 60 * 60);
    }
    duration.trim().parse::<SignedDuration>().ok()?.as_secs().try_into().ok()
}
