"""Makes one commit of all that a call of Zarr's changes.

Zarr gives a file system one chunk at a time, waits for each, and has no hook at the end of a call. But it
runs every call as one task on an event loop of its own, and whatever that task starts inherits its context.
So that loop gets a task factory, which gives each call a `_Call`, and commits before the call returns. It
leaves alone the tasks that a call starts, and does nothing to a call that uses no store.
"""

import asyncio
import contextvars
import sys
from collections.abc import Coroutine
from typing import Any

from ._changes import Changes
from ._store import Store


class _Call:
    """The call that first meets a store has begun without the factory, and so is not seen whole. It commits
    each time that the tasks which it has started since are all done.
    """

    def __init__(self, is_whole: bool) -> None:
        self.is_whole = is_whole
        self.changes: dict[int, Changes] = {}
        self.writing: set[int] = set()
        self.tasks = 0
        self.committed = False
        self.failed = False  # and so refuses the writes of tasks that are still running

    async def run(self, work: Coroutine[Any, Any, Any]) -> Any:
        failed = True
        try:
            result = await work
            failed = isinstance(result, BaseException)  # which is how Zarr's outermost task reports one
            return result
        finally:
            self.tasks -= 1
            if self.is_whole and failed:
                self.failed = True
                self._close()
            elif not self.tasks:
                self.committed = True
                if self.writing:
                    await asyncio.to_thread(self._commit)

    def _commit(self) -> None:
        try:
            for changes in self.changes.values():
                changes.commit()
        finally:
            self._close()

    def _close(self) -> None:
        for changes in list(self.changes.values()):
            changes.close()


_current = contextvars.ContextVar[_Call | None]("floeberg_zarr_call", default=None)


def _new_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    call = _current.get()
    if call is None or call.committed:
        call = _Call(is_whole=asyncio.current_task(loop) is None)
        _current.set(call)
    elif call.is_whole:
        return asyncio.Task(work, loop=loop, **options)
    call.tasks += 1
    return asyncio.Task(call.run(work), loop=loop, **options)


def watch_zarr(start: bool = False) -> None:
    """With `start`, Zarr makes its loop now if it is imported, since its first call would go unseen."""
    module: Any = sys.modules.get("zarr.core.sync")
    if start and hasattr(module, "_get_loop"):
        module._get_loop()
    for loop in getattr(module, "loop", ()):
        if loop is not None and loop.get_task_factory() is None:
            loop.set_task_factory(_new_task)


def zarr_changes(store: Store, writing: bool) -> Changes | None:
    """Those of the call of Zarr's that this thread works for, if any."""
    watch_zarr()
    call = _current.get()
    if call is None or call.committed or store._branch is None:
        return None
    changes = call.changes.get(id(store)) or call.changes.setdefault(id(store), Changes(store))
    with changes.lock:
        if writing and id(store) not in call.writing:
            store.refresh()  # a chunk that is to be deleted may be newer than the store's version
            call.writing.add(id(store))
    return changes
