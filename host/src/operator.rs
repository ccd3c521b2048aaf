//! The operator: keeps one runner going for each Reconciler, as they come, change and go.

mod activation;
mod claims;
mod election;
pub mod endpoints;
mod ledger;
mod lineup;
mod rehearsal;
mod report;
mod rights;
mod rollout;
mod runner;
mod shards;
mod source;
mod standby;
mod trial;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Connection, Selector, Shard};
use crate::effects::Services;
use crate::loader::Loader;
use crate::metrics;
pub use activation::Active;
use claims::Claims;
use election::Election;
use endpoints::Readiness;
use ledger::Ledger;
pub use rehearsal::rehearse;
use runner::Runner;
use source::Entry;
pub use source::Source;

/// What all Reconcilers share.
#[derive(Clone)]
pub struct Host {
    pub connection: Arc<Connection>,
    /// To connect again as a service account.
    pub config: kube::Config,
    pub watch_timeout: Duration,
    pub loader: Arc<Loader>,
    pub services: Arc<Services>,
    pub role: Role,
    pub shutdown: CancellationToken,
}

/// Which part of the work is this process's. By default all of it.
#[derive(Clone, Default)]
pub struct Role {
    pub reconcilers: Selector,
    pub shard: Shard,
    pub readiness: Readiness,
}

/// Serves whenever it holds its shard's Lease, and stands by in between, until the shutdown.
pub async fn serve_when_elected(host: Host, mut source: Source, lease: String) {
    let namespace = host.config.default_namespace.clone();
    let mut election = Election::new(host.connection.clone(), namespace, lease, host.role.shard);
    while !host.shutdown.is_cancelled() {
        let mut term = tokio::select! {
            biased;
            () = host.shutdown.cancelled() => break,
            term = election.win() => term,
            never = standby::keep_warm(&host, &mut source) => never,
        };
        let end = host.shutdown.child_token();
        let mut serving = std::pin::pin!(serve(Host { shutdown: end.clone(), ..host.clone() }, &mut source));
        tokio::select! {
            () = &mut serving => {}
            () = election.hold(&mut term) => {
                end.cancel();
                serving.await;
            }
        }
    }
    election.resign().await;
}

/// Serves the source's Reconcilers until the shutdown.
pub async fn serve(host: Host, source: &mut Source) {
    source.rewind();
    let (host, claims) = (Arc::new(host), Arc::new(Claims::default()));
    let mut senders: HashMap<String, watch::Sender<Entry>> = HashMap::new();
    let mut runners: HashMap<String, JoinHandle<()>> = HashMap::new();
    while let Some(entries) = host.shutdown.run_until_cancelled(source.next(&host.role.reconcilers)).await {
        claims.register(&entries);
        if claims.are_declared() {
            host.role.readiness.reach();
        }
        // A runner takes the end of its channel as its Reconciler's removal.
        senders.retain(|name, sender| {
            entries.iter().any(|entry| entry.reconciler.name == *name && entry.uid == sender.borrow().uid)
        });
        runners.retain(|_, runner| !runner.is_finished());
        for entry in entries {
            let name = entry.reconciler.name.clone();
            if let Some(sender) = senders.get(&name) {
                sender.send_if_modified(|known| std::mem::replace(known, entry.clone()) != entry);
                continue;
            }
            let (sender, receiver) = watch::channel(entry);
            let (runner, namesake) = (
                Runner::new(host.clone(), claims.clone(), Ledger::new(&host, source, &name), receiver),
                runners.remove(&name),
            );
            let reconciler = name.clone();
            let run = async move {
                futures::future::OptionFuture::from(namesake).await;
                metrics::on_behalf_of(&reconciler, runner.run()).await;
                metrics::forget(&reconciler);
            };
            runners.insert(name.clone(), tokio::spawn(run));
            senders.insert(name, sender);
        }
    }
    futures::future::join_all(runners.into_values()).await;
}
