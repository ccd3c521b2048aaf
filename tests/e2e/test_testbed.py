"""The testbed does what the other tests rely on."""

import json
import math
import os
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

from testbed import ROOT, ApiError, consistently, dig, eventually, manifest, rule
from testbed.node import LOG, OUTCOME


def pod_template(image, restart="Always", annotations=None):
    return {
        "metadata": {"labels": {"app": "a"}, "annotations": annotations or {}},
        "spec": {"restartPolicy": restart, "containers": [{"name": "a", "image": image}]},
    }


def job(name, namespace, image, annotations=None):
    spec = {"backoffLimit": 0, "template": pod_template(image, "Never", annotations)}
    return manifest("batch/v1", "Job", name, namespace, spec=spec)


def test_pods_become_ready_unless_told_otherwise(api, namespace):
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "a"}}, "template": pod_template("a")}
    deployment = api.apply(manifest("apps/v1", "Deployment", "a", namespace, spec=spec))
    api.wait(deployment, lambda live: live["status"]["readyReplicas"] == 2)

    pod = api.list("v1", "Pod", namespace)[0]
    api.patch(pod, {"metadata": {"annotations": {OUTCOME: "unready"}}})
    api.wait(deployment, lambda live: live["status"]["readyReplicas"] == 1)

    api.delete(deployment)
    eventually(lambda: not api.list("v1", "Pod", namespace))


def test_jobs_succeed_fail_or_keep_running(api, namespace):
    slow = api.apply(job("slow", namespace, "a:run"))
    api.wait_condition(api.apply(job("good", namespace, "a")), type="Complete")
    api.wait_condition(api.apply(job("bad", namespace, "a:fail")), type="Failed")
    api.wait(slow, lambda live: live["status"]["ready"] == 1)

    [pod] = api.list("v1", "Pod", namespace, labels="job-name=slow")
    api.patch(pod, {"metadata": {"annotations": {OUTCOME: "succeed"}}})
    api.wait_condition(slow, type="Complete")


def test_a_pod_has_the_log_it_is_annotated_with(cluster, api, namespace):
    template = pod_template("a", annotations={LOG: "one\ntwo\n"})
    pod = api.apply(manifest("v1", "Pod", "a", namespace, **template))
    api.wait_condition(pod)
    assert cluster.kubectl("logs", "-n", namespace, "a", "--tail=1").stdout == "two\n"
    api.delete(pod)
    api.wait_gone(pod)


def test_claims_bind_and_load_balancers_get_an_address(api, namespace):
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = api.apply(manifest("v1", "PersistentVolumeClaim", "a", namespace, spec=storage))
    api.wait(claim, lambda live: live["status"]["phase"] == "Bound")
    for api_version, kind, spec in [
        ("v1", "Service", {"type": "LoadBalancer", "ports": [{"port": 80}]}),
        ("networking.k8s.io/v1", "Ingress", {"rules": [{"host": "a.example.com"}]}),
    ]:
        subject = api.apply(manifest(api_version, kind, "a", namespace, spec=spec))
        api.wait(subject, lambda live: dig(live, "status", "loadBalancer", "ingress", 0, "ip"))
    api.delete(claim)
    api.wait_gone(claim)


def test_children_of_a_new_kind_are_collected(api, namespace, group):
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Owner", "plural": "owners"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
    api.apply(manifest(*crd, f"owners.{group}", spec=spec))
    owner = api.apply(manifest(f"{group}/v1", "Owner", "a", namespace))
    reference = {"apiVersion": f"{group}/v1", "kind": "Owner", "name": "a"}
    owned = {"ownerReferences": [{**reference, "uid": owner["metadata"]["uid"]}]}
    child = api.apply(manifest("v1", "ConfigMap", "a", namespace, metadata=owned))
    api.delete(owner)
    api.wait_gone(child)


def test_an_account_has_only_the_rights_it_is_granted(cluster, namespace):
    account = cluster.account(namespace)
    cluster.grant(account, [rule("", "configmaps", verbs=["list"])], namespace)

    def allowed(kind):
        try:
            return account.api.list("v1", kind, namespace) == []
        except ApiError as error:
            assert error.code == 403
            return False

    eventually(lambda: allowed("ConfigMap"))
    assert not allowed("Secret")


