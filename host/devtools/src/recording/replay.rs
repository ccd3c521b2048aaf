//! Calling a plugin with a recording in the world's place.

use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;
use serde_json::Value;
use wasmop_engine::effects::tape::{Matching, Take, Tape, wildcard};
use wasmop_engine::effects::{Capabilities, Dependencies, Fixture, Services, Toolbox, View, World};
use wasmop_model::masking::{Secrets, Way};
use wasmop_model::reconciler::{Limits, LimitsSpec, Permissions};
use wasmop_model::{ObjectId, json};
use wasmop_sandbox::Plugin;

use super::Recording;
use crate::difference;

impl Recording {
    /// Behind the tape there is no cluster and no grant, so nothing can be reached even by mistake.
    pub(super) async fn play(
        &self,
        plugin: &Plugin,
        services: Arc<Services>,
        matching: Matching,
    ) -> anyhow::Result<Take> {
        let damaged = |cause: String| anyhow!("the recording is damaged: {cause}");
        let mut seed = [0; 32];
        hex::decode_to_slice(&self.seed, &mut seed).map_err(|_| damaged("seed: must be 64 hex digits".into()))?;
        let capabilities = Capabilities {
            services,
            permissions: Permissions::default(),
            limits: json::typed::<LimitsSpec>("limits", &self.limits).map_err(damaged)?.or(Limits::PLUGIN),
            tools: Toolbox::default(),
            home: View::Fixture {
                server: String::new(),
                objects: Arc::new(Fixture::new(Vec::new(), "", None).map_err(damaged)?),
            },
        };
        let (parent, tape) =
            (ObjectId::of(&self.request.parent), Arc::new(Tape::playing(self.effects.clone(), matching)));
        let mut world = World::new(Arc::new(capabilities), parent.clone(), Dependencies::new(Arc::new(|_| {})));
        (world.now, world.seed, world.tape) = (self.time.into(), Some(seed), Some(tape.clone()));
        let called = plugin.call(Arc::new(world).environment(), self.request.request(), self.request.finalize).await;
        tape.note_result(&called);

        let mut take = tape.take();
        let mut known = Secrets::default();
        known.learn_within(&take.result);
        let masking = known.redactor(Way::Mask);
        if matching == Matching::Strict {
            called.transcript.flush(Some(&self.reconciler), Some(&parent.short()), None, |text| masking.text(text));
            wildcard::align(&self.result, &mut take.result);
            if take.result != self.result {
                take.result = masking.value(&take.result);
            }
        }
        take.trouble.take().map_or(Ok(take), |trouble| Err(anyhow!(masking.text(&trouble))))
    }

    /// The plugin's result, spelled as the recorded one wherever it means the same.
    pub async fn replay(&self, plugin: &Plugin, services: Arc<Services>) -> anyhow::Result<Value> {
        Ok(self.play(plugin, services, Matching::Strict).await?.result)
    }
}

/// A recording as a test case. Gives the difference, if there is one; `update` then stores the new result.
pub async fn check(
    path: &Path,
    plugin: &Plugin,
    services: Arc<Services>,
    update: bool,
) -> anyhow::Result<Option<String>> {
    let mut recording = Recording::read(path)?;
    let result = recording.replay(plugin, services).await?;
    let difference = (result != recording.result).then(|| difference::of_values(&recording.result, &result));
    if update && difference.is_some() {
        recording.result = result;
        recording.write(path)?;
    }
    Ok(difference)
}
