"""The golden cases of the bundled plugins, with their example Reconcilers and the real tools."""

import pytest

from testbed import load, plugin
from testbed.paths import ROOT

NAMES = sorted(folder.parent.name for folder in ROOT.glob("plugins/*/cases"))


@pytest.mark.parametrize("name", NAMES)
def test_a_bundled_plugin_passes_its_cases(testbed, name):
    config = ROOT / "registry-examples" / name / "reconciler.yaml"
    [mapping] = load(config)
    tools = [f"--tool={tool}={plugin(tool)}" for tool in mapping["spec"].get("tools", {})]
    flags = ["--config", config, "--plugin", plugin(name), *tools]
    finished = testbed.wasmop("test", ROOT / "plugins" / name, *flags, check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_the_example_with_a_finalizer_passes_its_cases(testbed):
    project = ROOT / "sdk/rust/examples/dns-record"
    finished = testbed.wasmop("test", project, "--plugin", plugin("dns-record"), check=False)
    assert finished.returncode == 0, finished.stdout + finished.stderr
