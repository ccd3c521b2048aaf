//! What a cluster can be asked. The engine runs the same pass on each form of it.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use jiff::Timestamp;
use kube::runtime::watcher;
use serde_json::Value;
use wasmop_model::interface::Event;
use wasmop_model::{Catalog, Kind, Received, Resource, Shard, Write};

use crate::error::{self, ApiError};
use crate::listeners::Listener;

#[async_trait]
pub trait Cluster: Send + Sync {
    /// `previous` stands in for the APIs that do not answer now.
    async fn discover(&self, previous: Option<&Catalog>) -> Result<Catalog, ApiError>;

    /// A kind that is served although discovery leaves it out. With no server, nobody can list every custom kind.
    fn unlisted(&self, _kind: &Kind) -> Option<Resource> {
        None
    }

    async fn get(&self, address: Address<'_>) -> Result<Option<Value>, ApiError>;

    /// For the few objects with these labels. With no namespace, in all of them.
    async fn list(&self, collection: Address<'_>, labels: &str) -> Result<Vec<Value>, ApiError>;

    /// As `list`, for any number of objects, each with only its kind and metadata.
    async fn each_metadata(
        &self,
        collection: Address<'_>,
        labels: &str,
        visit: &mut (dyn FnMut(Value) + Send),
    ) -> Result<(), ApiError>;

    /// A list, and then each change. After an error, changes may have been missed.
    fn watch<'a>(
        &'a self,
        resource: &Resource,
        filter: &Filter,
    ) -> BoxStream<'a, Result<watcher::Event<Received>, ApiError>>;

    async fn write(&self, request: Request<'_>) -> Result<Written, ApiError>;

    /// False if it was withheld.
    async fn send_event(&self, about: &Value, source: &str, event: &Event) -> Result<bool, ApiError>;

    async fn pod_log(
        &self,
        pod: Address<'_>,
        query: &[(&str, &str)],
    ) -> Result<BoxStream<'static, std::io::Result<Bytes>>, ApiError>;

    /// Asks whether it can answer, and gives the time by its own clock.
    async fn ping(&self) -> Result<Timestamp, ApiError> {
        Ok(Timestamp::now())
    }

    /// Whether every write is withheld.
    fn is_dry_run(&self) -> bool {
        false
    }

    /// Ends when the cluster is found to be down, so that nobody need wait for it.
    async fn outage(&self) -> ApiError {
        std::future::pending().await
    }

    /// Tells the listener when the cluster next comes back from an outage.
    fn on_recovery(&self, _listener: &Listener) {}

    /// How many requests have been forbidden.
    fn refusals(&self) -> u64 {
        0
    }
}

/// Where an object is. With an empty name, its collection.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub resource: &'a Resource,
    pub namespace: &'a str,
    pub name: &'a str,
}

/// Which objects of a kind a watch holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Filter {
    /// Empty for all.
    pub namespace: String,
    pub labels: String,
    pub name: Option<String>,
    pub managed_fields: bool,
    /// The start of the keys of annotations that are not worth keeping.
    pub without_annotations: Option<&'static str>,
    /// Of a watch of parents. They have no label to select by, so the others arrive and are dropped.
    pub shard: Shard,
    /// After how long the watch is opened again, if not as the connection says.
    pub timeout: Option<std::time::Duration>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub address: Address<'a>,
    pub manager: &'a str,
    pub write: &'a Write,
    /// The server checks it and answers, and stores nothing.
    pub dry_run: bool,
}

/// What came of a write.
#[derive(Debug)]
pub enum Written {
    /// The object as it is now, or after a dry run as it would be. A deleted one may linger to be finalized.
    Object(Received),
    Gone,
    /// The cluster is a dry run, and the server was not asked or its answer says nothing of the real object.
    Withheld,
    /// The cluster is a dry run, and the object would become this.
    Previewed(Value),
    /// The cluster is a dry run, and for this cause the server could not check the write.
    Unchecked(String),
}

impl<'a> Address<'a> {
    pub fn new(resource: &'a Resource, namespace: &'a str, name: &'a str) -> Self {
        Self { resource, namespace, name }
    }
}

impl Written {
    /// Null if there is no object to show.
    pub fn value(self) -> Result<Value, ApiError> {
        match self {
            Self::Object(object) => error::parse(&object.text),
            Self::Previewed(object) => Ok(object),
            Self::Gone | Self::Withheld | Self::Unchecked(_) => Ok(Value::Null),
        }
    }
}
