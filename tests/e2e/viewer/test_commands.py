"""`wasmop status` and `wasmop tree`, and what the server of `wasmop ui` lets in."""

import json
import os
import pty
import re
import select
import subprocess
import termios
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest

from engine.manifests import deployment, encoded, job, pod_spec, secret
from testbed import eventually, manifest, plugin, rule
from testbed.host import READY_TIMEOUT
from testbed.node import OUTCOME
from testbed.paths import SEARCH_PATH
from testbed.scripted import Scripted, child, config_map
from testbed.ui import Ui
from viewer.reports import labelled, report

READ = ["get", "list", "watch"]
BY_KUBECONFIG = {"secret": {"name": "remote"}, "kubeconfig": {"key": "kubeconfig"}}


@pytest.fixture(scope="module")
def things(bed):
    permissions = {
        "manage": [
            rule("", "configmaps", namespaces=["test-*"]),
            rule("apps", "deployments"),
            rule("batch", "jobs"),
        ],
        "read": [rule("", "secrets")],
        "clusters": [bed.remote.server],
    }
    config = {"options": {"actions": [{"name": "restart", "description": "Start again"}]}}
    source = bed.registry.push(plugin("scripted"))
    things = Scripted(bed, source=source, permissions=permissions, config=config)
    bed.host()
    bed.cluster.api.wait_condition(bed.cluster.api.apply(things.reconciler), timeout=READY_TIMEOUT)
    return things


@pytest.fixture
def space(bed):
    return bed.cluster.namespace()


@pytest.fixture
def wasmop(bed, space):
    def wasmop(*words, access=bed.cluster.admin, check=True):
        return bed.wasmop(*words, "-n", space, access=access, check=check)

    return wasmop


@pytest.fixture
def far(bed, things, space):
    """A parent with a child here and one on the other cluster."""
    bed.remote.namespace(space)
    kubeconfig = bed.remote.operator.kubeconfig.read_text()
    bed.cluster.api.create(secret("remote", space, kubeconfig=kubeconfig))
    objects = [config_map("near"), child(config_map("far"), cluster=BY_KUBECONFIG)]
    return things.converge(space, objects=objects)


def names(drawn):
    """The first column, less what is random in it."""
    cells = [re.match(r"\W*\S+", line)[0] for line in drawn.splitlines()[1:]]
    return [re.sub(r"-.*", "", cell) for cell in cells]


def test_status_lists_reconcilers_and_only_the_unhealthy_parents(bed, things, space, wasmop):
    things.converge(space, "well")
    failing = things.create(space, "ill", fail={"reason": "NoQuota", "message": "ask\nfor more"})
    elsewhere = things.create(bed.cluster.namespace(), "apart", fail={"message": "no"})
    for parent in (failing, elsewhere):
        bed.cluster.api.wait_condition(parent, "False")

    text = wasmop("status").stdout
    assert re.search(rf"{things.name} +Thing +Serving +2 +1 +scripted \S+ +sha256:\w{{12}}\b", text)
    assert re.search(rf"{space} +Thing/ill +✗ Degraded +NoQuota: ask for more\n", text)
    assert "Thing/well" not in text
    assert "Thing/apart" not in text
    everywhere = json.loads(bed.wasmop("status", "-o", "json", access=bed.cluster.admin).stdout)
    found = {parent["name"]: parent["health"] for parent in everywhere["unhealthy"]}
    assert found.items() >= {"ill": "Degraded", "apart": "Degraded"}.items()
    assert everywhere["unseen"] == []


def test_status_shows_a_reconciler_that_is_served_from_a_file(bed, space, wasmop):
    filed = Scripted(bed, kind="Filed", namespaces=[space]).serve()
    filed.converge(space)
    row = rf"{filed.name} +Filed +Serving +1 +0 +scripted .* ConfigMap default/wasmop-report-"
    eventually(lambda: re.search(row, wasmop("status").stdout), "its report")


