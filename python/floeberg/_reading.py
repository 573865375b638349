"""Views, and the reading methods that they share with stores. Those that read by name are the extension's."""

import functools
import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, TypeAlias, TypedDict, overload

from . import _core
from ._arrow import ArrowStream
from ._core import Entry, Scan
from ._file import File
from ._settings import Settings
from ._values import Parameters, StrPath, Where, condition_texts, filter_texts, wrong_type

Shuffle: TypeAlias = bool | Literal["full"]
Content: TypeAlias = Literal["bytes", "handle"]

# The numbers of items.c and of floe_scan_order.
_WITH_BYTES, _WITH_HANDLE, _ENTRY_ALONE = range(3)
_IN_ORDER, _SHUFFLED, _FULLY_SHUFFLED, _BY_PATH = range(4)
# The flags of floe_subset_filter.
_READABLE, _NO_FINDER_FILES = 1, 2


class IOStats(TypedDict):
    requests: int
    bytes_read: int
    bytes_written: int


def _content_number(content: Content) -> int:
    if content not in ("bytes", "handle"):
        raise ValueError(f"content must be 'bytes' or 'handle', not {content!r}")
    return _WITH_BYTES if content == "bytes" else _WITH_HANDLE


def _order_number(shuffle: Shuffle) -> int:
    if shuffle not in (False, True, "full"):
        raise ValueError(f"shuffle must be False, True or 'full', not {shuffle!r}")
    return _FULLY_SHUFFLED if shuffle == "full" else _SHUFFLED if shuffle else _IN_ORDER


def _checked_shard(shard: tuple[int, int] | None) -> tuple[int, int]:
    rank, world = (0, 1) if shard is None else shard
    if not 0 <= rank < world:
        raise ValueError(f"shard must be (rank, world) with 0 <= rank < world, not {shard!r}")
    return rank, world


class Reading(_core.Files):
    _settings: Settings

    def _as_view(self) -> "View":
        raise NotImplementedError

    def open(self, path: StrPath, buffer_size: int | None = None) -> File:
        """A seekable binary file. `buffer_size` caps its read-ahead, and 0 turns that off."""
        if isinstance(buffer_size, str):
            raise TypeError("open takes a buffer size, not a mode: a file is always opened as 'rb'")
        file = _core.open_file(self, path)
        if buffer_size is not None:
            file.set_buffer_size(buffer_size)
        return file

    def view(
        self,
        path: StrPath | None = None,
        where: Where | None = None,
        paths: Iterable[StrPath] | None = None,
        *,
        filter: str | None = None,
        parameters: Parameters | None = None,
    ) -> "View":
        """The files that lie in the folder `path`, are among `paths`, and meet `where` and `filter`.

        `where` compares scalars as text, so 1 matches "1". One of `paths` that is missing is an error.
        `filter` is a SQL condition, such as "score > ? and label in ?", and `parameters` gives its values.
        """
        view = View._blank(self._settings)
        folder = None if path is None else os.fspath(path)
        conditions = condition_texts(where), filter_texts(filter, parameters)
        # A filter on the store itself need not open the listings that it rules out.
        _core.view_narrow(view, self._as_view() if filter is None else self, folder, paths, *conditions)
        return view

    @overload
    def take(
        self, positions: Iterable[int], content: Literal["bytes"] = ...
    ) -> list[tuple[Entry, bytes]]: ...
    @overload
    def take(self, positions: Iterable[int], content: Literal["handle"]) -> list[tuple[Entry, File]]: ...
    def take(self, positions: Iterable[int], content: Content = "bytes") -> list[Any]:
        """The files at `positions`, which run from 0 to len() - 1 and are fixed for a version."""
        return _core.take(self._as_view(), positions, _content_number(content))

    @overload
    def scan(
        self,
        shuffle: Shuffle = ...,
        seed: int = ...,
        shard: tuple[int, int] | None = ...,
        skip: int = ...,
        *,
        content: Literal["bytes"] = ...,
        epoch: int = ...,
        window_blocks: int | None = ...,
        memory_budget: int | None = ...,
    ) -> Scan[tuple[Entry, bytes]]: ...
    @overload
    def scan(
        self,
        shuffle: Shuffle = ...,
        seed: int = ...,
        shard: tuple[int, int] | None = ...,
        skip: int = ...,
        *,
        content: Literal["handle"],
        epoch: int = ...,
        window_blocks: int | None = ...,
        memory_budget: int | None = ...,
    ) -> Scan[tuple[Entry, File]]: ...
    def scan(
        self,
        shuffle: Shuffle = False,
        seed: int = 0,
        shard: tuple[int, int] | None = None,
        skip: int = 0,
        *,
        content: Content = "bytes",
        epoch: int = 0,
        window_blocks: int | None = None,
        memory_budget: int | None = None,
    ) -> Scan[Any]:
        """Yields (Entry, bytes) for each file of one shard, (rank, world), from `skip` on.

        `shuffle=True` draws small blocks from all packs and mixes `window_blocks` of them at a time; "full"
        is a true permutation, at a request for each file. `seed` and `epoch` give the same order on any
        machine. `memory_budget` caps, in bytes, what is fetched ahead.
        """
        return self._as_view()._scan(
            content,
            shuffle,
            seed,
            epoch,
            shard,
            skip,
            window_blocks=window_blocks,
            memory_budget=memory_budget,
        )

    def to_arrow(
        self,
        columns: Iterable[str] | None = None,
        *,
        order: Literal["path", "stored"] | None = None,
        shard: tuple[int, int] | None = None,
    ) -> ArrowStream:
        """A row for each file of one shard, (rank, world), streamed in batches.

        `columns` are among path, size, modified, checksum, mode, attributes, content and the typed columns;
        the default is all but content. Only those are read. `attributes` has the remaining keys.
        A listing comes in "path" order, and content as it is "stored", which takes fewest reads.
        """
        if isinstance(columns, str):
            raise wrong_type("columns", "a list of names", columns)
        if order not in (None, "path", "stored"):
            raise ValueError(f"order must be 'path' or 'stored', not {order!r}")
        names = None if columns is None else [*columns]
        stored = order == "stored" if order else "content" in (names or ())
        details = names, _IN_ORDER if stored else _BY_PATH, _checked_shard(shard)
        # Narrowed here, since the stream's own thread could not warn.
        view = self._as_view()._narrowed(_READABLE) if "content" in (names or ()) else self._as_view()
        return ArrowStream(functools.partial(_core.arrow_stream, view, *details))

    def io_stats(self) -> IOStats:
        """The store's traffic to cold storage since it was opened."""
        return _core.io_stats(self)


