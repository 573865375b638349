"""Tables of labels."""

import json
import os
from typing import Any, Literal

from . import _core
from ._values import StrPath


def load_labels(
    table: StrPath,
    *,
    encoding: str | None,
    path_column: str | None,
    path_template: str | None,
    path_root: StrPath | None,
    gather: bool,
    quotes: str | None,
) -> object:
    """The table as the library keeps it: checked, and sorted in a temporary file."""
    name = os.fsencode(table)
    root = None if path_root is None else os.fspath(path_root)
    with open(table, "rb", buffering=0) as file:
        return _core.read_labels(
            file.fileno(), name, encoding, path_column, path_template, root, gather, quotes
        )


def read_labels(
    table: StrPath,
    *,
    encoding: str | None = None,
    path_column: str | None = None,
    path_template: str | None = None,
    path_root: StrPath | None = None,
    gather: bool = False,
    quotes: Literal["text", "csv"] | None = None,
) -> dict[str, dict[str, Any]]:
    """Each path's attributes in a CSV, TSV, JSON Lines or JSON file, as `floeberg annotate` reads it.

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
