"""How the host runs tools: loading, the cache of results, and limits."""

import json
import shutil

import pytest

from testbed import manifest, plugin, reconciler, rule
from testbed.tools import Tool, write_tree


def rendering(template):
    return {"jobs": [{"template": template, "parameters": [{}]}]}


def test_a_tool_that_runs_out_of_memory_is_replaced_by_a_fresh_instance(testbed):
    greedy = rendering('{{ repeat 1000000000 "a" }}')
    done = Tool(testbed, "gotemplate", {}).run(greedy, rendering("fine"))
    assert "limits.memory" in done.stderr
    assert done.stdout == '[["fine"]]'


def test_arguments_over_the_limit_are_refused(testbed):
    assert "32Mi" in Tool(testbed, "gotemplate", {}).error(**rendering("a" * (32 << 20)))


def test_a_file_over_the_limit_is_refused_by_name(testbed, tmp_path):
    write_tree(tmp_path, {"kustomization.yaml": bytes((32 << 20) + 1)})
    message = Tool(testbed, "kustomize", {"/src": tmp_path}).error(path="/src")
    assert "/src/kustomization.yaml" in message and "32Mi" in message


def render(testbed, tmp_path, tools, *runs):
    """Renders a plugin that runs each (tool, template) and returns the outputs in a ConfigMap."""
    data = {f"run{index}": f"$READ{index}" for index in range(len(runs))}
    script = {
        "reads": [{"tool": {"name": name, "arguments": rendering(text)}} for name, text in runs],
        "mustRead": True,
        "objects": [{"manifest": manifest("v1", "ConfigMap", "a", data=data)}],
    }
    kind, grants = ("example.com/v1", "Script"), {"manage": [rule("", "configmaps")]}
    mapping = reconciler("a", *kind, plugin("scripted"), tools=tools, permissions=grants)
    write_tree(tmp_path, {"reconciler.json": json.dumps(mapping)})
    parent = json.dumps(manifest(*kind, "a", "default", spec={"script": script}))
    flags = ["--config", tmp_path / "reconciler.json", "-f", "-", "-o", "json"]
    return testbed.wasmop("render", *flags, stdin=parent, check=False)


def test_results_are_cached_by_arguments_and_an_unused_tool_is_not_loaded(testbed, tmp_path):
    tools = {"text": {"source": str(plugin("gotemplate"))}, "unused": {"source": "/absent.wasm"}}
    runs = [("text", "{{ uuidv4 }}"), ("text", "{{uuidv4}}"), ("text", "{{ uuidv4 }}")]
    done = render(testbed, tmp_path, tools, *runs)
    assert done.returncode == 0, done.stderr
    first, other, again = json.loads(done.stdout)["items"][0]["data"].values()
    assert first == again != other


@pytest.mark.parametrize(
    ("name", "message"),
    [("unknown", "add it to spec.tools"), ("absent", "/absent.wasm"), ("slow", "limits.time")],
)
def test_a_tool_that_cannot_run_is_explained_to_the_plugin(testbed, tmp_path, name, message):
    tools = {
        "absent": {"source": "/absent.wasm"},
        "slow": {"source": str(plugin("gotemplate")), "limits": {"time": "500ms"}},
    }
    done = render(testbed, tmp_path, tools, (name, "{{ range 2000000000 }}{{ end }}"))
    assert done.returncode == 1
    assert message in done.stderr


def test_a_tool_is_replaced_only_by_one_that_loads(testbed, api, namespace, group, name, tmp_path):
    file = shutil.copy(plugin("gotemplate"), tmp_path / "tool.wasm")
    spec = {"config": {"crd": True}, "tools": {"text": {"source": str(file)}}}
    host = testbed.host(reconciler(name, f"{group}/v1", "Script", plugin("scripted"), **spec))

    def rendered(text):
        script = {"reads": [{"tool": {"name": "text", "arguments": rendering(text)}}]}
        parent = api.apply(
            manifest(f"{group}/v1", "Script", text, namespace, spec={"script": script})
        )
        api.wait(parent, lambda live: live["status"]["reads"] == [{"ok": f'[["{text}"]]'}])
        return parent

    first = rendered("before")
    file.write_bytes(b"not a component")
    host.wait_log("keeping the last good tool", tool="text")
    rendered("after")

    shutil.copy(plugin("helm"), tmp_path / "next.wasm").replace(file)
    api.wait(
        first, lambda live: 'unknown field "jobs"' in live["status"]["reads"][0]["error"]["message"]
    )
