"""What every measurement starts from: the programs, and a fresh control plane."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.harness.floor import Floor
from bench.harness.results import Side
from bench.hello.job import GROUP
from bench.hello.operators import Operator, Peer, Wasmop, hello_reconciler
from testbed import Cluster, Json, Testbed, plugin


class Arena:
    def __init__(self, testbed: Testbed, program: Path, sides: Sequence[Side]) -> None:
        self.testbed = testbed
        self.sides = sides
        self._program = program
        wasmop = self.wasmop(hello_reconciler())
        self._crd = wasmop.crd(plugin("hello"))
        self.operators: dict[Side, Operator] = {"wasmop": wasmop}
        if "peer" in sides:
            self.operators["peer"] = Peer(testbed)

    def wasmop(self, *reconcilers: Json) -> Wasmop:
        return Wasmop(self.testbed, self._program, reconcilers)

    def turns(self, repeats: int) -> Iterator[Side]:
        """Each side goes first in turn, so that a change in the machine's speed falls on all."""
        for repeat in range(repeats):
            first = repeat % len(self.sides)
            yield from [*self.sides[first:], *self.sides[:first]]

    @contextmanager
    def cluster(self, groups: Iterable[str] = (GROUP,)) -> Iterator[Cluster]:
        """With Hello's CRD in these API groups. What is started meanwhile ends with it."""
        with self.testbed.scope():
            cluster = self.testbed.new_cluster(controllers=False)
            for group in groups:
                crd = copy.deepcopy(self._crd)
                crd["metadata"]["name"], crd["spec"]["group"] = f"hellos.{group}", group
                cluster.api.create(crd)
            yield cluster

    def populate(self, cluster: Cluster, parents: Sequence[Json]) -> None:
        for api_version, kind in {(each["apiVersion"], each["kind"]) for each in parents}:
            cluster.api.wait_for_kind(api_version, kind)
        floor = Floor(self.testbed, cluster.admin)
        floor.send([[floor.create(parent)]] for parent in parents)
