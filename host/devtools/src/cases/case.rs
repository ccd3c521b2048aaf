//! The format of a case.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wasmop_engine::effects::{HttpStandIn, LogStandIn, SourceStandIn, StandIns};
use wasmop_model::interface::options::Propagation;
use wasmop_model::reconciler::{API_VERSION, Span};
use wasmop_model::{json, manifests};

use super::only::Part;
use super::outcome::Outcome;
use super::state::State;

pub const KIND: &str = "Case";
/// 2026-01-01T00:00:00Z.
const TIME: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// A parent and what is around it. With no steps, `expect` is what the plugin should answer first.
#[derive(Default)]
pub struct Case {
    pub parent: Value,
    /// Where the parent is written, for errors.
    pub parent_place: String,
    /// For a parent that names none.
    pub namespace: String,
    pub children: Vec<ObservedChild>,
    pub objects: Vec<Value>,
    pub config: Option<Map<String, Value>>,
    pub action: Option<AskedAction>,
    pub deleting: bool,
    /// The parent is in the cluster already, so the plugin does not admit it.
    pub is_stored: bool,
    pub user: Option<User>,
    pub last_pass: Option<Vec<PastOutcome>>,
    /// None leaves the call the real clock, randomness and network.
    pub seal: Option<Seal>,
    pub expect: Option<Outcome>,
    pub only: Vec<Part>,
    pub steps: Vec<Step>,
    /// Whether the parent is first taken through the other versions of its kind.
    pub checks_round_trips: bool,
}

/// Some changes, and what the cluster should be like once the parent has settled after them.
pub struct Step {
    pub name: Option<String>,
    pub wait: Option<Span>,
    pub stand_ins: StandIns,
    pub restart: bool,
    pub user: Option<User>,
    pub apply: Vec<Value>,
    pub patch: Vec<(Reference, Value)>,
    /// A merge patch.
    pub parent: Option<Value>,
    pub action: Option<AskedAction>,
    pub delete: Vec<Reference>,
    pub delete_parent: Option<Propagation>,
    pub expect: Option<State>,
}

/// Enough to tell one object from the others.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reference {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub api_version: Option<String>,
    /// The server of another cluster.
    pub cluster: Option<String>,
}

/// Who writes, as the API server tells a plugin's admission.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a user, such as `{username: ada, groups: [admins]}`")]
pub struct User {
    pub username: String,
    #[serde(default)]
    pub uid: String,
    #[serde(default)]
    pub groups: Vec<String>,
    #[serde(default)]
    pub extra: BTreeMap<String, Vec<String>>,
}

