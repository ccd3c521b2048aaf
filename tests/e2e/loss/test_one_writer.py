"""One host writes for a Reconciler, and it is one that has the plugin."""

import copy
import json
import os
import signal
from dataclasses import replace

import pytest

from engine.observing import finalizers, intact, names
from testbed import consistently, eventually, plugin, rule
from testbed.distribution import Distribution
from testbed.fleet import Fleet, fetch, version
from testbed.scripted import Scripted, config_map


@pytest.fixture
def fleet(testbed, group, name, namespace):
    return Fleet(testbed, group, name, namespace)


def rival(testbed, fleet, *flags, **options):
    """A host with another version of the fleet's Reconciler in its --config."""
    other = copy.deepcopy(fleet.reconciler)
    other["spec"]["config"] = version("2", "other")
    return testbed.host(other, flags=flags, wait=False, **options)


def working_in(cluster, namespace):
    """The operator's access, with this namespace in its context."""
    access = replace(cluster.operator)
    kubeconfig = json.loads(access.kubeconfig.read_text())
    kubeconfig["contexts"][0]["context"]["namespace"] = namespace
    access.kubeconfig.write_text(json.dumps(kubeconfig))
    return access


def standing_by(host, fleet):
    return host.wait_log("standing by", timeout=30, reconciler=fleet.name)["cause"]


def test_a_second_host_stands_by_names_the_first_and_takes_over_when_it_stops(
    testbed, cluster, api, fleet, elsewhere
):
    first = fleet.replica("--leader-elect", access=working_in(cluster, elsewhere))
    fleet.apply()
    fleet.wait("Serving")
    fleet.populate(1)
    eventually(lambda: fleet.status()["parents"]["ready"] == 1, "the first host's last write")
    since = cluster.audit.mark()
    others = [rival(testbed, fleet), fleet.replica()]
    for host in others:
        assert first.logs("leading")[0]["identity"] in standing_by(host, fleet)
    assert cluster.audit.writes(since) == []
    assert others.pop().stop() == 0

    observing = copy.deepcopy(fleet.reconciler)
    observing["spec"]["mode"] = "observe"
    testbed.host(observing).wait_log("reconciled")

    assert first.stop() == 0
    others[0].wait_log("reconciler ready", timeout=10)
    eventually(lambda: fleet.marks("other"), "the second host's version")
    # Now it is the Reconciler in the cluster that waits, and it says for whom.
    first.start(wait=False)
    assert "wasmop-host-" in fleet.wait("ServedElsewhere")["conditions"][0]["message"]
    assert others[0].stop() == 0
    fleet.wait("Serving")


def test_a_host_that_was_frozen_finds_its_reconciler_taken_and_writes_nothing(testbed, api, fleet):
    first = testbed.host(fleet.reconciler)
    fleet.populate(1)
    second = rival(testbed, fleet)
    standing_by(second, fleet)
    os.kill(first.process.pid, signal.SIGSTOP)
    try:
        since = first.mark()
        api.create(fleet.parent("later"))
        eventually(lambda: len(fleet.marks("other")) == 2, "the second host's work")
    finally:
        os.kill(first.process.pid, signal.SIGCONT)
    standing_by(first, fleet)
    assert not first.logs("write", since)


def test_a_killed_host_is_not_waited_for_by_its_successor_on_the_same_machine(testbed, fleet):
    host = testbed.host(fleet.reconciler)
    host.kill()
    host.start()
    assert not host.logs("standing by")


def test_a_replica_without_the_plugin_is_not_ready_and_leaves_the_lease_to_one_that_has_it(
    testbed, fleet, tmp_path
):
    with Distribution(testbed.workspace) as registry:
        warm = fleet.replica("--leader-elect")
        warm.wait_log("leading")
        fleet.apply(plugin={"source": f"oci://{registry.push(plugin('scripted'))[0]}"})
        fleet.wait("Serving")
    port = testbed.workspace.port()
    cold = fleet.replica("--leader-elect", "--health-addr", f"127.0.0.1:{port}", cache=tmp_path)
    cold.wait_log("cannot be prepared")
    eventually(lambda: "loading" not in fetch(port, "/readyz")[1], "its verdict")
    code, cause = fetch(port, "/readyz")
    assert (code, fleet.name in cause) == (503, True)
    warm.stop()
    consistently(lambda: not cold.logs("leading"), "the Lease staying free", 3)

    # With nobody else, it leads in order to say what is wrong, until a better replica comes.
    fleet.wait("PluginUnavailable")
    assert fetch(port, "/readyz")[0] == 503
    warm.start(wait=False)
    fleet.populate(1)
    assert warm.logs("leading")


def test_a_reconciler_that_left_the_config_while_the_host_was_down_lets_its_parents_go(
    testbed, api, group, namespace, elsewhere
):
    grants = {"manage": [rule("", "configmaps", namespaces=[elsewhere])]}
    kinds = ("Gone", "Kept", "Foreign")
    gone, kept, foreign = (Scripted(testbed, group, each, permissions=grants) for each in kinds)
    gone.serve(kept)
    foreign.serve()
    parents = {
        each: each.converge(namespace, objects=[config_map(each.plural, elsewhere)])
        for each in (gone, kept, foreign)
    }
    foreign.host.stop()
    gone.host.stop()

    kept.host.configure(kept.reconciler)
    kept.host.start()
    kept.host.wait_log("reconciler removed", timeout=30, reconciler=gone.name)
    assert kept.host.logs("reconciler removed") == kept.host.logs(
        "reconciler removed", reconciler=gone.name
    )
    held = [bool(finalizers(api.refresh(parent))) for parent in parents.values()]
    assert held == [False, True, True]
    assert names(api, elsewhere) >= {"gones", "kepts", "foreigns"}


def test_an_observer_that_drops_a_reconciler_releases_nothing_of_the_active_host(
    testbed, api, group, namespace, elsewhere
):
    grants = {"manage": [rule("", "configmaps", namespaces=[elsewhere])]}
    things = Scripted(testbed, group, permissions=grants).serve()
    parent = things.converge(namespace, objects=[config_map("far", elsewhere)])
    things.host.stop()
    things.spec["mode"] = "observe"
    observer = testbed.host(things.reconciler)
    observer.configure(Scripted(testbed, group, "Other", mode="observe").reconciler)
    observer.wait_log("reconciler removed")
    observer.stop()
    assert finalizers(api.refresh(parent))
    assert intact(api, config_map(f"wasmop-report-{things.name}", "default"))
