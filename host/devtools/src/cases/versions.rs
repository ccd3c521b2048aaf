//! Cases of a plugin that serves several versions of its kind. The cluster in memory holds only the hub's.

use anyhow::{Context, anyhow, bail};
use serde_json::{Value, json};
use wasmop_cluster::InMemory;
use wasmop_engine::conversion::{Converter, RoundTrip};
use wasmop_model::message::printable;
use wasmop_model::{Kind, ObjectId, Write, conversion, json};

use crate::difference;

pub struct Versions {
    /// None for a plugin that does not convert.
    pub converter: Option<Converter>,
    /// The kind of the case's parent, as it is written.
    pub written: Kind,
}

impl Versions {
    /// An object of the parents' kind as the plugin would see it, after the checks of its own version. Others stay as
    /// they are.
    pub async fn in_hub(&self, mut object: Value, store: &InMemory) -> anyhow::Result<Value> {
        let kind = Kind::of(&object);
        let converter = self.converter.as_ref();
        let Some(converter) = converter.filter(|converter| converter.hub.same_kind(&kind) && converter.hub != kind)
        else {
            return Ok(object);
        };
        let id = printable(&ObjectId::of(&object).to_string());
        for warning in store.admit(&mut object).with_context(|| format!("{id} is invalid"))? {
            tracing::warn!("{id}: {warning}");
        }
        converter.convert(object, converter.hub.version()).await.map_err(anyhow::Error::msg)
    }

    /// A step's merge patch of the parent, as one of the hub. It is in the version that it names, or else in that of
    /// the case's parent.
    pub async fn patch_in_hub(&self, change: &Value, live: &Value, store: &InMemory) -> anyhow::Result<Value> {
        let named = change["apiVersion"].as_str().map(|api_version| Kind::new(api_version, &self.written.kind));
        let kind = named.as_ref().unwrap_or(&self.written);
        let Some(converter) = self.converter.as_ref().filter(|converter| converter.hub != *kind) else {
            return Ok(change.clone());
        };
        let live_in_version = converter.convert(live.clone(), kind.version()).await.map_err(anyhow::Error::msg)?;
        if let Some(fault) = store.type_fault(kind, change) {
            bail!("{} of {}; correct it, or remove it", fault.trim_start_matches('.'), kind.version());
        }
        let edited = Write::Merge(change.clone()).applied_to(&live_in_version);
        Ok(json::merge_patch(live, &self.in_hub(edited, store).await?).unwrap_or_else(|| json!({})))
    }

    /// Takes the parent through every other served version and back. An error says what differs.
    pub async fn check_round_trips(&self, parent: &Value, store: &InMemory) -> anyhow::Result<()> {
        let (Some(converter), Some(crd)) = (&self.converter, store.crd_of(&self.written)) else { return Ok(()) };
        let (id, own) = (ObjectId::of(parent), self.written.version());
        let served = conversion::versions(&crd).iter().filter(|version| version["served"] == true);
        for version in served.map(|version| json::text(&version["name"])).filter(|name| *name != own) {
            let trip = format!("the round trip from {own} through {version}");
            let kept = check_round_trip(converter, parent, version, store).await;
            let kept = kept.map_err(|cause| anyhow!("{trip} {cause}"))?.join(", ");
            if !kept.is_empty() {
                tracing::info!("{}", printable(&format!("{id}: {trip} needs the host to keep {kept}")));
            }
        }
        Ok(())
    }
}

/// Gives the fields that only the host brings back.
async fn check_round_trip(
    converter: &Converter,
    parent: &Value,
    version: &str,
    store: &InMemory,
) -> Result<Vec<String>, String> {
    let failed = |cause| format!("fails: {cause}");
    let RoundTrip { start, there, back, there_again } = converter.round_trip(parent, version).await.map_err(failed)?;
    if !json::same(&there, &there_again) {
        let (first, second) = (difference::of_values(&start, &back), difference::of_values(&there, &there_again));
        return Err(format!(
            "changes the parent:\n{first}and {version} is then another too, so the two directions disagree:\n{second}"
        ));
    }
    let converted = converter.convert(parent.clone(), version).await.map_err(failed)?;
    store.admit(&mut converted.clone()).map_err(|invalid| format!("gives an invalid {version}: {invalid}"))?;
    let returned = converter.convert(converted, Kind::of(parent).version()).await.map_err(failed)?;
    let returned = conversion::content(&returned);
    if !json::same(&start, &returned) {
        return Err(format!("changes the parent:\n{}", difference::of_values(&start, &returned)));
    }
    Ok(json::changed_paths(&start, &back).iter().map(|path| path.trim_start_matches('/').replace('/', ".")).collect())
}
