"""Figures as they are measured."""

from collections import defaultdict
from collections.abc import Sequence

from bench.harness.results import SIDES, Limit, Row, Side
from bench.harness.table import number


class Samples:
    def __init__(self, title: str) -> None:
        self._title = title
        self._figures: dict[tuple[Side, str], list[float]] = defaultdict(list)

    def add(self, side: Side, **figures: float) -> None:
        for name, value in figures.items():
            self._figures[side, name].append(value)
        listed = ", ".join(f"{name} {number(value)}" for name, value in figures.items())
        print(f"{self._title}, {side}: {listed}", flush=True)

    def of(self, side: Side, figure: str) -> Sequence[float]:
        return self._figures[side, figure]

    def row(self, figure: str, key: str, measure: str, unit: str, *limits: Limit) -> Row:
        wasmop, peer, floor = (self.of(side, figure) for side in SIDES)
        return Row(key, measure, unit, wasmop, peer, floor, limits)
