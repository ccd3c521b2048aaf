//! An object in one line: its name, its health and why.

use serde::{Serialize, Serializer};
use serde_json::Value;
use wasmop_model::children::health;
use wasmop_model::conditions::DELETION_HELD;
use wasmop_model::interface::HealthState;
use wasmop_model::interface::HealthState::{Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
use wasmop_model::interface::options::View;
use wasmop_model::message::shortened;
use wasmop_model::{ObjectId, json, marks};

use crate::pod;
use crate::served::{Served, condition, idle};

const STATES: [HealthState; 6] = [Healthy, Suspended, Progressing, Missing, Degraded, Unknown];
pub(crate) const MESSAGE_BYTES: usize = 2000;
const WORD_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// `group/Kind/namespace/name`.
    pub id: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub created: String,
    /// None for an object with no notion of health.
    #[serde(serialize_with = "by_name")]
    pub health: Option<HealthState>,
    /// What is wrong, which something may be even with a healthy one.
    pub message: String,
    pub sync: Option<String>,
    /// Those that serve it, if it is a parent.
    pub reconcilers: Vec<String>,
    /// It is as it was last seen, or as a host that is gone left it.
    pub stale: bool,
}

fn by_name<S: Serializer>(state: &Option<HealthState>, serializer: S) -> Result<S::Ok, S::Error> {
    state.map(HealthState::name).serialize(serializer)
}

fn state_called(name: &str) -> Option<HealthState> {
    STATES.into_iter().find(|state| state.name() == name)
}

pub(crate) fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.ends_with(".k8s.io")
}

impl Summary {
    /// The object must be masked already, since a view can point anywhere.
    pub(crate) fn of(object: &Value, serving: &[&Served]) -> Self {
        let id = ObjectId::of(object);
        let guessed = serving.first().filter(|served| served.is_hidden).map(|_| usual_view(object));
        let view = guessed.as_ref().or(serving.first().map(|served| &served.declared.view));
        let awaits_status = is_custom(&id.group)
            && object["status"].is_null()
            && serving.iter().any(|served| served.declared.writes_status);
        let key = (id.namespace.clone(), id.name.clone());
        let failure = serving.iter().find_map(|served| served.failures.get(&key));
        let (health, mut message) = match view {
            _ if let Some(cause) = failure => (Some(Degraded), cause.clone()),
            Some(_) if awaits_status => (Some(Unknown), "no host has written its status yet".into()),
            Some(view) => of_parent(object, view, is_custom(&id.group)),
            None => by_the_rules(object),
        };
        let held = condition(object, DELETION_HELD);
        if message.is_empty() && held["status"] == "True" {
            message = reason_and_message(held);
        }
        if let Some(view) = view.filter(|_| message.is_empty()) {
            message = crate::operation::failure(view, object).unwrap_or_default();
        }
        // Where the plugin writes the status, nothing in it tells of a pause.
        let is_frozen = view.is_some_and(|view| view.health.is_some())
            && object["metadata"]["annotations"][marks::PAUSED] == "true";
        if is_frozen && message.is_empty() {
            message = format!("it is paused by the annotation {}", marks::PAUSED);
        }
        let sync = view.and_then(|view| object.pointer(view.sync.as_ref()?)?.as_str());
        Self {
            stale: is_frozen || idle(serving, &id).is_some(),
            id: id.path(),
            kind: id.kind,
            namespace: id.namespace,
            name: id.name,
            created: json::text(&object["metadata"]["creationTimestamp"]).into(),
            health,
            message: shortened(&message, MESSAGE_BYTES),
            sync: sync.map(|word| shortened(word, WORD_BYTES)),
            reconcilers: serving.iter().map(|served| served.name.clone()).collect(),
        }
    }

    pub(crate) fn lacks_reason(&self) -> bool {
        self.needs_attention() && self.message.is_empty()
    }

    pub fn needs_attention(&self) -> bool {
        self.health.is_some_and(|state| state != Healthy) || !self.message.is_empty()
    }
}

/// For a parent whose Reconciler is hidden. Many kinds keep their health and sync state at these places.
fn usual_view(parent: &Value) -> View {
    let word_at = |pointer: &'static str| Some((pointer, parent.pointer(pointer)?.as_str()?));
    let health = word_at("/status/health/status").filter(|(_, word)| state_called(word).is_some());
    let [health, sync] = [health, word_at("/status/sync/status")].map(|found| Some(found?.0.into()));
    View { health, sync, ..View::default() }
}

