//! Recording which digest each tag stands for, so that every later process, standby and shard runs the same.

use std::time::Duration;

use serde_json::json;
use wasmop_model::reconciler::{Artifact, Spec};

use super::Runner;
use crate::plugins::Plugins;

const LAST_WRITE: Duration = Duration::from_secs(2);

impl Runner {
    /// Adds the digests in use to the checkpoint. For a tag with no `poll`, the first that was recorded stands.
    pub(super) fn note_digests(&mut self, spec: &Spec) {
        let Some(plugins) = self.serving.as_ref().map(|serving| &serving.plugins) else { return };
        let is_first = self.host.runtime.shard.is_first();
        let (mut named, mut in_use): (Vec<&Artifact>, _) =
            (spec.tools.values().chain([&spec.plugin]).collect(), vec![]);
        for setup in [&plugins.stable].into_iter().chain(&plugins.candidate) {
            named.push(&setup.spec.plugin);
            in_use
                .extend(setup.plugin.as_ref().map(|plugin| (setup.spec.plugin.clone(), plugin.loaded.digest.clone())));
            in_use.extend(setup.capabilities.tools.digests());
        }
        for (artifact, digest) in in_use.into_iter().filter(|(artifact, _)| artifact.is_a_tag()) {
            let is_open =
                is_first && artifact.poll.is_some() || !self.checkpoint.digests.contains_key(&artifact.source);
            if is_open {
                let digest = self.checkpoint.pinned(&artifact).unwrap_or(digest);
                self.checkpoint.digests.insert(artifact.source, digest);
            }
        }
        if is_first {
            self.checkpoint.digests.retain(|source, _| named.iter().any(|artifact| artifact.source == *source));
        }
    }

    pub(super) fn pin_tools(&self, plugins: &Plugins) {
        for active in [&plugins.stable].into_iter().chain(&plugins.candidate) {
            active.capabilities.tools.pin(|artifact| self.checkpoint.pinned(artifact));
        }
    }

    /// A tool may have been loaded since the last report.
    pub(super) async fn save_digests(&mut self, spec: &Spec) {
        let save = async {
            let stored = self.reporter.ledger.read().await.ok().filter(|stored| stored["status"].is_object())?;
            self.checkpoint = self.reporter.ledger.checkpoint_in(&stored);
            self.note_digests(spec);
            let mut wanted = stored.clone();
            wanted["status"]["digests"] = json!(Some(&self.checkpoint.digests).filter(|digests| !digests.is_empty())?);
            self.reporter.ledger.save(&stored, &wanted).await.ok()
        };
        tokio::time::timeout(LAST_WRITE, save).await.ok();
    }

    /// Says whether this process is without a plugin or tool that has served the Reconciler.
    pub(super) fn note_readiness(&self, spec: &Spec) {
        let setup = self.serving.as_ref().map(|serving| &serving.plugins.stable);
        let lacks_plugin = setup.is_none_or(|setup| setup.plugin.is_none())
            && self.trouble.as_ref().is_some_and(|trouble| {
                matches!(
                    trouble.problem,
                    crate::problem::Problem::Setup(wasmop_engine::SetupError::PluginUnavailable(_))
                )
            });
        let failed_tools = setup.map(|setup| setup.capabilities.tools.failed_sources()).unwrap_or_default();
        let lacks_tool = failed_tools.iter().any(|source| self.checkpoint.digests.contains_key(source));
        self.host.readiness.note(&self.name, (lacks_plugin || lacks_tool) && self.checkpoint.expects_a_plugin(spec));
    }
}
