"""Transactions."""

import functools
import io
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, NoReturn, NotRequired, Self, TypedDict

from . import _core
from ._labels import load_labels
from ._values import Attributes, StrPath, attributes_json, microseconds_of, one_or_many, wrong_type

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, SupportsRead

_PIECE_BYTES = 1 << 20


class Commit(TypedDict):
    """What a commit did. With no change, or in a dry run, `committed` is false and the version stays."""

    version: int
    committed: bool
    snapshot_id: int | None
    added: int
    replaced: int
    removed: int
    skipped: int
    bytes_written: int
    changes: NotRequired[list[tuple[str, str]]]
    """Only in a dry run: "A", "M" or "D", and the path."""


def _read_piece(file: "SupportsRead[bytes]") -> bytes:
    piece: Any = file.read(_PIECE_BYTES)
    if not isinstance(piece, bytes | bytearray | memoryview):
        raise wrong_type("what the file's read() returns", "bytes", piece)
    return bytes(piece)


def _pieces_of(data: Any) -> Iterator[bytes] | None:
    """None for data that lies in memory in one piece."""
    try:
        view = memoryview(data)
    except TypeError:
        if isinstance(data, io.TextIOBase) or not hasattr(data, "read"):
            raise wrong_type("data", "bytes-like or a binary file", data) from None
        return iter(functools.partial(_read_piece, data), b"")
    with view:
        if "O" in re.sub(":[^:]*:", "", view.format):  # the names of fields stand between colons
            raise TypeError("data holds Python objects, of which only the addresses would be stored")
        return None if view.c_contiguous else iter([view.tobytes()])


class Transaction:
    """Changes that take effect together or not at all, from `Store.transaction`.

    As a context manager it commits on success, and leaves nothing on an exception. A later change of a path
    replaces an earlier one. Threads may share it.
    """

    result: Commit | None = None
    """What `commit` returned."""

    def __init__(self, txn: _core.Txn, committed: Callable[[], None]) -> None:
        self._txn = txn
        self._committed = committed

    def __enter__(self) -> Self:
        if self._txn.closed:
            raise ValueError("the transaction has ended")
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind or self._txn.closed:
            self.abort()
        else:
            self.commit()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("cannot pickle a transaction: it belongs to one process")

    def put(
        self,
        path: StrPath,
        data: "ReadableBuffer | SupportsRead[bytes]",
        attributes: Attributes | None = None,
        *,
        modified: datetime | None = None,
        mode: int | None = None,
    ) -> None:
        """Adds or replaces a file. `data` is bytes-like, or a binary file, which is read to its end."""
        name = os.fspath(path)
        details = (
            None if attributes is None else attributes_json(attributes),
            None if modified is None else microseconds_of(modified),
            0 if mode is None else mode,
        )
        pieces = None if type(data) is bytes else _pieces_of(data)
        if pieces is None:
            self._txn.put(name, data, *details)
        else:
            # A file that cannot be read at all is refused before it has begun, and spoils nothing.
            self._txn.put_pieces(name, itertools.chain([next(pieces, b"")], pieces), *details)

    def add(
        self,
        source: StrPath | Iterable[StrPath],
        prefix: StrPath | None = None,
        *,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        exclude_paths: StrPath | Iterable[StrPath] = (),
        mirror: bool = False,
        checksum: bool = False,
        unpack: bool = False,
        unpack_limit: int | None = None,
        resume: bool = False,
        after: str | None = None,
        through: str | None = None,
        attributes: StrPath | None = None,
        encoding: str | None = None,
        ignore_missing: bool = False,
    ) -> None:
        """Imports files and folders, local or s3://, as `floeberg add` does.

        With `unpack`, tar and zip archives give their members, each archive at most `unpack_limit` bytes.
        With `resume`, finished packs outlast an exception or a crash, and the same call takes them up.
        `after` and `through` bound the names, below the source, that are taken: a share for one worker.
        `attributes` is a table of labels, which goes with the last two arguments as in `annotate_from`.
        """
        if unpack_limit is not None and (not unpack or unpack_limit <= 0):
            raise ValueError("unpack_limit must be above 0, and needs unpack=True")
        self._txn.add(
            one_or_many(source),
            "" if prefix is None else os.fspath(prefix),
            one_or_many(include),
            one_or_many(exclude),
            one_or_many(exclude_paths),
            mirror,
            checksum,
            resume,
            unpack,
            unpack_limit or 0,
            after,
            through,
            None if attributes is None else load_labels(attributes, encoding),
            ignore_missing,
        )

    def annotate(self, path: StrPath, attributes: Attributes) -> None:
        """Merges `attributes` into a file's own. A value of None removes its key."""
        self.annotate_many([(path, attributes)])

    def annotate_many(self, changes: Iterable[tuple[StrPath, Attributes]]) -> None:
        """The same for many (path, attributes) pairs, with many reads in flight."""
        pairs = [(path, attributes_json(attributes)) for path, attributes in changes]
        self._txn.annotate([path for path, _ in pairs], [text for _, text in pairs])

    def annotate_from(
        self, table: StrPath, *, encoding: str | None = None, ignore_missing: bool = False
    ) -> None:
        """The same for a CSV, TSV or JSON Lines file of any length, as `floeberg annotate` does."""
        self._txn.annotate_from(load_labels(table, encoding), ignore_missing)

    def delete(
        self, path: StrPath | Iterable[StrPath], *, recursive: bool = False, ignore_missing: bool = False
    ) -> None:
        """Removes one file or many, and with `recursive` folders. If one is missing, none is removed."""
        self._txn.delete(one_or_many(path), recursive, ignore_missing)

    def commit(self) -> Commit:
        """Publishes the changes on top of the newest version, and moves the store there."""
        self.result = self._txn.commit()
        if self.result["committed"]:
            self._committed()
        return self.result

    def stage(self) -> bytes:
        """Ends a transaction that has only put and added files, and gives a fragment for `Store.commit`."""
        return _core.stage(self._txn)

    def abort(self) -> None:
        """Removes what the transaction wrote. It does nothing to one that has ended."""
        self._txn.close()
