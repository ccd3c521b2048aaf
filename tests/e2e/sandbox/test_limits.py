"""A plugin past a limit is stopped with a condition that names it, and harms nobody else."""

import pytest

from engine.manifests import fetch, listing
from engine.observing import names
from testbed import eventually
from testbed.scripted import CONFIG_MAPS, Scripted, config_map

MIB = 1 << 20


@pytest.fixture(scope="module")
def pair(testbed):
    """A plugin with the default limits, but for a shorter time, and a neighbour in its host."""
    with Scripted(testbed, limits={"time": "2s"}) as unruly, Scripted(testbed) as neighbour:
        yield unruly.serve(neighbour), neighbour


@pytest.mark.parametrize(
    ("misbehave", "limit"),
    [
        ("spin", "limits.time"),
        ("grow", "limits.memory"),
        ("gigabyte", "limits.memory"),
        ("recurse", "stack"),
        ("flood", "limits.time"),
        ("calls", "limits.hostCalls"),
        ("nest", "nesting"),
        ("many", "limits.objects"),
    ],
)
def test_a_plugin_past_a_limit_is_stopped_and_loses_no_child(
    pair, api, namespace, misbehave, limit
):
    unruly, neighbour = pair
    parent = unruly.converge(namespace, objects=[config_map("old")])
    unruly.play(parent, misbehave=misbehave)
    assert limit in api.wait_condition(parent, "False", "LimitExceeded")["message"]
    neighbour.converge(namespace, "neighbour", objects=[config_map("neighbour")])
    assert names(api, namespace) == {"old", "neighbour"}
    assert unruly.host.rss(peak=True) < 256 * MIB

    unruly.play(parent)
    api.wait_condition(parent)


@pytest.mark.parametrize(
    ("limit", "value", "within", "past"),
    [
        (
            "objects",
            2,
            {"objects": [config_map(n) for n in "ab"]},
            {"objects": [config_map(n) for n in "abc"]},
        ),
        ("resultSize", "8Ki", {"status": {"a": "x" * 7000}}, {"status": {"a": "x" * 9000}}),
        (
            "hostCalls",
            20,
            {"reads": [{"discover": {}}] * 5, "quietReads": True},
            {"reads": [{"discover": {}}] * 21},
        ),
    ],
    ids=["objects", "resultSize", "hostCalls"],
)
def test_a_reconciler_sets_its_own_limits(
    testbed, api, namespace, group, limit, value, within, past
):
    things = Scripted(testbed, group, limits={limit: value}).serve()
    parent = things.converge(namespace, **within)
    things.play(parent, **past)
    assert f"limits.{limit}" in api.wait_condition(parent, "False", "LimitExceeded")["message"]


def test_a_long_log_is_cut_and_the_call_stands(testbed, namespace, group):
    things = Scripted(testbed, group, limits={"logSize": "8Ki"}).serve()
    things.converge(namespace, log=["first", "x" * 9000, "last"])
    assert things.host.logs("first") and not things.host.logs("x" * 9000)
    assert "limits.logSize" in things.host.wait_log("a call's log was cut")["cause"]


def test_a_reconcilers_log_has_a_rate_and_says_what_it_dropped(testbed, namespace, group):
    loud, quiet = Scripted(testbed, group, "Loud"), Scripted(testbed, group)
    host = loud.serve(quiet).host
    for n in range(10):
        loud.create(namespace, f"p{n}", log=["x" * 1000] * 50, requeueMillis=100)
    assert host.wait_log("plugin log lines were dropped", reconciler=loud.name)["lines"] > 0
    assert quiet.calls(quiet.converge(namespace))


def test_waiting_counts_against_the_wait_and_not_against_the_time(
    testbed, api, namespace, group, service
):
    permissions = {"http": [f"{service.url}/*"]}
    limits = {"time": "1s", "wait": "3s"}
    things = Scripted(testbed, group, permissions=permissions, limits=limits).serve()
    parent = things.create(namespace, reads=[fetch(f"{service.url}/held/a")])
    assert "limits.wait" in api.wait_condition(parent, "False", "LimitExceeded")["message"]


def test_no_more_instances_run_at_once_than_the_limit(testbed, api, namespace, group, service):
    permissions = {"http": [f"{service.url}/*"]}
    things = Scripted(testbed, group, permissions=permissions, limits={"instances": 3})
    neighbour = Scripted(testbed, group, "Neighbour")
    things.serve(neighbour)
    held = [fetch(f"{service.url}/held/$NAME")]
    parents = [things.create(namespace, f"p{n}", reads=held) for n in range(12)]
    service.wait_held(3)
    neighbour.converge(namespace)
    service.release()
    for parent in parents:
        api.wait_condition(parent)
    assert service.most_held == 3


def test_plugins_that_spin_on_every_core_do_not_stop_another(testbed, namespace, group, service):
    limits = {"time": "10m", "wait": "10m"}
    spinning = Scripted(
        testbed, group, "Spinning", limits=limits, permissions={"http": [f"{service.url}/*"]}
    )
    things = Scripted(testbed, group).serve(spinning)
    for n in range(16):
        spinning.create(
            namespace, f"spin-{n}", reads=[fetch(f"{service.url}/started")], misbehave="spin"
        )
    eventually(lambda: len(service.requests) >= 8, "eight instances to spin")
    things.converge(namespace, objects=[config_map("settings")])


def test_many_growing_instances_leave_the_hosts_memory_bounded(testbed, api, namespace, group):
    things = Scripted(
        testbed, group, permissions={"manage": [CONFIG_MAPS]}, limits={"memory": "16Mi"}
    )
    things.serve().converge(namespace, "first")
    before = things.host.rss(peak=True)
    for parent in [things.create(namespace, f"p{n}", misbehave="grow") for n in range(40)]:
        api.wait_condition(parent, "False", "LimitExceeded")
    # Eight instances at once, and some room for the host itself.
    assert things.host.rss(peak=True) - before < (8 * 16 + 32) * MIB


def test_an_oversized_plugin_file_is_refused_unread(testbed, group, tmp_path):
    with (tmp_path / "huge.wasm").open("wb") as huge:
        huge.truncate(1024 * MIB)
    host = Scripted(testbed, group, source=tmp_path / "huge.wasm").serve(wait=False).host
    assert "256" in host.wait_log("reconciler not ready")["cause"]
    assert host.rss(peak=True) < 200 * MIB


def test_a_plugin_cannot_open_more_watches_than_the_limit(testbed, api, namespace, group):
    things = Scripted(testbed, group, limits={"watches": 5}).serve()
    reads = [listing(selector=f"n={n}") for n in range(10)]
    parent = things.converge(namespace, reads=reads[:3], mustRead=True)
    things.play(parent, reads=reads, mustRead=True)
    assert "limits.watches" in api.wait_condition(parent, "False")["message"]
