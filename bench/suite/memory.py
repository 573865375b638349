"""Watches the memory of a process and of those it starts. Mapped files do not count."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

_STATUS = re.compile(rb"Name:\s*([^\n]*).*?RssAnon:\s*(\d+) kB", re.DOTALL)
# A command may live for a few milliseconds only, so the first moments are watched without a pause.
_EAGER_SECONDS = 0.1
_PAUSE_SECONDS = 0.002


def _status(pid: int) -> tuple[bytes, int]:
    """The process's name and anonymous memory, or nothing if it has ended."""
    with contextlib.suppress(OSError):
        if found := _STATUS.match(Path(f"/proc/{pid}/status").read_bytes()):
            return found[1], int(found[2]) << 10
    return b"", 0


def _children(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):
        yield from map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())


def in_use(pid: int) -> int:
    own_name, total = _status(pid)
    # Until it has started its program, a child shows its parent's memory.
    return total + sum(size for name, size in map(_status, _children(pid)) if name != own_name)


def peak(pid: int, done: Callable[[], bool]) -> int:
    most, start = 0, time.monotonic()
    while True:
        ended = done()
        most = max(most, in_use(pid))
        if ended:
            return most
        if time.monotonic() - start > _EAGER_SECONDS:
            time.sleep(_PAUSE_SECONDS)
