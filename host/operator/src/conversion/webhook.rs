//! Where a CRD's conversion webhook leads.

use serde_json::{Value, json};
use wasmop_cluster::{Address, crd};
use wasmop_model::conversion::{self, converted_by};
use wasmop_model::{Write, json};

use crate::host::Host;

/// None if the host serves no webhooks.
pub async fn client_config(host: &Host, reconciler: &str, revision: &str) -> Result<Option<Value>, String> {
    let Some(endpoint) = &host.webhooks else { return Ok(None) };
    endpoint.client_config(conversion::WEBHOOK, &format!("{reconciler}/{revision}")).await.map(Some)
}

/// Whatever its CA.
pub async fn leads_here(host: &Host, live: &Value) -> bool {
    let Some((reconciler, revision)) = converted_by(live) else { return false };
    let Ok(Some(ours)) = client_config(host, reconciler, revision).await else { return false };
    ["url", "service"].iter().all(|key| ours[key] == conversion::client_config(live)[key])
}

/// Writes only if the CRD says something else.
pub async fn set(host: &Host, live: &Value, client_config: &Value) -> Result<(), String> {
    let wanted = conversion::with_webhook(live, client_config);
    let Some(spec) = json::merge_patch(&live["spec"], &wanted["spec"]) else { return Ok(()) };
    let (name, write) =
        (json::text(&live["metadata"]["name"]), Write::Merge(json!({"spec": spec})).at_version_of(live));
    let (connection, crds) = (&host.runtime.connection, crd::resource());
    let address = Address::new(&crds, "", name);
    let written = connection.write(address, crd::MANAGER, &write).await;
    // A change to the CRD wakes both the keeper and a reload, and either may be first.
    if written.as_ref().is_err_and(|error| error.code() == 409)
        && let Ok(Some(now)) = connection.get(address).await
        && conversion::client_config(&now) == client_config
    {
        return Ok(());
    }
    written.map_err(|error| format!("the webhook of the CRD {name} cannot be set: {error}"))?;
    tracing::info!(
        verb = "update",
        object = format!("CustomResourceDefinition {name}"),
        paths = "/spec/conversion",
        "write"
    );
    Ok(())
}
