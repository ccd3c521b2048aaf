"""A deletion does what was asked."""

import pytest

from engine.manifests import BLOCKER
from engine.observing import deleting, finalizers, intact, names, wait_event, wait_value
from loss.holding import ANYWHERE, run_remedy, wait_held
from testbed import condition, eventually, rule
from testbed.fleet import Fleet
from testbed.scripted import Scripted, child, config_map, script

GRANTS = {"manage": [ANYWHERE]}


@pytest.fixture(scope="module")
def things(testbed):
    config = {"options": {"userFinalizers": ["example.com/cascade"]}}
    with Scripted(testbed, config=config, permissions=GRANTS) as things:
        yield things.serve()


@pytest.mark.parametrize("cascade", ["Foreground", "Background"])
def test_children_stay_until_the_plugin_has_finalized(things, api, namespace, cascade):
    data, pending = config_map("data", namespace), {"done": False, "status": {"busy": True}}
    asking = {"finalizers": ["example.com/cascade"]}
    parent = things.converge(namespace, metadata=asking, objects=[data], finalize=pending)
    api.delete(parent, cascade)
    api.wait(parent, lambda live: "foregroundDeletion" not in finalizers(live))
    wait_value(api, parent, "status", "busy", equals=True)
    assert intact(api, data)
    things.play(parent)
    api.wait_gone(parent)
    api.wait_gone(data)


def test_waves_go_in_order_under_foreground_deletion(things, api, namespace):
    first, last = config_map("first", namespace), config_map("last", namespace)
    # The second wave comes later, so the first child has to give up its owner reference.
    parent = things.converge(namespace, objects=[first])
    api.wait_condition(things.play(parent, objects=[first, child(last, wave=1)]))
    api.patch(last, {"metadata": {"finalizers": [BLOCKER]}})
    api.delete(parent, "Foreground")
    api.wait(last, deleting)
    api.wait(
        parent, lambda live: "foregroundDeletion" not in finalizers(live) or not intact(api, first)
    )
    assert intact(api, first)
    api.patch(last, {"metadata": {"finalizers": None}})
    api.wait_gone(parent)
    api.wait_gone(first)


@pytest.mark.parametrize("cascade", ["Orphan", "Background", "Foreground"])
def test_the_cascade_is_known_although_the_host_was_down(
    things, api, namespace, elsewhere, cascade
):
    far = config_map("far", elsewhere)
    parent = things.converge(namespace, objects=[far])
    things.host.stop()
    api.delete(parent, cascade)
    api.wait(parent, lambda live: len(finalizers(live)) == 1)
    things.host.start()
    api.wait_gone(parent)
    assert intact(api, far) == (cascade == "Orphan")
    eventually(lambda: not names(api, namespace, "ControllerRevision", "apps/v1"), "no witness")


def test_a_plugin_that_finalizes_cannot_delete_orphans(things, api, namespace):
    data = config_map("data", namespace)
    asking, farewell = {"finalizers": ["example.com/cascade"]}, script([child(data, "delete")])
    parent = things.converge(namespace, metadata=asking, objects=[data], finalize=farewell)
    api.delete(parent, "Orphan")
    api.wait_gone(parent)
    assert intact(api, data)


def test_with_no_sign_of_the_cascade_the_deletion_waits_for_approval(
    testbed, cluster, api, namespace, elsewhere, group
):
    things = Scripted(testbed, group, permissions=GRANTS)
    account = cluster.account(namespace)
    groups = ["", group, "apiextensions.k8s.io", "coordination.k8s.io"]
    cluster.grant(account, [{**rule("", "*", verbs=["*"]), "apiGroups": groups}])
    far = config_map("far", elsewhere)
    parent = things.serve(access=account).converge(namespace, objects=[far])
    things.host.stop()
    api.delete(parent)
    things.host.start()
    message = wait_held(api, parent, "CascadeUnknown")
    assert intact(api, far)
    run_remedy(cluster, message)
    api.wait_gone(parent)
    assert not intact(api, far)


