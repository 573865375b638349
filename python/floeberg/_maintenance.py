"""The methods of a store that keep it in order."""

import math
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, TypeAlias, TypedDict

from . import _core
from ._errors import DeniedError
from ._settings import Settings
from ._values import Compress, StrPath, compresses, wrong_type
from ._writer import Writer

Age: TypeAlias = str | int | float | timedelta


class Compacted(TypedDict):
    version: int
    committed: bool
    packs_replaced: int
    listings_replaced: int
    files_moved: int
    bytes_written: int
    bytes_freed: int


class Collected(TypedDict):
    version: int
    versions_expired: int
    objects_removed: int
    bytes_freed: int
    bases_kept: int
    """Versions that were due, and stay because a merge of two branches needs them."""


class Reindexed(TypedDict):
    version: int
    versions_rebuilt: int
    versions_skipped: int
    bytes_written: int


class Relocated(TypedDict):
    version: int
    moved: bool
    versions_rewritten: int
    bytes_written: int


class Upgraded(TypedDict):
    version: int
    upgraded: bool
    format: int
    moved: bool
    versions_rewritten: int
    packs_converted: int
    packs_resumed: int
    bytes_before: int
    bytes_after: int
    bytes_written: int


class Finding(TypedDict):
    """`name` is an object's name if `kind` is "damaged", and else a file's path or None."""

    kind: str
    name: str | None
    message: str


class Repaired(TypedDict):
    version: int
    repaired: bool
    objects_damaged: int
    versions_mended: int
    versions_lost: int
    files_lost: int
    files_lost_elsewhere: int
    labels_lost: int
    files_unsure: int
    bytes_written: int
    findings: list[Finding]


def repair(
    url: StrPath,
    message: str | None = None,
    *,
    branch: str | None = None,
    dry_run: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    cache_dir: StrPath | None = None,
    author: str | None = None,
) -> Repaired:
    """Makes a damaged store usable from what survives, even if it does not open. It deletes nothing.

    `findings` says what is damaged, what is lost and what may have come back. The counts of files are for the
    head of `branch`, by default "main". `storage_options`, `cache_dir` and `author` are as for `open`.
    """
    settings = Settings.checked(url, storage_options, cache_dir, None, None, None, author)
    return _core.repair(settings.arguments(branch), message, dry_run, [])


def _age_text(name: str, age: Age | None) -> str | None:
    if age is None or isinstance(age, str):
        return age
    seconds = age.total_seconds() if isinstance(age, timedelta) else age
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise wrong_type(name, 'a timedelta, seconds or a text such as "7d"', age)
    if not 0 <= seconds < math.inf:
        raise ValueError(f"{name} is not an age: {age}")
    return f"{math.ceil(seconds)}s"


class Maintenance(Writer):
    """Each works on the newest version, and moves the store there."""

    _settings: Settings

    def compact(
        self, message: str | None = None, *, dry_run: bool = False, compress: Compress = "auto"
    ) -> Compacted:
        """Rewrites small and partly deleted packs and listings in one commit. `gc` then frees the old ones.

        With `compress="none"`, the content that it moves is stored as it is.
        """
        compressed = compresses(compress)
        result: Compacted = self._counted(lambda head: _core.compact(head, message, dry_run, compressed))
        return result

    def gc(
        self,
        older_than: Age | None = None,
        uncommitted_older_than: Age | None = None,
        *,
        dry_run: bool = False,
    ) -> Collected:
        """Expires the versions that no tag or branch names, and frees their space.

        An age is a timedelta, seconds, or a text such as "12h". A version expires `older_than` (7 days) after
        it was superseded, and what failed writers left goes after `uncommitted_older_than` (1 day).
        """
        age = _age_text("older_than", older_than)
        grace = _age_text("uncommitted_older_than", uncommitted_older_than)
        result: Collected = self._counted(lambda head: _core.gc(head, age, grace, dry_run))
        return result

    def reindex(self, *, dry_run: bool = False) -> Reindexed:
        """Rebuilds the index of the newest version, and of every other whose index is missing or damaged."""
        result: Reindexed = self._counted(lambda head: _core.reindex(head, dry_run))
        return result

    def relocate(self, *, dry_run: bool = False) -> Relocated:
        """Makes a moved or copied store writable where it now lies, as a table of its own."""
        result: Relocated = self._counted(lambda head: _core.relocate(head, dry_run))
        if result["moved"] and not dry_run:
            self._open_again()
        return result

    def upgrade(self, *, dry_run: bool = False, compress: Compress = "auto") -> Upgraded:
        """Converts every version to the newest format. Earlier releases cannot open the store afterwards."""
        result: Upgraded = self._counted(lambda head: _core.upgrade(head, compresses(compress), dry_run))
        if result["moved"] and not dry_run:
            self._open_again()
        return result

    def repair(self, message: str | None = None, *, dry_run: bool = False) -> Repaired:
        """As `floeberg.repair`, for this store and its branch."""
        _core.version(self)
        if not self._branch:
            raise DeniedError("the store is read-only, since it was opened at a version, a tag or a time")
        result = _core.repair(self._settings.arguments(self._branch), message, dry_run, [])
        if not dry_run:
            self._open_again()
        return result

    def _counted(self, call: Callable[[_core.Files], dict[str, int]]) -> Any:
        counts = self._write(call)
        return {"version": _core.version(self), **counts}
