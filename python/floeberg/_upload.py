"""Files that are being written through fsspec, and reach the store whole or not at all."""

import contextlib
import io
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from ._spool import SPOOL_BYTES


def _exceptions_being_handled() -> list[BaseException]:
    found: list[BaseException] = []
    error = sys.exception()
    while error is not None and not any(error is each for each in found):
        found.append(error)
        error = error.__context__
    return found


class Upload(tempfile.SpooledTemporaryFile[bytes]):
    """Several may be open at once, so each is gathered before it goes to the store.

    The wrappers of fsspec, pandas and `io` call a plain `close()` when an exception leaves their block. So a
    file that is closed during an exception which began after it was opened is taken to be unfinished.
    """

    def __init__(self, path: str, deliver: Callable[["Upload"], None], on_close: bool) -> None:
        super().__init__(SPOOL_BYTES)
        self.path = path
        self.start = 0  # of what is appended
        self.only_appended = True
        self._deliver = deliver
        self._on_close = on_close
        self._process = os.getpid()
        self._earlier_exceptions = _exceptions_being_handled()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        if error is not None and not self.closed:
            self._give_up(error)
        self.close()

    def __del__(self) -> None:
        try:
            if not self.closed and self._process == os.getpid():
                self.close()
        except Exception as error:  # as at exit, when the interpreter may have emptied its modules
            raise OSError(f"{self.path!r} was left open, and could not be committed: {error}") from None

    @contextlib.contextmanager
    def discarded_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.discard()
            raise

    def write(self, data: Any) -> int:
        if self.start and self.tell() < self.start:
            self.only_appended = False
        try:
            return super().write(data)
        except OSError:  # a part of `data` may be missing
            self.discard()
            raise

    def truncate(self, size: int | None = None) -> Any:
        self.only_appended = False
        return super().truncate(size)

    def close(self) -> None:
        if self.closed:
            return
        error = sys.exception()
        if error is not None and not any(error is each for each in self._earlier_exceptions):
            self._give_up(error)
        elif self._on_close:
            self.commit()

    def _give_up(self, error: BaseException) -> None:
        self.discard()
        message = (
            f"{self.path!r} was discarded, since it was closed during an exception ({type(error).__name__})"
        )
        try:
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        except RuntimeWarning:  # a filter has made it an error, which would hide the user's own
            error.add_note(message)
            warnings.showwarning(message, RuntimeWarning, __file__, 0)

    def commit(self) -> None:
        if self.closed:
            return
        if self._process != os.getpid():  # the child of a fork has only the start of the file
            raise ValueError(f"{self.path!r} can only be committed by the process that opened it")
        try:
            self.seek(0)
            self._deliver(self)
        finally:
            self.discard()

    def discard(self) -> None:
        self._earlier_exceptions = []
        super().close()


class Compressing(io.BufferedIOBase):
    """A compressor leaves its file open. That would commit only when it is collected, and hide a failure."""

    def __init__(self, compressor: Any, upload: Upload) -> None:
        self._compressor = compressor
        self._upload = upload

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        count: int = self._compressor.write(data)
        return count

    def seekable(self) -> bool:  # if not, io.TextIOWrapper writes UTF-16 without its byte order mark
        return bool(self._compressor.seekable())

    def tell(self) -> int:
        position: int = self._compressor.tell()
        return position

    def close(self) -> None:
        if not self.closed:
            super().close()
            ended = (ValueError,) if self._upload.closed else ()
            with contextlib.suppress(*ended), self._upload.discarded_on_failure():
                self._compressor.close()
            self._upload.close()


class Joined:
    """Reads one file to its end, and then another."""

    def __init__(self, first: Any, second: Any) -> None:
        self._first, self._second = first, second

    def read(self, size: int, /) -> bytes:
        piece: bytes = self._first.read(size) or self._second.read(size)
        return piece
