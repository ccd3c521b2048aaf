"""A new digest reaches the parents in steps, while they stay healthy."""

import json
import shutil

import pytest

from testbed import consistently, eventually, plugin
from testbed.fleet import version
from testbed.scripted import Scripted, child, config_map, script

PARENTS = 20
QUICK = {"steps": [10, 50], "pause": "100ms"}


def serving(fleet, config=None, parents=PARENTS):
    fleet.apply(config=config or version("1", "main", "extra"), rollout=QUICK)
    status = fleet.wait("Serving")
    fleet.populate(parents)
    return status["digest"]


def upgrade(fleet, config, edition=2, **rollout):
    source = fleet.publish(edition)
    fleet.apply(plugin={"source": source}, config=config, rollout={**QUICK, **rollout})


def deletions(cluster, fleet, since):
    return cluster.audit.writes(since, verb="delete", namespace=fleet.namespace)


def test_a_failing_version_reaches_only_the_first_step_and_is_rolled_back(cluster, fleet):
    host = fleet.replica()
    old = serving(fleet)
    since = cluster.audit.mark()
    degraded = {"state": "degraded", "message": "it is on fire"}
    upgrade(fleet, version("2", "main", health=degraded), onFailure="rollback")
    status = fleet.wait("RolledBack")
    assert status["digest"] == old
    assert "10% of the parents" in status["rollout"]["message"]
    assert "Degraded: it is on fire" in status["rollout"]["message"]
    eventually(lambda: len(fleet.marked("1")) == PARENTS, "the way back")
    reached = {line["parent"] for line in host.logs("write", digest=status["rollout"]["digest"])}
    assert len(reached) == PARENTS // 10

    # A restart does not try it again, but a new attempt does.
    host.restart()
    host.wait_log("reconciler not ready", reason="RolledBack")
    eventually(lambda: len({each["parent"] for each in host.logs("reconciled")}) == PARENTS)
    assert not host.logs("write")
    assert deletions(cluster, fleet, since) == []
    upgrade(fleet, version("2", "main", "extra"), attempt=1)
    assert fleet.wait("Serving")["digest"] == status["rollout"]["digest"]
    assert len(fleet.marked("2")) == PARENTS


