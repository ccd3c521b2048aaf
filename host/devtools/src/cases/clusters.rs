//! The clusters of one case: the parent's, and each other that the plugin names.

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use wasmop_cluster::{Connection, InMemory};
use wasmop_engine::effects::World;

pub struct Clusters {
    pub home: Member,
    others: Mutex<Vec<Member>>,
    now: Mutex<Timestamp>,
    lists_all_kinds: bool,
}

#[derive(Clone)]
pub struct Member {
    pub store: Arc<InMemory>,
    pub connection: Arc<Connection>,
}

impl Member {
    fn new(server: &str, now: Timestamp, lists_all_kinds: bool) -> Self {
        let store = Arc::new(InMemory::new(now, lists_all_kinds));
        Self { connection: Connection::new(store.clone(), server.into(), "default".into()), store }
    }
}

impl Clusters {
    pub fn new(now: Timestamp, lists_all_kinds: bool) -> Arc<Self> {
        let home = Member::new("", now, lists_all_kinds);
        Arc::new(Self { home, others: Mutex::default(), now: Mutex::new(now), lists_all_kinds })
    }

    /// A case has one list of objects, so another cluster starts by showing those of the parent's.
    pub fn at(&self, server: &str) -> Member {
        let mut others = self.others.lock();
        if let Some(known) = others.iter().chain([&self.home]).find(|member| member.connection.server == server) {
            return known.clone();
        }
        let other = Member::new(server, self.now(), self.lists_all_kinds);
        for object in self.home.store.objects() {
            other.store.mirror(object);
        }
        others.push(other.clone());
        other
    }

    /// Has a plugin find these clusters, whichever server it names.
    pub fn route(self: &Arc<Self>, world: &mut World) {
        let clusters = self.clone();
        world.other_clusters = Some(Box::new(move |server| clusters.at(server).connection));
    }

    pub fn all(&self) -> Vec<Member> {
        [self.home.clone()].into_iter().chain(self.others.lock().clone()).collect()
    }

    pub fn now(&self) -> Timestamp {
        *self.now.lock()
    }

    pub fn set_time(&self, now: Timestamp) {
        *self.now.lock() = now;
        for member in self.all() {
            member.store.set_time(now);
        }
    }

    /// Brings every cache up to date, as time does between the operator's passes.
    pub async fn catch_up(&self) {
        for member in self.all() {
            member.store.delivered().await;
            member.connection.discovery.invalidate();
        }
    }
}