class View(Reading):
    """A fixed set of files of one version, from `view`. It stays there when its store moves on.

    Threads may share it, and it works after a fork and through pickle.
    """

    def __init__(self) -> None:
        raise TypeError("a View comes from the method `view` of a store")

    @classmethod
    def _blank(cls, settings: Settings) -> "View":
        """For a function of the extension to fill in."""
        view = cls.__new__(cls)
        view._settings = settings
        return view

    def _as_view(self) -> "View":
        return self

    def __repr__(self) -> str:
        state = "closed" if _core.is_closed(self) else f"version {self.version}, {len(self)} files"
        return f"<floeberg.View of {self._settings.url!r}, {state}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reload, (self._settings, _core.view_describe(self)["identity"], _core.view_save(self))

    def __len__(self) -> int:
        return int(_core.view_describe(self)["items"])

    @property
    def version(self) -> int:
        return int(_core.view_describe(self)["version"])

    def _narrowed(self, flags: int) -> "View":
        view = View._blank(self._settings)
        _core.view_narrow(view, self, None, None, [], None, flags)
        return view

    def _for_training(self) -> "View":
        """Without the files that are no samples: the Finder's, and links that lead to no stored file."""
        return self._narrowed(_READABLE | _NO_FINDER_FILES)

    def _grouped(self) -> "View":
        """The same files as samples: `take` and `scan` give a list of pairs for each."""
        view = View._blank(self._settings)
        _core.view_group(view, self)
        return view

    def _scan(
        self,
        content: Content,
        shuffle: Shuffle,
        seed: int,
        epoch: int,
        shard: tuple[int, int] | None,
        skip: int,
        *,
        even: bool = False,
        part: tuple[int, int, int] = (0, 1, 1),
        window_blocks: int | None = None,
        memory_budget: int | None = None,
    ) -> Scan[Any]:
        """`part` cuts the shard again: a worker, their number, and a batch size."""
        return _core.scan(
            self,
            _content_number(content),
            even,
            _order_number(shuffle),
            operator.index(seed) % 2**64,
            epoch,
            _checked_shard(shard),
            part,
            skip,
            0 if window_blocks is None else window_blocks,
            0 if memory_budget is None else memory_budget,
        )

    def list(self, path: StrPath = "") -> Iterator[Entry]:
        """The view's file at `path` or all below that folder, in the byte order of their paths."""
        return _core.scan(self.view(path), _ENTRY_ALONE, False, _BY_PATH, 0, 0, (0, 1), (0, 1, 1), 0, 0, 0)


def _reload(settings: Settings, identity: str | int, saved: bytes) -> View:
    store, view = _core.Files(), View._blank(settings)
    settings.open(store, str(identity))
    _core.view_load(view, store, saved)
    return view
