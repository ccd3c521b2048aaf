//! The files that an installation is printed from.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;
use wasmop_files::reconcilers;
use wasmop_model::reconciler::{Location, Reconciler, Spec};
use wasmop_model::{Kind, Resource, json, reconciler};

/// A Reconciler that a Pod can serve.
pub struct Given {
    /// Its file and name, for messages.
    pub place: String,
    pub name: String,
    pub manifest: Value,
    pub spec: Arc<Spec>,
}

/// The objects in a file, a folder or standard input, each with its file's name. All must be of one kind.
fn objects(path: &Path, kind: &Kind) -> anyhow::Result<Vec<(String, Value)>> {
    let mut objects = Vec::new();
    for path in reconcilers::list(path)? {
        for object in wasmop_files::read_objects(&path)? {
            let (file, found) = (path.display().to_string(), Kind::of(&object));
            ensure!(found == *kind, "{file}: holds a {found}, where only {kind}s belong");
            objects.push((file, object));
        }
    }
    ensure!(!objects.is_empty(), "{}: holds no {}", path.display(), kind.kind);
    Ok(objects)
}

pub fn read_reconcilers(path: &Path) -> anyhow::Result<Vec<Given>> {
    let mut all: Vec<Given> = Vec::new();
    for (file, manifest) in objects(path, &Kind::new(reconciler::API_VERSION, reconciler::KIND))? {
        // With a folder, so that a path gets as far as the refusal below.
        let Reconciler { name, spec, .. } = Reconciler::parse(&manifest, Some(Path::new("")));
        let place = format!("{file}: Reconciler {name}");
        let spec = spec.map_err(|cause| anyhow!("{place}: {cause}"))?;
        let tools = spec.tools.iter().map(|(name, tool)| (format!("tools.{name}"), tool));
        for (field, artifact) in tools.chain([("plugin".into(), &spec.plugin)]) {
            if let Ok(Location::File(_)) = artifact.location() {
                bail!(
                    "{place}: spec.{field}.source: `{}` is a local path, which a Pod cannot read; publish the file with \
                     `wasmop push FILE oci://REGISTRY/REPOSITORY:TAG`, and give that reference",
                    artifact.source
                );
            }
        }
        if let Some(first) = all.iter().find(|first| first.name == name) {
            bail!("{place}: has the name of {}; rename one", first.place);
        }
        all.push(Given { place, name, manifest, spec });
    }
    Ok(all)
}

/// What CRDs say that a Reconciler does not.
#[derive(Default)]
pub struct Definitions(Vec<Resource>);

impl Definitions {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let defined = |(file, crd): (String, Value)| {
            let spec = &crd["spec"];
            let field = |pointer: &str| {
                let missing = || format!("{file}: a CRD has no spec{}", pointer.replace('/', "."));
                spec.pointer(pointer).and_then(Value::as_str).with_context(missing)
            };
            let kind = Kind::new(&format!("{}/", field("/group")?), field("/names/kind")?);
            let namespaced = json::text(&spec["scope"]) != "Cluster";
            Ok(Resource { plural: field("/names/plural")?.into(), namespaced, ..Resource::guess(&kind) })
        };
        let crds = objects(path, &wasmop_cluster::crd::resource().kind)?;
        crds.into_iter().map(defined).collect::<anyhow::Result<_>>().map(Self)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|resource| format!("{}.{}", resource.plural, resource.kind.group())).collect()
    }

    /// A guess, for a kind that none of them defines.
    pub fn resource(&self, kind: &Kind) -> Resource {
        self.0.iter().find(|resource| resource.kind.same_kind(kind)).cloned().unwrap_or_else(|| Resource::guess(kind))
    }
}
