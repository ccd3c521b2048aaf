"""Cases with several steps, and cases that name their Reconciler."""

import pytest
import yaml

from engine.manifests import OPEN, crd, deployment, get, version
from testbed import condition, manifest, plugin, reconciler, rule
from testbed.scripted import child, config_map, script

KIND = "example.com/v1", "Thing"


def thing(**keys):
    return manifest(*KIND, "a", spec={"script": script(**keys)})


@pytest.fixture
def run(testbed, tmp_path):
    def run(parent, *steps, code=0, **fields):
        """Writes a case and updates it. Gives its steps' `expect`, or else what was printed."""
        case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parent, **fields}
        text = yaml.safe_dump({**case, "steps": list(steps)}, sort_keys=False)
        run.file.write_text(text)
        if code:
            printed = run.test("--update", code=code)
            assert run.file.read_text() == text
            return printed
        run.test("--update")
        run.test()
        return [step["expect"] for step in yaml.safe_load(run.file.read_text())["steps"]]

    def test(*flags, code=0):
        flags = "--plugin", plugin("scripted"), *flags
        finished = testbed.wasmop("test", "a.yaml", *flags, cwd=tmp_path, check=False)
        assert finished.returncode == code, finished.stdout + finished.stderr
        return finished.stdout

    run.file, run.test = tmp_path / "a.yaml", test
    return run


def test_each_step_shows_its_writes_and_what_the_cluster_then_holds(run):
    settings, copy = config_map("settings", colour="red"), config_map("copy", read="$READ0")
    first, second, third = run(
        thing(reads=[get(settings, pointer="/data/colour")], quietReads=True, objects=[copy]),
        {"name": "start"},
        {"patch": [{"kind": "ConfigMap", "name": "settings", "data": {"colour": "blue"}}]},
        {"deleteParent": True},
        objects=[settings],
    )
    assert first["writes"] == ["create ConfigMap default/copy"]
    assert first["objects"] == [config_map("copy", "default", read='"red"')]
    assert condition(first)["status"] == "True"
    assert second["writes"] == ["update ConfigMap default/copy"]
    assert [each["data"] for each in second["objects"]] == [
        {"read": '"blue"'},
        {"colour": "blue"},
    ]
    left = [config_map("settings", "default", colour="blue")]
    assert third == {"parentGone": True, "objects": left}


def test_a_difference_names_its_step_and_update_keeps_the_authors_text(run):
    run(thing(status={"n": 1}), {}, {"name": "b", "parent": {"spec": {"script": {"prune": False}}}})
    golden = run.file.read_text().replace("- name: b", "# Why.\n- name: b  # And why.")
    run.file.write_text(golden.replace("prune: false", "status: {n: 2}"))
    report = run.test(code=1)
    assert "FAILED  a.yaml\n    steps[1] (b):\n      status differs\n" in report
    assert "steps[0]" not in report
    run.test("--update")
    assert "# Why.\n- name: b  # And why." in run.file.read_text()
    assert [each["expect"]["status"]["n"] for each in yaml.safe_load(run.file.open())["steps"]] == [
        1,
        2,
    ]


def test_a_new_failure_of_a_step_is_not_accepted_by_update(run):
    report = run(thing(fail={"message": "no"}), {"expect": {}}, code=1)
    assert "steps[0]: the plugin failed: PluginFailed: no" in report


def test_a_step_may_ask_for_an_action_pause_the_parent_and_move_the_clock(run):
    paused = {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}}
    held = {"kind": "ConfigMap", "name": "a", "metadata": {"finalizers": ["example.com/a"]}}
    refused, resting, deleted = run(
        thing(objects=[config_map("a")], refuseAction="not now"),
        {"action": {"name": "ping"}},
        {"parent": paused},
        {"wait": "90m", "patch": [held], "delete": [{"kind": "ConfigMap", "name": "a"}]},
        config={"options": {"actions": [{"name": "ping"}]}},
    )
    assert refused["refusedAction"] == "not now"
    assert condition(resting)["reason"] == "Paused"
    assert deleted["objects"][0]["metadata"]["deletionTimestamp"] == "2026-01-01T01:30:00Z"


