"""The exceptions for failures of storage. The extension's errors.c says which status raises which."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, TypedDict


class Damage(TypedDict):
    """A problem that `verify` found. `path` is None where no live file is hit."""

    path: str | None
    problem: str


class Conflict(TypedDict):
    """What the two sides of a merge disagree on. The last four are only for a label."""

    conflict: Literal["content", "added", "mode", "label", "deleted", "moved", "path", "folder"]
    path: str
    our_path: str | None
    their_path: str | None
    key: str | None
    base: Any
    ours: Any
    theirs: Any


class Error(OSError):
    """The disk, the network or the server failed."""


class CorruptError(Error):
    """Stored bytes are cut or damaged."""

    damaged: Sequence[Damage] = ()
    """All that `verify` found."""


class ConflictError(Error):
    """Another writer got in the way, or a merge has conflicts, and nothing was committed."""

    conflicts: Sequence[Conflict] = ()
    """All that `merge` found."""

    paths: Mapping[str, str] = MappingProxyType({})
    """The files that `pull` or `push` found in conflict, each with the reason."""


class DeniedError(Error, PermissionError):
    """No permission, bad credentials, or a read-only store."""


class ExpiredError(Error):
    """`gc` or `purge` has removed the version that is being read."""


class NotErasedError(Error, FileExistsError):
    """Something is left of a file that should be erased, or a part of the store cannot be searched."""

    traces: Sequence[Damage] = ()
    """All that was found."""


class UnknownOutcomeError(Error):
    """A reply was lost, so the commit may or may not have happened."""


class UnsupportedError(Error):
    """The store or the server needs something that this release lacks."""


# Tracebacks then name them as an `except` clause does.
for _class in (Error, *Error.__subclasses__()):
    _class.__module__ = "floeberg"
