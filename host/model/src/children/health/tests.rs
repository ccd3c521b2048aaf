use serde_json::json;

use super::*;

#[test]
fn each_kind_follows_its_rule() {
    let is = |name: &str, reason: &str| json!({"conditions": [{"type": name, "status": "True", "reason": reason}]});
    let is_not =
        |name: &str, reason: &str| json!({"conditions": [{"type": name, "status": "False", "reason": reason}]});
    let none = json!({});
    let crashing =
        json!({"phase": "Running", "containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]});
    let late = json!({"lastSuccessfulTime": "2026-01-01T00:00:00Z", "lastScheduleTime": "2026-01-02T00:00:00Z"});
    let partitioned =
        json!({"replicas": 3, "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}});
    let cases = [
        (
            "apps/v1 Deployment",
            none.clone(),
            json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}),
            Some(Healthy),
        ),
        (
            "apps/v1 Deployment",
            none.clone(),
            json!({"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}),
            Some(Progressing),
        ),
        ("apps/v1 Deployment", json!({"replicas": 0}), json!({"observedGeneration": 1}), Some(Progressing)),
        ("apps/v1 Deployment", json!({"paused": true}), none.clone(), Some(Suspended)),
        ("apps/v1 Deployment", none.clone(), is_not("Progressing", "ProgressDeadlineExceeded"), Some(Degraded)),
        ("apps/v1 StatefulSet", partitioned.clone(), json!({"readyReplicas": 3, "updatedReplicas": 1}), Some(Healthy)),
        ("apps/v1 StatefulSet", partitioned, json!({"readyReplicas": 3}), Some(Progressing)),
        (
            "apps/v1 DaemonSet",
            none.clone(),
            json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2}),
            Some(Progressing),
        ),
        (
            "apps/v1 DaemonSet",
            json!({"updateStrategy": {"type": "OnDelete"}}),
            json!({"desiredNumberScheduled": 2}),
            Some(Healthy),
        ),
        ("apps/v1 ReplicaSet", none.clone(), is("ReplicaFailure", ""), Some(Degraded)),
        ("v1 Pod", json!({"restartPolicy": "Always"}), crashing.clone(), Some(Degraded)),
        ("v1 Pod", json!({"restartPolicy": "Never"}), crashing, Some(Progressing)),
        ("v1 Service", none.clone(), none.clone(), Some(Healthy)),
        ("v1 Service", json!({"type": "LoadBalancer"}), none.clone(), Some(Progressing)),
        ("networking.k8s.io/v1 Ingress", none.clone(), json!({"loadBalancer": {"ingress": [{}]}}), Some(Healthy)),
        ("v1 PersistentVolumeClaim", none.clone(), json!({"phase": "Lost"}), Some(Degraded)),
        ("batch/v1 Job", none.clone(), is("Complete", ""), Some(Healthy)),
        ("batch/v1 Job", none.clone(), is("Failed", ""), Some(Degraded)),
        ("batch/v1 Job", none.clone(), is_not("Suspended", "JobResumed"), Some(Progressing)),
        ("batch/v1 CronJob", none.clone(), late, Some(Degraded)),
        ("batch/v1 CronJob", none.clone(), none.clone(), Some(Healthy)),
        (
            "autoscaling/v2 HorizontalPodAutoscaler",
            none.clone(),
            is_not("ScalingActive", "FailedGetResourceMetric"),
            Some(Degraded),
        ),
        ("autoscaling/v2 HorizontalPodAutoscaler", none.clone(), is("AbleToScale", ""), Some(Healthy)),
        ("apiregistration.k8s.io/v1 APIService", none.clone(), is_not("Available", ""), Some(Progressing)),
        ("policy/v1 PodDisruptionBudget", none.clone(), is_not("DisruptionAllowed", "InsufficientPods"), Some(Healthy)),
        ("a.test/v1 Custom", none.clone(), is("Ready", ""), Some(Healthy)),
        ("a.test/v1 Custom", none.clone(), is_not("Ready", "Waiting"), Some(Progressing)),
        ("a.test/v1 Custom", none.clone(), is("Stalled", ""), Some(Degraded)),
        ("a.test/v1 Custom", none.clone(), is("Other", ""), None),
        ("v1 ConfigMap", none.clone(), none, None),
    ];
    for (kind, spec, status, expected) in cases {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "status": {"observedGeneration": 2}});
        json_patch::merge(&mut object, &json!({"spec": spec, "status": status}));
        assert_eq!(of(&object).map(|health| health.state), expected, "{object}");
    }
}
