//! The requests about Leases, which alone pass the fence.

use serde_json::{Value, json};
use wasmop_model::interface::options::Propagation;
use wasmop_model::{Kind, Resource, Write, json};

use crate::cluster::{Address, Request};
use crate::connection::Connection;
use crate::error::ApiError;

fn resource() -> Resource {
    Resource::guess(&Kind::new("coordination.k8s.io/v1", "Lease"))
}

impl Connection {
    /// With no namespace, in all of them.
    pub async fn leases(&self, namespace: &str, labels: &str) -> Result<Vec<Value>, ApiError> {
        self.list(&resource(), namespace, labels).await
    }

    /// Merges changes into a Lease only as it was seen. One that has no version is created.
    pub async fn write_lease(&self, namespace: &str, seen: &Value, mut changes: Value) -> Result<Value, ApiError> {
        let (name, version) = (&seen["metadata"]["name"], &seen["metadata"]["resourceVersion"]);
        json_patch::merge(&mut changes, &json!({"metadata": {"name": name, "resourceVersion": version}}));
        let write = if version.is_null() { Write::Create(changes) } else { Write::Merge(changes) };
        self.write_unfenced(namespace, seen, write).await
    }

    /// For a Lease that only this process writes.
    pub async fn apply_lease(&self, namespace: &str, lease: &Value) -> Result<Value, ApiError> {
        self.write_unfenced(namespace, lease, Write::Apply(lease.clone())).await
    }

    /// If it was seen with a version, only as it was seen.
    pub async fn delete_lease(&self, namespace: &str, seen: &Value) -> Result<(), ApiError> {
        self.write_unfenced(namespace, seen, Write::delete(seen, Propagation::Background)).await?;
        Ok(())
    }

    async fn write_unfenced(&self, namespace: &str, lease: &Value, write: Write) -> Result<Value, ApiError> {
        let resource = resource();
        let address = Address::new(&resource, namespace, json::text(&lease["metadata"]["name"]));
        self.cluster.write(Request { address, manager: "wasmop", write: &write, dry_run: false }).await?.value()
    }
}
