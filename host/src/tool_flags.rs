//! Where a command finds the tools that a plugin runs.

use std::collections::BTreeMap;

use wasmop_devtools::authoring::bundled;
use wasmop_engine::Described;
use wasmop_engine::loader::Loaded;
use wasmop_model::reconciler::{Artifact, Limits};
use wasmop_sandbox::Plugin;

#[derive(clap::Args)]
pub struct ToolFlags {
    /// A tool, in place of the Reconciler's or the one in tools/ beside wasmop
    #[arg(long, value_name = "NAME=FILE|REF", value_parser = named_tool)]
    tool: Vec<(String, String)>,
}

fn named_tool(argument: &str) -> Result<(String, String), &'static str> {
    let (name, source) = argument.split_once('=').ok_or("give a name and a source, as in helm=helm.wasm")?;
    Ok((name.into(), source.into()))
}

/// None if the plugin cannot describe itself. That is reported when it is called.
pub async fn declared_tools(plugin: &Loaded<Plugin>, config: String) -> Vec<String> {
    let described = Described::new(plugin.clone(), None, config, Limits::PLUGIN).await;
    described.map(|described| described.declaration.options.tools).unwrap_or_default()
}

impl ToolFlags {
    /// The flags' tools, else a Reconciler's, else the bundled ones of the names that the plugin has `declared`.
    pub fn choose(&self, mut tools: BTreeMap<String, Artifact>, declared: &[String]) -> BTreeMap<String, Artifact> {
        let missing = declared.iter().filter(|name| !tools.contains_key(*name));
        let found: Vec<_> =
            missing.filter_map(|name| Some((name.clone(), bundled::tool(name)?.display().to_string()))).collect();
        for (name, source) in found.iter().chain(&self.tool) {
            let limits = tools.remove(name).and_then(|replaced| replaced.limits);
            tools.insert(name.clone(), Artifact { limits, ..Artifact::from_argument(source) });
        }
        tools
    }
}
