//! Each version of one object, from a watch. While that is broken, silent or forbidden, the object is polled.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::watcher::Event;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use wasmop_cluster::{Address, ApiError, Connection, Filter};
use wasmop_model::{Received, json};

const POLL: Duration = Duration::from_secs(2);
const READ_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Versions<'a> {
    connection: &'a Connection,
    address: Address<'a>,
    /// Not through the cache, which would skip a version that another soon follows.
    events: BoxStream<'a, Result<Event<Received>, ApiError>>,
    /// Why the last read failed.
    pub trouble: Option<String>,
}

impl<'a> Versions<'a> {
    /// Returns once the watch has its starting point, or cannot have one now.
    pub async fn start(connection: &'a Connection, address: Address<'a>) -> Self {
        let filter =
            Filter { namespace: address.namespace.into(), name: Some(address.name.into()), ..Filter::default() };
        let mut events = connection.cluster.watch(address.resource, &filter);
        while let Ok(Some(Ok(Event::Init | Event::InitApply(_)))) = timeout(READ_TIMEOUT, events.next()).await {}
        Self { connection, address, events, trouble: None }
    }

    /// None if the object is gone. After a poll, a late watch may give earlier versions.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            match timeout(POLL, self.events.next()).await {
                Ok(Some(Ok(Event::Apply(object) | Event::InitApply(object)))) => {
                    if let Ok(object) = json::parse(&object.lean()) {
                        self.trouble = None;
                        return Some(object);
                    }
                }
                Ok(Some(Ok(Event::Delete(_)))) => return None,
                Ok(Some(Ok(Event::Init | Event::InitDone))) => continue,
                Ok(Some(Err(_)) | None) => sleep(POLL).await,
                Err(_) => {}
            }
            match timeout(READ_TIMEOUT, self.connection.get(self.address)).await {
                Ok(Ok(object)) => {
                    self.trouble = None;
                    return object;
                }
                Ok(Err(error)) => self.trouble = Some(error.to_string()),
                Err(_) => self.trouble = Some("the API server does not answer".into()),
            }
        }
    }
}