def test_a_tree_reaches_the_pods_and_gives_reasons(bed, things, space, wasmop):
    other = bed.cluster.namespace()
    objects = [config_map("apart", other), deployment("web", space, "app:fail"), job("run", space)]
    things.create(space, objects=objects)
    things.converge(space, "b", objects=[config_map("unrelated")])
    drawn = eventually(
        lambda: (text := wasmop("tree", "thing/a").stdout).count("✓") == 2 and "✗" in text and text,
        "the Pods",
    )
    assert names(drawn) == [
        "Thing/a",
        "├─ ConfigMap/apart",
        "├─ Deployment/web",
        "│  └─ ReplicaSet/web",
        "│     └─ Pod/web",
        "└─ Job/run",
        "   └─ Pod/run",
    ]
    assert re.search(r"Pod/web\S+ +\S+ +0/1 +✗ Degraded +CrashLoopBackOff\n", drawn)


def test_a_watched_tree_is_drawn_again_on_each_change(bed, things, space):
    api = bed.cluster.api
    parent = things.converge(space, objects=[deployment("web", space)])
    env = {"KUBECONFIG": bed.cluster.admin.kubeconfig}
    watch = bed.spawn("wasmop", "tree", "thing/a", "-n", space, "--watch", env=env)
    watch.wait_until(lambda: "Pod/web" in watch.output(), "the tree")
    assert "Degraded" not in watch.output()
    [pod] = api.list("v1", "Pod", space)
    api.patch(pod, {"metadata": {"annotations": {OUTCOME: "fail"}}})
    watch.wait_until(lambda: "CrashLoopBackOff" in watch.output(), "the failure")
    api.delete(parent)
    watch.wait_until(lambda: "does not exist" in watch.output(), "the deletion")


def test_a_watched_tree_keeps_the_parent_and_its_trouble_on_a_small_screen(bed, things, space):
    maps = [config_map(f"map-{number}") for number in range(20)]
    things.create(space, objects=[*maps, deployment("web", space, "app:fail")])
    screen, line = pty.openpty()
    termios.tcsetwinsize(line, (12, 200))
    command = ["wasmop", "tree", "thing/a", "-n", space, "--watch"]
    env = {"KUBECONFIG": bed.cluster.admin.kubeconfig, "PATH": SEARCH_PATH}
    written = bytearray()

    def last_frame():
        while select.select([screen], [], [], 0)[0]:
            written.extend(os.read(screen, 65536))
        frame = written.decode(errors="replace").rpartition("\x1b[H")[2]
        return re.search(r"(?s)CrashLoopBackOff.*more;.*\n", frame) and frame

    with subprocess.Popen(command, stdout=line, stderr=line, env=env) as watch:
        try:
            frame = eventually(last_frame, "the failure")
        finally:
            watch.kill()
            os.close(screen)
            os.close(line)
    assert frame.count("\n") == 11
    assert "Thing/a" in frame.splitlines()[1]
    assert "and 15 more" in frame


def test_a_pod_that_cannot_start_says_why(bed, space):
    api, admin = bed.remote.api, bed.remote.admin
    bed.remote.namespace(space)
    api.apply(manifest("v1", "ServiceAccount", "default", space))
    pod = api.create(manifest("v1", "Pod", "web", space, spec=pod_spec()))

    def drawn(**status):
        api.patch(pod, {"status": status}, subresource="status")
        return bed.wasmop("tree", "pod/web", "-n", space, access=admin).stdout

    waiting = {"name": "main", "state": {"waiting": {"reason": "ContainerCreating"}}}
    assert "ContainerCreating\n" in drawn(containerStatuses=[waiting])
    full = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"}
    assert "Unschedulable: full\n" in drawn(conditions=[full])


