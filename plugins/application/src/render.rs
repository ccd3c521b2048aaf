//! From sources to manifests.

mod directory;
mod documents;
mod helm;
mod inflation;
mod jsonnet;
mod kustomize;
mod lookup;
mod normalize;
mod plugin;
mod predecessor;
mod tool;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};
use wasmop_sdk::{Discovery, Entry, EntryKind, ErrorKind, Tree};

use crate::api::{self, ConditionType, Source, SourceType, Target};
use crate::app::App;
use crate::merge_patch;
use crate::resource::{Key, Resource};
use crate::trouble::Trouble;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

#[derive(Clone, Debug)]
pub struct Manifest {
    pub key: Key,
    pub body: Value,
    /// Whether its chart made up values that only the live object remembers.
    pub has_generated_values: bool,
    /// The keys of a Secret's `data` that were written under `stringData`.
    pub string_data: Vec<String>,
}

#[derive(Default)]
pub struct Rendered {
    pub manifests: Vec<Manifest>,
    pub types: Vec<SourceType>,
    pub warnings: Vec<(ConditionType, String)>,
    /// What a chart leaves out only because its `lookup` found the Application's own objects.
    pub omitted: BTreeSet<Key>,
    /// What may depend on an API that does not answer, with the names of such APIs.
    pub uncertain: BTreeMap<Key, String>,
}

/// One source, opened at its revision.
struct Checkout<'a> {
    app: &'a App<'a>,
    source: Source,
    revision: &'a str,
    tree: &'a Tree,
    /// All the sources of the Application, and their trees.
    target: &'a Target,
    trees: &'a [Tree],
    discovery: &'a OnceCell<Discovery>,
    /// When the sync started, if this is for one.
    started: Option<Timestamp>,
}

impl Manifest {
    fn new(body: Value) -> Self {
        Self { key: Key::default(), body, has_generated_values: false, string_data: Vec::new() }
    }

    /// A body of this manifest with its `stringData` back, so that the last-applied annotation has it as kubectl would.
    pub fn with_string_data(&self, mut body: Value) -> Value {
        for key in &self.string_data {
            if let Some(text) = text_in_secret(&body, key) {
                body["stringData"][key] = text.into();
            }
        }
        body
    }

    /// Whether deleting the live object, even to make it again, would lose generated values.
    pub fn stores_generated_values(&self) -> bool {
        self.has_generated_values && (self.key.is("", "Secret") || self.key.is("", "ConfigMap"))
    }
}

fn text_in_secret(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()
}

impl Rendered {
    /// A file could not be read, and may have held objects.
    pub fn is_doubtful(&self) -> bool {
        self.warnings.iter().any(|(kind, _)| *kind == ConditionType::UnreadableFileWarning)
    }

    fn extend(&mut self, bodies: Vec<Value>) {
        self.manifests.extend(bodies.into_iter().map(Manifest::new));
    }
}

/// Turns each revision into a commit, chart version or digest. `wanted` may override the sources' own.
pub fn resolve(app: &App, wanted: &Target, refresh: bool) -> Result<Target, Trouble> {
    app.admit_sources(wanted)?;
    let resolve = |(index, source): (usize, &Source)| {
        let mut remote = remote(app, source)?;
        remote.options.refresh = refresh;
        let fallback = if source.chart.is_empty() { "HEAD" } else { "*" };
        let revision = [wanted.revision_of(index), &source.target_revision].into_iter().find(|given| !given.is_empty());
        let revision = revision.unwrap_or(fallback);
        let compared = &app.object["status"]["sync"]["comparedTo"];
        let last = if wanted.is_plural() { &compared["sources"][index] } else { &compared["source"] };
        let is_edited = last.text("/targetRevision") != source.target_revision;
        match app.context.resolve(&remote, revision) {
            // The edit may name a tag that was pushed since the last poll.
            Err(error) if error.kind == ErrorKind::NotFound && is_edited && !refresh => {
                remote.options.refresh = true;
                app.context.resolve(&remote, revision)
            }
            resolved => resolved,
        }
        .map_err(Trouble::from)
    };
    let each = wanted.all_sources().iter().enumerate();
    let revisions = each.map(|each| resolve(each).map_err(|trouble| trouble.about(wanted.field(each.0))));
    Ok(wanted.at(revisions.collect::<Result<_, _>>()?))
}

/// The manifests of a resolved target, as they are to be applied.
pub fn render(app: &App, target: &Target) -> Result<Rendered, Trouble> {
    render_for_sync(app, target, None)
}

