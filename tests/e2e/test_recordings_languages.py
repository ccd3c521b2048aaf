"""Each language's runtime takes its time and randomness from the recording."""

import json

import pytest

from previews import assert_exact, record, replay
from testbed import load, manifest, plugin, reconciler, rule
from testbed.scripted import CONFIG_MAPS, config_map


@pytest.mark.parametrize("language", ["rust", "go", "python", "typescript"])
def test_time_chance_and_reads_replay_exactly(
    testbed, api, group, name, namespace, tmp_path, language
):
    component, path = plugin(f"conformance-{language}"), tmp_path / "a.yaml"
    grants = {"manage": [CONFIG_MAPS], "read": [CONFIG_MAPS, rule("", "pods/log")]}
    served = reconciler(name, f"{group}/v1", "Hello", component, permissions=grants)
    testbed.host(served).stop()
    api.create(config_map("wanted", namespace, text="as recorded"))

    def recorded(probe):
        spec = {"size": 0, "probe": probe}
        parent = api.apply(manifest(f"{group}/v1", "Hello", "a", namespace, spec=spec))
        record(testbed, parent, served, path)
        assert_exact(testbed, path, component)
        return json.loads(load(path)[0]["result"]["objects"][0]["manifest"]["data"]["report"])

    assert recorded("reads")["get"] == {"text": "as recorded"}
    chance = recorded("chance")

    [recording] = load(path)
    del recording["checksum"]
    path.write_text(json.dumps(recording | {"seed": "00" * 32, "time": "2001-01-01T00:00:00Z"}))
    result = json.loads(replay(testbed, path, component, "-o", "json").stdout)
    other = json.loads(result["objects"][0]["manifest"]["data"]["report"])
    assert all(other[source] != value for source, value in chance.items())
