"""A restart over converged parents: its writes, and its time against a bare list."""

import time

from bench.harness.floor import Floor
from bench.harness.memory import Memory
from bench.harness.metrics import sum_series
from bench.harness.results import Limit, Row, Side
from bench.hello import job
from bench.hello.arena import Arena
from bench.hello.operators import QUIET_SECONDS, Operator
from bench.hello.samples import Samples
from bench.hello.writes import Writes
from testbed import Cluster
from testbed.fleet import fetch
from testbed.waiting import TIMEOUT

KINDS = ((f"{job.GROUP}/v1", "Hello"), ("apps/v1", "Deployment"), ("v1", "Service"))
# The resolution of the time. `eventually` backs off, and would blur it.
POLL_SECONDS = 0.05


def measure(arena: Arena, cluster: Cluster, side: Side, size: int, samples: Samples) -> None:
    operator, port = arena.operators[side], arena.testbed.workspace.port()
    operator.stop()
    writes = Writes(cluster)
    operator.start(cluster, f"--metrics-addr=127.0.0.1:{port}")
    seconds = _last_pass(operator, port, size) - operator.started_at
    operator.wait_quiet()
    cpu, peak = operator.process.cpu_seconds(), Memory.of(operator.process.pid).peak
    samples.add(side, seconds=seconds, writes=len(writes.times()), cpu=cpu, peak=peak)
    if side == "wasmop":
        calls = _metric(port, "wasmop_plugin_cpu_seconds_sum")
        paths = [cluster.api.path(*kind) for kind in KINDS]
        listing = Floor(arena.testbed, cluster.operator).list(*paths).seconds
        samples.add("floor", seconds=listing + calls, listing=listing, calls=calls)


def rows(samples: Samples, size: int) -> list[Row]:
    restart = f"Restart over {size:,} parents"
    return [
        samples.row("seconds", "restart-time", f"{restart}: time to idle", "s", Limit(2, "floor")),
        samples.row("writes", "restart-writes", f"{restart}: writes", "", Limit(0)),
    ]


def _last_pass(operator: Operator, port: int, size: int) -> float:
    """When the count of passes last moved, once there has been one for each parent."""
    operator.process.wait_for_port(port)
    passes, moved_at = 0.0, time.time()
    while passes < size or time.time() - moved_at < QUIET_SECONDS:
        assert time.time() - operator.started_at < TIMEOUT, f"{passes:.0f} passes, and not idle"
        time.sleep(POLL_SECONDS)
        if (now := _metric(port, operator.passes_metric)) != passes:
            passes, moved_at = now, time.time()
    return moved_at


def _metric(port: int, name: str) -> float:
    status, text = fetch(port, "/metrics")
    assert status == 200, "the operator serves no metrics; it may have ended"
    return sum_series(text, name)
