//! Installing the CRD of a Reconciler's own kind, with a webhook if its plugin converts and with none if not.

use serde_json::Value;
use wasmop_cluster::crd::Installation;
use wasmop_cluster::{Address, crd};
use wasmop_engine::conversion::Converter;
use wasmop_engine::{Described, SetupError};
use wasmop_model::conversion::{converted_by, has_webhook, stored_versions, version_names, with_only, with_webhook};
use wasmop_model::json;
use wasmop_model::reconciler::{ReconcilerMode, Spec};

use super::{migration, webhook};
use crate::host::Host;
use crate::problem::Problem;

/// Gives what the CRD lacks, if it is not wasmop's to upgrade.
pub async fn install_crd(
    host: &Host,
    reconciler: &str,
    spec: &Spec,
    plugin: &Described,
    own: &Value,
) -> Result<Vec<String>, Problem> {
    let (connection, kind) = (&host.runtime.connection, spec.target.kind());
    let (name, is_active) = (json::text(&own["metadata"]["name"]), spec.mode == ReconcilerMode::Active);
    let converts = plugin.converted_crd(&kind).is_some();
    let client_config = match converts {
        true => webhook::client_config(host, reconciler, &Converter::revision_of(plugin, spec)).await,
        false => Ok(None),
    };
    let client_config = client_config.map_err(SetupError::CrdRefused)?;
    let is_unserved = converts && client_config.is_none();
    let wanted = match &client_config {
        Some(client_config) => with_webhook(own, client_config),
        // With no webhook, the other versions would show the hub's fields under their own name.
        None if converts => with_only(own, kind.version()),
        None => own.clone(),
    };

    let (live, mut lacks) = match crd::decide(connection, &wanted, &kind.kind, is_active).await {
        Ok(Installation::Left { live, lacks }) => (live, lacks),
        Ok(Installation::Write { live, manifest }) => {
            let kept = version_names(&manifest);
            if has_webhook(&live) && version_names(&live).iter().any(|version| !kept.contains(version)) {
                migration::forget_other_versions(connection, &live, &kept, &spec.target).await;
            }
            crd::store(connection, &live, &manifest).await?;
            return Ok(Vec::new());
        }
        Err(crd::Error::Refused { .. }) if is_unserved && stores_others(host, name, kind.version()).await => {
            return Err(Problem::WebhooksNotServed);
        }
        Err(refusal) => return Err(with_way_on(refusal, spec).into()),
    };

    let refuse = |cause: String| Err(crd::Error::Refused { name: name.into(), cause }.into());
    let versions = version_names(&live);
    let is_ours = converted_by(&live).is_some_and(|(name, _)| name == reconciler);
    if !is_ours && (!converts || has_webhook(&live) || versions.len() < 2) {
        if converts && has_webhook(&live) && converted_by(&live).is_none() {
            lacks.push(
                "wasmop's conversion webhook in place of its own (docs/versions.md says how to take over)".into(),
            );
        }
        return Ok(lacks);
    }
    let Some(client_config) = client_config else {
        return match converts {
            // As when a copy of the Reconciler observes beside the host that converts.
            true if is_ours && !is_active => Ok(lacks),
            true => Err(Problem::WebhooksNotServed),
            false => {
                refuse("its versions need conversion, which this plugin does not do; go back to one that does".into())
            }
        };
    };
    if let Some(unknown) = versions.iter().find(|version| !version_names(own).contains(version)) {
        return refuse(format!(
            "it has the version {unknown}, which this plugin cannot convert; remove that from the CRD"
        ));
    }
    if !is_active && !is_ours {
        return refuse("its versions need a conversion webhook, which only an active Reconciler puts in".into());
    }
    if host.runtime.shard.is_first() && (is_active || webhook::leads_here(host, &live).await) {
        webhook::set(host, &live, &client_config).await.map_err(SetupError::CrdRefused)?;
    }
    Ok(lacks)
}

async fn stores_others(host: &Host, crd: &str, version: &str) -> bool {
    let live = host.runtime.connection.get(Address::new(&crd::resource(), "", crd)).await;
    stored_versions(&live.ok().flatten().unwrap_or_default()).iter().any(|stored| *stored != version)
}

/// Renaming a field is everyday work in development, where the stored values are of no worth.
fn with_way_on(refusal: crd::Error, spec: &Spec) -> SetupError {
    let crd::Error::DropsFields { .. } = refusal else { return refusal.into() };
    SetupError::CrdRefused(format!(
        "{refusal}. To lose those values, as in local development, run `wasmop inspect {} --crds --config reconciler.yaml \
         | kubectl apply --server-side --force-conflicts -f -` with this Reconciler's file, and apply your objects again",
        spec.plugin.source
    ))
}
