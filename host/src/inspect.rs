use std::path::PathBuf;

use anyhow::{Context, anyhow};
use serde_json::{Value, json};
use wasmop_engine::Described;
use wasmop_engine::loader::Loaded;
use wasmop_model::interface::StatusWriter;
use wasmop_model::reconciler;
use wasmop_model::reconciler::{Artifact, Limits, Location};
use wasmop_sandbox::{Role, Shape};

use crate::host_flags::HostFlags;
use crate::output::Format;

/// Show what a plugin is and what it asks for
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wasmop inspect hello.wasm\n  \
    wasmop inspect oci://registry.example.com/plugins/hello:1.0.0 --reconciler > reconciler.yaml")]
pub struct Arguments {
    /// A component, or a reference to one in a registry
    #[arg(value_name = "FILE|REF")]
    plugin: String,
    /// Print a Reconciler that grants what the plugin asks for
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
    let plugin = Described::new(Loaded { component, digest, origin }, target, config, limits)
        .await
        .map_err(|cause| about(&cause))?;
    if arguments.crds {
        return arguments.output.print_objects(&plugin.crds);
    }
    let mut shown = if arguments.reconciler { reconciler(&plugin, &artifact)? } else { summary(&plugin, &shape, size) };
    if let Some(spec) = spec.filter(|spec| arguments.reconciler && !spec.config.is_empty()) {
        shown["spec"]["config"] = json!(spec.config);
    }
    if let Some(verify) = artifact.verify.filter(|_| arguments.reconciler) {
        shown["spec"]["plugin"]["verify"] = json!({"publicKeys": verify.public_keys});
    }
    arguments.output.print(&shown)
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
    json_patch::merge(&mut summary, &json!(plugin.options));
    summary
}

fn reconciler(plugin: &Described, artifact: &Artifact) -> anyhow::Result<Value> {
    let target = plugin
        .options
        .target
        .as_ref()
        .context("the plugin does not say which kind it is for; write its Reconciler by hand")?;
    let source = match artifact.location().map_err(anyhow::Error::msg)? {
        // What was inspected is what runs.
        Location::Registry(reference) => format!("oci://{}", reference.with_digest(&plugin.loaded.digest)),
        Location::File(path) => std::path::absolute(path)?.display().to_string(),
    };
    let name = plugin.name.to_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    Ok(json!({
        "apiVersion": reconciler::API_VERSION,
        "kind": reconciler::KIND,
        "metadata": {"name": format!("{name:.63}").trim_matches('-')},
        "spec": {"for": target, "plugin": {"source": source}, "permissions": plugin.permissions},
    }))
}
