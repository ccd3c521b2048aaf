//! A kustomization, built by the `kustomize` tool.

use serde_json::{Map, Value, json};

use super::tool::Run;
use super::{Checkout, Rendered, inflation};
use crate::trouble::Trouble;

pub fn render(checkout: &Checkout, rendered: &mut Rendered) -> Result<(), Trouble> {
    let mut run = Run::new("kustomize", checkout, &checkout.source.kustomize)?;
    run.arguments.extend(build_options(&checkout.app.config.kustomize_build_options)?);
    if run.arguments.contains_key("enableHelm") {
        run.arguments.entry("kubeVersion").or_insert(json!(helm_tool::kube_version(checkout.discovery()?)));
        run.arguments.entry("apiVersions").or_insert(json!(helm_tool::api_versions(checkout.discovery()?)));
    } else {
        // These reach only `helmCharts`.
        run.arguments.retain(|name, _| name != "kubeVersion" && name != "apiVersions");
    }
    inflation::render(checkout, run, rendered)
}

/// The flags of `kustomize build`, as the tool's arguments.
fn build_options(flags: &str) -> Result<Map<String, Value>, Trouble> {
    let mut arguments = Map::new();
    let mut words = flags.split_whitespace();
    while let Some(word) = words.next() {
        let (flag, value) = match word.split_once('=') {
            Some(pair) => pair,
            None if matches!(word, "--load-restrictor" | "--load_restrictor") => (word, words.next().unwrap_or("")),
            None => (word, "true"),
        };
        let argument = match (flag, value) {
            ("--enable-helm", "true") => "enableHelm",
            ("--load-restrictor" | "--load_restrictor", "LoadRestrictionsNone" | "none") => "loadRestrictionsNone",
            ("--enable-helm", "false") | ("--load-restrictor", "LoadRestrictionsRootOnly") => continue,
            // The tool refuses a kustomization that uses such a plugin, and builds the others.
            ("--enable-alpha-plugins" | "--enable-exec", _) => continue,
            _ => {
                return Err(Trouble::spec(format!(
                    "{flag} in kustomize.buildOptions is not supported; remove it from argocd-cm, or set the \
                     Reconciler's config.kustomizeBuildOptions without it"
                )));
            }
        };
        arguments.insert(argument.into(), true.into());
    }
    Ok(arguments)
}
