//! Kubernetes Events.

use wasmop_model::conditions::now;
use serde_json::{Value, json};

use crate::Address;
use crate::ApiError;
use crate::Connection;
use wasmop_model::Kind;
use wasmop_model::ObjectId;
use wasmop_model::Resource;
use wasmop_model::interface::Event;
use wasmop_model::message::shortened;

const MESSAGE_BYTES: usize = 1000;


impl Connection {
    pub async fn send_event(&self, about: &Value, source: &str, event: &Event) -> Result<(), ApiError> {
        let (id, now) = (ObjectId::of(about), now());
        let namespace = if id.namespace.is_empty() { "default" } else { &id.namespace };
        let plain: String = id.name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let body = json!({
            "metadata": {"generateName": format!("wasmop-{}-", plain.to_lowercase())},
            "involvedObject": {
                "apiVersion": about["apiVersion"],
                "kind": id.kind,
                "namespace": id.namespace,
                "name": id.name,
                "uid": about["metadata"]["uid"],
            },
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": shortened(&event.message, MESSAGE_BYTES),
            "source": {"component": source},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let events = Resource::guess(&Kind::new("v1", "Event"));
        self.post(Address::new(&events, namespace, ""), &body, false).await.map(drop)
    }
}
