"""What the first release stored. Never regenerate these: add a later version beside them.

Its recording is replayed in test_recordings.py.
"""

import json
from pathlib import Path

from testbed import manifest, plugin
from testbed.scripted import Scripted, config_map

GROUP, NAME = "first.example.com", "first-release"
LABELS = {"wasmop.dev/reconciler": NAME, "wasmop.dev/bucket": "46"}


def test_a_first_reconciler_and_its_cases_still_pass(testbed):
    run = testbed.wasmop("test", Path(__file__).parent, "--plugin", plugin("scripted"))
    assert "2 passed" in run.stdout


def test_first_marks_and_records_still_find_the_children(testbed, api, cluster):
    home, away = cluster.namespace(NAME), cluster.namespace(f"{NAME}-away")

    def marked(namespace: str, name: str) -> None:
        mark = {
            "v": 1,
            "parent": f"{GROUP}/Thing/{home}/a",
            "self": f"/ConfigMap/{namespace}/{name}",
        }
        metadata = {"labels": LABELS, "annotations": {"wasmop.dev/child": json.dumps(mark)}}
        child = manifest("v1", "ConfigMap", name, namespace, metadata=metadata)
        api.apply(child, manager=f"wasmop/{NAME}")

    marked(home, "kept")
    marked(away, "dropped")
    record = {"v": 1, "origin": "u", "places": [{"kinds": {"v1/ConfigMap": [away]}}]}
    metadata = {
        "annotations": {f"record.wasmop.dev/{NAME}": json.dumps(record)},
        "finalizers": [f"cleanup.wasmop.dev/{NAME}"],
    }
    manage = [{"apiGroups": [""], "resources": ["configmaps"], "namespaces": [f"{NAME}-*"]}]
    with Scripted(testbed, GROUP, name=NAME, permissions={"manage": manage}) as things:
        things.serve()
        parent = things.converge(home, "a", metadata, objects=[config_map("kept", size="2")])
        api.wait_gone(config_map("dropped", away))
        kept = api.get("v1", "ConfigMap", "kept", home)
        assert (kept["data"], kept["metadata"]["labels"]) == ({"size": "2"}, LABELS)
        api.delete(parent, propagation="Orphan")
        api.wait_gone(parent)
