//! The parent as it was last read or written.

use std::sync::Arc;

use serde_json::Value;

use crate::reconciler::Access;
use crate::{Object, ObjectId, Resource, marks};

#[derive(Clone)]
pub struct Parent {
    pub id: ObjectId,
    pub resource: Arc<Resource>,
    pub object: Arc<Object>,
    pub value: Value,
}

impl Parent {
    pub fn new(resource: &Arc<Resource>, object: Arc<Object>) -> Self {
        let value = object.value();
        Self { id: ObjectId::of(&value), resource: resource.clone(), object, value }
    }

    pub fn has_finalizer(&self, finalizer: &str) -> bool {
        marks::has_finalizer(&self.value, finalizer)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.value["metadata"]["annotations"][key].as_str()
    }

    pub fn is_paused(&self) -> bool {
        self.annotation(marks::PAUSED) == Some("true")
    }

    /// None without a status subresource, where every status write moves it.
    pub fn generation(&self) -> Option<i64> {
        self.value["metadata"]["generation"].as_i64().filter(|_| self.resource.has_status)
    }

    /// What a grant must allow for the plugin to edit it.
    pub fn access(&self) -> Access<'_> {
        Access::new(&self.id, &self.resource, &self.id.namespace, Some(&self.id.name))
    }
}
