use serde_json::json;

use super::*;
use crate::api::HealthStatus;

/// `Ready=False/Reason@1` is a condition with its reason and its observed generation. Both may be left out.
fn conditions(text: &str) -> Value {
    let condition = |word: &str| {
        let (word, seen) = word.split_once('@').unwrap_or((word, "2"));
        let (name, rest) = word.split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        json!({"type": name, "status": status, "reason": reason, "observedGeneration": seen.parse::<i64>().unwrap()})
    };
    json!({"conditions": text.split_whitespace().map(condition).collect::<Vec<_>>()})
}

#[track_caller]
fn check(kind: &str, spec: Value, cases: &[(Value, &str)]) {
    let (group, kind) = kind.split_once('/').unwrap();
    for (status, expected) in cases {
        let object = json!({
            "apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status,
        });
        let state = of(&object).map_or("host".into(), |health| format!("{:?}", HealthStatus::from(health.state)));
        assert_eq!(state, *expected, "{object}");
    }
}

#[test]
fn kinds_that_report_by_conditions() {
    let table = "
        cert-manager.io/Certificate: Progressing; Ready=True Healthy; Ready=True@1 Progressing; Ready=False/Expired Degraded
        cert-manager.io/Certificate: Ready=False/DoesNotExist Progressing; Ready=False Issuing=True Progressing
        cert-manager.io/Certificate: Ready=False/DoesNotExist Issuing=False/Failed Degraded
        cert-manager.io/ClusterIssuer: Progressing; Ready=True Healthy; Ready=False Degraded
        external-secrets.io/ExternalSecret: Progressing; Ready=True Healthy; Ready=False Degraded
        external-secrets.io/ClusterExternalSecret: Progressing; NotReady=True Ready=True Healthy; Ready=False Degraded
        bitnami.com/SealedSecret: Progressing; Synced=True Healthy; Synced=False Degraded
        argoproj.io/CronWorkflow: Healthy; SpecError=True Degraded
        argoproj.io/ApplicationSet: Progressing; ResourcesUpToDate=True Healthy; ErrorOccurred=True Degraded
        argoproj.io/ApplicationSet: ResourcesUpToDate=True RolloutProgressing=True Progressing
        argoproj.io/Rollout: Progressing; InvalidSpec=True Degraded; Progressing=False/RolloutAborted Degraded
        gateway.networking.k8s.io/GatewayClass: Accepted=Unknown Progressing; Accepted=True Healthy
        gateway.networking.k8s.io/Gateway: Accepted=True Progressing; Accepted=False Degraded; Programmed=True Healthy
        gateway.networking.k8s.io/Gateway: Programmed=False Progressing; Programmed=True@1 Progressing
        gateway.networking.k8s.io/ReferenceGrant: host
        monitoring.coreos.com/Prometheus: Available=True Healthy; Available=Degraded Progressing; Available=False Degraded
        monitoring.coreos.com/Alertmanager: Available=True Reconciled=False Degraded
        monitoring.coreos.com/ServiceMonitor: host
        kafka.strimzi.io/Kafka: Progressing; Warning=True Ready=True Healthy; NotReady=True/Creating Progressing
        kafka.strimzi.io/KafkaTopic: NotReady=True Degraded; Ready=False Degraded; ReconciliationPaused=True Suspended
        kafka.strimzi.io/KafkaNodePool: host
        keda.sh/ScaledObject: Ready=Unknown Progressing; Ready=True Active=False Healthy; Ready=True Paused=True Suspended
        keda.sh/ScaledJob: Ready=False Degraded; Ready=True Fallback=True Degraded; Ready=Unknown/SomeError Degraded
        serving.knative.dev/Service: Ready=Unknown Progressing; Ready=False Degraded; Ready=True Healthy
        operator.knative.dev/KnativeServing: Ready=False/NotReady Progressing; Ready=False/Error Degraded; Ready=True Healthy
        apiextensions.crossplane.io/Composition: Healthy
        apiextensions.crossplane.io/CompositeResourceDefinition: Progressing; Established=True Healthy
        tekton.dev/PipelineRun: Progressing; Succeeded=Unknown Progressing; Succeeded=False Degraded
        example.com/Widget: host; Ready=True host; Ready=False/Creating host; Ready=False/InstallFailed Degraded
        example.com/Widget: Ready=False/InstallFailed@1 host; Ready=False/InstallFailed Reconciling=True host
        example.com/Widget: Ready=True Synced=False/ReconcileError Degraded; Degraded=True Degraded; Degraded=False host
        example.com/Widget: Succeeded=Unknown Progressing; Succeeded=True Healthy
        batch/Job: Failed=True host
        apiregistration.k8s.io/APIService: Available=False/FailedDiscoveryCheck host";
    for line in table.trim().lines() {
        let (kind, cases) = line.trim().split_once(':').unwrap();
        let cases = cases.split(';').map(|case| case.rsplit_once(' ').unwrap());
        check(kind, json!({}), &cases.map(|(given, expected)| (conditions(given), expected)).collect::<Vec<_>>());
    }
}

