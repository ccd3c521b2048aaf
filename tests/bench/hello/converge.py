"""Time, CPU and memory to converge new parents, and how they grow with the number of parents."""

import statistics

from bench.harness.floor import Floor
from bench.harness.memory import Memory
from bench.harness.results import Limit, Row, Side
from bench.hello import job
from bench.hello.arena import Arena
from bench.hello.operators import Operator
from bench.hello.samples import Samples
from bench.hello.writes import Writes
from testbed import Cluster

# The size that the target for peak memory is about.
LARGE = 10_000


def measure(arena: Arena, cluster: Cluster, side: Side, size: int, samples: Samples) -> None:
    """Leaves the side's operator running."""
    if side == "floor":
        figures, writes = _bare(arena, cluster, size)
    else:
        figures, writes = _operated(arena, cluster, arena.operators[side], size)
    sent = writes.tally()
    job.verify_writes(sent, size)
    job.verify(cluster.api, size)
    samples.add(side, **figures, writes=sent.total())


def rows(samples: Samples, size: int) -> list[Row]:
    parents, half = f"{size:,} parents", Limit(0.5, "peer")
    quick = (Limit(1.15, "floor"), Limit(1.0, "peer"))
    no_more = Limit(len(job.WRITES_EACH) * size)
    light = [half] if size >= LARGE else []
    return [
        samples.row("seconds", f"converge-{size}", f"Time to converge {parents}", "s", *quick),
        samples.row("writes", f"converge-{size}-writes", f"Writes for {parents}", "", no_more),
        samples.row("cpu", f"cpu-{size}", f"CPU to converge {parents}", "s", half),
        samples.row("peak", f"peak-{size}", f"Peak memory with {parents}", "MiB", *light),
    ]


def growth(few: Samples, tenfold: Samples) -> list[Row]:
    def ratios(side: Side, figure: str) -> list[float]:
        base = few.of(side, figure)
        return [each / statistics.median(base) for each in tenfold.of(side, figure) if base]

    return [
        Row(
            f"parents-{name.lower()}",
            f"Added {name} for ten times the parents",
            "x",
            ratios("wasmop", figure),
            ratios("peer", figure),
            limits=[Limit(11)],
        )
        for name, figure in (("CPU", "added_cpu"), ("memory", "added_memory"))
    ]


def _bare(arena: Arena, cluster: Cluster, size: int) -> tuple[dict[str, float], Writes]:
    arena.populate(cluster, job.parents(size))
    floor, writes = Floor(arena.testbed, cluster.operator), Writes(cluster)
    hellos = cluster.api.list(f"{job.GROUP}/v1", "Hello")
    seconds = floor.send(job.bare_writes(floor, hello) for hello in hellos).seconds
    return {"seconds": seconds}, writes


def _operated(
    arena: Arena, cluster: Cluster, operator: Operator, size: int
) -> tuple[dict[str, float], Writes]:
    cluster.api.wait_for_kind(f"{job.GROUP}/v1", "Hello")
    operator.start(cluster)
    operator.wait_ready()
    operator.wait_quiet()
    empty, empty_cpu = Memory.of(operator.process.pid), operator.process.cpu_seconds()
    operator.stop()

    arena.populate(cluster, job.parents(size))
    writes = Writes(cluster)
    operator.start(cluster)
    writes.wait_converged(size, operator)
    memory, cpu = Memory.of(operator.process.pid), operator.process.cpu_seconds()
    figures = {
        "seconds": max(writes.times()) - operator.started_at,
        "cpu": cpu,
        "peak": memory.peak,
        "added_cpu": cpu - empty_cpu,
        "added_memory": memory.anonymous - empty.anonymous,
    }
    return figures, writes
