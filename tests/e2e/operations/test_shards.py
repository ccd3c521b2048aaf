"""Shards divide the parents, and never share one."""

from urllib.parse import unquote_plus

from testbed import eventually
from testbed.fleet import version

PARENTS = 30


def served_by(hosts):
    return [{line["parent"] for line in host.logs("reconciled")} for host in hosts]


def test_three_shards_divide_the_parents_and_becoming_two_loses_nothing(api, cluster, fleet):
    start = cluster.audit.mark()
    three = fleet.shards(3)
    fleet.apply(config={**version("1"), "finalizes": True})
    fleet.wait("Serving")
    fleet.populate(PARENTS)
    eventually(lambda: fleet.status()["parents"]["ready"] == PARENTS, "the shards' sum")
    shares = served_by(three)
    assert all(shares) and sum(map(len, shares)) == len(set().union(*shares)) == PARENTS
    watches = cluster.audit.requests(start, resource="configmaps", verb="list")
    selectors = {unquote_plus(each.uri) for each in watches if fleet.name in each.uri}
    assert len(selectors) == 3 and all("wasmop.dev/bucket in (" in each for each in selectors)

    before = {each["metadata"]["uid"] for each in fleet.children()}
    since = cluster.audit.mark()
    two = fleet.shards(2)
    for old in three:
        # Each new shard shares parents with each old one, so none may start yet.
        for new in two:
            new.wait_log("standing by")
            assert not new.logs("leading")
        old.stop()
    eventually(lambda: sum(map(len, served_by(two))) == PARENTS, "the new shards' passes")
    eventually(lambda: set(fleet.status()["shards"]) == {"0/2", "1/2"}, "the old entries going")
    assert cluster.audit.writes(since, namespace=fleet.namespace) == []
    assert {each["metadata"]["uid"] for each in fleet.children()} == before

    # The Reconciler is held until every shard has let go of its own parents.
    two[1].stop()
    api.delete(fleet.reconciler)
    eventually(lambda: set(fleet.status()["shards"]) == {"1/2"}, "the first shard leaving")
    two[1].start(wait=False)
    api.wait_gone(fleet.reconciler)
    parents = api.list(fleet.things.api_version, fleet.things.kind, fleet.namespace)
    assert not [each for each in parents if "cleanup" in str(each["metadata"]["finalizers"])]


def test_a_shard_that_nobody_serves_is_named_and_a_moved_bucket_label_is_repaired(api, fleet):
    fleet.replica("--shard", "0/2")
    fleet.apply()
    assert "1/2" in fleet.wait("ShardMissing")["conditions"][0]["message"]
    fleet.replica("--shard", "1/2")
    fleet.wait("Serving")
    fleet.populate(1)
    [child] = fleet.children()
    bucket = child["metadata"]["labels"]["wasmop.dev/bucket"]
    api.patch(child, {"metadata": {"labels": {"wasmop.dev/bucket": str(int(bucket) ^ 1)}}})
    repaired = api.wait(
        child, lambda live: live["metadata"]["labels"]["wasmop.dev/bucket"] == bucket
    )
    assert repaired["metadata"]["uid"] == child["metadata"]["uid"]
