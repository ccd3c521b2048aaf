//! Making a recording. The plugin is called live, and then again on what it saw with the Secret
//! values replaced. Its own words are kept from the last call, so nothing that it derives from a
//! Secret, such as a hash or a header, can reach the file. What tools derive is found first, and replaced too.

use std::sync::Arc;

use anyhow::{Context, bail};
use serde_json::{Value, json};
use wasmop_cluster::{Connection, Watch};
use wasmop_engine::effects::World;
use wasmop_engine::effects::tape::{Exchange, Matching, Take};
use wasmop_engine::{Described, Standalone};
use wasmop_model::masking::{Redactor, Way};
use wasmop_model::{Object, ObjectId, json};
use wasmop_sandbox::fresh_seed;

use super::file::{RecordedPlugin, recorded_limits};
use super::{Recording, digests};

const INEXACT_SHOWN: usize = 20;

pub async fn capture(
    engine: &Standalone,
    plugin: &Described,
    connection: &Connection,
    watch: &Arc<Watch>,
    parent: &Arc<Object>,
) -> anyhow::Result<Recording> {
    // What this seed yields is never written to a cluster, so it lets nobody recompute a real password.
    let seed = fresh_seed()?;
    let prepare = |world: &mut World| (world.seed, world.tape) = (Some(seed), Some(Arc::default()));
    let (finished, _) = engine.preview(connection, watch, parent, prepare).await;
    let world = &finished.world;
    let mut live = world.tape.as_ref().map(|tape| tape.take()).unwrap_or_default();
    live.trouble.take().map_or(Ok(()), |trouble| Err(anyhow::Error::msg(trouble)))?;
    let Some(request) = &live.request else {
        let cause = finished.verdict.filter(|verdict| verdict.is_failure()).map(|verdict| verdict.message);
        bail!(
            "the plugin is not called: {}",
            cause.as_deref().unwrap_or("the parent is being deleted, and needs no finalizing")
        );
    };

    let mut known = world.secrets.lock().clone();
    known.learn_within(&json!([request, live.effects, live.result]));
    let digests = digests::made_by_tools(&live, &known.redactor(Way::Replace));
    digests.iter().for_each(|digest| known.learn_digest(digest));
    let redacted = |replacing: &Redactor| {
        let replaced = |effect: &Exchange| Exchange {
            call: effect.call.clone(),
            with: replacing.value(&effect.with),
            answer: replacing.value(&effect.answer),
            error: replacing.value(&effect.error),
        };
        anyhow::Ok(Recording {
            reconciler: engine.setup.name.clone(),
            plugin: RecordedPlugin {
                name: plugin.name.clone(),
                version: plugin.version.clone(),
                digest: plugin.loaded.digest.clone(),
            },
            inexact: Vec::new(),
            time: world.now.try_into()?,
            seed: hex::encode(seed),
            limits: recorded_limits(world.capabilities.limits),
            request: serde_json::from_value(replacing.value(&json!(request)))
                .context("the request cannot be redacted")?,
            effects: live.effects.iter().map(replaced).collect(),
            result: Value::Null,
        })
    };
    let (component, services) = (&plugin.loaded.component, &world.capabilities.services);
    let tools = &world.capabilities.tools;
    let replacing = known.redactor(Way::Replace);
    let mut recording = redacted(&replacing)?;
    let mut again = recording.play(component, services.clone(), tools, Matching::Loose).await?;
    let differences = differences(&live, &again, &replacing, &known.redactor(Way::Restore));

    // An earlier pass has left the same in the children. What the user wrote is not the plugin's making.
    let written = json!([request.parent["spec"], request.config]).to_string();
    let mut derived = derived(&live, &again, &replacing);
    derived.retain(|(value, _)| !written.contains(value));
    if !derived.is_empty() {
        derived.iter().for_each(|(value, stand_in)| known.learn_derived(value, stand_in));
        recording = redacted(&known.redactor(Way::Replace))?;
        again = recording.play(component, services.clone(), tools, Matching::Loose).await?;
    }

    // A plugin may also know a value by itself, or make one up.
    known.learn_within(&json!([again.effects, again.result]));
    let masking = known.redactor(Way::Mask);
    recording.inexact = differences.iter().take(INEXACT_SHOWN).map(|pointer| masking.text(pointer)).collect();
    recording.result = masking.value(&again.result);
    let masked = |effect: Exchange| Exchange { with: masking.value(&effect.with), ..effect };
    recording.effects = again.effects.into_iter().map(masked).collect();
    Ok(recording)
}

/// Where the results differ by more than a value for its stand-in. A value that is built around
/// another, as a URL around a password, is the same only once the stand-ins are taken back.
fn differences(live: &Take, again: &Take, replacing: &Redactor, restoring: &Redactor) -> Vec<String> {
    let restored = restoring.value(&again.result);
    let mut pointers = json::changed_paths(&replacing.value(&live.result), &replacing.value(&again.result));
    pointers.retain(|pointer| live.result.pointer(pointer).is_none_or(|real| Some(real) != restored.pointer(pointer)));
    // Its pointer would name the key, which may be derived from a Secret.
    for pointer in &mut pointers {
        while again.result.pointer(pointer).is_none() {
            pointer.truncate(pointer.rfind('/').unwrap_or(0));
        }
    }
    pointers.dedup();
    pointers.into_iter().map(|pointer| format!("/result{pointer}")).collect()
}

/// The texts in objects, the status and the parent's patch that follow from a Secret value, each with what follows
/// from its stand-in.
fn derived<'a>(live: &'a Take, again: &Take, replacing: &Redactor) -> Vec<(&'a str, String)> {
    let mut pairs = Vec::from(["status", "parentPatch"].map(|part| (&live.result[part], &again.result[part])));
    for real in json::items(&live.result["objects"]).iter().map(|object| &object["manifest"]) {
        let mut others = json::items(&again.result["objects"]).iter().map(|object| &object["manifest"]);
        let id = ObjectId::of(real);
        pairs.extend(others.find(|other| ObjectId::of(other) == id).map(|other| (real, other)));
    }
    let mut found = Vec::new();
    for (real, other) in pairs {
        for pointer in json::changed_paths(real, other) {
            let texts =
                real.pointer(&pointer).and_then(Value::as_str).zip(other.pointer(&pointer).and_then(Value::as_str));
            let pair = texts.map(|(value, stand_in)| (value, replacing.text(stand_in)));
            found.extend(pair.filter(|(value, stand_in)| replacing.text(value) != *stand_in));
        }
    }
    found
}
