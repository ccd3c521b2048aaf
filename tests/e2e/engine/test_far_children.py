"""Children that no owner reference can reach, and the records that stand in for one."""

import pytest

from engine.observing import finalizers, intact, names, wait_data
from testbed import manifest, rule, unique
from testbed.cluster import RBAC
from testbed.scripted import Scripted, child, config_map

CLUSTER_ROLES = rule(RBAC, "clusterroles", clusterScoped=True)
ANYWHERE = rule("", "configmaps", namespaces=["test-*"])


def cluster_role():
    return manifest(f"{RBAC}/v1", "ClusterRole", unique("role"))


def test_a_child_in_another_namespace_is_repaired_moved_and_cleaned_up(
    things, cluster, api, namespace, elsewhere
):
    far = config_map("far", elsewhere, n="1")
    parent = things.converge(namespace, objects=[far])
    assert not api.refresh(far)["metadata"].get("ownerReferences")
    api.patch(far, {"data": {"n": "edited"}})
    wait_data(api, far, n="1")

    moved = config_map("far", cluster.namespace(), n="1")
    things.play(parent, objects=[moved])
    api.wait_gone(far)
    assert intact(api, moved)
    api.delete(parent)
    api.wait_gone(parent)
    assert not intact(api, moved)


def test_the_record_comes_before_the_first_child_and_has_no_entry_per_child(
    things, cluster, namespace, elsewhere
):
    since = cluster.audit.mark()
    parent = things.converge(namespace, objects=[config_map(f"c{n}", elsewhere) for n in range(50)])
    writes = [
        each for each in cluster.audit.writes(since) if each.namespace in (namespace, elsewhere)
    ]
    order = [each.subresource or each.resource for each in writes]
    assert order == ["controllerrevisions", "things", *["configmaps"] * 50, "status"]
    assert len(parent["metadata"]["annotations"][f"record.wasmop.dev/{things.name}"]) < 300


def test_clean_up_goes_in_reverse_wave_order_across_scopes_after_a_crash(
    testbed, cluster, api, namespace, elsewhere, group
):
    things = Scripted(testbed, group, permissions={"manage": [ANYWHERE, CLUSTER_ROLES]}).serve()
    children = [config_map("first", namespace), cluster_role(), config_map("last", elsewhere)]
    objects = [child(each, wave=wave) for wave, each in enumerate(children)]
    parent = things.converge(namespace, objects=objects)
    things.host.kill()
    api.delete(parent)
    since = cluster.audit.mark()
    things.host.start()
    api.wait_gone(parent)
    api.wait_gone(children[0])
    deleted = [each.name for each in cluster.audit.writes(since, verb="delete")]
    # The garbage collector may be left the lowest wave.
    assert deleted[:2] == ["last", children[1]["metadata"]["name"]]


def test_a_cluster_scoped_parent_owns_children_in_any_scope(testbed, api, namespace, group):
    permissions = {"manage": [ANYWHERE, CLUSTER_ROLES]}
    things = Scripted(testbed, group, config={"scope": "Cluster"}, permissions=permissions).serve()
    children = [cluster_role(), config_map("settings", namespace, n="1")]
    parent = things.converge(None, objects=[*children, config_map("dropped", namespace)])
    for each in children:
        [owner] = api.refresh(each)["metadata"]["ownerReferences"]
        assert owner["uid"] == parent["metadata"]["uid"]

    things.play(parent, objects=[*children, config_map("homeless")])
    assert "namespace" in api.wait_condition(parent, "False", "InvalidResult")["message"]
    things.play(parent, objects=children)
    api.wait_gone(config_map("dropped", namespace))
    api.delete(parent)
    for each in children:
        api.wait_gone(each)


@pytest.mark.parametrize("case", ["named grant", "wildcard grant", "other namespace"])
def test_a_child_made_just_before_a_crash_is_pruned_when_its_kind_is_dropped(
    testbed, api, namespace, elsewhere, group, case
):
    grant = rule("*", "*") if case == "wildcard grant" else rule("", "configmaps", "secrets")
    things = Scripted(
        testbed, group, permissions={"manage": [{**grant, "namespaces": [elsewhere]}]}
    )
    things.serve()
    place = elsewhere if case == "other namespace" else namespace
    # The kill lands among these writes, before the pass can note anything at its end.
    secrets = [manifest("v1", "Secret", f"s{n}", place) for n in range(40)]
    parent = things.create(namespace, objects=secrets)
    api.wait(secrets[0])
    things.host.kill()

    things.play(parent, objects=[config_map("instead")])
    things.host.start()
    api.wait_condition(parent)
    things.look(parent)
    assert names(api, place, "Secret") == set()


@pytest.mark.parametrize("record", ["{broken", '{"v": 99, "places": 1}'], ids=["broken", "newer"])
def test_an_unreadable_record_deletes_nothing_and_is_reported(
    things, api, namespace, elsewhere, record
):
    far = config_map("far", elsewhere)
    parent = things.converge(namespace, objects=[far])
    key = f"record.wasmop.dev/{things.name}"
    api.patch(parent, {"metadata": {"annotations": {key: record}}})
    assert key in api.wait_condition(parent, "False")["message"]
    assert intact(api, far)

    api.patch(parent, {"metadata": {"annotations": {key: None}}})
    api.wait_condition(parent)
    assert finalizers(api.refresh(parent))
    api.delete(parent)
    api.wait_gone(far)