fn by_the_rules(object: &Value) -> (Option<HealthState>, String) {
    if let Some(failure) = pod::failure(object) {
        return (Some(Degraded), failure);
    }
    let Some(health) = health::of(object) else { return (None, String::new()) };
    if object["kind"] == "Pod"
        && object["status"]["message"].is_null()
        && health.state == Degraded
        && let Some(exit) = pod::of_containers(object)
    {
        return (Some(Degraded), exit);
    }
    let is_pending_pod =
        object["apiVersion"] == "v1" && object["kind"] == "Pod" && object["status"]["phase"] == "Pending";
    let obstacle = (is_pending_pod && health.state == Progressing).then(|| obstacle(object)).flatten();
    (Some(health.state), obstacle.unwrap_or(health.message))
}

/// What keeps a Pod from starting. The host's rules leave it out, as each new message costs them a write.
fn obstacle(pod: &Value) -> Option<String> {
    let containers =
        ["initContainerStatuses", "containerStatuses"].iter().flat_map(|list| json::items(&pod["status"][list]));
    let unscheduled = Some(condition(pod, "PodScheduled")).filter(|scheduled| scheduled["status"] == "False");
    let mut causes = unscheduled.into_iter().chain(containers.map(|container| &container["state"]["waiting"]));
    causes.find(|cause| cause["reason"].is_string()).map(reason_and_message)
}

fn reason_and_message(cause: &Value) -> String {
    format!("{}: {}", json::text(&cause["reason"]), json::text(&cause["message"])).trim_end_matches([':', ' ']).into()
}

fn of_parent(parent: &Value, view: &View, is_custom: bool) -> (Option<HealthState>, String) {
    let (state, message) = by_the_rules(parent);
    let ready = condition(parent, "Ready");
    let (reason, said) = (json::text(&ready["reason"]), json::text(&ready["message"]));
    if parent["metadata"]["deletionTimestamp"].is_string() {
        return (state, if ready["status"] == "False" && !said.is_empty() { said.into() } else { message });
    }
    // To a parent of its own, a failure that will be retried is still progress. To a person it is a failure.
    let has_failed = is_custom
        && ready["status"] == "False"
        && message == if said.is_empty() { reason } else { said }
        && condition(parent, "Reconciling")["status"] != "True"
        && state_called(reason).is_none()
        && !matches!(reason, "" | "Paused");
    if has_failed {
        return (Some(Degraded), reason_and_message(ready));
    }
    let Some(pointer) = &view.health else { return (state, message) };
    let at = |pointer: &str| parent.pointer(pointer).map_or("", json::text);
    let state = state_called(at(pointer)).unwrap_or(Unknown);
    let beside = pointer.rsplit_once('/').map_or("", |(holder, _)| at(&format!("{holder}/message")));
    let error = json::items(&parent["status"]["conditions"])
        .iter()
        .find(|condition| json::text(&condition["type"]).ends_with("Error") && condition["status"] != "False");
    let message = match error {
        Some(error) => format!("{}: {}", json::text(&error["type"]), json::text(&error["message"])),
        None if state == Healthy => String::new(),
        None if beside.is_empty() => message,
        None => beside.into(),
    };
    (Some(state), message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(status: Value, health: Option<&str>) -> (Option<HealthState>, String) {
        let parent = json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": {"generation": 2}, "status": status});
        of_parent(&parent, &View { health: health.map(Into::into), ..View::default() }, true)
    }

    fn unready(reason: &str, generation: i64) -> Value {
        let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "why"});
        json!({"observedGeneration": generation, "conditions": [ready]})
    }

    #[test]
    fn a_failed_pass_is_degraded_until_the_parent_changes() {
        assert_eq!(judge(unready("Forbidden", 2), None), (Some(Degraded), "Forbidden: why".into()));
        assert_eq!(judge(unready("Forbidden", 1), None).0, Some(Progressing));
        assert_eq!(judge(unready("Progressing", 2), None), (Some(Progressing), "why".into()));
        assert_eq!(judge(unready("Paused", 2), None).0, Some(Suspended));
    }

    #[test]
    fn a_declared_health_comes_with_its_message_or_an_error_condition() {
        let declared = |status| judge(status, Some("/status/own/state"));
        assert_eq!(declared(json!({"own": {"state": "Missing", "message": "why"}})), (Some(Missing), "why".into()));
        assert_eq!(declared(json!({"own": {"state": "Splendid"}})).0, Some(Unknown));
        let erring = json!({"own": {"state": "Healthy"}, "conditions": [{"type": "FetchError", "message": "why"}]});
        assert_eq!(declared(erring), (Some(Healthy), "FetchError: why".into()));
    }
}
