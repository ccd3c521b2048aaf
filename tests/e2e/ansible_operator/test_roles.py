"""Ansible roles as operators, on the real control plane."""

import base64
import json
import shutil
from pathlib import Path

import pytest
import yaml

from testbed import condition, consistently, eventually, manifest


@pytest.fixture
def serve(testbed, tmp_path, group, name):
    """Builds a project under the test's API group, and runs it with the grants that it asks for."""

    def start(fixture):
        folder = shutil.copytree(Path(__file__).parent / fixture, tmp_path / fixture)
        for file in folder.rglob("*.y*ml"):
            text = file.read_text()
            file.write_text(text.replace("example.test", group).replace("cache.huachiting", group))
        testbed.wasmop("build", folder, "-o", tmp_path / "operator.wasm")
        printed = testbed.wasmop("inspect", tmp_path / "operator.wasm", "--reconciler").stdout
        reconciler = yaml.safe_load(printed)
        reconciler["metadata"]["name"] = name
        return testbed.host(reconciler)

    return start


def assert_a_restart_writes_nothing(cluster, host, namespace):
    host.stop()
    start = cluster.audit.mark()
    host.start()
    consistently(lambda: not cluster.audit.writes(start, namespace=namespace), seconds=1)


def test_the_tutorials_role_takes_over_its_deployment_and_keeps_it(
    cluster, api, namespace, group, serve
):
    host = serve("memcached")
    fresh = api.apply(manifest(f"{group}/v1alpha1", "Memcached", "fresh", namespace))
    api.wait_condition(fresh)
    made = api.get("apps/v1", "Deployment", "fresh-memcached", namespace)
    assert made["spec"]["replicas"] == 1
    running = condition(api.refresh(fresh), "Running")
    assert (running["reason"], running["ansibleResult"]["changed"]) == ("Successful", 1)

    host.stop()
    parent = api.apply(manifest(f"{group}/v1alpha1", "Memcached", "a", namespace, spec={"size": 2}))
    owner = {"apiVersion": parent["apiVersion"], "kind": "Memcached", "name": "a"}
    metadata = {"ownerReferences": [owner | {"uid": parent["metadata"]["uid"]}]}
    spec = made["spec"] | {"replicas": 2, "minReadySeconds": 0, "revisionHistoryLimit": 3}
    old = manifest("apps/v1", "Deployment", "a-memcached", namespace, metadata=metadata, spec=spec)
    old = api.create(old)
    host.start()
    api.wait_condition(parent, type="Ready")
    adopted = api.refresh(old)
    assert "wasmop.dev/reconciler" in adopted["metadata"]["labels"]
    assert (adopted["metadata"]["uid"], adopted["spec"]) == (old["metadata"]["uid"], old["spec"])

    api.patch(old, {"spec": {"replicas": 5}})
    api.wait(old, lambda live: live["spec"]["replicas"] == 2)
    api.patch(parent, {"spec": {"size": 3}})
    api.wait_condition(parent)
    assert api.refresh(old)["spec"] == old["spec"] | {"replicas": 3}
    assert_a_restart_writes_nothing(cluster, host, namespace)


