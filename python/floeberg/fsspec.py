"""A store as an fsspec file system: `fsspec.filesystem("floeberg", store=url)`."""

import contextlib
import errno
import functools
import os
import shutil
import threading
import weakref
from collections.abc import Collection, Iterator
from datetime import datetime
from glob import has_magic
from typing import Any

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.compression import compr
from fsspec.core import get_compression

import floeberg

from . import _core
from ._upload import Compressing, Upload
from ._values import Ref, StrPath

__all__ = ["FileSystem"]


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def _folder_info(path: str) -> dict[str, Any]:
    return {"name": path, "size": 0, "type": "directory"}


def _info_of(entry: floeberg.Entry) -> dict[str, Any]:
    path = entry.path
    if path.endswith("/"):
        return _folder_info(path[:-1])
    details = {"mtime": entry.modified, "checksum": entry.checksum, "mode": entry.mode}
    return {"name": path, "size": entry.size, "type": "file", **details}


class _Changes:
    """A transaction of the store, and the paths that it has written."""

    def __init__(self, store: floeberg.Store) -> None:
        self.tx = store.transaction()
        self.written: set[str] = set()
        self.opened: list[weakref.ref[Any]] = []

    def close_wrappers(self) -> None:
        """A text or compressed file that was left open still holds its last bytes."""
        for reference in reversed(self.opened):
            if (file := reference()) is not None and not isinstance(file, Upload):
                file.close()

    def put(self, path: str, data: Any, attributes: dict[str, Any] | None = None, **details: Any) -> None:
        self.tx.put(path, data, attributes, **details)
        self.written.add(path)

    def delete(self, paths: Collection[str]) -> None:
        self.tx.delete(paths)
        self.written.difference_update(paths)


class _Transaction(fsspec.transaction.Transaction):  # type: ignore[misc]
    """Makes one commit of all that the file system changes meanwhile, on any thread."""

    changes: _Changes | None = None

    def start(self) -> None:
        if self.changes:
            raise ValueError("the file system is in a transaction already")
        self.changes = _Changes(self.fs.store)
        super().start()

    def complete(self, commit: bool = True) -> None:
        changes, self.changes = self.changes or _Changes(self.fs.store), None
        try:
            try:
                if commit:
                    changes.close_wrappers()
            except BaseException:
                super().complete(False)
                raise
            super().complete(commit)
            if commit:
                changes.tx.commit()
        finally:
            changes.tx.abort()


