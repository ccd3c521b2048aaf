//! The kinds of Argo Rollouts and Argo Workflows, and ApplicationSets.

use serde_json::Value;
use wasmop_sdk::Health;
use wasmop_sdk::HealthState::{Degraded, Progressing, Suspended, Unknown};

use crate::health::conditions::{Conditions, healthy, outdated, unreported};
use crate::resource::{Resource, items};

pub fn rollout(object: &Value) -> Health {
    let status = &object["status"];
    // It is text, and was a hash before release 0.10.
    let seen = object.text("/status/observedGeneration").parse::<i64>().ok();
    let is_behind = seen.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, current)| seen < current);
    // With `workloadRef`, the Pod template is a Deployment's.
    let workload = object.annotation("rollout.argoproj.io/workload-generation");
    let seen_workload = status["workloadObservedGeneration"].as_str();
    if is_behind || !workload.is_empty() && seen_workload.is_some_and(|seen| seen != workload) {
        return outdated();
    }
    match status.text("/phase") {
        "Healthy" => healthy(),
        "Degraded" => Health::new(Degraded, cause(object)),
        "Paused" => Health::new(Suspended, cause(object)),
        "" => rollout_without_phase(object),
        _ => Health::new(Progressing, cause(object)),
    }
}

/// Releases before 1.0 write no phase.
fn rollout_without_phase(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    if let Some(failure) = conditions.if_true("InvalidSpec").or(conditions.if_false("Progressing")) {
        return failure.means(Degraded);
    }
    if object["spec"]["paused"] == true || items(&object["status"]["pauseConditions"]).next().is_some() {
        return Health::new(Suspended, "it is paused");
    }
    let is_moving = conditions.get("Progressing").is_some_and(|progress| progress.reason() != "NewReplicaSetAvailable");
    let updated = object["status"]["updatedReplicas"].as_i64().unwrap_or(0);
    if conditions.if_true("Available").is_none()
        || is_moving
        || updated < object["spec"]["replicas"].as_i64().unwrap_or(1)
    {
        return Health::new(Progressing, "a rollout is under way");
    }
    healthy()
}

/// A Workflow, AnalysisRun or Experiment, each of which runs to an end.
pub fn run(object: &Value) -> Health {
    match object.text("/status/phase") {
        "" => unreported(),
        "Pending" | "Running" => Health::new(Progressing, "it has not finished"),
        "Succeeded" | "Successful" => healthy(),
        "Failed" | "Error" => Health::new(Degraded, cause(object)),
        _ => Health::new(Unknown, cause(object)),
    }
}

/// It has no status until it is first due.
pub fn cron_workflow(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    let failure = conditions.if_true("SpecError").or(conditions.if_true("SubmissionError"));
    failure.map_or_else(healthy, |failure| failure.means(Degraded))
}

pub fn application_set(object: &Value) -> Health {
    let conditions = Conditions::of(object);
    if let Some(failure) = conditions.if_true("ErrorOccurred").or(conditions.if_false("ResourcesUpToDate")) {
        return failure.means(Degraded);
    }
    match (conditions.if_true("RolloutProgressing"), conditions.if_true("ResourcesUpToDate")) {
        (Some(rollout), _) => rollout.means(Progressing),
        (None, Some(_)) => healthy(),
        (None, None) => unreported(),
    }
}

fn cause(object: &Value) -> String {
    match object.text("/status/message") {
        "" => format!("its phase is {}", object.text("/status/phase")),
        message => message.into(),
    }
}
