"""The methods of a store that deal with its past."""

import json
import os
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypedDict, overload

from . import _core
from ._diff import Diff, compare
from ._errors import Conflict, ConflictError
from ._transaction import Commit
from ._values import (
    Parameters,
    Prefer,
    Ref,
    StrPath,
    filter_texts,
    one_or_many,
    preferred_sides,
    ref_text,
    time_of,
)
from ._writer import Writer


class LogEntry(TypedDict):
    version: int
    snapshot_id: int
    time: datetime
    operation: str
    author: str | None
    message: str | None
    added: int
    removed: int
    merged: int | None
    """The version that this one merged."""


class NamedVersion(TypedDict):
    name: str
    version: int


class RefEntry(NamedVersion):
    """A tag or a branch. Only "main" in a store without commits has no snapshot and no time."""

    snapshot_id: int | None
    time: datetime | None


class Merged(Commit):
    conflicts: list[Conflict]
    """Those that `prefer` has settled."""


def _conflicts_of(rows: list[Any]) -> list[Conflict]:
    for index, row in enumerate(rows):  # in place, since there may be millions
        values = (None if text is None else json.loads(text) for text in row[5:])
        rows[index] = dict(zip(Conflict.__annotations__, (*row[:5], *values), strict=True))
    return rows


class History(Writer):
    def log(self, path: StrPath | None = None) -> list[LogEntry]:
        """This version and its ancestors, newest first; or those that changed a file or a folder.

        It goes on under the older names of what was moved.
        """
        rows: list[tuple[int, int, int, str, str | None, str | None, int, int, int]] = []
        _core.log(self, None if path is None else os.fspath(path), rows)
        return [
            {
                "version": version,
                "snapshot_id": snapshot_id,
                "time": time_of(time_us),
                "operation": operation,
                "author": author,
                "message": message,
                "added": added,
                "removed": removed,
                "merged": merged or None,
            }
            for version, snapshot_id, time_us, operation, author, message, added, removed, merged in rows
        ]

    def diff(
        self,
        ref: Ref,
        other: Ref | None = None,
        *,
        moves: bool = True,
        filter: str | None = None,
        parameters: Parameters | None = None,
    ) -> Diff:
        """The changes from `ref` to `other`, or to this version: "A", "M", "D" or "R", and the path.

        Without `moves` there is no "R": a move is a change at each of its two paths. With `filter`, a change
        counts if its file matches, as it was or as it is.
        """
        return compare(
            self,
            ref_text(ref),
            None if other is None else ref_text(other),
            moves,
            filter_texts(filter, parameters),
        )

    @overload
    def tag(self) -> list[RefEntry]: ...
    @overload
    def tag(
        self, name: str, ref: Ref | None = None, *, delete: bool = False, dry_run: bool = False
    ) -> NamedVersion: ...
    def tag(
        self, name: str | None = None, ref: Ref | None = None, *, delete: bool = False, dry_run: bool = False
    ) -> list[RefEntry] | NamedVersion:
        """Names `ref`, or this version, and keeps it from `gc`. Without a name, it lists the tags.

        A name that is taken is a FileExistsError. The store stays on its version.
        """
        return self._refs(False, name, ref, delete, False, dry_run)

    @overload
    def branch(self) -> list[RefEntry]: ...
    @overload
    def branch(
        self,
        name: str,
        ref: Ref | None = None,
        *,
        delete: bool = False,
        fast_forward: bool = False,
        dry_run: bool = False,
    ) -> NamedVersion: ...
    def branch(
        self,
        name: str | None = None,
        ref: Ref | None = None,
        *,
        delete: bool = False,
        fast_forward: bool = False,
        dry_run: bool = False,
    ) -> list[RefEntry] | NamedVersion:
        """Starts a branch at `ref`, or at this version. Open the store at it to commit there.

        `fast_forward` moves the branch on instead, and is a ConflictError if that would lose a commit.
        Without a name, it lists the branches.
        """
        return self._refs(True, name, ref, delete, fast_forward, dry_run)

    def merge(
        self,
        ref: Ref,
        *,
        prefer: Prefer | None = None,
        base: Ref | None = None,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Merged:
        """Commits to this store's branch ("ours") what `ref` ("theirs") has changed since the two parted.

        It goes by file and by label, and follows moves. If both changed the same thing, it commits nothing
        and raises a ConflictError with the list in `conflicts`, unless you `prefer` a side. `base` names the
        version to compare with, for when the one at which they parted has expired.
        """
        refs = ref_text(ref), None if base is None else ref_text(base)
        sides = preferred_sides(prefer)
        changes: list[tuple[str, str]] = []
        rows: list[Any] = []
        try:
            commit = self._write(
                lambda head: _core.merge(head, *refs, *sides, message, dry_run, changes, rows)
            )
        except ConflictError as error:
            error.conflicts = _conflicts_of(rows)
            raise
        if dry_run:
            commit["changes"] = changes
        return {**commit, "conflicts": _conflicts_of(rows)}

    def restore(
        self,
        ref: Ref,
        paths: StrPath | Iterable[StrPath] | None = None,
        *,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Commit:
        """Commits the store, or the named files and folders, as they were at `ref`. Later files there go."""
        chosen = None if paths is None else one_or_many(paths)
        changes: list[tuple[str, str]] = []
        result = self._write(
            lambda head: _core.restore(head, ref_text(ref), message, dry_run, changes, chosen)
        )
        if dry_run:
            result["changes"] = changes
        return result

    def _refs(
        self, is_branch: bool, name: str | None, ref: Ref | None, delete: bool, forward: bool, dry_run: bool
    ) -> list[RefEntry] | NamedVersion:
        if name is None:
            if ref is not None or delete or forward:
                raise ValueError("the name is missing")
            return self._list_refs(is_branch)
        if delete and (ref is not None or forward):
            raise ValueError("delete takes only a name")
        target = ref_text(_core.version(self) if ref is None else ref)
        head = self._on_branch()
        version = _core.change_ref(head, is_branch, name, target, delete, forward, dry_run)
        if name == self._branch and not dry_run:
            self._adopt(head)
        return {"name": name, "version": version}

    def _list_refs(self, branches: bool) -> list[RefEntry]:
        rows: list[tuple[str, int, int, int]] = []
        _core.list_refs(self, branches, rows)
        return [
            {
                "name": name,
                "version": version,
                "snapshot_id": snapshot_id if version else None,
                "time": time_of(time_us) if version else None,
            }
            for name, version, snapshot_id, time_us in rows
        ]
