"""The memory and idle CPU of many distinct plugins in one wasmop, against a process for each."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.harness.memory import Memory
from bench.harness.results import Limit, Row, Side
from bench.harness.usage import Usage
from bench.hello import job
from bench.hello.arena import Arena
from bench.hello.operators import Operator, Peer, hello_reconciler
from bench.hello.samples import Samples
from bench.hello.writes import Writes
from testbed import Cluster, plugin

PARENTS_EACH = 10
IDLE_SECONDS = 30


def measure(arena: Arena, side: Side, plugins: int, processes: int, samples: Samples) -> None:
    if side == "wasmop":
        folder, groups = arena.testbed.workspace.directory("plugins"), _groups(plugins)
        wasmop = arena.wasmop(
            *(
                hello_reconciler(f"hello-{number}", group, _distinct_hello(folder, group))
                for number, group in enumerate(groups)
            )
        )
        with arena.cluster(groups=()) as cluster:
            wasmop.prepare(cluster)
            samples.add(side, **_converged(arena, cluster, groups, [wasmop], scale=1))
    else:
        groups = _groups(processes)
        peers = [Peer(arena.testbed, group) for group in groups]
        with arena.cluster(groups) as cluster:
            samples.add(side, **_converged(arena, cluster, groups, peers, plugins / processes))


def rows(samples: Samples, plugins: int, processes: int) -> list[Row]:
    measure = f"Memory (PSS) of {plugins} plugins with {PARENTS_EACH} parents each"
    whole = samples.row("proportional", "plugins", measure, "MiB", Limit(1 / 15, "peer"))
    note = f"controller-runtime: {processes} processes, scaled" if processes != plugins else ""
    return [
        replace(whole, note=note),
        samples.row("anonymous", "plugins-anonymous", "Of that, anonymous", "MiB"),
        samples.row("idle", "plugins-idle", "CPU of those, when idle", "millicores"),
    ]


def _groups(count: int) -> list[str]:
    return [f"g{number}.example.com" for number in range(count)]


def _distinct_hello(folder: Path, name: str) -> Path:
    """Hello with an empty custom section of this name: another digest, so it is compiled anew."""
    section = bytes([0, len(name) + 1, len(name)]) + name.encode()
    path = folder / f"{name}.wasm"
    path.write_bytes(plugin("hello").read_bytes() + section)
    return path


def _converged(
    arena: Arena,
    cluster: Cluster,
    groups: Sequence[str],
    operators: Sequence[Operator],
    scale: float,
) -> dict[str, float]:
    parents = [parent for group in groups for parent in job.parents(PARENTS_EACH, group)]
    arena.populate(cluster, parents)
    writes = Writes(cluster)
    for operator in operators:
        operator.start(cluster)
    writes.wait_converged(len(parents), *operators)
    memories = [Memory.of(operator.process.pid) for operator in operators]
    usages = [Usage(operator.process.pid) for operator in operators]
    time.sleep(IDLE_SECONDS)
    idle = sum(usage.cpu_milliseconds() for usage in usages) / IDLE_SECONDS
    job.verify(cluster.api, len(parents), groups)
    return {
        "proportional": scale * sum(memory.proportional for memory in memories),
        "anonymous": scale * sum(memory.anonymous for memory in memories),
        "idle": scale * idle,
        "writes": scale * len(writes.times()),
    }
