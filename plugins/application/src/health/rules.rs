//! The health of custom kinds, from the status conventions of their projects.

mod argo;
mod crossplane;
mod gateway;

use serde_json::Value;
use wasmop_sdk::Health;
use wasmop_sdk::HealthState::{Degraded, Progressing, Suspended};

use super::conditions::{Conditions, healthy, is_behind, outdated, unreported};
use crate::resource::{Resource, group_of};

/// None where the host's verdict stands.
pub fn of(object: &Value) -> Option<Health> {
    let group = group_of(object.text("/apiVersion"));
    Some(match (group, object.text("/kind")) {
        ("argoproj.io", "Rollout") => argo::rollout(object),
        ("argoproj.io", "Workflow" | "AnalysisRun" | "Experiment") => argo::run(object),
        ("argoproj.io", "CronWorkflow") => argo::cron_workflow(object),
        ("argoproj.io", "ApplicationSet") => argo::application_set(object),
        ("argoproj.io", "EventBus") => by_condition(object, "Deployed"),
        ("cert-manager.io" | "certmanager.k8s.io", "Certificate") => certificate(object),
        ("cert-manager.io" | "certmanager.k8s.io", "Issuer" | "ClusterIssuer")
        | ("external-secrets.io", "ExternalSecret" | "PushSecret" | "SecretStore" | "ClusterSecretStore")
        | ("serving.knative.dev", "Service" | "Configuration" | "Route" | "Revision" | "DomainMapping") => {
            by_condition(object, "Ready")
        }
        ("external-secrets.io", "ClusterExternalSecret") => cluster_external_secret(object),
        ("bitnami.com", "SealedSecret") => by_condition(object, "Synced"),
        ("gateway.networking.k8s.io", "GatewayClass") => by_condition(object, "Accepted"),
        ("gateway.networking.k8s.io", "Gateway") => gateway::gateway(object),
        ("gateway.networking.k8s.io", "HTTPRoute" | "GRPCRoute") => gateway::attached(object, "parents"),
        // Not every implementation reports on these.
        ("gateway.networking.k8s.io", "TLSRoute" | "TCPRoute" | "UDPRoute") if object["status"].is_object() => {
            gateway::attached(object, "parents")
        }
        ("gateway.networking.k8s.io", "BackendTLSPolicy") => gateway::attached(object, "ancestors"),
        ("monitoring.coreos.com", "Prometheus" | "PrometheusAgent" | "Alertmanager" | "ThanosRuler") => {
            prometheus(object)
        }
        ("postgresql.cnpg.io", "Cluster") => postgres(object),
        (
            "kafka.strimzi.io",
            "Kafka" | "KafkaTopic" | "KafkaUser" | "KafkaConnect" | "KafkaConnector" | "KafkaBridge"
            | "KafkaMirrorMaker2",
        ) => strimzi(object),
        ("keda.sh", "ScaledObject" | "ScaledJob") => keda(object),
        ("operator.knative.dev", "KnativeServing" | "KnativeEventing") => knative_installation(object),
        ("tekton.dev", "PipelineRun" | "TaskRun") => by_condition(object, "Succeeded"),
        _ if group.ends_with(".crossplane.io") || group.ends_with(".upbound.io") => crossplane::of(object),
        // Kubernetes' own groups.
        _ if !group.contains('.') || group.ends_with(".k8s.io") => return None,
        _ => return general(object),
    })
}

/// Adds failures to the host's rule, for which all that is not `Ready` or `Stalled` is only progressing.
fn general(object: &Value) -> Option<Health> {
    let conditions = Conditions::of(object);
    if is_behind(&object["status"], object) || conditions.if_true("Reconciling").is_some() {
        return None;
    }
    let has_failed = |name| conditions.if_false(name).filter(|condition| condition.tells_of_failure());
    let failure = ["Degraded", "Failed"].into_iter().find_map(|name| conditions.if_true(name));
    let failure = failure.or_else(|| ["Ready", "Synced", "Available"].into_iter().find_map(has_failed));
    match failure.filter(|failure| !failure.is_stale(object)) {
        Some(failure) => Some(failure.means(Degraded)),
        // What runs to an end, by the convention of Knative and Tekton.
        None => conditions.get("Succeeded").map(|_| by_condition(object, "Succeeded")),
    }
}

