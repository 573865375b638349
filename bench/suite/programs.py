"""Runs the benchmarks that are programs of their own. bench/measure.h describes their lines."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .race import expect
from .results import Figures, Goal, Row
from .setting import command


def program_rows(
    calls: Sequence[tuple[str | Path, *tuple[int, ...]]], rounds: int, goals: Mapping[str, list[Goal]]
) -> Iterator[Row]:
    """Each call is a program and the numbers that follow its rounds. `goals` has every row printed."""
    found: dict[str, dict[str, Figures]] = {}
    for program, *numbers in calls:
        for line in command(program, str(max(rounds, 1)), *map(str, numbers)).decode().splitlines():
            title, name, seconds, reads = line.split("\t")
            figures = found.setdefault(title, {}).setdefault(name, Figures())
            figures.seconds.append(float(seconds))
            if int(reads):
                figures.requests.append(int(reads))
    expect(found.keys() == goals.keys(), f"rows without goals, or not printed: {found.keys() ^ goals.keys()}")
    return (Row(title, found[title], goals[title]) for title in goals)
