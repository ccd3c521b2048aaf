"""The host's memory follows what it serves, not what else is in the cluster or came before."""

from concurrent.futures import ThreadPoolExecutor

from testbed import eventually
from testbed.scripted import Scripted, config_map

MIB = 1 << 20


def test_unrelated_objects_of_a_childs_kind_are_never_loaded(testbed):
    cluster = testbed.new_cluster()
    namespace = cluster.namespace()
    things = Scripted(testbed, cluster=cluster).serve()
    parent = things.converge(namespace, objects=[config_map("settings")])
    before = things.host.rss(peak=True)

    # 64 MiB, as much as 10,000 ordinary objects, in a tenth of the requests.
    unrelated = (config_map(f"unrelated-{n}", namespace, text="x" * 65536) for n in range(1024))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cluster.api.create, unrelated))
    things.look(parent)
    assert things.host.rss(peak=True) - before < 16 * MIB
    things.host.restart()
    things.look(parent)
    assert things.host.rss(peak=True) - before < 16 * MIB


def test_memory_levels_off_while_parents_come_and_go_and_a_plugin_floods_the_log(testbed):
    # A cluster with no garbage collector, which would compete for the cores.
    cluster = testbed.remote
    api, namespace = cluster.api, cluster.namespace()
    with Scripted(testbed, cluster=cluster, limits={"time": "1s"}) as things:
        flooder = things.serve().create(namespace, "flooder", misbehave="flood")

        def churn(start, stop):
            # What is kept of each parent would add up to megabytes in a round.
            keys = {"objects": [config_map("$NAME")], "status": {"ballast": "x" * 65536}}
            for turn in range(start, stop):
                parents = [things.create(namespace, f"p{turn}-{n}", **keys) for n in range(25)]
                for parent in parents:
                    api.wait_condition(parent)
                    api.delete(parent)
                    api.delete(config_map(parent["metadata"]["name"], namespace))
                things.look(flooder)

        churn(0, 3)
        before = things.host.rss()
        churn(3, 11)
        eventually(lambda: things.host.rss() - before < 12 * MIB, "memory to level off")