#[test]
fn kinds_that_report_a_phase() {
    let phases = |cases: &[(&str, &'static str)]| {
        cases.iter().map(|(phase, expected)| (json!({"phase": phase}), *expected)).collect::<Vec<_>>()
    };
    let runs = [("", "Progressing"), ("Succeeded", "Healthy"), ("Error", "Degraded"), ("Inconclusive", "Unknown")];
    check("argoproj.io/Workflow", json!({}), &phases(&runs));
    let rollouts = [("Healthy", "Healthy"), ("Paused", "Suspended"), ("Progressing", "Progressing")];
    check("argoproj.io/Rollout", json!({}), &phases(&rollouts));
    check("argoproj.io/Rollout", json!({}), &[(json!({"phase": "Healthy", "observedGeneration": "1"}), "Progressing")]);
    let clusters = [
        ("Cluster in healthy state", "Healthy"),
        ("Creating a new replica", "Progressing"),
        ("Failing over", "Degraded"),
    ];
    check("postgresql.cnpg.io/Cluster", json!({}), &phases(&clusters));
}

#[test]
fn a_route_is_judged_by_the_parents_that_have_seen_its_last_change() {
    let parents =
        |reports: &[&str]| json!({"parents": reports.iter().map(|text| conditions(text)).collect::<Vec<_>>()});
    let cases = [
        (parents(&[]), "Progressing"),
        (parents(&["Accepted=True@1"]), "Progressing"),
        (parents(&["Accepted=False@1", "Accepted=True"]), "Healthy"),
        (parents(&["Accepted=True", "Accepted=True ResolvedRefs=False"]), "Degraded"),
    ];
    check("gateway.networking.k8s.io/HTTPRoute", json!({}), &cases);
}

#[test]
fn crossplane_is_waited_for_where_it_has_something_to_make() {
    let managed = [
        (Value::Null, "Progressing"),
        (conditions("Synced=True Ready=False/Creating"), "Progressing"),
        (conditions("Synced=True Ready=True"), "Healthy"),
        (conditions("Synced=False/ReconcilePaused Ready=True"), "Suspended"),
        (conditions("Synced=True Ready=True LastAsyncOperation=False"), "Degraded"),
    ];
    check("s3.aws.upbound.io/Bucket", json!({"forProvider": {}}), &managed);
    let packages =
        [(conditions("Installed=True"), "Progressing"), (conditions("Installed=True Healthy=True"), "Healthy")];
    check("pkg.crossplane.io/Provider", json!({"package": "example.com/p"}), &packages);
}

#[test]
fn a_status_of_the_wrong_shape_is_not_healthy() {
    let shapes =
        [json!(3), json!({"conditions": "yes"}), json!({"conditions": [null, 1], "parents": [2], "phase": []})];
    for kind in ["argoproj.io/Rollout", "gateway.networking.k8s.io/HTTPRoute", "keda.sh/ScaledJob"] {
        check(kind, json!({}), &shapes.clone().map(|status| (status, "Progressing")));
    }
}
