"""One replica writes at a time, and another takes over."""

import os
import signal

from testbed import consistently, eventually, manifest, rule
from testbed.fleet import fetch, version


def lease(api, fleet):
    return api.get("coordination.k8s.io/v1", "Lease", fleet.name, "default")


def pair(fleet, *flags, **leaders):
    """A leader that serves a parent, and a standby."""
    leader = fleet.replica("--leader-elect", *flags, **leaders)
    leader.wait_log("leading")
    fleet.apply()
    fleet.wait("Serving")
    fleet.populate(1)
    standby = fleet.replica("--leader-elect")
    standby.wait_log("standing by")
    return leader, standby


def test_a_standby_is_ready_only_once_compiled_and_takes_over_on_sigterm(
    testbed, api, fleet, tmp_path
):
    leader, idle = pair(fleet)
    assert idle.stop() == 0
    port = testbed.workspace.port()
    standby = fleet.replica("--leader-elect", "--health-addr", f"127.0.0.1:{port}", cache=tmp_path)
    eventually(lambda: fetch(port, "/readyz")[0] == 200, "the standby being ready", 300)
    assert standby.logs("prepared", digest=fleet.status()["digest"])
    assert not standby.logs("reconciled")
    assert lease(api, fleet)["spec"]["holderIdentity"] == leader.logs("leading")[0]["identity"]
    cached = set(tmp_path.rglob("*"))

    assert leader.stop() == 0
    # It was released, and did not have to expire.
    assert lease(api, fleet)["spec"].get("holderIdentity") != leader.logs("leading")[0]["identity"]
    fleet.populate(1, "later")
    assert standby.logs("write", parent=f"{fleet.namespace}/later0")
    assert set(tmp_path.rglob("*")) == cached


def test_a_standby_takes_over_from_a_killed_leader(api, fleet):
    leader, standby = pair(fleet)
    leader.kill()
    fleet.populate(1, "later")
    assert lease(api, fleet)["spec"]["holderIdentity"] == standby.logs("leading")[0]["identity"]
    assert lease(api, fleet)["spec"]["leaseTransitions"] == 1


def test_a_frozen_leader_writes_nothing_when_it_resumes(api, cluster, fleet):
    account = cluster.account(fleet.namespace)
    cluster.grant(account, [rule("*", "*", verbs=["*"])])
    leader, standby = pair(fleet, access=account)
    os.kill(leader.process.pid, signal.SIGSTOP)
    try:
        # All of this waits in the frozen leader's watches.
        fleet.populate(5, "later")
        api.delete(manifest("v1", "ConfigMap", "p0-main", fleet.namespace))
        fleet.apply(config=version("2"))
        eventually(lambda: len(fleet.marked("2")) == 6, "the new leader's work")
        since = cluster.audit.mark()
    finally:
        os.kill(leader.process.pid, signal.SIGCONT)
    leader.wait_log("standing by")
    assert leader.logs("the Lease is lost")
    assert cluster.audit.writes(since, user=account.user) == []

    standby.stop()
    fleet.populate(1, "again")
    assert len(leader.logs("leading")) == 2


def test_a_leader_that_is_cut_off_stops_before_the_other_starts(testbed, fleet):
    proxy, port = testbed.proxy(), testbed.workspace.port()
    leader, standby = pair(fleet, "--metrics-addr", f"127.0.0.1:{port}", access=proxy.access)
    eventually(lambda: "\nwasmop_parents_by_status{" in fetch(port, "/metrics")[1], "its series")
    proxy.black_hole()
    started = standby.wait_log("leading")
    [stopped] = leader.logs("the Lease is lost")
    assert stopped["timestamp"] < started["timestamp"]
    eventually(lambda: "\nwasmop_parent" not in fetch(port, "/metrics")[1], "its series going")


def test_a_missing_right_to_leases_is_logged_with_the_rule(cluster, fleet):
    account = cluster.account(fleet.namespace)
    cluster.grant(
        account, [rule(group, "*", verbs=["*"]) for group in ("wasmop.dev", "apiextensions.k8s.io")]
    )
    host = fleet.replica("--leader-elect", access=account)
    assert "resources: [leases]" in host.wait_log("the Lease cannot be had")["cause"]


def test_a_new_host_with_an_empty_cache_runs_the_last_good_digest(testbed, fleet, tmp_path):
    host = fleet.replica()
    fleet.apply(plugin={**fleet.things.spec["plugin"], "poll": "1h"})
    good = fleet.wait("Serving")["digest"]
    host.stop()
    broken = tmp_path / "broken.wasm"
    broken.write_bytes(b"\0asm\x0d\0\x01\0")
    reference = f"{testbed.registry.address}/{fleet.tag}"
    testbed.workspace.run(
        "oras", "push", "--plain-http", reference, "broken.wasm:application/wasm", cwd=tmp_path
    )

    fleet.replica(cache=tmp_path / "cache")
    fleet.populate(1)
    status = fleet.wait("PluginInvalid")
    assert status["digest"] == good
    assert "the last good plugin keeps running" in status["conditions"][0]["message"]


def test_two_installations_divide_the_reconcilers_and_one_can_pass_between_them(
    testbed, api, fleet
):
    ours = fleet.replica("--leader-elect")
    flags = ["--leader-elect", "--lease", f"{fleet.name}-b"]
    theirs = testbed.host(flags=[*flags, "--reconcilers", f"installation in ({fleet.name}-b)"])
    theirs.wait_log("leading")
    fleet.apply(config={**version("1"), "finalizes": True})
    fleet.wait("Serving")
    fleet.populate(1)
    assert not theirs.logs(reconciler=fleet.name)
    held = api.refresh(fleet.parent("p0"))["metadata"]["finalizers"]

    fleet.reconciler["metadata"]["labels"]["installation"] = f"{fleet.name}-b"
    fleet.apply()
    theirs.wait_ready(fleet.name)
    since = ours.mark()
    fleet.populate(1, "later")
    consistently(lambda: not ours.logs("write", since), "the first installation leaving it alone")
    assert api.refresh(fleet.parent("p0"))["metadata"]["finalizers"] == held
    assert not ours.logs("reconciler removed")


def test_a_malformed_selector_or_shard_is_refused(testbed):
    for flags, expected in [
        (["--reconcilers", "tier apps"], "is no label selector"),
        (["--shard", "3/3"], "I from 0 to N-1"),
        (["--health-addr", "8081"], "HOST:PORT"),
    ]:
        assert expected in testbed.wasmop("run", *flags, check=False).stderr
