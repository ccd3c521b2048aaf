"""Kinds come and go, and parts of discovery fail."""

import pytest

from engine.manifests import crd, version
from engine.observing import intact, names, uid
from testbed import condition, manifest, rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map


@pytest.fixture
def things(testbed, group):
    definitions = rule("apiextensions.k8s.io", "customresourcedefinitions", clusterScoped=True)
    manage = [CONFIG_MAPS, rule(group, "widgets"), definitions]
    return Scripted(testbed, group, permissions={"manage": manage})


@pytest.fixture
def widget(group, namespace):
    return manifest(f"{group}/v1", "Widget", "w", namespace, spec={"size": 1})


@pytest.fixture
def broken_api(api, namespace, group):
    """An aggregated API whose Service does not exist."""
    spec = {
        "group": f"broken.{group}",
        "version": "v1",
        "service": {"namespace": namespace, "name": "absent"},
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    name = f"v1.broken.{group}"
    broken = api.create(manifest("apiregistration.k8s.io/v1", "APIService", name, spec=spec))
    api.wait_condition(broken, "False", type="Available")
    yield
    api.delete(broken)


def test_a_child_waits_for_its_crd(things, api, namespace, group, widget):
    parent = things.serve().create(namespace, objects=[widget])
    assert "Widget" in api.wait_condition(parent, "False")["message"]
    api.create(crd(group, "Widget"))
    api.wait_condition(parent)
    assert intact(api, widget)


def test_a_result_may_bring_a_crd_and_an_object_of_it(things, api, namespace, group, widget):
    things.serve().converge(namespace, objects=[widget, crd(group, "Widget")])
    assert intact(api, widget)


def test_deletion_ends_after_a_childs_crd_is_removed(things, api, namespace, group, widget):
    definition = api.create(crd(group, "Widget"))
    objects = [config_map("settings"), child(widget, wave=1)]
    parent = things.serve().converge(namespace, objects=objects)
    api.delete(definition)
    api.wait_gone(definition)
    api.wait_condition(parent, "False")
    api.delete(parent)
    api.wait_gone(parent)
    api.wait_gone(config_map("settings", namespace))


def test_a_child_that_moves_to_another_version_is_not_pruned(things, api, namespace, group, widget):
    api.create(crd(group, "Widget", version("v1"), version("v2", storage=False)))
    parent = things.serve().converge(namespace, objects=[widget])
    before = uid(api, widget)
    things.play(parent, objects=[{**widget, "apiVersion": f"{group}/v2", "spec": {"size": 2}}])
    api.wait(widget, lambda live: live["spec"] == {"size": 2})
    assert condition(things.look(parent))["status"] == "True"
    assert uid(api, widget) == before


@pytest.mark.usefixtures("broken_api")
def test_other_groups_work_while_an_aggregated_api_is_down(things, api, namespace, group, widget):
    api.create(crd(group, "Widget"))
    objects = [config_map("settings"), child(widget, wave=1)]
    parent = things.serve().converge(namespace, objects=objects, reads=[{"discover": {}}])
    assert f"{group}/v1/Widget" in parent["status"]["reads"][0]["ok"]
    api.delete(parent)
    api.wait_gone(parent)
    assert names(api, namespace, "Widget", f"{group}/v1") == set()


def test_a_reconciler_waits_for_its_own_kind(testbed, api, namespace, group):
    things = Scripted(testbed, group, config={"crd": False}).serve(wait=False)
    refusal = things.host.wait_log("reconciler not ready", reason="KindNotServed")
    assert "Thing" in refusal["cause"]
    api.create(crd(group, "Thing"))
    things.converge(namespace)


def test_a_plugins_crd_that_is_deleted_is_installed_again(things, api, namespace):
    before = uid(api, things.serve().crd)
    api.delete(things.crd)
    api.wait(things.crd, lambda live: live["metadata"]["uid"] != before)
    api.wait_condition(things.crd, type="Established")
    api.forget_kinds()
    things.converge(namespace)
