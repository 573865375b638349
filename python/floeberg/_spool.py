"""Keeps the bytes of uncommitted files, all in one temporary file."""

import functools
import io
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable
from typing import Any

SPOOL_BYTES = 16 << 20  # what a temporary file may keep in memory


class Spool:
    """It lasts as long as a file is open on it. It has no cursor, which threads or a fork would share."""

    def __init__(self) -> None:
        self._memory = bytearray()
        self._end = 0

    def add(self, path: str, pieces: Iterable[Any]) -> tuple[int, Callable[[], "Spooled"]]:
        """Returns the file's size, and a way to open it. One thread at a time may add."""
        start = end = self._end
        for piece in pieces:
            end = self._write(end, piece)
        self._end = end
        return end - start, functools.partial(Spooled, self, path, start, end - start)

    def _write(self, offset: int, data: Any) -> int:
        """The first SPOOL_BYTES lie in memory, and the file has a hole there."""
        piece = memoryview(data if isinstance(data, bytes) else memoryview(data).tobytes())
        end = offset + len(piece)
        if offset < SPOOL_BYTES:
            self._memory[offset:] = piece[: SPOOL_BYTES - offset]
            piece = piece[SPOOL_BYTES - offset :]
        while piece:
            piece = piece[os.pwrite(self._descriptor, piece, end - len(piece)) :]
        return end

    @functools.cached_property
    def _descriptor(self) -> int:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file.fileno()

    def read(self, offset: int, length: int) -> bytes:
        parts = [bytes(self._memory[offset : offset + length])]
        done = len(parts[0])
        while done < length:
            parts.append(os.pread(self._descriptor, length - done, offset + done))
            if not parts[-1]:
                raise OSError("the temporary file of a transaction is cut short")
            done += len(parts[-1])
        return b"".join(parts)


class _Range(io.RawIOBase):
    def __init__(self, spool: Spool, name: str, start: int, size: int) -> None:
        self.name, self.mode = name, "rb"
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise ValueError(f"cannot seek to before the start of {self.name!r}")
        self._position = position
        return position

    def read_range(self, offset: int, length: int) -> bytes:
        return self._spool.read(self._start + offset, max(0, min(length, self._size - offset)))

    def readall(self) -> bytes:
        data = self.read_range(self._position, self._size)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any, /) -> int:
        data = self.read_range(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Spooled(io.BufferedReader):
    """An uncommitted file, open for reading."""

    def __init__(self, spool: Spool, name: str, start: int, size: int) -> None:
        self._range = _Range(spool, name, start, size)
        super().__init__(self._range)
        self.size = size

    def read_range(self, offset: int, length: int) -> bytes:
        if not 0 <= offset <= offset + length <= self.size:
            raise ValueError(f"{length} bytes from {offset} are not within {self.name!r}")
        return self._range.read_range(offset, length)

    def read_ranges(self, ranges: Iterable[tuple[int, int]]) -> list[bytes]:
        return [self.read_range(*each) for each in ranges]
