//! From the writes of one finished pass to what a person should know of them, with Secret values masked.

use serde::Serialize;
use serde_json::Value;
use wasmop_engine::{Described, Finished, Withheld};
use wasmop_model::children::{ChildKey, Hold};
use wasmop_model::interface::{HealthState, StatusWriter};
use wasmop_model::masking::{Redactor, Way};
use wasmop_model::pass::{History, Reason, Verb, pending};
use wasmop_model::{Object, ObjectId, json, marks};

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Delete,
    Recreate,
    Fail,
    /// The plugin's admission would refuse the parent as it is.
    Refuse,
    Unknown,
    Degrade,
    Release,
    Adopt,
    Update,
    /// The plugin's admission would change the parent.
    Default,
    Create,
    /// No difference by itself: a status follows from the rest, and from the time.
    Status,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Change {
    pub action: Action,
    pub object: Named,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    /// Of a new object.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub manifest: Value,
    /// It takes a field away from a child.
    #[serde(skip)]
    pub removes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Named {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Empty for the parent's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
}

/// Null where it is absent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Field {
    pub path: String,
    pub before: Value,
    pub after: Value,
}

impl Change {
    pub fn new(action: Action, object: &ObjectId, message: String) -> Self {
        let ObjectId { group, kind, namespace, name } = object.clone();
        let object = Named { group, kind, namespace, name, cluster: String::new() };
        Self { action, object, message, fields: Vec::new(), manifest: Value::Null, removes: false }
    }

    /// From the worst to the least. Taking a field away is worse than any other change of fields.
    pub fn harm(&self) -> (Action, Action) {
        (if self.removes { self.action.min(Action::Degrade) } else { self.action }, self.action)
    }
}

/// Where two states of an object differ. Only `shown` of them is shown.
pub fn fields(before: &Value, after: &Value, shown: impl Fn(&Value) -> Value) -> Vec<Field> {
    fields_at(Object::changes(before, after), &shown(before), &shown(after))
}

fn fields_at(paths: Vec<String>, old: &Value, new: &Value) -> Vec<Field> {
    let at = |object: &Value, path: &str| object.pointer(path).cloned().unwrap_or_default();
    let field = |path: String| Field { before: at(old, &path), after: at(new, &path), path };
    paths.into_iter().map(field).collect()
}

pub fn of_parent(
    parent: &Value,
    plugin: &Described,
    finished: &Finished,
    history: &History,
) -> anyhow::Result<Vec<Change>> {
    let mut known = finished.world.secrets.lock().clone();
    for write in &finished.withheld {
        known.learn_within(&write.before);
        known.learn_within(&write.after);
    }
    let masking = known.redactor(Way::Mask);
    let own = ChildKey::new("", ObjectId::of(parent));
    let mut changes: Vec<_> =
        finished.withheld.iter().filter_map(|write| of_write(write, write.key == own, &masking)).collect();

    let has_new_status =
        |write: &&Withheld| write.key == own && !json::same(&write.before["status"], &write.after["status"]);
    let after = finished.withheld.iter().rfind(has_new_status).map_or(parent, |write| &write.after);
    let mut say = |action, message: &str| changes.push(Change::new(action, &own.id, masking.text(message)));
    if let Some(doubt) = history.held.iter().find(|notice| matches!(notice.hold, Hold::Unseen(_))) {
        say(Action::Unknown, &doubt.message);
    }
    match &finished.verdict {
        None => say(Action::Unknown, "its children kept changing"),
        Some(verdict) if verdict.reason == Reason::ClusterUnavailable => say(Action::Unknown, &verdict.message),
        Some(verdict) if verdict.is_failure() => {
            say(Action::Fail, &format!("{}: {}", verdict.reason.name(), verdict.message))
        }
        Some(verdict) if is_newly_unwell(&verdict.reason, plugin, parent, after) => {
            say(Action::Degrade, &format!("{}: {}", verdict.reason.name(), verdict.message));
        }
        Some(_) => {
            if let Some(news) = status_news(parent, after) {
                say(Action::Status, &news);
            }
        }
    }
    Ok(changes)
}

