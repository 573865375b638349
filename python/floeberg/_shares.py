"""Cuts a source into ranges of names, so that many machines can list it, and each then add a like share.

The ranges always cover every possible name. So the listing decides only how even the shares are, and a source
that changes after it loses no file.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

Span: TypeAlias = tuple[str | None, str | None]
"""The names after the first, up to and including the second. None is no bound."""

LISTED_AT_ONCE = 100_000
_PIECES_OF_A_LISTING = 100
_FILE_WEIGHT = 16 << 10  # a file costs about as much as this many bytes of content
_SHARE_WEIGHT = 4 << 30


class Piece(NamedTuple):
    last: str
    weight: int


class Findings(NamedTuple):
    pieces: list[Piece]
    unlisted: list[Span]


def _gather(pieces: list[Piece], count: int) -> list[Piece]:
    """Joins neighbours into at most `count` pieces of like weight."""
    total, before = sum(piece.weight for piece in pieces), 0
    joined: dict[int, Piece] = {}
    for last, weight in pieces:
        middle = (2 * before + weight) * count // (2 * total)
        joined[middle] = Piece(last, weight + (joined[middle].weight if middle in joined else 0))
        before += weight
    return [*joined.values()]


def _spans(after: str | None, cuts: Iterable[str], through: str | None) -> list[Span]:
    return [*itertools.pairwise([after, *sorted(set(cuts)), through])]


def digest(span: Span, files: list[tuple[str, int]], cut_short: bool) -> Findings:
    """Sums up the names and sizes that a listing of `span` began with."""
    pieces = _gather([Piece(name, size + _FILE_WEIGHT) for name, size in files], _PIECES_OF_A_LISTING)
    after, through = span
    if not cut_short or files[-1][0] <= (after or ""):
        return Findings(pieces, [])
    # Nothing is known of the other names. But if many began alike, many may differ from them at each place.
    first, last = files[0][0], files[-1][0]
    cuts = (start + "\U0010ffff" for start in itertools.accumulate(last) if first.startswith(start))
    inside = (cut for cut in cuts if last < cut and (through is None or cut < through))
    return Findings(pieces, _spans(last, inside, through))


def plan(look: Callable[[list[Span]], Iterable[Findings]], workers: int, count: int | None) -> list[Span]:
    """The shares. `look` lists the start of each of its spans. By default every worker gets at least one."""
    pieces: list[Piece] = []
    spans: list[Span] = [(None, None)]
    while spans:
        found = [*look(spans)]
        pieces += (piece for each in found for piece in each.pieces)
        spans = [span for each in found for span in each.unlisted]
    count = count or max(workers, math.ceil(sum(piece.weight for piece in pieces) / _SHARE_WEIGHT))
    return _spans(None, (share.last for share in _gather(sorted(pieces), count)[:-1]), None)
