"""Which parents a Reconciler serves. To leave the selection is not to be deleted."""

import pytest

from engine.observing import finalizers, intact, names
from testbed import rule, unique
from testbed.scripted import Scripted, config_map

SELECTED = {"labels": {"served": "yes"}}


def selecting(testbed, group, **served):
    manage = [rule("", "configmaps", namespaces=["test-*"])]
    things = Scripted(testbed, group, permissions={"manage": manage})
    things.spec["for"] |= {"selector": {"matchLabels": SELECTED["labels"]}, **served}
    return things.serve()


def unselect(things, api, parent, host):
    if host == "down":
        things.host.kill()
    api.patch(parent, {"metadata": {"labels": None}})
    if host == "down":
        things.host.start()


def test_only_parents_in_the_namespaces_and_selector_are_served(testbed, cluster, api, group):
    team = unique("team")
    inside, outside = cluster.namespace(f"{team}-a"), cluster.namespace()
    expression = {"key": "tier", "operator": "NotIn", "values": ["skipped"]}
    selector = {"matchExpressions": [expression]}
    things = selecting(testbed, group, namespaces=[f"{team}-*"], selector=selector)
    objects = [config_map("$NAME")]
    skipped = things.create(inside, "skipped", {"labels": {"tier": "skipped"}}, objects=objects)
    foreign = things.create(outside, "foreign", objects=objects)
    things.look(things.converge(inside, "served", objects=objects))
    assert (things.calls(skipped), things.calls(foreign)) == (0, 0)
    assert (names(api, inside), names(api, outside)) == ({"served"}, set())


@pytest.mark.parametrize("host", ["running", "down"])
def test_an_unselected_parent_is_let_go_with_its_children(
    testbed, api, namespace, elsewhere, group, host
):
    things = selecting(testbed, group)
    children = [config_map("near", namespace), config_map("far", elsewhere)]
    parent = things.converge(namespace, metadata=SELECTED, objects=children)
    assert finalizers(parent)
    unselect(things, api, parent, host)
    api.wait(parent, lambda live: not finalizers(live))
    assert all(intact(api, each) for each in children)

    things.play(parent, objects=children[:1])
    api.patch(parent, {"metadata": SELECTED})
    api.wait_gone(children[1])
    api.wait_condition(parent)


@pytest.mark.parametrize("host", ["running", "down"])
def test_an_unselected_parents_children_are_pruned_if_asked(
    testbed, api, namespace, elsewhere, group, host
):
    things = selecting(testbed, group, pruneUnselected=True)
    children = [config_map("near", namespace), config_map("far", elsewhere)]
    parent = things.converge(namespace, metadata=SELECTED, objects=children)
    unselect(things, api, parent, host)
    api.wait(parent, lambda live: not finalizers(live))
    assert not any(intact(api, each) for each in children)
    assert intact(api, parent)


def test_a_paused_parents_children_are_not_pruned_when_it_is_unselected(
    testbed, api, namespace, group
):
    things, near = selecting(testbed, group, pruneUnselected=True), config_map("near", namespace)
    parent = things.converge(namespace, metadata=SELECTED, objects=[near])
    api.patch(parent, {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    api.wait_condition(parent, "False", "Paused")
    unselect(things, api, parent, "running")
    things.look(things.converge(namespace, "sentinel", SELECTED))
    assert things.host.stop() == 0
    assert intact(api, near)
