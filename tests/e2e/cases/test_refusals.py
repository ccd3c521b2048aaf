"""`render` and `test` refuse what the operator refuses on a real cluster, in the same words."""

import json

import pytest
import yaml

from engine.manifests import OPEN, crd, deployment, version
from testbed import condition, dig, manifest, plugin, reconciler, rule
from testbed.scripted import Scripted, config_map, script

STATUS = {
    "type": "object",
    "properties": {
        "count": {"type": "integer", "minimum": 0},
        "observedGeneration": {"type": "integer"},
        "conditions": {"type": "array", "items": OPEN},
    },
}
SPEC = {"type": "object", "properties": {"script": OPEN, "size": {"type": "integer"}}}
MISMATCHED = deployment("a", None, selector={"matchLabels": {"app": "other"}})
FAULTS = {
    "status of a wrong type": {"status": {"count": "many"}},
    "status out of bounds": {"status": {"count": -1}},
    "patch that breaks the CRD": {"patch": {"spec": {"size": "large"}}},
    "name": {"objects": [config_map("My_Config")]},
    "number in a ConfigMap": {"objects": [config_map("a", port=80)]},
    "misspelt field": {"objects": [manifest("v1", "ConfigMap", "a", dta={"a": "b"})]},
    "misspelt inner field": {"objects": [deployment("a", None, replica=1)]},
    "new name on each call": {"objects": [config_map("run-$RANDOM")]},
    "label": {"objects": [manifest("v1", "ConfigMap", "a", metadata={"labels": {"a": "b c"}})]},
    "key": {"objects": [config_map("a", **{"a/b": "c"})]},
    "selector": {"objects": [MISMATCHED]},
    "later wave": {
        "objects": [config_map("a"), {"manifest": config_map("B"), "options": {"wave": 1}}]
    },
    "taken name": {"objects": [config_map("taken")]},
    "misspelt kind": {"objects": [manifest("v1", "Configmap", "a")]},
    "misspelt version": {"objects": [{**deployment("a", None), "apiVersion": "apps/1"}]},
    "fraction": {"objects": [deployment("a", None, replicas=1.5)]},
}


@pytest.fixture(scope="module")
def things(testbed):
    permissions = {"manage": [rule("", "configmaps"), rule("apps", "deployments")]}
    with Scripted(testbed, permissions=permissions) as things:
        things.spec["config"] = {"crds": [crd(things.group, "Thing", version("v1", SPEC, STATUS))]}
        yield things.serve()


def assert_refused_offline(testbed, folder, mapping, parent, message, objects=()):
    case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parent}
    (folder / "reconciler.yaml").write_text(json.dumps(mapping))
    (folder / "a.yaml").write_text(yaml.safe_dump({**case, "objects": list(objects), "expect": {}}))
    plain = json.dumps({"apiVersion": "v1", "kind": "List", "items": [parent, *objects]})
    rendered = testbed.wasmop("render", "-f", "-", stdin=plain, cwd=folder, check=False)
    assert (rendered.returncode, rendered.stdout) == (1, "")
    assert rendered.stderr.endswith(f": {message}\n")
    tested = testbed.wasmop("test", cwd=folder, check=False)
    assert tested.returncode == 1
    assert f": {message}\n" in tested.stdout


@pytest.mark.parametrize("fault", FAULTS)
def test_a_result_is_refused_offline_as_by_the_operator(
    testbed, things, api, namespace, tmp_path, fault
):
    taken = config_map("taken", namespace)
    api.create(taken)
    parent = things.manifest(namespace, **FAULTS[fault])

    def is_refused(live):
        ready = condition(live)
        return ready["reason"] in ("Refused", "InvalidResult") or "not serve" in ready["message"]

    message = condition(api.wait(api.create(parent), is_refused))["message"]
    api.delete(parent)
    assert_refused_offline(testbed, tmp_path, things.reconciler, parent, message, [taken])


def test_a_patch_of_a_built_in_parent_needs_its_grant_offline_too(
    testbed, api, namespace, name, tmp_path
):
    config = {
        "crd": False,
        "statusWriter": "nobody",
        "script": script(patch={"metadata": {"labels": {"seen": "yes"}}}),
    }
    source, kind = plugin("scripted"), ("v1", "ServiceAccount")
    mapping = reconciler(name, *kind, source, namespaces=[namespace], config=config)
    host, parent = testbed.host(mapping), manifest(*kind, "a", namespace)
    api.create(parent)
    message = host.wait_log("reconcile failed", parent=f"{namespace}/a")["cause"]
    assert "may not manage ServiceAccount a" in message
    assert_refused_offline(testbed, tmp_path, mapping, parent, message)