/// The same, with random values that belong to the sync that started then.
pub fn render_for_sync(app: &App, target: &Target, started: Option<Timestamp>) -> Result<Rendered, Trouble> {
    app.admit_sources(target)?;
    let sources = target.all_sources().iter().enumerate();
    let open = |(index, source): (usize, &Source)| {
        let tree = app.context.open(&remote(app, source)?, target.revision_of(index));
        tree.map_err(|mut error| {
            if source.helm.contains_key("passCredentials") {
                error.message +=
                    "; helm.passCredentials is not supported, so only the repository's host gets credentials";
            }
            Trouble::from(error).about(target.field(index))
        })
    };
    let trees = sources.clone().map(open).collect::<Result<Vec<_>, _>>()?;
    let (mut rendered, discovery) = (Rendered::default(), &OnceCell::new());
    for ((index, source), tree) in sources.zip(&trees) {
        if !source.reference.is_empty() && source.path.is_empty() {
            rendered.types.push(SourceType::Directory);
            continue;
        }
        let revision = target.revision_of(index);
        let checkout =
            Checkout { app, source: source.clone(), revision, tree, target, trees: &trees, discovery, started };
        checkout.render(&mut rendered).map_err(|trouble| trouble.about(target.field(index)))?;
    }
    normalize::normalize(app, discover(app, discovery)?, rendered)
}

/// The same for the manifests that an operation brings with it.
pub fn given(app: &App, texts: &[String]) -> Result<Rendered, Trouble> {
    let mut rendered = Rendered::default();
    for (index, text) in texts.iter().enumerate() {
        let bodies = documents::all(text.as_bytes());
        rendered.extend(bodies.map_err(|why| Trouble::spec(format!("operation.sync.manifests[{index}]: {why}")))?);
    }
    normalize::normalize(app, &app.destination().discover_partial()?, rendered)
}

fn remote(app: &App, source: &Source) -> Result<wasmop_sdk::Source, Trouble> {
    let mut remote = app.settings.source(&source.repo_url, &source.chart, app.spec.project())?;
    remote.options.poll_seconds = Some(app.config.poll_seconds);
    remote.options.submodules &= !app.config.inherited.skips_submodules;
    remote.options.tag_prefix = Some(source.tag_prefix.clone()).filter(|prefix| !prefix.is_empty());
    Ok(remote)
}

fn discover<'a>(app: &App, known: &'a OnceCell<Discovery>) -> Result<&'a Discovery, Trouble> {
    if let Some(discovery) = known.get() {
        return Ok(discovery);
    }
    let discovery = app.destination().discover_partial()?;
    Ok(known.get_or_init(|| discovery))
}

impl Checkout<'_> {
    fn render(mut self, rendered: &mut Rendered) -> Result<(), Trouble> {
        let listing = self.tree.entries(&self.path(""), false);
        let listing = listing.map_err(|error| Trouble::from(error).about(format!("path {:?}", self.source.path)))?;
        self.apply_overrides(&listing)?;
        let holds = |name: &str| listing.iter().any(|entry| entry.path == name && entry.kind != EntryKind::Directory);
        let has_kustomization = KUSTOMIZATIONS.into_iter().any(holds);
        let kind = match self.source.declared_type("it").map_err(Trouble::spec)? {
            Some(SourceType::Directory) if self.source.directory.recurse && has_kustomization => {
                let path = &self.source.path;
                let warning =
                    format!("{path:?} holds a kustomization, so it is built with Kustomize; remove directory");
                rendered.warnings.push((ConditionType::KustomizationWarning, warning));
                SourceType::Kustomize
            }
            Some(declared) => declared,
            None if has_kustomization => SourceType::Kustomize,
            None if holds("Chart.yaml") => SourceType::Helm,
            None => SourceType::Directory,
        };
        rendered.types.push(kind);
        let switch = format!("{kind:?}.enable").to_lowercase();
        self.app.config.inherited.require(&switch).map_err(Trouble::spec)?;
        match kind {
            SourceType::Plugin => plugin::render(&self, rendered),
            SourceType::Kustomize => kustomize::render(&self, rendered),
            SourceType::Helm => helm::render(&self, rendered),
            SourceType::Directory | SourceType::Other => directory::render(&self, rendered),
        }
    }

    /// Image updaters write these files. They may change options, but not where the source is.
    fn apply_overrides(&mut self, listing: &[Entry]) -> Result<(), Trouble> {
        for name in [".argocd-source.yaml".into(), format!(".argocd-source-{}.yaml", self.app.tracking.instance)] {
            if listing.iter().all(|entry| entry.path != name) {
                continue;
            }
            let path = self.path(&name);
            let wrong = |why| Trouble::content(why).about(&path);
            let mut merged = json!(self.source);
            let patches = documents::all(&self.tree.read(&path)?).map_err(wrong)?;
            patches.iter().for_each(|patch| merge_patch::apply(&mut merged, patch));
            let Source { directory, kustomize, helm, plugin, unknown, .. } =
                api::parse("source", &merged).map_err(wrong)?;
            self.source = Source { directory, kustomize, helm, plugin, unknown, ..self.source.clone() }.normalized();
            self.source.check("source").map_err(wrong)?;
            self.app.config.check_source(&self.source, "source").map_err(wrong)?;
        }
        Ok(())
    }

    /// The path in the tree of something in the source's folder.
    fn path(&self, relative: &str) -> String {
        let folder = if self.source.chart.is_empty() { &*self.source.path } else { "" };
        let segments = folder.split('/').chain(relative.split('/')).filter(|segment| !matches!(*segment, "" | "."));
        segments.collect::<Vec<_>>().join("/")
    }

    fn discovery(&self) -> Result<&Discovery, Trouble> {
        discover(self.app, self.discovery)
    }
}