def test_a_plugins_patch_is_shown_and_each_pass_has_its_own_randomness(run):
    keys = {"patch": {"spec": {"size": 1}}, "status": {"drawn": "$RANDOM"}}
    first, second = run(thing(**keys), {}, {"restart": True})
    assert (first["parentPatch"], second.get("parentPatch")) == (keys["patch"], None)
    assert first["status"]["drawn"] != second["status"]["drawn"]


@pytest.mark.parametrize(("how", "left"), [("foreground", 0), ("orphan", 2)])
def test_a_parent_may_be_deleted_with_a_cascade(run, how, left):
    objects = [config_map("near"), config_map("far", "other")]
    [after] = run(thing(objects=objects), {"deleteParent": how})
    assert (after["parentGone"], len(after.get("objects", []))) == (True, left)


def test_a_child_on_another_cluster_may_have_the_name_of_an_object_at_home(run):
    server = "https://far.example.com"
    login = manifest("v1", "Secret", "far", stringData={"server": server, "token": "a-long-token"})
    far = {"server": server, "secret": {"name": "far"}, "token": {"key": "token"}}
    made, repaired = run(
        thing(objects=[child(config_map("a", n="2"), cluster=far)]),
        {},
        {"delete": [{"kind": "ConfigMap", "name": "a", "cluster": server}]},
        objects=[login, config_map("a", n="1")],
    )
    assert made["objects"] == [{"cluster": server, "object": config_map("a", "default", n="2")}]
    assert made["writes"] == repaired["writes"] == [f"create ConfigMap default/a on {server}"]


APP = {"kind": "Deployment", "name": "app"}
BROKEN = {
    "steps[1].parnt: unknown field": {"parnt": {}},
    "steps[1].expect.objectz: unknown field": {"expect": {"objectz": []}},
    "steps[1].wait: ": {"wait": "soon"},
    "steps[1]: deleteParent: give true": {"deleteParent": "gently"},
    "steps[1]: patch[0]: the object to patch: missing field `name`": {"patch": [{"kind": "Pod"}]},
    "steps[1] (b): patch[0]: there is no Deployment ap, only default/app": {
        "name": "b",
        "patch": [{**APP, "name": "ap"}],
    },
    "steps[1]: patch[0]: status.readyReplica: field not declared": {
        "patch": [{**APP, "status": {"readyReplica": 1}}]
    },
    "steps[1]: parent: spec.size: must be an integer": {"parent": {"spec": {"size": "3"}}},
    "steps[1]: parent: spec.sise: field not declared": {"parent": {"spec": {"sise": 3}}},
    "steps[1]: apply: ConfigMap A: ": {"apply": [config_map("A")]},
    "steps[1]: delete[0]: there is no Pod app": {"delete": [{**APP, "kind": "Pod"}]},
    "steps[1]: action: there is no action `fly`": {"action": {"name": "fly"}},
    "steps[1]: the parent has not settled": {"parent": {"spec": {"script": {"requeueMillis": 0}}}},
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_step_is_named_with_its_file_and_field(run, cause):
    spec = {"type": "object", "properties": {"script": OPEN, "size": {"type": "integer"}}}
    config = {"crds": [crd("example.com", "Thing", version(spec=spec))]}
    parent = thing(objects=[deployment("app", None)])
    assert f"a.yaml\n    {cause}" in run(parent, {}, BROKEN[cause], config=config, code=1)


def test_a_case_names_one_of_several_reconcilers(run, tmp_path):
    def mapping(name):
        config, grants = {"also": [child(config_map(name))]}, {"manage": [rule("", "configmaps")]}
        return reconciler(name, *KIND, plugin("scripted"), config=config, permissions=grants)

    (tmp_path / "reconciler.yaml").write_text(yaml.safe_dump_all(map(mapping, ["one", "two"])))
    for name in ("one", "two"):
        [first] = run(thing(), {}, reconciler=name)
        assert first["writes"] == [f"create ConfigMap default/{name}"]
    assert "no three in reconciler.yaml, only one" in run(thing(), {}, reconciler="three", code=1)
    assert "one, two; choose one with `reconciler: NAME`" in run(thing(), {}, code=1)
    run.test("--update", "--reconciler", "two")
    assert "default/two" in run.file.read_text()
