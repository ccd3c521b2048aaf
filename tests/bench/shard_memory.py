"""The memory of three shards against one process, over the same converged parents."""

from testbed import Testbed, eventually, unique
from testbed.fleet import Fleet, version
from testbed.host import Host

PARENTS = 1500
# Above 32 KiB an object is cached as it is. Smaller copies of one text would compress to nothing.
CHILD_BYTES = 40_000


def settled_mebibytes(hosts: list[Host]) -> str:
    def served() -> int:
        return len({line["parent"] for host in hosts for line in host.logs("reconciled")})

    eventually(lambda: served() == PARENTS, "a pass over each parent", 600)
    sizes = ", ".join(f"{host.rss() / 2**20:.0f}" for host in hosts)
    for host in hosts:
        host.stop()
    return sizes


def main() -> None:
    with Testbed() as testbed:
        group, config = f"{unique('g')}.example.com", version("x" * CHILD_BYTES)
        fleet = Fleet(testbed, group, unique("r"), testbed.cluster.namespace(), config=config)
        first = fleet.replica()
        fleet.apply()
        fleet.wait("Serving")
        fleet.populate(PARENTS)
        settled_mebibytes([first])
        print(f"{PARENTS} parents, each with a child of {CHILD_BYTES} bytes; resident MiB")
        print(f"one process: {settled_mebibytes([fleet.replica()])}")
        print(f"three shards: {settled_mebibytes(fleet.shards(3))}")


if __name__ == "__main__":
    main()