def test_a_role_whose_tasks_depend_on_each_other_runs_from_install_to_farewell(
    cluster, api, namespace, group, serve
):
    def data(kind, name):
        return api.get("v1", kind, name, namespace)["data"]

    def pods():
        return {pod["metadata"]["uid"] for pod in api.list("v1", "Pod", namespace, "app=web")}

    directory = api.create(manifest("v1", "ConfigMap", "directory", namespace, data={"old": "1"}))
    sign = api.create(manifest("v1", "ConfigMap", "sign", namespace))
    host, start = serve("shop"), cluster.audit.mark()
    spec = {"greeting": "hi", "debug": 1}
    parent = api.apply(manifest(f"{group}/v1", "Shop", "a", namespace, spec=spec))
    api.wait_condition(parent)
    created = [each.name for each in cluster.audit.writes(start, namespace=namespace, code=201)]
    expected = ["db", "seed", "seeded", "web", "settings", "web"]
    assert [each for each in created if each in expected] == expected
    secret = data("Secret", "db")
    assert data("Secret", "seeded") == secret
    assert api.find("batch/v1", "Job", "seed", namespace) is None
    address = api.get("v1", "Service", "web", namespace)["spec"]["clusterIP"]
    assert data("ConfigMap", "settings")["address"] == address
    assert api.refresh(parent)["status"]["address"] == address
    assert_a_restart_writes_nothing(cluster, host, namespace)

    before = eventually(pods)
    api.patch(parent, {"spec": {"greeting": "hey"}})
    api.wait_condition(parent)
    eventually(lambda: pods() and not pods() & before, what="the handler restarts the Pod")
    assert data("Secret", "db") == secret

    api.patch(parent, {"spec": {"nodePort": 30000}})
    message = api.wait_condition(parent, "False", reason="TaskFailed")["message"]
    assert 'roles/shop/tasks/main.yml:20: task "Expose the shop"' in message
    assert "nodePort" in condition(api.refresh(parent), "Failure")["message"]

    api.patch(parent, {"spec": {"nodePort": None, "debug": None, "leak": True}})
    live = api.wait(parent, lambda live: "is wrong" in condition(live, "Failure")["message"])
    assert base64.b64decode(secret["password"]).decode() not in json.dumps(live) + host.output()
    web = api.get("apps/v1", "Deployment", "web", namespace)
    assert "env" not in web["spec"]["template"]["spec"]["containers"][0]

    assert f"{group}/farewell" in live["metadata"]["finalizers"]
    api.delete(parent)
    for gone in parent, sign, web:
        api.wait_gone(gone)
    assert api.refresh(directory)["data"] == {"old": "1", "shop": "hey"}


@pytest.mark.parametrize(
    "second",
    [{"data": {"no spaces": "allowed"}}, {"metadata": {"finalizers": "no list"}}],
    ids=["the server refuses it", "the host refuses the whole result"],
)
def test_a_refused_write_fails_its_own_task_and_nothing_after_it_is_written(
    testbed, tmp_path, second
):
    tasks = [
        {
            "name": name,
            "k8s": {"kind": "ConfigMap", "name": name, "definition": f"{{{{ {name} }}}}"},
        }
        for name in ("first", "second", "third")
    ]
    empty = {"data": {}}
    variables = {"first": empty, "second": second, "third": empty}
    watch = {"group": "example.com", "version": "v1", "kind": "Thing", "playbook": "play.yml"}
    (tmp_path / "watches.yaml").write_text(json.dumps([watch]))
    play = {"hosts": "localhost", "vars": variables, "tasks": tasks}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    testbed.wasmop("build", tmp_path, "-o", tmp_path / "operator.wasm")

    case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "steps": [{}]}
    file = tmp_path / "case.json"
    file.write_text(json.dumps(case | {"parent": manifest("example.com/v1", "Thing", "a")}))
    testbed.wasmop("test", file, "--update", "--plugin", tmp_path / "operator.wasm")
    state = json.loads(file.read_text())["steps"][0]["expect"]
    assert state["writes"] == ["create ConfigMap default/first"]
    assert 'task "second"' in condition(state, "Failure")["message"]


def test_render_shows_the_objects_of_every_pass_and_why_there_are_no_more(testbed, tmp_path):
    def made(name, **keywords):
        definition = {"data": {"after": "{{ last.result.metadata.name | default('') }}"}}
        arguments = {"kind": "ConfigMap", "name": name, "definition": definition}
        return {"k8s": arguments, "register": "last", **keywords}

    def render(**spec):
        parent = json.dumps(manifest("example.com/v1", "Thing", "a", spec=spec))
        done = testbed.wasmop("render", "-f", "-", stdin=parent, cwd=tmp_path, check=False)
        return [each["data"]["after"] for each in yaml.safe_load_all(done.stdout)], done

    pause = {"pause": {"seconds": 9}, "when": "waits is defined"}
    tasks = [made("a"), made("b"), pause, {"fail": {}, "when": "fails is defined"}, made("c")]
    watch = {"group": "example.com", "version": "v1", "kind": "Thing", "playbook": "play.yml"}
    (tmp_path / "watches.yaml").write_text(json.dumps([watch]))
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "localhost", "tasks": tasks}]))

    shown, done = render()
    assert (shown, done.returncode) == (["", "a", "b"], 0)
    shown, done = render(waits=True)
    assert (shown, done.returncode) == (["", "a"], 0)
    assert 'task "pause"' in done.stderr
    shown, done = render(fails=True)
    assert (shown, done.returncode) == (["", "a"], 1)
    assert 'task "fail"' in done.stderr
