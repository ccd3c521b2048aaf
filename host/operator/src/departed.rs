//! Reconcilers that left `--config` while the host was down. Their reports are all that is left of them.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use wasmop_cluster::{Address, ApiError};
use wasmop_model::reconciler::{REPORT_LABEL, Reconciler, Target};
use wasmop_model::{Kind, Resource, reconciler};

use crate::host::Host;
use crate::source::Entry;
use crate::status_store::{CONFIG_LABEL, config_maps, report_in};

const RETRY: Duration = Duration::from_secs(5);

/// As entries that are being deleted. It tries until the API server answers.
pub async fn find(host: &Host, config: &str, present: &[String]) -> Vec<Entry> {
    loop {
        match look(host, config, present).await {
            Ok(departed) => return departed,
            Err(error) if error.code() == 403 => {
                let effect = "one that left --config while the host was down keeps its finalizer on its parents";
                tracing::info!(cause = %error, effect, "the reports of earlier Reconcilers cannot be listed");
                return Vec::new();
            }
            Err(error) => tracing::warn!(%error, "the reports of earlier Reconcilers cannot be listed"),
        }
        tokio::time::sleep(RETRY).await;
    }
}

async fn look(host: &Host, config: &str, present: &[String]) -> Result<Vec<Entry>, ApiError> {
    let ours = format!("{CONFIG_LABEL}={config}");
    let mut departed = Vec::new();
    for config_map in host.runtime.connection.list(&config_maps(), host.namespace(), &ours).await? {
        let reconciler = reconciler_in(&config_map);
        let Ok(spec) = &reconciler.spec else { continue };
        if !present.contains(&reconciler.name) && !has_moved(host, &reconciler.name, &spec.target).await? {
            let (seniority, uid) = (String::new(), String::new());
            departed.push(Entry { reconciler, seniority, uid, generation: None, deleting: true, elsewhere: None });
        }
    }
    Ok(departed)
}

/// A report names no plugin, and letting parents go needs none.
fn reconciler_in(config_map: &Value) -> Reconciler {
    let mut report = report_in(config_map);
    json_patch::merge(&mut report, &json!({"spec": {"plugin": {"source": "none.wasm"}, "mode": "suspended"}}));
    Reconciler::parse(&report, Some(Path::new("")))
}

/// Whether the cluster, or a configuration in another namespace, has it now. That host may merely be stopped.
async fn has_moved(host: &Host, name: &str, target: &Target) -> Result<bool, ApiError> {
    let reconcilers = Resource::guess(&Kind::new(reconciler::API_VERSION, reconciler::KIND));
    let in_cluster = unless_forbidden(host.runtime.connection.get(Address::new(&reconcilers, "", name)).await)?;
    let reports =
        unless_forbidden(host.runtime.connection.list(&config_maps(), "", &format!("{REPORT_LABEL}={name}")).await)?;
    let elsewhere = reports.iter().filter(|report| report["metadata"]["namespace"] != host.namespace());
    let overlaps = |other: Value| Target::deserialize(&other["spec"]["for"]).is_ok_and(|other| other.overlaps(target));
    Ok(in_cluster.into_iter().chain(elsewhere.map(report_in)).any(overlaps))
}

fn unless_forbidden<T: Default>(answer: Result<T, ApiError>) -> Result<T, ApiError> {
    answer.or_else(|error| if error.code() == 403 { Ok(T::default()) } else { Err(error) })
}
