"""The memory of a small installation: Hello and Memcached, with 100 parents between them."""

from bench.harness.memory import Memory
from bench.harness.results import Limit, Row
from bench.hello import job
from bench.hello.arena import Arena
from bench.hello.operators import hello_reconciler
from bench.hello.samples import Samples
from bench.hello.writes import Writes
from testbed import plugin, reconciler, rule

EACH = 50
API_VERSION = f"{job.GROUP}/v1"


def measure(arena: Arena, repeats: int) -> list[Row]:
    grants = {"manage": [rule("apps", "deployments")]}
    source = plugin("memcached")
    memcached = reconciler("memcached", API_VERSION, "Memcached", source, permissions=grants)
    wasmop, samples = arena.wasmop(hello_reconciler(), memcached), Samples("Hello and Memcached")
    for _ in range(repeats):
        with arena.cluster(groups=()) as cluster:
            wasmop.prepare(cluster)
            arena.populate(cluster, job.parents(EACH) + job.parents(EACH, kind="Memcached"))
            writes = Writes(cluster)
            wasmop.start(cluster)
            writes.wait_converged(2 * EACH, wasmop)
            memory = Memory.of(wasmop.process.pid)
            job.verify(cluster.api, EACH)
            assert len(cluster.api.list("apps/v1", "Deployment")) == 2 * EACH
            assert all("status" in each for each in cluster.api.list(API_VERSION, "Memcached"))
            parts = {"anonymous": memory.anonymous, "file": memory.file}
            samples.add("wasmop", resident=memory.resident, **parts, writes=len(writes.times()))
    whole = f"Resident memory with Hello, Memcached and {2 * EACH} parents"
    return [
        samples.row("resident", "resident", whole, "MiB", Limit(30)),
        samples.row("anonymous", "resident-anonymous", "Of that, anonymous", "MiB"),
        samples.row("file", "resident-file", "Of that, mapped from files", "MiB"),
    ]
