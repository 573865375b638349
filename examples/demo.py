"""Packs a folder, reads from it, deletes, goes back a version, and queries the store with PyIceberg.

usage: python demo.py FLOEBERG FOLDER
"""

import argparse
import json
import shlex
import stat
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from pyiceberg.table import StaticTable

LINES_SHOWN = 5


class Shell:
    """Runs floeberg in a scratch folder."""

    def __init__(self, program: Path, folder: str) -> None:
        self.program, self.folder = program.resolve(), folder

    def output(self, *words: str) -> bytes:
        result = subprocess.run([self.program, *words], cwd=self.folder, stdout=subprocess.PIPE)
        if result.returncode:
            sys.exit(result.returncode)
        return result.stdout

    def json(self, *words: str) -> list[Any]:
        return [json.loads(line) for line in self.output("--json", *words).splitlines()]

    def show(self, *words: str) -> None:
        print(f"\n$ floeberg {shlex.join(words)}", flush=True)
        lines = self.output(*words).decode(errors="replace").expandtabs().splitlines()
        for line in lines[:LINES_SHOWN]:
            print("".join(c if c.isprintable() else "?" for c in line[:200]))
        if len(lines) > LINES_SHOWN:
            print(f"... and {len(lines) - LINES_SHOWN:,} more lines")


def file_to_read(entries: list[Any]) -> str:
    regular = [entry for entry in entries if stat.S_ISREG(entry["mode"])]
    if not regular:
        sys.exit("the demo needs a folder with files in it")
    return str(min(regular, key=lambda entry: (entry["path"] != "stdio.h", entry["size"] > 1 << 20))["path"])


def path_to_remove(entries: list[Any]) -> str:
    """The top-level folder with the most files."""
    return str(Counter(entry["path"].split("/")[0] for entry in entries).most_common(1)[0][0])


def query(store: Path, live: list[Any]) -> None:
    print('\n>>> table = pyiceberg.table.StaticTable.from_metadata("store")')
    print('>>> table.scan(selected_fields=("path", "size")).to_arrow()')
    table = StaticTable.from_metadata(str(store))
    rows = table.scan(selected_fields=("path", "size")).to_arrow().to_pylist()
    if sorted((row["path"], row["size"]) for row in rows) != [
        (entry["path"], entry["size"]) for entry in live
    ]:
        sys.exit("PyIceberg and `floeberg ls` disagree")
    print(f"{len(rows):,} rows of {sum(row['size'] for row in rows):,} bytes: exactly the live files")


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs floeberg's main job on a folder, which it only reads.")
    parser.add_argument("floeberg", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="floeberg-demo-") as scratch:
        shell = Shell(arguments.floeberg, scratch)
        shell.show("add", "store", str(arguments.folder.resolve()))
        entries = shell.json("ls", "store", "-r")
        shell.show("cat", "store", file_to_read(entries))
        shell.show("rm", "store", "-r", path_to_remove(entries))
        shell.show("log", "store")
        shell.show("get", "store", "out", "--at", "1")
        shell.show("verify", "store")
        query(Path(scratch, "store"), shell.json("ls", "store", "-r"))


if __name__ == "__main__":
    main()
