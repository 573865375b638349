"""Erasing files from all history, and the proof of it."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import TypedDict, cast

from . import _core
from ._errors import NotErasedError
from ._values import StrPath, Where, condition_texts, one_or_many
from ._writer import Writer


class Purged(TypedDict):
    version: int
    paths: list[str]
    files: int
    copies: int
    bytes: int
    packs_rewritten: int
    packs_dropped: int
    bytes_written: int
    versions_rewritten: int
    objects_removed: int
    uploads_aborted: int
    old_versions_removed: int


@contextlib.contextmanager
def raising_traces() -> Iterator[list[tuple[bytes | None, str]]]:
    """Gives the list that a call fills with traces, and turns its failure into one that has them."""
    traces: list[tuple[bytes | None, str]] = []
    try:
        yield traces
    except FileExistsError as failure:
        error = NotErasedError(failure.strerror)
        error.traces = [
            {"path": None if path is None else path.decode(errors="replace"), "problem": problem}
            for path, problem in traces
        ]
        raise error from None


class Erasure(Writer):
    def purge(
        self,
        paths: StrPath | Iterable[StrPath] | None = None,
        *,
        recursive: bool = False,
        where: Where | None = None,
        dry_run: bool = False,
    ) -> Purged:
        """Erases files from every version, branch and tag, for good and without asking.

        `where` takes only the paths that had these attributes in some version. NotErasedError means that a
        trace survives. After any failure, call it again.
        """
        chosen = None if paths is None else one_or_many(paths)
        erased: list[str] = []
        with raising_traces() as traces:
            counts = self._write(
                lambda head: _core.purge(
                    head, chosen, condition_texts(where), recursive, dry_run, erased, traces
                )
            )
        return cast(Purged, {"version": _core.version(self), "paths": erased, **counts})
