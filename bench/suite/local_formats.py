"""The ways to keep files on a local disk. Each writes durably, and reads in its fastest way."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import floeberg

from . import lance_peer
from .dataset import Dataset, read_file
from .results import OURS
from .setting import FLOEBERG, command


@dataclass(frozen=True)
class Reader:
    read_each: Callable[[list[str]], Iterable[bytes]]
    """A call for each name."""
    read_many: Callable[[list[str]], list[bytes]]
    scan: Callable[[], Iterable[tuple[Any, bytes]]]
    name_of: Callable[[Any], str] = str
    """For the first of each pair of a scan."""


@dataclass(frozen=True)
class Format:
    write: Callable[[Dataset, Path], object]
    open: Callable[[Dataset, Path], Reader]


def _open_store(data: Dataset, folder: Path) -> Reader:
    store = floeberg.open(folder)
    return Reader(partial(map, store.read), store.read_many, store.scan, lambda entry: entry.path)


def _copy(data: Dataset, folder: Path) -> None:
    command("cp", "-r", f"{data.folder}/.", folder)
    command("sync", "--file-system", folder)


def _open_files(data: Dataset, folder: Path) -> Reader:
    def read_each(names: list[str]) -> Iterator[bytes]:
        return map(read_file, map(f"{folder}/".__add__, names))

    return Reader(read_each, lambda names: list(read_each(names)), lambda: data.walk(folder))


def _write_lmdb(data: Dataset, folder: Path) -> None:
    import lmdb

    with lmdb.open(str(folder), map_size=1 << 36) as env, env.begin(write=True) as txn:
        txn.cursor().putmulti(((name.encode(), content) for name, content in data.walk()), append=True)


def _open_lmdb(data: Dataset, folder: Path) -> Reader:
    import lmdb

    txn = lmdb.open(str(folder), readonly=True, lock=False).begin()

    def read_each(names: list[str]) -> Iterator[bytes]:
        return map(txn.get, map(str.encode, names))

    return Reader(read_each, lambda names: list(read_each(names)), txn.cursor, bytes.decode)


def _write_sqlite(data: Dataset, folder: Path) -> None:
    database = sqlite3.connect(folder / "files.db")
    database.executescript(
        "PRAGMA page_size = 65536; CREATE TABLE files (path TEXT PRIMARY KEY, content BLOB)"
    )
    with database:
        database.executemany("INSERT INTO files VALUES (?, ?)", data.walk())
    database.close()


def _open_sqlite(data: Dataset, folder: Path) -> Reader:
    database = sqlite3.connect(f"file:{folder}/files.db?immutable=1", uri=True)
    database.execute(f"PRAGMA mmap_size = {1 << 32}")

    def read(name: str) -> bytes:
        content: bytes = database.execute("SELECT content FROM files WHERE path = ?", (name,)).fetchone()[0]
        return content

    def read_many(names: list[str]) -> list[bytes]:
        found = dict(
            database.execute(f"SELECT * FROM files WHERE path IN (?{', ?' * (len(names) - 1)})", names)
        )
        return [found[name] for name in names]

    return Reader(partial(map, read), read_many, lambda: database.execute("SELECT * FROM files"))


def _write_lance(data: Dataset, folder: Path) -> None:
    lance_peer.write(str(folder), data.walk())
    command("sync", "--file-system", folder)


def _open_lance(data: Dataset, folder: Path) -> Reader:
    dataset = lance_peer.open_dataset(str(folder))
    dataset.create_scalar_index("path", "BTREE")
    return Reader(
        partial(map, partial(lance_peer.read, dataset)),
        partial(lance_peer.read_many, dataset),
        partial(lance_peer.scan, dataset),
    )


FORMATS = {
    OURS: Format(lambda data, folder: command(FLOEBERG, "add", folder, data.folder), _open_store),
    "LMDB": Format(_write_lmdb, _open_lmdb),
    "SQLite": Format(_write_sqlite, _open_sqlite),
    "Lance": Format(_write_lance, _open_lance),
    "plain files": Format(_copy, _open_files),
}