class FileSystem(fsspec.AbstractFileSystem):  # type: ignore[misc]
    """`store` is a Store, or a URL to be opened with `at` and the other arguments of `floeberg.open`.

    Each call that changes files is one commit, and so is a whole `with fs.transaction:`, during which reads
    show the version from before it. `invalidate_cache` moves on to what others have committed.
    """

    protocol = "floeberg"
    transaction_type = _Transaction
    cachable = False  # an instance from the cache would be on an old version

    def __init__(self, store: floeberg.Store | StrPath, at: Ref | None = None, **options: Any) -> None:
        super().__init__()
        for name in ("use_listings_cache", "listings_expiry_time", "max_paths"):
            options.pop(name, None)
        if not isinstance(store, floeberg.Store):
            store = floeberg.open(store, at, **options)
        elif at is not None or options:
            raise ValueError("a store that is already open takes no `at` and no other options")
        self.store = store
        self._call = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.store,)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        stripped = super()._strip_protocol(path)
        return stripped.lstrip("/") if isinstance(stripped, str) else stripped

    def invalidate_cache(self, path: str | None = None) -> None:
        self.store.refresh()

    # ---- Finding ----

    def isfile(self, path: str) -> bool:
        return self._strip_protocol(path) in self.store

    def isdir(self, path: str) -> bool:
        path = self._strip_protocol(path)
        return not path or next(self.store.list(path + "/"), None) is not None

    def exists(self, path: str, **_: Any) -> bool:
        return self.isfile(path) or self.isdir(path)

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        path = self._strip_protocol(path)
        if path in self.store:
            return _info_of(self.store.stat(path))
        if self.isdir(path):
            return _folder_info(path)
        raise _error(errno.ENOENT, path)

    def modified(self, path: str) -> datetime:
        return self.store.stat(self._strip_protocol(path)).modified

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        path = self._strip_protocol(path)
        found = [_info_of(entry) for entry in _core.list_folder(self.store, path, False)]
        if path and not found:
            raise _error(errno.ENOENT, path)
        return found if detail else [info["name"] for info in found]

    def _below(self, path: str, depth: float) -> Iterator[dict[str, Any]]:
        for entry in _core.list_folder(self.store, path, False):
            yield _info_of(entry)
            if depth > 1 and entry.path.endswith("/"):
                yield from self._below(entry.path, depth - 1)

    def find(
        self, path: str, maxdepth: int | None = None, withdirs: bool = False, detail: bool = False, **_: Any
    ) -> Any:
        """Unlike the inherited one, it does not take a failure for an empty folder."""
        if maxdepth is not None and maxdepth < 1:
            raise ValueError("maxdepth must be at least 1")
        path = self._strip_protocol(path)
        below = self._below(path, maxdepth or float("inf"))
        found = {info["name"]: info for info in below if withdirs or info["type"] == "file"}
        if withdirs and path and found:
            found.setdefault(path, _folder_info(path))
        return dict(sorted(found.items())) if detail else sorted(found)

    def expand_path(
        self, path: Any, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any
    ) -> Any:
        """The name of a file is that file, even if it could be a pattern."""
        paths = self._paths(path)
        literal = {name for name in paths if has_magic(name) and name in self.store}
        rest = [name for name in paths if name not in literal]
        if rest or not literal:
            literal.update(super().expand_path(rest, recursive, maxdepth, **kwargs))
        return sorted(literal)

    def _paths(self, path: Any) -> list[str]:
        return [
            self._strip_protocol(name) for name in ([path] if isinstance(path, str | os.PathLike) else path)
        ]

    # ---- Reading ----

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: dict[str, Any] | None = None,
        compression: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if compression is None or "r" in mode or "b" not in mode:  # text comes back here for its bytes
            file = super().open(path, mode, block_size, cache_options, compression, **kwargs)
        else:
            compress = compr[get_compression(self._strip_protocol(path), compression)]
            upload = super().open(path, mode, **kwargs)
            with upload.discarded_on_failure():
                compressor = compress(upload, mode=mode[0])
            file = upload if compressor is upload else Compressing(compressor, upload)
        if "r" not in mode and (changes := self._pending()):
            changes.opened.append(weakref.ref(file))
        return file

    def _open(self, path: str, mode: str = "rb", autocommit: bool = True, **_: Any) -> Any:
        if mode == "rb":
            return self.store.open(path)
        if mode not in ("wb", "xb", "ab"):
            raise ValueError(f"a file of a store cannot be opened in the mode {mode!r}")
        return self._start_upload(path, mode, autocommit)

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        path = self._strip_protocol(path)
        if start is None and end is None:
            return self.store.read(path)
        with self.store.open(path) as file:
            wanted = range(file.size)[start:end]
            return file.read_range(wanted.start, len(wanted))

    def cat(self, path: Any, recursive: bool = False, on_error: str = "raise", **kwargs: Any) -> Any:
        """Many files are one batch. If that fails, the inherited way finds out which of them did."""
        if not kwargs:
            paths = self.expand_path(path, recursive)
            if paths != [self._strip_protocol(path)]:
                files = [
                    name for name in paths if not recursive or name in self.store or not self.isdir(name)
                ]
                with contextlib.suppress(*(() if on_error == "raise" else (OSError,))):
                    return dict(zip(files, self.store.read_many(files), strict=True))
        return super().cat(path, recursive, on_error, **kwargs)

    # ---- Changing ----

    def start_transaction(self) -> Any:
        self.transaction.start()
        return self.transaction

    def _pending(self) -> _Changes | None:
        """Those of the open transaction, or of a call that this thread is in the middle of."""
        changes: _Changes | None = getattr(self._call, "changes", None)
        return changes or (self.transaction.changes if self._intrans else None)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[_Changes]:
        if pending := self._pending():
            yield pending
            return
        changes = self._call.changes = _Changes(self.store)
        try:
            with changes.tx:
                yield changes
        finally:
            self._call.changes = None

    def _put(self, path: str, data: Any, attributes: dict[str, Any] | None = None, **details: Any) -> None:
        with self._changing() as changes:
            changes.put(path, data, attributes, **details)

    def _is_pending(self, path: str) -> bool:
        changes = self._pending()
        return changes is not None and path in changes.written

    def _check_absent(self, path: str) -> None:
        if self._is_pending(path) or self.exists(path):
            raise _error(errno.EEXIST, path)

    def _check_committed(self, path: str) -> None:
        """Reading it would give the bytes from before the transaction."""
        if self._is_pending(path):
            raise ValueError(
                f"{path!r} was written in this transaction, so it cannot be read before the commit"
            )

    def _start_upload(self, path: str, mode: str, autocommit: bool) -> Upload:
        changes = self._pending()
        if not changes:
            self.store.transaction().abort()  # a read-only store is refused now, not once the file is written
        if mode == "xb":
            self._check_absent(path)
        if mode == "ab":
            self._check_committed(path)
        old = self.store.stat(path) if mode == "ab" and path in self.store else None
        kept: dict[str, Any] = {"attributes": old.attributes, "mode": old.mode} if old else {}
        deliver = functools.partial(changes.put if changes else self._put, path, **kept)
        upload = Upload(path, deliver, on_close=autocommit or changes is not None)
        if old:
            with upload.discarded_on_failure(), self.store.open(path) as file:
                shutil.copyfileobj(file, upload)
        return upload

    def pipe_file(self, path: str, value: Any, mode: str = "overwrite", **_: Any) -> None:
        path = self._strip_protocol(path)
        if mode == "create":
            self._check_absent(path)
        self._put(path, value)

    def put_file(
        self, lpath: str, rpath: str, callback: Any = DEFAULT_CALLBACK, mode: str = "overwrite", **_: Any
    ) -> None:
        if os.path.isdir(lpath):
            return
        with open(lpath, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            callback.set_size(size)
            self.pipe_file(rpath, file, mode)
            callback.relative_update(size)

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        """A copy has the attributes, time and mode of the original."""
        source, target = self._strip_protocol(path1), self._strip_protocol(path2)
        self._check_committed(source)
        if source not in self.store and self.isdir(source):
            return
        entry = self.store.stat(source)
        with self._changing() as changes, self.store.open(source) as file:
            changes.put(target, file, entry.attributes, modified=entry.modified, mode=entry.mode)
        if (copies := getattr(self._call, "copies", None)) is not None:
            copies.append((source, target))

    def pipe(self, *args: Any, **kwargs: Any) -> None:
        with self._changing():
            super().pipe(*args, **kwargs)

    def put(self, *args: Any, **kwargs: Any) -> None:
        with self._changing():
            super().put(*args, **kwargs)

    def copy(self, *args: Any, **kwargs: Any) -> None:
        with self._changing():
            super().copy(*args, **kwargs)

    def mv(
        self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **_: Any
    ) -> None:
        """Removes just what it has copied, so a folder may move into itself."""
        with self._changing() as changes:
            for source in self._paths(path1):
                self._check_committed(source)
                if not recursive and source not in self.store and self.isdir(source):
                    raise _error(errno.EISDIR, source)
            copies = self._call.copies = list[tuple[str, str]]()
            try:
                self.copy(path1, path2, recursive=recursive, maxdepth=maxdepth, on_error="raise")
            finally:
                self._call.copies = None
            changes.delete({source for source, _ in copies} - {target for _, target in copies})

    def rm_file(self, path: str) -> None:
        with self._changing() as changes:
            changes.delete(self._paths(path))

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        with self._changing() as changes:
            names = self._paths(path)
            doomed = {name for name in names if name in changes.written}
            rest = [name for name in names if name not in doomed]
            for folder in list(rest) if recursive and maxdepth is None else ():
                fresh = {name for name in changes.written if not folder or name.startswith(folder + "/")}
                doomed |= fresh
                if fresh and not self.exists(folder):
                    rest.remove(folder)
            if rest:
                found = self.expand_path(rest, recursive, maxdepth)
                doomed.update(name for name in found if name in self.store or not self.isdir(name))
                if not recursive and (folders := set(rest) & set(found) - doomed):
                    raise _error(errno.EISDIR, min(folders))
            changes.delete(doomed)
