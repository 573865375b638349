"""Tables of labels."""

import json
import os
from typing import Any, Literal, Protocol, TypeAlias

from . import _core
from ._values import StrPath, wrong_type


class ArrowSource(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Table: TypeAlias = StrPath | ArrowSource


def _stream_of(frame: Any) -> object:
    if not hasattr(frame, "__arrow_c_stream__"):
        raise wrong_type("table", "a path, or a frame with Arrow's stream interface", frame)
    # pandas leaves an index of evenly spaced numbers out of the stream, even if it has a name.
    index = frame.index if hasattr(frame, "reset_index") and hasattr(frame, "columns") else None
    if (
        index is not None
        and hasattr(index, "step")
        and index.name is not None
        and index.name not in frame.columns
    ):
        frame = frame.reset_index()
    return frame.__arrow_c_stream__()


def load_labels(
    table: Table,
    *,
    encoding: str | None,
    path_column: str | None,
    path_template: str | None,
    path_root: StrPath | None,
    gather: bool,
    quotes: str | None,
) -> object:
    """The table as the library keeps it: checked, and sorted in a temporary file."""
    root = None if path_root is None else os.fspath(path_root)
    options = encoding, path_column, path_template, root, gather, quotes
    if not isinstance(table, str | bytes | os.PathLike):
        return _core.read_labels(_stream_of(table), b"the table", *options)
    descriptor = os.open(table, os.O_RDONLY)
    try:
        return _core.read_labels(descriptor, os.fsencode(table), *options)
    finally:
        os.close(descriptor)


def read_labels(
    table: Table,
    *,
    encoding: str | None = None,
    path_column: str | None = None,
    path_template: str | None = None,
    path_root: StrPath | None = None,
    gather: bool = False,
    quotes: Literal["text", "csv"] | None = None,
) -> dict[str, dict[str, Any]]:
    """Each path's attributes in a table, as `Transaction.annotate_from` reads it.

    With no store to look into, absolute and Windows paths stay as the table spells them.
    """
    labels = load_labels(
        table,
        encoding=encoding,
        path_column=path_column,
        path_template=path_template,
        path_root=path_root,
        gather=gather,
        quotes=quotes,
    )
    return {path: json.loads(changes) for path, changes in _core.label_rows(labels)}
