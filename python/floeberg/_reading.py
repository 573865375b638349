"""The reading methods that stores and views share. Those that read by name are the extension's."""

from typing import TypedDict

from . import _core
from ._file import File
from ._settings import Settings
from ._values import StrPath


class IOStats(TypedDict):
    requests: int
    bytes_read: int
    bytes_written: int


class Reading(_core.Files):
    _settings: Settings

    def open(self, path: StrPath, buffer_size: int | None = None) -> File:
        """A seekable binary file. `buffer_size` caps its read-ahead, and 0 turns that off."""
        if isinstance(buffer_size, str):
            raise TypeError("open takes a buffer size, not a mode: a file is always opened as 'rb'")
        file = _core.open_file(self, path)
        if buffer_size is not None:
            file.set_buffer_size(buffer_size)
        return file

    def io_stats(self) -> IOStats:
        """The store's traffic to cold storage since it was opened."""
        return _core.io_stats(self)
