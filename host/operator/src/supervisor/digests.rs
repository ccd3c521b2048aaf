//! Recording which digest each tag stands for, so that every later process, standby and shard runs the same.

use std::time::Duration;

use serde_json::json;
use wasmop_engine::SetupError;
use wasmop_model::reconciler::{Artifact, Spec};

use super::Supervisor;
use crate::problem::Problem;
use crate::source::Entry;

const LAST_WRITE: Duration = Duration::from_secs(2);

impl Supervisor {
    /// Adds the digests in use to the checkpoint. For a tag with no `poll`, the first that was recorded stands.
    pub(super) fn note_digests(&mut self, spec: &Spec) {
        let Some(serving) = &self.serving else { return };
        let is_first = self.host.runtime.shard.is_first();
        let mut named: Vec<&Artifact> = spec.tools.values().chain([&spec.plugin]).collect();
        let mut in_use = Vec::new();
        for setup in serving.plugins.setups() {
            named.push(&setup.spec.plugin);
            if let Some(plugin) = &setup.plugin {
                in_use.push((setup.spec.plugin.clone(), plugin.loaded.digest.clone()));
            }
            in_use.extend(setup.capabilities.tools.digests());
        }
        for (artifact, digest) in in_use.into_iter().filter(|(artifact, _)| artifact.is_a_tag()) {
            if is_first && artifact.poll.is_some() || !self.checkpoint.digests.contains_key(&artifact.source) {
                let digest = self.checkpoint.pinned(&artifact).unwrap_or(digest);
                self.checkpoint.digests.insert(artifact.source, digest);
            }
        }
        if is_first {
            self.checkpoint.digests.retain(|source, _| named.iter().any(|artifact| artifact.source == *source));
        }
    }

    /// Before a shutdown: a tool may have been loaded since the last status write.
    pub(super) async fn save_digests(&mut self, entry: &Entry) {
        let (Some(_), Ok(spec)) = (&self.serving, &entry.reconciler.spec) else { return };
        let save = async {
            let stored = self.store.read().await.unwrap_or_default();
            self.checkpoint = self.store.checkpoint_in(&stored);
            self.note_digests(spec);
            if stored["status"].is_object() && !self.checkpoint.digests.is_empty() {
                let mut wanted = stored.clone();
                wanted["status"]["digests"] = json!(self.checkpoint.digests);
                self.store.save(&stored, &wanted).await.ok();
            }
        };
        tokio::time::timeout(LAST_WRITE, save).await.ok();
    }

    /// Says whether this process is without a plugin or tool that has served the Reconciler.
    pub(super) fn note_readiness(&self, spec: &Spec) {
        let setup = self.serving.as_ref().map(|serving| &serving.plugins.stable);
        let lacks_plugin = setup.is_none_or(|setup| setup.plugin.is_none())
            && matches!(self.problem(), Some(Problem::Setup(SetupError::PluginUnavailable(_))));
        let failed_tools = setup.map(|setup| setup.capabilities.tools.failed_sources()).unwrap_or_default();
        let lacks_tool = failed_tools.iter().any(|source| self.checkpoint.digests.contains_key(source));
        self.host.readiness.note(&self.name, (lacks_plugin || lacks_tool) && self.checkpoint.expects_a_plugin(spec));
    }
}
