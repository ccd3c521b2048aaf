//! Limits on requests at once. A server that never answers can take only its own share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use url::Url;

type HostAndPort = (String, Option<u16>);

pub struct Permits {
    per_server: usize,
    servers: Mutex<HashMap<HostAndPort, Arc<Semaphore>>>,
    in_all: Semaphore,
}

impl Permits {
    pub fn new(per_server: usize, in_all: usize) -> Self {
        Self { per_server, servers: Mutex::default(), in_all: Semaphore::new(in_all) }
    }

    /// The server's comes first, so that those who wait for it hold nothing.
    pub async fn acquire(&self, url: &Url) -> Option<(OwnedSemaphorePermit, SemaphorePermit<'_>)> {
        let server = {
            let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
            servers.retain(|_, permits| Arc::strong_count(permits) > 1);
            let key = (url.host_str().unwrap_or_default().into(), url.port_or_known_default());
            servers.entry(key).or_insert_with(|| Arc::new(Semaphore::new(self.per_server))).clone()
        };
        Some((server.acquire_owned().await.ok()?, self.in_all.acquire().await.ok()?))
    }
}
