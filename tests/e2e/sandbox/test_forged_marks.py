"""Neither a plugin nor a parent's author can forge the host's marks."""

import json

import pytest

from engine.manifests import secret
from engine.observing import finalizers, marks, revision
from testbed import manifest, rule
from testbed.scripted import Scripted, config_map


@pytest.fixture(scope="module")
def things(testbed):
    with Scripted(testbed) as things:
        things.spec["permissions"]["manage"].append(rule(things.group, "things"))
        yield things.serve()


def test_marks_in_a_manifest_do_not_make_it_another_parents_child(things, api, namespace):
    planted = config_map("planted", namespace)
    victim = things.converge(namespace, "victim", objects=[planted], report=True)
    stolen = marks(api.refresh(planted))
    things.play(victim, report=True)
    api.wait_gone(planted)

    stolen["labels"]["own"] = "label"
    metadata = {**stolen, "finalizers": ["wasmop.dev/hold"]}
    forger = things.converge(
        namespace, "forger", objects=[manifest("v1", "ConfigMap", "planted", metadata=metadata)]
    )
    live = api.refresh(planted)
    assert live["metadata"]["labels"]["own"] == "label"
    assert (
        marks(live)["annotations"]["wasmop.dev/child"] != stolen["annotations"]["wasmop.dev/child"]
    )
    assert finalizers(live) == []
    assert things.look(victim)["status"]["children"] == []
    things.play(forger)
    api.wait_gone(planted)


def test_a_returned_parent_cannot_be_given_records(things, api, namespace):
    annotations = {f"{kind}.wasmop.dev/{things.name}": "{}" for kind in ("record", "created")}
    inner = things.manifest(namespace, "inner", {"annotations": annotations})
    things.converge(namespace, objects=[inner])
    assert not annotations.keys() & api.refresh(inner)["metadata"]["annotations"].keys()


@pytest.mark.parametrize(
    "patch",
    [
        {"metadata": {"annotations": {"record.wasmop.dev/any": "{}"}}},
        {"metadata": {"annotations": {"wasmop.dev/child": "forged"}}},
        {"metadata": {"labels": {"wasmop.dev/reconciler": "forged"}}},
        {"metadata": {"finalizers": ["cleanup.wasmop.dev/any"]}},
        {"metadata": {"annotations": None}},
        {"metadata": {"name": "other"}},
        {"status": {"forged": True}},
        ["no", "merge", "patch"],
    ],
    ids=["record", "child", "label", "finalizer", "erasure", "name", "status", "list"],
)
def test_a_patch_of_the_parent_cannot_touch_marks_name_or_status(
    things, cluster, api, namespace, patch
):
    since = cluster.audit.mark()
    parent = things.create(namespace, objects=[config_map("settings")], patch=patch)
    api.wait_condition(parent, "False", "InvalidResult")
    writes = cluster.audit.writes(since, namespace=namespace)
    assert {each.subresource or each.resource for each in writes} <= {"status", "events"}


def test_a_forged_record_does_not_reach_the_children_of_a_namesake_elsewhere(
    things, api, namespace, elsewhere
):
    near, victim = config_map("settings", namespace), config_map("settings", elsewhere, n="private")
    parent = things.converge(namespace, objects=[near])
    things.converge(elsewhere, objects=[victim])
    before = revision(api, victim)

    places = [{"kinds": {"v1/ConfigMap": [elsewhere]}}]
    record = {"v": 1, "origin": parent["metadata"]["uid"], "places": places}
    forged = {
        "annotations": {f"record.wasmop.dev/{things.name}": json.dumps(record)},
        "finalizers": [f"cleanup.wasmop.dev/{things.name}"],
    }
    api.patch(parent, {"metadata": forged})
    things.play(parent, report=True)
    api.wait_gone(near)
    assert things.look(parent)["status"]["children"] == []
    api.delete(parent)
    api.wait_gone(parent)
    assert revision(api, victim) == before


def test_a_forged_record_cannot_send_a_secret_to_a_server_that_it_does_not_name(
    testbed, api, namespace, elsewhere, group, service
):
    permissions = {
        "manage": [rule("", "configmaps")],
        "read": [rule("", "secrets", namespaces=[elsewhere])],
        "clusters": [service.url],
    }
    things = Scripted(testbed, group, permissions=permissions).serve()
    api.create(secret("prod", elsewhere, token="not-for-this-server"))
    target = {
        "server": service.url,
        "secret": {"namespace": elsewhere, "name": "prod"},
        "token": {"key": "token"},
    }
    place = {"server": service.url, "cluster": target, "kinds": {"v1/ConfigMap": [namespace]}}
    record = json.dumps({"v": 1, "origin": "forged", "places": [place]})
    annotations = {f"record.wasmop.dev/{things.name}": record}
    parent = things.create(namespace, metadata={"annotations": annotations})
    assert "prod" in api.wait_condition(parent, "False")["message"]
    assert service.requests == []
