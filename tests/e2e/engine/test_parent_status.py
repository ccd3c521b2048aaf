"""How the parent's status is written, whatever its CRD is like and whoever else writes it."""

import json
import time

import pytest

from engine.manifests import BLOCKER, OPEN, crd, fetch, version
from engine.observing import finalizers, names, wait_value
from testbed import condition, eventually
from testbed.scripted import CONFIG_MAPS, Scripted, child, config_map

TWO_WAVES = [config_map("early"), child(config_map("late"), wave=1)]


def test_a_message_goes_on_recovery_and_the_time_moves_only_with_the_status(things, api, namespace):
    def next_second():
        now = int(time.time())
        eventually(lambda: int(time.time()) > now, "the clock")

    parent = things.create(namespace, fail={"message": "first trouble", "permanent": True})
    first = api.wait_condition(parent, "False")
    next_second()
    things.play(parent, fail={"message": "second trouble", "permanent": True, "reason": "Other"})
    second = api.wait_condition(parent, "False", "Other")
    assert second["lastTransitionTime"] == first["lastTransitionTime"]

    things.play(parent)
    assert api.wait_condition(parent)["lastTransitionTime"] > first["lastTransitionTime"]
    assert "trouble" not in str(api.refresh(parent)["status"])


def test_a_status_field_that_the_crd_lacks_causes_no_further_writes(
    testbed, cluster, api, namespace, group
):
    declared = {
        "known": {"type": "string"},
        "observedGeneration": {"type": "integer"},
        "conditions": {"type": "array", "items": OPEN},
    }
    strict = crd(group, "Thing", version(status={"type": "object", "properties": declared}))
    things = Scripted(testbed, group, config={"crds": [strict]}).serve()
    parent = things.converge(namespace, status={"known": "yes", "unknown": "pruned"})
    assert parent["status"]["known"] == "yes"

    since = cluster.audit.mark()
    things.look(parent)
    things.host.restart()
    things.look(parent)
    assert cluster.audit.writes(since, namespace=namespace) == []


def test_a_kind_with_no_status_subresource_gets_its_status_and_does_not_loop(
    testbed, cluster, api, namespace, group
):
    plain = crd(group, "Thing", version(subresource=False))
    things = Scripted(testbed, group, config={"crds": [plain]}).serve()
    parent = things.converge(namespace, objects=TWO_WAVES, status={"n": 1})
    api.patch(parent, {"spec": {"script": {"status": {"n": 2}}}})
    settled = wait_value(api, parent, "status", "n", equals=2)
    assert finalizers(settled) == [f"cleanup.wasmop.dev/{things.name}"]

    since = cluster.audit.mark()
    assert things.look(parent)["metadata"]["generation"] == settled["metadata"]["generation"]
    assert cluster.audit.writes(since, namespace=namespace) == []

    api.delete(parent)
    api.wait_gone(parent)
    things.converge(namespace, "sentinel")
    assert names(api, namespace, "Thing", things.api_version) == {"sentinel"}


@pytest.mark.parametrize("conditions", ["map", "atomic"])
def test_somebody_elses_condition_and_finalizer_survive(testbed, api, namespace, group, conditions):
    config = {"crds": [crd(group, "Thing")]} if conditions == "atomic" else {}
    things = Scripted(testbed, group, config=config).serve()
    parent = things.converge(namespace, metadata={"finalizers": [BLOCKER]}, objects=TWO_WAVES)
    foreign = {"type": "Audited", "status": "True", "reason": "Checked", "message": "by another"}
    add = {"op": "add", "path": "/status/conditions/-", "value": foreign}
    api.patch(parent, [add], "status", "auditor")

    things.play(parent, fail={"message": "trouble", "permanent": True})
    api.wait_condition(parent, "False")
    things.play(parent, objects=TWO_WAVES)
    api.wait_condition(parent)
    assert condition(api.refresh(parent), "Audited") == foreign

    api.delete(parent)
    api.wait(parent, lambda live: finalizers(live) == [BLOCKER])


def test_a_plugins_whole_status_is_written_before_any_object(
    testbed, cluster, api, namespace, group
):
    things = Scripted(testbed, group, config={"statusWriter": "plugin"}).serve()
    since = cluster.audit.mark()
    parent = things.create(namespace, objects=[config_map("run")], status={"run": "named"})
    api.wait(config_map("run", namespace))
    assert things.look(parent)["status"] == {"run": "named"}
    writes = cluster.audit.writes(since, namespace=namespace)
    assert [each.subresource or each.resource for each in writes] == ["status", "configmaps"]


def test_a_plugins_whole_status_and_objects_are_dropped_if_the_parent_changed_meanwhile(
    testbed, cluster, api, namespace, group, service
):
    permissions = {"manage": [CONFIG_MAPS], "http": [f"{service.url}/*"]}
    things = Scripted(testbed, group, config={"statusWriter": "plugin"}, permissions=permissions)
    things.serve()
    since, held = cluster.audit.mark(), [fetch(f"{service.url}/held/a")]
    parent = things.create(namespace, reads=held, objects=[config_map("stale")], status={"run": 1})
    service.wait_held()
    things.play(parent, objects=[config_map("fresh")], status={"run": 2})
    service.release()

    api.wait(config_map("fresh", namespace))
    assert api.refresh(parent)["status"] == {"run": 2}
    assert cluster.audit.writes(since, namespace=namespace, name="stale") == []


def test_a_status_too_deep_to_read_whole_keeps_other_writers_fields(
    testbed, things, api, namespace
):
    parent = things.converge(namespace)
    deep = json.loads("[" * 140 + "]" * 140)
    conditions = [*parent["status"]["conditions"], {"type": "Other", "status": "True"}]
    api.patch(parent, {"status": {"deep": deep, "conditions": conditions}}, "status")
    things.play(parent, fail={"message": "trouble", "permanent": True})
    api.wait_condition(parent, "False")
    status = api.refresh(parent)["status"]
    assert [each["type"] for each in status["conditions"]] == ["Ready", "Other"]
    assert status["deep"] == deep

    refused = testbed.wasmop(
        *("record", f"{things.plural}.{things.group}/a", "-n", namespace, "-o", "-"),
        *("--config", things.host.config),
        access=testbed.cluster.operator,
        check=False,
    )
    assert "nested deeper than the limit of 127" in refused.stderr
