"""Open files."""

import io
from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from . import _core

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class File(io.BufferedIOBase):
    """A seekable binary file of a store, from `Store.open`. A read is short only at the end of the file."""

    mode = "rb"

    def __init__(self, blob: _core.Blob, name: str, size: int) -> None:
        self._blob = blob
        self.name = name
        self.size = size

    def __repr__(self) -> str:
        return f"<floeberg.File {self.name!r}, {self.size} bytes>"

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("cannot pickle an open file: pass its store and its path instead")

    def readable(self) -> bool:
        self.tell()
        return True

    def seekable(self) -> bool:
        return self.readable()

    def writable(self) -> bool:
        return not self.readable()

    def read(self, size: int | None = -1, /) -> bytes:
        return self._blob.read(size)

    def read1(self, size: int | None = -1, /) -> bytes:
        return self._blob.read(size)

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        return self._blob.readinto(buffer)

    def readinto1(self, buffer: "WriteableBuffer", /) -> int:
        return self._blob.readinto(buffer)

    def readline(self, size: int | None = -1, /) -> bytes:
        return self._blob.readline(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._blob.seek(offset, whence)

    def tell(self) -> int:
        return self._blob.seek(0, io.SEEK_CUR)

    def set_buffer_size(self, size: int | None) -> None:
        """Caps the memory that this file reads ahead into. 0 turns read-ahead off; None is the default."""
        self._blob.set_buffer_size(size)

    def read_range(self, offset: int, length: int) -> bytes:
        """Leaves the cursor and its buffer alone. A range beyond the end is a ValueError."""
        return self._blob.read_ranges([(offset, length)])[0]

    def read_ranges(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        """The same for many (offset, length) pairs. Neighbours share requests, which run in parallel."""
        return self._blob.read_ranges(ranges)

    def close(self) -> None:
        try:
            self._blob.close()
        finally:
            super().close()
