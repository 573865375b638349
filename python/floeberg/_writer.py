"""What the methods that write need of a store."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from . import _core

T = TypeVar("T")


class Writer(_core.Files):
    if TYPE_CHECKING:

        @property
        def _branch(self) -> str | None: ...
        def _on_branch(self) -> Any: ...
        def _adopt(self, head: Any) -> None: ...
        def _open_again(self) -> None: ...

    def _write(self, call: Callable[[Self], T]) -> T:
        """Makes a call on the head of the store's branch, and follows it there."""
        writer = self._on_branch()
        result = call(writer)
        self._adopt(writer)
        return result
