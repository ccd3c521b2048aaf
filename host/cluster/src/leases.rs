//! The requests about Leases, which alone pass the fence.

use http::Request;
use serde_json::{Value, json};

use crate::Address;
use crate::ApiError;
use crate::Connection;
use wasmop_model::Kind;
use wasmop_model::Resource;
use wasmop_model::json;

fn resource() -> Resource {
    Resource::guess(&Kind::new("coordination.k8s.io/v1", "Lease"))
}

fn url(namespace: &str, name: &str, query: &[(&str, &str)]) -> String {
    Address::new(&resource(), namespace, name).url("", query)
}

impl Connection {
    pub async fn leases(&self, namespace: &str) -> Result<Vec<Value>, ApiError> {
        self.leases_labelled(namespace, "").await
    }

    /// With no namespace, in all of them.
    pub async fn leases_labelled(&self, namespace: &str, labels: &str) -> Result<Vec<Value>, ApiError> {
        self.list(&resource(), namespace, labels).await
    }

    /// Merges changes into a Lease only as it was seen. One that has no version is created.
    pub async fn write_lease(&self, namespace: &str, seen: &Value, mut changes: Value) -> Result<Value, ApiError> {
        let (name, version) = (json::text(&seen["metadata"]["name"]), &seen["metadata"]["resourceVersion"]);
        json_patch::merge(&mut changes, &json!({"metadata": {"name": name, "resourceVersion": version}}));
        let request = match version.is_null() {
            true => Request::post(url(namespace, "", &[])).header("content-type", "application/json"),
            false => Request::patch(url(namespace, name, &[])).header("content-type", "application/merge-patch+json"),
        };
        self.send_json(request, changes.to_string().into()).await
    }

    /// For a Lease that only this process writes.
    pub async fn apply_lease(&self, namespace: &str, lease: &Value) -> Result<Value, ApiError> {
        let query = [("fieldManager", "wasmop"), ("force", "true")];
        let request = Request::patch(url(namespace, json::text(&lease["metadata"]["name"]), &query));
        self.send_json(request.header("content-type", "application/apply-patch+yaml"), lease.to_string().into()).await
    }

    /// If it was seen with a version, only as it was seen.
    pub async fn delete_lease(&self, namespace: &str, seen: &Value) -> Result<(), ApiError> {
        let request = Request::delete(url(namespace, json::text(&seen["metadata"]["name"]), &[]));
        let options = json!({"preconditions": {"resourceVersion": seen["metadata"]["resourceVersion"]}});
        match self.send(request.header("content-type", "application/json"), options.to_string().into()).await {
            Err(error) if error.code() != 404 => Err(error),
            _ => Ok(()),
        }
    }
}
