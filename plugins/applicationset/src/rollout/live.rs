//! What a rolling sync reads of an Application, and how it asks for a sync.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use wasmop_sdk::{Mode, Object};

const INITIATOR: &str = "applicationset-controller";
const REASON: &str = "ApplicationSet RollingSync triggered a sync of this Application resource";
const DEFAULT_RETRIES: u32 = 5;
/// Until their controllers have noticed a sync, objects keep the health that they had before it.
pub const SETTLING: SignedDuration = SignedDuration::from_secs(2);

pub struct Live<'a> {
    object: &'a Value,
    /// Whether its status is about the spec that the set wants. If not, Synced and Healthy are old news.
    pub is_compared: bool,
    /// Whether a sync has only just ended.
    pub is_settling: bool,
}

impl<'a> Live<'a> {
    pub fn new(object: &'a Value, wanted: Option<&Object>, now: Timestamp) -> Self {
        let sync = &object["status"]["sync"];
        let is_compared = (sync["status"] == "Synced" || sync["status"] == "OutOfSync")
            && comparable(&sync["comparedTo"]) == comparable(&object["spec"])
            && !wanted.is_some_and(|wanted| changes_spec(wanted, object));
        let ended = object["status"]["operationState"]["finishedAt"].as_str().and_then(|time| time.parse().ok());
        let is_settling = ended.is_some_and(|ended| now.duration_since(ended).abs() < SETTLING);
        Self { object, is_compared, is_settling }
    }

    pub fn spec(&self) -> &Value {
        &self.object["spec"]
    }

    /// One for each source.
    pub fn revisions(&self) -> Vec<String> {
        let sync = &self.object["status"]["sync"];
        let all = sync["revisions"].as_array().map_or(std::slice::from_ref(&sync["revision"]), Vec::as_slice);
        all.iter().filter_map(Value::as_str).filter(|revision| !revision.is_empty()).map(Into::into).collect()
    }

    /// What each source follows, such as a branch, and the revision that it has found there.
    pub fn followed(&self) -> Vec<(String, String)> {
        let name = |source: &Value| {
            let text = |key: &str| source[key].as_str().unwrap_or_default();
            let url = text("repoURL").trim_end_matches('/').trim_end_matches(".git");
            let target = Some(text("targetRevision")).filter(|target| !target.is_empty()).unwrap_or("HEAD");
            format!("{url} {} {target}", text("chart"))
        };
        sources(self.spec()).iter().map(name).zip(self.revisions()).collect()
    }

    /// A hook that still runs, or that failed, leaves the objects in sync but the sync undone.
    pub fn is_synced(&self) -> bool {
        let phase = &self.last_operation()["phase"];
        self.is_compared
            && self.object["status"]["sync"]["status"] == "Synced"
            && !self.has_operation()
            && (phase.is_null() || phase == "Succeeded")
    }

    pub fn is_healthy(&self) -> bool {
        self.object["status"]["health"]["status"] == "Healthy" && !self.is_settling
    }

    pub fn has_operation(&self) -> bool {
        !self.object["operation"].is_null()
    }

    pub fn was_asked(&self, ticket: &str) -> bool {
        let operations = [&self.object["operation"], &self.last_operation()["operation"]];
        let mut notes = operations.into_iter().filter_map(|operation| operation["info"].as_array()).flatten();
        notes.any(|note| note["value"] == ticket)
    }

    /// An earlier turn's sync may wait for ever for what the new revision mends, so it gives way,
    /// but not in the middle of a hook. Anybody else's is left to end.
    pub fn may_be_asked(&self) -> bool {
        let mut results = self.last_operation()["syncResult"]["resources"].as_array().into_iter().flatten();
        let runs_a_hook = results.any(|result| result["hookType"].is_string() && result["hookPhase"] == "Running");
        !self.has_operation() || (has_our_operation(self.object) && !runs_a_hook)
    }

    /// It names the revisions, so a commit that arrives meanwhile cannot overtake the earlier steps.
    pub fn operation(&self, prune: bool, ticket: &str) -> Value {
        let policy = &self.spec()["syncPolicy"];
        let mut sync = json!({"prune": prune, "syncOptions": policy["syncOptions"]});
        match self.spec()["sources"].as_array() {
            Some(sources) if !sources.is_empty() => sync["revisions"] = json!(self.revisions()),
            _ => sync["revision"] = json!(self.revisions().concat()),
        }
        json!({
            "initiatedBy": {"username": INITIATOR, "automated": true},
            "info": [{"name": "Reason", "value": REASON}, {"name": "Turn", "value": ticket}],
            "sync": tidy(&sync, false),
            "retry": if policy["retry"].is_object() { policy["retry"].clone() } else { json!({"limit": DEFAULT_RETRIES}) },
        })
    }

    fn last_operation(&self) -> &Value {
        &self.object["status"]["operationState"]
    }
}

pub fn has_our_operation(application: &Value) -> bool {
    application["operation"]["initiatedBy"]["username"] == INITIATOR
}

fn changes_spec(wanted: &Object, live: &Value) -> bool {
    let decided_by_the_set = |application: &Value| {
        let mut part = json!({"spec": application["spec"]});
        for pointer in &wanted.options.keep_live {
            if let Some(value) = part.pointer_mut(pointer) {
                *value = Value::Null;
            }
        }
        tidy(&part, false)
    };
    wanted.mode == Mode::Apply && decided_by_the_set(&wanted.manifest) != decided_by_the_set(live)
}

fn sources(spec: &Value) -> &[Value] {
    let several = spec["sources"].as_array().filter(|sources| !sources.is_empty());
    several.map_or(std::slice::from_ref(&spec["source"]), Vec::as_slice)
}

/// The sources and destination of a spec or of `comparedTo`, which has a `valuesObject` with nulls as text.
fn comparable(spec: &Value) -> Value {
    let mut sources = sources(spec).to_vec();
    for helm in sources.iter_mut().filter_map(|source| source.get_mut("helm")?.as_object_mut()) {
        let text = helm.remove("values").unwrap_or_default();
        let parsed = text.as_str().and_then(|text| serde_json::from_str(text).ok());
        helm.entry("valuesObject").or_insert(parsed.unwrap_or(text));
    }
    tidy(&json!([sources, spec["destination"]]), false)
}

/// Without the fields that say nothing, which controllers leave out. In Helm's values, `false` says something.
fn tidy(value: &Value, is_data: bool) -> Value {
    let is_blank = |value: &Value| match value {
        Value::Null => true,
        Value::Object(fields) => fields.is_empty(),
        _ => !is_data && (value == "" || value == false || value == 0 || value.as_array().is_some_and(Vec::is_empty)),
    };
    match value {
        Value::Array(items) => items.iter().map(|item| tidy(item, is_data)).collect(),
        Value::Object(fields) => {
            let tidied = fields.iter().map(|(key, value)| (key, tidy(value, is_data || key == "valuesObject")));
            tidied.filter(|(_, value)| !is_blank(value)).collect()
        }
        _ => value.clone(),
    }
}
