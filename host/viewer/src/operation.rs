//! An action that takes time, read from where the plugin says that its parents tell of it.

use serde::Serialize;
use serde_json::Value;
use wasmop_model::expression::Subject;
use wasmop_model::interface::operations::DeclaredOperation;
use wasmop_model::interface::options::View;
use wasmop_model::json;
use wasmop_model::message::shortened;

const MAX_STEPS: usize = 1000;
const MAX_TEXTS: usize = 100;
const TEXT_BYTES: usize = 2000;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub request: String,
    pub id: String,
    pub title: String,
    pub phase: Phase,
    pub message: String,
    pub user: String,
    pub revisions: Vec<String>,
    pub started_at: String,
    pub finished_at: String,
    pub dry_run: bool,
    pub mended: bool,
    /// Those that failed come first, and then those that are running.
    pub steps: Vec<Step>,
    /// How many steps are left out since they changed nothing, and how many for lack of room.
    pub unchanged: usize,
    pub omitted: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub enum Phase {
    Failed,
    Running,
    Succeeded,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Step {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub phase: Phase,
    pub message: String,
}

impl Phase {
    fn of(word: &Value) -> Option<Self> {
        match json::text(word).to_lowercase().as_str() {
            "" => None,
            "succeeded" => Some(Self::Succeeded),
            "failed" | "error" => Some(Self::Failed),
            _ => Some(Self::Running),
        }
    }
}

impl Operation {
    /// The latest first.
    pub(crate) fn all(view: &View, parent: &Value) -> Vec<Self> {
        let subject = Subject::new(parent);
        view.operations.iter().filter_map(|declared| Self::read(declared, &subject)).collect()
    }

    fn read(declared: &DeclaredOperation, parent: &Subject) -> Option<Self> {
        let phase = Phase::of(&parent.value(&declared.phase))?;
        let step = |item: &Value| Step {
            kind: text(&item["kind"]),
            namespace: text(&item["namespace"]),
            name: text(&item["name"]),
            phase: Phase::of(&Subject::new(item).value(&declared.step_phase)).unwrap_or(phase),
            message: text(&item["message"]),
        };
        let mut steps: Vec<_> = json::items(&parent.value(&declared.steps)).iter().map(step).collect();
        let total = steps.len();
        steps.retain(|step| step.phase != Phase::Succeeded || !step.message.starts_with("unchanged"));
        steps.sort_by_key(|step| step.phase);
        let (unchanged, omitted) = (total - steps.len(), steps.len().saturating_sub(MAX_STEPS));
        steps.truncate(MAX_STEPS);
        let read = |source: &str| text(&parent.value(source));
        Some(Self {
            request: read(&declared.request),
            id: read(&declared.id),
            title: title(declared, parent),
            phase,
            message: read(&declared.message),
            user: read(&declared.user),
            revisions: texts(&parent.value(&declared.revision)),
            started_at: read(&declared.started_at),
            finished_at: if phase == Phase::Running { String::new() } else { read(&declared.finished_at) },
            dry_run: parent.holds(&declared.dry_run),
            mended: phase == Phase::Failed && parent.holds(&declared.mended),
            steps,
            unchanged,
            omitted,
        })
    }
}

/// Why the latest operation failed, if that still matters. It is asked of every parent, so it reads little.
pub(crate) fn failure(view: &View, parent: &Value) -> Option<String> {
    let parent = Subject::new(parent);
    let (declared, phase) =
        view.operations.iter().find_map(|declared| Some((declared, Phase::of(&parent.value(&declared.phase))?)))?;
    if phase != Phase::Failed || parent.holds(&declared.dry_run) || parent.holds(&declared.mended) {
        return None;
    }
    let failure = format!("{} failed: {}", title(declared, &parent), text(&parent.value(&declared.message)));
    Some(failure.trim_end_matches([':', ' ']).into())
}

fn title(declared: &DeclaredOperation, parent: &Subject) -> String {
    match text(&parent.value(&declared.name)) {
        _ if parent.holds(&declared.dry_run) => "Dry run".into(),
        name if name.is_empty() => "Operation".into(),
        name => name,
    }
}

pub(crate) fn plain(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Array(items) => Some(items.iter().map(plain).collect::<Option<Vec<_>>>()?.join(", ")),
        Value::Null | Value::Object(_) => None,
    }
}

pub(crate) fn text(value: &Value) -> String {
    shortened(&plain(value).unwrap_or_default(), TEXT_BYTES)
}

/// Of a list, or of one value that stands for a list of one.
pub(crate) fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().take(MAX_TEXTS).map(text).filter(|text| !text.is_empty()).collect()
}
