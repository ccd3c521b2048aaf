"""The rows of the results table. Each is a file, so a partial run replaces only its own."""

import json
import os
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from testbed import ROOT

FOLDER = Path(os.environ.get("WASMOP_BENCH_RESULTS", ROOT / "target" / "bench"))

type Side = Literal["wasmop", "peer", "floor"]
SIDES: tuple[Side, ...] = ("wasmop", "peer", "floor")


@dataclass(frozen=True)
class Limit:
    """wasmop's median may be at most this many units or, with `of`, times that side's median."""

    at_most: float
    of: Side | None = None


@dataclass(frozen=True)
class Row:
    """One measure, with a sample for each repeat of each side that took part."""

    key: str
    measure: str
    unit: str
    wasmop: Sequence[float]
    peer: Sequence[float] = ()
    floor: Sequence[float] = ()
    limits: Sequence[Limit] = ()
    note: str = ""

    def samples(self, side: Side) -> Sequence[float]:
        return {"wasmop": self.wasmop, "peer": self.peer, "floor": self.floor}[side]

    def median(self, side: Side) -> float | None:
        return statistics.median(self.samples(side)) if self.samples(side) else None

    def reached(self, limit: Limit) -> float | None:
        """The figure that the limit bounds, unless a side that it needs did not run."""
        ours, base = self.median("wasmop"), self.median(limit.of) if limit.of else 1.0
        return None if ours is None or not base else ours / base

    def meets(self, limit: Limit) -> bool | None:
        reached = self.reached(limit)
        return None if reached is None else reached <= limit.at_most


def save(*rows: Row) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for row in rows:
        (FOLDER / f"{row.key}.json").write_text(json.dumps(asdict(row), indent=2) + "\n")


def load() -> list[Row]:
    stored = (json.loads(path.read_text()) for path in FOLDER.glob("*.json"))
    return [Row(**{**row, "limits": [Limit(**each) for each in row["limits"]]}) for row in stored]
