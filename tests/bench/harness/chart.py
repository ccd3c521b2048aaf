"""The rows that compare wasmop with another side, as an SVG bar chart."""

from collections.abc import Iterable, Iterator
from html import escape

from bench.harness.results import SIDES, Row, Side
from bench.harness.table import NAMES, ordered, quantity

COLOURS: dict[Side, str] = {"wasmop": "#2563eb", "peer": "#e69f00", "floor": "#9ca3af"}
INK = "#111827"
COLUMNS = 2
MARGIN = 16
LEGEND_HEIGHT = 48
PANEL_WIDTH, PANEL_HEIGHT = 440, 88
BAR_LENGTH, BAR_HEIGHT, BAR_PITCH = 330, 14, 18


def svg(rows: Iterable[Row]) -> str:
    shown = [row for row in ordered(rows) if row.wasmop and _bounds(row)]
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    height = LEGEND_HEIGHT + -(-len(shown) // COLUMNS) * PANEL_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}">',
        "<title>wasmop beside controller-runtime and the floor</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        *_legend(),
    ]
    for index, row in enumerate(shown):
        down, across = divmod(index, COLUMNS)
        corner = f"{MARGIN + across * PANEL_WIDTH} {LEGEND_HEIGHT + down * PANEL_HEIGHT}"
        parts += [f'<g transform="translate({corner})">', *_panel(row), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _bounds(row: Row) -> list[float]:
    """What the limits that refer to another side come to, in the row's unit."""
    bases = [(limit.at_most, row.median(limit.of)) for limit in row.limits if limit.of]
    return [factor * base for factor, base in bases if base]


def _legend() -> Iterator[str]:
    left = MARGIN
    for side in SIDES:
        yield _bar(left, MARGIN, BAR_HEIGHT, side)
        yield _text(left + 20, MARGIN, NAMES[side])
        left += 44 + 6 * len(NAMES[side])
    yield _target(left, MARGIN)
    yield _text(left + 8, MARGIN, "target. Bars are medians, lines the range. Shorter is better.")


def _panel(row: Row) -> Iterator[str]:
    bound = min(_bounds(row))
    scale = BAR_LENGTH / max(bound, *row.wasmop, *row.peer, *row.floor)
    yield f'<text y="12" font-weight="bold">{escape(row.measure)}</text>'
    top = 20
    for side in SIDES:
        if (median := row.median(side)) is None:
            continue
        least, most = min(row.samples(side)) * scale, max(row.samples(side)) * scale
        yield _bar(0, top, median * scale, side)
        yield f'<path d="M{least:.1f} {top + BAR_HEIGHT // 2}H{most:.1f}" stroke="{INK}"/>'
        if side == "wasmop":
            yield _target(bound * scale, top)
        yield _text(BAR_LENGTH + 10, top, quantity(median, row.unit))
        top += BAR_PITCH


def _bar(left: float, top: float, length: float, side: Side) -> str:
    size = f'width="{length:.1f}" height="{BAR_HEIGHT}"'
    return f'<rect x="{left}" y="{top}" {size} fill="{COLOURS[side]}"/>'


def _target(left: float, top: float) -> str:
    return f'<path d="M{left:.1f} {top - 3}v{BAR_HEIGHT + 6}" stroke="#dc2626" stroke-width="2"/>'


def _text(left: float, top: float, words: str) -> str:
    return f'<text x="{left}" y="{top + 11}">{escape(words)}</text>'
