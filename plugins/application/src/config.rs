//! The Reconciler's `config`, which stands in for `argocd-cm`.

use argo_settings::Served;
use serde::Deserialize;

use crate::tracking::Method;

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

impl Default for Config {
    fn default() -> Self {
        Self {
            control_plane_namespace: argo_settings::DEFAULT_NAMESPACE.into(),
            namespaces: None,
            poll_seconds: 180,
            tracking_method: Method::default(),
            instance_label_key: "app.kubernetes.io/instance".into(),
            resource_health: false,
            health_scripts: None,
        }
    }
}

impl Config {
    pub fn served(&self) -> Served<'_> {
        Served::new(self.namespaces.as_deref(), &self.control_plane_namespace)
    }
}
