//! Starting a supervisor for each Reconciler, while this process holds its Leases.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wasmop_engine::metrics;

use crate::claims::Claims;
use crate::election::Election;
use crate::host::Host;
use crate::host_lease::HostLease;
use crate::identity::Identity;
use crate::reservations::Reservations;
use crate::source::{Entry, Source};
use crate::status_store::StatusStore;
use crate::supervisor::Supervisor;
use crate::{departed, standby};

struct Supervisors {
    host: Arc<Host>,
    claims: Claims,
    reservations: Arc<Reservations>,
    senders: HashMap<String, watch::Sender<Entry>>,
    tasks: HashMap<String, JoinHandle<()>>,
}

/// Serves whenever it holds its shard's Lease, and stands by in between, until the shutdown.
pub async fn serve_when_elected(host: Host, mut source: Source, identity: &Identity, lease: &str) {
    let mut election = Election::new(&host, lease, &identity.name);
    while !host.shutdown.is_cancelled() {
        let mut term = tokio::select! {
            biased;
            () = host.shutdown.cancelled() => return election.resign().await,
            term = election.win() => term,
            never = standby::keep_warm(&host, &mut source) => never,
        };
        let leader = host.for_one_term();
        let mut serving = pin!(serve(&leader, &mut source, identity, Some(lease)));
        tokio::select! {
            () = &mut serving => election.resign().await,
            () = election.hold(&mut term, &leader.shutdown) => {
                leader.lose_lease();
                serving.await;
            }
        }
    }
}

/// Serves those of the source's Reconcilers that no other host serves, until the shutdown.
pub async fn serve(host: &Host, source: &mut Source, identity: &Identity, election: Option<&str>) {
    // A host that was displaced begins again, and so finds out what is still its own.
    while !host.shutdown.is_cancelled() {
        let (host, stopped) = (host.for_one_term(), CancellationToken::new());
        let supervisors = Supervisors::new(host.clone());
        let lease = HostLease::new(&host, identity, election, supervisors.reservations.clone());
        tokio::join!(lease.keep(&host, &stopped), async {
            supervisors.follow(source).await;
            stopped.cancel();
        });
    }
}

impl Supervisors {
    fn new(mut host: Host) -> Self {
        let claims = Claims::default();
        let known = claims.clone();
        host.runtime.is_served = Arc::new(move |name| known.is_served(name));
        let (senders, tasks) = (HashMap::new(), HashMap::new());
        Self { host: Arc::new(host), claims, reservations: Arc::default(), senders, tasks }
    }

    /// Returns after the shutdown, once every supervisor has ended.
    async fn follow(mut self, source: &mut Source) {
        source.rewind();
        let host = self.host.clone();
        let files = source.config_id().map(|config| (config.to_owned(), source.names_in_files()));
        let departed = async {
            let Some((config, present)) = &files else { return Vec::new() };
            departed::find(&host, config, present).await
        };
        let mut departed = pin!(departed.fuse());
        loop {
            tokio::select! {
                biased;
                () = host.shutdown.cancelled() => break,
                entries = source.next(&host.reconcilers) => self.update(source, entries),
                entries = &mut departed => {
                    for entry in entries {
                        // It may have come back meanwhile.
                        if !self.senders.contains_key(&entry.reconciler.name) {
                            self.start(source, watch::channel(entry).1);
                        }
                    }
                }
            }
        }
        futures::future::join_all(self.tasks.into_values()).await;
    }

    fn update(&mut self, source: &Source, entries: Vec<Entry>) {
        self.claims.register(&entries);
        let readiness = &self.host.readiness;
        let is_ours = |entry: &Entry| entry.elsewhere.is_none() && !entry.deleting;
        readiness.retain(|name| entries.iter().any(|entry| entry.reconciler.name == name && is_ours(entry)));
        if self.claims.are_declared() {
            readiness.mark_loaded();
        }
        // A supervisor takes the end of its channel as its Reconciler's removal.
        self.senders.retain(|name, sender| {
            entries.iter().any(|entry| entry.reconciler.name == *name && entry.uid == sender.borrow().uid)
        });
        self.tasks.retain(|_, task| !task.is_finished());
        for entry in entries {
            match self.senders.get(&entry.reconciler.name) {
                Some(sender) if *sender.borrow() == entry => {}
                Some(sender) => {
                    sender.send_replace(entry);
                }
                None => {
                    let name = entry.reconciler.name.clone();
                    let (sender, receiver) = watch::channel(entry);
                    self.start(source, receiver);
                    self.senders.insert(name, sender);
                }
            }
        }
    }

    fn start(&mut self, source: &Source, entries: watch::Receiver<Entry>) {
        let name = entries.borrow().reconciler.name.clone();
        let store = StatusStore::new(&self.host, source, &name);
        let supervisor =
            Supervisor::new(self.host.clone(), self.claims.clone(), self.reservations.clone(), store, entries);
        let (reconciler, predecessor) = (name.clone(), self.tasks.remove(&name));
        let run = async move {
            // One of the same name may still be letting its parents go.
            if let Some(predecessor) = predecessor {
                predecessor.await.ok();
            }
            metrics::on_behalf_of(&reconciler, supervisor.run()).await;
            metrics::forget(&reconciler);
        };
        self.tasks.insert(name, tokio::spawn(run));
    }
}
