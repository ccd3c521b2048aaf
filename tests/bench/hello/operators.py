"""The two operators, started alike: from disk, with their default flags and logging."""

import json
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import yaml

from bench.harness.floor import CONCURRENCY
from bench.harness.memory import evict
from bench.hello.job import GROUP
from testbed import DIST, Cluster, Json, Process, Testbed, plugin, reconciler, rule

PEER = DIST / "bench" / "operator"
TIMEOUT = 3600.0
QUIET_SECONDS = 1.0
# Two ticks of the kernel's clock: what timers take.
QUIET_CPU_SECONDS = 0.025
# Even when idle, wasmop works out each Reconciler's status twice a second.
QUIET_CPU_SECONDS_PER_RECONCILER = 0.001


class Operator(ABC):
    process: Process
    # By the wall clock, which the audit log also uses.
    started_at: float
    passes_metric: str
    _quiet_cpu_seconds = QUIET_CPU_SECONDS

    def __init__(self, testbed: Testbed, program: Path) -> None:
        self._testbed = testbed
        # A copy of its own, which no other process maps and no build replaces.
        self._program = Path(shutil.copy(program, testbed.workspace.directory("program")))

    def start(self, cluster: Cluster, *flags: str) -> None:
        arguments = [*self._arguments(), f"--kubeconfig={cluster.operator.kubeconfig}", *flags]
        evict(*self._mapped_files())
        self.started_at = time.time()
        self.process = self._testbed.spawn(self._program, *arguments)

    def wait_ready(self) -> None:
        self.process.wait_until(lambda: self._is_ready(self.process.output()), "starting", TIMEOUT)

    def wait_quiet(self) -> None:
        """Wait for a second in which it uses next to no CPU."""
        seen: list[tuple[float, float]] = []

        def is_quiet() -> bool:
            now, used = time.monotonic(), self.process.cpu_seconds()
            seen.append((now, used))
            return any(
                now - at >= QUIET_SECONDS and used - by < self._quiet_cpu_seconds for at, by in seen
            )

        self.process.wait_until(is_quiet, "becoming idle")

    def stop(self) -> None:
        assert self.process.stop() == 0, self.process.output()[-4000:]

    def _mapped_files(self) -> list[Path]:
        return [self._program]

    @abstractmethod
    def _arguments(self) -> list[str]: ...

    @abstractmethod
    def _is_ready(self, log: str) -> bool: ...


class Wasmop(Operator):
    passes_metric = "wasmop_reconciles_total"

    def __init__(self, testbed: Testbed, program: Path, reconcilers: Sequence[Json]) -> None:
        super().__init__(testbed, program)
        self._count = len(reconcilers)
        self._quiet_cpu_seconds += self._count * QUIET_CPU_SECONDS_PER_RECONCILER
        self._cache = f"--cache-dir={testbed.cache}"
        self._config = testbed.workspace.directory("config") / "reconcilers.yaml"
        self._config.write_text("\n---\n".join(map(json.dumps, reconcilers)))

    def crd(self, source: Path) -> Json:
        """A plugin's CRD. This also leaves the plugin compiled."""
        done = self._testbed.workspace.run(self._program, "inspect", source, "--crds", self._cache)
        crd: Json = next(filter(None, yaml.safe_load_all(done.stdout)))
        return crd

    def prepare(self, cluster: Cluster) -> None:
        """Run until its plugins are compiled and their CRDs installed."""
        self.start(cluster)
        self.wait_ready()
        self.stop()

    def _mapped_files(self) -> list[Path]:
        return [self._program, *filter(Path.is_file, self._testbed.cache.rglob("*"))]

    def _arguments(self) -> list[str]:
        return ["run", f"--config={self._config}", self._cache]

    def _is_ready(self, log: str) -> bool:
        return log.count("reconciler ready") >= self._count


class Peer(Operator):
    passes_metric = "controller_runtime_reconcile_total"

    def __init__(self, testbed: Testbed, group: str = GROUP) -> None:
        if not PEER.exists():
            raise FileNotFoundError(f"{PEER} is missing: run `make bench-programs`")
        super().__init__(testbed, PEER)
        self._group = group

    def _arguments(self) -> list[str]:
        return [f"--group={self._group}", f"--concurrency={CONCURRENCY}"]

    def _is_ready(self, log: str) -> bool:
        return "Starting workers" in log


def hello_reconciler(name: str = "hello", group: str = GROUP, source: Path | None = None) -> Json:
    grants = {"manage": [rule("apps", "deployments"), rule("", "services")]}
    return reconciler(name, f"{group}/v1", "Hello", source or plugin("hello"), permissions=grants)