def test_a_later_pass_that_lacks_a_stand_in_fails_no_case(testbed, tmp_path):
    # The second pass finds the child, and so asks for another URL and returns a name with a `_`.
    keys = {
        "reuse": {"WORD": {"name": "a", "pointer": "/data/word", "otherwise": "first"}},
        "reads": [{"http": {"method": "GET", "url": "https://example.com/$WORD"}}],
        "objects": [config_map("a", word="se_cond"), config_map("of-$WORD")],
    }
    parent = manifest("example.com/v1", "Thing", "a", spec={"script": script(**keys)})
    file = tmp_path / "a.yaml"

    def outcome(*words):
        http = [{"url": f"https://example.com/{word}"} for word in words]
        case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parent, "http": http}
        file.write_text(yaml.safe_dump(case))
        testbed.wasmop("test", file, "--update", "--plugin", plugin("scripted"))
        return yaml.safe_load(file.read_text())["expect"]

    names = [dig(each, "metadata", "name") for each in outcome("first")["objects"]]
    assert names == ["a", "of-first"]
    assert "of-se_cond" in outcome("first", "se_cond")["failure"]["message"]


def render(testbed, *objects):
    parent = manifest(
        "example.com/v1", "Thing", "a", spec={"script": script(objects=list(objects))}
    )
    case = {"apiVersion": "wasmop.dev/v1alpha1", "kind": "Case", "parent": parent}
    arguments = "render", "-f", "-", "--plugin", plugin("scripted")
    return testbed.wasmop(*arguments, stdin=json.dumps(case), check=False)


def complaints(rendered):
    return [line for line in rendered.stderr.splitlines() if "scripted call" not in line]


def pod(**spec):
    return manifest("v1", "Pod", "a", spec={"containers": [{"name": "a", "image": "a"}], **spec})


@pytest.mark.parametrize(
    ("child", "unchecked"),
    [
        (manifest("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "a"), "v1beta3"),
        (
            manifest("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", "a"),
            "v1beta1",
        ),
        (pod(workloadRef={"name": "a"}), "spec.workloadRef"),
    ],
)
def test_what_another_kubernetes_may_have_passes_with_a_warning(testbed, child, unchecked):
    rendered = render(testbed, child)
    assert rendered.returncode == 0, rendered.stderr
    assert yaml.safe_load(rendered.stdout).get("spec") == child.get("spec")
    [warning] = complaints(rendered)
    assert unchecked in warning
    assert "is not checked" in warning


@pytest.mark.parametrize(
    ("child", "message"),
    [
        (manifest("flowcontrol.apiserver.k8s.io/v1beta3", "FlowShema", "a"), "not serve"),
        (manifest("app/v1", "Deployment", "a"), "not serve"),
        (manifest("networking.k8s.io/v1", "Service", "a"), "not serve"),
        (manifest("v1", "Svc", "a"), "not serve"),
        (manifest("v1", "ConfigMap", "a", spec={}), ".spec: field not declared"),
        (pod(nodeSelecter={}), ".spec.nodeSelecter: field not declared"),
        (pod(node_name="a"), ".spec.node_name: field not declared"),
    ],
)
def test_a_likely_mistake_is_not_taken_for_another_kubernetes(testbed, child, message):
    rendered = render(testbed, child)
    assert rendered.returncode == 1
    assert message in rendered.stderr


def test_a_child_that_waits_for_a_wave_is_refused_as_if_it_did_not(testbed):
    def behind_a_deployment(child):
        return render(testbed, deployment("a", None), {"manifest": child, "options": {"wave": 1}})

    assert behind_a_deployment(config_map("b")).returncode == 0
    waiting = behind_a_deployment(config_map("My_Config"))
    assert waiting.returncode == 1
    assert complaints(waiting) == complaints(render(testbed, config_map("My_Config")))


def test_a_child_that_changes_on_every_call_gets_a_warning(testbed):
    rendered = render(testbed, config_map("a", word="$RANDOM"))
    assert rendered.returncode == 0
    assert rendered.stderr.count("ConfigMap default/a is written again and again") == 1
    assert complaints(render(testbed, config_map("a", word="fixed"))) == []
