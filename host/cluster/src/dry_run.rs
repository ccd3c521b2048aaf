//! A cluster that reads from another and stores nothing. The server checks each apply, and no other write is sent,
//! so a preview needs no right to delete.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use kube::runtime::watcher;
use parking_lot::Mutex;
use serde_json::Value;
use wasmop_model::interface::Event;
use wasmop_model::{Catalog, ObjectId, Received, Resource, Write};

use crate::cluster::{Address, Cluster, Filter, Request, Written};
use crate::error::ApiError;
use crate::listeners::Listener;

pub struct DryRun {
    real: Arc<dyn Cluster>,
    /// What would exist by now. The server refuses an object that needs one of these.
    created: Mutex<Vec<ObjectId>>,
}

impl DryRun {
    pub fn over(real: Arc<dyn Cluster>) -> Self {
        Self { real, created: Mutex::default() }
    }

    async fn create(&self, request: Request<'_>) -> Result<Written, ApiError> {
        let checked = self.real.write(request).await;
        let mut created = self.created.lock();
        let written = match checked {
            // Its answer has addresses and IDs that the real object will not.
            Ok(_) => Written::Withheld,
            Err(error) => {
                let complaint = error.to_string();
                let needed = created.iter().find(|id| complaint.contains(&format!("{:?} not found", id.name)));
                Written::Unchecked(format!("it needs {}, which is new too", needed.ok_or(error)?))
            }
        };
        let Address { resource, namespace, name } = request.address;
        created.push(resource.kind.object(namespace, name));
        Ok(written)
    }
}

#[async_trait]
impl Cluster for DryRun {
    async fn write(&self, request: Request<'_>) -> Result<Written, ApiError> {
        let dry_run = Request { dry_run: true, ..request };
        match request.write {
            _ if request.dry_run => self.real.write(request).await,
            Write::Apply(_) | Write::Create(_) => self.create(dry_run).await,
            write if write.is_of_scale() => self.real.write(dry_run).await.map(|_| Written::Withheld),
            Write::Update(_) | Write::Patch(_) => Ok(Written::Previewed(self.real.write(dry_run).await?.value()?)),
            _ => Ok(Written::Withheld),
        }
    }

    async fn send_event(&self, _: &Value, _: &str, _: &Event) -> Result<bool, ApiError> {
        Ok(false)
    }

    fn is_dry_run(&self) -> bool {
        true
    }

    async fn discover(&self, previous: Option<&Catalog>) -> Result<Catalog, ApiError> {
        self.real.discover(previous).await
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Value>, ApiError> {
        self.real.get(address).await
    }

    async fn list(&self, collection: Address<'_>, labels: &str) -> Result<Vec<Value>, ApiError> {
        self.real.list(collection, labels).await
    }

    async fn each_metadata(
        &self,
        collection: Address<'_>,
        labels: &str,
        visit: &mut (dyn FnMut(Value) + Send),
    ) -> Result<(), ApiError> {
        self.real.each_metadata(collection, labels, visit).await
    }

    fn watch<'a>(
        &'a self,
        resource: &Resource,
        filter: &Filter,
    ) -> BoxStream<'a, Result<watcher::Event<Received>, ApiError>> {
        self.real.watch(resource, filter)
    }

    async fn pod_log(
        &self,
        pod: Address<'_>,
        query: &[(&str, &str)],
    ) -> Result<BoxStream<'static, std::io::Result<Bytes>>, ApiError> {
        self.real.pod_log(pod, query).await
    }

    async fn outage(&self) -> ApiError {
        self.real.outage().await
    }

    fn on_recovery(&self, listener: &Listener) {
        self.real.on_recovery(listener);
    }
}
