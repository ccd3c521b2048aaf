"""Finalizing, and every way in which a parent can go."""

import math

import pytest

from engine.manifests import BLOCKER, fetch, get
from engine.observing import deleting, finalizers, intact, names
from testbed import eventually, manifest, plugin, rule
from testbed.scripted import Scripted, child, config_map, script

ANYWHERE = rule("", "configmaps", namespaces=["test-*"])


@pytest.fixture(scope="module")
def finalizing(testbed):
    permissions = {"manage": [ANYWHERE, rule("batch", "jobs")]}
    with Scripted(testbed, config={"finalizes": True}, permissions=permissions) as things:
        yield things.serve()


def test_the_last_step_of_finalize_is_carried_out(finalizing, api, namespace):
    saved = config_map("saved", namespace, n="1")
    last = script([child(saved, "release")])
    parent = finalizing.converge(namespace, objects=[saved, config_map("other")], finalize=last)
    api.delete(parent)
    api.wait_gone(parent)
    api.wait_gone(config_map("other", namespace))
    assert intact(api, saved)


@pytest.mark.parametrize("near", [1, 0], ids=["near and far", "only far"])
def test_orphans_stay(things, api, namespace, elsewhere, near):
    children = [*[config_map("near", namespace)] * near, config_map("far", elsewhere)]
    parent = things.converge(namespace, objects=children)
    api.delete(parent, "Orphan")
    api.wait_gone(parent)
    things.converge(namespace, "sentinel")
    for each in children:
        assert intact(api, each)
        assert not api.refresh(each)["metadata"].get("ownerReferences")


def test_orphans_stay_when_the_host_was_down(testbed, api, namespace, elsewhere, group):
    things = Scripted(testbed, group, permissions={"manage": [ANYWHERE]}).serve()
    children = [config_map("near", namespace), config_map("far", elsewhere)]
    parent = things.converge(namespace, objects=children)
    things.host.stop()
    api.delete(parent, "Orphan")
    # The garbage collector takes its own finalizer off, which was the only sign of the choice.
    api.wait(parent, lambda live: "orphan" not in finalizers(live))
    things.host.start()
    api.wait_gone(parent)
    assert [intact(api, each) for each in children] == [True, True]


def test_foreground_deletion_recreates_nothing(things, cluster, api, namespace, elsewhere):
    children = [config_map("near", namespace), child(config_map("far", elsewhere), wave=1)]
    parent = things.converge(namespace, objects=children)
    since = cluster.audit.mark()
    api.delete(parent, "Foreground")
    api.wait_gone(parent)
    assert names(api, elsewhere) == set()
    api.wait_gone(children[0])
    assert cluster.audit.writes(since, resource="configmaps", code=201) == []


def test_a_deleted_namespace_ends_and_takes_far_children_along(
    finalizing, api, namespace, elsewhere
):
    objects = [child(config_map("near"), hold=True), config_map("far", elsewhere)]
    finalizing.converge(namespace, objects=objects)
    home = manifest("v1", "Namespace", namespace)
    api.delete(home)
    api.wait_gone(home)
    assert names(api, elsewhere) == set()


def test_a_parent_deleted_during_its_first_call_is_not_brought_back(
    testbed, cluster, api, namespace, elsewhere, group, service
):
    proxy = testbed.proxy()
    permissions = {"manage": [ANYWHERE], "http": [f"{service.url}/*"]}
    things = Scripted(testbed, group, permissions=permissions).serve(access=proxy.access)
    held = [fetch(f"{service.url}/held/a")]
    parent = things.create(namespace, reads=held, objects=[config_map("far", elsewhere)])
    service.wait_held()
    proxy.delay_watches(math.inf, "things")
    api.delete(parent)
    since = cluster.audit.mark()
    service.release()
    eventually(lambda: cluster.audit.writes(since, namespace=namespace), "the finalizer's write")

    proxy.restore()
    things.converge(namespace, "sentinel")
    assert names(api, namespace, "Thing", things.api_version) == {"sentinel"}
    assert names(api, elsewhere) == set()


def test_a_call_for_a_deleted_parent_does_not_reach_its_namesake(things, api, namespace, service):
    held = [fetch(f"{service.url}/held/a")]
    old = things.create(namespace, reads=held, objects=[config_map("old")], status={"old": True})
    service.wait_held()
    api.delete(old)
    new = things.create(namespace, objects=[config_map("new")])
    service.release()
    api.wait_condition(new)
    assert "old" not in things.look(new)["status"]
    eventually(lambda: names(api, namespace) == {"new"}, "only the new parent's child")


def test_a_namesake_does_not_inherit_the_backoff(things, api, namespace):
    old = things.create(namespace, fail={"message": "again"})
    # Enough failures for the longest pause, which is longer than a wait here.
    for _ in range(12):
        things.look(old)
    api.delete(old)
    since = things.host.mark()
    new = things.create(namespace, fail={"message": "anew"})
    eventually(lambda: things.calls(new, since) >= 3, "quick retries")
    api.delete(new)


@pytest.mark.parametrize("finalizes", [True, False], ids=["cached plugin", "no plugin"])
def test_clean_up_needs_neither_the_registry_nor_what_was_read(
    testbed, api, namespace, elsewhere, group, tmp_path, finalizes
):
    registry = testbed.new_registry()
    things = Scripted(
        testbed,
        group,
        source=registry.push(plugin("scripted")),
        config={"finalizes": finalizes},
        permissions={"manage": [ANYWHERE], "read": [ANYWHERE]},
    ).serve()
    settings, far = api.create(config_map("settings", namespace)), config_map("far", elsewhere)
    parent = things.converge(namespace, reads=[get(settings)], objects=[far])
    things.host.stop()
    registry.close()
    api.delete(settings)
    api.delete(parent)
    assert deleting(api.refresh(parent))

    things.serve(cache=None if finalizes else tmp_path, wait=False)
    api.wait_gone(parent)
    assert not intact(api, far)


def test_a_namesake_made_at_once_gets_its_own_created_child(things, api, namespace):
    password = config_map("password", namespace, value="$RANDOM")
    parent = things.converge(namespace, objects=[child(password, "create")])
    old = api.patch(password, {"metadata": {"finalizers": [BLOCKER]}})
    api.delete(parent)
    parent = things.create(namespace, objects=[child(password, "create")], report=True)
    api.wait(password, deleting)
    assert things.look(parent)["status"]["children"] == []

    api.patch(password, {"metadata": {"finalizers": None}})
    api.wait_condition(parent)
    assert api.refresh(password)["data"] != old["data"]


def test_a_kept_child_regains_its_owner_so_that_deletion_is_not_taken_for_orphaning(
    things, api, namespace, elsewhere
):
    near, far = config_map("near", namespace), config_map("far", elsewhere)
    parent = things.converge(namespace, objects=[near, far])
    things.look(things.play(parent, objects=[child(near, "keep"), far]))
    api.patch(near, {"metadata": {"ownerReferences": None}})
    api.wait(near, lambda live: live["metadata"].get("ownerReferences"))
    api.delete(parent)
    for each in (parent, near, far):
        api.wait_gone(each)
