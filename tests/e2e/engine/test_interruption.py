"""A pass under way stops writing as soon as it is no longer wanted."""

import pytest

from engine.manifests import fetch
from engine.observing import finalizers, names
from testbed import eventually, rule
from testbed.scripted import Scripted, config_map

CHILDREN = [config_map(f"c{n}") for n in range(600)]


@pytest.mark.parametrize("how", ["suspended", "paused", "undone"])
def test_pruning_stops_at_once(testbed, api, namespace, group, how):
    things = Scripted(testbed, group).serve()
    host, parent = things.host, things.converge(namespace, objects=CHILDREN)
    things.play(parent)
    host.wait_log("write", verb="delete")

    since = host.mark()
    if how == "suspended":
        things.spec["mode"] = "suspended"
        host.configure(things.reconciler)
        host.wait_log("reconciler ready", since=since, reason="Suspended")
    elif how == "paused":
        api.patch(parent, {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    else:
        things.play(parent, objects=CHILDREN)
    before = len(host.logs("write", verb="delete"))
    host.wait_log("reconciled", since=since)
    # A few may be under way, or come before the watch shows the change.
    assert len(host.logs("write", verb="delete")) <= before + 150


def test_a_call_that_outlasts_its_reconciler_writes_nothing(
    testbed, api, namespace, elsewhere, group, service
):
    manage = [rule("", "configmaps", namespaces=[elsewhere])]
    things = Scripted(testbed, group, permissions={"manage": manage, "http": [f"{service.url}/*"]})
    other = Scripted(testbed, group, "Other")
    things.serve(other)
    held = [fetch(f"{service.url}/held/a")]
    parent = things.create(namespace, reads=held, objects=[config_map("far", elsewhere)])
    service.wait_held()

    things.host.configure(other.reconciler)
    # The call is ended, so the removal does not wait for it.
    eventually(lambda: things.host.logs("reconciler removed"), "the removal", timeout=15)
    service.release()
    other.converge(namespace, "sentinel")
    assert names(api, elsewhere) == set() and not finalizers(api.refresh(parent))


def test_a_call_that_outlasts_its_controller_writes_nothing(
    testbed, api, namespace, elsewhere, group, service
):
    grants = {"manage": [rule("", "configmaps")], "http": [f"{service.url}/*"]}
    things = Scripted(testbed, group, permissions=grants).serve()
    things.create(namespace, reads=[fetch(f"{service.url}/held/a")], objects=[config_map("late")])
    service.wait_held()

    # Other parents take another controller.
    since = things.host.mark()
    things.spec["for"]["namespaces"] = [elsewhere]
    things.host.configure(things.reconciler)
    things.host.wait_ready(things.name, since=since)
    service.release()
    things.converge(elsewhere, "sentinel")
    assert names(api, namespace) == set()
