"""Checks that the C code is layered as docs/architecture.md says, and that no files form a circle.

A file depends on the headers that it includes, and on the files whose functions it calls. The calls are read
from the objects of a build, since a call through a public header shows in no include.

It also checks that the library names what is particular to Linux only in src/os.

usage: layout.py ROOT BUILD
"""

import graphlib
import itertools
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# For each file, the files that it needs and what it needs of each.
Graph = dict[Path, dict[Path, str]]
FRONT_ENDS = (Path("src/archive"), Path("src/cli"), Path("python/extension"))
LINUX_ONLY = re.compile(
    r"<(linux/\w+|sys/(auxv|epoll|eventfd|inotify|mman|prctl|random|sendfile|statfs|syscall|timerfd|vfs|xattr))\.h>"
    r"|\b(O_DIRECT|O_NOATIME|O_PATH|O_TMPFILE|CLOCK_\w+_COARSE|copy_file_range|fallocate|posix_fadvise|renameat2"
    r"|sched_[gs]etaffinity|statx|sync_file_range|syncfs|syscall)\b"
    r'|\b(fsync|fdatasync|posix_spawnp?|pthread_create|readdir)\(|"/proc/'
)


def layers(root: Path) -> list[Path]:
    """The folders in the first column of the table of layers, lowest first."""
    table = (root / "docs/architecture.md").read_text().partition("\n## Layers\n")[2].partition("\n## ")[0]
    cells = re.findall(r"^\|(.*?)\|", table, re.MULTILINE)
    return [Path("src", name) for cell in cells for name in re.findall(r"`(.*?)`", cell)] + [FRONT_ENDS[-1]]


def includes(root: Path) -> Graph:
    graph: Graph = {}
    for path in sorted([*root.glob("src/**/*.[ch]"), *root.glob("python/extension/*.[ch]")]):
        needs = graph[path.relative_to(root)] = {}
        for name in re.findall(r'^#\s*include "(.*)"', path.read_text(), re.MULTILINE):
            beside = (path.parent / name).resolve()
            needs[beside.relative_to(root) if beside.exists() else Path("src", name)] = f'#include "{name}"'
    return graph


def add_calls(graph: Graph, root: Path, build: Path) -> None:
    defined: dict[str, Path] = {}
    wanted: list[tuple[Path, str]] = []
    for step in json.loads((build / "compile_commands.json").read_text()):
        source = Path(os.path.relpath(Path(step["file"]).resolve(), root))
        if source not in graph:
            continue
        made = Path(step["directory"], step["command"].partition(" -o ")[2].split()[0])
        symbols = subprocess.check_output(["nm", "--extern-only", "--portability", made], text=True)
        for line in symbols.splitlines():
            symbol, kind = line.split()[:2]
            if kind == "U":
                wanted.append((source, symbol))
            else:
                defined[symbol] = source
    for source, symbol in wanted:
        if symbol in defined:
            graph[source].setdefault(defined[symbol], symbol)


def front_end(path: Path) -> Path | None:
    return next((folder for folder in FRONT_ENDS if path.is_relative_to(folder)), None)


def misplaced(graph: Graph, order: list[Path]) -> Iterator[str]:
    rank = {
        path: order.index(folder) for path in graph if (folder := front_end(path) or path.parent) in order
    }
    for path, needs in graph.items():
        if path not in rank:
            yield f"{path}: its folder is not among the layers of docs/architecture.md"
            continue
        for other, what in needs.items():
            if rank.get(other, 0) > rank[path]:
                yield f"{path}: needs {other} ({what}), which is in a higher layer"
            elif front_end(path) and other.suffix == ".h" and front_end(other) != front_end(path):
                yield f"{path}: a front end uses public headers only, but this has {what}"
            elif other.name.endswith("private.h") and other.parent != path.parent:
                yield f"{path}: includes {other}, which is private to its folder"


def unportable(graph: Graph, root: Path) -> Iterator[str]:
    for path in graph:
        found = LINUX_ONLY.search((root / path).read_text())
        if found and path.parent != Path("src/os") and not front_end(path):
            yield f"{path}: uses {found[0]}, which belongs in src/os"


def circles(graph: Graph) -> Iterator[str]:
    """Takes one link out of each circle that it finds, to find the next."""
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            files = error.args[1][::-1]
        yield "a circle: " + ", ".join(f"{a} needs {b} ({graph[a][b]})" for a, b in itertools.pairwise(files))
        del graph[files[0]][files[1]]


def main(root: Path, build: Path) -> int:
    graph = includes(root)
    add_calls(graph, root, build)
    faults = [*misplaced(graph, layers(root)), *unportable(graph, root), *circles(graph)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).resolve() for argument in sys.argv[1:])))
