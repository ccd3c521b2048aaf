//! Runs Kustomize or Helm, and fetches the remote bases and charts that it asks for.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use wasmop_sdk::{Mount, ToolError};

use super::Checkout;
use crate::trouble::Trouble;

/// Each level of remote sources takes one more run of the tool.
const MOST_LEVELS: usize = 10;

pub struct Run {
    tool: &'static str,
    pub arguments: Map<String, Value>,
    pub mounts: Vec<Mount>,
}

#[derive(Deserialize)]
struct Need {
    url: String,
    #[serde(default)]
    chart: String,
    revision: String,
    mount: String,
}

impl Run {
    /// `options` are the user's, so they may not hold the arguments that are the plugin's to give.
    pub fn new(tool: &'static str, checkout: &Checkout, options: &Map<String, Value>) -> Result<Self, Trouble> {
        if let Some(name) =
            ["path", "output", "variables", "refs", "cluster"].iter().find(|name| options.contains_key(**name))
        {
            return Err(Trouble::spec(crate::api::unsupported(&format!("{tool}.{name}"))));
        }
        let mut arguments = options.clone();
        // The variables hold the revision, and would spoil the tool's cache for no use.
        if options.values().any(|option| option.to_string().contains('$')) {
            arguments.insert("variables".into(), variables(checkout)?);
        }
        arguments.insert("path".into(), format!("/src/{}", checkout.path("")).trim_end_matches('/').into());
        Ok(Self { tool, arguments, mounts: vec![checkout.tree.at("/src")] })
    }

    pub fn output<T: DeserializeOwned>(&mut self, checkout: &Checkout) -> Result<T, Trouble> {
        let tool = self.tool;
        let failed = |why: String| Trouble::content(why).about(tool);
        for _ in 0..=MOST_LEVELS {
            match checkout.app.context.run_tool(tool, &self.mounts, &self.arguments)? {
                Ok(output) => return serde_json::from_slice(&output).map_err(|error| failed(error.to_string())),
                Err(ToolError::Failed(why)) => return Err(failed(why)),
                Err(ToolError::Needs(needs)) => {
                    for need in needs {
                        let need: Need = serde_json::from_str(&need).map_err(|error| failed(error.to_string()))?;
                        self.fetch(checkout, &need)
                            .map_err(|trouble| trouble.about(format!("{tool} needs a source")))?;
                    }
                }
            }
        }
        Err(failed(format!("remote sources are nested more than {MOST_LEVELS} deep")))
    }

    fn fetch(&mut self, checkout: &Checkout, need: &Need) -> Result<(), Trouble> {
        let app = checkout.app;
        let mut remote = app.settings.source(&need.url, &need.chart, app.spec.project())?;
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

/// Both `apps/v1` and `apps/v1/Deployment`, sorted.
pub fn api_versions(checkout: &Checkout) -> Result<Vec<String>, Trouble> {
    let kinds = checkout.discovery()?.kinds.iter();
    let both = kinds.flat_map(|kind| [kind.api_version.clone(), format!("{}/{}", kind.api_version, kind.kind)]);
    let named = both.filter(|name| !name.ends_with('/'));
    Ok(named.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
}

/// The APIs that are registered, but whose kinds have never been seen.
pub fn unknown_apis<'a>(checkout: &'a Checkout) -> Result<Vec<&'a str>, Trouble> {
    let unknown = checkout.discovery()?.kinds.iter().filter(|kind| kind.kind.is_empty());
    Ok(unknown.map(|kind| &*kind.api_version).collect())
}

/// Without a vendor's suffix, which would fail a chart's `kubeVersion: ">=1.25.0"` as a pre-release.
pub fn kube_version<'a>(checkout: &'a Checkout) -> Result<&'a str, Trouble> {
    Ok(checkout.discovery()?.version.split(['-', '+']).next().unwrap_or_default())
}

fn variables(checkout: &Checkout) -> Result<Value, Trouble> {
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
        "KUBE_VERSION": kube_version(checkout)?.trim_start_matches('v'),
        "KUBE_API_VERSIONS": api_versions(checkout)?.join(","),
    }))
}
