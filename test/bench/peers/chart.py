"""Draws results as an SVG file of bars: medians, with a line from the lowest to the highest."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

_WIDTH = 800
_MARGIN = 16
_BARS_LEFT = 310
_BARS_WIDTH = 420
_LINE = 22

_COLORS = {"kafka_sink": "#1f6fb2", "Debezium": "#d9822b"}
_OTHER_COLOR = "#a0a7ae"
_INK = "#24292f"


@dataclass(frozen=True)
class Panel:
    """Each panel has a scale of its own, from zero."""

    title: str
    unit: str
    values: Mapping[str, Sequence[float]]


def _draw_panel(panel: Panel, top: int) -> Iterator[str]:
    yield (
        f'<text x="{_MARGIN}" y="{top + 15}"><tspan font-weight="bold">{escape(panel.title)}'
        f"</tspan> ({escape(panel.unit)})</text>"
    )
    scale = _BARS_WIDTH / max(map(max, panel.values.values()))
    for n, (label, values) in enumerate(panel.values.items(), start=1):
        y, median = top + n * _LINE, statistics.median(values)
        lowest, highest = (_BARS_LEFT + value * scale for value in (min(values), max(values)))
        color = _COLORS.get(label.partition(",")[0], _OTHER_COLOR)
        figure = f"{median:,.0f}" if median >= 100 else f"{median:.1f}"
        yield f'<text x="{_BARS_LEFT - 8}" y="{y + 15}" text-anchor="end">{escape(label)}</text>'
        size = f'width="{median * scale:.1f}" height="16"'
        yield f'<rect x="{_BARS_LEFT}" y="{y + 3}" {size} fill="{color}"/>'
        yield f'<path d="M{lowest:.1f} {y + 11}H{highest:.1f}" stroke="{_INK}"/>'
        yield f'<text x="{highest + 6:.1f}" y="{y + 15}">{figure}</text>'


def write_chart(path: Path, panels: Sequence[Panel]) -> None:
    elements: list[str] = []
    top = _MARGIN
    for panel in panels:
        elements += _draw_panel(panel, top)
        top += (len(panel.values) + 1) * _LINE + _MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}"'
        f' viewBox="0 0 {_WIDTH} {top}" font-family="sans-serif" font-size="13" fill="{_INK}">',
        "<title>kafka_sink beside its peers: medians, and the range of the runs</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *elements,
        "</svg>",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
