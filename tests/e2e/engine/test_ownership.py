"""The host never steals, loses or fights over an object."""

import json
import time

import pytest

from engine.manifests import deployment, secret
from engine.observing import finalizers, intact, marks, names, revision, uid, wait_data
from testbed import condition, eventually, manifest, rule
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map


def test_an_object_that_is_nobodys_is_reported_and_untouched(things, api, namespace):
    theirs = api.create(config_map("taken", namespace, theirs="1"))
    ours = config_map("ours", namespace)
    parent = things.create(namespace, objects=[config_map("taken", ours="1"), ours])
    message = api.wait_condition(parent, "False", "Refused")["message"]
    assert "taken" in message
    assert "adopt" in message

    api.delete(parent)
    api.wait_gone(ours)
    assert revision(api, theirs) == theirs["metadata"]["resourceVersion"]


def test_a_name_is_taken_once_the_object_in_the_way_is_gone(things, api, namespace):
    theirs = api.create(config_map("taken", namespace, theirs="1"))
    parent = things.create(namespace, objects=[config_map("taken", ours="1")])
    api.wait_condition(parent, "False", "Refused")
    api.delete(theirs)
    wait_data(api, theirs, ours="1")
    api.wait_condition(parent)


def test_adoption_takes_an_object_in_place_and_drops_its_makers_fields(things, api, namespace):
    old = deployment("app", namespace, replicas=2)
    old["spec"]["template"]["spec"]["containers"][0]["name"] = "old-name"
    before = api.create(old)["metadata"]["uid"]
    parent = things.converge(namespace, objects=[child(deployment("app", namespace), adopt=True)])
    live = api.refresh(old)
    assert (live["metadata"]["uid"], live["spec"]["replicas"]) == (before, 2)
    assert [each["name"] for each in live["spec"]["template"]["spec"]["containers"]] == ["main"]

    things.play(parent)
    api.wait_gone(old)


def test_adoption_leaves_what_another_controller_owns(things, api, namespace):
    boss = api.create(secret("boss", namespace))
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "boss", "controller": True}
    metadata = {"ownerReferences": [{**owner, "uid": boss["metadata"]["uid"]}]}
    theirs = api.create(manifest("v1", "ConfigMap", "taken", namespace, metadata=metadata))
    parent = things.create(namespace, objects=[child(config_map("taken", n="1"), adopt=True)])
    assert "boss" in api.wait_condition(parent, "False", "Refused")["message"]
    assert revision(api, theirs) == theirs["metadata"]["resourceVersion"]


@pytest.mark.parametrize("adopt", [False, True])
def test_another_parents_child_is_untouched_also_when_the_loser_is_deleted(
    things, api, namespace, adopt
):
    shared, own = config_map("shared", namespace, by="$NAME"), config_map("own", namespace)
    things.converge(namespace, "winner", objects=[shared])
    before = revision(api, shared)
    loser = things.create(namespace, "loser", objects=[child(shared, adopt=adopt), own])
    message = api.wait_condition(loser, "False", "Refused")["message"]
    assert "shared" in message
    assert "winner" in message

    api.delete(loser)
    api.wait_gone(loser)
    api.wait_gone(own)
    assert revision(api, shared) == before


