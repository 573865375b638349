"""Erasing files from all history, and the proof of it."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Literal, TypedDict, cast

from . import _core
from ._errors import NotErasedError
from ._values import Parameters, StrPath, Where, condition_texts, filter_texts, one_or_many
from ._writer import Writer

_CHOICES = {None: 0, "erase": 1, "keep": 2}  # as in erasure.h


class Purged(TypedDict):
    version: int
    paths: list[str]
    files: int
    copies: int
    bytes: int
    nameless_bytes: int
    listings_rewritten: int
    packs_rewritten: int
    packs_dropped: int
    bytes_written: int
    versions_rewritten: int
    objects_removed: int
    uploads_aborted: int
    old_versions_removed: int
    copies_found: int
    copy_of: dict[str, str]
    paths_missing: int
    resumed: bool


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
        filter: str | None = None,
        parameters: Parameters | None = None,
        changed: Literal["erase", "keep"] | None = None,
        copies: Literal["erase", "keep"] | None = None,
        ignore_missing: bool = False,
        dry_run: bool = False,
    ) -> Purged:
        """Erases files from every version, branch and tag, for good and without asking.

        `where` takes only the paths that had these attributes in some version. FileNotFoundError means that
        it or one of the paths matches nothing. NotErasedError means that a trace survives, or that other
        files have the same bytes and `copies` does not say what to do. After other failures, call it again.
        A moved file goes with its earlier names, and a name under which it lives on counts as a copy.

        `filter` is a SQL condition. It goes by a file's latest labels, and so spares one that met it only
        before it was relabelled, unless `changed` is "erase". If a file met it until other bytes took its
        path, that raises NotErasedError, unless `changed` says what to do with such paths.
        """
        for name, choice in ("copies", copies), ("changed", changed):
            if choice not in _CHOICES:
                raise ValueError(f"{name} must be 'erase' or 'keep', not {choice!r}")
        chosen = None if paths is None else one_or_many(paths)
        erased: list[str] = []
        found: list[tuple[str, str]] = []
        conditions = condition_texts(where), filter_texts(filter, parameters)
        options = (*conditions, recursive, ignore_missing, dry_run, _CHOICES[copies], _CHOICES[changed])
        with raising_traces() as traces:
            try:
                counts = self._write(lambda head: _core.purge(head, chosen, *options, erased, found, traces))
            except FileExistsError:
                if copies is None:
                    traces += [(path.encode(), f"{path!r} is a copy of {of!r}") for path, of in found]
                raise
        return cast(
            Purged, {"version": _core.version(self), "paths": erased, "copy_of": dict(found), **counts}
        )
