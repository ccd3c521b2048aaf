"""The health that plugins are handed, and its roll-up into the parent's Ready."""

import pytest

from engine.manifests import claim, deployment, job, pod_spec
from testbed import dig, eventually, manifest, rule
from testbed.node import OUTCOME
from testbed.scripted import Scripted, child, config_map

UNREADY = {"annotations": {OUTCOME: "unready"}}


@pytest.fixture(scope="module")
def things(testbed):
    with Scripted(testbed, permissions={"manage": [rule("*", "*")]}) as things:
        yield things.serve()


def wait_health(api, parent, expected):
    __tracebackhide__ = True

    def matches():
        children = dig(api.refresh(parent), "status", "children") or []
        found = {each["name"]: each["health"] for each in children}
        wrong = {name: found.get(name) for name in expected if found.get(name) != expected[name]}
        assert not wrong, wrong
        return True

    eventually(matches, "the children's health")


def check(things, api, namespace, cases):
    """Each case is the expected health, a child and, for some, a status to give it."""
    parent = things.create(namespace, objects=[case[1] for case in cases], report=True)
    for _, subject, *statuses in cases:
        for status in statuses:
            api.wait(subject)
            api.patch(subject, {"status": status}, "status")
    wait_health(api, parent, {case[1]["metadata"]["name"]: case[0] for case in cases})
    return parent


def conditions(*triples):
    return {"conditions": [{"type": t, "status": s, "reason": r} for t, s, r in triples]}


def test_workloads_have_the_health_that_their_controllers_report(things, api, namespace):
    def pod(name, *spec):
        return manifest("v1", "Pod", name, namespace, spec=pod_spec(*spec))

    cases = [
        ("suspended", deployment("paused", namespace, paused=True)),
        ("degraded", deployment("late", namespace, "app:unready", progressDeadlineSeconds=1)),
        ("healthy", pod("pod-ready")),
        ("progressing", pod("pod-unready", "app:unready")),
        ("degraded", pod("pod-crashing", "app:fail")),
        ("healthy", pod("pod-succeeded", "app:1", "Never")),
        ("progressing", pod("pod-running", "app:run", "Never")),
        ("degraded", pod("pod-failed", "app:fail", "Never")),
        ("healthy", job("job-complete", namespace)),
        ("progressing", job("job-running", namespace, "app:run")),
        ("degraded", job("job-failed", namespace, "app:fail")),
        ("suspended", job("job-suspended", namespace, suspend=True)),
    ]
    for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"):
        cases.append(("healthy", deployment(f"{kind.lower()}-ready", namespace, kind=kind)))
        cases.append(("progressing", deployment(kind.lower(), namespace, "app:unready", kind)))
    parent = check(things, api, namespace, cases)
    api.wait_condition(parent, "False", "Degraded")


def test_other_built_in_kinds_have_the_health_that_their_status_shows(things, api, namespace):
    def service(name, kind, **fields):
        spec = {"type": kind, "ports": [{"port": 80}]}
        return manifest("v1", "Service", name, namespace, spec=spec, **fields)

    def ingress(name, **fields):
        spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
        return manifest("networking.k8s.io/v1", "Ingress", name, namespace, spec=spec, **fields)

    def scaler(name):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        spec = {"scaleTargetRef": target, "maxReplicas": 2}
        return manifest("autoscaling/v2", "HorizontalPodAutoscaler", name, namespace, spec=spec)

    def budget(name):
        return manifest("policy/v1", "PodDisruptionBudget", name, namespace, spec={})

    def budget_status(reason):
        status = conditions(("DisruptionAllowed", "False", reason))
        status["conditions"][0] |= {"lastTransitionTime": "2026-01-01T00:00:00Z", "message": ""}
        return status

    def cron(name, **spec):
        spec |= {"schedule": "@daily", "jobTemplate": {"spec": job(name, None)["spec"]}}
        return manifest("batch/v1", "CronJob", name, namespace, spec=spec)

    missed = {
        "lastSuccessfulTime": "2026-01-01T00:00:00Z",
        "lastScheduleTime": "2026-01-02T00:00:00Z",
    }
    cases = [
        ("", config_map("no-notion", namespace)),
        ("healthy", service("internal", "ClusterIP")),
        ("healthy", service("balanced", "LoadBalancer")),
        ("progressing", service("unbalanced", "LoadBalancer", metadata=UNREADY)),
        ("healthy", ingress("routed")),
        ("progressing", ingress("unrouted", metadata=UNREADY)),
        ("healthy", claim("bound", namespace)),
        ("progressing", claim("pending", namespace, metadata=UNREADY)),
        ("degraded", claim("lost", namespace, metadata=UNREADY), {"phase": "Lost"}),
        ("progressing", scaler("new-scaler")),
        ("healthy", scaler("able"), conditions(("AbleToScale", "True", "SucceededGetScale"))),
        ("degraded", scaler("unable"), conditions(("AbleToScale", "False", "FailedGetScale"))),
        ("progressing", budget("new-budget")),
        ("healthy", budget("tight"), budget_status("InsufficientPods")),
        ("degraded", budget("failing"), budget_status("SyncFailed")),
        ("healthy", cron("resting", suspend=True)),
        ("degraded", cron("missed"), missed),
    ]
    check(things, api, namespace, cases)


def test_kubectl_waits_for_ready_which_follows_the_worst_child(things, cluster, api, namespace):
    def kubectl_wait(timeout):
        target = f"{things.plural}.{things.group}/a"
        arguments = ["--for=condition=Ready", target, "-n", namespace, f"--timeout={timeout}"]
        return cluster.kubectl("wait", *arguments, check=False).returncode

    pod = manifest("v1", "Pod", "worker", namespace, metadata=UNREADY, spec=pod_spec())
    objects = [deployment("server", namespace), child(pod, "create")]
    parent = things.create(namespace, objects=objects)
    api.wait_condition(parent, "False", "Progressing")
    assert kubectl_wait("0") == 1

    api.patch(pod, {"metadata": {"annotations": {OUTCOME: "run"}}})
    assert kubectl_wait("90s") == 0
    api.patch(pod, {"metadata": {"annotations": {OUTCOME: "fail"}}})
    assert "worker" in api.wait_condition(parent, "False", "Degraded")["message"]
