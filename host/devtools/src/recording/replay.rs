//! Calling a plugin with a recording in the world's place.

use std::path::Path;
use std::sync::Arc;

use anyhow::anyhow;
use serde_json::Value;
use wasmop_engine::RecordedCall;
use wasmop_engine::conversion::Converter;
use wasmop_engine::effects::tape::{Matching, Take, wildcard};
use wasmop_engine::effects::{Services, Toolbox};
use wasmop_model::masking::{Secrets, Way};
use wasmop_model::reconciler::{Limits, LimitsSpec};
use wasmop_model::{Kind, json};
use wasmop_sandbox::Plugin;

use super::Recording;
use crate::difference;

impl Recording {
    pub(super) async fn play(
        &self,
        plugin: &Plugin,
        services: Arc<Services>,
        tools: &Toolbox,
        matching: Matching,
    ) -> anyhow::Result<Take> {
        let damaged = |cause: String| anyhow!("the recording is damaged: {cause}");
        let mut seed = [0; 32];
        hex::decode_to_slice(&self.seed, &mut seed).map_err(|_| damaged("seed: must be 64 hex digits".into()))?;
        let limits = json::typed::<LimitsSpec>("limits", &self.limits).map_err(damaged)?.or(Limits::PLUGIN);
        let Self { reconciler, effects, .. } = self;
        let mut request = self.request.clone();
        // It may have been recorded before the plugin moved to another version of its kind.
        let (kind, config) = (Kind::of(&request.parent), request.config.to_string());
        if let Some(converter) = Converter::of_own_version(plugin, &kind, &config, limits, &services).await {
            let converted = converter.convert(request.parent, converter.hub.version()).await;
            request.parent = converted.map_err(anyhow::Error::msg)?;
        }
        let call = RecordedCall { reconciler, request: &request, effects, tools, limits, now: self.time.into(), seed };
        let mut take = call.replay(plugin, services, matching).await;

        let mut known = Secrets::default();
        known.learn_within(&take.result);
        let masking = known.redactor(Way::Mask);
        if matching == Matching::Strict {
            wildcard::align(&self.result, &mut take.result);
            if take.result != self.result {
                take.result = masking.value(&take.result);
            }
        }
        take.trouble.take().map_or(Ok(take), |trouble| Err(anyhow!(masking.text(&trouble))))
    }

    /// The plugin's result, spelled as the recorded one wherever it means the same.
    pub async fn replay(&self, plugin: &Plugin, services: Arc<Services>, tools: &Toolbox) -> anyhow::Result<Value> {
        Ok(self.play(plugin, services, tools, Matching::Strict).await?.result)
    }
}

/// A recording as a test case. Gives the difference, if there is one; `update` then stores the new result.
pub async fn check(
    path: &Path,
    plugin: &Plugin,
    services: Arc<Services>,
    tools: &Toolbox,
    update: bool,
) -> anyhow::Result<Option<String>> {
    let mut recording = Recording::read(path)?;
    let result = recording.replay(plugin, services, tools).await?;
    let difference = (result != recording.result).then(|| difference::of_values(&recording.result, &result));
    if update && difference.is_some() {
        recording.result = result;
        recording.write(path)?;
    }
    Ok(difference)
}