def test_a_pod_that_cannot_pull_on_another_cluster_fails_its_parent(
    bed, things, far, space, wasmop
):
    api = bed.remote.api
    things.play(far, objects=[child(job("run", space), cluster=BY_KUBECONFIG)])
    uid = api.wait(job("run", space))["metadata"]["uid"]
    owners = {
        "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "run", "uid": uid}]
    }
    pod = api.create(manifest("v1", "Pod", "run-1", space, metadata=owners, spec=pod_spec()))
    state = {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}
    api.patch(pod, {"status": {"containerStatuses": [{"name": "main", "state": state}]}}, "status")
    row = r"Thing/a .*✗ Degraded +Pod run-1: ImagePullBackOff: no such image"
    eventually(lambda: re.search(row, wasmop("status").stdout), "the failure")
    assert re.search(row, wasmop("tree", "thing/a").stdout)


def test_a_parent_that_no_host_has_reached_is_not_passed_as_healthy(bed, space, wasmop):
    idle = Scripted(bed, kind="Idle", namespaces=[space]).serve()
    eventually(lambda: re.search(rf"{idle.name} +Idle +Serving", wasmop("status").stdout))
    idle.host.kill()
    idle.create(space)
    assert re.search(r"Idle/a +\? Unknown +no host has written", wasmop("status").stdout)


def test_a_message_cannot_steer_the_terminal(bed, things, space, wasmop):
    text = "a\x1b[2Jb"
    parent = things.create(space, health={"state": "degraded", "message": text}, refuseAction=text)
    bed.cluster.api.wait_condition(parent, "False")
    for words in (["status"], ["tree", "thing/a"]):
        assert "a\ufffd[2Jb" in wasmop(*words).stdout
    assert "a\ufffd[2Jb" in wasmop("action", "thing/a", "restart", check=False).stderr


def test_a_tenant_sees_a_tree_with_no_right_outside_the_namespace(bed, things, space, wasmop):
    things.converge(space, objects=[deployment("web", space)])
    tenant = bed.cluster.account(space)
    refused = wasmop("tree", "thing/a", access=tenant, check=False)
    assert refused.returncode == 1
    assert "forbidden" in refused.stderr
    assert wasmop("status", access=tenant, check=False).returncode == 1

    rules = [rule(things.group, "things", verbs=["get"]), rule("apps", "*", verbs=READ)]
    bed.cluster.grant(tenant, rules, space)
    drawn = eventually(
        lambda: (ran := wasmop("tree", "thing/a", access=tenant, check=False)).stdout and ran,
        "the grant",
    )
    assert names(drawn.stdout) == ["Thing/a", "└─ Deployment/web", "   └─ ReplicaSet/web"]
    assert f"warning: cannot see pods in {space}" in drawn.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["tree", "thing"], "KIND/NAME"),
        (["tree", "nonsense/a"], "no kind called nonsense"),
        (["tree", "thing/absent"], "absent does not exist"),
        (["tree", "thing/a", "--also-context", "absent"], "--also-context absent"),
        (["ui", "--listen", "0.0.0.0:0"], "only on loopback"),
    ],
)
def test_a_mistake_is_named(things, wasmop, words, complaint):
    finished = wasmop(*words, check=False)
    assert finished.returncode != 0
    assert complaint in finished.stderr


