//! The CRD of a kind that a Reconciler's plugin converts: its webhook, its stored versions, and its end.

mod install;
mod keeper;
mod migration;
mod webhook;

use std::sync::Arc;

pub use install::install_crd;
pub use keeper::{Keeper, Migration};
use serde_json::Value;
use wasmop_cluster::{Address, ApiError, crd};
use wasmop_engine::Setup;
use wasmop_engine::conversion::Converter;
use wasmop_model::conversion::{converted_by, storage_version};
use wasmop_model::reconciler::Spec;
use wasmop_model::{Kind, json};

use crate::host::Host;

/// Has this process answer for a plugin that no Reconciler names any more, for as long as the result is kept.
pub fn keep_answering(host: &Host, setup: Option<&Arc<Setup>>) -> Option<Arc<Converter>> {
    let (endpoint, setup) = (host.webhooks.as_ref()?, setup?);
    let converter = Arc::new(Converter::new(setup.plugin.as_ref()?, &setup.spec, &host.runtime.services)?);
    let mut leaving = endpoint.leaving.lock();
    leaving.retain(|_, converter| converter.strong_count() > 0);
    leaving.insert(setup.name.clone(), Arc::downgrade(&converter));
    Some(converter)
}

/// Leaves a kind that the Reconciler has converted with only its storage version, and every object in that, so that
/// nothing depends on the webhook any more. Unless the host `has_served` it, the webhook must lead to this host.
pub async fn release(
    host: &Host,
    reconciler: &str,
    spec: &Spec,
    has_served: bool,
    converts: bool,
) -> Result<(), String> {
    let (connection, kind) = (&host.runtime.connection, spec.target.kind());
    let read = async || match converted_crd(host, reconciler, &kind).await {
        // A host that may not read it has not given it a webhook, unless its rights were deleted first.
        Err(error) if error.code() == 403 && !converts => Ok(None),
        answer => answer.map_err(migration::explain),
    };
    let Some(live) = read().await? else { return Ok(()) };
    if !has_served && !webhook::leads_here(host, &live).await {
        return Ok(());
    }
    if migration::is_due(&live) {
        migration::migrate(connection, &live).await?;
    }
    let Some(live) = read().await? else { return Ok(()) };
    if migration::is_due(&live) {
        return Err("the CRD has changed during the migration".into());
    }
    let (name, version) = (json::text(&live["metadata"]["name"]), storage_version(&live));
    migration::forget_other_versions(connection, &live, &[version], &spec.target).await;
    crd::keep_only_storage(connection, &live).await.map_err(|error| error.to_string())?;
    tracing::warn!(reconciler, crd = name, version, "the CRD now serves only one version");
    Ok(())
}

async fn converted_crd(host: &Host, reconciler: &str, kind: &Kind) -> Result<Option<Value>, ApiError> {
    let connection = &host.runtime.connection;
    let resource = connection.discovery.catalog().await?.preferred(kind.group(), &kind.kind);
    // The group of a CRD has a dot.
    let Some(resource) = resource.filter(|_| host.runtime.shard.is_first() && kind.group().contains('.')) else {
        return Ok(None);
    };
    let name = format!("{}.{}", resource.plural, kind.group());
    let live = connection.get(Address::new(&crd::resource(), "", &name)).await?;
    Ok(live.filter(|live| converted_by(live).is_some_and(|(name, _)| name == reconciler)))
}
