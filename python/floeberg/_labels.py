"""Tables of labels."""

import json
import os
from typing import Any

from . import _core
from ._values import StrPath


def load_labels(
    table: StrPath,
    encoding: str | None,
    path_column: str | None = None,
    path_template: str | None = None,
    gather: bool = False,
    path_root: str | None = None,
    quotes: str | None = None,
) -> object:
    """The table as the library keeps it: checked, and sorted in a temporary file."""
    name = os.fsencode(table)
    with open(table, "rb", buffering=0) as file:
        return _core.read_labels(file.fileno(), name, encoding)


def read_labels(table: StrPath, *, encoding: str | None = None) -> dict[str, dict[str, Any]]:
    """Each path's attributes in a CSV, TSV or JSON Lines file, as `floeberg annotate` reads it."""
    return {path: json.loads(changes) for path, changes in _core.label_rows(load_labels(table, encoding))}
