//! What a process does while another serves: it pulls and compiles, so that taking over is quick.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use wasmop_engine::metrics;
use wasmop_model::reconciler::{Artifact, Checkpoint, Spec};

use crate::host::Host;
use crate::source::Source;
use crate::status_store::StatusStore;

const RETRY: Duration = Duration::from_secs(30);

#[derive(PartialEq)]
struct Component {
    artifact: Artifact,
    pinned: Option<String>,
    is_tool: bool,
}

/// What has been tried, with the time of its failure if it failed.
#[derive(Default)]
pub struct Prefetch {
    earlier: Vec<(Component, Option<Instant>)>,
    tried: Vec<(Component, Option<Instant>)>,
}

/// All that the leader may be running for a Reconciler.
fn components(spec: &Spec, checkpoint: &Checkpoint) -> Vec<Component> {
    let recorded = checkpoint.last_good.iter().map(|good| (&good.source, &good.digest));
    let recorded = recorded.chain(checkpoint.rollout.iter().map(|rollout| (&rollout.source, &rollout.digest)));
    let plugins = recorded.filter_map(|(source, digest)| spec.plugin.at(source, digest)).chain([spec.plugin.clone()]);
    let artifacts = plugins.map(|plugin| (plugin, false)).chain(spec.tools.values().map(|tool| (tool.clone(), true)));
    let component = |(artifact, is_tool)| Component { pinned: checkpoint.pinned(&artifact), artifact, is_tool };
    artifacts.map(component).collect()
}

/// Fills the disk cache, and never returns. Nothing stays in memory.
pub async fn keep_warm(host: &Host, source: &mut Source) -> ! {
    let host = &Arc::new(host.clone());
    // One that could never lead must not look ready to replace one that does.
    while host.runtime.connection.leases(host.namespace(), "").await.is_err() {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    source.rewind();
    let (mut entries, mut prefetch) = (source.next(&host.reconcilers).await, Prefetch::default());
    loop {
        let mut reconcilers = Vec::new();
        for entry in entries.iter().filter(|entry| entry.elsewhere.is_none() && !entry.deleting) {
            let (name, Ok(spec)) = (&entry.reconciler.name, &entry.reconciler.spec) else { continue };
            reconcilers.push((name, spec, StatusStore::new(host, source, name).checkpoint().await.unwrap_or_default()));
        }
        // A first start has nothing to lack, and need not compile everything before it leads.
        if !reconcilers.iter().any(|(_, spec, checkpoint)| checkpoint.expects_a_plugin(spec)) {
            host.readiness.set_lacking(BTreeSet::new());
        }
        let mut lacking = BTreeSet::new();
        for (name, spec, checkpoint) in reconcilers {
            if !prefetch.prepare(host, name, spec, &checkpoint).await {
                lacking.insert(name.clone());
            }
        }
        let next_round = prefetch.end_round(source.watch().is_none());
        host.readiness.set_lacking(lacking);
        host.readiness.mark_loaded();
        if let Ok(changed) = tokio::time::timeout(next_round, source.next(&host.reconcilers)).await {
            entries = changed;
        }
    }
}

impl Prefetch {
    /// False if this process could not serve the Reconciler as it has been served.
    pub async fn prepare(&mut self, host: &Host, name: &str, spec: &Spec, checkpoint: &Checkpoint) -> bool {
        let (mut has_plugin, mut has_tools) = (false, true);
        for component in components(spec, checkpoint) {
            let stands = |failed: &Option<Instant>| failed.is_none_or(|at| at.elapsed() < RETRY);
            let mut known = self.earlier.iter().chain(&self.tried);
            let failed = match known.find(|(known, failed)| *known == component && stands(failed)) {
                Some((_, failed)) => *failed,
                None => metrics::on_behalf_of(name, compile(host, name, &component)).await,
            };
            match component.is_tool {
                true => has_tools &= failed.is_none() || !checkpoint.digests.contains_key(&component.artifact.source),
                false => has_plugin |= failed.is_none(),
            }
            self.tried.push((component, failed));
        }
        has_plugin && has_tools || !checkpoint.expects_a_plugin(spec)
    }

    /// Forgets what no Reconciler has asked for since the last time, and gives the longest wait until the next
    /// round. A failure is tried again, and the reports of Reconcilers from files are not watched.
    pub fn end_round(&mut self, reads_reports: bool) -> Duration {
        self.earlier = std::mem::take(&mut self.tried);
        let has_failed = self.earlier.iter().any(|(_, failed)| failed.is_some());
        if has_failed || reads_reports { RETRY } else { Duration::MAX }
    }
}

async fn compile(host: &Host, reconciler: &str, component: &Component) -> Option<Instant> {
    let (artifact, pinned) = (&component.artifact, component.pinned.as_deref());
    let digest = match component.is_tool {
        true => host.runtime.loader.pinned_tool(artifact, pinned).await.map(|loaded| loaded.digest),
        false => host.runtime.loader.pinned_plugin(artifact, pinned).await.map(|loaded| loaded.digest),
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
