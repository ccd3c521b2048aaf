"""What cannot be seen is not absent."""

import pytest

from engine.manifests import claim, crd, deployment, fetch, get, secret, version
from engine.observing import intact, uid, wait_data
from loss.holding import ANYWHERE, run_remedy, set_answering, wait_held
from sandbox.service import Service
from testbed import condition, manifest, rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map, script


@pytest.fixture(scope="module")
def things(testbed):
    manage = [ANYWHERE, rule("", "persistentvolumeclaims"), rule("apps", "statefulsets")]
    manage.append(rule("policy", "poddisruptionbudgets"))
    with Scripted(testbed, permissions={"manage": manage, "read": [CONFIG_MAPS]}) as things:
        yield things.serve()


@pytest.mark.parametrize("mode", ["keep", "release"])
def test_a_child_named_in_a_retired_version_is_still_that_child(things, api, namespace, mode):
    budget = manifest("policy/v1", "PodDisruptionBudget", "a", namespace, spec={"minAvailable": 1})
    parent = things.create(namespace, objects=[budget])
    before = api.wait(budget)["metadata"]["uid"]
    things.play(parent, objects=[child({**budget, "apiVersion": "policy/v1beta1"}, mode)])
    things.look(parent)
    things.look(parent)
    assert intact(api, budget) and uid(api, budget) == before
    assert ("labels" in api.refresh(budget)["metadata"]) == (mode == "keep")


def test_a_kept_child_outlives_its_version_and_a_restart(testbed, api, namespace, group):
    definition = api.create(crd(group, "Widget", version("v1"), version("v2", storage=False)))
    things = Scripted(testbed, group, permissions={"manage": [rule(group, "widgets")]}).serve()
    widget = manifest(f"{group}/v2", "Widget", "a", namespace)
    parent = things.converge(namespace, objects=[widget])
    things.look(things.play(parent, objects=[child(widget, "keep")]))
    things.host.stop()
    api.patch(definition, [{"op": "replace", "path": "/spec/versions/1/served", "value": False}])
    things.host.start()
    things.look(parent)
    things.look(parent)
    assert intact(api, {**widget, "apiVersion": f"{group}/v1"})


def test_nothing_is_pruned_for_an_api_that_does_not_answer(testbed):
    cluster, group = testbed.new_cluster(), "optional.example.com"
    api, namespace = cluster.api, cluster.namespace()
    api.create(crd(group, "Widget"))
    api.create(manifest(f"{group}/v1", "Widget", "a", namespace))
    things = Scripted(testbed, cluster=cluster).serve()
    optional = config_map("optional", namespace)
    objects = [config_map("main"), {**child(optional), "onlyIfRead": f"{group}/v1/Widget"}]
    parent = things.converge(namespace, objects=objects, reads=[{"discover": {}}], quietReads=True)
    assert intact(api, optional)

    set_answering(api, group, False)
    things.host.restart()
    things.look(parent)
    things.look(parent)
    assert intact(api, optional)
    message = wait_held(api, parent, "Unseen")
    assert "ConfigMap" in message and "optional" in message and f"{group}/v1" in message

    widget = manifest(f"{group}/v1", "Widget", "a", namespace)
    reads = [{"discover": {"options": {"partial": True}}}, get(widget)]
    kinds, read = things.read(namespace, *reads)
    assert f"{group}/v1/" in kinds["ok"] and read["error"]["kind"] == "unavailable"

    # A plugin that does not look at discovery has no such doubt.
    plain = things.converge(namespace, "plain", objects=[config_map("dropped")])
    things.play(plain)
    api.wait_gone(config_map("dropped", namespace))

    run_remedy(cluster, message)
    api.wait_gone(optional)
    api.wait(parent, lambda live: not condition(live, "DeletionHeld"))


def test_nothing_is_pruned_after_a_read_that_failed(things, api, namespace, elsewhere):
    kept = config_map("kept", namespace)
    parent = things.converge(namespace, objects=[config_map("main"), kept])
    things.play(parent, objects=[config_map("main")], reads=[get(config_map("a", elsewhere))])
    assert "may not read" in wait_held(api, parent, "Unseen")
    assert intact(api, kept)
    things.play(parent, objects=[config_map("main")])
    api.wait_gone(kept)