@pytest.mark.parametrize("place", ["near", "far"])
def test_a_namesake_takes_the_orphans_that_it_returns_and_leaves_the_rest(
    things, api, namespace, elsewhere, place
):
    home = namespace if place == "near" else elsewhere
    taken, left = config_map("taken", home), config_map("left", home)
    parent = things.converge(namespace, objects=[taken, left])
    api.delete(parent, "Orphan")
    api.wait_gone(parent)

    parent = things.converge(namespace, objects=[taken])
    things.look(parent)
    assert intact(api, left)
    assert "left" in wait_held(api, parent, "EarlierParent")
    api.delete(parent)
    api.wait_gone(taken)
    api.wait_gone(parent)
    assert intact(api, left)


def test_a_namesake_does_not_delete_an_orphan_by_name_either(things, api, namespace):
    left = config_map("left", namespace)
    parent = things.converge(namespace, objects=[left])
    api.delete(parent, "Orphan")
    api.wait_gone(parent)
    parent = things.create(namespace, objects=[child(left, "delete")])
    wait_held(api, parent, "EarlierParent")
    assert intact(api, left)


def test_a_parent_is_released_from_its_plugins_former_finalizer(testbed, api, namespace, group):
    config = {"finalizes": True, "options": {"finalizer": "example.com/old"}}
    things = Scripted(testbed, group, config=config).serve()
    parent = things.converge(namespace, metadata={"finalizers": [BLOCKER]})
    config["options"]["finalizer"] = "example.com/new"
    things.host.configure(things.reconciler)
    api.wait(parent, lambda live: "example.com/new" in finalizers(live))
    api.delete(parent)
    api.wait(parent, lambda live: finalizers(live) == [BLOCKER])


def test_a_parent_that_stops_matching_keeps_its_plugins_finalizer_and_says_so(
    testbed, api, namespace, group
):
    things = Scripted(testbed, group, config={"finalizes": True})
    things.spec["for"]["selector"] = {"matchLabels": {"served": "yes"}}
    data = config_map("data", namespace)
    parent = things.serve().converge(
        namespace, metadata={"labels": {"served": "yes"}}, objects=[data]
    )
    api.patch(parent, {"metadata": {"labels": None}})
    ours = f"finalize.wasmop.dev/{things.name}"
    api.wait(parent, lambda live: len(finalizers(live)) < 2)
    assert finalizers(api.refresh(parent)) == [ours]
    assert ours in wait_event(api, parent, reason="NotSelected")["message"]
    api.wait(parent, lambda live: condition(live)["reason"] == "NotSelected")
    # With the host gone, the garbage collector is to clean up.
    assert api.refresh(data)["metadata"]["ownerReferences"]


def test_children_go_with_a_parent_whose_reconciler_is_removed_meanwhile(
    testbed, api, group, name, namespace
):
    fleet = Fleet(testbed, group, name, namespace)
    fleet.replica()
    fleet.apply()
    last, slow = config_map("last", namespace), config_map("slow", namespace)
    parent = fleet.things.converge(namespace, objects=[last, child(slow, wave=1)])
    api.wait(fleet.reconciler, finalizers)
    api.patch(slow, {"metadata": {"finalizers": [BLOCKER]}})
    api.delete(parent)
    api.wait(slow, deleting)
    api.delete(fleet.reconciler)
    api.wait_gone(parent)
    api.wait_gone(last)


def test_a_witness_that_somebody_deletes_is_made_again(testbed, cluster, api, group, namespace):
    things = Scripted(testbed, group).serve()
    first, second = config_map("first", namespace), config_map("second", namespace)
    parent = things.converge(namespace, objects=[first, child(second, wave=1)])
    cluster.kubectl("delete", "controllerrevisions", "--all", "--namespace", namespace)
    things.host.restart()
    eventually(lambda: names(api, namespace, "ControllerRevision", "apps/v1"), "the witness")

    things.host.stop()
    api.delete(parent, "Orphan")
    api.wait(parent, lambda live: "orphan" not in finalizers(live))
    things.host.start()
    api.wait_gone(parent)
    assert intact(api, first) and intact(api, second)
