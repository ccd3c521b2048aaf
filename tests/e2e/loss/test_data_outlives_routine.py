"""Data outlives routine events."""

import pytest

from engine.manifests import claim, deployment
from engine.observing import intact, uid
from loss.holding import ANYWHERE, run_remedy, wait_held
from testbed import eventually, manifest, rule, unique
from testbed.scripted import Scripted, child, config_map


@pytest.fixture(scope="module")
def things(testbed):
    manage = [ANYWHERE, rule("", "persistentvolumeclaims"), rule("apps", "statefulsets")]
    manage.append(rule("", "persistentvolumes", clusterScoped=True))
    with Scripted(testbed, permissions={"manage": manage}) as things:
        yield things.serve()


def test_a_created_secret_and_a_volume_are_left_as_claims_are(things, cluster, api, namespace):
    password = manifest("v1", "Secret", "password", namespace, stringData={"key": "$RANDOM"})
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadOnlyMany"]}
    spec |= {"hostPath": {"path": "/data"}, "storageClassName": "none"}
    volume = manifest("v1", "PersistentVolume", unique("volume"), spec=spec)
    plain = config_map("plain", namespace)
    parent = things.converge(namespace, objects=[child(password, "create"), volume, plain])

    things.play(parent)
    api.wait_gone(plain)
    things.look(parent)
    assert intact(api, password) and intact(api, volume)
    run_remedy(cluster, wait_held(api, parent, "HoldsData"))
    api.wait_gone(password)


def test_recreate_deletes_a_claim_only_if_it_says_that_it_may_be_deleted(things, api, namespace):
    data = claim("data", namespace)
    parent = things.converge(namespace, objects=[child(data, recreate=True)])
    before = uid(api, data)
    data["spec"]["accessModes"] = ["ReadWriteMany"]
    things.look(things.play(parent, objects=[child(data, recreate=True)]))
    assert intact(api, data) and uid(api, data) == before
    assert "PersistentVolumeClaim" in wait_held(api, parent, "HoldsData")

    things.play(parent, objects=[child(data, recreate=True, whenDropped="delete")])
    api.wait(data, lambda live: live["metadata"]["uid"] != before or not intact(api, data))


def test_recreating_a_stateful_set_leaves_the_claims_that_it_owns(things, api, namespace):
    policy = {"whenDeleted": "Delete"}
    database = deployment("db", namespace, kind="StatefulSet", serviceName="a")
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = policy
    parent = things.converge(namespace, objects=[child(database, recreate=True)])
    before = uid(api, database)
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": before}
    data = api.create(claim("data", namespace, metadata={"ownerReferences": [owner]}))

    database["spec"]["serviceName"] = "b"
    things.play(parent, objects=[child(database, recreate=True)])
    api.wait(database, lambda live: live["metadata"]["uid"] != before)
    assert intact(api, data) and "ownerReferences" not in api.refresh(data)["metadata"]


def test_a_fingerprinted_value_outlasts_a_change_of_options(things, api, namespace):
    token = config_map("token", namespace, value="$RANDOM")
    parent = things.converge(namespace, objects=[child(token, fingerprint="1")])
    before = api.refresh(token)["data"]
    things.play(parent, objects=[config_map("first"), child(token, fingerprint="1", wave=1)])
    api.wait(token, lambda live: '"wave":1' in live["metadata"]["annotations"]["wasmop.dev/child"])
    things.look(parent)
    assert api.refresh(token)["data"] == before


def test_a_child_that_two_causes_hold_goes_after_two_approvals(things, cluster, api, namespace):
    data = claim("data", namespace)
    earlier = things.converge(namespace, objects=[data])
    api.delete(earlier)
    api.wait_gone(earlier)
    parent = things.converge(namespace, objects=[config_map("main")])
    for reason in ("EarlierParent", "HoldsData"):
        message = wait_held(api, parent, reason)
        things.look(parent)
        assert intact(api, data)
        run_remedy(cluster, message)
    eventually(lambda: not intact(api, data), "the deletion")