def test_the_audit_log_tells_writes_from_dry_runs_and_other_clients(cluster, namespace):
    path = cluster.api.path("v1", "ConfigMap", namespace=namespace)
    as_wasmop = cluster.account(namespace)
    as_wasmop.api.headers |= cluster.operator.api.headers | {"User-Agent": "wasmop/test"}
    as_wasmop.api.request("POST", path, manifest("v1", "ConfigMap", "early"))
    eventually(lambda: cluster.audit.writes(namespace=namespace))

    mark = cluster.audit.mark()
    as_wasmop.api.request("POST", path, manifest("v1", "ConfigMap", "real"))
    as_wasmop.api.request("POST", path, manifest("v1", "ConfigMap", "dry"), dryRun="All")
    as_wasmop.api.request("GET", path)
    cluster.operator.api.request("POST", path, manifest("v1", "ConfigMap", "other"))

    assert [write.name for write in cluster.audit.writes(mark)] == ["real"]
    assert [write.name for write in cluster.audit.writes(mark, dry_run=True)] == ["dry"]
    assert len(cluster.audit.requests(mark, verb="list")) == 1


def test_the_cluster_works_again_after_its_api_server_restarts(cluster, api, namespace):
    before = api.apply(manifest("v1", "ConfigMap", "a", namespace))
    cluster.restart_api_server()
    assert api.refresh(before) == before
    api.wait_condition(api.apply(job("a", namespace, "a")), type="Complete")


def open_watch(proxy, namespace):
    api = proxy.access.api
    connection = api.connect()
    path = api.path("v1", "ConfigMap", namespace=namespace)
    connection.request("GET", f"{path}?watch=true&resourceVersion=0", headers=api.headers)
    return connection, connection.getresponse()


def assert_silent(connection):
    connection.sock.settimeout(0.5)
    with pytest.raises(TimeoutError):
        connection.sock.recv(1)
    connection.sock.settimeout(60)


def test_the_proxy_holds_stalls_and_expires_watches(testbed, api, namespace):
    proxy = testbed.proxy()
    connection, events = open_watch(proxy, namespace)
    with closing(connection):
        proxy.delay_watches(math.inf, "configmaps")
        api.apply(manifest("v1", "ConfigMap", "held", namespace))
        assert_silent(connection)
        proxy.restore()
        assert json.loads(events.readline())["object"]["metadata"]["name"] == "held"

        proxy.stall_watches("configmaps")
        api.apply(manifest("v1", "ConfigMap", "lost", namespace))
        assert_silent(connection)

        proxy.expire_watches()
        assert [json.loads(line)["object"]["code"] for line in events] == [410]


def test_the_proxy_swallows_requests_as_a_black_hole(testbed, api, namespace):
    proxy = testbed.proxy()
    subject = manifest("v1", "ConfigMap", "a", namespace)
    path = api.path("v1", "ConfigMap", namespace=namespace)
    proxy.black_hole()
    with closing(proxy.access.api.connect()) as connection:
        connection.request("POST", path, json.dumps(subject), api.headers)
        assert_silent(connection)
        consistently(lambda: not api.list("v1", "ConfigMap", namespace), seconds=0.5)
    proxy.restore()
    assert proxy.access.api.apply(subject) == api.refresh(subject)


INNER_TEST = """
import os, pathlib, time

def test_inner(testbed, registry, tmp_path):
    (tmp_path / "file").touch()
    testbed.spawn("sh", "-c", "sleep 600 & wait")
    pathlib.Path("started").touch()
    while not os.path.exists("fail"):
        time.sleep(0.05)
    assert False
"""


def processes_using(directory):
    """Every process whose environment names the directory."""
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            if bytes(directory) in environ.read_bytes():
                found.append(environ.parent.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("ending", ["failure", "SIGINT", "SIGKILL"])
def test_nothing_is_left_behind(testbed, tmp_path, ending):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    (tmp_path / "test_inner.py").write_text(INNER_TEST)
    env = {"TMPDIR": temporary, "PYTHONPATH": ROOT / "tests"}
    inner = testbed.spawn(sys.executable, "-m", "pytest", "-p", "conftest", env=env, cwd=tmp_path)
    inner.wait_until((tmp_path / "started").exists, "starting its test")
    assert len(processes_using(temporary)) >= 4
    assert os.listdir(temporary)

    if ending == "failure":
        (tmp_path / "fail").touch()
        assert inner.wait() == 1
    else:
        inner.stop(signal.Signals[ending])

    eventually(lambda: not processes_using(temporary), "the processes to end")
    assert os.listdir(temporary) == []
