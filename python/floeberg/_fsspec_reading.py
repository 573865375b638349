"""The half of the fsspec file system that finds and reads files."""

import contextlib
import dataclasses
import errno
import os
import threading
from datetime import datetime
from glob import has_magic
from typing import Any

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.spec import AbstractBufferedFile

from ._errors import ExpiredError
from ._store import Store
from ._tree import Tree, os_error
from ._urls import Match, join, parse_root, root_of, split_root

_OPEN_VERSIONS = 16  # that URLs have named


class _BlockFile(AbstractBufferedFile):  # type: ignore[misc]
    """The kind of file that fsspec's block cache can take over."""

    def __init__(self, fs: "Reader", path: str, file: Any, block_size: int | None) -> None:
        self._file = file
        super().__init__(fs, path, block_size=block_size, cache_type="none", size=file.size)

    def _fetch_range(self, start: int, end: int) -> Any:
        return self._file.read_range(start, min(end, self.size) - start)

    def read(self, length: int = -1) -> Any:
        self.cache.multi_fetcher = None  # which goes by the path, and takes an exception for bytes
        try:
            return super().read(length)
        except BaseException:
            self.cache.blocks.clear()  # it counts a block as fetched before it is, and would give zeros
            raise

    def close(self) -> None:
        self._file.close()
        super().close()


