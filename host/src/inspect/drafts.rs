//! The Reconcilers and CRDs that a plugin asks for.

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use wasmop_engine::Described;
use wasmop_model::json;
use wasmop_model::reconciler::{API_VERSION, Artifact, KIND, Location, Spec};

use crate::tool_flags::ToolFlags;

/// One kind, and the plugin as it describes itself for that.
pub struct Draft {
    /// A Reconciler's `for`. Null if the plugin names no kind.
    pub target: Value,
    pub plugin: Described,
}

pub fn crds(drafts: &[Draft]) -> Vec<Value> {
    let mut crds: Vec<Value> = Vec::new();
    for crd in drafts.iter().flat_map(|draft| &draft.plugin.crds) {
        if !crds.iter().any(|known| known["metadata"]["name"] == crd["metadata"]["name"]) {
            crds.push(crd.clone());
        }
    }
    crds
}

/// They keep the config and the tools of the Reconciler that was `given`.
pub fn reconcilers(
    drafts: &[Draft],
    artifact: &Artifact,
    given: Option<&Spec>,
    flags: &ToolFlags,
) -> anyhow::Result<Vec<Value>> {
    let mut reconcilers: Vec<Value> = Vec::new();
    for Draft { target, plugin } in drafts {
        ensure!(!target.is_null(), "the plugin does not say which kind it is for; write its Reconciler by hand");
        let mut spec =
            json!({"for": target, "plugin": {"source": source(plugin, artifact)?}, "permissions": plugin.permissions});
        if let Some(Value::Object(selector)) = spec["for"].get_mut("selector") {
            selector.retain(|_, part| *part != json!({}) && *part != json!([]));
        }
        let tools = flags.choose(given.map(|given| given.tools.clone()).unwrap_or_default(), &plugin.options.tools);
        for name in &plugin.options.tools {
            spec["tools"][name] = json!({"source": tool_source(name, tools.get(name), artifact)?});
        }
        if let Some(given) = given.filter(|given| !given.config.is_empty()) {
            spec["config"] = json!(given.config);
        }
        if let Some(verify) = &artifact.verify {
            spec["plugin"]["verify"] = json!({"publicKeys": verify.public_keys});
        }
        let name = name_of(plugin, json::text(&target["kind"]), &reconcilers);
        reconcilers.push(json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec}));
    }
    Ok(reconcilers)
}

fn name_of(plugin: &Described, kind: &str, others: &[Value]) -> String {
    let name = match plugin.options.serves.len() {
        // Many operators share the name of a plugin that learns its kinds from packed files.
        1.. if plugin.loaded.component.files.size() > 0 => kind.into(),
        2.. => format!("{:.30}-{kind}", plugin.name),
        _ => plugin.name.clone(),
    };
    let name = name.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let (mut chosen, mut number) = (format!("{name:.63}").trim_matches('-').to_owned(), 1);
    while others.iter().any(|other| other["metadata"]["name"] == chosen) {
        number += 1;
        chosen = format!("{:.58}-{number}", name.trim_matches('-'));
    }
    chosen
}

fn source(plugin: &Described, artifact: &Artifact) -> anyhow::Result<String> {
    Ok(match artifact.location().map_err(anyhow::Error::msg)? {
        // What was inspected is what runs.
        Location::Registry(reference) => format!("oci://{}", reference.with_digest(&plugin.loaded.digest)),
        Location::File(path) => std::path::absolute(path)?.display().to_string(),
    })
}

fn tool_source(name: &str, tool: Option<&Artifact>, plugin: &Artifact) -> anyhow::Result<String> {
    let remedy = format!("give --tool {name:.80}=FILE|REF");
    let tool = tool.with_context(|| format!("the plugin runs a tool that is not in tools/ beside wasmop; {remedy}"))?;
    let Location::File(path) = tool.location().map_err(anyhow::Error::msg)? else { return Ok(tool.source.clone()) };
    if let Ok(Location::Registry(_)) = plugin.location() {
        tracing::warn!("a host in a cluster cannot load {}; push it, and {remedy}", path.display());
    }
    Ok(std::path::absolute(path)?.display().to_string())
}
