"""Millions of files on S3 or a local disk, as one versioned store. Start with `floeberg.open`."""

import importlib as _importlib
import typing as _typing

from . import _core
from ._arrow import ArrowStream
from ._columns import Column
from ._core import Entry, Scan
from ._diff import Change, Diff, DiffSummary
from ._erasure import Purged
from ._errors import (
    Conflict,
    ConflictError,
    CorruptError,
    Damage,
    DeniedError,
    Error,
    ExpiredError,
    NotErasedError,
    UnknownOutcomeError,
    UnsupportedError,
)
from ._file import File
from ._history import LogEntry, Merged, NamedVersion, RefEntry
from ._labels import read_labels
from ._maintenance import Collected, Compacted, Finding, Reindexed, Relocated, Repaired, Upgraded, repair
from ._reading import IOStats, View
from ._settings import StorageOptions
from ._store import Store, open
from ._sync import FolderChange, Pulled
from ._transaction import Commit, Transaction
from ._whole_version import FileCounts, Info, ObjectCounts

__version__ = _core.VERSION

__all__ = [
    "ArrowStream",
    "Change",
    "Collected",
    "Column",
    "Commit",
    "Compacted",
    "Conflict",
    "ConflictError",
    "CorruptError",
    "Damage",
    "DeniedError",
    "Diff",
    "DiffSummary",
    "Entry",
    "Error",
    "ExpiredError",
    "File",
    "FileCounts",
    "Finding",
    "FolderChange",
    "IOStats",
    "Info",
    "LogEntry",
    "Merged",
    "NamedVersion",
    "NotErasedError",
    "ObjectCounts",
    "Pulled",
    "Purged",
    "RefEntry",
    "Reindexed",
    "Relocated",
    "Repaired",
    "Scan",
    "StorageOptions",
    "Store",
    "Transaction",
    "UnknownOutcomeError",
    "UnsupportedError",
    "Upgraded",
    "View",
    "open",
    "read_labels",
    "repair",
]

if not _typing.TYPE_CHECKING:  # a checker would take any name for an attribute

    def __getattr__(name: str) -> object:
        """The modules that need an extra are imported when they are first used."""
        if name in ("fsspec", "spark", "torch"):
            return _importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
