"""Transactions."""

import functools
import io
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NoReturn, NotRequired, Self, TypedDict

from . import _core
from ._labels import Table, load_labels
from ._values import (
    Attributes,
    Compress,
    Parameters,
    Ref,
    StrPath,
    attributes_json,
    column_type,
    compresses,
    filter_texts,
    microseconds_of,
    one_or_many,
    ref_text,
    wrong_type,
)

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


def _checksum_number(checksum: str) -> int:
    if not isinstance(checksum, str):
        raise wrong_type("if_checksum", "an entry's checksum", checksum)
    if not re.fullmatch("XXH3:[0-9a-fA-F]{16}", checksum):
        raise ValueError(
            f"if_checksum must be 'XXH3:' and 16 hex digits, as an entry has it, not {checksum!r}"
        )
    return int(checksum.removeprefix("XXH3:"), 16)


class Transaction:
    """Changes that take effect together or not at all, from `Store.transaction`.

    As a context manager it commits on success, and leaves nothing on an exception. A later change of a path
    replaces an earlier one. Threads may share it.
    """

    def __init__(self, txn: _core.Txn, committed: Callable[[], None]) -> None:
        self._txn = txn
        self._committed = committed

    @property
    def result(self) -> Commit | None:
        """What the commit did, even if Ctrl-C came as it went through. None before, and after a failure."""
        return self._txn.result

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
        if_absent: bool = False,
        if_checksum: str | None = None,
    ) -> None:
        """Adds or replaces a file. `data` is bytes-like, or a binary file, which is read to its end.

        A replaced file keeps its attributes unless `attributes` is given; `{}` clears them. With `if_absent`
        it is a FileExistsError if there is such a file, and with `if_checksum` a ConflictError unless there
        is one with that checksum. Either error may come now or from the commit.
        """
        name = os.fspath(path)
        details = (
            None if attributes is None else attributes_json(attributes),
            None if modified is None else microseconds_of(modified),
            0 if mode is None else mode,
            if_absent,
            None if if_checksum is None else _checksum_number(if_checksum),
        )
        pieces = None if type(data) is bytes else _pieces_of(data)
        if pieces is None:
            self._txn.put(name, data, *details)
        else:
            # A file that cannot be read at all is refused before it has begun, and spoils nothing.
            self._txn.put_pieces(name, itertools.chain([next(pieces, b"")], pieces), *details)

    def _put_entry(
        self, path: str, entry: _core.Entry, attributes: Attributes, modified: datetime, mode: int, move: bool
    ) -> None:
        """A put of the bytes of `entry`, from any version of this store. With `move` it is that very file."""
        self._txn.put_entry(
            path, entry, attributes_json(attributes), microseconds_of(modified), mode, False, None, move
        )

    def move(self, source: StrPath, dest: StrPath, *, force: bool = False) -> None:
        """Renames a file or a folder, with its labels. No content is read or written.

        `dest` is the new path itself. It is a FileExistsError if that is taken, unless `force` is given.
        """
        self._txn.move(os.fspath(source), os.fspath(dest), force)

    def copy(self, source: StrPath, dest: StrPath, *, at: Ref | None = None, force: bool = False) -> None:
        """The same, but `source` stays. With `at`, it is taken from that version."""
        self._txn.copy(os.fspath(source), os.fspath(dest), None if at is None else ref_text(at), force)

    def require(self, path: StrPath, entry: _core.Entry | None) -> None:
        """Makes the commit depend on a file that was read.

        It is a ConflictError unless the store's file at `path` then has the content, time, mode and
        attributes of `entry`. For None, it is a FileExistsError if there is such a file.
        """
        self._txn.require(os.fspath(path), entry)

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
        links: Literal["keep", "follow"] | None = None,
        unpack: bool = False,
        unpack_limit: int | None = None,
        unpack_into_folders: bool = False,
        name_encoding: str | None = None,
        compress: Compress = "auto",
        resume: bool = False,
        after: str | None = None,
        through: str | None = None,
        attributes: Table | None = None,
        encoding: str | None = None,
        path_column: str | None = None,
        path_template: str | None = None,
        path_root: str | None = None,
        gather: bool = False,
        quotes: Literal["text", "csv"] | None = None,
        ignore_missing: bool = False,
    ) -> None:
        """Imports files and folders, local or s3://, and other stores, as `floeberg add` does.

        `links` says whether to store symbolic links or what they lead to.
        With `unpack`, archives give their members, each archive at most `unpack_limit` bytes.
        So does Parquet with a column of bytes. `path_column` or `path_template` may name its rows' files.
        With `compress="none"`, here or for the transaction, all content is stored as it is.
        With `resume`, finished packs outlast an exception or a crash, and the same call takes them up.
        `after` and `through` bound the names, below the source, that are taken: a share for one worker.
        `attributes` is a table of labels, and the arguments after it are those of `annotate_from`.
        """
        unpack = unpack or unpack_into_folders
        if unpack_limit is not None and (not unpack or unpack_limit <= 0):
            raise ValueError("unpack_limit must be above 0, and needs unpack=True")
        if name_encoding is not None and not unpack:
            raise ValueError("name_encoding needs unpack=True")
        if links not in (None, "keep", "follow"):
            raise ValueError(f"links must be 'keep' or 'follow', not {links!r}")
        labels = None
        if attributes is not None:
            labels = load_labels(
                attributes,
                encoding=encoding,
                path_column=path_column,
                path_template=path_template,
                path_root=path_root,
                gather=gather,
                quotes=quotes,
            )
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
            labels,
            ignore_missing,
            links == "keep",
            links == "follow",
            unpack_into_folders,
            name_encoding,
            compresses(compress),
            path_column if unpack and labels is None else None,
            path_template if unpack and labels is None else None,
        )

    def column(
        self, key: str, type: str | None = None, *, delete: bool = False, if_absent: bool = False
    ) -> None:
        """As `Store.column`, in this commit. Call it before setting the key.

        With `if_absent`, a key that has a column keeps it, and one that cannot have one stays in the JSON.
        Only then can the transaction be staged.
        """
        if delete and if_absent:
            raise ValueError("if_absent is for making a column, not for deleting one")
        self._txn.column(key, column_type(type, delete), if_absent)

    def annotate(self, path: StrPath, attributes: Attributes) -> None:
        """Merges `attributes` into a file's own. A value of None removes its key."""
        self.annotate_many([(path, attributes)])

    def annotate_many(self, changes: Iterable[tuple[StrPath, Attributes]]) -> None:
        """The same for many (path, attributes) pairs, with many reads in flight."""
        pairs = [(path, attributes_json(attributes)) for path, attributes in changes]
        self._txn.annotate([path for path, _ in pairs], [text for _, text in pairs])

    def annotate_from(
        self,
        table: Table,
        *,
        encoding: str | None = None,
        path_column: str | None = None,
        path_template: str | None = None,
        path_root: str | None = None,
        gather: bool = False,
        quotes: Literal["text", "csv"] | None = None,
        ignore_missing: bool = False,
    ) -> None:
        """The same for a table of any length, as `floeberg annotate` does.

        It is a CSV, TSV, JSON, JSON Lines or Parquet file, or anything with Arrow's stream interface, such as
        a frame of pandas or Polars. The columns of Parquet and Arrow become typed columns.
        """
        labels = load_labels(
            table,
            encoding=encoding,
            path_column=path_column,
            path_template=path_template,
            path_root=path_root,
            gather=gather,
            quotes=quotes,
        )
        self._txn.annotate_from(labels, ignore_missing)

    def delete(
        self,
        path: StrPath | Iterable[StrPath] | None = None,
        *,
        recursive: bool = False,
        ignore_missing: bool = False,
        filter: str | None = None,
        parameters: Parameters | None = None,
    ) -> None:
        """Removes one file or many, and with `recursive` folders. If one is missing, none is removed.

        `filter` takes only the files that meet a SQL condition, at any depth of `path` or of the store. It
        must be the transaction's first change. The commit conflicts if one of them is relabelled meanwhile.
        """
        if path is None and filter is None:
            raise TypeError("delete needs a path or a filter")
        paths = None if path is None else one_or_many(path)
        self._txn.delete(paths, recursive, ignore_missing, filter_texts(filter, parameters))

    def commit(self) -> Commit:
        """Publishes the changes on top of the newest version, and moves the store there."""
        try:
            return self._txn.commit()
        except KeyboardInterrupt as interrupt:
            if self._txn.in_doubt:
                interrupt.add_note("The commit may or may not have happened: the store's log tells.")
            elif self.result and self.result["committed"]:
                interrupt.add_note(f"The commit went through, as version {self.result['version']}.")
            raise
        finally:
            if self.result and self.result["committed"]:
                self._committed()

    def stage(self) -> bytes:
        """Ends a transaction that has only put and added files, and gives a fragment for `Store.commit`."""
        return _core.stage(self._txn)

    def abort(self) -> None:
        """Removes what the transaction wrote. It does nothing to one that has ended."""
        self._txn.close()
