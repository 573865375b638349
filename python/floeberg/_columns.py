"""The method of a store that deals with typed columns."""

from typing import TypedDict, overload

from . import _core
from ._transaction import Commit
from ._values import column_type
from ._writer import Writer


class Column(TypedDict):
    name: str
    type: str


class Columns(Writer):
    @overload
    def column(self) -> list[Column]: ...
    @overload
    def column(
        self,
        key: str,
        type: str | None = None,
        *,
        delete: bool = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Commit: ...
    def column(
        self,
        key: str | None = None,
        type: str | None = None,
        *,
        delete: bool = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> list[Column] | Commit:
        """Gives a key of the attributes a typed column, and converts its values on all branches.

        `type` is "string", "long", "double", "float", "boolean", "date", "timestamp", or a list of one, as
        "float[]". A value that does not fit is a ValueError. `delete` moves the values back into the JSON.
        Without a key, it lists the typed columns.
        """
        if key is None:
            if type is not None or delete:
                raise ValueError("the key is missing")
            rows: list[tuple[str, str]] = []
            _core.list_columns(self, rows)
            return [{"name": name, "type": kind} for name, kind in rows]
        wanted = column_type(type, delete)
        changes: list[tuple[str, str]] = []
        result = self._write(lambda head: _core.set_column(head, key, wanted, message, dry_run, changes))
        if dry_run:
            result["changes"] = changes
        return result
