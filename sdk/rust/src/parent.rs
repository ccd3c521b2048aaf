use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Result;
use crate::failure::typed;

/// The object being reconciled. [`Context::parent_json`](crate::Context::parent_json) has all of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parent<Spec = Value, Status = Value> {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// A spec that does not fit this type is a permanent failure that names the field.
    pub spec: Spec,
    /// None if there is no status yet, or it does not fit this type.
    pub status: Option<Status>,
}

impl<Spec, Status> Parent<Spec, Status> {
    /// The parent's name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The parent's namespace; empty if it is cluster-scoped.
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }
}

impl<Spec: DeserializeOwned, Status: DeserializeOwned> Parent<Spec, Status> {
    pub(crate) fn parse(object: &Value) -> Result<Self> {
        let empty = json!({});
        let spec = object.get("spec").filter(|spec| !spec.is_null()).unwrap_or(&empty);
        Ok(Self {
            metadata: typed("metadata", &object["metadata"])?,
            spec: typed("spec", spec).map_err(|failure| failure.reason("InvalidSpec"))?,
            status: object.get("status").and_then(|status| Status::deserialize(status).ok()),
        })
    }
}
