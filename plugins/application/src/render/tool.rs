//! Runs Kustomize or Helm, and fetches the remote bases and charts that it asks for.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use wasmop_sdk::{Mount, Source, ToolError};

use super::Checkout;
use crate::resource::Resource;
use crate::trouble::Trouble;

/// Each level of remote sources takes one more run of the tool.
const MOST_LEVELS: usize = 10;

#[derive(Clone)]
pub struct Run {
    pub tool: String,
    pub arguments: Map<String, Value>,
    pub mounts: Vec<Mount>,
    /// The `helmCharts` that were rendered for it, each with the path at which its objects are mounted.
    charts: Vec<String>,
}

/// Takes a chart's mount, the run that rendered it and its YAML, and gives the YAML that is mounted.
type EditChart<'a> = &'a mut dyn FnMut(&str, Run, Vec<u8>) -> Result<Vec<u8>, Trouble>;

/// The arguments that are not the user's to give.
const RESERVED: [&str; 8] =
    ["path", "output", "variables", "refs", "cluster", "enableHelm", "helmTemplate", "loadRestrictionsNone"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Need {
    kind: String,
    url: String,
    chart: String,
    revision: String,
    template: Template,
    mount: String,
}

/// One of a kustomization's `helmCharts`.
#[derive(Default, Deserialize)]
struct Template {
    arguments: Map<String, Value>,
    /// The content of each value file.
    values: Vec<String>,
}

impl Run {
    /// `options` are the user's, so they may not hold the arguments that are the plugin's to give.
    pub fn new(tool: &str, checkout: &Checkout, options: &Map<String, Value>) -> Result<Self, Trouble> {
        if let Some(name) = RESERVED.iter().find(|name| options.contains_key(**name)) {
            return Err(Trouble::spec(crate::api::unsupported(&format!("{tool}.{name}"))));
        }
        let mut arguments = options.clone();
        if uses_variables(options) {
            arguments.insert("variables".into(), variables(checkout)?);
        }
        Ok(Self::with_arguments(tool, checkout, arguments))
    }

    pub fn with_arguments(tool: &str, checkout: &Checkout, mut arguments: Map<String, Value>) -> Self {
        arguments.insert("path".into(), format!("/src/{}", checkout.path("")).trim_end_matches('/').into());
        Self { tool: tool.into(), arguments, mounts: vec![checkout.tree.at("/src")], charts: Vec::new() }
    }

    pub fn output<T: DeserializeOwned>(&mut self, checkout: &Checkout) -> Result<T, Trouble> {
        self.output_with_charts(checkout, &mut |_, _, yaml| Ok(yaml))
    }

    pub fn output_with_charts<T: DeserializeOwned>(
        &mut self,
        checkout: &Checkout,
        edit: EditChart,
    ) -> Result<T, Trouble> {
        let output = self.bytes(checkout, edit)?;
        serde_json::from_slice(&output).map_err(|error| Trouble::content(error.to_string()).about(&self.tool))
    }

    fn bytes(&mut self, checkout: &Checkout, edit: EditChart) -> Result<Vec<u8>, Trouble> {
        let tool = &self.tool.clone();
        let failed = |why: String| Trouble::content(why).about(tool);
        for _ in 0..=MOST_LEVELS {
            match checkout.app.context.run_tool(tool, &self.mounts, &self.arguments)? {
                Ok(output) => return Ok(output),
                Err(ToolError::Failed(why)) => return Err(failed(why)),
                Err(ToolError::Needs(needs)) => {
                    for need in needs {
                        let need: Need = serde_json::from_str(&need).map_err(|error| failed(error.to_string()))?;
                        if need.kind == "helm" && tool != "helm" {
                            self.inflate(checkout, need, edit).map_err(|trouble| trouble.about("helmCharts"))?;
                        } else {
                            self.fetch(checkout, &need)
                                .map_err(|trouble| trouble.about(format!("{tool} needs a source")))?;
                        }
                    }
                }
            }
        }
        Err(failed(format!("remote sources are nested more than {MOST_LEVELS} deep")))
    }

    fn inflate(&mut self, checkout: &Checkout, need: Need, edit: EditChart) -> Result<(), Trouble> {
        let mut mounts = self.mounts.clone();
        mounts.retain(|mount| !self.charts.iter().any(|path| is_file_at(mount, path)));
        let mut helm = Self { tool: "helm".into(), arguments: need.template.arguments, mounts, charts: Vec::new() };
        let mut files = Vec::new();
        for (index, content) in need.template.values.into_iter().enumerate() {
            helm.mounts.push(Mount::File { path: format!("/values/{index}.yaml"), content: content.into() });
            files.push(format!("$values/{index}.yaml"));
        }
        // The host caches runs by their mounts, and no two Applications may share random values.
        let content = checkout.app.object.text("/metadata/uid").into();
        helm.mounts.push(Mount::File { path: "/values/owner".into(), content });
        helm.arguments.insert("refs".into(), json!({"values": "/values"}));
        helm.arguments.insert("valueFiles".into(), files.into());
        helm.arguments.insert("output".into(), "yaml".into());
        let yaml = helm.bytes(checkout, edit)?;
        helm.arguments.remove("output");
        self.mount_file(&need.mount, edit(&need.mount, helm, yaml)?);
        self.charts.push(need.mount);
        Ok(())
    }

    /// In place of any file that is there.
    pub fn mount_file(&mut self, path: &str, content: Vec<u8>) {
        self.mounts.retain(|mount| !is_file_at(mount, path));
        self.mounts.push(Mount::File { path: path.into(), content });
    }

    fn fetch(&mut self, checkout: &Checkout, need: &Need) -> Result<(), Trouble> {
        let app = checkout.app;
        let mut remote = match &*need.kind {
            "file" => Source::file(&need.url),
            _ => app.settings.source(&need.url, &need.chart, app.spec.project())?,
        };
        // A commit must not borrow the credentials of a repository that its project may not use.
        if remote.options.credentials.is_some() {
            app.admit_repository(&remote.url)
                .or_else(|_| app.admit_repository(remote.url.trim_start_matches("oci://")))?;
        }
        remote.options.poll_seconds = Some(app.config.poll_seconds);
        remote.options.refresh = app.wants_refresh();
        let resolved = app.context.resolve(&remote, &need.revision)?;
        self.mounts.push(app.context.open(&remote, &resolved)?.at(&need.mount));
        Ok(())
    }
}

fn is_file_at(mount: &Mount, place: &str) -> bool {
    matches!(mount, Mount::File { path, .. } if path == place)
}

/// The variables hold the revision, and would otherwise spoil the tool's cache for no use.
pub fn uses_variables(options: &Map<String, Value>) -> bool {
    options.values().any(|option| option.to_string().contains('$'))
}

pub fn variables(checkout: &Checkout) -> Result<Value, Trouble> {
    let Checkout { app, source, revision, .. } = checkout;
    Ok(json!({
        "ARGOCD_APP_NAME": app.tracking.instance,
        "ARGOCD_APP_NAMESPACE": app.spec.destination.namespace,
        "ARGOCD_APP_PROJECT_NAME": app.spec.project(),
        "ARGOCD_APP_REVISION": revision,
        "ARGOCD_APP_REVISION_SHORT": revision.get(..7).unwrap_or(revision),
        "ARGOCD_APP_REVISION_SHORT_8": revision.get(..8).unwrap_or(revision),
        "ARGOCD_APP_SOURCE_PATH": source.path,
        "ARGOCD_APP_SOURCE_REPO_URL": source.repo_url,
        "ARGOCD_APP_SOURCE_TARGET_REVISION": source.target_revision,
        "KUBE_VERSION": helm_tool::kube_version(checkout.discovery()?).trim_start_matches('v'),
        "KUBE_API_VERSIONS": helm_tool::api_versions(checkout.discovery()?).join(","),
    }))
}