/// What makes a call the same every time.
pub struct Seal {
    pub time: Timestamp,
    pub seed: u64,
    pub stand_ins: Arc<StandIns>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObservedChild {
    pub object: Value,
    #[serde(default)]
    pub options: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskedAction {
    pub name: String,
    pub id: Option<String>,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PastOutcome {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub effect: PastEffect,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub options: Map<String, Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PastEffect {
    Applied,
    Unchanged,
    Waiting,
    Pruned,
    Refused,
}

/// A key with nothing after it counts as absent.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    parent: Value,
    children: Option<Vec<Value>>,
    objects: Option<Vec<Value>>,
    config: Option<Map<String, Value>>,
    action: Option<AskedAction>,
    deleting: Option<bool>,
    stored: Option<bool>,
    user: Option<User>,
    last_pass: Option<Vec<PastOutcome>>,
    time: Option<Timestamp>,
    seed: Option<u64>,
    sources: Option<Vec<SourceStandIn>>,
    http: Option<Vec<HttpStandIn>>,
    logs: Option<Vec<LogStandIn>>,
    expect: Option<Outcome>,
    only: Option<Vec<Part>>,
    /// It is read before the rest, to choose the plugin.
    #[serde(rename = "reconciler")]
    _reconciler: Option<String>,
    steps: Option<Vec<WrittenStep>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a step, such as `name: start`")]
struct WrittenStep {
    name: Option<String>,
    wait: Option<Span>,
    sources: Option<Vec<SourceStandIn>>,
    http: Option<Vec<HttpStandIn>>,
    logs: Option<Vec<LogStandIn>>,
    restart: Option<bool>,
    user: Option<User>,
    apply: Option<Vec<Value>>,
    patch: Option<Vec<Map<String, Value>>>,
    parent: Option<Map<String, Value>>,
    action: Option<AskedAction>,
    delete: Option<Vec<Reference>>,
    #[serde(default)]
    delete_parent: Value,
    expect: Option<State>,
}

impl Step {
    fn new(written: WrittenStep, folder: &Path) -> anyhow::Result<Self> {
        let delete_parent = match written.delete_parent {
            Value::Null | Value::Bool(false) => None,
            Value::Bool(true) => Some(Propagation::Background),
            other => Some(
                serde_json::from_value(other)
                    .map_err(|_| anyhow!("deleteParent: give true, or one of background, foreground and orphan"))?,
            ),
        };
        Ok(Self {
            name: written.name,
            wait: written.wait,
            stand_ins: stand_ins(written.sources, written.http, written.logs, folder)?,
            restart: written.restart.unwrap_or(false),
            user: written.user,
            apply: each("apply", written.apply, |entry| objects(entry, folder))?,
            patch: each("patch", written.patch, |entry| patch(entry).map(Some))?,
            parent: written.parent.map(Value::Object),
            action: written.action,
            delete: written.delete.unwrap_or_default(),
            delete_parent,
            expect: written.expect,
        })
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.wait.is_none()
            && self.stand_ins.is_empty()
            && !self.restart
            && self.apply.is_empty()
            && self.patch.is_empty()
            && self.parent.is_none()
            && self.action.is_none()
            && self.delete.is_empty()
            && self.delete_parent.is_none()
    }

    pub fn title(&self, index: usize) -> String {
        match &self.name {
            Some(name) => format!("steps[{index}] ({name})"),
            None => format!("steps[{index}]"),
        }
    }
}

impl Case {
    pub fn is_one(document: &Value) -> bool {
        document["kind"] == KIND && json::text(&document["apiVersion"]).starts_with("wasmop.dev/")
    }

    /// The paths in it start from the folder of `file`.
    pub fn parse(mut document: Value, file: &Path) -> anyhow::Result<Self> {
        let folder = file.parent().unwrap_or(Path::new(""));
        // Before its keys, which another version may have more of.
        ensure!(
            document["apiVersion"] == API_VERSION,
            "apiVersion: this wasmop reads {API_VERSION}, not {}; correct it, or upgrade wasmop",
            document["apiVersion"]
        );
        let inputs = json::object_at(&mut document, &[]).iter_mut().filter(|(key, _)| *key != "expect");
        inputs.for_each(|(_, input)| manifests::make_whole_numbers_integers(input));
        let written: Written = json::typed(KIND, &document)
            .map_err(|cause| anyhow!("{}", cause.strip_prefix("Case.").unwrap_or(&cause)))?;

        let parent_place = match written.parent.as_str() {
            Some(path) => format!("parent: {}", folder.join(path).display()),
            None => "parent".into(),
        };
        let parent = match <[_; 1]>::try_from(objects(written.parent, folder).context("parent")?) {
            Ok([parent]) => parent,
            Err(all) => bail!("{parent_place}: holds {} objects; give one, and put the rest in `objects`", all.len()),
        };
        let stand_ins = stand_ins(written.sources, written.http, written.logs, folder)?;
        if let Some(steps) = &written.steps {
            ensure!(!steps.is_empty(), "steps: there is none; add one, or remove the key");
            ensure!(written.expect.is_none(), "expect: in a case with steps, each step has its own; remove this one");
        }
        let time = written.time.unwrap_or(TIME);
        ensure!(time >= Timestamp::UNIX_EPOCH, "time: a plugin's clock starts in 1970; give a later time");
        Ok(Self {
            deleting: written.deleting.unwrap_or(parent["metadata"]["deletionTimestamp"].is_string()),
            parent,
            parent_place,
            namespace: "default".into(),
            children: each("children", written.children, |entry| children(entry, folder))?,
            objects: each("objects", written.objects, |entry| objects(entry, folder))?,
            config: written.config,
            action: written.action,
            is_stored: written.stored.unwrap_or(false),
            user: written.user,
            last_pass: written.last_pass,
            seal: Some(Seal { time, seed: written.seed.unwrap_or(0), stand_ins: Arc::new(stand_ins) }),
            checks_round_trips: false,
            expect: written.expect,
            only: written.only.unwrap_or_default(),
            steps: each("steps", written.steps, |step| Step::new(step, folder).map(Some))?,
        })
    }
}

/// Expands the entries of a list. An error names the entry.
fn each<Entry, Items: IntoIterator>(
    key: &str,
    entries: Option<Vec<Entry>>,
    expand: impl Fn(Entry) -> anyhow::Result<Items>,
) -> anyhow::Result<Vec<Items::Item>> {
    let mut items = Vec::new();
    for (index, entry) in entries.into_iter().flatten().enumerate() {
        items.extend(expand(entry).with_context(|| format!("{key}[{index}]"))?);
    }
    Ok(items)
}

/// An object, a List or the path of a file.
fn objects(entry: Value, folder: &Path) -> anyhow::Result<Vec<Value>> {
    let objects = match entry {
        Value::String(path) => wasmop_files::read_objects(&folder.join(path))?,
        written => manifests::members(written).map_err(|cause| anyhow!("it {cause}"))?,
    };
    match objects.iter().find(|object| json::text(&object["metadata"]["name"]).is_empty()) {
        Some(nameless) => bail!("the {} has no metadata.name; give it one, as a string", json::text(&nameless["kind"])),
        None => Ok(objects),
    }
}

fn children(entry: Value, folder: &Path) -> anyhow::Result<Vec<ObservedChild>> {
    let ObservedChild { object, options } = match entry.get("object").filter(|_| entry.get("kind").is_none()) {
        Some(_) => json::typed("child", &entry).map_err(anyhow::Error::msg)?,
        None => ObservedChild { object: entry, options: Map::new() },
    };
    Ok(objects(object, folder)?.into_iter().map(|object| ObservedChild { object, options: options.clone() }).collect())
}

/// Parts the keys that name an object from its merge patch.
fn patch(mut entry: Map<String, Value>) -> anyhow::Result<(Reference, Value)> {
    let naming = ["kind", "name", "namespace", "apiVersion", "cluster"].into_iter();
    let mut naming: Map<_, _> = naming.filter_map(|key| entry.remove_entry(key)).collect();
    // As in an object that was copied from `expect`.
    for key in ["name", "namespace"] {
        if let Some(value) = entry.get("metadata").and_then(|metadata| metadata.get(key)) {
            naming.entry(key).or_insert(value.clone());
        }
    }
    let reference = json::typed("the object to patch", &naming.into()).map_err(anyhow::Error::msg)?;
    Ok((reference, entry.into()))
}

fn stand_ins(
    sources: Option<Vec<SourceStandIn>>,
    http: Option<Vec<HttpStandIn>>,
    logs: Option<Vec<LogStandIn>>,
    folder: &Path,
) -> anyhow::Result<StandIns> {
    let sources = each("sources", sources, |source| located(source, folder).map(Some))?;
    let http = each("http", http, |answer| answer.check().map(|()| Some(answer)).map_err(anyhow::Error::msg))?;
    Ok(StandIns::new(sources, http, logs.unwrap_or_default()))
}

fn located(mut source: SourceStandIn, folder: &Path) -> anyhow::Result<SourceStandIn> {
    let tree = folder.join(&source.folder);
    ensure!(tree.is_dir(), "folder: {} is not a folder; the path starts from the case's file", tree.display());
    source.folder = tree;
    Ok(source)
}
