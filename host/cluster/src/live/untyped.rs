//! Any object, with no more typing than kube's watcher needs.

use std::borrow::Cow;

use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use serde::Deserialize;
use wasmop_model::Received;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Received")]
pub struct Untyped {
    pub received: Received,
    metadata: ObjectMeta,
}

impl From<Received> for Untyped {
    fn from(received: Received) -> Self {
        let resource_version = Some(received.resource_version.clone()).filter(|version| !version.is_empty());
        Self { received, metadata: ObjectMeta { resource_version, ..ObjectMeta::default() } }
    }
}

impl kube::Resource for Untyped {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.kind).into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.group).into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.version).into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        (&resource.plural).into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
