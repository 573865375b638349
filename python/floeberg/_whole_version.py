"""The methods of a store that work on a whole version."""

import os
from collections.abc import Iterable
from typing import TypedDict, overload

from . import _core
from ._erasure import raising_traces
from ._errors import CorruptError, Damage
from ._values import Parameters, StrPath, Where, condition_texts, filter_texts, one_or_many


class Info(TypedDict):
    version: int
    snapshot_id: int | None
    content_snapshot_id: int | None
    files: int
    bytes: int
    stored_bytes: int
    packs: int
    metadata_location: str


class FileCounts(TypedDict):
    version: int
    files: int
    bytes: int


class ObjectCounts(TypedDict):
    version: int
    objects: int
    bytes: int


class WholeVersion(_core.Files):
    def info(self) -> Info:
        """Counts files, bytes and packs, and names the metadata file that an Iceberg engine opens."""
        return _core.info(self)

    @overload
    def verify(self) -> FileCounts: ...
    @overload
    def verify(self, *, absent: StrPath | Iterable[StrPath]) -> ObjectCounts: ...
    def verify(self, *, absent: StrPath | Iterable[StrPath] | None = None) -> FileCounts | ObjectCounts:
        """Checks every byte of this version. The CorruptError that it may raise lists all in `damaged`.

        With `absent`, it instead proves that these files and folders are erased, or raises NotErasedError.
        """
        if absent is not None:
            with raising_traces() as traces:
                objects, size = _core.verify_absent(self, one_or_many(absent), traces)
            return {"version": _core.version(self), "objects": objects, "bytes": size}
        damaged: list[Damage] = []
        version = _core.version(self)
        try:
            files, size = _core.verify(self, damaged)
        except CorruptError as error:
            error.damaged = damaged
            if damaged:
                error.add_note(f"The first problem: {damaged[0]['problem']}")
            raise
        return {"version": version, "files": files, "bytes": size}

    def warm(self) -> ObjectCounts:
        """Fills the hot tier, so that every later read is one request."""
        objects, size = _core.warm(self)
        return {"version": _core.version(self), "objects": objects, "bytes": size}

    def get(
        self,
        dest: StrPath,
        paths: StrPath | Iterable[StrPath] = "",
        *,
        where: Where | None = None,
        filter: str | None = None,
        parameters: Parameters | None = None,
        special_bits: bool = False,
    ) -> FileCounts:
        """Writes the named files and folders, or all, under the local folder `dest` at their full paths.

        `where` and `filter` take only some of them, as for `view`.

        No file becomes set-user-ID or set-group-ID without `special_bits`. Of a damaged store it writes what
        is intact, warns of each loss, and raises CorruptError.
        """
        if "://" in os.fsdecode(dest):
            raise ValueError(f"dest must be a local folder, not {dest!r}")
        conditions = condition_texts(where), filter_texts(filter, parameters)
        files, size = _core.get(self, os.fsencode(dest), one_or_many(paths), *conditions, special_bits)
        return {"version": _core.version(self), "files": files, "bytes": size}
