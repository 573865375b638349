"""Tells whether a call comes from the `__exit__` of a `with` block that an exception is leaving.

The wrappers of fsspec, pandas and `io` call a plain `close()` from there, and pass nothing on. That an
exception is being handled would not do as a sign: an `except` clause may well finish a file. Only the
instruction that a frame is at tells them apart. No release of Python promises that, so it is found by trial.
"""

import contextlib
import inspect
import sys
from types import FrameType


def _instruction(frame: FrameType | None) -> bytes:
    """Empty if the interpreter does not show it."""
    try:
        return frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 1] if frame else b""
    except AttributeError:
        return b""


class _Trial:
    """Notes the instructions that call it."""

    def __init__(self) -> None:
        self.callers: list[bytes] = []

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        frame = inspect.currentframe()
        self.callers.append(_instruction(frame.f_back if frame else None))


def _find_failing_exit() -> bytes | None:
    """The instruction that calls `__exit__` for an exception, if it makes no other call."""
    failing, others = _Trial(), _Trial()
    with contextlib.suppress(KeyError), failing:
        raise KeyError
    with others:
        try:
            raise KeyError
        except KeyError:
            others.__exit__()
    [found] = failing.callers
    return found if found and found not in others.callers else None


_FAILING_EXIT = _find_failing_exit()


def _failing_blocks() -> int:
    count, frame = 0, inspect.currentframe()
    while frame:
        count += _instruction(frame) == _FAILING_EXIT
        frame = frame.f_back
    return count


class Watch:
    """Counts only the failures that begin after it was made."""

    def __init__(self) -> None:
        self._blocks = _failing_blocks()
        self._handled = None if _FAILING_EXIT else sys.exception()

    def block_is_failing(self) -> bool:
        return _failing_blocks() > self._blocks

    def block_may_be_failing(self) -> bool:
        """For an interpreter on which the trial found nothing."""
        handled = sys.exception()
        return not _FAILING_EXIT and handled is not None and handled is not self._handled
