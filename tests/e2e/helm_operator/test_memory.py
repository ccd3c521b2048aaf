"""What a further operator costs a host that runs one already."""

import json
from pathlib import Path

import yaml

from testbed import manifest, plugin

KINDS = ["First", "Second", "Third"]


def anonymous_memory(host):
    """Resident memory would count the shared compiled code once for each instance."""
    words = Path(f"/proc/{host.process.pid}/status").read_text().split()
    return int(words[words.index("RssAnon:") + 1]) * 1024


def test_an_operator_leaves_no_copy_of_its_tool_in_memory(
    testbed, api, namespace, group, name, tmp_path
):
    watches = [{"group": group, "version": "v1", "kind": kind, "chart": "chart"} for kind in KINDS]
    (tmp_path / "watches.yaml").write_text(json.dumps(watches))
    (tmp_path / "chart").mkdir()
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: empty, version: 1.0.0}")
    testbed.wasmop("build", tmp_path)
    printed = testbed.wasmop("inspect", tmp_path / "plugin.wasm", "--reconciler").stdout
    reconcilers = list(yaml.safe_load_all(printed))
    for each in reconcilers:
        each["metadata"]["name"] = f"{name}-{each['metadata']['name']}"
    host = testbed.host(*reconcilers)

    used = []
    for kind in KINDS:
        api.wait_condition(api.apply(manifest(f"{group}/v1", kind, kind.lower(), namespace)))
        used.append(anonymous_memory(host))
    assert used[-1] - used[0] < plugin("helm").stat().st_size
