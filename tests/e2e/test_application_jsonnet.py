"""Jsonnet in an Application, with the real tool."""

import copy

from applications import AUTOMATED, config_map
from testbed import load, plugin

PROGRAM = """
local map = import 'map.libsonnet';
function(copies) {
  apiVersion: 'v1', kind: 'List',
  items: [map('copy%d' % n, std.extVar('app')) for n in std.range(1, copies)],
}
"""
LIBRARY = """
function(name, value)
  {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}, data: {k: value}}
"""


def test_jsonnet_needs_its_tool_and_is_stopped_by_the_tools_limits(argo, namespace):
    [original] = load(argo.host.config)

    def give(tools):
        changed = copy.deepcopy(original)
        changed["spec"]["tools"] = tools
        argo.host.configure(changed)

    give({})
    options = {
        "extVars": [{"name": "app", "value": "$ARGOCD_APP_NAME"}],
        "tlas": [{"name": "copies", "value": "2", "code": True}],
        "libs": ["vendor"],
    }
    source = {"directory": {"jsonnet": options}}
    app = argo.app(namespace, config_map("plain"), source=source, syncPolicy=AUTOMATED).create()
    app.wait()
    commit = app.push(files={"app/main.jsonnet": PROGRAM, "vendor/map.libsonnet": LIBRARY})
    app.wait_condition("ComparisonError", "app/main.jsonnet", "no tool called jsonnet")

    give(
        {"jsonnet": {"source": str(plugin("jsonnet")), "limits": {"memory": "96Mi", "time": "2s"}}}
    )
    app.wait(revision=commit)
    assert app.live(config_map("copy2"))["data"] == {"k": app.name}

    for program, limit in [
        ("local f(n) = if n == 0 then 0 else f(n - 1) + f(n - 1); f(99)", "time"),
        ("std.range(1, 1e8)", "memory"),
    ]:
        app.push(files={"app/main.jsonnet": program})
        app.wait_condition("ComparisonError", "app/main.jsonnet", f"tools.jsonnet.limits.{limit}")
    assert app.live(config_map("copy2"))
