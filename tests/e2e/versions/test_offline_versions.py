"""`render` and `test` with a plugin that converts."""

import json

import pytest
import yaml

from engine.manifests import OPEN, crd, version
from testbed import ROOT, manifest, plugin
from testbed.scripted import Scripted
from versions.greetings import greeting

EXAMPLE = ROOT / "registry-examples/greeting"


@pytest.mark.parametrize("flags", [[], ["--config", EXAMPLE / "reconciler.yaml"]])
def test_render_takes_the_old_version(testbed, flags):
    sample = EXAMPLE / "sample.yaml"
    printed = testbed.wasmop("render", "--plugin", plugin("greeting"), *flags, "-f", sample).stdout
    assert yaml.safe_load(printed)["data"] == {"message": "Hello, Ada Lovelace!"}


def test_a_parent_is_checked_in_its_own_version(testbed):
    parent = json.dumps(greeting("examples.wasmop.dev", "v1alpha1", "a", first="Ada"))
    flags = ["--plugin", plugin("greeting"), "-f", "-"]
    assert "spec.name" in testbed.wasmop("render", *flags, stdin=parent, check=False).stderr


def run_case(testbed, folder, **config):
    things = Scripted(testbed, "a.test", config=config)
    parent = manifest("a.test/v1", "Thing", "a", spec={"size": 1, "colour": "red"})
    case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parent, "expect": {}}
    (folder / "reconciler.yaml").write_text(json.dumps(things.reconciler))
    (folder / "case.yaml").write_text(json.dumps(case))
    return testbed.wasmop("test", folder, check=False)


def test_a_field_that_the_host_keeps_is_named_and_passes(testbed, tmp_path):
    run = run_case(testbed, tmp_path, versions={"v2": {"drop": ["colour"]}})
    assert run.returncode == 0, run.stdout
    assert "through v2 needs the host to keep spec.colour" in run.stderr


SMALL = {**OPEN, "properties": {"size": {"type": "integer", "maximum": 0}}}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"convert": {"fail": "no such colour"}}, ["fails: no such colour"]),
        ({"convert": {"misbehave": "trap"}}, ["fails: the plugin was stopped"]),
        (
            {"versions": {"v2": {"rename": {"colour": "tmp", "size": "colour", "tmp": "size"}}}},
            ["disagree", "-  colour: red"],
        ),
        (
            {"crds": [crd("a.test", "Thing", version(), version("v2", SMALL, storage=False))]},
            ["gives an invalid v2", "spec.size"],
        ),
    ],
)
def test_a_broken_round_trip_fails_the_case(testbed, tmp_path, config, said):
    run = run_case(testbed, tmp_path, **{"versions": {"v2": {}}, **config})
    assert run.returncode == 1
    for text in ["the round trip from v1 through v2", *said]:
        assert text in run.stdout