def test_a_child_that_loses_its_annotations_does_not_go_to_a_waiting_rival(things, api, namespace):
    shared = config_map("shared", namespace, by="$NAME")
    owner = things.converge(namespace, "owner", objects=[shared])
    rival = things.create(namespace, "rival", objects=[shared])
    api.wait_condition(rival, "False", "Refused")
    api.patch(owner, {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    api.wait_condition(owner, "False", "Paused")

    since = things.host.mark()
    api.patch(shared, {"metadata": {"annotations": None}})
    eventually(lambda: things.calls(rival, since), "the rival to notice")
    assert condition(things.look(rival))["reason"] == "Refused"
    api.patch(owner, {"metadata": {"annotations": {"wasmop.dev/paused": None}}})
    api.wait_condition(owner)
    assert api.refresh(shared)["data"] == {"by": "owner"}


def test_of_parents_that_race_for_a_name_exactly_one_wins(things, cluster, api, namespace):
    shared, since = config_map("shared", namespace, by="$NAME"), cluster.audit.mark()
    parents = [things.create(namespace, f"p{n}", objects=[shared]) for n in range(8)]
    verdicts = {
        parent["metadata"]["name"]: condition(api.wait(parent, condition))["reason"]
        for parent in parents
    }
    assert verdicts.pop(api.refresh(shared)["data"]["by"]) == "Healthy"
    assert set(verdicts.values()) == {"Refused"}
    writes = cluster.audit.writes(since, namespace=namespace, name="shared")
    assert [each.code for each in writes if each.code < 300] == [201]


def test_a_stranger_that_replaces_a_child_is_not_overwritten(testbed, api, namespace, group):
    proxy = testbed.proxy()
    things = Scripted(testbed, group).serve(access=proxy.access)
    updated, dropped = config_map("updated", namespace, n="1"), config_map("dropped", namespace)
    first = things.converge(namespace, "first", objects=[updated])
    second = things.converge(namespace, "second", objects=[dropped])
    eventually(lambda: proxy.watches("configmaps"), "the watch")
    proxy.delay_watches(float("inf"), "configmaps")
    strangers = []
    for each in (updated, dropped):
        api.delete(each)
        strangers.append(api.create(each))

    things.play(first, objects=[config_map("updated", n="2")])
    things.play(second)
    things.look(first)
    things.look(second)
    proxy.restore()
    api.wait_condition(first, "False", "Refused")
    for each in strangers:
        assert revision(api, each) == each["metadata"]["resourceVersion"]


def test_objects_with_copied_marks_or_named_in_the_record_are_never_pruned(
    things, api, namespace, elsewhere
):
    real = config_map("real", elsewhere)
    parent = things.converge(namespace, objects=[real])
    copied = marks(api.refresh(real))
    bystanders = [
        api.create(manifest("v1", kind, name, place, metadata=metadata))
        for kind, name, place, metadata in [
            ("ConfigMap", "copy", elsewhere, copied),
            ("ConfigMap", "real", namespace, copied),
            ("Secret", "real", namespace, copied),
            ("Secret", "unmarked", namespace, {}),
        ]
    ]
    key = f"record.wasmop.dev/{things.name}"
    record = json.loads(parent["metadata"]["annotations"][key])
    record["places"][0]["kinds"]["v1/Secret"] = [namespace]
    api.patch(parent, {"metadata": {"annotations": {key: json.dumps(record)}}})

    things.play(parent, objects=[real], report=True)
    assert [each["name"] for each in things.look(parent)["status"]["children"]] == ["real"]
    api.delete(parent)
    api.wait_gone(parent)
    assert not intact(api, real)
    for each in bystanders:
        assert revision(api, each) == each["metadata"]["resourceVersion"]


def test_writes_back_off_from_a_rival_which_is_named_until_it_stops(things, api, namespace):
    disputed = config_map("disputed", namespace, colour="red")
    parent = things.converge(namespace, objects=[disputed])

    def revert():
        api.patch(disputed, {"data": {"colour": "blue"}}, manager="rival")
        started = time.monotonic()
        seen = {}

        def repaired():
            ready = condition(api.refresh(parent))
            seen[ready["reason"]] = ready["message"]
            return api.refresh(disputed)["data"] == {"colour": "red"}

        eventually(repaired, "the repair")
        # The pauses double, and load can only lengthen them.
        return time.monotonic() - started > 1.5 and seen.get("Disputed")

    message = next(filter(None, (revert() for _ in range(20))), None)
    assert message, "twenty reverts were all repaired at once"
    assert "disputed" in message
    assert "rival" in message
    api.wait_condition(parent)


@pytest.mark.parametrize(
    "kinds", [["Thing"] * 3, ["Top", "Middle", "Bottom"]], ids=["one", "three"]
)
def test_parents_three_deep_keep_their_marks_and_go_with_the_root(
    testbed, cluster, api, namespace, elsewhere, group, kinds
):
    manage = [{**CONFIG_MAPS, "namespaces": [elsewhere]}]
    manage.append(rule(group, *{f"{kind.lower()}s" for kind in kinds}))
    served = {
        kind: Scripted(testbed, group, kind, permissions={"manage": manage}) for kind in kinds
    }
    levels = [served[kind] for kind in kinds]
    Scripted.serve(*served.values())

    parents = []
    for depth, level in reversed(list(enumerate(levels))):
        objects = [config_map(f"far-{depth}", elsewhere), *parents[:1]]
        parents.insert(0, level.manifest(namespace, f"level-{depth}", objects=objects))
    api.create(parents[0])
    for parent in reversed(parents):
        api.wait_condition(parent)
    api.wait_condition(parents[0])

    for level, parent in zip(levels, parents, strict=True):
        level.look(parent)
    since = cluster.audit.mark()
    for depth, (level, parent) in enumerate(zip(levels, parents, strict=True)):
        live = level.look(parent)
        assert finalizers(live) == [f"cleanup.wasmop.dev/{level.name}"]
        assert f"record.wasmop.dev/{level.name}" in live["metadata"]["annotations"]
        if depth:
            assert marks(live)["labels"]["wasmop.dev/reconciler"] == levels[depth - 1].name
    assert cluster.audit.writes(since, namespace=namespace) == []

    api.delete(parents[0])
    for parent in parents:
        api.wait_gone(parent)
    assert names(api, elsewhere) == set()


@pytest.mark.parametrize("order", ["host last", "host first"])
def test_children_restored_from_a_backup_are_reclaimed_with_their_password(
    testbed, api, namespace, elsewhere, group, order
):
    manage = [rule("", "configmaps", "secrets", namespaces=[elsewhere])]
    things = Scripted(testbed, group, permissions={"manage": manage}).serve()
    password = manifest("v1", "Secret", "password", namespace, stringData={"key": "$RANDOM"})
    children = [password, config_map("near", namespace, n="1"), config_map("far", elsewhere, n="1")]
    parent = things.converge(namespace, objects=[child(password, "create"), *children[1:]])
    things.host.stop()

    backup = [api.refresh(each) for each in [*children, parent]]
    for each in backup:
        api.patch(each, {"metadata": {"finalizers": None}})
        api.delete(each)
        for field in ("uid", "resourceVersion", "ownerReferences", "managedFields"):
            each["metadata"].pop(field, None)
    if order == "host first":
        things.host.start()
    restored = [api.create(each)["metadata"]["uid"] for each in backup]
    if order == "host last":
        things.host.start()

    api.wait_condition(parent)
    assert [uid(api, each) for each in backup] == restored
    assert api.refresh(password)["data"] == backup[0]["data"]
    api.delete(parent)
    for each in [*children[1:], parent]:
        api.wait_gone(each)
    assert intact(api, password)
