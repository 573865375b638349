"""The main job, for each way to install the command: pack a folder, read by name, delete, and query."""

import re

from pyiceberg.table import StaticTable

from .engines import pyiceberg_rows
from .programs import ROOT, run

VERSION = re.search(r"project\(floeberg VERSION ([0-9.]+)", (ROOT / "CMakeLists.txt").read_text())[1]


def run_main_job(command, folder):
    """Leaves the store `folder`/store, with the file cats/1.txt."""
    source, store = folder / "source", folder / "store"
    (source / "cats").mkdir(parents=True)
    (source / "cats/1.txt").write_bytes(b"one")
    (source / "cats/2.txt").write_bytes(b"two")
    assert run(command, "--version").stdout == f"floeberg {VERSION}\n".encode()
    run(command, "add", store, source)
    run(command, "rm", store, "cats/2.txt")
    assert run(command, "cat", store, "cats/2.txt", "--at", "1").stdout == b"two"
    table = StaticTable.from_metadata(str(store))
    assert [(row["path"], row["content"]) for row in pyiceberg_rows(table.scan(), table)] == [
        ("cats/1.txt", b"one")
    ]
