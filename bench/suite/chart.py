"""Draws floeberg's speed over the fastest peer of each row, as SVG."""

import math
from xml.sax.saxutils import escape

from .report import ratio
from .results import ANY_PEER, OURS, Section, Speed

WIDTH, LINE, LABELS_END, EVEN_AT, PER_DOUBLING = 900, 18, 350, 490, 44
DOUBLINGS = range(-3, 5)
AHEAD, BEHIND = "#2b7bba", "#d9822b"


def _x(factor: float) -> float:
    return EVEN_AT + PER_DOUBLING * min(max(math.log2(factor), DOUBLINGS[0]), DOUBLINGS[-1])


def _text(x: float, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style}>{escape(text)}</text>'


def draw(sections: list[Section]) -> str:
    parts, y, best = [], 2 * LINE, Speed(ANY_PEER)
    for section in sections:
        rows = [row for row in section.rows if OURS in row.figures and len(row.figures) > 1]
        if rows:
            y += LINE + 8
            parts.append(_text(8, y, section.title, ' font-weight="bold"'))
        for row in rows:
            y += LINE
            factor = row.value(best)
            left, right = sorted([_x(1), _x(factor)])
            parts += [
                _text(LABELS_END, y, row.title, ' text-anchor="end"'),
                f'<rect x="{left:.0f}" y="{y - 11}" width="{max(right - left, 1):.0f}" height="13" '
                f'fill="{AHEAD if factor >= 1 else BEHIND}"/>',
                _text(right + 6, y, f"{ratio(factor)} {row.rival(best)}"),
            ]
    grid = []
    for factor in (2.0**power for power in DOUBLINGS):
        colour = "#555" if factor == 1 else "#e4e4e4"
        grid.append(f'<path d="M{_x(factor):.0f} {2 * LINE + 6}V{y + 6}" stroke="{colour}"/>')
        grid.append(_text(_x(factor), 2 * LINE, f"{factor:g}x", ' text-anchor="middle"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + LINE}" '
            'font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            _text(
                8,
                LINE,
                "floeberg's speed over the fastest peer in each row",
                ' font-size="14" font-weight="bold"',
            ),
            *grid,
            *parts,
            "</svg>\n",
        ]
    )
