//! Kubernetes Events on a parent.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::json;

use super::pass::Pass;
use super::status;
use super::verdict::{reason_or, shortened};
use crate::cluster::{Address, Kind, Resource};
use crate::interface::Event;

const MESSAGE_BYTES: usize = 1000;

impl Pass<'_> {
    /// Sends those that the last pass did not also have.
    pub async fn send_events(&mut self, events: &[Event]) {
        let hash = |event: &Event| {
            let mut hasher = DefaultHasher::new();
            (&event.reason, &event.message).hash(&mut hasher);
            hasher.finish()
        };
        let before = std::mem::replace(&mut self.memory.events, events.iter().map(hash).collect());
        for event in events.iter().filter(|event| !before.contains(&hash(event))) {
            self.send_event(event).await;
        }
    }

    async fn send_event(&mut self, event: &Event) {
        if self.journal.observing {
            return;
        }
        let (id, parent) = (&self.parent.id, &self.parent.stored);
        let namespace = if id.namespace.is_empty() { "default" } else { &id.namespace };
        let (reason, now) = (self.mask(reason_or(&event.reason, "Plugin")), status::now());
        let plain: String = id.name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let body = json!({
            "metadata": {"generateName": format!("wasmop-{}-", plain.to_lowercase())},
            "involvedObject": {
                "apiVersion": parent["apiVersion"], "kind": id.kind, "namespace": id.namespace, "name": id.name, "uid": parent["metadata"]["uid"],
            },
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": reason,
            "message": shortened(&self.mask(&event.message), MESSAGE_BYTES),
            "source": {"component": self.journal.manager},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let events = Resource::guess(&Kind::new("v1", "Event"));
        match self.parent.watch.connection().post(Address::new(&events, namespace, ""), &body, false).await {
            Ok(_) => self.journal.wrote("event", &format!("Event {reason}"), &[]),
            Err(error) => {
                tracing::warn!(reconciler = self.setup.name, parent = id.short(), %error, "an Event could not be sent")
            }
        }
    }
}
