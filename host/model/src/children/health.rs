//! The health of built-in kinds by their own rules, and of other kinds by their conditions.

use serde_json::Value;

use super::ready_when;
use crate::interface::Health;
use crate::interface::HealthState::{Degraded, Healthy, Missing, Progressing, Suspended, Unknown};
use crate::marks::{self, Mark};
use crate::{Kind, json};

/// None for an object with no notion of health.
pub fn of(object: &Value) -> Option<Health> {
    let is_worth_parsing = json::text(&object["metadata"]["annotations"][marks::CHILD]).contains("readyWhen");
    match is_worth_parsing.then(|| Mark::of(object)?.ready_when).flatten() {
        Some(expression) => Some(by_expression(object, &expression)),
        None => by_kind(object),
    }
}

/// By the option `readyWhen`. Until that holds, the rule of the kind may know of a failure.
pub fn by_expression(object: &Value, expression: &str) -> Health {
    let health = ready_when::health(expression, object);
    let is_deleting = object["metadata"]["deletionTimestamp"].is_string();
    by_kind(object)
        .filter(|usual| is_deleting || health.state == Progressing && usual.state == Degraded)
        .unwrap_or(health)
}

fn by_kind(object: &Value) -> Option<Health> {
    if object["metadata"]["deletionTimestamp"].is_string() {
        return Some(Health::new(Progressing, "it is being deleted"));
    }
    let kind = Kind::of(object);
    let rule = match (kind.group(), kind.kind.as_str()) {
        ("apps", "Deployment") => deployment,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "ReplicaSet") => replica_set,
        ("", "Pod") => pod,
        ("", "Service") if object["spec"]["type"] != "LoadBalancer" => return Some(healthy()),
        ("", "Service") | ("networking.k8s.io", "Ingress") => load_balancer,
        ("", "PersistentVolumeClaim") => volume_claim,
        ("batch", "Job") => job,
        ("batch", "CronJob") => cron_job,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaler,
        ("apiregistration.k8s.io", "APIService") => api_service,
        ("policy", "PodDisruptionBudget") => disruption_budget,
        _ => return by_conditions(object),
    };
    Some(rule(object))
}

fn healthy() -> Health {
    Health::new(Healthy, "")
}

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn is_stale(object: &Value) -> bool {
    object["metadata"]["generation"].as_i64().unwrap_or(0) > count(object, "observedGeneration")
}

fn conditions(object: &Value) -> &[Value] {
    json::items(&object["status"]["conditions"])
}

fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    conditions(object).iter().find(|condition| condition["type"] == name)
}

fn holds<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    condition(object, name).filter(|condition| condition["status"] == "True")
}

fn cause(condition: &Value) -> &str {
    condition["message"].as_str().filter(|message| !message.is_empty()).unwrap_or(json::text(&condition["reason"]))
}

/// One wording for every stage of a rollout: each new message costs a write of the parent's status.
fn rollout(unfinished: bool, ready: i64, wanted: i64) -> Health {
    match (unfinished, ready < wanted) {
        (false, _) => healthy(),
        (true, true) => Health::new(Progressing, format!("{ready} of {wanted} replicas are available")),
        (true, false) => Health::new(Progressing, "a rollout is under way"),
    }
}

fn deployment(object: &Value) -> Health {
    let (wanted, updated, available) =
        (replicas(object), count(object, "updatedReplicas"), count(object, "availableReplicas"));
    match condition(object, "Progressing") {
        _ if object["spec"]["paused"] == true => Health::new(Suspended, "it is paused"),
        Some(stuck) if stuck["reason"] == "ProgressDeadlineExceeded" && !is_stale(object) => {
            Health::new(Degraded, cause(stuck))
        }
        _ => rollout(
            is_stale(object) || updated < wanted || count(object, "replicas") > updated || available < updated,
            available,
            wanted,
        ),
    }
}

fn stateful_set(object: &Value) -> Health {
    let (wanted, ready, strategy) =
        (replicas(object), count(object, "readyReplicas"), &object["spec"]["updateStrategy"]);
    let updating = match (json::text(&strategy["type"]), strategy.get("rollingUpdate")) {
        ("RollingUpdate", Some(rolling)) => rolling["partition"]
            .as_i64()
            .is_some_and(|partition| count(object, "updatedReplicas") < wanted.saturating_sub(partition)),
        ("OnDelete", _) => false,
        _ => object["status"]["updateRevision"] != object["status"]["currentRevision"],
    };
    rollout(count(object, "observedGeneration") == 0 || is_stale(object) || ready < wanted || updating, ready, wanted)
}

fn daemon_set(object: &Value) -> Health {
    let (wanted, available) = (count(object, "desiredNumberScheduled"), count(object, "numberAvailable"));
    let behind = count(object, "updatedNumberScheduled") < wanted || available < wanted;
    rollout(is_stale(object) || behind && object["spec"]["updateStrategy"]["type"] != "OnDelete", available, wanted)
}

fn replica_set(object: &Value) -> Health {
    let (wanted, available) = (replicas(object), count(object, "availableReplicas"));
    match holds(object, "ReplicaFailure") {
        Some(failure) if !is_stale(object) => Health::new(Degraded, cause(failure)),
        _ => rollout(is_stale(object) || available < wanted, available, wanted),
    }
}

