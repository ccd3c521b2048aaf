"""What ten times the children of one parent cost in CPU and memory."""

import statistics
from pathlib import Path

from bench.harness import results, table
from bench.harness.flags import flag_parser, positive
from bench.harness.results import Limit, Row
from bench.harness.usage import Usage
from bench.hello.operators import Wasmop
from bench.hello.samples import Samples
from testbed import Cluster, Testbed
from testbed.fleet import version
from testbed.scripted import Scripted, config_map

FACTOR = 10
LIMIT = Limit(11)
FIGURES = {"cpu": ("CPU", "ms"), "memory": ("Added memory", "MiB")}


def converge(testbed: Testbed, cluster: Cluster, program: Path, count: int) -> dict[str, float]:
    """What a new wasmop uses from the creation of a parent until it is at rest."""
    names = [str(index) for index in range(count)]
    things = Scripted(testbed, cluster=cluster, config=version("wanted", *names))
    wasmop = Wasmop(testbed, program, [things.reconciler])
    wasmop.start(cluster)
    wasmop.wait_ready()
    # What any first parent costs would count at both sizes, and flatter the ratio.
    things.converge(cluster.namespace(), objects=[config_map("first")])
    wasmop.wait_quiet()

    namespace, since = cluster.namespace(), cluster.audit.mark()
    usage = Usage(wasmop.process.pid)
    # Without a script of its own it gets the config's.
    parent = cluster.api.create({**things.manifest(namespace, "many"), "spec": {}})
    cluster.api.wait_condition(parent)
    wasmop.wait_quiet()
    used = {"cpu": usage.cpu_milliseconds(), "memory": usage.added_mebibytes()}
    wasmop.stop()

    children = cluster.api.list("v1", "ConfigMap", namespace)
    marks = {each["metadata"]["name"]: each["data"]["mark"] for each in children}
    assert marks == {f"many-{name}": "wanted" for name in names}
    assert len(cluster.audit.writes(since, resource="configmaps")) == count
    return used


def growth(figure: str, size: int, few: Samples, many: Samples) -> Row:
    (measure, unit), sizes = FIGURES[figure], f"{FACTOR * size:,} children against {size:,}"
    small, large = few.of("wasmop", figure), many.of("wasmop", figure)
    medians = " against ".join(
        table.quantity(statistics.median(each), unit) for each in (large, small)
    )
    ratios = [more / less for less, more in zip(small, large, strict=True)]
    return Row(
        f"children-{figure}", f"{measure} for {sizes}", "x", ratios, limits=[LIMIT], note=medians
    )


def main() -> None:
    parser = flag_parser(__doc__)
    parser.add_argument("--size", type=positive, default=100, help="the smaller number of children")
    parser.add_argument("--repeats", type=positive, default=5, help="of both sizes")
    flags = parser.parse_args()
    samples = {count: Samples(f"{count} children") for count in (flags.size, FACTOR * flags.size)}
    with Testbed() as testbed:
        cluster = testbed.new_cluster()
        for _ in range(flags.repeats):
            for count, figures in samples.items():
                figures.add("wasmop", **converge(testbed, cluster, flags.wasmop, count))
    rows = [growth(figure, flags.size, *samples.values()) for figure in FIGURES]
    results.save(*rows)
    print(f"\n{table.markdown(rows)}")


if __name__ == "__main__":
    main()
