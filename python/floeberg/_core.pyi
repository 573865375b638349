"""The extension. The package's classes call its functions, and give them their public form."""

from collections.abc import Iterable
from datetime import datetime
from types import GenericAlias
from typing import Any, Generic, Self, TypeVar, final

from _typeshed import WriteableBuffer
from typing_extensions import disjoint_base

from ._errors import Damage
from ._file import File
from ._maintenance import Finding, Repaired
from ._reading import IOStats
from ._sync import Pulled, Row
from ._transaction import Commit
from ._values import StrPath
from ._whole_version import Info

VERSION: str

_Item_co = TypeVar("_Item_co", covariant=True)

# ---- columns.c ----

def list_columns(files: Files, rows: list[tuple[str, str]], /) -> None: ...
def set_column(
    files: Files,
    key: str,
    type: str | None,
    message: str | None,
    dry_run: bool,
    changes: list[tuple[str, str]],
    /,
) -> Commit: ...

# ---- entry.c ----

@final
class Entry:
    @property
    def path(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def modified(self) -> datetime: ...
    @property
    def checksum(self) -> str: ...
    @property
    def mode(self) -> int: ...
    @property
    def attributes(self) -> dict[str, Any]: ...
    def _whole_attributes(self) -> dict[str, Any]: ...
    def __eq__(self, value: object, /) -> bool: ...
    def __hash__(self) -> int: ...

def restore_entry(
    path: str, size: int, modified_us: int, checksum: int, mode: int, attributes: str, /
) -> Entry: ...

# ---- files.c ----

@disjoint_base
class Files:
    def read(self, path: StrPath) -> bytes: ...
    def read_many(self, paths: Iterable[StrPath]) -> list[bytes]: ...
    def stat(self, path: StrPath, *, follow_links: bool = False) -> Entry: ...
    def readlink(self, path: StrPath) -> str: ...
    def __contains__(self, key: StrPath, /) -> bool: ...

def open_file(files: Files, path: StrPath, /) -> File: ...

# ---- store.c ----

def open_store(files: Files, arguments: tuple[Any, ...], /) -> None: ...
def adopt_store(files: Files, other: Files, /) -> None: ...
def close_store(files: Files, /) -> None: ...
def is_closed(files: Files, /) -> bool: ...
def version(files: Files, /) -> int: ...
def identity(files: Files, /) -> str: ...
def current_branch(files: Files, /) -> str | None: ...
def location(files: Files, /) -> str: ...
def io_stats(files: Files, /) -> IOStats: ...
def refresh(files: Files, /) -> None: ...

# ---- blob.c ----

@final
class Blob:
    def read(self, size: int | None, /) -> bytes: ...
    def readinto(self, buffer: WriteableBuffer, /) -> int: ...
    def readline(self, size: int | None, /) -> bytes: ...
    def read_ranges(self, ranges: Iterable[tuple[int, int]], /) -> list[bytes]: ...
    def seek(self, offset: int, whence: int, /) -> int: ...
    def set_buffer_size(self, size: int | None, /) -> None: ...
    def close(self) -> None: ...

# ---- listing.c ----

@final
class Listing:
    def __iter__(self) -> Self: ...
    def __next__(self) -> Entry: ...

def list_folder(files: Files, path: str, recursive: bool, /) -> Listing: ...

# ---- view.c ----

def view_all(blank: Files, store: Files, /) -> None: ...
def view_load(blank: Files, store: Files, saved: bytes, /) -> None: ...
def view_narrow(
    blank: Files,
    view: Files,
    folder: str | None,
    paths: Iterable[StrPath] | None,
    where: list[str],
    filter: tuple[str, str | None] | None,
    flags: int = 0,
    /,
) -> None: ...
def view_group(blank: Files, view: Files, /) -> None: ...
def view_save(view: Files, /) -> bytes: ...
def view_describe(view: Files, /) -> dict[str, Any]: ...
def view_is_current(view: Files, store: Files, /) -> bool: ...
def sample_key(path: str, /) -> str: ...

# ---- items.c ----

@final
class Scan(Generic[_Item_co]):
    def __iter__(self) -> Self: ...
    def __next__(self) -> _Item_co: ...
    def __length_hint__(self) -> int: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *args: object) -> None: ...
    def __class_getitem__(cls, item: Any, /) -> GenericAlias: ...
    def close(self) -> None: ...

