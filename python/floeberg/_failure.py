"""Tells whether a call comes from the `__exit__` of a `with` block that an exception is leaving.

The wrappers of fsspec, pandas and `io` call a plain `close()` from there, and pass nothing on. That an
exception is being handled would not do as a sign: an `except` clause may well finish a file. Only the
instruction that a frame is at tells them apart. No release of Python promises that, so it is found by trial.
"""

import contextlib
import dis
import inspect
import sys
from types import FrameType

_FILLERS = bytes(dis.opmap[name] for name in ("CACHE", "EXTENDED_ARG") if name in dis.opmap)


def _last_instructions(frame: FrameType | None) -> bytes:
    """The opcodes that lead to the frame's call. Empty if the interpreter does not show them."""
    try:
        code = frame.f_code.co_code[max(frame.f_lasti - 64, 0) : frame.f_lasti + 1] if frame else b""
    except AttributeError:
        return b""
    return code[::2].translate(None, _FILLERS)


class _Trial:
    """Notes the instructions that call it."""

    def __init__(self) -> None:
        self.callers: list[bytes] = []

    def _note(self) -> None:
        frame = inspect.currentframe()
        self.callers.append(_last_instructions(frame.f_back.f_back if frame and frame.f_back else None))

    def __enter__(self) -> None:
        pass

    async def __aenter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._note()

    async def __aexit__(self, *_: object) -> None:
        self._note()


async def _try_blocks(failing: _Trial, others: _Trial) -> None:
    with contextlib.suppress(KeyError), failing:
        raise KeyError
    with contextlib.suppress(KeyError):
        async with failing:
            raise KeyError
    async with others:
        with others:
            try:
                raise KeyError
            except KeyError:
                others.__exit__()
                await others.__aexit__()


def _find_failing_exits() -> tuple[bytes, ...]:
    """The instructions that call `__exit__` and `__aexit__` for an exception, if they make no other call."""
    failing, others = _Trial(), _Trial()
    with contextlib.suppress(StopIteration):
        _try_blocks(failing, others).send(None)
    plain, awaited = failing.callers
    sign = plain[-1:]
    found = (sign, awaited[awaited.rfind(sign) :])
    return found if sign in awaited and not any(other.endswith(found) for other in others.callers) else ()


_FAILING_EXITS = _find_failing_exits()


def _failing_blocks() -> int:
    count, frame = 0, inspect.currentframe()
    while frame:
        count += _last_instructions(frame).endswith(_FAILING_EXITS)
        frame = frame.f_back
    return count


class Watch:
    """Counts only the failures that begin after it was made."""

    def __init__(self) -> None:
        self._blocks = _failing_blocks()
        self._handled = None if _FAILING_EXITS else sys.exception()

    def block_is_failing(self) -> bool:
        return _failing_blocks() > self._blocks

    def block_may_be_failing(self) -> bool:
        """For an interpreter on which the trial found nothing."""
        handled = sys.exception()
        return not _FAILING_EXITS and handled is not None and handled is not self._handled
