"""The methods of a store that keep a local folder in step with it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NotRequired, Self, TypedDict, TypeVar

from . import _core
from ._errors import ConflictError
from ._transaction import Commit
from ._values import (
    Compress,
    Parameters,
    Prefer,
    StrPath,
    compresses,
    filter_texts,
    one_or_many,
    preferred_sides,
)
from ._writer import Writer

T = TypeVar("T")
Side = Literal["folder", "store", "both"]
Row = tuple[Side, str, str, str | None]


class FolderChange(TypedDict):
    """A file that differs between a folder and its branch."""

    change: str
    """One of "A", "M" and "D"; or "C" for a conflict."""
    path: str
    side: Side
    """Where it has changed."""
    reason: NotRequired[str]
    """Only for a conflict."""


class Pulled(TypedDict):
    """What a pull has changed in the folder, and how many files still differ."""

    version: int
    added: int
    replaced: int
    removed: int
    bytes: int
    to_push: int
    to_pull: int
    conflicts: int
    changes: NotRequired[list[tuple[str, str]]]
    """Only in a dry run: "A", "M" or "D", and the path."""


def _change(side: Side, change: str, path: str, reason: str | None) -> FolderChange:
    found: FolderChange = {"change": change, "path": path, "side": side}
    if reason:
        found["reason"] = reason
    return found


@contextlib.contextmanager
def _raising_conflicts() -> Iterator[list[Row]]:
    rows: list[Row] = []
    try:
        yield rows
    except ConflictError as error:
        error.paths = {path: reason for _, _, path, reason in rows if reason}
        if error.paths:
            error.add_note("The first is {!r}: {}".format(*next(iter(error.paths.items()))))
        raise


class Sync(Writer):
    def _at_newest(self, call: Callable[[Self], T]) -> T:
        return self._write(call) if self._branch else call(self)

    def pull(
        self,
        folder: StrPath,
        paths: StrPath | Iterable[StrPath] | None = None,
        *,
        filter: str | None = None,
        parameters: Parameters | None = None,
        prefer: Prefer | None = None,
        reselect: bool = False,
        switch: bool = False,
        dry_run: bool = False,
    ) -> Pulled:
        """Refreshes the store, and brings its changes into a local folder, deletions included.

        The folder remembers `paths` and `filter`. Later paths are added, a later filter replaces the old one,
        and `reselect` forgets both first. `switch` lets a folder of another branch follow this one.

        A file that has changed on both sides stays as it is. The others are pulled, and a ConflictError then
        lists those in `paths`. With `prefer`, "ours" keeps the folder's copies for the next push, and
        "theirs" discards them.
        """
        wanted = None if paths is None else list(one_or_many(paths))
        if wanted == []:
            raise ValueError("paths is empty: pass None for the paths that the folder follows, or all")
        texts = filter_texts(filter, parameters) or (None, None)
        name, sides = os.fsencode(folder), preferred_sides(prefer)
        with _raising_conflicts() as rows:
            result = self._at_newest(
                lambda head: _core.pull(head, name, rows, dry_run, sides, switch, reselect, texts, wanted)
            )
        if dry_run:
            result["changes"] = [(change, path) for _, change, path, _ in rows]
        return result

    def push(
        self,
        folder: StrPath,
        *,
        message: str | None = None,
        prefer: Prefer | None = None,
        switch: bool = False,
        force: bool = False,
        compress: Compress = "auto",
        dry_run: bool = False,
    ) -> Commit:
        """Commits what has changed in a local folder since it was last pulled or pushed.

        If one of those files has changed in the store too, it commits nothing, and a ConflictError lists them
        in `paths`. With `prefer`, "ours" sends the folder's copies, and "theirs" leaves them out.
        Deleting the files of a folder that has been emptied needs `force`.
        """
        name, sides, packs = os.fsencode(folder), preferred_sides(prefer), compresses(compress)
        with _raising_conflicts() as rows:
            result = self._write(
                lambda head: _core.push(head, name, rows, dry_run, sides, switch, force, packs, message)
            )
        if dry_run:
            result["changes"] = [(change, path) for _, change, path, _ in rows]
        return result

    def status(self, folder: StrPath, *, switch: bool = False) -> list[FolderChange]:
        """Refreshes the store, and lists the files that differ from a local folder's, by path."""
        rows: list[Row] = []
        self._at_newest(lambda head: _core.status(head, os.fsencode(folder), rows, switch))
        return [_change(*row) for row in rows]