def test_a_halted_rollout_stays_where_it_is_until_the_source_goes_back(fleet):
    fleet.replica()
    serving(fleet)
    before = {key: fleet.reconciler["spec"][key] for key in ("plugin", "config")}
    upgrade(fleet, {"script": script(fail={"message": "no such field"})})
    assert "no such field" in fleet.wait("RolloutHalted")["rollout"]["message"]
    eventually(lambda: fleet.status()["parents"]["failed"] == PARENTS // 10, "the count")
    fleet.apply(**before)
    assert "rollout" not in fleet.wait("Serving")
    eventually(lambda: fleet.status()["parents"]["ready"] == PARENTS, "the recovery")


def test_a_version_that_never_gets_ready_halts_at_the_timeout(fleet):
    fleet.replica()
    serving(fleet, parents=2)
    stuck = {"state": "progressing", "message": "still starting"}
    upgrade(fleet, version("2", health=stuck), timeout="1s")
    assert "not healthy within 1s" in fleet.wait("RolloutHalted")["rollout"]["message"]
    assert len(fleet.marked("2")) == 1


def test_a_parent_that_was_failing_already_does_not_halt_it(api, fleet):
    fleet.replica()
    serving(fleet, parents=2)
    broken = fleet.things.create(fleet.namespace, fail={"message": "wrong", "permanent": True})
    api.wait_condition(broken, "False")
    upgrade(fleet, version("2", "main", "extra"))
    assert fleet.wait("Serving")["rollout"]["phase"] == "Complete"


@pytest.mark.parametrize("shards", [1, 2])
def test_steps_survive_a_failover_and_prunes_wait_for_approval(
    testbed, cluster, fleet, shards, tmp_path
):
    hosts = fleet.shards(shards)
    serving(fleet, version("1", "main", "extra", "doomed"))
    since = cluster.audit.mark()
    config = version("2", "main")
    config["script"]["objects"].append(child(config_map("$NAME-doomed"), "delete"))
    upgrade(fleet, config, steps=[50], pause="1h")
    eventually(lambda: fleet.status()["rollout"]["percent"] == 50, "the first step")
    moved = eventually(lambda: fleet.marked("2"), "the first parents")
    for host in hosts:
        host.stop()

    # An empty cache, and only the status to say what the others run.
    hosts = [
        fleet.replica("--shard", f"{index}/{shards}", cache=tmp_path) for index in range(shards)
    ]
    passes = lambda: {line["parent"] for host in hosts for line in host.logs("reconciled")}  # noqa: E731
    eventually(lambda: len(passes()) == PARENTS, "the new hosts' passes", 300)
    assert moved <= fleet.marked("2") and 0 < len(fleet.marked("2")) < PARENTS
    assert not [
        each for host in hosts for each in host.logs("write", digest=fleet.status()["digest"])
    ]

    fleet.apply(rollout={**QUICK, "pruneBudget": 2 * PARENTS - 1})
    rollout = fleet.wait("AwaitingApproval")["rollout"]
    assert rollout["prunes"] == 2 * PARENTS and rollout["percent"] == 50
    held = testbed.wasmop("diff", fleet.name, "-o", "json", access=cluster.admin, check=False)
    found = json.loads(held.stdout)
    listed = [(each["action"], each["count"]) for each in found["changes"]]
    assert (listed[:2], found["plugin"]["digest"]) == ([("delete", PARENTS)] * 2, rollout["digest"])
    assert deletions(cluster, fleet, since) == []

    fleet.apply(rollout={**QUICK, "approved": rollout["digest"]})
    assert fleet.wait("Serving")["digest"] == rollout["digest"]
    eventually(lambda: len(fleet.children()) == PARENTS, "the prunes")


def test_deletions_within_the_budget_go_step_by_step(fleet):
    fleet.replica()
    serving(fleet, parents=4)
    upgrade(fleet, version("2", "main"), steps=[50], pause="1h", pruneBudget=4)
    eventually(lambda: len(fleet.marks("extra")) == 2, "the first step's deletions")
    assert set(fleet.marks("extra")) == fleet.marked("1")
    fleet.apply(rollout={**QUICK, "pruneBudget": 4})
    assert fleet.wait("Serving")["rollout"]["phase"] == "Complete"
    assert not fleet.marks("extra")


def test_a_moved_tag_is_rolled_out_by_all_shards_within_the_budget(fleet):
    fleet.shards(2)
    fleet.things.spec["plugin"]["poll"] = "1s"
    old = serving(fleet, parents=6)
    fleet.publish(2, fleet.tag)
    eventually(lambda: fleet.status()["rollout"]["phase"] == "Complete", "the rollout", 300)
    new = fleet.status()["rollout"]["digest"]
    assert new != old
    eventually(lambda: [each["digest"] for each in fleet.status()["shards"].values()] == [new] * 2)


def test_with_a_config_file_the_progress_is_kept_in_a_config_map(
    testbed, api, group, namespace, tmp_path
):
    old, new = tmp_path / "1.wasm", tmp_path / "2.wasm"
    shutil.copy(plugin("scripted"), old)
    new.write_bytes(old.read_bytes().replace(b"scripted call", b"reworked call"))
    rollout = {"steps": [50], "pause": "1h"}
    things = Scripted(testbed, group, source=old, rollout=rollout, config={"note": "private"})
    host = things.serve().host
    parents = [things.converge(namespace, name) for name in "abcd"]
    things.spec["plugin"]["source"] = str(new)
    host.configure(things.reconciler)
    callers = lambda message: {line["parent"] for line in host.logs(message)}  # noqa: E731
    eventually(lambda: len(callers("reworked call")) == 2, "the first step")
    moved = callers("reworked call")

    host.restart()
    eventually(lambda: len(callers("reconciled")) == len(parents), "the passes after a restart")
    assert callers("reworked call") == moved and not callers("scripted call") & moved
    report = api.get("v1", "ConfigMap", f"wasmop-report-{things.name}", "default")
    assert json.loads(report["data"]["reconciler.json"])["status"]["rollout"]["percent"] == 50
    assert "private" not in report["data"]["reconciler.json"]

    host.configure()
    api.wait_gone(report)


def test_a_recorded_digest_from_another_repository_is_not_run(
    testbed, api, registry, group, namespace
):
    elsewhere = registry.push(plugin("scripted"))
    things = Scripted(testbed, group, source=elsewhere).serve()
    things.host.stop()
    things.spec["plugin"]["source"] = f"oci://{registry.address}/trusted/absent:1"
    things.host.configure(things.reconciler)
    things.host.start(wait=False)
    assert "last good" not in things.host.wait_log("reconciler not ready")["cause"]
    things.create(namespace)
    consistently(lambda: not things.host.logs("scripted call"), "no plugin running")


def test_resuming_with_a_new_source_rolls_it_out(fleet):
    fleet.replica()
    serving(fleet, parents=2)
    fleet.apply(mode="suspended")
    fleet.wait("Suspended")
    fleet.things.spec["mode"] = "active"
    upgrade(fleet, version("2", "main", "extra"))
    assert fleet.wait("Serving")["rollout"]["phase"] == "Complete"


def test_a_mistyped_source_stops_it_and_a_moved_parent_can_still_be_deleted(api, fleet):
    fleet.replica()
    old = serving(fleet, {**version("1"), "finalizes": True}, parents=2)
    farewell = script([child(config_map("$NAME-main"), "delete")])
    upgrade(fleet, {**version("2", finalize=farewell), "finalizes": True}, steps=[50], pause="1h")
    [moved] = eventually(lambda: fleet.marked("2"), "the first step")
    source = fleet.things.spec["plugin"]["source"]
    fleet.apply(plugin={"source": f"{source}-typo"}, rollout=QUICK)
    fleet.wait("PluginUnavailable")
    consistently(lambda: fleet.status()["rollout"]["percent"] == 50, "the rollout standing still")

    api.delete(fleet.parent(moved))
    api.wait_gone(fleet.parent(moved))
    assert fleet.status()["digest"] == old


def test_a_fleet_that_cannot_try_it_does_not_approve_it(api, fleet):
    fleet.replica()
    serving(fleet, parents=1)
    api.patch(fleet.parent("p0"), {"metadata": {"annotations": {"wasmop.dev/paused": "true"}}})
    api.wait_condition(fleet.parent("p0"), "False", "Paused")
    upgrade(fleet, version("2", "main"))
    assert "is unknown" in fleet.wait("AwaitingApproval")["rollout"]["message"]


def test_wrong_steps_are_named(fleet):
    fleet.replica()
    fleet.apply(rollout={"steps": [50, 10]})
    assert "spec.rollout.steps" in fleet.wait("InvalidSpec")["conditions"][0]["message"]
