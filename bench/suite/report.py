"""Results as Markdown tables, which read well on a terminal too."""

import statistics
from collections.abc import Callable

from .results import OURS, Figures, Goal, Row, Speed

HEADINGS = ("Work", "Who", "Median", "Spread", "Requests", "Bytes", "Memory", "Speed, and target")


def _scaled(value: float, units: list[str], step: int) -> str:
    for unit in units[:-1]:
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= step
    return f"{value:.3g} {units[-1]}"


def duration(seconds: float) -> str:
    return _scaled(seconds * 1e9, ["ns", "µs", "ms", "s"], 1000)


def amount(size: float) -> str:
    return _scaled(size, ["B", "KiB", "MiB", "GiB"], 1024)


def count(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


def ratio(factor: float) -> str:
    return f"{factor:.2f}x" if factor < 10 else f"{factor:.0f}x"


def verdict(row: Row, goal: Goal) -> str:
    value = row.value(goal)
    if isinstance(goal, Speed):
        text = f"{ratio(value)} {row.rival(goal)}" + (f" (target {goal.factor:.2g}x)" if goal.factor else "")
    else:
        show = count if goal.measure == "requests" else amount
        text = f"{goal.measure} {show(value)} (at most {show(goal.most)})"
    return f"**{text}: missed**" if row.missed(goal) else text


def _spread(figures: Figures) -> str:
    """From the fastest round to the slowest, around the median."""
    if len(figures.seconds) < 2:
        return ""
    return (
        f"{min(figures.seconds) / figures.median - 1:+.0%} {max(figures.seconds) / figures.median - 1:+.0%}"
    )


def _median(values: list[float], show: Callable[[float], str]) -> str:
    return show(statistics.median(values)) if values else ""


def _line(*cells: str) -> str:
    widths = (40, 30, 8, 10, 8, 9, 9, 0)
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + " |"


def heading(title: str) -> str:
    return f"\n### {title}\n\n{_line(*HEADINGS)}\n|{'---|' * len(HEADINGS)}"


def lines(row: Row) -> str:
    return "\n".join(
        _line(
            "" if at else row.title,
            f"**{who}**" if who == OURS else who,
            duration(figures.median),
            _spread(figures),
            _median(figures.requests, count),
            _median(figures.bytes, amount),
            _median(figures.memory, amount),
            "; ".join(verdict(row, goal) for goal in row.goals if goal.subject == who),
        )
        for at, (who, figures) in enumerate(row.figures.items())
    )
