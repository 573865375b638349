"""What `Store.diff` returns. Labels, which may hold embeddings, are compared only when they are asked for."""

import json
from functools import cached_property
from typing import Any, TypedDict, cast

from . import _core

_CHANGES, _VALUES, _KEYS = range(3)


class DiffSummary(TypedDict):
    from_version: int
    to_version: int
    added: int
    removed: int
    moved: int
    changed: int
    content_changed: int
    attributes_changed: int
    keys: dict[str, int]
    """In how many files each key has changed."""


class _Comparison:
    """Compares the same two versions again, also once the store is closed."""

    def __init__(self, store: Any, counts: dict[str, int], moves: bool, filter: Any) -> None:
        self._store = store
        self._settings, self._identity = store._settings, store._identity
        self._arguments = str(counts["from_version"]), str(counts["to_version"]), moves
        self._filter = filter

    def _run(self, wanted: int) -> tuple[dict[str, int], list[Any]]:
        files = self._store
        if files.closed:
            from ._store import Store  # which imports this module

            files = Store(self._settings, self._identity)
        rows: list[Any] = []
        return _core.diff(files, *self._arguments, wanted, rows, self._filter), rows

    @cached_property
    def values(self) -> dict[str, dict[str, list[Any]]]:
        found: dict[str, dict[str, list[Any]]] = {}
        rows = self._run(_VALUES)[1]
        rows.reverse()
        while rows:  # so that the text goes as the values come
            path, key, before, after = rows.pop()
            found.setdefault(path, {})[key] = [json.loads(before), json.loads(after)]
        return found

    def summary(self) -> DiffSummary:
        counts, keys = self._run(_KEYS)
        return cast(DiffSummary, {**counts, "keys": dict(keys)})


class Change(tuple[str, str]):
    """A letter and a path. A move, whose letter is "R", has the new path. Attributes say more."""

    source: str | None = None
    """The path that a moved file had."""
    replaced: bool = False
    """Whether a moved file took the place of one that is gone."""
    content_changed: bool = True
    """Whether the bytes differ. Always true for "A" and "D", and never for "R"."""
    _comparison: _Comparison | None = None

    @cached_property
    def attributes_changed(self) -> dict[str, list[Any]]:
        """For "M" and "R", each key that differs, with its old and its new value. None is no value.

        The first use reads them for all changes of the diff.
        """
        return self._comparison.values.get(self[1], {}) if self._comparison else {}

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the values, and neither the store nor its credentials."""
        return {**vars(self), "attributes_changed": self.attributes_changed, "_comparison": None}

    def __repr__(self) -> str:
        pair = super().__repr__()
        return pair if self.source is None else f"{pair[:-1]}, source={self.source!r})"


class Diff(list[Change]):
    """The changes, in byte order of their paths."""

    _comparison: _Comparison

    @cached_property
    def summary(self) -> DiffSummary:
        """How many files were added, removed, moved and changed. The first use compares their labels."""
        return self._comparison.summary()

    def __getstate__(self) -> dict[str, Any]:
        return {"summary": self.summary}


def compare(store: _core.Files, ref: str, other: str | None, moves: bool, filter: Any) -> Diff:
    """`filter` is from `filter_texts`."""
    rows: Any = Diff()
    counts = _core.diff(store, ref, other, moves, _CHANGES, rows, filter)
    comparison = rows._comparison = _Comparison(store, counts, moves, filter)
    for index, row in enumerate(rows):  # in place, since there may be millions
        change = rows[index] = Change(row[:2])
        if len(row) > 2:
            change._comparison, change.content_changed = comparison, bool(row[4])
            if row[2] is not None:
                change.source, change.replaced = row[2], bool(row[3])
    return cast(Diff, rows)