@pytest.mark.parametrize(
    "how",
    [{"requeueMillis": 60_000}, {"health": {"state": "progressing", "message": "not yet"}}],
    ids=["a requeue", "a verdict"],
)
def test_no_objects_with_a_reason_to_come_back_means_wait(things, api, namespace, how):
    password = manifest("v1", "Secret", "password", namespace, stringData={"key": "$RANDOM"})
    database = deployment("db", namespace, kind="StatefulSet")
    objects = [child(password, "create"), database, claim("data", namespace)]
    parent = things.converge(namespace, objects=objects)
    before = [uid(api, password), uid(api, database)]

    things.look(things.play(parent, **how))
    things.look(parent)
    assert intact(api, database)
    assert "StatefulSet" in wait_held(api, parent, "PluginWaits")
    api.wait_condition(things.play(parent, objects=objects))
    assert [uid(api, password), uid(api, database)] == before

    things.play(parent)
    api.wait_gone(database)


@pytest.mark.parametrize("host", ["running", "down"])
def test_replacing_a_parent_still_prunes_its_far_child(things, api, namespace, elsewhere, host):
    far = config_map("far", elsewhere)
    parent = things.converge(namespace, objects=[far])
    if host == "down":
        things.host.stop()
    fresh = things.manifest(namespace, objects=[config_map("near", n="1")])
    fresh["metadata"]["resourceVersion"] = api.refresh(parent)["metadata"]["resourceVersion"]
    api.request("PUT", api.path(things.api_version, things.kind, "a", namespace), fresh)
    if host == "down":
        things.host.start()
    wait_data(api, config_map("near", namespace), n="1")
    api.wait_gone(far)


def test_children_that_a_withdrawn_grant_puts_out_of_reach_are_named(
    testbed, api, namespace, elsewhere, group
):
    near, far = manifest("v1", "Secret", "near", namespace), config_map("far", elsewhere)
    config = {"script": script([near, far])}
    things = Scripted(testbed, group, config=config, permissions={"manage": [ANYWHERE]}).serve()
    parent = api.create(manifest(things.api_version, things.kind, "a", namespace, spec={}))
    api.wait_condition(parent)

    things.spec |= {"permissions": {"manage": [CONFIG_MAPS]}, "config": {"script": script()}}
    things.host.configure(things.reconciler)
    message = wait_held(api, parent, "OutOfReach")
    assert f"Secret {namespace}/near" in message and f"ConfigMap {elsewhere}/far" in message

    things.spec["permissions"] = {"manage": [ANYWHERE]}
    things.host.configure(things.reconciler)
    for each in (near, far):
        api.wait_gone(each)


def test_children_on_another_cluster_get_no_command_that_would_run_on_this_one(
    testbed, api, group, namespace, elsewhere
):
    testbed.remote.namespace(elsewhere)
    kubeconfig = testbed.remote.operator.kubeconfig.read_text()
    api.create(secret("remote", namespace, kubeconfig=kubeconfig))
    remote = {"secret": {"name": "remote"}, "kubeconfig": {"key": "kubeconfig"}}
    grants = {"read": [rule("", "secrets")], "clusters": ["https://127.0.0.1:*"]}
    config = {"script": script([child(config_map("far", elsewhere), cluster=remote)])}
    permissions = grants | {"manage": [ANYWHERE]}
    things = Scripted(testbed, group, config=config, permissions=permissions).serve()
    parent = api.create(manifest(things.api_version, things.kind, "a", namespace, spec={}))
    api.wait_condition(parent)

    things.spec["permissions"] = grants | {"manage": [CONFIG_MAPS]}
    things.spec["config"] = {"script": script()}
    things.host.configure(things.reconciler)
    message = wait_held(api, parent, "OutOfReach")
    assert "far on https://127.0.0.1" in message and "kubectl" not in message


def test_an_http_outage_prunes_nothing_and_drops_no_key(testbed, api, group, namespace):
    grants = {"manage": [ANYWHERE], "http": ["http://127.0.0.1:*/*"]}
    things = Scripted(testbed, group, permissions=grants).serve()
    listed, both = config_map("listed", namespace), secret("s", namespace, a="1", b="2")
    with Service() as service:
        reads = [fetch(f"{service.url}/")]
        parent = things.converge(namespace, reads=reads, objects=[listed, both])
        # The service would go on answering on an open connection.
        things.host.stop()
    things.play(parent, reads=reads, objects=[secret("s", namespace, a="1")])
    things.host.start()
    message = wait_held(api, parent, "Unseen")
    assert all(word in message for word in ("listed", "fields of Secret", "HTTP request"))
    assert intact(api, listed) and api.refresh(both)["data"] == both["data"]
