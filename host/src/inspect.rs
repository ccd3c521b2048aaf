use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};
use wasmop_engine::Described;
use wasmop_engine::loader::Loaded;
use wasmop_model::interface::StatusWriter;
use wasmop_model::interface::options::Served;
use wasmop_model::reconciler::{Artifact, Limits, Location};
use wasmop_model::{Kind, json, reconciler};
use wasmop_sandbox::{Role, Shape};
use wasmop_sources::EntryKind;

use crate::host_flags::HostFlags;
use crate::output::Format;
use crate::tool_flags::ToolFlags;

/// Show what a plugin is and what it asks for
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop inspect hello.wasm\n  \
    wasmop inspect oci://registry.example.com/plugins/hello:1.0.0 --reconciler > reconciler.yaml")]
pub struct Arguments {
    /// A component, or a reference to one in a registry
    #[arg(value_name = "FILE|REF")]
    plugin: String,
    /// Print a Reconciler that grants what the plugin asks for, for each kind that it serves
    #[arg(long, conflicts_with = "crds")]
    reconciler: bool,
    /// Print the plugin's CustomResourceDefinitions
    #[arg(long)]
    crds: bool,
    /// A Reconciler whose `for`, `config` and `verify` apply
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How to print it
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    tools: ToolFlags,
    #[command(flatten)]
    host: HostFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let loader = arguments.host.users_loader()?;
    let spec = arguments.config.as_deref().map(wasmop_files::reconcilers::read_one).transpose()?.map(|(_, spec)| spec);
    let verify = spec.as_ref().and_then(|spec| spec.plugin.verify.clone());
    let artifact = Artifact { verify, ..Artifact::from_argument(&arguments.plugin) };
    let about = |cause: &dyn std::fmt::Display| anyhow!("{}: {cause}", arguments.plugin);
    let Loaded { component: wasm, digest, origin } = loader.fetch(&artifact).await?;
    let (shape, size) = (Shape::of(&wasm).map_err(|cause| about(&cause))?, wasm.len());
    if shape.has(Role::Tool) && !arguments.reconciler && !arguments.crds {
        return arguments
            .output
            .print(&json!({"type": "tool", "digest": digest, "size": size, "imports": shape.imports}));
    }
    let component = loader.sandbox.plugin(wasm).await.map_err(|cause| about(&cause))?;
    let (target, config) =
        spec.as_ref().map_or((None, "{}".into()), |spec| (Some(spec.target.kind()), spec.config_json()));
    let limits = spec.as_ref().map_or(Limits::PLUGIN, |spec| spec.limits());
    let loaded = Loaded { component, digest, origin };
    let describe = async |target| {
        Described::new(loaded.clone(), target, config.clone(), limits).await.map_err(|cause| about(&cause))
    };
    let plugin = describe(target).await?;
    if !arguments.crds && !arguments.reconciler {
        return arguments.output.print(&summary(&plugin, &shape, size));
    }

    let is_asked_for = |served: &&Served| spec.as_ref().is_none_or(|spec| spec.target.kind().kind == served.kind);
    let mut kinds = Vec::new();
    for served in plugin.options.serves.iter().filter(is_asked_for) {
        let kind = spec.as_ref().map_or(Kind::new(&served.api_version, &served.kind), |spec| spec.target.kind());
        let mut target = json!(served);
        target["apiVersion"] = json!(kind.api_version);
        if let Some(Value::Object(selector)) = target.get_mut("selector") {
            selector.retain(|_, part| *part != json!({}) && *part != json!([]));
        }
        kinds.push((target, describe(Some(kind)).await?));
    }
    let is_named_by_kind = plugin.options.serves.len() > 1;
    if kinds.is_empty() {
        kinds.push((json!(plugin.options.target), plugin));
    }
    if arguments.crds {
        let mut crds: Vec<Value> = Vec::new();
        for crd in kinds.iter().flat_map(|(_, plugin)| &plugin.crds) {
            if !crds.iter().any(|known| known["metadata"]["name"] == crd["metadata"]["name"]) {
                crds.push(crd.clone());
            }
        }
        return arguments.output.print_objects(&crds);
    }

    let mut reconcilers: Vec<Value> = Vec::new();
    for (target, plugin) in &kinds {
        ensure!(!target.is_null(), "the plugin does not say which kind it is for; write its Reconciler by hand");
        let is_taken = |name: &str| reconcilers.iter().any(|other| other["metadata"]["name"] == name);
        let name = name_of(plugin, is_named_by_kind.then(|| json::text(&target["kind"])), is_taken);
        let mut shown = json!({
            "apiVersion": reconciler::API_VERSION,
            "kind": reconciler::KIND,
            "metadata": {"name": name},
            "spec": {"for": target, "plugin": {"source": source(plugin, &artifact)?}, "permissions": plugin.permissions},
        });
        let own_tools = spec.as_ref().map(|spec| spec.tools.clone()).unwrap_or_default();
        let tools = arguments.tools.choose(own_tools, &plugin.options.tools);
        for name in &plugin.options.tools {
            shown["spec"]["tools"][name] = json!({"source": tool_source(name, tools.get(name), &artifact)?});
        }
        if let Some(spec) = spec.as_ref().filter(|spec| !spec.config.is_empty()) {
            shown["spec"]["config"] = json!(spec.config);
        }
        if let Some(verify) = &artifact.verify {
            shown["spec"]["plugin"]["verify"] = json!({"publicKeys": verify.public_keys});
        }
        reconcilers.push(shown);
    }
    match &reconcilers[..] {
        [only] => arguments.output.print(only),
        several => arguments.output.print_objects(several),
    }
}

fn summary(plugin: &Described, shape: &Shape, size: usize) -> Value {
    let mut summary = json!({
        "type": "plugin",
        "name": plugin.name,
        "version": plugin.version,
        "digest": plugin.loaded.digest,
        "size": size,
        "crds": plugin.crds.iter().map(|crd| &crd["metadata"]["name"]).collect::<Vec<_>>(),
        "permissions": plugin.permissions,
        "finalizes": plugin.finalizes,
        "statusWriter": match plugin.status_writer {
            StatusWriter::Host => "host",
            StatusWriter::Plugin => "plugin",
            StatusWriter::Nobody => "nobody",
        },
        "imports": shape.imports,
    });
    let files = &plugin.loaded.component.files;
    let entries = files.entries("", true).unwrap_or_default();
    let paths: Vec<_> =
        entries.into_iter().filter(|entry| entry.kind == EntryKind::File).map(|entry| entry.path).collect();
    if !paths.is_empty() {
        summary["packed"] = json!({"digest": format!("sha256:{}", files.id()), "size": files.size(), "files": paths});
    }
    json_patch::merge(&mut summary, &json!(plugin.options));
    summary
}

fn name_of(plugin: &Described, kind: Option<&str>, is_taken: impl Fn(&str) -> bool) -> String {
    let name = match kind {
        Some(kind) if !kind.eq_ignore_ascii_case(&plugin.name) => format!("{:.30}-{kind}", plugin.name),
        _ => plugin.name.clone(),
    };
    let name = name.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let (mut chosen, mut number) = (format!("{name:.63}").trim_matches('-').to_owned(), 1);
    while is_taken(&chosen) {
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
