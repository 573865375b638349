"""A store as an fsspec file system: `fsspec.filesystem("floeberg", store=url)`."""

import contextlib
import dataclasses
import errno
import functools
import hashlib
import itertools
import os
import random
import shutil
import time
import uuid
import weakref
from collections.abc import Callable
from datetime import UTC, datetime
from glob import has_magic
from typing import Any

import fsspec
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.compression import compr
from fsspec.core import get_compression

import floeberg

from ._changes import Changes
from ._fsspec_reading import Reader
from ._tree import Draft, Item, Tree, changed, is_link, os_error
from ._upload import Compressing, Joined, Upload
from ._urls import parse_root, split_root
from ._values import Ref, StrPath
from ._zarr import watch_zarr, zarr_changes

__all__ = ["FileSystem"]

_MAX_TRIES = 100
# What fsspec, Zarr and Hugging Face pass to any file system. Other names are refused, so a typo is noticed.
_IGNORED_OPTIONS = {
    *("use_listings_cache", "listings_expiry_time", "max_paths"),
    *("asynchronous", "loop", "block_size", "encoding", "errors", "newline"),
    *fsspec.available_protocols(),  # the options of other file systems
}


def _checksum(item: Item | None) -> str | None:
    return item.checksum if item else None


class _Transaction(fsspec.transaction.Transaction):  # type: ignore[misc]
    """Makes one commit of all that the file system changes meanwhile, on any thread."""

    changes: Changes | None = None

    def start(self) -> None:
        if self.changes:
            raise ValueError("the file system is in a transaction already")
        self.fs._check_writable()
        self.changes = Changes(self.fs.store)
        self.opened: list[weakref.ref[Any]] = []
        super().start()

    def _close_wrappers(self) -> None:
        """A text or compressed file that was left open still holds its last bytes."""
        for reference in reversed(self.opened):
            if (file := reference()) is not None and not isinstance(file, Upload):
                file.close()

    def complete(self, commit: bool = True) -> None:
        if not self.changes:  # a file that was opened with autocommit=False
            self.changes, self.opened, self.fs._intrans = Changes(self.fs.store), [], True
        with contextlib.closing(self.changes) as changes:
            try:
                if commit:
                    self._close_wrappers()
            except BaseException:
                super().complete(False)
                raise
            super().complete(commit)
            if commit:
                changes.commit()


