//! Reconcilers that left `--config` while the host was down. Their reports are all that is left of them.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use wasmop_cluster::{Address, ApiError};
use wasmop_model::reconciler::{REPORT_LABEL, Reconciler, Target};
use wasmop_model::{Kind, Resource, json, reconciler};

use crate::Host;
use crate::identity::machine;
use crate::ledger::{CONFIG_LABEL, config_maps, report_in};
use crate::source::Entry;

const RETRY: Duration = Duration::from_secs(5);

/// What tells one host's configuration from another's in the same namespace, across restarts: the path, and the
/// election or else the machine. It errs toward telling them apart, since a wrong match releases another's parents.
pub fn config_id(path: &Path, election: Option<&str>) -> String {
    // Not the canonical path, which changes with every update of a mounted ConfigMap.
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let machine = machine();
    let place = match election {
        Some(lease) => format!("lease {lease}"),
        None if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() => format!("pods {}", workload_of(&machine)),
        None => format!("machine {machine}"),
    };
    json::short_hash(&format!("{place}\n{}", path.components().as_path().display()))
}

/// A Pod's name without the suffixes that a Deployment and its ReplicaSet make up.
fn workload_of(pod: &str) -> &str {
    fn strip(name: &str, lengths: std::ops::RangeInclusive<usize>) -> Option<&str> {
        let (stem, suffix) = name.rsplit_once('-')?;
        let is_generated = suffix.chars().all(|letter| "bcdfghjklmnpqrstvwxz2456789".contains(letter));
        (is_generated && lengths.contains(&suffix.len())).then_some(stem)
    }
    strip(pod, 5..=5).map_or(pod, |replica_set| strip(replica_set, 6..=10).unwrap_or(replica_set))
}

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
    for config_map in
        host.runtime.connection.list(&config_maps(), &host.runtime.connection.own_namespace, &ours).await?
    {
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
    let elsewhere =
        reports.iter().filter(|report| report["metadata"]["namespace"] != *host.runtime.connection.own_namespace);
    let overlaps = |other: Value| Target::deserialize(&other["spec"]["for"]).is_ok_and(|other| other.overlaps(target));
    Ok(in_cluster.into_iter().chain(elsewhere.map(report_in)).any(overlaps))
}

fn unless_forbidden<T: Default>(answer: Result<T, ApiError>) -> Result<T, ApiError> {
    answer.or_else(|error| if error.code() == 403 { Ok(T::default()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pods_of_one_workload_share_a_name_and_those_of_two_do_not() {
        for (pod, workload) in [
            ("wasmop-apps-7d9f8b6c54-x2x9k", "wasmop-apps"),
            ("wasmop-apps-x2x9k", "wasmop-apps"),
            ("wasmop-0", "wasmop-0"),
            ("wasmop-alpha", "wasmop-alpha"),
        ] {
            assert_eq!(workload_of(pod), workload);
        }
    }

    #[test]
    fn a_configuration_is_its_path_and_its_election() {
        let id = |path: &str, election| config_id(Path::new(path), election);
        assert_eq!(id("/etc/a/", None), id("/etc/./a", None));
        assert_ne!(id("/etc/a", None), id("/etc/b", None));
        assert_ne!(id("/etc/a", Some("one")), id("/etc/a", Some("two")));
    }
}
