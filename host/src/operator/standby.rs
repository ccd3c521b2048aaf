//! What a process does while another leads: it pulls and compiles, so that taking over is quick.

use std::time::Duration;

use tokio::time::Instant;

use super::ledger::Ledger;
use super::{Host, Source};
use crate::mapping::{Artifact, Record, Spec};
use crate::metrics;

const RETRY: Duration = Duration::from_secs(30);

#[derive(PartialEq)]
enum Component {
    Plugin(Artifact),
    Tool(Artifact),
}

/// All that the leader may be running for a Reconciler.
fn components(spec: &Spec, record: &Record) -> Vec<Component> {
    let recorded = record.last_good.iter().map(|good| (&good.source, &good.digest));
    let recorded = recorded.chain(record.rollout.iter().map(|rollout| (&rollout.source, &rollout.digest)));
    let plugins = recorded.filter_map(|(source, digest)| spec.plugin.at(source, digest)).chain([spec.plugin.clone()]);
    plugins.map(Component::Plugin).chain(spec.tools.values().cloned().map(Component::Tool)).collect()
}

/// Fills the disk cache, and never returns. Nothing stays in memory.
pub async fn keep_warm(host: &Host, source: &mut Source) -> ! {
    // One that could never lead must not look ready to replace one that does.
    while host.connection.leases(&host.config.default_namespace).await.is_err() {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    source.rewind();
    let mut entries = source.next(&host.role.reconcilers).await;
    // With the time of its failure, if it failed.
    let mut tried: Vec<(Component, Option<Instant>)> = Vec::new();
    loop {
        let mut earlier = std::mem::take(&mut tried);
        earlier.retain(|(_, failed)| failed.is_none_or(|at| at.elapsed() < RETRY));
        for entry in entries.iter().filter(|entry| entry.elsewhere.is_none() && !entry.deleting) {
            let (name, Ok(spec)) = (&entry.reconciler.name, &entry.reconciler.spec) else { continue };
            let record = Ledger::new(host, source, name).record().await.unwrap_or_default();
            for component in components(spec, &record) {
                let failed = match earlier.iter().chain(&tried).find(|(known, _)| *known == component) {
                    Some((_, failed)) => *failed,
                    None => metrics::on_behalf_of(name, compile(host, name, &component)).await,
                };
                tried.push((component, failed));
            }
        }
        host.role.readiness.reach();
        if let Ok(changed) = tokio::time::timeout(RETRY, source.next(&host.role.reconcilers)).await {
            entries = changed;
        }
    }
}

async fn compile(host: &Host, reconciler: &str, component: &Component) -> Option<Instant> {
    let digest = match component {
        Component::Plugin(artifact) => host.loader.plugin(artifact).await.map(|loaded| loaded.digest),
        Component::Tool(artifact) => host.loader.tool(artifact).await.map(|loaded| loaded.digest),
    };
    match digest {
        Ok(digest) => tracing::info!(reconciler, digest, "prepared"),
        Err(cause) => {
            tracing::warn!(reconciler, %cause, "cannot be prepared");
            return Some(Instant::now());
        }
    }
    None
}
