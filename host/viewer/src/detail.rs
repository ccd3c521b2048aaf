//! One object of a tree: its YAML, conditions and Events.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use wasmop_cluster::{Connection, Filter};
use wasmop_model::{Kind, Object, ObjectId, json, manifests};

use crate::masking::masked;
use crate::{Gap, Reader};

const MAX_EVENTS: usize = 200;

#[derive(Default, Serialize)]
pub struct Detail {
    /// None if it is not there, or cannot be seen.
    yaml: Option<String>,
    labels: Vec<(String, String)>,
    conditions: Vec<ConditionOrEvent>,
    /// The latest first.
    events: Vec<ConditionOrEvent>,
    gaps: Vec<Gap>,
}

/// A condition or an Event.
#[derive(Serialize)]
struct ConditionOrEvent {
    #[serde(rename = "type")]
    sort: String,
    status: String,
    reason: String,
    message: String,
    time: String,
    count: u64,
}

impl ConditionOrEvent {
    fn of(value: &Value) -> Self {
        let text = |field: &str| json::text(&value[field]).to_owned();
        let times = [
            "/lastTransitionTime",
            "/series/lastObservedTime",
            "/lastTimestamp",
            "/eventTime",
            "/metadata/creationTimestamp",
        ];
        Self {
            sort: text("type"),
            status: text("status"),
            reason: text("reason"),
            message: text("message"),
            time: times.iter().find_map(|pointer| value.pointer(pointer)?.as_str()).unwrap_or_default().into(),
            count: value["series"]["count"].as_u64().or(value["count"].as_u64()).unwrap_or(1),
        }
    }
}

impl Reader {
    pub(crate) async fn detail(&mut self, parent: &ObjectId, server: &str, id: &ObjectId) -> Detail {
        let mut detail = Detail::default();
        if let Some(connection) = self.cluster_of(parent, server).await
            && let Some(object) = self.get(&connection, id).await
        {
            let value = masked(&object);
            detail.yaml = Some(manifests::to_yaml(&value).unwrap_or_else(|_| format!("{value:#}")));
            let labels = json::fields(&value["metadata"]["labels"]);
            detail.labels = labels.map(|(key, value)| (key.clone(), json::text(value).into())).collect();
            detail.conditions = json::items(&value["status"]["conditions"]).iter().map(ConditionOrEvent::of).collect();
            detail.events = self.events(&connection, &object).await;
        }
        Detail { gaps: self.gaps.clone(), ..detail }
    }

    async fn events(&mut self, connection: &Arc<Connection>, about: &Object) -> Vec<ConditionOrEvent> {
        let Some(resource) = self.resource(connection, &Kind::new("v1", "Event")).await else { return Vec::new() };
        let namespace = if about.namespace.is_empty() { "default" } else { &about.namespace };
        let all = self.list(connection, &resource, Filter { namespace: namespace.into(), ..Filter::default() }).await;
        let likely =
            all.iter().filter(|event| event.json().contains(&*about.uid)).map(|event| (event.version, event.value()));
        let own = likely.filter(|(_, event)| event["involvedObject"]["uid"] == *about.uid);
        let mut events: Vec<_> = own.map(|(version, event)| (ConditionOrEvent::of(&event), version)).collect();
        events.sort_by(|(one, first), (other, second)| (&other.time, second).cmp(&(&one.time, first)));
        events.into_iter().map(|(event, _)| event).take(MAX_EVENTS).collect()
    }
}
