//! The operator: keeps one runner going for each Reconciler, as they come, change and go.

mod activation;
mod claims;
mod rehearsal;
mod report;
mod runner;
mod source;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::cluster::Connection;
use crate::effects::Services;
use crate::loader::Loader;
pub use activation::Active;
use claims::Claims;
pub use rehearsal::rehearse;
use runner::Runner;
use source::Entry;
pub use source::Source;

/// What all Reconcilers share.
pub struct Host {
    pub connection: Arc<Connection>,
    /// To connect again as a service account.
    pub config: kube::Config,
    pub watch_timeout: Duration,
    pub loader: Arc<Loader>,
    pub services: Arc<Services>,
    pub shutdown: CancellationToken,
}

/// Serves the source's Reconcilers until the shutdown.
pub async fn serve(host: Host, mut source: Source) {
    let (host, claims) = (Arc::new(host), Arc::new(Claims::default()));
    let mut senders: HashMap<String, watch::Sender<Entry>> = HashMap::new();
    let mut runners: HashMap<String, JoinHandle<()>> = HashMap::new();
    while let Some(entries) = host.shutdown.run_until_cancelled(source.next()).await {
        claims.register(&entries);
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
            let (runner, namesake) =
                (Runner::new(host.clone(), claims.clone(), source.watch(), receiver), runners.remove(&name));
            let run = async move {
                futures::future::OptionFuture::from(namesake).await;
                runner.run().await;
            };
            runners.insert(name.clone(), tokio::spawn(run));
            senders.insert(name, sender);
        }
    }
    futures::future::join_all(runners.into_values()).await;
}
