"""Whether memory, descriptors, threads and watches level off as parents and plugins change."""

import os
import statistics
import time
from collections import deque
from pathlib import Path

from bench.harness import results, table
from bench.harness.flags import flag_parser, positive
from bench.harness.memory import Memory
from bench.harness.results import Limit, Row
from bench.harness.watches import Watches
from bench.hello.operators import Wasmop
from bench.hello.samples import Samples
from testbed import Json, Testbed, eventually, plugin
from testbed.host import READY_TIMEOUT
from testbed.scripted import Scripted, config_map

SAMPLES = 120
TAG = "churn/scripted:latest"
# What is sampled, and by how much it may grow. A leak of one for each reload would be 20.
FIGURES = {
    "memory": ("Resident memory", "MiB", Limit(2)),
    # The kernel may drop pages of files at any time, which would hide growth in the figure above.
    "memory-anonymous": ("Anonymous memory", "MiB", Limit(2)),
    "descriptors": ("Descriptors", "", Limit(4)),
    "threads": ("Threads", "", Limit(4)),
    "watches": ("Watches", "", Limit(4)),
}


class Churn:
    """A steady number of parents. Each has a child, and a read that needs its own watch."""

    def __init__(self, testbed: Testbed, program: Path, size: int) -> None:
        self._testbed = testbed
        self._api = testbed.cluster.api
        self._namespace = testbed.cluster.namespace()
        self._watches = Watches(testbed.cluster)
        self._digests: list[str] = []
        self._things = Scripted(testbed, source=self.publish())
        self._things.spec["plugin"]["poll"] = "2s"
        self._wasmop = Wasmop(testbed, program, [self._things.reconciler])
        self._wasmop.start(testbed.cluster)
        self._wasmop.wait_ready()
        self._live: deque[Json] = deque()
        self._marks: dict[str, str] = {}
        for index in range(size):
            self._create(f"first-{index}")
        self.wait_right()

    def step(self, number: int) -> None:
        """Create a parent, edit one in the middle of its life, and delete the oldest."""
        self._create(f"later-{number}")
        edited = self._live[len(self._live) // 2]
        self._things.play(edited, **self._script(edited["metadata"]["name"], f"edit-{number}"))
        oldest = self._live.popleft()
        self._api.delete(oldest)
        del self._marks[oldest["metadata"]["name"]]

    def publish(self) -> str:
        """Move the tag to the same plugin under a new digest."""
        path = self._testbed.workspace.directory("edition") / "scripted.wasm"
        custom_section = bytes([0, 10, 1, ord("e")]) + os.urandom(8)
        path.write_bytes(plugin("scripted").read_bytes() + custom_section)
        url = self._testbed.registry.push(path, TAG)
        found = self._testbed.workspace.run("crane", "digest", url.removeprefix("oci://"))
        self._digests.append(found.stdout.strip())
        return url

    def sample(self) -> dict[str, float]:
        pid = self._wasmop.process.pid
        memory = Memory.of(pid)
        return {
            "memory": memory.resident,
            "memory-anonymous": memory.anonymous,
            "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
            "threads": len(os.listdir(f"/proc/{pid}/task")),
            "watches": self._watches.count(),
        }

    def wait_right(self) -> None:
        """Wait until the last digest is served, and the children are those of the live parents."""

        def is_right() -> bool:
            assert self._digests[-1] in self._wasmop.process.output(), "the last digest"
            children = self._api.list("v1", "ConfigMap", self._namespace)
            marks = {each["metadata"]["name"]: each["data"]["mark"] for each in children}
            assert marks == self._marks
            return True

        eventually(is_right, "the right children", READY_TIMEOUT)
        # On a busy machine one digest may replace another that is still being compiled.
        served = sum(digest in self._wasmop.process.output() for digest in self._digests)
        assert served > len(self._digests) / 2, f"only {served} digests were served"

    def _create(self, name: str) -> None:
        self._live.append(self._things.create(self._namespace, name, **self._script(name, "new")))

    def _script(self, name: str, mark: str) -> Json:
        self._marks[name] = mark
        read = {"get": {"apiVersion": "v1", "kind": "ConfigMap", "name": f"{name}-{mark}"}}
        return {"objects": [config_map(name, mark=mark)], "reads": [read], "mustRead": True}


def run(churn: Churn, seconds: float, rate: int, reloads: int) -> Samples:
    samples, steps = Samples("churn"), int(seconds * rate)
    began = time.monotonic()
    for step in range(steps):
        time.sleep(max(0, began + step / rate - time.monotonic()))
        churn.step(step)
        if is_due(step, steps, SAMPLES):
            samples.add("wasmop", **churn.sample())
        if is_due(step, steps, reloads):
            churn.publish()
    churn.wait_right()
    return samples


def is_due(step: int, steps: int, times: int) -> bool:
    """True for that many of the steps, evenly spaced."""
    return step * times % steps < times


def growth(runs: list[Samples], figure: str, minutes: int) -> Row:
    """From the median of a run's second quarter to that of its last. The first warms up."""
    measure, unit, limit = FIGURES[figure]
    early, late = [], []
    for samples in runs:
        series = samples.of("wasmop", figure)
        quarter = len(series) // 4
        early.append(statistics.median(series[quarter : 2 * quarter]))
        late.append(statistics.median(series[-quarter:]))
    return Row(
        f"churn-{figure}",
        f"{measure}, growth in {minutes} min of churn",
        unit,
        wasmop=[after - before for before, after in zip(early, late, strict=True)],
        limits=[limit],
        note=f"to {table.quantity(statistics.median(late), unit)}",
    )


def main() -> None:
    parser = flag_parser(__doc__)
    flag = parser.add_argument
    flag("--minutes", type=positive, default=20, help="of a run")
    flag("--size", type=positive, default=50, help="parents at any time")
    flag("--rate", type=positive, default=2, help="creations, edits and deletions a second, each")
    flag("--reload", type=positive, default=30, help="seconds from one digest to the next")
    flag("--repeats", type=positive, default=1, help="runs")
    flags = parser.parse_args()
    seconds, runs = 60 * flags.minutes, []
    for _ in range(flags.repeats):
        with Testbed() as testbed:
            churn = Churn(testbed, flags.wasmop, flags.size)
            runs.append(run(churn, seconds, flags.rate, seconds // flags.reload))
    rows = [growth(runs, figure, flags.minutes) for figure in FIGURES]
    results.save(*rows)
    print(f"\n{table.markdown(rows)}")


if __name__ == "__main__":
    main()
