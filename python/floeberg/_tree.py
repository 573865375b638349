"""The files of a store as a tree of folders and symbolic links, which is how fsspec sees them."""

import dataclasses
import io
import os
import re
import stat
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, TypeAlias

from . import _core
from ._core import Entry
from ._errors import ConflictError
from ._store import Store
from ._urls import join

_MAX_LINKS = 40
_MAX_PATH = 4096


@dataclasses.dataclass(frozen=True, slots=True)
class Draft:
    """A file that is written but not committed. Without `attributes`, it keeps those of the stored file."""

    path: str
    size: int
    modified: datetime
    checksum: str
    mode: int
    attributes: dict[str, Any] | None
    open: Callable[[], Any]
    content: Entry | None = None
    """A file of the same store, in any version, whose bytes it has. Then none are written."""
    moved: bool = False
    """It is that very file, under another name or with another time, and not a copy of it."""


Item: TypeAlias = Entry | Draft


def os_error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def is_link(item: Item | None) -> bool:
    return item is not None and stat.S_ISLNK(item.mode)


def _can_be_path(text: str) -> bool:
    """A link may hold any bytes, and those that are not UTF-8 come as surrogates."""
    return not re.search("[\0\udc80-\udcff]", text) and len(text.encode()) <= _MAX_PATH


class Tree:
    def __init__(self, store: Store) -> None:
        self.store = store

    # ---- By the very path, with no link followed ----

    def item(self, path: str) -> Item | None:
        return self._stored(path)

    def _stored(self, path: str) -> Entry | None:
        try:
            return self.store.stat(path) if path else None
        except FileNotFoundError:
            return None

    def is_folder(self, path: str) -> bool:
        return not path or next(self.store.list(path + "/"), None) is not None

    def children(self, folder: str) -> Iterator[tuple[str, Item | None]]:
        """Their names, with None for a folder."""
        prefix = folder and folder + "/"
        for entry in _core.list_folder(self.store, prefix, False):
            name = entry.path[len(prefix) :]
            yield (name[:-1], None) if name.endswith("/") else (name, entry)

    def link_text(self, link: Item) -> str:
        return self.store.readlink(link.path)

    # ---- Through links ----

    def resolve(self, path: str, follow: bool = True) -> str | None:
        """The path with no link in it, or None if it leads nowhere: out of the store, or in a circle.

        Without `follow`, its last part may be a link. These are the rules of `Store.read`, which cannot see
        uncommitted files, nor say which folder a link leads to.
        """
        done: list[str] = []
        left, links = path.split("/")[::-1], 0
        while left:
            part = left.pop()
            if part == "..":
                if not done:
                    return None
                done.pop()
            elif part not in ("", "."):
                done.append(part)
                item = self.item("/".join(done)) if left or follow else None
                if item is None or not (left or is_link(item)):
                    continue
                if not is_link(item) or item.size >= _MAX_PATH or (links := links + 1) > _MAX_LINKS:
                    return None
                text = self.link_text(item)
                done.pop()
                left += text.split("/")[::-1]
                if not text or text.startswith("/") or not _can_be_path("/".join(done + left)):
                    return None
        return "/".join(done)

    def file(self, path: str, follow: bool = True) -> Item | None:
        item = self.item(path)
        if item is not None and not (follow and is_link(item)):
            return item
        real = self.resolve(path, follow)
        return self.item(real) if real and real != path else None

    def folder(self, path: str) -> str | None:
        """The path with no link in it, if `path` leads to a folder."""
        if self.is_folder(path):
            return path
        real = self.resolve(path)
        return real if real is not None and real != path and self.is_folder(real) else None

    def describe(self, name: str, item: Item | None) -> dict[str, Any]:
        """fsspec's record of a file or, for None, a folder. A link to a file has that file's details."""
        info: dict[str, Any] = {"name": name, "size": 0, "type": "directory", "islink": False}
        if item is not None and is_link(item):
            info.update(type="link", islink=True, destination=self.link_text(item))
            item = self.file(item.path)
        if item is not None:
            info.update(
                size=item.size, type="file", mtime=item.modified, checksum=item.checksum, mode=item.mode
            )
        return info

    def walk(self, folder: str, name: str, depth: float) -> Iterator[dict[str, Any]]:
        """Describes what is below `folder`, as if that were called `name`. It enters no link."""
        for child, item in self.children(folder):
            yield self.describe(join(name, child), item)
            if item is None and depth > 1:
                yield from self.walk(join(folder, child), join(name, child), depth - 1)

    def open(self, path: str) -> Any:
        return self.store.open(path)

    def read(self, path: str) -> bytes:
        return self.store.read(path)

    def read_many(self, paths: list[str]) -> list[bytes]:
        return self.store.read_many(paths)

    def open_item(self, item: Item) -> Any:
        """The bytes that an item had when it was found. Those of a link are its text."""
        if isinstance(item, Draft):
            return item.open()
        try:
            if is_link(item):
                return io.BytesIO(os.fsencode(self.link_text(item)))
            return self.store.open(item.path)
        finally:
            now = self._stored(item.path)  # the store may have moved on
            if now is None or now.checksum != item.checksum:
                raise changed(item.path)


def changed(path: str) -> ConflictError:
    return ConflictError(f"another writer has changed {path!r}, so nothing was committed")
