//! The Reconciler's `config`, over what Argo CD's ConfigMaps say.

mod exclusions;
mod inherited;

use std::collections::BTreeMap;

use argo_settings::{ARGOCD_CM, ArgoCdCm, CMD_PARAMS_CM, Served, Settings};
use serde::Deserialize;
use serde_json::{Map, Value};
use wasmop_sdk::{Context, Error, ErrorKind};

use crate::api::{self, Source};
use crate::tracking::Method;
use crate::trouble::Trouble;
use inherited::Inherited;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Config {
    /// Holds the AppProjects, and the Secrets of repositories and clusters.
    pub control_plane_namespace: String,
    /// Globs. Writing an Application there is as good as holding the plugin's grants.
    namespaces: Option<Vec<String>>,
    pub poll_seconds: u32,
    pub tracking_method: Method,
    pub instance_label_key: String,
    pub kustomize_build_options: String,
    /// The tool for a source with `helm.version: v3`.
    pub helm3_tool: Option<String>,
    plugins: BTreeMap<String, Plugin>,
    #[serde(skip)]
    pub inherited: Inherited,
    /// Why Argo CD's ConfigMaps could not be used.
    #[serde(skip)]
    pub trouble: Option<Trouble>,
    /// Whether `status.resources` holds each object's health, at one write for each change.
    pub resource_health: bool,
    pub health_scripts: Option<ScriptFolder>,
}

/// A folder that is laid out as Argo CD's `resource_customizations`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScriptFolder {
    #[serde(rename = "repoURL")]
    pub repo_url: String,
    #[serde(default)]
    pub target_revision: String,
    #[serde(default)]
    pub path: String,
}

/// What a name in `source.plugin` stands for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plugin {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            control_plane_namespace: argo_settings::DEFAULT_NAMESPACE.into(),
            namespaces: None,
            poll_seconds: 180,
            kustomize_build_options: String::new(),
            helm3_tool: None,
            plugins: BTreeMap::new(),
            inherited: Inherited::default(),
            trouble: None,
            tracking_method: Method::default(),
            instance_label_key: "app.kubernetes.io/instance".into(),
            resource_health: false,
            health_scripts: None,
        }
    }
}

impl Config {
    pub fn load(context: &Context) -> wasmop_sdk::Result<Self> {
        let own: Self = context.config()?;
        Ok(match own.over_config_maps(context, context.config()?) {
            Ok(config) => config,
            Err(trouble) => Self { trouble: Some(trouble), ..own },
        })
    }

    fn over_config_maps(&self, context: &Context, mut keys: Map<String, Value>) -> Result<Self, Trouble> {
        let home = &self.control_plane_namespace;
        let settings = Settings::new(context, home);
        let mut warnings = Vec::new();
        let mut if_granted = |name, read: Result<ArgoCdCm, Error>| match read {
            Err(error) if error.kind == ErrorKind::Denied => {
                warnings.push(format!("{name} is not followed: {}", error.message));
                Ok(ArgoCdCm::default())
            }
            read => read,
        };
        let general = &if_granted(ARGOCD_CM, settings.argocd_cm().cloned())?;
        let parameters = &if_granted(CMD_PARAMS_CM, settings.cmd_params())?;
        inherited::fill(&mut keys, general, parameters, home).map_err(Trouble::spec)?;
        let config = argo_settings::typed("config", keys.into()).map_err(Trouble::spec)?;
        let mut inherited = Inherited::new(general, parameters).map_err(Trouble::spec)?;
        inherited.warnings.extend(warnings);
        Ok(Self { inherited, ..config })
    }

    /// Whether there is a tool for what a source asks for.
    pub fn check_source(&self, source: &Source, field: &str) -> Result<(), String> {
        if !source.plugin.is_empty() {
            self.plugin(source, field)?;
        }
        if source.wants_helm_3() && self.helm3_tool.is_none() {
            return Err(format!(
                "{field}.helm.version is v3, and the helm tool is Helm 4; remove it, or set the Reconciler's \
                 config.helm3Tool to helm to render such sources with Helm 4"
            ));
        }
        Ok(())
    }

    pub fn plugin(&self, source: &Source, field: &str) -> Result<&Plugin, String> {
        if let Some(other) = source.plugin.keys().find(|key| *key != "name" && *key != "env") {
            return Err(api::unsupported(&format!("{field}.plugin.{other}")));
        }
        let name = source.plugin.get("name").and_then(Value::as_str).unwrap_or_default();
        self.plugins.get(name).ok_or_else(|| {
            format!("{field}.plugin is not supported with the name {name:?}; add it to the Reconciler's config.plugins")
        })
    }

    pub fn served(&self) -> Served<'_> {
        Served::new(self.namespaces.as_deref(), &self.control_plane_namespace)
    }
}
