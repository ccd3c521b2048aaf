"""The options of a returned object."""

import pytest

from engine.manifests import BLOCKER, claim, crd, deployment, job
from engine.observing import deleting, finalizers, intact, names, uid, wait_data
from testbed import condition, dig, eventually, manifest, rule, unique
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map


def image(live):
    return dig(live, "spec", "template", "spec", "containers", 0, "image")


def test_a_child_can_outlive_its_parent_and_serve_the_next(things, api, namespace):
    left, owned = config_map("left", namespace, n="1"), config_map("owned", namespace)
    parent = things.converge(namespace, objects=[child(left, whenParentDeleted="leave"), owned])
    before = api.refresh(left)["metadata"]
    assert not before.get("ownerReferences")
    api.delete(parent)
    api.wait_gone(parent)
    api.wait_gone(owned)

    things.converge(namespace, objects=[config_map("left", n="2")])
    assert wait_data(api, left, n="2")["metadata"]["uid"] == before["uid"]


@pytest.mark.parametrize("ending", ["whenDropped", "whenParentDeleted"])
def test_namespaces_crds_and_claims_go_only_where_the_plugin_asked(
    testbed, api, namespace, group, ending
):
    manage = [
        rule("", "configmaps", "persistentvolumeclaims"),
        rule("", "namespaces", clusterScoped=True),
        rule("apiextensions.k8s.io", "customresourcedefinitions", clusterScoped=True),
    ]
    things = Scripted(testbed, group, permissions={"manage": manage}).serve()
    precious, expendable = (
        [
            manifest("v1", "Namespace", unique(name)),
            crd(group, name.title()),
            claim(name, namespace),
        ]
        for name in ("precious", "expendable")
    )
    asked = [child(each, **{ending: "delete"}) for each in expendable]
    parent = things.converge(namespace, objects=[*precious, *asked])

    if ending == "whenDropped":
        things.play(parent)
    else:
        api.delete(parent)
    eventually(lambda: not any(intact(api, each) for each in expendable), "the deletions")
    if ending == "whenDropped":
        things.look(parent)
    else:
        api.wait_gone(parent)
    for each in precious:
        assert intact(api, each)
        assert not api.refresh(each)["metadata"].get("ownerReferences")


def test_a_change_of_an_immutable_field_is_named_and_other_children_still_apply(
    things, api, namespace
):
    task, settings = job("task", namespace), config_map("settings", namespace, n="1")
    parent = things.converge(namespace, objects=[task, settings, config_map("dropped")])
    before = uid(api, task)
    things.play(parent, objects=[job("task", namespace, "app:2"), config_map("settings", n="2")])
    message = api.wait_condition(parent, "False", "Refused")["message"]
    assert all(word in message for word in ("task", "spec.template", "recreate"))
    assert len(message) < 1000
    wait_data(api, settings, n="2")
    assert uid(api, task) == before
    assert "dropped" in names(api, namespace)


def test_an_immutable_change_recreates_the_child_once_if_asked(things, cluster, api, namespace):
    task = job("task", namespace)
    parent = things.converge(namespace, objects=[child(task, recreate=True)])
    since = cluster.audit.mark()
    things.play(parent, objects=[child(job("task", namespace, "app:2"), recreate=True)])
    api.wait(task, lambda live: image(live) == "app:2")
    api.wait_condition(parent)
    things.look(parent)
    assert len(cluster.audit.writes(since, namespace=namespace, verb="delete")) == 1


def test_a_child_is_not_recreated_for_a_manifest_that_is_simply_invalid(things, api, namespace):
    app = deployment("app", namespace, replicas=0)
    parent = things.converge(namespace, objects=[child(app, recreate=True)])
    before = uid(api, app)
    things.play(parent, objects=[child(deployment("app", namespace, replicas=-1), recreate=True)])
    assert "spec.replicas" in api.wait_condition(parent, "False", "Refused")["message"]
    assert uid(api, app) == before


def test_quantities_that_the_server_respells_are_no_drift(things, cluster, api, namespace):
    app = deployment("app", namespace, replicas=0)
    resources = {"limits": {"cpu": "1000m", "memory": "1024Mi"}, "requests": {"cpu": 0.5}}
    app["spec"]["template"]["spec"]["containers"][0]["resources"] = resources
    parent = things.converge(namespace, objects=[app])
    since = cluster.audit.mark()
    # A foreign change of the spec moves the generation, so the host has to compare.
    api.patch(app, {"spec": {"revisionHistoryLimit": 3}})
    api.wait(app, lambda live: live["status"]["observedGeneration"] == 2)
    things.look(parent)
    assert cluster.audit.writes(since, namespace=namespace, resource="deployments") == []


def test_the_live_count_stays_when_the_plugin_stops_returning_replicas(things, api, namespace):
    app = deployment("app", namespace, replicas=3)
    parent = things.converge(namespace, objects=[app])
    things.play(parent, objects=[deployment("app", namespace, "app:2")])
    assert api.wait(app, lambda live: image(live) == "app:2")["spec"]["replicas"] == 3

    api.patch(app, {"spec": {"replicas": 2}}, "scale", "autoscaler")
    things.play(parent, objects=[deployment("app", namespace, "app:3")])
    assert api.wait(app, lambda live: image(live) == "app:3")["spec"]["replicas"] == 2


def test_a_held_child_goes_only_after_a_call_has_seen_its_end(testbed, api, namespace, group):
    things = Scripted(testbed, group, permissions={"manage": [CONFIG_MAPS]}).serve()
    held = config_map("held", namespace)
    parent = things.converge(namespace, objects=[child(held, "create", hold=True)], echo=True)
    assert finalizers(api.refresh(held)) == ["wasmop.dev/hold"]
    things.host.stop()
    api.delete(held)
    assert deleting(api.refresh(held))

    things.host.start()
    api.wait_gone(held)
    assert any('"ending":1' in line["message"] for line in things.host.logs())

    things.play(parent, objects=[child(config_map("next"), hold=True)])
    api.wait_condition(parent)
    api.delete(parent)
    api.wait_gone(parent)
    api.wait_gone(config_map("next", namespace))


@pytest.mark.parametrize("propagation", ["background", "foreground", "orphan"])
def test_propagation_decides_the_fate_of_a_pruned_childs_dependents(
    things, api, namespace, propagation
):
    owner = config_map("owner", namespace)
    parent = things.converge(namespace, objects=[child(owner, propagation=propagation)])
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid(api, owner)}
    metadata = {
        "ownerReferences": [{**reference, "blockOwnerDeletion": True}],
        "finalizers": [BLOCKER],
    }
    dependent = api.create(manifest("v1", "ConfigMap", "dependent", namespace, metadata=metadata))

    things.play(parent)
    if propagation == "foreground":
        api.wait(dependent, deleting)
        assert "foregroundDeletion" in finalizers(api.refresh(owner))
        api.patch(dependent, {"metadata": {"finalizers": None}})
    api.wait_gone(owner)
    if propagation == "background":
        api.wait(dependent, deleting)
    if propagation == "orphan":
        assert intact(api, dependent)
        assert not api.refresh(dependent)["metadata"].get("ownerReferences")
    assert condition(things.look(parent))["status"] == "True"
