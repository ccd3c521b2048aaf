//! The operator: keeps one runner going for each Reconciler, as they come, change and go.

mod claims;
mod departed;
mod election;
pub mod endpoints;
mod host_lease;
mod identity;
mod ledger;
mod missing_rights;
mod other_hosts;
mod plugins;
mod problem;
mod readiness;
mod report;
mod reservations;
mod rights;
mod rollout;
mod runner;
mod shards;
mod situation;
mod source;
mod standby;
mod trial;

use std::collections::HashMap;
use std::sync::Arc;

use claims::Claims;
use election::Election;
use futures::FutureExt;
use host_lease::HostLease;
pub use identity::Identity;
use ledger::Ledger;
pub use readiness::Readiness;
use reservations::Reservations;
use runner::Runner;
use source::Entry;
pub use source::Source;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use wasmop_engine::{Runtime, metrics};
use wasmop_model::Selector;

/// What all Reconcilers share.
#[derive(Clone)]
pub struct Host {
    pub runtime: Runtime,
    /// Which Reconcilers are this installation's.
    pub reconcilers: Selector,
    pub readiness: Readiness,
    pub shutdown: CancellationToken,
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
        let end = host.shutdown.child_token();
        let leader = Host { shutdown: end.clone(), ..host.clone() };
        let mut serving = std::pin::pin!(serve(leader, &mut source, identity, Some(lease)));
        tokio::select! {
            () = &mut serving => election.resign().await,
            () = election.hold(&mut term, &end) => {
                end.cancel();
                serving.await;
            }
        }
    }
}

/// Serves those of the source's Reconcilers that no other host serves, until the shutdown.
pub async fn serve(host: Host, source: &mut Source, identity: &Identity, election: Option<&str>) {
    // A host that was displaced begins again, and so finds out what is still its own.
    while !host.shutdown.is_cancelled() {
        let (end, ended) = (host.shutdown.child_token(), CancellationToken::new());
        let reservations = Arc::new(Reservations::default());
        let lease = HostLease::new(&host, identity, election, reservations.clone());
        let claims = Arc::new(Claims::default());
        let known = claims.clone();
        let runtime = Runtime { is_served: Arc::new(move |name| known.is_served(name)), ..host.runtime.clone() };
        let runners = Runners {
            host: Arc::new(Host { runtime, shutdown: end.clone(), ..host.clone() }),
            claims,
            senders: HashMap::new(),
            tasks: HashMap::new(),
            reservations,
        };
        tokio::join!(lease.keep(&end, &ended), runners.follow(source).map(|()| ended.cancel()));
    }
}

struct Runners {
    host: Arc<Host>,
    claims: Arc<Claims>,
    reservations: Arc<Reservations>,
    senders: HashMap<String, watch::Sender<Entry>>,
    tasks: HashMap<String, JoinHandle<()>>,
}

impl Runners {
    async fn follow(mut self, source: &mut Source) {
        source.rewind();
        let host = self.host.clone();
        let files = source.config_id().map(|config| (config.to_owned(), source.names_in_files()));
        let departed = async {
            let Some((config, present)) = &files else { return Vec::new() };
            departed::find(&host, config, present).await
        };
        let mut departed = std::pin::pin!(departed.fuse());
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
            readiness.reach();
        }
        // A runner takes the end of its channel as its Reconciler's removal.
        self.senders.retain(|name, sender| {
            entries.iter().any(|entry| entry.reconciler.name == *name && entry.uid == sender.borrow().uid)
        });
        self.tasks.retain(|_, task| !task.is_finished());
        for entry in entries {
            let name = entry.reconciler.name.clone();
            if let Some(sender) = self.senders.get(&name) {
                sender.send_if_modified(|known| std::mem::replace(known, entry.clone()) != entry);
                continue;
            }
            let (sender, receiver) = watch::channel(entry);
            self.start(source, receiver);
            self.senders.insert(name, sender);
        }
    }

    fn start(&mut self, source: &Source, entries: watch::Receiver<Entry>) {
        let name = entries.borrow().reconciler.name.clone();
        let ledger = Ledger::new(&self.host, source, &name);
        let runner = Runner::new(self.host.clone(), self.claims.clone(), self.reservations.clone(), ledger, entries);
        let (reconciler, namesake) = (name.clone(), self.tasks.remove(&name));
        let run = async move {
            futures::future::OptionFuture::from(namesake).await;
            metrics::on_behalf_of(&reconciler, runner.run()).await;
            metrics::forget(&reconciler);
        };
        self.tasks.insert(name, tokio::spawn(run));
    }
}
