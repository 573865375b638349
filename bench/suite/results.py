"""What is measured, and how it is held against a target."""

import statistics
from dataclasses import dataclass, field
from typing import Literal

OURS = "floeberg"
LIMIT = "bare HTTP, the limit"


@dataclass
class Figures:
    """One contender in one row. Each list has a value a round, for one step of the work."""

    seconds: list[float] = field(default_factory=list)
    requests: list[float] = field(default_factory=list)
    bytes: list[float] = field(default_factory=list)
    memory: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class Speed:
    """`subject` is to be `factor` times as fast as the best contender whose name starts with `peer`.

    Without a factor the ratio is only shown.
    """

    peer: str
    factor: float | None = None
    subject: str = OURS


@dataclass(frozen=True)
class Ceiling:
    measure: Literal["requests", "bytes", "memory"]
    most: int
    subject: str = OURS


Goal = Speed | Ceiling
ANY_PEER = ""


@dataclass
class Row:
    title: str
    figures: dict[str, Figures]
    goals: list[Goal]

    def rival(self, goal: Speed) -> str:
        names = [name for name in self.figures if name != goal.subject and name.startswith(goal.peer)]
        names = [name for name in names if goal.peer or name != LIMIT]
        return min(names, key=lambda name: self.figures[name].median)

    def value(self, goal: Goal) -> float:
        ours = self.figures[goal.subject]
        if isinstance(goal, Speed):
            return self.figures[self.rival(goal)].median / ours.median
        values: list[float] = getattr(ours, goal.measure)
        return max(values)

    def missed(self, goal: Goal) -> bool:
        if isinstance(goal, Speed):
            return goal.factor is not None and self.value(goal) < goal.factor
        return self.value(goal) > goal.most


@dataclass
class Section:
    title: str
    rows: list[Row] = field(default_factory=list)
