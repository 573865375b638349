"""Stores."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from . import _core
from ._columns import Columns
from ._core import Entry
from ._erasure import Erasure
from ._history import History
from ._maintenance import Maintenance
from ._reading import Reading, View
from ._settings import Settings
from ._sync import Sync
from ._transaction import Commit, Transaction
from ._values import Attributes, Compress, Ref, StrPath, compresses, ref_text, wrong_type
from ._whole_version import WholeVersion


class Store(Columns, Erasure, History, Sync, WholeVersion, Maintenance, Reading):
    """One version of a store, from `floeberg.open`. It stays there until `refresh` or its own commit.

    Threads may share it, and it works after a fork and through pickle.
    """

    # The library opens a branch at its head only. So a store that was unpickled after its branch had moved is
    # opened at its version, and goes back to this branch when it refreshes or commits.
    _left_branch: str | None = None
    # All files, for `take`, `view` and `scan`.
    _everything: View | None = None

    def __init__(self, settings: Settings, at: str | None, create: bool = False) -> None:
        settings.open(self, at, create)
        self._settings = dataclasses.replace(settings, url=self.url)

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"version {self.version}"
        return f"<floeberg.Store {self._settings.url!r}, {state}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._settings, self._branch, self._identity)

    def __enter__(self) -> Self:
        _core.version(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._as_view())

    @property
    def url(self) -> str:
        """An absolute path or a URL."""
        return _core.location(self)

    @property
    def version(self) -> int:
        """0 for a store without commits."""
        return _core.version(self)

    @property
    def _identity(self) -> str:
        """Names this very store and version. As `at`, it opens that version, or raises ConflictError."""
        return _core.identity(self)

    @property
    def _branch(self) -> str | None:
        """The branch that it commits to. None at a tag, a version or a time, where it is read-only."""
        return _core.current_branch(self) or self._left_branch

    @property
    def closed(self) -> bool:
        return _core.is_closed(self)

    def close(self) -> None:
        """Ends the use of the store, and of its views, files, scans and transactions."""
        _core.close_store(self)
        self._everything = None

    def refresh(self) -> None:
        """Moves to the newest version of the branch. A read-only store stays where it is."""
        if self._left_branch:
            self._adopt(self._on_branch())
        else:
            _core.refresh(self)

    def list(self, path: StrPath = "") -> Iterator[Entry]:
        """The file at `path` or all below that folder, lazily and in the byte order of their paths."""
        return _core.list_folder(self, os.fspath(path), True)

    def transaction(
        self, message: str | None = None, *, dry_run: bool = False, compress: Compress = "auto"
    ) -> Transaction:
        """Begins changes. A dry run writes nothing, and its result lists what would change.

        Content that compresses well is stored compressed, unless `compress` is "none".
        """
        writer = self._on_branch()
        txn = _core.begin(writer, message, dry_run, compresses(compress))
        return Transaction(txn, lambda: self._adopt(writer))

    def mv(
        self,
        source: StrPath,
        dest: StrPath,
        *,
        force: bool = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Commit:
        """Commits `Transaction.move`."""
        with self.transaction(message, dry_run=dry_run) as tx:
            tx.move(source, dest, force=force)
            return tx.commit()

    def cp(
        self,
        source: StrPath,
        dest: StrPath,
        *,
        at: Ref | None = None,
        force: bool = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Commit:
        """Commits `Transaction.copy`."""
        with self.transaction(message, dry_run=dry_run) as tx:
            tx.copy(source, dest, at=at, force=force)
            return tx.commit()

    def stage(
        self,
        items: Iterable[tuple[StrPath, Any] | tuple[StrPath, Any, Attributes | None]],
        *,
        compress: Compress = "auto",
    ) -> bytes:
        """Writes (path, data) or (path, data, attributes) items, as `Transaction.put` takes them, and commits
        nothing. The result is a fragment: a few hundred bytes for each pack, for any process to `commit`.
        """
        with self.transaction(compress=compress) as tx:
            for item in items:
                if not isinstance(item, tuple | list) or len(item) not in (2, 3):
                    raise wrong_type("an item", "(path, data) or (path, data, attributes)", item)
                tx.put(*item)
            return tx.stage()

    def commit(
        self, fragments: Iterable[bytes], message: str | None = None, *, unique: bool = False
    ) -> Commit:
        """Publishes the files of all the fragments as one version, and moves the store there.

        Of two fragments that hold one path the later wins; with `unique` that is a FileExistsError. One that
        was committed before, or that gc or purge has voided, is a ConflictError, and nothing is committed.
        """
        if isinstance(fragments, bytes):
            raise wrong_type("fragments", "a list of fragments", fragments)
        # Spark and some queues turn bytes into a bytearray.
        given = tuple(bytes(each) if isinstance(each, bytearray | memoryview) else each for each in fragments)
        return self._write(lambda head: _core.commit_fragments(head, given, message, unique))

    def _as_view(self) -> View:
        view = self._everything
        if view is None or not _core.view_is_current(view, self):
            view = View._blank(self._settings)
            _core.view_all(view, self)
            self._everything = view
        return view

    def _on_branch(self) -> "Store":
        """This store, or the head of the branch that it has left."""
        if not self._left_branch:
            return self
        head = Store(self._settings, self._branch)
        self.branch()  # reads the newest metadata, which fails if `head` is of a store that replaced this one
        return head

    def _open_again(self) -> None:
        """Moves to the head of the branch, even if that is an earlier version or has another UUID."""
        _core.adopt_store(self, Store(self._settings, self._branch))
        self._left_branch = self._everything = None

    def _adopt(self, head: "Store") -> None:
        if head is not self and not self.closed and head.version >= self.version:
            _core.adopt_store(self, head)
            self._left_branch = self._everything = None


def _reopen(settings: Settings, branch: str | None, identity: Ref) -> Store:
    if branch:
        store = Store(settings, branch)
        if store._identity == identity:
            return store
    store = Store(settings, ref_text(identity))
    store._left_branch = branch
    return store


def open(
    url: StrPath,
    at: Ref | None = None,
    create: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    cache_dir: StrPath | None = None,
    *,
    cache_size: int | str | None = None,
    memory_budget: int | None = None,
    threads: int | None = None,
    author: str | None = None,
) -> Store:
    """Opens the store in a folder, at "file:///folder" or at "s3://bucket/prefix".

    `at` is a branch, a tag, a version or a time; the default is the branch "main". `create` makes the store
    if the place is empty. `storage_options` has the keys of StorageOptions. `cache_dir` and `cache_size`
    place and cap the hot tier; "off" means none. `memory_budget` caps, in bytes, what is fetched ahead.
    `threads` is for `add` and `get`. `author` goes into the store's commits, in place of FLOEBERG_AUTHOR or
    the login name.
    """
    settings = Settings.checked(url, storage_options, cache_dir, cache_size, memory_budget, threads, author)
    return Store(settings, None if at is None else ref_text(at), create)
