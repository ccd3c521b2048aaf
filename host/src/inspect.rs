mod drafts;

use std::path::PathBuf;

use anyhow::anyhow;
use drafts::Draft;
use serde_json::{Value, json};
use wasmop_engine::Described;
use wasmop_engine::loader::Loaded;
use wasmop_model::Kind;
use wasmop_model::interface::StatusWriter;
use wasmop_model::interface::options::Served;
use wasmop_model::reconciler::{Artifact, Limits};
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

    let mut drafts = Vec::new();
    for served in &plugin.options.serves {
        let kind = spec.as_ref().map_or(Kind::new(&served.api_version, &served.kind), |spec| spec.target.kind());
        if kind.kind == served.kind {
            let served = Served { api_version: kind.api_version.clone(), ..served.clone() };
            drafts.push(Draft { target: json!(served), plugin: describe(Some(kind)).await? });
        }
    }
    if drafts.is_empty() {
        drafts.push(Draft { target: json!(plugin.options.target), plugin });
    }
    if arguments.crds {
        return arguments.output.print_objects(&drafts::crds(&drafts));
    }
    match &drafts::reconcilers(&drafts, &artifact, spec.as_deref(), &arguments.tools)?[..] {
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
