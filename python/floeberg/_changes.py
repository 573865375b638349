"""What an fsspec file system changes in one commit, and the tree of files that results.

Changes wait here until the commit, so that they can be read back, and a file that is written many times is
stored once. Every stored file that a change was worked out from is a condition of the commit.
"""

import contextlib
import dataclasses
import errno
import functools
import os
import threading
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from ._core import Entry
from ._errors import ConflictError
from ._spool import Spool
from ._store import Store
from ._transaction import Transaction, _pieces_of
from ._tree import Draft, Item, Tree, changed, is_link, os_error
from ._urls import join

_FILE_MODE = 0o100644


def _steps(path: str) -> Iterator[tuple[str, str]]:
    """Each folder above `path`, the nearest first, with the name in it that leads there."""
    while path:
        path, _, name = path.rpartition("/")
        yield path, name


class Changes(Tree):
    """Whoever changes them holds `lock`. With `streaming`, `write` goes straight to the store's transaction,
    which suits a single call that reads nothing back.
    """

    def __init__(self, store: Store, streaming: bool = False) -> None:
        super().__init__(store)
        self.lock = threading.RLock()
        self._ended = False
        self._process = os.getpid()
        self._version = store.version
        self._streaming = streaming
        self._tx: Transaction | None = None
        self._drafts: dict[str, Draft] = {}
        self._names: dict[str, set[str]] = {}  # for each folder, the names in it that lead to drafts
        self._deleted: set[str] = set()
        self._thinned: set[str] = set()  # the folders above deleted files
        self._removed: dict[str, Entry] = {}  # stored files that were deleted, even if written again since
        self._seen: dict[str, Entry | None] = {}  # stored files that were read
        self._required: dict[str, Entry | None] = {}
        self._copied: set[str] = set()  # required files whose labels were taken too
        self._exclusive: set[str] = set()

    @functools.cached_property
    def _spool(self) -> Spool:
        return Spool()

    # ---- Reading ----

    def item(self, path: str) -> Item | None:
        with self.lock:
            if path in self._drafts or path in self._deleted:
                return self._drafts.get(path)
        return self._stored(path)

    def is_folder(self, path: str) -> bool:
        if path in self._names:
            return True
        if path and path in self._thinned:
            return any(entry.path not in self._deleted for entry in self.store.list(path + "/"))
        return super().is_folder(path)

    def children(self, folder: str) -> Iterator[tuple[str, Item | None]]:
        found = {}
        for name, item in super().children(folder):
            path = join(folder, name)
            if path not in self._deleted and (item or path not in self._thinned or self.is_folder(path)):
                found[name] = item
        with self.lock:
            found.update({name: self._drafts.get(join(folder, name)) for name in self._names.get(folder, ())})
        return iter(sorted(found.items(), key=lambda pair: pair[0] if pair[1] else pair[0] + "/"))

    def link_text(self, link: Item) -> str:
        return os.fsdecode(link.open().read()) if isinstance(link, Draft) else super().link_text(link)

    def _to_read(self, path: str) -> Item:
        """Notes what was found, since a later write of that file may well be made from it."""
        item = self.file(path)
        if item is None and path not in self._deleted and self.item(path) is None:
            self._seen.setdefault(path, None)
        if item is None:
            raise os_error(errno.ENOENT, path)
        if isinstance(item, Entry):
            self._seen.setdefault(item.path, item)
        return item

    def open(self, path: str) -> Any:
        item = self._to_read(path)
        return item.open() if isinstance(item, Draft) else self.store.open(item.path)

    def read(self, path: str) -> bytes:
        return self.read_many([path])[0]

    def read_many(self, paths: list[str]) -> list[bytes]:
        items = [self._to_read(path) for path in paths]
        stored = iter(self.store.read_many([item.path for item in items if isinstance(item, Entry)]))
        return [item.open().read() if isinstance(item, Draft) else next(stored) for item in items]

    # ---- Changing ----

    def check_open(self) -> None:
        if self._ended:
            raise ValueError("the transaction has ended")
        if self._process != os.getpid():
            raise ValueError("a transaction belongs to the process that began it")

    def rely_on(self, path: str, item: Item | None) -> None:
        """The commit fails unless the store still has at `path` what `item` gave for it."""
        if not isinstance(item, Draft) and path not in self._deleted:
            self._required.setdefault(path, self._seen.get(path, item))

    def write(self, path: str, data: Any, mode: int = _FILE_MODE, exclusive: bool = False) -> None:
        """Adds or replaces a file, which keeps its attributes."""
        if exclusive:
            if self.file(path, follow=False) or self.folder(path) is not None:
                raise os_error(errno.EEXIST, path)
            self.rely_on(path, None)
            self._exclusive.add(path)
        if self._streaming:
            self._begin().put(path, data, mode=mode, if_absent=exclusive)
            return
        old = self._replaced(path)
        attributes = old.attributes if isinstance(old, Draft) else {} if path in self._deleted else None
        size, opener = self._spool.add(path, _pieces_of(data) or [data])
        self._add(Draft(path, size, datetime.now(UTC), f"draft:{uuid.uuid4()}", mode, attributes, opener))

    def snapshot(self, tree: Tree, path: str, move: bool) -> Draft | None:
        """The file at `path` of any tree as it is now, for `place`. A copy follows a link to a file."""
        named = tree.file(path, follow=False)
        if named is None:
            return None
        item = (tree.file(path) if not move and is_link(named) else None) or named
        if tree is self:
            self.rely_on(named.path, named)
            self.rely_on(item.path, item)
            self._copied.update((named.path, item.path))
        attributes = named.attributes
        if attributes is None:
            stored = self._stored(named.path)
            self.rely_on(named.path, stored)
            attributes = stored.attributes if stored else {}
        opener = functools.partial(tree.open_item, item)
        if isinstance(item, Draft):
            content, moved = item.content, move and item.moved
        else:
            content, moved = (item if tree.store.url == self.store.url else None), move
        details = item.size, item.modified, item.checksum, item.mode
        return Draft(named.path, *details, attributes, opener, content, moved)

    def place(self, path: str, draft: Draft) -> None:
        self._replaced(path)
        self._add(dataclasses.replace(draft, path=path))

    def _replaced(self, path: str) -> Item | None:
        """Also refuses a bad path, which would otherwise fail the whole commit."""
        if not path:
            raise os_error(errno.EISDIR, path)
        return self.item(path)

    def _add(self, draft: Draft) -> None:
        if draft.path in self._seen:
            self._required.setdefault(draft.path, self._seen[draft.path])
        self._drafts[draft.path] = draft
        self._deleted.discard(draft.path)
        for folder, name in _steps(draft.path):
            self._names.setdefault(folder, set()).add(name)

    def delete(self, paths: Iterable[str]) -> None:
        """Links are not followed at the end of a path. If one path is missing, none is deleted."""
        items = {path: self.file(path, follow=False) for path in paths}
        for path, item in items.items():
            if item is None:
                raise os_error(errno.ENOENT, path)
        for item in filter(None, items.values()):
            stored = item if isinstance(item, Entry) else self._stored(item.path)
            if stored:
                if item.path in self._seen:
                    self.rely_on(item.path, stored)
                self._removed.setdefault(item.path, stored)
                self._deleted.add(item.path)
                self._thinned.update(folder for folder, _ in _steps(item.path))
            if self._drafts.pop(item.path, None):
                self._forget_names(item.path)

    def _forget_names(self, path: str) -> None:
        for folder, name in _steps(path):
            if join(folder, name) in self._names or join(folder, name) in self._drafts:
                return
            self._names[folder].remove(name)
            if not self._names[folder]:
                del self._names[folder]

    # ---- Ending ----

    def _begin(self) -> Transaction:
        self._tx = self._tx or self.store.transaction()
        return self._tx

    def commit(self) -> None:
        """After a conflict the store is on the newest version, ready for another try."""
        with self.lock, contextlib.closing(self):
            self.check_open()
            if not (self._tx or self._drafts or self._deleted):
                return
            try:
                self._send(self._begin())
            except FileExistsError:
                self.store.refresh()
                absent = {path for path, entry in self._required.items() if not entry} - self._exclusive
                if absent and self._has_moved() and not any(path in self.store for path in self._exclusive):
                    # The file that was in the way may be gone again.
                    raise changed(min(absent, key=lambda path: (path not in self.store, path))) from None
                raise
            except ConflictError:
                self.store.refresh()
                raise

    def _has_moved(self) -> bool:
        return self.store.version != self._version

    def _send(self, tx: Transaction) -> None:
        checksums = {}  # a file that keeps its labels relies only on its old bytes
        for path, entry in self._required.items():
            draft = self._drafts.get(path)
            if entry and draft and draft.attributes is None and path not in self._copied:
                checksums[path] = entry.checksum
            else:
                tx.require(path, entry)
        if self._has_moved():  # a delete guards only the file of the version on which `tx` began
            for path, entry in self._removed.items():
                if path in self.store:
                    tx.require(path, entry)
        tx.delete(self._removed, ignore_missing=True)
        moved = set()  # a file that is moved to two places is copied to the second
        for path, draft in self._drafts.items():
            if entry := draft.content:
                move = draft.moved and entry.path not in moved
                tx._put_entry(path, entry, draft.attributes or {}, draft.modified, draft.mode, move)
                if move:
                    moved.add(entry.path)
                continue
            with draft.open() as file:
                details: dict[str, Any] = {"modified": draft.modified, "mode": draft.mode}
                tx.put(path, file, draft.attributes, if_checksum=checksums.get(path), **details)
        tx.commit()

    def close(self) -> None:
        with self.lock:
            self._ended = True
            self._drafts, self._names = {}, {}
            if self._tx:
                self._tx.abort()
