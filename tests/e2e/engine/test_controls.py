"""Pausing a parent, asking for a pass, observing or suspending a Reconciler, stopping the host."""

import os
import signal

import pytest

from engine.manifests import fetch
from engine.observing import finalizers, names, wait_data, wait_value
from testbed import condition, eventually, plugin, rule
from testbed.scripted import Scripted, config_map, log_name

PAUSED = "wasmop.dev/paused"


def test_a_paused_parent_is_left_alone_until_it_is_resumed(things, api, namespace):
    settings = config_map("settings", namespace, n="1")
    parent = things.converge(namespace, objects=[settings, config_map("dropped")])
    api.patch(parent, {"metadata": {"annotations": {PAUSED: "true"}}})
    api.wait_condition(parent, "False", "Paused")

    since = things.host.mark()
    api.patch(settings, {"data": {"n": "by hand"}})
    things.play(parent, objects=[config_map("settings", n="2")])
    things.look(things.converge(namespace, "sentinel"))
    assert things.calls(parent, since) == 0
    assert api.refresh(settings)["data"] == {"n": "by hand"}
    assert "dropped" in names(api, namespace)

    api.patch(parent, {"metadata": {"annotations": {PAUSED: "false"}}})
    api.wait_condition(parent)
    wait_data(api, settings, n="2")


def test_each_new_value_of_reconcile_now_gives_one_call_even_after_a_permanent_failure(
    things, api, namespace
):
    parent = things.create(namespace, fail={"message": "never", "permanent": True})
    api.wait_condition(parent, "False")
    things.look(parent)
    things.look(parent)
    assert things.calls(parent) == 3


@pytest.fixture
def managed(testbed, api, registry, name, group, namespace, elsewhere):
    """A Reconciler in the cluster, and a converged parent with a finalizer."""
    manage = [rule("", "configmaps", namespaces=[elsewhere])]
    source = registry.push(plugin("scripted"))
    things = Scripted(testbed, group, name=name, source=source, permissions={"manage": manage})
    things.host = testbed.host()
    api.apply(things.reconciler)
    objects = [config_map("edited", n="1"), config_map("dropped", elsewhere)]
    return things, things.converge(namespace, objects=objects)


def switch(api, things, mode, reason):
    api.patch(things.reconciler, {"spec": {"mode": mode}})
    api.wait_condition(things.reconciler, reason=reason)


def test_observing_reports_what_it_would_do_and_writes_nothing(
    managed, cluster, api, namespace, elsewhere
):
    things, parent = managed
    switch(api, things, "observe", "Observing")
    since = cluster.audit.mark()
    things.play(parent, objects=[config_map("edited", n="2"), config_map("added")])
    fresh = things.create(namespace, "fresh", objects=[config_map("far", elsewhere)])
    expected = {
        f"Thing {namespace}/a: create ConfigMap {namespace}/added",
        f"Thing {namespace}/a: update ConfigMap {namespace}/edited",
        f"Thing {namespace}/a: delete ConfigMap {elsewhere}/dropped",
        f"Thing {namespace}/fresh: create ConfigMap {elsewhere}/far",
    }
    api.wait(things.reconciler, lambda live: expected <= set(live["status"]["pending"]))
    things.host.wait_log("would write", parent=log_name(parent), verb="delete")
    things.look(parent)
    assert not finalizers(things.look(fresh))
    assert [each for each in cluster.audit.writes(since) if each.group != "wasmop.dev"] == []

    switch(api, things, "active", "Serving")
    eventually(lambda: names(api, elsewhere) == {"far"}, "the pending writes")
    api.wait(things.reconciler, lambda live: not live["status"].get("pending"))


@pytest.mark.parametrize(("mode", "reason"), [("observe", "Observing"), ("suspended", "Suspended")])
def test_edits_and_deletions_wait_for_the_active_mode(
    managed, testbed, cluster, api, name, group, namespace, elsewhere, mode, reason
):
    things, parent = managed
    sentinels = Scripted(testbed, group, "Sentinel", f"{name}-2", things.spec["plugin"]["source"])
    api.apply(sentinels.reconciler)
    switch(api, things, mode, reason)
    since = cluster.audit.mark()
    api.delete(parent)
    fresh = things.create(namespace, "fresh", objects=[config_map("fresh")], status={"n": 1})
    sentinels.converge(cluster.namespace())
    if mode == "observe":
        things.look(fresh)
    else:
        assert things.calls(fresh) == 0
    for place in (namespace, elsewhere):
        assert cluster.audit.writes(since, namespace=place) == []

    switch(api, things, "active", "Serving")
    api.wait_gone(parent)
    wait_value(api, fresh, "status", "n", equals=1)
    assert names(api, elsewhere) == set()


def test_an_observing_plugin_changes_nothing_over_http(testbed, namespace, group, service):
    permissions = {"http": [f"{service.url}/*"]}
    things = Scripted(testbed, group, permissions=permissions).serve()
    things.spec["mode"] = "observe"
    since = things.host.mark()
    things.host.configure(things.reconciler)
    things.host.wait_ready(since=since)
    reads = [fetch(f"{service.url}/records/a", method, body="1") for method in ("PUT", "DELETE")]
    things.look(things.create(namespace, reads=[*reads, fetch(f"{service.url}/records/a")]))
    assert {method for method, _, _ in service.requests} == {"GET"}


def test_sigterm_lets_a_pass_in_flight_finish(testbed, api, namespace, group, service):
    permissions = {"manage": [rule("", "configmaps")], "http": [f"{service.url}/*"]}
    things = Scripted(testbed, group, permissions=permissions).serve()
    held = [fetch(f"{service.url}/held/a")]
    parent = things.create(namespace, reads=held, objects=[config_map("settings")])
    service.wait_held()
    since = things.host.mark()
    os.kill(things.host.process.pid, signal.SIGTERM)
    eventually(lambda: things.host.mark() > since, "the host to say that it is stopping")
    service.release()
    assert things.host.process.wait() == 0
    assert names(api, namespace) == {"settings"}
    assert condition(api.refresh(parent))["status"] == "True"
