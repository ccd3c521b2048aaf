use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde_json::Value;
use wasmop_devtools::authoring::bundled;
use wasmop_devtools::cases::{Case, Severity, Subject, first_call, suite};
use wasmop_model::message::printable;
use wasmop_model::{Kind, ObjectId, json};

use crate::host_flags::HostFlags;
use crate::output::Format;
use crate::parent_flags;
use crate::subject_flags::{SubjectFlags, Subjects};

/// Print the objects that a plugin returns for a parent, with no cluster
#[derive(clap::Args)]
#[command(after_help = "Examples:
  wasmop render -f sample.yaml     # with the plugin of reconciler.yaml
  wasmop render --plugin hello.wasm -f hello.yaml
  wasmop render --config reconciler.yaml -f cases/scaled.yaml")]
pub struct Arguments {
    /// The parent or a case, and any objects for the plugin to read; - is standard input
    #[arg(short, long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    subject: SubjectFlags,
    /// For objects that name none
    #[arg(short, long, default_value = "default", value_parser = parent_flags::namespace)]
    namespace: String,
    /// How to print them
    #[arg(short, long, value_enum, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    host: HostFlags,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let mut objects = Vec::new();
    for path in &arguments.filename {
        objects.extend(wasmop_files::read_objects(path)?.into_iter().map(|object| (path.as_path(), object)));
    }
    let found = nearest_reconciler(&arguments.filename).filter(|_| arguments.subject.plugin.is_none());
    let loader = arguments.host.users_loader()?;
    let mut subjects = Subjects::new(
        &arguments.subject,
        found.as_deref(),
        nearest_project(&arguments.filename),
        &arguments.host,
        &loader,
    )?;
    let case_index = objects.iter().position(|(_, object)| Case::is_one(object));
    let subject = subjects.get(case_index.and_then(|index| objects[index].1["reconciler"].as_str())).await?;
    let mut case = match case_index {
        Some(index) => {
            let (path, document) = objects.remove(index);
            let case = Case::parse(document, path).with_context(|| path.display().to_string())?;
            Case { parent_place: format!("{}: {}", path.display(), case.parent_place), ..case }
        }
        None => take_parent(&mut objects, subject, &arguments.filename).await?,
    };
    ensure!(!objects.iter().any(|(_, object)| Case::is_one(object)), "there are several cases; give one");
    case.objects.extend(objects.into_iter().map(|(_, object)| object));
    case.namespace = arguments.namespace;

    let outcome = first_call(subject, &case).await?;
    let id = ObjectId::of(&case.parent);
    for warning in &outcome.warnings {
        tracing::warn!("{id}: {warning}");
    }
    if let Some(refusal) = outcome.refusal {
        bail!("{id} is refused: {refusal}");
    }
    let returned_nothing = outcome.objects.is_empty();
    for patch in outcome.objects.iter().filter(|returned| returned.sets_fields()) {
        tracing::warn!("{} is a patch, which sets only these fields", ObjectId::of(&patch.object));
    }
    let made = outcome.objects.into_iter().filter(|returned| returned.makes_a_child() || returned.sets_fields());
    let made: Vec<_> = made.map(|returned| returned.object).collect();
    if let Some(failure) = outcome.failure {
        // A plugin that answers in parts may fail after the first.
        if !made.is_empty() {
            arguments.output.print_objects(&made)?;
        }
        bail!("{id}: {}", failure.message);
    }
    for event in outcome.events.iter().filter(|event| event.severity == Severity::Warning) {
        tracing::warn!("{}: {}", printable(&event.reason), printable(&event.message));
    }
    // A plugin that writes its own status says there why it returns nothing.
    if returned_nothing {
        let conditions = outcome.status.iter().filter_map(|status| status.get("conditions")).flat_map(json::items);
        let causes: Vec<_> = conditions
            .map(|condition| format!("; {}: {}", json::text(&condition["type"]), json::text(&condition["message"])))
            .collect();
        tracing::warn!("the plugin returned no objects{}", printable(&causes.concat()));
    }
    arguments.output.print_objects(&made)
}

/// The current folder's, or else that of the project which the first file is in.
fn nearest_reconciler(files: &[PathBuf]) -> Option<PathBuf> {
    let here = Some(PathBuf::from(suite::RECONCILER)).filter(|file| file.exists());
    here.or_else(|| suite::reconciler_near(files.first().filter(|file| file.is_file())?.parent()?))
}

/// The current folder, or else the one that the first file is in, at any depth, as `config/samples/` is.
fn nearest_project(files: &[PathBuf]) -> Option<PathBuf> {
    let file = files.first().and_then(|file| file.canonicalize().ok()).unwrap_or_default();
    [Path::new(".")].into_iter().chain(file.ancestors()).find(|folder| bundled::is_yaml_project(folder)).map(Into::into)
}

/// A case of the first object that is of the plugin's kind.
async fn take_parent(objects: &mut Vec<(&Path, Value)>, subject: &Subject, files: &[PathBuf]) -> anyhow::Result<Case> {
    let (target, mapped) = match subject.target() {
        Some(target) => (Some(target), true),
        None => {
            let own = subject.own_kinds().await?;
            let given = objects.iter().find_map(|(_, object)| own.iter().find(|kind| object["kind"] == kind.kind));
            (given.or(own.first()).cloned(), false)
        }
    };
    // With no Reconciler, the plugin's kind may be mapped under any API group.
    let is_parent = |(_, object): &(&Path, Value)| {
        let kind = Kind::of(object);
        target.as_ref().is_none_or(|target| if mapped { target.same_kind(&kind) } else { target.kind == kind.kind })
    };
    let Some(index) = objects.iter().position(is_parent) else {
        let files: Vec<_> = files.iter().map(|path| path.display().to_string()).collect();
        let found: BTreeSet<_> = objects.iter().map(|(_, object)| Kind::of(object).to_string()).collect();
        let found = if found.is_empty() { "nothing".into() } else { Vec::from_iter(found).join(", ") };
        bail!(
            "{}: there is no {} to be the parent; found {found}",
            files.join(", "),
            target.map_or("object".into(), |kind| if mapped { kind.to_string() } else { kind.kind })
        );
    };
    let (path, parent) = objects.remove(index);
    let (parent_place, id) = (path.display().to_string(), ObjectId::of(&parent));
    ensure!(!id.name.is_empty(), "{parent_place}: the {} has no metadata.name; give it one, as a string", id.kind);
    if objects.iter().any(is_parent) {
        tracing::warn!("{id} is the parent; the others of its kind can only be read");
    }
    Ok(Case { parent, parent_place, ..Case::default() })
}