fn of_write(write: &Withheld, is_parent: bool, masking: &Redactor) -> Option<Change> {
    let action = match write.verb {
        Verb::Create => Action::Create,
        Verb::Delete => Action::Delete,
        Verb::Recreate => Action::Recreate,
        Verb::Adopt => Action::Adopt,
        Verb::Release => Action::Release,
        Verb::Update | Verb::Patch | Verb::Withdraw | Verb::HandOver => Action::Update,
    };
    let message = write.unchecked.as_ref().map(|cause| format!("not checked: {cause}")).unwrap_or_default();
    let message = if is_parent { "what the plugin does after this is not shown".into() } else { message };
    let mut change = Change::new(action, &write.key.id, message);
    change.object.cluster.clone_from(&write.key.server);
    // A changed mark of a child is news, such as its wave. Elsewhere marks only say what the action does.
    let [before, after] = [&write.before, &write.after]
        .map(|object| without_bookkeeping(object, action == Action::Update && !is_parent && write.key.patch.is_none()));
    match action {
        Action::Create => change.manifest = masking.value(&after),
        Action::Delete | Action::Release => {}
        _ if write.key.patch.is_some() => {
            let paths = pending::changed_fields(write.verb.name(), &before, &after);
            change.fields = fields_at(paths, &masking.value(&before), &masking.value(&after));
        }
        _ => change.fields = fields(&before, &after, |object| masking.value(object)),
    }
    change.removes =
        !is_parent && change.fields.iter().any(|field| pending::is_removal(&field.before, &field.after, ""));
    for field in &mut change.fields {
        field.path = masking.text(&field.path);
    }
    let is_ending = write.before["metadata"]["deletionTimestamp"].is_string();
    (action != Action::Update || !change.fields.is_empty() && !is_ending).then_some(change)
}

fn without_bookkeeping(object: &Value, keep_marks: bool) -> Value {
    let mut object = object.clone();
    for key in [marks::APPLIED, marks::STAMP, marks::ACTION, marks::LAST_APPLIED] {
        marks::set_annotation(&mut object, key, None);
    }
    if !keep_marks {
        marks::strip(&mut object);
        json::remove(&mut object, "/metadata/ownerReferences");
    }
    json::object_at(&mut object, &["metadata"]).retain(|_, field| field.as_object().is_none_or(|map| !map.is_empty()));
    object
}

fn conditions(parent: &Value) -> &[Value] {
    json::items(&parent["status"]["conditions"])
}

fn new_conditions<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a Value> {
    conditions(after).iter().filter(|new| {
        !conditions(before).iter().any(|old| old["type"] == new["type"] && old["status"] == new["status"])
    })
}

/// Whether a health verdict is bad, and the parent does not say so already.
fn is_newly_unwell(reason: &Reason, plugin: &Described, before: &Value, after: &Value) -> bool {
    let is_bad = matches!(reason, Reason::Health(HealthState::Missing | HealthState::Degraded | HealthState::Unknown));
    let health = plugin.options.view.as_ref().and_then(|view| view.health.as_ref());
    is_bad
        && match plugin.status_writer {
            StatusWriter::Host => {
                conditions(before).iter().any(|old| old["type"] == "Ready" && old["reason"] != reason.name())
            }
            _ => {
                new_conditions(before, after).next().is_some()
                    || health.is_some_and(|at| before.pointer(at) != after.pointer(at))
            }
        }
}

/// Names without values, which differ from parent to parent. A time that moves on is no news.
fn status_news(before: &Value, after: &Value) -> Option<String> {
    let is_time = |object: &Value, path: &str| {
        object["status"].pointer(path).is_some_and(|value| json::text(value).parse::<jiff::Timestamp>().is_ok())
    };
    let paths = json::changed_paths(&before["status"], &after["status"]);
    let news = paths
        .iter()
        .filter(|path| !(path.ends_with("/observedGeneration") || is_time(before, path) && is_time(after, path)));
    let mut names: Vec<_> =
        news.map(|path| format!("status{}", path.split('/').take(2).collect::<Vec<_>>().join("."))).collect();
    names.sort();
    names.dedup();
    let condition = |new: &Value| format!("\ncondition {}: {}", json::text(&new["type"]), json::text(&new["message"]));
    (!names.is_empty()).then(|| names.join(", ") + &new_conditions(before, after).map(condition).collect::<String>())
}