class Reader(fsspec.AbstractFileSystem):  # type: ignore[misc]
    """A path may start with a root, which names any store and version. Results then start with it too."""

    protocol = "floeberg"

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        self._versions: dict[str, Tree] = {}
        self._call = threading.local()

    @property
    def _changing(self) -> bool:
        """Whether this thread is in the middle of a change, to which a link is a file like any other."""
        return getattr(self._call, "changes", None) is not None

    def _tree(self) -> Tree:
        raise NotImplementedError

    # ---- Paths and URLs ----

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        stripped = super()._strip_protocol(path)
        return stripped.lstrip("/") if isinstance(stripped, str) else stripped

    @classmethod
    def _get_kwargs_from_urls(cls, path: str) -> dict[str, str]:
        root, _ = split_root(cls._strip_protocol(path))
        return {"root": root} if root else {}

    def unstrip_protocol(self, name: str) -> str:
        """A URL that names the store, the version that it is on now, and the path."""
        root, path = split_root(self._strip_protocol(name))
        slash = "/" if path and os.fspath(name).endswith("/") else ""
        return f"floeberg://{root or root_of(self.store)}/{path}{slash}"

    def _paths(self, path: Any) -> list[str]:
        return [
            self._strip_protocol(name) for name in ([path] if isinstance(path, str | os.PathLike) else path)
        ]

    def _locate(self, name: Any) -> tuple[Tree, str]:
        root, path = split_root(self._strip_protocol(name))
        if not root:
            return self._tree(), path
        if (tree := self._versions.get(root)) is None:
            tree = Tree(self._open_version(root))
            self._versions = dict([*self._versions.items(), (root, tree)][-_OPEN_VERSIONS:])
        return tree, path

    def _open_version(self, root: str) -> Store:
        location, identity, options = parse_root(root)
        settings = self.store._settings
        if location != self.store.url:
            options = settings.storage_options | options
            settings = dataclasses.replace(settings, url=location, storage_options=options)
        elif self.store._branch is None and self.store._identity == identity:
            return self.store
        try:
            return Store(settings, identity)
        except FileNotFoundError as error:  # which callers take for one missing file: Zarr would give zeros
            raise ExpiredError(f"the version that the URL names is gone: {error.strerror}") from None

    # ---- Finding ----

    def isfile(self, path: str) -> bool:
        tree, path = self._locate(path)
        return tree.file(path) is not None

    def isdir(self, path: str) -> bool:
        tree, path = self._locate(path)
        return tree.folder(path) is not None

    def exists(self, path: str, **_: Any) -> bool:
        return self.isfile(path) or self.isdir(path)

    def lexists(self, path: str, **_: Any) -> bool:
        return self._is_item(path) or self.isdir(path)

    def _is_item(self, path: str) -> bool:
        """Whether it is a file, or a link to anything or nothing."""
        tree, path = self._locate(path)
        return tree.file(path, follow=False) is not None

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        tree, path = self._locate(name)
        info = tree.describe(name, tree.file(path, follow=False))
        if info["type"] != "file":
            if tree.folder(path) is not None:
                info["type"] = "directory"
            elif not info["islink"]:
                raise os_error(errno.ENOENT, path)
        return info

    def modified(self, path: str) -> datetime:
        tree, path = self._locate(path)
        if item := tree.file(path):
            return item.modified
        raise os_error(errno.ENOENT, path)

    def _below(self, name: str, depth: float) -> list[dict[str, Any]] | None:
        """What is in a folder, or a file itself. None if there is neither."""
        tree, path = self._locate(name)
        item = tree.file(path, follow=False)
        if (folder := tree.folder(path)) is not None:
            return list(tree.walk(folder, name, depth))
        return [tree.describe(name, item)] if item else None

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        name = self._strip_protocol(path)
        if (found := self._below(name, 1)) is None:
            raise os_error(errno.ENOENT, name)
        return found if detail else [info["name"] for info in found]

    def find(
        self, path: str, maxdepth: int | None = None, withdirs: bool = False, detail: bool = False, **_: Any
    ) -> Any:
        """Unlike the inherited one, it does not take a failure for an empty folder."""
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        name = self._strip_protocol(path)
        wanted = {"file": True, "directory": withdirs, "link": self._changing}
        below = self._below(name, maxdepth or float("inf")) or []
        found = {info["name"]: info for info in below if wanted[info["type"]]}
        if withdirs and name and found and name not in found:
            found[name] = self._tree().describe(name, None)
        return dict(sorted(found.items())) if detail else sorted(found)

    def glob(self, path: str, maxdepth: int | None = None, **kwargs: Any) -> Any:
        found = super().glob(path, maxdepth, **kwargs)
        if not kwargs.get("detail") or split_root(self._strip_protocol(path))[0]:
            return found
        matches, root = {Match(name): info for name, info in found.items()}, root_of(self.store)
        for match in matches:
            match.root = root
        return matches

    def expand_path(
        self, path: Any, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any
    ) -> Any:
        """The name of a file is that file, even if it could be a pattern."""
        paths = self._paths(path)
        literal = {name for name in paths if (has_magic(name) or self._changing) and self._is_item(name)}
        rest = [name for name in paths if name not in literal]
        if rest or not literal:
            literal.update(super().expand_path(rest, recursive, maxdepth, **kwargs))
        return sorted(literal)

    # ---- Reading ----

    def _open_to_read(self, name: str, block_size: int | None = None, **options: Any) -> Any:
        tree, path = self._locate(name)
        file = tree.open(path)
        for_block_cache = options.get("cache_type") == "none" and "size" in options
        return _BlockFile(self, name, file, block_size) if for_block_cache else file

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        tree, path = self._locate(path)
        if start is None and end is None:
            return tree.read(path)
        with tree.open(path) as file:
            wanted = range(file.size)[start:end]
            data: bytes = file.read_range(wanted.start, len(wanted))
            return data

    def cat(self, path: Any, recursive: bool = False, on_error: str = "raise", **kwargs: Any) -> Any:
        """Many files are one batch. If that fails, the inherited way finds out which of them did."""
        if not kwargs:
            names = self.expand_path(path, recursive)
            if names != [self._strip_protocol(path)]:
                with contextlib.suppress(*(() if on_error == "raise" else (OSError,))):
                    return self._read_many([name for name in names if not recursive or self.isfile(name)])
        return super().cat(path, recursive, on_error, **kwargs)

    def _read_many(self, names: list[str]) -> dict[str, bytes]:
        batches: dict[str, list[str]] = {}
        for root, path in map(split_root, names):
            batches.setdefault(root, []).append(path)
        found = {}
        for root, paths in batches.items():
            for path, data in zip(paths, self._locate(root)[0].read_many(paths), strict=True):
                found[join(root, path)] = data
        return found

    def get_file(
        self, rpath: str, lpath: Any = None, callback: Any = DEFAULT_CALLBACK, outfile: Any = None, **_: Any
    ) -> None:
        """Leaves no half of a file, which fsspec's caches would take for the whole."""
        if outfile is not None or hasattr(lpath, "write") or not self.isfile(rpath):
            super().get_file(rpath, lpath, callback=callback, outfile=outfile)
            return
        lpath = os.path.abspath(os.path.expanduser(lpath))
        os.makedirs(os.path.dirname(lpath), exist_ok=True)
        with self.open(rpath) as source, open(lpath, "wb") as target:
            try:
                callback.set_size(source.size)
                while piece := source.read(self.blocksize):
                    callback.relative_update(target.write(piece))
                target.flush()
            except BaseException:
                if os.path.isfile(lpath) and not os.path.islink(lpath):
                    os.remove(lpath)
                raise
