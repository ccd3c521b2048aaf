//! What a call came to, in the form of a case's `expect`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wasmop_engine::effects::SentRequest;
use wasmop_model::children::{Family, Wanted};
use wasmop_model::interface::options::ObjectOptions;
use wasmop_model::interface::{self, Mode};
use wasmop_model::json::is_default;
use wasmop_model::masking::Secrets;
use wasmop_model::message::printable;
use wasmop_model::pass::{Answer, State, Verdict};
use wasmop_model::{ObjectId, json, marks};

use crate::difference;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Outcome {
    /// Of the plugin's admission, as are `warnings`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Returned>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<Health>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    requeue_after_millis: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_patch: Option<Value>,
    #[serde(skip_serializing_if = "prunes")]
    prune: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_action: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    done: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<SentRequest>,
    /// What was asked for and had no stand-in.
    #[serde(skip)]
    pub missed: Vec<String>,
    /// The answer leaves objects out, and has no memo from which a next call would go on.
    #[serde(skip)]
    pub is_first_step: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub reason: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    permanent: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Health {
    state: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    message: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    #[serde(rename = "type", default)]
    pub severity: Severity,
    pub reason: String,
    pub message: String,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub enum Severity {
    #[default]
    Normal,
    Warning,
}

/// An object of the answer. With the default mode and options it is written as the object alone.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Returned {
    #[serde(default, skip_serializing_if = "is_default")]
    mode: ReturnedMode,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    options: Map<String, Value>,
    pub object: Value,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ReturnedMode {
    #[default]
    Apply,
    Create,
    Keep,
    Delete,
    Release,
}

fn prunes(prune: &Option<bool>) -> bool {
    *prune != Some(false)
}

impl Outcome {
    /// `wanted` is the answer's objects, once admitted.
    pub fn new(answer: Answer, mut wanted: Vec<Wanted>, family: &Family, secrets: &Secrets) -> Self {
        wanted.sort_by_key(|wanted| wanted.options.wave);
        let events = answer.events.into_iter().map(|event| Event {
            reason: secrets.mask(&event.reason),
            message: secrets.mask(&event.message),
            ..event.into()
        });
        Self {
            failure: answer
                .failure
                .map(|failure| Failure { message: secrets.mask(&failure.message), ..failure.into() }),
            objects: wanted.into_iter().map(|wanted| Returned::new(wanted, family)).collect(),
            status: answer.status.map(|mut status| std::mem::take(json::object_at(&mut status, &[]))),
            health: answer
                .health
                .map(|health| Health { state: health.state.name().into(), message: secrets.mask(&health.message) }),
            events: events.collect(),
            requeue_after_millis: answer.requeue.and_then(|delay| delay.as_millis().try_into().ok()),
            parent_patch: answer.patch,
            prune: answer.options.prune,
            is_first_step: answer.options.prune == Some(false) && answer.options.memo.is_none(),
            refused_action: answer.options.refuse_action.map(|why| secrets.mask(&why)),
            done: answer.done && family.deleting,
            ..Self::default()
        }
    }

    pub fn refused(message: String) -> Self {
        Self { refusal: Some(message), ..Self::default() }
    }

    /// A diff for each object or other part that is not as expected. Empty if all are.
    pub fn differences(&self, expected: &Self) -> String {
        differences(&expected.parts(), &self.parts())
    }

    fn parts(&self) -> BTreeMap<String, Value> {
        parts(json!(self), self.objects.iter().map(Returned::name))
    }
}

/// Each key of an expectation, with each of its objects under its own name.
pub fn parts(mut whole: Value, names: impl Iterator<Item = String>) -> BTreeMap<String, Value> {
    let objects = json::remove(&mut whole, "/objects").unwrap_or_default();
    let mut parts: BTreeMap<_, _> = std::mem::take(json::object_at(&mut whole, &[])).into_iter().collect();
    for (mut name, object) in names.zip(json::items(&objects)) {
        while parts.contains_key(&name) {
            name += ", again,";
        }
        parts.insert(name, object.clone());
    }
    parts
}

pub fn differences(expected: &BTreeMap<String, Value>, actual: &BTreeMap<String, Value>) -> String {
    let names: BTreeSet<_> = expected.keys().chain(actual.keys()).collect();
    let compare = |name: &String| {
        let [old, new] = [expected, actual].map(|parts| parts.get(name).unwrap_or(&Value::Null));
        // Only in a patch does a null field differ from an absent one.
        let same = if name == "parentPatch" { old == new } else { json::same(old, new) };
        let how = match (old, new) {
            _ if same => return String::new(),
            (Value::Null, _) => "is not expected",
            (_, Value::Null) => "is missing",
            _ => "differs",
        };
        format!("{} {how}\n{}", printable(name), difference::of_values(old, new))
    };
    names.into_iter().map(compare).collect()
}

impl From<Verdict> for Failure {
    fn from(verdict: Verdict) -> Self {
        Self {
            reason: verdict.reason.name().into(),
            message: verdict.message,
            permanent: verdict.state == State::Stalled,
        }
    }
}

impl From<interface::Event> for Event {
    fn from(event: interface::Event) -> Self {
        let severity = if event.warning { Severity::Warning } else { Severity::Normal };
        Self { severity, reason: event.reason, message: event.message }
    }
}

impl Returned {
    /// Less wasmop's marks and the owner reference, which need a cluster.
    fn new(wanted: Wanted, family: &Family) -> Self {
        let mut object = family.released(&wanted.manifest);
        marks::strip(&mut object);
        json::object_at(&mut object, &["metadata"]).retain(|_, value| !value.is_null());
        let mode = match wanted.mode {
            Mode::Apply => ReturnedMode::Apply,
            Mode::Create => ReturnedMode::Create,
            Mode::Keep => ReturnedMode::Keep,
            Mode::Delete => ReturnedMode::Delete,
            Mode::Release => ReturnedMode::Release,
        };
        Self { mode, options: without_defaults(written(wanted.options)), object }
    }

    pub fn makes_a_child(&self) -> bool {
        matches!(self.mode, ReturnedMode::Apply | ReturnedMode::Create) && !self.sets_fields()
    }

    pub fn sets_fields(&self) -> bool {
        self.mode == ReturnedMode::Apply && self.options.contains_key("patch")
    }

    fn name(&self) -> String {
        let id = ObjectId::of(&self.object);
        match self.options.get("cluster") {
            Some(cluster) => {
                format!("{id} on {}", cluster["server"].as_str().unwrap_or(json::text(&cluster["secret"]["name"])))
            }
            None => id.to_string(),
        }
    }
}

fn written(options: ObjectOptions) -> Value {
    let ObjectOptions {
        cluster,
        wave,
        adopt,
        replaces,
        ignore_controller,
        recreate,
        hold,
        when_dropped,
        when_parent_deleted,
        keep_live,
        remove,
        fingerprint,
        propagation,
        apply_as,
        patch,
        subresource,
        optional,
        ready_when,
    } = options;
    let [when_dropped, when_parent_deleted] =
        [when_dropped, when_parent_deleted].map(|fate| fate.map(|fate| format!("{fate:?}").to_lowercase()));
    json!({
        "cluster": cluster, "wave": wave, "adopt": adopt, "replaces": replaces, "recreate": recreate, "hold": hold,
        "whenDropped": when_dropped, "whenParentDeleted": when_parent_deleted, "keepLive": keep_live,
        "remove": remove, "fingerprint": fingerprint, "propagation": propagation, "applyAs": apply_as,
        "ignoreController": ignore_controller,
        "patch": patch, "subresource": subresource, "optional": optional, "readyWhen": ready_when,
    })
}

fn without_defaults(options: Value) -> Map<String, Value> {
    let defaults = written(ObjectOptions::default());
    let chosen = json::fields(&options).filter(|(key, value)| defaults[key.as_str()] != **value);
    chosen.map(|(key, value)| (key.clone(), value.clone())).collect()
}

impl Serialize for Returned {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if is_default(&self.mode) && self.options.is_empty() {
            self.object.serialize(serializer)
        } else {
            Self::serialize(self, serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Returned {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde::de::Error;
        let entry = Value::deserialize(deserializer)?;
        if entry.get("kind").is_some() {
            return Ok(Self { mode: ReturnedMode::Apply, options: Map::new(), object: entry });
        }
        let wrong = |error| D::Error::custom(format!("{error}; give an object with a `kind`, or one under `object`"));
        let given = Self::deserialize(entry).map_err(wrong)?;
        let options = json::typed("options", &given.options.into()).map_err(D::Error::custom)?;
        Ok(Self { options: without_defaults(written(options)), ..given })
    }
}