fn pod(object: &Value) -> Health {
    let restarts = object["spec"]["restartPolicy"] == "Always";
    let containers = json::items(&object["status"]["containerStatuses"]);
    let stuck = containers.iter().map(|container| &container["state"]["waiting"]).find(|waiting| {
        let reason = json::text(&waiting["reason"]);
        restarts && (reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff"))
    });
    match (stuck, json::text(&object["status"]["phase"])) {
        (Some(waiting), _) => Health::new(Degraded, cause(waiting)),
        (_, "Pending") => Health::new(Progressing, "it has not started"),
        (_, "Succeeded") => healthy(),
        (_, "Failed") => Health::new(Degraded, object["status"]["message"].as_str().unwrap_or("it has failed")),
        (_, "Running") if !restarts => Health::new(Progressing, "it is running"),
        (_, "Running") if holds(object, "Ready").is_some() => healthy(),
        (_, "Running") if containers.iter().any(|container| container["lastState"]["terminated"].is_object()) => {
            Health::new(Degraded, "a container has restarted and is not ready")
        }
        (_, "Running") => Health::new(Progressing, "it is not ready"),
        _ => Health::new(Unknown, "its phase is unknown"),
    }
}

/// A resumed Job is progressing until it completes, so that a later wave does not start early.
fn job(object: &Value) -> Health {
    match (holds(object, "Failed"), holds(object, "Suspended"), holds(object, "Complete")) {
        (Some(failed), ..) => Health::new(Degraded, cause(failed)),
        (_, Some(suspended), _) => Health::new(Suspended, cause(suspended)),
        (.., Some(_)) => healthy(),
        _ => Health::new(Progressing, "it has not finished"),
    }
}

fn cron_job(object: &Value) -> Health {
    let status = &object["status"];
    let behind =
        status["lastSuccessfulTime"].as_str().is_some_and(|success| success < json::text(&status["lastScheduleTime"]));
    match () {
        () if object["spec"]["suspend"] == true => healthy(),
        () if status.is_null() => Health::new(Progressing, "it has no status yet"),
        () if behind && json::items(&status["active"]).is_empty() => {
            Health::new(Degraded, "its last run did not succeed")
        }
        () => healthy(),
    }
}

fn load_balancer(object: &Value) -> Health {
    match json::items(&object["status"]["loadBalancer"]["ingress"]) {
        [] => Health::new(Progressing, "it has no address yet"),
        _ => healthy(),
    }
}

fn volume_claim(object: &Value) -> Health {
    match json::text(&object["status"]["phase"]) {
        "Bound" => healthy(),
        "Pending" => Health::new(Progressing, "it is not bound yet"),
        "Lost" => Health::new(Degraded, "it has lost its volume"),
        _ => Health::new(Unknown, "its phase is unknown"),
    }
}

fn autoscaler(object: &Value) -> Health {
    let annotated = object["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/conditions"].as_str();
    let annotated: Vec<Value> = annotated.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let all = || conditions(object).iter().chain(&annotated);
    let failed = all().find(|condition| match (json::text(&condition["type"]), json::text(&condition["reason"])) {
        ("AbleToScale", reason) => matches!(reason, "FailedGetScale" | "FailedUpdateScale"),
        ("ScalingActive", reason) => {
            reason.starts_with("FailedGet") || matches!(reason, "FailedComputeMetricsReplicas" | "InvalidSelector")
        }
        _ => false,
    });
    let able = all().any(|condition| {
        matches!(json::text(&condition["type"]), "AbleToScale" | "ScalingLimited") && condition["status"] == "True"
    });
    match failed {
        Some(failed) => Health::new(Degraded, cause(failed)),
        None if able => healthy(),
        None => Health::new(Progressing, "it cannot scale yet"),
    }
}

fn api_service(object: &Value) -> Health {
    holds(object, "Available").map_or_else(|| Health::new(Progressing, "it is not available yet"), |_| healthy())
}

fn disruption_budget(object: &Value) -> Health {
    match conditions(object)
        .iter()
        .find(|condition| condition["status"] == "False" && condition["reason"] != "InsufficientPods")
    {
        Some(failed) => Health::new(Degraded, cause(failed)),
        None if conditions(object).is_empty() => Health::new(Progressing, "it has no status yet"),
        None => healthy(),
    }
}

/// The kstatus conventions, and the reasons that wasmop itself gives a `Ready` condition.
fn by_conditions(object: &Value) -> Option<Health> {
    let [stalled, reconciling] = ["Stalled", "Reconciling"].map(|name| holds(object, name));
    let ready = condition(object, "Ready");
    let deciding = stalled.or(reconciling).or(ready)?;
    let seen = object["status"]["observedGeneration"].as_i64().or(deciding["observedGeneration"].as_i64());
    let behind = seen.is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_i64());
    let state = match json::text(&deciding["reason"]) {
        _ if behind => return Some(Health::new(Progressing, "its controller has not seen the last change")),
        _ if stalled.is_some() => Degraded,
        _ if reconciling.is_some() => Progressing,
        _ if deciding["status"] == "True" => return Some(healthy()),
        "Degraded" => Degraded,
        "Missing" => Missing,
        "Suspended" | "Paused" => Suspended,
        _ => Progressing,
    };
    Some(Health::new(state, cause(deciding)))
}

#[cfg(test)]
mod tests;
