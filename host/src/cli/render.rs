use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde_json::Value;

use super::host_flags::HostFlags;
use super::output::Format;
use crate::children::Family;
use crate::cluster::{ExecPolicy, Kind, ObjectId, marks};
use crate::effects::{Dependencies, Fixture, Reach, Toolbox, View, World};
use crate::interface::Request;
use crate::mapping::{Artifact, Limits, Permissions, Spec, files};
use crate::reconcile::{Described, ask};
use crate::{json, manifests};

/// Print the objects that a plugin returns for a parent, with no cluster
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wasmop render --plugin hello.wasm -f hello.yaml\n  wasmop render --config reconciler.yaml -f hello.yaml"
)]
pub struct Arguments {
    /// A component, or a reference to one in a registry
    #[arg(long, value_name = "FILE|REF", required_unless_present = "config")]
    plugin: Option<String>,
    /// The parent, and any objects for the plugin to read; - is standard input
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// A Reconciler whose plugin, config, tools, permissions and limits apply. Without one there is no network
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// For objects that name none
    #[arg(short, long, default_value = "default")]
    namespace: String,
    /// How to print them
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    host: HostFlags,
}

pub fn read_reconciler(path: &Path) -> anyhow::Result<(String, Arc<Spec>)> {
    match <[_; 1]>::try_from(files::read(path)?) {
        Ok([reconciler]) => Ok((reconciler.name, reconciler.spec.map_err(anyhow::Error::msg)?)),
        Err(all) => bail!("{}: holds {} Reconcilers; give a file with one", path.display(), all.len()),
    }
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (name, spec) = arguments.config.as_deref().map(read_reconciler).transpose()?.unzip();
    let mut objects =
        arguments.filename.iter().map(|path| manifests::read(path)).collect::<Result<Vec<_>, _>>()?.concat();
    let artifact = arguments
        .plugin
        .as_deref()
        .map(Artifact::from_argument)
        .or_else(|| Some(spec.as_ref()?.plugin.clone()))
        .context("give --plugin")?;
    let loader = arguments.host.users_loader()?;
    let loaded = loader.plugin(&artifact).await?;
    let (config, limits) =
        spec.as_ref().map_or(("{}".into(), Limits::PLUGIN), |spec| (spec.config_json(), spec.limits()));
    let target = spec.as_ref().map(|spec| spec.target.kind());
    let plugin = Described::new(loaded, target.clone(), config.clone(), limits)
        .await
        .map_err(|cause| anyhow!("{}: {cause}", artifact.source))?;

    // With no Reconciler, the plugin's kind may be mapped under any API group.
    let is_parent = |kind: &Kind| {
        target.as_ref().map_or_else(
            || plugin.options.target.as_ref().is_none_or(|own| own.kind == kind.kind),
            |target| target.same_kind(kind),
        )
    };
    let parents: Vec<_> = (0..objects.len()).filter(|index| is_parent(&Kind::of(&objects[*index]))).collect();
    let Some(&index) = parents.first() else {
        let files: Vec<_> = arguments.filename.iter().map(|path| path.display().to_string()).collect();
        bail!(
            "{}: there is no {} to be the parent",
            files.join(", "),
            target.or(plugin.options.target).map_or("object".into(), |kind| kind.kind)
        );
    };
    anyhow::ensure!(
        objects[index]["metadata"]["name"].is_string(),
        "the {} has no metadata.name",
        Kind::of(&objects[index]).kind
    );
    objects.extend(plugin.crds.iter().cloned());
    let fixture = Arc::new(Fixture::new(objects, &arguments.namespace).map_err(anyhow::Error::msg)?);
    let parent = fixture.objects()[index].clone();
    if parents.len() > 1 {
        tracing::warn!("{} is the parent; the others of its kind can only be read", ObjectId::of(&parent));
    }
    let reach = Reach {
        services: arguments.host.services(ExecPolicy::default(), Duration::MAX)?,
        permissions: spec.as_ref().map_or_else(Permissions::any_object, |spec| spec.permissions.clone()),
        tools: spec.as_ref().map(|spec| Toolbox::new(&spec.tools, &loader, None)).unwrap_or_default(),
        home: View::Fixture { server: String::new(), objects: fixture },
        limits,
    };
    let rendered = render(&plugin, reach, name.as_ref().unwrap_or(&plugin.name), &parent, config).await;
    arguments.output.print_objects(&rendered.with_context(|| ObjectId::of(&parent).to_string())?)
}

/// What would be applied, less wasmop's marks and the owner reference, which need a cluster.
async fn render(
    plugin: &Described,
    reach: Reach,
    reconciler: &str,
    parent: &Value,
    config: String,
) -> anyhow::Result<Vec<Value>> {
    let family = Arc::new(Family { deleting: false, ..Family::new(reconciler, parent) });
    let world = Arc::new(World::new(Arc::new(reach), family.parent.clone(), Dependencies::new(Arc::new(|_| {}))));
    let request =
        Request { parent: parent.to_string(), config, children: Vec::new(), last_pass: None, options: String::new() };
    let answer = ask(&plugin.loaded.component, &world, &family, request, true).await;
    if let Some(failure) = answer.failure {
        bail!(failure.message);
    }
    for event in answer.events.iter().filter(|event| event.warning) {
        tracing::warn!("{}: {}", event.reason, world.secrets.lock().mask(&event.message));
    }
    // A plugin that writes its own status says there why it returns nothing.
    if answer.drafts.is_empty() {
        let conditions = answer.status.iter().flat_map(|status| json::items(&status["conditions"]));
        let causes: Vec<_> = conditions
            .map(|condition| format!("; {}: {}", json::text(&condition["type"]), json::text(&condition["message"])))
            .collect();
        tracing::warn!("the plugin returned no objects{}", causes.concat());
    }
    let mut wanted = world.admit(answer.drafts, &family).await?.wanted;
    wanted.retain(|wanted| wanted.makes_a_child());
    wanted.sort_by_key(|wanted| wanted.options.wave);
    let plain = |wanted: crate::children::Wanted| {
        let mut manifest = family.released(&wanted.manifest);
        marks::strip(&mut manifest);
        json::object_at(&mut manifest, &["metadata"]).retain(|_, value| !value.is_null());
        manifest
    };
    Ok(wanted.into_iter().map(plain).collect())
}
