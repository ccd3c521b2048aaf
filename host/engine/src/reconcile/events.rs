//! Kubernetes Events on a parent.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::pass::Pass;
use super::verdict::reason_or;
use wasmop_model::interface::Event;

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
        if self.journal.observing || !self.memory.may_send_event() {
            return;
        }
        let (reason, message) = (self.mask(reason_or(&event.reason, "Plugin")), self.mask(&event.message));
        let event = Event { warning: event.warning, reason, message };
        match self.parent.watch.connection().send_event(&self.parent.stored, &self.journal.manager, &event).await {
            Ok(()) => self.journal.wrote("event", &format!("Event {}", event.reason), &[]),
            Err(error) => {
                tracing::warn!(reconciler = self.setup.name, parent = self.parent.id.short(), %error, "an Event could not be sent");
            }
        }
    }
}