def take(view: Files, positions: Iterable[int], content: int, /) -> list[Any]: ...
def scan(
    view: Files,
    content: int,
    even: bool,
    order: int,
    seed: int,
    epoch: int,
    shard: tuple[int, int],
    part: tuple[int, int, int],
    skip: int,
    window_blocks: int,
    memory_budget: int,
    /,
) -> Scan[Any]: ...

# ---- arrow.c ----

def arrow_stream(view: Files, columns: list[str] | None, order: int, shard: tuple[int, int], /) -> object: ...

# ---- fragments.c ----

def survey(
    files: Files,
    source: str,
    prefix: str,
    include: list[str],
    exclude: list[str],
    unpack: bool,
    after: str | None,
    through: str | None,
    most: int,
    /,
) -> list[tuple[bytes, int]]: ...
def stage(txn: Txn, /) -> bytes: ...
def commit_fragments(
    files: Files, fragments: tuple[bytes, ...], message: str | None, unique: bool, /
) -> Commit: ...

# ---- transaction.c ----

@final
class Txn:
    @property
    def closed(self) -> bool: ...
    @property
    def result(self) -> Commit | None: ...
    @property
    def in_doubt(self) -> bool: ...
    def put(
        self,
        path: str,
        data: Any,
        attributes: str | None,
        modified_us: int | None,
        mode: int,
        if_absent: bool,
        if_checksum: int | None,
        /,
    ) -> None: ...
    def put_pieces(
        self,
        path: str,
        pieces: Iterable[bytes],
        attributes: str | None,
        modified_us: int | None,
        mode: int,
        if_absent: bool,
        if_checksum: int | None,
        /,
    ) -> None: ...
    def put_entry(
        self,
        path: str,
        entry: Entry,
        attributes: str | None,
        modified_us: int | None,
        mode: int,
        if_absent: bool,
        if_checksum: int | None,
        move: bool,
        /,
    ) -> None: ...
    def column(self, key: str, type: str | None, if_absent: bool, /) -> None: ...
    def move(self, source: str, dest: str, force: bool, /) -> None: ...
    def copy(self, source: str, dest: str, at: str | None, force: bool, /) -> None: ...
    def require(self, path: str, entry: Entry | None, /) -> None: ...
    def annotate(self, paths: Iterable[StrPath], changes: Iterable[str], /) -> None: ...
    def annotate_from(self, labels: object, ignore_missing: bool, /) -> None: ...
    def add(
        self,
        sources: Iterable[StrPath],
        prefix: str,
        include: Iterable[StrPath],
        exclude: Iterable[StrPath],
        exclude_paths: Iterable[StrPath],
        mirror: bool,
        checksum: bool,
        resume: bool,
        unpack: bool,
        unpack_limit: int,
        after: str | None,
        through: str | None,
        labels: object,
        ignore_missing: bool,
        keep_links: bool,
        follow_links: bool,
        unpack_into_folders: bool,
        name_encoding: str | None,
        compress: bool,
        path_column: str | None,
        path_template: str | None,
        /,
    ) -> None: ...
    def delete(
        self,
        paths: Iterable[StrPath] | None,
        recursive: bool,
        ignore_missing: bool,
        filter: tuple[str, str | None] | None,
        /,
    ) -> None: ...
    def commit(self) -> Commit: ...
    def close(self) -> None: ...

def begin(files: Files, message: str | None, dry_run: bool, compress: bool, /) -> Txn: ...

# ---- erasure.c ----

