"""Times contenders in turns. Each has its own process, so none pays for another's heap or threads."""

import contextlib
import gc
import multiprocessing
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from . import memory
from .results import Figures

_PROCESSES = multiprocessing.get_context("fork")
# A contender whose timed turns have taken this long, checks included, sits out a row's remaining rounds.
_ENOUGH_SECONDS = 20


class BenchmarkError(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise BenchmarkError(otherwise)


@dataclass(frozen=True)
class Trial:
    """Only `run` is timed. `check` gets its result. Figures are divided by `steps`."""

    run: Callable[[], Any]
    check: Callable[[Any], object]
    before: Callable[[], object] = lambda: None
    steps: int = 1


Contender = Callable[[], Trial]
Traffic = Callable[[], tuple[int, int]]
"""The requests and bytes so far."""


def _serve(contender: Contender, traffic: Traffic | None, pipe: Connection) -> None:
    trial = contender()
    while pipe.recv():
        trial.before()
        gc.collect()
        pipe.send("ready")
        pipe.recv()
        counts = traffic() if traffic else ()
        start = time.perf_counter()
        result = trial.run()
        spent = [time.perf_counter() - start]
        spent += [now - then for now, then in zip(traffic() if traffic else (), counts, strict=True)]
        pipe.send([amount / trial.steps for amount in spent])
        pipe.recv()
        trial.check(result)
        del result
        pipe.send("checked")


class _Worker:
    def __init__(self, name: str, contender: Contender, traffic: Traffic | None) -> None:
        self.name = name
        self.figures = Figures()
        self.timed_seconds = 0.0
        self._pipe, theirs = _PROCESSES.Pipe()
        self._process = _PROCESSES.Process(target=_serve, args=(contender, traffic, theirs))
        self._process.start()
        theirs.close()

    def _receive(self) -> Any:
        try:
            return self._pipe.recv()
        except EOFError:
            raise BenchmarkError(f"{self.name} failed") from None

    def take_turn(self, *, watched: bool, timed: bool) -> None:
        start = time.monotonic()
        self._pipe.send(True)
        self._receive()
        pid = self._process.pid or 0
        at_rest = memory.in_use(pid)
        self._pipe.send("run")
        if watched:
            self.figures.memory.append(max(memory.peak(pid, self._pipe.poll) - at_rest, 0))
        spent = self._receive()
        if timed:
            lists = self.figures.seconds, self.figures.requests, self.figures.bytes
            for values, amount in zip(lists, spent, strict=False):
                values.append(amount)
        self._pipe.send("check")
        self._receive()
        self.timed_seconds += time.monotonic() - start if timed else 0

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def race(
    contenders: Mapping[str, Contender], rounds: int, traffic: Traffic | None = None
) -> dict[str, Figures]:
    """A first round warms up, and is watched for memory and not timed. With no rounds, it is timed too."""
    with contextlib.ExitStack() as stack:
        workers = []
        for name, contender in contenders.items():
            workers.append(stack.enter_context(contextlib.closing(_Worker(name, contender, traffic))))
            workers[-1].take_turn(watched=True, timed=not rounds)
        for worker in workers * rounds:
            if worker.timed_seconds < _ENOUGH_SECONDS:
                worker.take_turn(watched=False, timed=True)
        return {worker.name: worker.figures for worker in workers}


def apart(work: Callable[[], object]) -> None:
    """Runs `work` in another process. Lance and s3fs start threads that would not survive a later fork."""
    process = _PROCESSES.Process(target=work)
    process.start()
    process.join()
    expect(process.exitcode == 0, "a peer could not store its data")
