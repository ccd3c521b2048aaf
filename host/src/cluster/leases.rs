//! The requests of leader election, which alone pass the fence.

use http::Request;
use serde_json::{Value, json};

use super::{Address, ApiError, Connection, Kind, Resource};
use crate::json;

fn url(namespace: &str, name: &str) -> String {
    Address::new(&Resource::guess(&Kind::new("coordination.k8s.io/v1", "Lease")), namespace, name).url("", &[])
}

impl Connection {
    pub async fn leases(&self, namespace: &str) -> Result<Vec<Value>, ApiError> {
        let list = self.send_json(Request::get(url(namespace, "")), Vec::new()).await?;
        Ok(json::items(&list["items"]).to_vec())
    }

    /// Sets fields of a Lease only as it was seen. One that has no version is created.
    pub async fn write_lease(&self, namespace: &str, seen: &Value, spec: Value) -> Result<Value, ApiError> {
        let (name, version) = (json::text(&seen["metadata"]["name"]), &seen["metadata"]["resourceVersion"]);
        let request = match version.is_null() {
            true => Request::post(url(namespace, "")).header("content-type", "application/json"),
            false => Request::patch(url(namespace, name)).header("content-type", "application/merge-patch+json"),
        };
        let body = json!({"metadata": {"name": name, "resourceVersion": version}, "spec": spec});
        self.send_json(request, body.to_string().into()).await
    }
}