def purge(
    files: Files,
    paths: Iterable[StrPath] | None,
    where: list[str],
    filter: tuple[str, str | None] | None,
    recursive: bool,
    ignore_missing: bool,
    dry_run: bool,
    copies: int,
    changed: int,
    erased: list[str],
    copies_found: list[tuple[str, str]],
    traces: list[tuple[bytes | None, str]],
    /,
) -> dict[str, int]: ...
def verify_absent(
    files: Files, paths: Iterable[StrPath], traces: list[tuple[bytes | None, str]], /
) -> tuple[int, int]: ...

# ---- labels.c ----

def read_labels(
    descriptor_or_stream: object,
    name: bytes,
    encoding: str | None,
    path_column: str | None,
    path_template: str | None,
    path_root: str | None,
    gather: bool,
    quotes: str | None,
    /,
) -> object: ...
def label_rows(labels: object, /) -> list[tuple[str, str]]: ...

# ---- sync.c ----

def pull(
    files: Files,
    folder: bytes,
    rows: list[Row],
    dry_run: bool,
    prefer: tuple[bool, bool],
    switch: bool,
    reselect: bool,
    filter: tuple[str | None, str | None],
    paths: Iterable[StrPath] | None,
    /,
) -> Pulled: ...
def push(
    files: Files,
    folder: bytes,
    rows: list[Row],
    dry_run: bool,
    prefer: tuple[bool, bool],
    switch: bool,
    force: bool,
    compress: bool,
    message: str | None,
    /,
) -> Commit: ...
def status(files: Files, folder: bytes, rows: list[Row], switch: bool, /) -> None: ...

# ---- whole_version.c ----

def info(files: Files, /) -> Info: ...
def verify(files: Files, damaged: list[Damage], /) -> tuple[int, int]: ...
def warm(files: Files, /) -> tuple[int, int]: ...
def get(
    files: Files,
    folder: bytes,
    paths: Iterable[StrPath],
    where: list[str],
    filter: tuple[str, str | None] | None,
    special_bits: bool,
    /,
) -> tuple[int, int]: ...

# ---- history.c ----

def log(
    files: Files,
    path: str | None,
    rows: list[tuple[int, int, int, str, str | None, str | None, int, int, int]],
    /,
) -> None: ...
def diff(
    files: Files,
    ref: str,
    other: str | None,
    moves: bool,
    wanted: int,
    rows: list[tuple[Any, ...]],
    filter: tuple[str, str | None] | None,
    /,
) -> dict[str, int]: ...
def list_refs(files: Files, branches: bool, rows: list[tuple[str, int, int, int]], /) -> None: ...
def change_ref(
    files: Files, is_branch: bool, name: str, ref: str, delete: bool, fast_forward: bool, dry_run: bool, /
) -> int: ...
def restore(
    files: Files,
    ref: str,
    message: str | None,
    dry_run: bool,
    changes: list[tuple[str, str]],
    paths: Iterable[StrPath] | None,
    /,
) -> Commit: ...
def merge(
    files: Files,
    ref: str,
    base: str | None,
    prefers_ours: bool,
    prefers_theirs: bool,
    message: str | None,
    dry_run: bool,
    changes: list[tuple[str, str]],
    conflicts: list[Any],
    /,
) -> Commit: ...

# ---- maintenance.c ----

def compact(files: Files, message: str | None, dry_run: bool, compresses: bool, /) -> dict[str, int]: ...
def gc(files: Files, age: str | None, grace: str | None, dry_run: bool, /) -> dict[str, int]: ...
def reindex(files: Files, dry_run: bool, /) -> dict[str, int]: ...
def relocate(files: Files, dry_run: bool, /) -> dict[str, int]: ...
def upgrade(files: Files, compress: bool, dry_run: bool, /) -> dict[str, int]: ...
def repair(
    opening: tuple[Any, ...], message: str | None, dry_run: bool, findings: list[Finding], /
) -> Repaired: ...
