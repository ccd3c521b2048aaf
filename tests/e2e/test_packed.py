"""Files that are packed with a plugin, whichever it is."""

import json

import pytest
import yaml

from previews import record
from testbed import DIST, eventually, plugin
from testbed.scripted import Scripted, child, config_map

PACKED = {"kind": "packed"}
GREETING = {"file": {**PACKED, "path": "words/greeting"}}
CHART = {
    "chart/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
    "chart/templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}",
}


@pytest.fixture
def pack(testbed, tmp_path):
    def pack(files, output="packed.wasm"):
        for path, text in files.items():
            (tmp_path / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "files" / path).write_text(text)
        code = plugin("scripted")
        testbed.wasmop("build", tmp_path / "files", "--plugin", code, "-o", tmp_path / output)
        return tmp_path / output

    return pack


def test_the_same_files_give_the_same_artifact_and_other_files_the_same_compiled_code(
    testbed, pack, tmp_path
):
    first = pack({"words/greeting": "Hello", ".env": "A=b"}, "first.wasm")
    assert pack({"words/greeting": "Hello"}).read_bytes() == first.read_bytes()
    second = pack({"words/greeting": "Hi"})
    # No compiler finishes in that time.
    inspect = ("inspect", "-o", "json", "--compile-timeout", "1ms")
    shown = [json.loads(testbed.wasmop(*inspect, file).stdout) for file in [first, second]]
    assert [each["packed"]["files"] for each in shown] == [["words/greeting"]] * 2
    assert shown[0]["digest"] != shown[1]["digest"]
    assert shown[0]["packed"]["digest"] != shown[1]["packed"]["digest"]

    testbed.wasmop("pull", testbed.registry.push(second), "-o", tmp_path / "pulled.wasm")
    assert (tmp_path / "pulled.wasm").read_bytes() == second.read_bytes()


def test_a_rebuild_reaches_the_plugin_its_tool_and_a_replay(
    testbed, api, group, namespace, pack, tmp_path
):
    source = pack({"words/greeting": "Hello", **CHART})
    tools = {"helm": {"source": str(DIST / "tools" / "helm.wasm")}}
    things = Scripted(testbed, group, source=source, tools=tools).serve()
    render = {"tool": {"name": "helm", "source": PACKED, "arguments": {"path": "/src/chart"}}}
    absent = {"file": {**PACKED, "path": "absent"}}
    parent = things.converge(namespace, reads=[GREETING, render, absent])

    def answers(status):
        greeting, rendered, missing = status["reads"]
        assert "not among the packed files" in missing["error"]["message"]
        return greeting["ok"], json.loads(rendered["ok"])[0]["metadata"]["name"]

    assert answers(parent["status"]) == ("Hello", "first")
    recording = tmp_path / "a.recording.yaml"
    record(testbed, parent, things.reconciler, recording)
    # The recording holds the tool's answer for these files.
    testbed.wasmop("replay", recording, "--plugin", source)

    template = CHART["chart/templates/a.yaml"].replace("first", "second")
    pack({"words/greeting": "Hi", "chart/templates/a.yaml": template})
    eventually(lambda: answers(api.refresh(parent)["status"]) == ("Hi", "second"))
    flags = ("--plugin", source, "--tool", f"helm={tools['helm']['source']}", "-o", "json")
    replayed = testbed.wasmop("replay", recording, *flags, check=False)
    assert replayed.returncode == 1, replayed.stderr
    assert answers(json.loads(replayed.stdout)["status"]) == ("Hi", "second")


def test_other_files_are_another_plugin_to_diff_and_to_deletions(
    testbed, cluster, api, group, name, namespace, pack
):
    old, new = (testbed.registry.push(pack({"words/greeting": text})) for text in ["Hello", "Hi"])
    things = Scripted(testbed, group, name=name, source=old)
    testbed.host()
    api.wait_condition(api.apply(things.reconciler))
    objects = [config_map("stays"), {**child(config_map("goes")), "onlyIfRead": "Hello"}]
    things.converge(namespace, reads=[GREETING], quietReads=True, objects=objects)

    changes = testbed.wasmop("diff", name, "--plugin", new, access=cluster.admin, check=False)
    assert f"delete ConfigMap {namespace}/goes" in changes.stdout
    changed = api.patch(things.reconciler, {"spec": {"plugin": {"source": new}}})
    api.wait_condition(changed, "False", "AwaitingApproval")
    digest = api.refresh(changed)["status"]["digest"]
    held = api.get("v1", "ConfigMap", "goes", namespace)
    api.patch(changed, {"spec": {"rollout": {"approved": digest}}})
    api.wait_gone(held)


def test_a_plugin_with_no_packed_files_has_an_empty_tree(testbed, tmp_path):
    script = {"reads": [{"entries": {**PACKED, "path": ""}}], "mustRead": True}
    script["objects"] = [{"manifest": config_map("a", found="$READ0")}]
    parent = {"apiVersion": "a.test/v1", "kind": "Scripted", "metadata": {"name": "a"}}
    stdin = json.dumps({**parent, "spec": {"script": script}})
    rendered = testbed.wasmop("render", "--plugin", plugin("scripted"), "-f", "-", stdin=stdin)
    assert "[]" in yaml.safe_load(rendered.stdout)["data"]["found"]
