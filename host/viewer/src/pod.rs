//! A Pod's containers, and why it fails. The host's rules say less, as each new message costs them a write.

use serde::Serialize;
use serde_json::Value;
use wasmop_model::json;

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    name: String,
    image: String,
    is_init: bool,
    /// The one whose log kubectl would show.
    is_default: bool,
    is_ready: bool,
    is_failing: bool,
    /// Without that it has no log.
    has_started: bool,
    /// `Running`, or the reason why it waits or has ended.
    state: String,
    message: String,
    restarts: u64,
    last_exit: Option<Exit>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Exit {
    code: i64,
    reason: String,
    time: String,
}

/// In the order in which they start.
pub(crate) fn containers(pod: &Value) -> Vec<Container> {
    let mut all = Vec::new();
    for (specs, statuses, is_init) in
        [("initContainers", "initContainerStatuses", true), ("containers", "containerStatuses", false)]
    {
        for spec in json::items(&pod["spec"][specs]) {
            let status = json::items(&pod["status"][statuses]).iter().find(|status| status["name"] == spec["name"]);
            all.push(Container::new(pod, spec, status.unwrap_or(&Value::Null), is_init));
        }
    }
    all
}

/// Why a Pod that has not ended cannot run. None for any other object.
pub(crate) fn failure(pod: &Value) -> Option<String> {
    let is_pod = pod["apiVersion"] == "v1" && pod["kind"] == "Pod";
    if !is_pod || has_ended(pod) || pod["metadata"]["deletionTimestamp"].is_string() {
        return None;
    }
    for condition in json::items(&pod["status"]["conditions"]) {
        let reason = json::text(&condition["reason"]);
        if condition["type"] == "PodScheduled" && matches!(reason, "Unschedulable" | "SchedulerError") {
            return Some(joined(": ", &[reason, json::text(&condition["message"])]));
        }
    }
    of_containers(pod)
}

/// What is wrong with the first container that fails.
pub(crate) fn of_containers(pod: &Value) -> Option<String> {
    let all = containers(pod);
    let failing = all.iter().find(|container| container.is_failing)?;
    Some(failing.describe(all.len() > 1))
}

fn has_ended(pod: &Value) -> bool {
    matches!(json::text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

fn joined(separator: &str, parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

impl Container {
    fn new(pod: &Value, spec: &Value, status: &Value, is_init: bool) -> Self {
        let (waiting, ended) = (&status["state"]["waiting"], &status["state"]["terminated"]);
        let (is_running, is_ready) = (status["state"]["running"].is_object(), status["ready"] == true);
        let last = if ended.is_object() { ended } else { &status["lastState"]["terminated"] };
        let last_exit = last["exitCode"].as_i64().map(|code| Exit {
            code,
            reason: json::text(&last["reason"]).into(),
            time: json::text(&last["finishedAt"]).into(),
        });
        let obstacle = json::text(&waiting["reason"]);
        let is_stuck = obstacle.starts_with("Err")
            || obstacle.ends_with("Error")
            || obstacle.ends_with("BackOff")
            || matches!(obstacle, "InvalidImageName" | "RegistryUnavailable" | "SignatureValidationFailed");
        // A crash loop also passes through running and ended, and must not look well meanwhile.
        let has_crashed = !is_ready && last_exit.as_ref().is_some_and(|exit| exit.code != 0);
        // A sidecar is killed once the others are done.
        let is_stopped_sidecar = is_init && spec["restartPolicy"] == "Always" && has_ended(pod);
        let now = if ended.is_object() { ended } else { waiting };
        let state = match now["reason"].as_str() {
            Some(reason) => reason,
            None if is_running => "Running",
            None if ended.is_object() => "Terminated",
            None => "Waiting",
        };
        let default = &pod["metadata"]["annotations"][DEFAULT_CONTAINER];
        Self {
            name: json::text(&spec["name"]).into(),
            image: json::text(&spec["image"]).into(),
            is_init,
            is_default: *default == spec["name"],
            is_ready,
            is_failing: is_stuck || has_crashed && !is_stopped_sidecar,
            has_started: is_running || last_exit.is_some(),
            state: state.into(),
            // That of a crash loop only repeats the names.
            message: if obstacle == "CrashLoopBackOff" { "" } else { json::text(&now["message"]).trim() }.into(),
            restarts: status["restartCount"].as_u64().unwrap_or(0),
            last_exit,
        }
    }

    fn describe(&self, with_name: bool) -> String {
        let mut facts = Vec::new();
        if with_name {
            facts.push(format!("{}container {}", if self.is_init { "init " } else { "" }, self.name));
        }
        if self.restarts > 0 {
            facts.push(format!("{} restart{}", self.restarts, if self.restarts == 1 { "" } else { "s" }));
        }
        match &self.last_exit {
            Some(Exit { code, reason, .. }) if reason.is_empty() || *reason == self.state => {
                facts.push(format!("last exit code {code}"));
            }
            Some(Exit { code, reason, .. }) => facts.push(format!("last exit code {code} ({reason})")),
            None => {}
        }
        let state = if self.state == "Running" { "Restarted and not ready" } else { &self.state };
        joined(": ", &[state, &facts.join(", "), &self.message])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(init: Value) -> Value {
        let mut status = json!({"name": "migrate"});
        json_patch::merge(&mut status, &init);
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "spec": {"initContainers": [{"name": "migrate"}], "containers": [{"name": "web"}]},
            "status": {"phase": "Pending", "initContainerStatuses": [status]},
        })
    }

    #[test]
    fn a_crash_loop_is_a_failure_in_each_of_its_states() {
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        let during = |state: &Value| failure(&pod(json!({"state": state, "lastState": killed, "restartCount": 3})));
        let facts = "init container migrate, 3 restarts, last exit code 137";
        let waiting = json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s"}});
        assert_eq!(during(&waiting), Some(format!("CrashLoopBackOff: {facts} (OOMKilled)")));
        assert_eq!(during(&json!({"running": {}})), Some(format!("Restarted and not ready: {facts} (OOMKilled)")));
        assert_eq!(during(&killed), Some(format!("OOMKilled: {facts}")));
        assert_eq!(during(&json!({"terminated": {"exitCode": 0, "reason": "Completed"}})), None);
    }

    #[test]
    fn waiting_is_a_failure_only_for_a_reason_that_does_not_pass() {
        let waiting = |reason| failure(&pod(json!({"state": {"waiting": {"reason": reason, "message": "why"}}})));
        for reason in ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError"] {
            assert_eq!(waiting(reason), Some(format!("{reason}: init container migrate: why")));
        }
        assert_eq!(waiting("PodInitializing"), None);
    }

    #[test]
    fn a_pod_that_is_gated_has_ended_or_is_being_deleted_is_not_stuck() {
        let with = |change: Value| {
            let mut pod = pod(json!({"state": {"waiting": {"reason": "ErrImagePull"}}}));
            json_patch::merge(&mut pod, &change);
            failure(&pod)
        };
        let unscheduled = |reason| {
            let condition = json!({"type": "PodScheduled", "status": "False", "reason": reason});
            with(json!({"status": {"conditions": [condition], "initContainerStatuses": null}}))
        };
        assert_eq!(unscheduled("Unschedulable").as_deref(), Some("Unschedulable"));
        assert_eq!(unscheduled("SchedulingGated"), None);
        assert_eq!(with(json!({"status": {"phase": "Failed"}})), None);
        assert_eq!(with(json!({"metadata": {"deletionTimestamp": "now"}})), None);
    }
}
