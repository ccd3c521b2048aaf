"""The results as a Markdown table."""

import statistics
from collections.abc import Iterable, Sequence

from bench.harness.results import SIDES, Limit, Row, Side

NAMES: dict[Side, str] = {"wasmop": "wasmop", "peer": "controller-runtime", "floor": "floor"}
# By the first word of a row's key.
ORDER = (
    *("converge", "cpu", "peak", "resident", "plugins", "restart", "edit", "drift"),
    *("languages", "applications", "parents", "children", "churn"),
)


def ordered(rows: Iterable[Row]) -> list[Row]:
    def place(row: Row) -> tuple[int, str]:
        topic = row.key.partition("-")[0]
        return ORDER.index(topic) if topic in ORDER else len(ORDER), row.key

    return sorted(rows, key=place)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quantity(value: float, unit: str) -> str:
    return f"{number(value)}{unit}" if unit in ("", "x") else f"{number(value)} {unit}"


def markdown(rows: Iterable[Row]) -> str:
    heads = ["Measure", "Target, at most", *NAMES.values(), "Result"]
    lines = [f"| {' | '.join(heads)} |", "|---" * len(heads) + "|"]
    for row in ordered(rows):
        cells = [
            f"{row.measure} ({row.note})" if row.note else row.measure,
            "; ".join(_target(row, limit) for limit in row.limits),
            *(_spread(row.samples(side), row.unit) for side in SIDES),
            "; ".join(_result(row, limit) for limit in row.limits),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _spread(samples: Sequence[float], unit: str) -> str:
    if not samples:
        return ""
    median = quantity(statistics.median(samples), unit)
    least, most = number(min(samples)), number(max(samples))
    return median if least == most else f"{median} ({least} to {most})"


def _target(row: Row, limit: Limit) -> str:
    if limit.of:
        return f"{quantity(limit.at_most, 'x')} {NAMES[limit.of]}"
    return quantity(limit.at_most, row.unit)


def _result(row: Row, limit: Limit) -> str:
    reached = row.reached(limit)
    if reached is None:
        return "not measured"
    verdict = "met" if row.meets(limit) else "**missed**"
    return f"{verdict}, {quantity(reached, 'x')}" if limit.of else verdict
