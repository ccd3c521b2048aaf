"""Admission in `test` and `render`, and what `install` prints for it."""

import json

import pytest
import yaml

from engine.manifests import get
from testbed import manifest, plugin, reconciler, rule
from testbed.scripted import config_map, script
from webhooks.admitting import DEFAULTS, told, unwelcome

KIND = "example.com/v1", "Thing"
THING = manifest(*KIND, "a", spec={"size": 1})


@pytest.fixture
def run(testbed, tmp_path):
    def run(parent, admission, command=("test", "--update"), config=None, **fields):
        """Gives the finished command, and the case as it then is."""
        case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parent}
        case |= {"config": {"admission": admission, **(config or {})}, **fields}
        path = tmp_path / "a.yaml"
        path.write_text(yaml.safe_dump(case, sort_keys=False))
        finished = testbed.wasmop(*command, path, "--plugin", plugin("scripted"), check=False)
        return finished, yaml.safe_load(path.read_text())

    return run


def echoes(expect):
    return [json.loads(warning.removeprefix("validate ")) for warning in expect["warnings"]]


def test_a_default_comes_before_the_schemas_checks_and_the_first_pass(run):
    spec = {"type": "object", "required": ["script"], "x-kubernetes-preserve-unknown-fields": True}
    spec["properties"] = {
        "script": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    }
    schema = {
        "type": "object",
        "properties": {"spec": spec, "status": spec["properties"]["script"]},
    }
    names = {"kind": "Thing", "plural": "things"}
    versions = [
        {
            "name": "v1",
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}},
        }
    ]
    definition = manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.example.com"
    )
    definition["spec"] = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": names,
        "versions": versions,
    }
    config = {"crds": [definition]}
    mutate = {"patch": {"spec": {"script": script([config_map("made")])}}, "warn": ["filled in"]}
    rendered, _ = run(THING, {"mutate": mutate}, ("render", "-f"), config)
    assert yaml.safe_load(rendered.stdout)["metadata"]["name"] == "made"
    assert "filled in" in rendered.stderr
    idle, _ = run(THING, {"mutate": {}}, ("render", "-f"), config)
    assert idle.returncode and "spec.script" in idle.stderr


def test_a_case_can_expect_a_refusal_but_an_update_accepts_no_new_one(run):
    settings = config_map("settings", colour="blue")
    admission = {"validate": {"refuse": "no", "reads": [get(settings, pointer="/data/colour")]}}
    _, case = run(THING, admission, objects=[settings])
    assert case["expect"]["refusal"] == "no" and "blue" in case["expect"]["warnings"][0]
    surprised, case = run(THING, admission, expect={})
    assert surprised.returncode and "refused it: no" in surprised.stdout and case["expect"] == {}
    rendered, _ = run(THING, admission, ("render", "-f"))
    assert rendered.returncode and "is refused: no" in rendered.stderr
    broken, _ = run(THING, {"validate": {"fail": "oops"}})
    assert broken.returncode and "failed to validate it: oops" in broken.stdout


def test_each_steps_write_is_reviewed_with_the_old_object_and_its_user(run):
    admission = {"mutate": DEFAULTS, "validate": {"echo": True}}
    admission["operations"] = ["CREATE", "UPDATE", "DELETE"]
    steps = [
        {"name": "start"},
        {"parent": {"spec": {"size": 2, "colour": None}}, "user": {"username": "bob"}},
        {"parent": unwelcome({"metadata": {}, "spec": {"size": 3}})},
        {"parent": {"metadata": {"annotations": {"wasmop.dev/reconcile-now": "1"}}}},
        {"deleteParent": True},
    ]
    finished, case = run(THING, admission, steps=steps, user={"username": "ada"})
    assert finished.returncode == 0, finished.stdout
    start, edit, refused, noted, deleted = [step["expect"] for step in case["steps"]]
    first, second = [{"size": size, "colour": "red"} for size in (1, 2)]
    assert [
        [each[key] for key in ("operation", "object", "old", "user")]
        for expect in (start, edit, deleted)
        for each in echoes(expect)
    ] == [
        ["CREATE", first, None, "ada"],
        ["UPDATE", second, first, "bob"],
        ["DELETE", second, None, "ada"],
    ]
    assert refused["refusal"] == "not this one" and "warnings" not in noted


def test_steps_may_start_from_a_parent_that_was_stored_before_and_write_other_kinds(run):
    kinds = [
        dict(zip(("apiVersion", "kind"), kind, strict=True)) for kind in (KIND, ("v1", "ConfigMap"))
    ]
    admission = {"mutate": {}, "validate": {}, "kinds": kinds}
    steps = [{"apply": [told(config_map("a"), mutate={"patch": {"data": {"added": "yes"}}})]}]
    finished, _ = run(unwelcome(THING), admission, steps=steps)
    assert finished.returncode and "stored: true" in finished.stdout
    _, case = run(unwelcome(THING), admission, steps=steps, stored=True)
    assert case["steps"][0]["expect"]["objects"][0]["data"] == {"added": "yes"}


def test_install_gives_webhooks_rights_by_name_and_only_when_asked(testbed):
    def printed(*flags, **spec):
        config = json.dumps(reconciler("things", *KIND, "oci://127.0.0.1:1/a:1", **spec))
        return list(
            yaml.safe_load_all(
                testbed.wasmop("install", "--config", "-", *flags, stdin=config).stdout
            )
        )

    assert "webhook" not in json.dumps(printed()[2:])
    for objects in (printed("--webhooks"), printed(permissions={"admit": [rule("", "pods")]})):
        rules = [each for role in objects for each in role.get("rules", [])]
        named = {
            name: each["resources"]
            for each in rules
            for name in each.get("resourceNames", [])
            if "wasmop-" in name
        }
        assert named == {
            "wasmop-webhooks": ["secrets"],
            "wasmop.wasmop-system.things": [
                "mutatingwebhookconfigurations",
                "validatingwebhookconfigurations",
            ],
        }
        assert "Service" in [each["kind"] for each in objects]
        assert "--webhook-addr=:9443" in json.dumps(objects)
