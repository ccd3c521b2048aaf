"""The same Hello job through wasmop, a controller-runtime operator and a bare client."""

import argparse
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from bench.harness import results, table
from bench.harness.flags import flag_parser, positive
from bench.harness.results import SIDES, Row
from bench.hello import converge, latency, plugins, resident, restart
from bench.hello.arena import Arena
from bench.hello.samples import Samples
from testbed import Testbed

ROWS = ("converge", "latency", "restart", "resident", "plugins")


def parse_flags() -> argparse.Namespace:
    parser = flag_parser(__doc__)
    flag = parser.add_argument
    flag("--rows", nargs="+", choices=ROWS, default=ROWS, help="what to measure")
    flag("--sides", nargs="+", choices=SIDES, default=SIDES, help="who takes part")
    flag("--sizes", nargs="+", type=positive, default=[1000, 10_000], help="numbers of parents")
    flag("--repeats", type=positive, default=3, help="of each row but plugins")
    flag("--plugins", type=positive, default=100, help="distinct plugins in one wasmop")
    flag("--processes", type=positive, default=20, help="controller-runtime processes for that")
    flags = parser.parse_args()
    least = latency.LEAST_PARENTS
    if "latency" in flags.rows and max(flags.sizes) < least:
        parser.error(f"latency needs one of --sizes to be at least {least}")
    return flags


class Run:
    """Saves each row as it is measured, and goes on after a failure."""

    def __init__(self, arena: Arena, flags: argparse.Namespace) -> None:
        self._arena = arena
        self._flags = flags
        self.rows: dict[str, Row] = {}
        self.failures: list[str] = []

    def measure(self) -> None:
        arena, flags = self._arena, self._flags
        converged: dict[int, Samples] = {}
        for size in flags.sizes:
            # Latency and restart are measured on the clusters that the largest size leaves.
            rows = {"converge", "latency", "restart"} if size == max(flags.sizes) else {"converge"}
            if rows := rows.intersection(flags.rows):
                converged[size] = self._at_size(size, rows)
        for size in sorted(converged):
            if 10 * size in converged:
                with self._attempt(f"growth from {size}"):
                    self._save(converge.growth(converged[size], converged[10 * size]))
        if "resident" in flags.rows and "wasmop" in arena.sides:
            with self._attempt("resident"):
                self._save(resident.measure(arena, flags.repeats))
        if "plugins" in flags.rows:
            self._many_plugins()

    def _at_size(self, size: int, rows: set[str]) -> Samples:
        arena = self._arena
        converging, reacting, restarting = (
            Samples(f"{name} {size}") for name in ("converge", "latency", "restart")
        )
        for side in arena.turns(self._flags.repeats):
            if side == "floor" and "converge" not in rows:
                continue
            with self._attempt(f"converge {size}, {side}"), arena.cluster() as cluster:
                converge.measure(arena, cluster, side, size, converging)
                if "converge" in rows:
                    self._save(converge.rows(converging, size))
                if "latency" in rows and side != "floor":
                    with self._attempt(f"latency {size}, {side}"):
                        latency.measure(cluster.api, side, size, reacting)
                        self._save(latency.rows(reacting, size))
                if "restart" in rows and side != "floor":
                    with self._attempt(f"restart {size}, {side}"):
                        restart.measure(arena, cluster, side, size, restarting)
                        self._save(restart.rows(restarting, size))
        return converging

    def _many_plugins(self) -> None:
        count, processes = self._flags.plugins, self._flags.processes
        samples = Samples(f"{count} plugins")
        for side in self._arena.sides:
            if side != "floor":
                with self._attempt(f"plugins, {side}"):
                    plugins.measure(self._arena, side, count, processes, samples)
                    self._save(plugins.rows(samples, count, processes))

    @contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            traceback.print_exc()
            self.failures.append(what)

    def _save(self, rows: list[Row]) -> None:
        results.save(*rows)
        self.rows |= {row.key: row for row in rows}


def main() -> None:
    flags, began = parse_flags(), time.monotonic()
    with Testbed() as testbed:
        run = Run(Arena(testbed, flags.wasmop, flags.sides), flags)
        run.measure()
    print(f"\n{table.markdown(run.rows.values())}")
    print(f"\nThat took {(time.monotonic() - began) / 60:.1f} minutes.")
    if run.failures:
        sys.exit(f"These failed, for the causes above: {'; '.join(run.failures)}")


if __name__ == "__main__":
    main()
