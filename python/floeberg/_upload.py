"""Files that are being written through fsspec, and reach the store whole or not at all."""

import contextlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from ._failure import Watch

_SPOOL_BYTES = 16 << 20


class Upload(tempfile.SpooledTemporaryFile[bytes]):
    """Several may be open at once, so each is gathered before it goes to the store."""

    def __init__(self, path: str, deliver: Callable[[Any], None], on_close: bool) -> None:
        super().__init__(_SPOOL_BYTES)
        self.path = path
        self._deliver = deliver
        self._on_close = on_close
        self._process = os.getpid()
        self._watch = Watch()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.discard()
        self.close()

    def __del__(self) -> None:
        if self._process == os.getpid():
            self.close()

    @contextlib.contextmanager
    def discarded_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.discard()
            raise

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:  # a part of `data` may be missing
            self.discard()
            raise

    def close(self) -> None:
        if self.closed:
            return
        if self._watch.block_is_failing():
            self.discard()
        elif self._watch.block_may_be_failing():
            self.discard()
            raise OSError(
                f"{self.path!r} was discarded, since it was closed while an exception was being handled"
            )
        elif self._on_close:
            self.commit()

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