class FileSystem(Reader):
    """`store` is a Store, or a URL to be opened with `at` and the other arguments of `floeberg.open`. In its
    place, fsspec passes the `root` of a URL from `unstrip_protocol`.

    Each call that changes files is one commit, and so is a whole `with fs.transaction:`, which reads its own
    writes. `invalidate_cache` moves on to what others have committed.
    """

    transaction_type = _Transaction
    cachable = False  # an instance from the cache would be on an old version

    def __init__(
        self,
        store: floeberg.Store | StrPath | None = None,
        at: Ref | None = None,
        *,
        root: str | None = None,
        **options: Any,
    ) -> None:
        options = {name: value for name, value in options.items() if name not in _IGNORED_OPTIONS}
        if store is None:
            if root is None:
                raise TypeError("give the option `store`, or a URL from unstrip_protocol, which names one")
            if at is not None:
                raise ValueError("a URL that names its version takes no `at`")
            store, at, named = parse_root(root)
            options["storage_options"] = named | dict(options.get("storage_options") or {})
        if not isinstance(store, floeberg.Store):
            store = floeberg.open(store, at, **options)
        elif at is not None or options:
            raise ValueError("a store that is already open takes no `at` and no other options")
        super().__init__(store)
        watch_zarr(start=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.store,)

    def __hash__(self) -> int:
        return hash(self.store._settings.url)  # its token changes with each commit

    @property
    def fsid(self) -> str:
        return f"floeberg-{self.store._identity}"

    @property
    def _fs_token(self) -> str:
        named = self.store.url, self.store._branch, self.store._identity
        return hashlib.sha256(ascii(named).encode()).hexdigest()[:32]

    def __dask_tokenize__(self) -> str:
        return uuid.uuid4().hex if self._intrans else self._fs_token

    def invalidate_cache(self, path: str | None = None) -> None:
        self.store.refresh()

    # ---- Transactions ----

    def start_transaction(self) -> Any:
        self.transaction.start()
        return self.transaction

    def _pending(self, writing: bool = False) -> Changes | None:
        """Those of the call that this thread is in, of the open transaction, or of Zarr's call."""
        changes: Changes | None = getattr(self._call, "changes", None)
        if changes is None and self._intrans:
            changes = self.transaction.changes
        return changes or zarr_changes(self.store, writing)

    def _tree(self) -> Tree:
        return self._pending() or Tree(self.store)

    def _check_writable(self) -> None:
        if self.store._branch is None:
            self.store.transaction()  # which says why not

    def _change(self, action: Callable[[Changes], object], blind: bool = False, retry: bool = True) -> None:
        """Adds to the pending changes, or else makes a commit. Then a change that is not `blind`, but looks
        at files, is worked out on the newest version, and with `retry` again if another writer comes between.
        """
        self._check_writable()
        if pending := self._pending(writing=True):
            self._apply(action, pending)
            return
        for attempt in itertools.count(1):
            if not blind:
                self.store.refresh()
            version = self.store.version
            with contextlib.closing(Changes(self.store, streaming=True)) as changes:
                try:
                    self._apply(action, changes)
                    changes.commit()
                    return
                except floeberg.ConflictError:
                    if not retry or self.store.version == version or attempt == _MAX_TRIES:
                        raise
            time.sleep(random.SystemRandom().uniform(0, min(0.002 * attempt**2, 0.5)))

    def _apply(self, action: Callable[[Changes], object], changes: Changes) -> None:
        outer = getattr(self._call, "changes", None)
        with changes.lock:
            changes.check_open()
            self._call.changes = changes
            try:
                action(changes)
            finally:
                self._call.changes = outer

    def _own_path(self, changes: Changes, name: Any) -> str:
        """The path to change. Libraries write to URLs that they got from `unstrip_protocol`, and read the
        named version there. So such a write is safe only while the file is still as in that version.
        """
        root, path = split_root(self._strip_protocol(name))
        if root:
            if (location := parse_root(root).location) != self.store.url:
                raise floeberg.DeniedError(f"cannot change {path!r} in {location}, which is another store")
            item = changes.item(path)
            if _checksum(item) != _checksum(self._locate(root)[0].item(path)):
                raise floeberg.ConflictError(f"{path!r} has changed since the version that its URL names")
            changes.rely_on(path, item)
        return path

    # ---- Writing ----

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
        if "r" not in mode and self._intrans:
            self.transaction.opened.append(weakref.ref(file))
        return file

    def _open(self, path: str, mode: str = "rb", autocommit: bool = True, **options: Any) -> Any:
        if mode == "rb":
            return self._open_to_read(path, **options)
        if mode not in ("wb", "xb", "ab"):
            raise ValueError(f"a file of a store cannot be opened in the mode {mode!r}")
        self._check_writable()  # now, not once the file is written
        on_close = autocommit or self._intrans
        if mode != "wb" and not self._pending(writing=True):
            self.store.refresh()
        tree, own = self._tree(), split_root(path)[1]
        if mode == "xb" and self.lexists(own):
            raise os_error(errno.EEXIST, own)
        if mode != "ab":
            how = "create" if mode == "xb" else "overwrite"
            return Upload(own, functools.partial(self.pipe_file, path, mode=how), on_close)
        upload = Upload(own, lambda upload: self._append(path, base, upload), on_close)
        with upload.discarded_on_failure():
            if base := tree.file(own):
                with tree.open(own) as file:
                    shutil.copyfileobj(file, upload)
        upload.start = upload.tell()
        return upload

    def _append(self, name: str, base: Item | None, upload: Upload) -> None:
        """The upload starts with `base`, the file as it was when it was opened."""

        def append(changes: Changes) -> None:
            path = self._own_path(changes, name)
            named = changes.item(path)
            old = changes.file(path) if is_link(named) else named
            same = _checksum(old) == _checksum(base)
            if not same and not upload.only_appended:
                raise changed(path)
            changes.rely_on(path, named)
            upload.seek(0 if same else upload.start)
            if old is None:
                changes.write(path, upload)
                return
            changes.rely_on(old.path, old)
            with changes.open_item(old) as file:
                changes.write(path, upload if same else Joined(file, upload), old.mode)

        self._change(append)

    def pipe_file(self, path: str, value: Any, mode: str = "overwrite", **_: Any) -> None:
        def write(changes: Changes) -> None:
            changes.write(self._own_path(changes, path), value, exclusive=mode == "create")

        self._change(write, blind=mode != "create", retry=False)

    def pipe(self, path: Any, value: Any = None, **kwargs: Any) -> None:
        pipe = functools.partial(super().pipe, path, value, **kwargs)
        self._change(lambda _: pipe(), blind=kwargs.get("mode") != "create", retry=False)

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

    def put(self, *args: Any, **kwargs: Any) -> None:
        put = functools.partial(super().put, *args, **kwargs)
        self._change(lambda _: put(), retry=False)

    def touch(self, path: str, truncate: bool = True, **_: Any) -> None:
        """Without `truncate`, a file that exists keeps its bytes and gets the time of now."""

        def touch(changes: Changes) -> None:
            own = self._own_path(changes, path)
            item = changes.file(own) or changes.item(own)
            if item and (draft := changes.snapshot(changes, item.path, move=True)):
                changes.place(item.path, dataclasses.replace(draft, modified=datetime.now(UTC)))
            else:
                changes.rely_on(own, None)
                changes.write(own, b"")

        if truncate:
            self.pipe_file(path, b"")
        else:
            self._change(touch)

    # ---- Copying, moving and removing ----

    def cp_file(self, path1: str, path2: str, **_: Any) -> None:
        """A copy has the attributes, time and mode of the original. In one store, they share their bytes."""
        if (pairs := getattr(self._call, "pairs", None)) is None:
            self._transfer([path1], [path2], move=False)
        elif self._is_item(path1):
            pairs.append((path1, path2))
        elif not self.isdir(path1):
            raise os_error(errno.ENOENT, path1)

    def copy(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        **_: Any,
    ) -> None:
        self._transfer(path1, path2, move=False, recursive=recursive, maxdepth=maxdepth, on_error=on_error)

    def mv(
        self, path1: Any, path2: Any, recursive: bool = False, maxdepth: int | None = None, **_: Any
    ) -> None:
        self._transfer(path1, path2, move=True, recursive=recursive, maxdepth=maxdepth, on_error="raise")

    def _pairs(self, path1: Any, path2: Any, **options: Any) -> list[tuple[str, str]]:
        """The sources and targets that fsspec's rules for a copy give."""
        pairs = self._call.pairs = list[tuple[str, str]]()
        try:
            super().copy(path1, path2, **options)
        finally:
            self._call.pairs = None
        return pairs

    def _transfer(self, path1: Any, path2: Any, move: bool, recursive: bool = False, **options: Any) -> None:
        """All sources are taken before any target is written, so a folder may move into itself."""

        def transfer(changes: Changes) -> None:
            folders = [name for name in self._paths(path1) if move and self.isdir(name)]
            if not recursive and (whole := [name for name in folders if not self._is_item(name)]):
                raise os_error(errno.EISDIR, whole[0])
            drafts: dict[str, Draft] = {}
            sources = set()
            for source, name in self._pairs(path1, path2, recursive=recursive or bool(folders), **options):
                tree, path = (changes, self._own_path(changes, source)) if move else self._locate(source)
                draft, target = changes.snapshot(tree, path, move), self._own_path(changes, name)
                if draft is None:
                    raise changed(path)
                if move and target in drafts and drafts[target].path != draft.path:
                    raise FileExistsError(
                        f"both {drafts[target].path!r} and {path!r} would become {target!r}"
                    )
                if move and is_link(draft) and changes.resolve(path) == target:
                    raise shutil.SameFileError(f"{path!r} is a link to {target!r}, which it would replace")
                drafts[target] = draft
                sources.add(draft.path)
            if move:
                changes.delete(sources - drafts.keys())
            for target, draft in drafts.items():
                changes.place(target, draft)

        self._change(transfer)

    def rm_file(self, path: str) -> None:
        self._remove([self._strip_protocol(path)], lambda left: left)

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        def files_of(names: list[str]) -> list[str]:
            found = self.expand_path(names, recursive, maxdepth) if names else []
            folders = {name for name in found if not self._is_item(name) and self.isdir(name)}
            if not recursive and (named := folders.intersection(names)):
                raise os_error(errno.EISDIR, min(named))
            return [name for name in found if name not in folders]

        self._remove(self._paths(path), files_of)

    def _matches(self, name: str) -> bool:
        return self.lexists(name) or (has_magic(name) and bool(self.glob(name)))

    def _remove(self, names: list[str], files_of: Callable[[list[str]], list[str]]) -> None:
        """What this file system shows, but another writer has removed since, does not count as missing."""
        shown: set[str] = set()
        if not self._pending():
            with contextlib.suppress(floeberg.ExpiredError):
                shown.update(filter(self._matches, names))

        def remove(changes: Changes) -> None:
            left = [name for name in names if name not in shown or self._matches(name)]
            changes.delete([self._own_path(changes, name) for name in files_of(left)])

        self._change(remove)
