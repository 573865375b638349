"""How much room files take on a disk, beside Parquet with zstd, and what compression costs."""

import json
import os
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import floeberg

from .dataset import Dataset, drain, name_of, write_files
from .network import Network
from .race import Contender, Trial, expect, race
from .results import OURS, Ceiling, Goal, Row, Speed
from .setting import FLOEBERG, KIB, Size, clear, command

PLAIN, PARQUET = "with --compress none", "Parquet with zstd"
FILE_BYTES = 100
"""What a file may take beside its content: its name, its row and its record in the index."""
COMPRESSES_WELL = 0.75
"""Files that Parquet shrinks less are held to the target for incompressible ones."""
WORDS = ("cat", "dog", "bird", "sits", "runs", "on", "under", "a", "the", "table", "tree", "street", "red")


def files_in(folder: Path) -> Iterator[Path]:
    return (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in files_in(folder))


def records(count: int) -> Iterator[tuple[str, bytes]]:
    """Annotations of images, of about 1 kB each."""
    source = random.Random(6)
    for number in range(count):
        boxes = [
            {
                "category": source.choice(WORDS[:3]),
                "box": [source.randrange(640) for _ in range(4)],
                "is_crowd": False,
            }
            for _ in range(5)
        ]
        record = {
            "image": name_of(number),
            "caption": " ".join(source.choices(WORDS, k=10)),
            "objects": boxes,
        }
        yield f"{number // 1000:03}/{number:06}.json", json.dumps(record, indent=2).encode()


def writers(source: Path, output: Path) -> dict[str, Contender]:
    def warm() -> None:
        drain(map(Path.read_bytes, files_in(source)))
        clear(output)

    def check_store(_: object) -> None:
        with floeberg.open(output) as store:
            for path in files_in(source):
                expect(
                    store.read(str(path.relative_to(source))) == path.read_bytes(), f"{path} came back wrong"
                )

    def parquet() -> Trial:
        import pyarrow
        import pyarrow.parquet

        def write() -> None:
            paths = list(files_in(source))
            columns = {
                "path": [str(path.relative_to(source)) for path in paths],
                "content": [path.read_bytes() for path in paths],
            }
            pyarrow.parquet.write_table(pyarrow.table(columns), output / "files.parquet", compression="zstd")

        def check(_: None) -> None:
            rows = pyarrow.parquet.read_metadata(output / "files.parquet").num_rows
            expect(rows == len(list(files_in(source))), "files are missing")

        return Trial(write, check, warm)

    def ours(*flags: str) -> Trial:
        return Trial(
            partial(command, FLOEBERG, "add", output, source, "--links", "keep", *flags), check_store, warm
        )

    return {OURS: ours, PLAIN: partial(ours, "--compress", "none"), PARQUET: parquet}


def size_row(name: str, source: Path, output: Path, rounds: int, speed: float | None = None) -> Row:
    figures = race(writers(source, output), rounds, lambda: (0, bytes_in(output)))
    for each in figures.values():
        each.requests.clear()
    count, plain = len(list(files_in(source))), bytes_in(source)
    parquet = max(figures[PARQUET].bytes)
    most = 1.15 * parquet if parquet < COMPRESSES_WELL * plain else 1.01 * plain
    goals: list[Goal] = [Ceiling("bytes", int(most) + FILE_BYTES * count), Speed(PLAIN, speed)]
    return Row(f"{name}: {count:,} files, {plain / (1 << 20):.0f} MiB", figures, goals)


def title(size: Size) -> str:
    return "Stored size, and the time to write it, on a disk"


def rows(size: Size, scratch: Path, network: Network, wanted: Callable[[str], bool]) -> Iterator[Row]:
    output = scratch / "output"
    if wanted(name := "JSON"):
        write_files(scratch / "json", records(2 * size.s3_files))
        yield size_row(name, scratch / "json", output, size.rounds)
    if wanted(name := "Incompressible"):
        data = Dataset(scratch / "noise", size.s3_files, 16 * KIB)
        yield size_row(name, data.folder, output, 3 * size.rounds, 0.95)
    for folder in filter(None, os.environ.get("BENCH_FOLDERS", "").split(os.pathsep)):
        if wanted(name := Path(folder).name):
            yield size_row(name, Path(folder), output, min(size.rounds, 2))
