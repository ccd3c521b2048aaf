//! A real cluster, through its API server.

mod client;
mod limits;
mod ping;
mod requests;
mod resending;
mod transport;
mod untyped;
mod watcher;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use client::Client;
use futures::stream::BoxStream;
use futures::{AsyncReadExt, StreamExt};
use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList};
use limits::{ListSize, Streamed};
use requests::url;
use serde_json::{Value, json};
use wasmop_model::conditions::now;
use wasmop_model::interface::Event;
use wasmop_model::message::shortened;
use wasmop_model::{Catalog, Kind, ObjectId, Received, Resource, Write, json};

use crate::cluster::{Address, Cluster, Filter, Request, Written};
use crate::error::{self, ApiError};
use crate::listeners::Listener;
use crate::update;

const PAGE: &str = "500";
const LOG_CHUNK_BYTES: usize = 16 << 10;
const MESSAGE_BYTES: usize = 1000;

pub struct Live {
    client: Arc<Client>,
    watch_timeout: Duration,
}

impl Live {
    /// A tenant may have named a remote cluster, and it may be down for long.
    pub fn new(config: kube::Config, is_remote: bool, watch_timeout: Duration) -> Result<Self, String> {
        Ok(Self { client: Client::new(config, is_remote)?, watch_timeout })
    }
}

#[async_trait]
impl Cluster for Live {
    async fn discover(&self, previous: Option<&Catalog>) -> Result<Catalog, ApiError> {
        let groups = |path| async move {
            let list =
                self.client.read(http::Request::get(path).header("accept", ACCEPT_AGGREGATED_DISCOVERY_V2)).await?;
            let unsupported =
                || self.client.unavailable("it has no aggregated discovery; wasmop needs Kubernetes 1.27 or later");
            let aggregated = list["kind"] == "APIGroupDiscoveryList";
            serde_json::from_value::<APIGroupDiscoveryList>(list).ok().filter(|_| aggregated).ok_or_else(unsupported)
        };
        let version = self.client.read(http::Request::get("/version"));
        let (version, core, named) = tokio::try_join!(version, groups("/api"), groups("/apis"))?;
        let groups = core.items.into_iter().chain(named.items);
        Ok(Catalog::discovered(json::text(&version["gitVersion"]).into(), groups, previous))
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Value>, ApiError> {
        match self.client.read(http::Request::get(url(address, "", &[]))).await {
            Err(error) if error.code() == 404 => Ok(None),
            answer => answer.map(Some),
        }
    }

    async fn list(&self, collection: Address<'_>, labels: &str) -> Result<Vec<Value>, ApiError> {
        let list = self.client.read(http::Request::get(url(collection, "", &[("labelSelector", labels)]))).await?;
        Ok(json::items(&list["items"]).to_vec())
    }

    async fn each_metadata(
        &self,
        collection: Address<'_>,
        labels: &str,
        visit: &mut (dyn FnMut(Value) + Send),
    ) -> Result<(), ApiError> {
        let (kind, mut next) = (&collection.resource.kind, String::new());
        let size = ListSize::default();
        loop {
            let url = url(collection, "", &[("labelSelector", labels), ("limit", PAGE), ("continue", &next)]);
            let only_metadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
            let page = self.client.send(http::Request::get(url).header("accept", only_metadata), String::new()).await?;
            if self.client.is_remote {
                size.add_page().and(size.add_bytes(page.len())).map_err(|limit| self.client.too_large(&limit))?;
            }
            let page = error::parse(&page)?;
            for item in json::items(&page["items"]) {
                visit(json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": item["metadata"]}));
            }
            next = json::text(&page["metadata"]["continue"]).into();
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    fn watch<'a>(
        &'a self,
        resource: &Resource,
        filter: &Filter,
    ) -> BoxStream<'a, Result<kube::runtime::watcher::Event<Received>, ApiError>> {
        watcher::watch(&self.client, resource, filter, filter.timeout.unwrap_or(self.watch_timeout)).boxed()
    }

    async fn write(&self, request: Request<'_>) -> Result<Written, ApiError> {
        if let Write::Update(update) = request.write {
            return update::write(self, request, update).await;
        }
        let (head, body) = requests::encode(request);
        let is_deletion = matches!(request.write, Write::Delete { .. });
        let mut answer = match self.client.send(head, body).await {
            Err(error) if is_deletion && error.code() == 404 => return Ok(Written::Gone),
            answer => answer?,
        };
        if is_deletion && !error::parse(&answer)?["metadata"]["deletionTimestamp"].is_string() {
            return Ok(Written::Gone);
        }
        // The answer is a Scale, and the cache is to show the object.
        if request.write.is_of_scale() && !request.dry_run {
            answer = self.client.send(http::Request::get(url(request.address, "", &[])), String::new()).await?;
        }
        let unreadable = |error| self.client.unavailable(format!("its answer is not JSON: {error}"));
        Received::new(answer.into()).map(Written::Object).map_err(unreadable)
    }

    /// Not through kube's recorder. That counts an Event with an earlier one's reason as a repeat, and so loses its
    /// message, and it needs rights on `events.k8s.io` that installations do not have.
    async fn send_event(&self, about: &Value, source: &str, event: &Event) -> Result<bool, ApiError> {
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
        let address = Address::new(&events, namespace, "");
        self.write(Request { address, manager: "", write: &Write::Create(body), dry_run: false }).await?;
        Ok(true)
    }

    async fn pod_log(
        &self,
        pod: Address<'_>,
        query: &[(&str, &str)],
    ) -> Result<BoxStream<'static, std::io::Result<Bytes>>, ApiError> {
        let request = http::Request::get(url(pod, "log", query)).extension(Streamed).body(Vec::new());
        let request = request.map_err(|error| ApiError::answered(400, error))?;
        let reader = self.client.unless_down(self.client.kube.request_stream(request)).await?;
        let reader = Box::pin(reader.map_err(|error| self.client.explain(error))?);
        let chunks = futures::stream::try_unfold(reader, |mut reader| async move {
            let mut chunk = vec![0; LOG_CHUNK_BYTES];
            let length = reader.read(&mut chunk).await?;
            chunk.truncate(length);
            Ok((length > 0).then(|| (chunk.into(), reader)))
        });
        Ok(chunks.boxed())
    }

    async fn ping(&self) -> Result<jiff::Timestamp, ApiError> {
        ping::ping(&self.client).await
    }

    async fn outage(&self) -> ApiError {
        self.client.outage().await
    }

    fn on_recovery(&self, listener: &Listener) {
        self.client.awaiting_recovery.add(listener);
    }

    fn refusals(&self) -> u64 {
        self.client.refusals.load(Ordering::Relaxed)
    }
}