def test_another_cluster_is_reached_by_its_secret_or_the_callers_context(
    bed, far, space, wasmop, tmp_path
):
    there = rf"ConfigMap/far +{space} +{bed.remote.server}"
    assert re.search(there, wasmop("tree", "thing/a").stdout)
    bed.cluster.api.delete(secret("remote", space))

    both = json.loads(bed.cluster.admin.kubeconfig.read_text())
    other = json.loads(bed.remote.admin.kubeconfig.read_text())
    both["clusters"].append({**other["clusters"][0], "name": "far"})
    both["users"].append({**other["users"][0], "name": "far"})
    both["contexts"].append({"name": "far", "context": {"cluster": "far", "user": "far"}})
    (tmp_path / "both").write_text(json.dumps(both))
    command = ["tree", "thing/a", "--kubeconfig", tmp_path / "both"]
    unasked = wasmop(*command)
    assert names(unasked.stdout) == ["Thing/a", "└─ ConfigMap/near"]
    assert "--also-context" in unasked.stderr
    assert re.search(there, wasmop(*command, "--also-context", "far").stdout)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("command", "would run the command"),
        ("file", "may not name a local file"),
        ("ungranted server", "does not grant it"),
        ("another server", "go only to the server"),
        ("no verification", "waives the check"),
    ],
)
def test_a_record_or_secret_runs_no_command_and_redirects_no_credentials(
    bed, things, space, wasmop, service, tmp_path, change, complaint
):
    config = json.loads(bed.remote.operator.kubeconfig.read_text())
    place = {"server": bed.remote.server, "cluster": {**BY_KUBECONFIG}}
    user, ran = config["users"][0], tmp_path / "ran"
    match change:
        case "command":
            user["user"] = {"exec": {"command": "touch", "args": [str(ran)]}}
        case "file":
            user["user"] = {"tokenFile": str(ran)}
        case "ungranted server":
            place["server"] = config["clusters"][0]["cluster"]["server"] = service.url
        case "another server":
            place["server"] = place["cluster"]["server"] = service.url
        case "no verification":
            place["cluster"]["insecure"] = True
    bed.cluster.api.create(secret("remote", space, kubeconfig=json.dumps(config)))
    record = {"v": 1, "origin": "x", "places": [{**place, "kinds": {"v1/ConfigMap": [space]}}]}
    # Paused, so that the host leaves the record as it is.
    marks = {f"record.wasmop.dev/{things.name}": json.dumps(record), "wasmop.dev/paused": "true"}
    things.create(space, metadata={"annotations": marks})
    assert complaint in wasmop("tree", "thing/a").stderr
    assert not ran.exists()
    assert service.requests == []


def test_a_report_cannot_point_at_a_secrets_value_and_a_broken_one_is_named(bed, space, wasmop):
    api, labels = bed.cluster.api, {"labels": {"space": space}}
    value = {"password": encoded("correct-horse")}
    api.create(manifest("v1", "Secret", "login", space, metadata=labels, data=value))
    declared = {"view": {"health": "/absent", "sync": "/data/password"}}
    forged = api.create(report("forged", space, labelled("Secret", space=space), plugin=declared))
    assert re.search(r"Secret/login +\? Unknown +\[secret\]", wasmop("status").stdout)
    api.patch(forged, {"data": {"reconciler.json": "{"}})
    assert f"ConfigMap {space}/wasmop-report-forged" in wasmop("status").stderr
    api.delete(forged)


def test_the_server_wants_its_own_host_its_own_origin_and_a_session(bed, far, things, space):
    ui = Ui(bed, bed.cluster.admin)
    address = ui.origin.removeprefix("http://")

    def ask(path, body=None, **headers):
        with closing(HTTPConnection(address, timeout=90)) as connection:
            connection.request("POST" if body else "GET", path, body, headers)
            answer = connection.getresponse()
            assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
            return answer.status, answer.readline().decode()

    token = ui.url().partition("#token=")[2]
    assert ask("/")[0] == 200
    assert ask("/session", "guess")[0] == 401
    assert ask("/session", token, Origin="http://127.0.0.1:1")[0] == 403
    status, session = ask("/session", token, Origin=ui.origin)
    assert status == 200
    assert ask("/session", token)[0] == 401
    assert token not in ui.url()

    place = {"parent": f"{things.group}/Thing/{space}/a", "object": f"/ConfigMap/{space}/far"}
    path = f"/api/object?{urlencode({**place, 'server': bed.remote.server})}"
    signed = {"Authorization": f"Bearer {session}"}
    assert "name: far" in json.loads(ask(path, **signed)[1])["yaml"]
    assert ask(path)[0] == ask(path, Authorization=f"Bearer {token}")[0] == 401
    for header in ({"Host": "example.com"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert ask(path, **signed, **header)[0] == ask("/", **header)[0] == 403
    assert ask("/api/tree?parent=nonsense", **signed)[0] == 400
