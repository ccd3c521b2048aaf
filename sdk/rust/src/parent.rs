use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::Result;
use crate::failure::typed;

/// The object being reconciled. [`Context::parent_json`](crate::Context::parent_json) has all of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Parent<Spec = Value, Status = Value> {
    /// Its name, labels and so on.
    pub metadata: Metadata,
    /// A spec that does not fit this type is a permanent failure that names the field.
    pub spec: Spec,
    /// None if there is no status yet, or it does not fit this type.
    pub status: Option<Status>,
}

/// A parent's `metadata`. Times are in RFC 3339.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Metadata {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    pub generation: Option<i64>,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
    pub finalizers: Option<Vec<String>>,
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

    /// The value of one of its annotations.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

impl<'de, Spec: DeserializeOwned, Status: DeserializeOwned> Deserialize<'de> for Parent<Spec, Status> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&Value::deserialize(deserializer)?).map_err(Error::custom)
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