/// For a kind with one condition that is true on success, false on failure, and otherwise unknown or absent.
fn by_condition(object: &Value, name: &str) -> Health {
    let Some(condition) = Conditions::of(object).get(name) else { return unreported() };
    match condition.status() {
        _ if is_behind(&object["status"], object) || condition.is_stale(object) => outdated(),
        "True" => healthy(),
        "False" => condition.means(Degraded),
        _ => condition.means(Progressing),
    }
}

/// `Ready` is false during the first issuance too.
fn certificate(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    match (conditions.if_true("Issuing"), conditions.if_false("Ready")) {
        (Some(issuing), _) => issuing.means(Progressing),
        // One controller finds the Secret missing a moment before another starts to issue.
        (None, Some(ready)) if ready.reason() == "DoesNotExist" && conditions.get("Issuing").is_none() => {
            ready.means(Progressing)
        }
        _ => by_condition(object, "Ready"),
    }
}

/// Earlier releases append a condition of another type for each change, and leave the old ones true.
fn cluster_external_secret(object: &Value) -> Health {
    match Conditions::of(object).all().last() {
        None => unreported(),
        Some(last) if last.name() == "Ready" && last.status() == "True" => healthy(),
        Some(last) => last.means(Degraded),
    }
}

/// `Available` has a third status, `Degraded`, while only some Pods are ready.
fn prometheus(object: &Value) -> Health {
    match Conditions::of(object).if_false("Reconciled") {
        Some(failure) if !failure.is_stale(object) => failure.means(Degraded),
        _ => by_condition(object, "Available"),
    }
}

/// CloudNativePG's phases are sentences.
fn postgres(object: &Value) -> Health {
    const TROUBLES: [&str; 8] =
        ["failing over", "unrecoverable", "unable", "cannot", "invalid", "user action", "delayed", "error"];
    let phase = object.text("/status/phase");
    if object.annotation("cnpg.io/reconciliationLoop") == "disabled" {
        return Health::new(Suspended, "its reconciliation is disabled");
    }
    if let Some(hibernation) = Conditions::of(object).get("cnpg.io/hibernation") {
        return hibernation.means(if hibernation.status() == "True" { Suspended } else { Progressing });
    }
    match phase {
        "" => unreported(),
        "Cluster in healthy state" => healthy(),
        _ if TROUBLES.iter().any(|word| phase.to_lowercase().contains(word)) => Health::new(Degraded, phase),
        _ => Health::new(Progressing, phase),
    }
}

fn strimzi(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    if let Some(paused) = conditions.if_true("ReconciliationPaused") {
        return paused.means(Suspended);
    }
    match conditions.if_true("NotReady") {
        _ if is_behind(&object["status"], object) => outdated(),
        Some(waiting) if waiting.reason() == "Creating" => waiting.means(Progressing),
        Some(failure) => failure.means(Degraded),
        None => by_condition(object, "Ready"),
    }
}

fn keda(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    let failure = conditions.get("Ready").filter(|ready| ready.status() == "False" || ready.tells_of_failure());
    match (failure.or(conditions.if_true("Fallback")), conditions.if_true("Paused")) {
        (Some(failure), _) => failure.means(Degraded),
        (None, Some(paused)) => paused.means(Suspended),
        (None, None) => by_condition(object, "Ready"),
    }
}

/// Its `Ready` is false while the Deployments come up.
fn knative_installation(object: &Value) -> Health {
    let Some(ready) = Conditions::of(object).get("Ready") else { return unreported() };
    match ready.status() {
        _ if is_behind(&object["status"], object) => outdated(),
        "True" => healthy(),
        _ if ready.tells_of_failure() => ready.means(Degraded),
        _ => ready.means(Progressing),
    }
}

#[cfg(test)]
mod tests;
