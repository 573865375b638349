"""The commands on local stores of growing size, and on one that has had many commits."""

import itertools
import json
import random
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import floeberg

from .dataset import name_of
from .network import Network
from .race import Trial, apart, expect, race
from .results import Ceiling, Goal, Row, Speed
from .setting import BUILD, FLOEBERG, MIB, Size, clear, command

FILE_BYTES = 200
REPEATS = 10
TABLE_BATCH_ROWS = 100_000
TAR_BYTES_A_FILE = 1024


@dataclass(frozen=True)
class Place:
    folder: Path
    files: int

    def run(self, verb: str, *words: str | Path) -> bytes:
        return command(FLOEBERG, verb, self.folder, *words)

    def info(self) -> Any:
        return json.loads(self.run("info", "--json"))

    def expect_files(self, files: int) -> None:
        expect(self.info()["files"] == files, "the store has the wrong number of files")

    def some_names(self) -> list[str]:
        return [name_of(turn * self.files // REPEATS) for turn in range(REPEATS)]

    def output_size(self, verb: str, *words: str) -> int:
        """For output that is too large to hold."""
        with subprocess.Popen(
            [FLOEBERG, verb, self.folder, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            size = int(subprocess.check_output(["wc", "-c"], stdin=process.stdout))
            _, said = process.communicate()
        expect(not process.returncode, f"{verb} failed: {said.decode(errors='replace')}")
        return size


def _fill(place: Place) -> None:
    with subprocess.Popen([BUILD / "bench/tar_stream", str(place.files)], stdout=subprocess.PIPE) as tar:
        subprocess.run(
            [FLOEBERG, "add", place.folder, "-", "--unpack", "--quiet"], stdin=tar.stdout, check=True
        )


def _ingest(place: Place) -> Trial:
    return Trial(
        partial(_fill, place),
        lambda _: place.expect_files(place.files),
        partial(clear, place.folder),
        place.files,
    )


def _look_up(verb: str, place: Place) -> Trial:
    """A file's content starts with its name."""
    names = place.some_names()

    def check(outputs: list[bytes]) -> None:
        expect(all(name.encode() in out for name, out in zip(names, outputs, strict=True)), "a wrong file")

    return Trial(lambda: [place.run(verb, name) for name in names], check, steps=REPEATS)


def _commit(place: Place) -> Trial:
    """Replaces files, which also writes a vector. Each commit leaves the number of files as it was."""
    file, turns = place.folder.with_suffix(".source"), itertools.count()
    file.mkdir(exist_ok=True)

    def run() -> None:
        for name in place.some_names():
            (file / Path(name).name).write_text(f"{name} {next(turns)}")
            place.run("add", file / Path(name).name, "--prefix", str(Path(name).parent), "--checksum")

    def check(_: None) -> None:
        place.expect_files(place.files)
        for name in place.some_names():
            expect(place.run("cat", name).startswith(f"{name} ".encode()), "a commit was lost")

    return Trial(run, check, steps=REPEATS)


def _diff(place: Place) -> Trial:
    version = place.info()["version"]
    line = f"M\t{place.some_names()[-1]}\n".encode()
    return Trial(
        lambda: [place.run("diff", str(version - 1), str(version)) for _ in range(REPEATS)],
        lambda outputs: expect(outputs == [line] * REPEATS, "the diff is wrong"),
        steps=REPEATS,
    )


def _reading(verb: str, words: list[str], least_bytes_a_file: int, place: Place) -> Trial:
    return Trial(
        partial(place.output_size, verb, *words),
        lambda size: expect(size >= least_bytes_a_file * place.files, f"{verb} left files out"),
        steps=place.files,
    )


def _changing(
    verb: str, words: Callable[[Place], list[str]], removed: Callable[[Place], int], place: Place
) -> Trial:
    before = place.info()["files"]
    return Trial(
        lambda: place.run(verb, *words(place)),
        lambda _: place.expect_files(before - removed(place)),
        steps=place.files,
    )


def _remove_third(place: Place) -> Trial:
    """One of every three files after the first two, at random: a fixed step would miss whole packs."""
    listing, triples = place.folder.with_suffix(".list"), range(2, place.files - 2, 3)
    chance = random.Random(0)
    with listing.open("w") as out:
        out.writelines(f"{name_of(first + chance.randrange(3))}\n" for first in triples)
    return _changing("rm", lambda _: ["--from", str(listing)], lambda _: len(triples), place)


def _relabel(place: Place) -> Trial:
    """Gives every file that is left a score, from Parquet, and so in a typed column."""
    table = place.folder.with_suffix(".parquet")

    def write() -> None:
        import pyarrow.parquet

        schema, chance = (
            pyarrow.schema({"path": pyarrow.string(), "score": pyarrow.float64()}),
            random.Random(0),
        )
        with pyarrow.parquet.ParquetWriter(table, schema) as writer:
            for first in range(0, place.files, TABLE_BATCH_ROWS):
                numbers = range(first, min(first + TABLE_BATCH_ROWS, place.files))
                writer.write(
                    pyarrow.table(
                        [[*map(name_of, numbers)], [chance.random() for _ in numbers]], schema=schema
                    )
                )

    apart(write)
    return Trial(
        partial(place.run, "annotate", table, "--ignore-missing", "--json"),
        lambda output: expect(
            json.loads(output)["replaced"] == place.info()["files"], "annotate left files out"
        ),
        steps=place.files,
    )


def _compact(place: Place) -> Trial:
    files = place.info()["files"]

    def check(output: bytes) -> None:
        expect(json.loads(output)["files_moved"] == files, "compact did not move every file")
        place.expect_files(files)

    return Trial(partial(place.run, "compact", "--json"), check, steps=place.files)


def _keeping(verb: str, *words: str) -> Callable[[Place], Trial]:
    return partial(_changing, verb, lambda _: list(words), lambda _: 0)


# They change the store or take long, so each runs once, in this order.
WHOLE_STORE: dict[str, Callable[[Place], Trial]] = {
    "ls -r": partial(_reading, "ls", ["-r"], len(name_of(0)) + 1),
    "get to a tar stream": partial(_reading, "get", ["-"], TAR_BYTES_A_FILE),
    "verify": _keeping("verify"),
    "rm of a third": _remove_third,
    "diff of that": lambda place: _reading(
        "diff", [str(place.info()["version"] - 1)], len(name_of(0)) // 3, place
    ),
    "compact": _compact,
    "purge of one file": partial(_changing, "purge", lambda _: [name_of(1), "--yes"], lambda _: 1),
    "reindex": _keeping("reindex"),
    "gc": _keeping("gc", "--older-than", "0s"),
    "annotate": _relabel,
    "ls --filter": partial(_reading, "ls", ["-r", "--filter", "score < 0.5"], len(name_of(0)) // 4),
}


def _age(place: Place, commits: int) -> None:
    with floeberg.open(place.folder) as store:
        for turn in range(commits):
            name = name_of(turn * 7919 % place.files)
            with store.transaction() as tx:
                tx.put(name, name.encode())
            if turn % 100 == 99:
                store.compact()
                store.gc(older_than="0s")


def title(size: Size) -> str:
    return f"Scale: files of {FILE_BYTES} bytes on a local disk"


def rows(size: Size, scratch: Path, network: Network, wanted: Callable[[str], bool]) -> Iterator[Row]:
    """Each row needs the stores as the one before left them, so all are run."""
    places = {f"{files:,} files": Place(scratch / str(files), files) for files in size.scale_files}
    smallest, *larger = places

    def row(
        name: str, trial: Callable[[Place], Trial], rounds: int, speeds: list[Speed], most_mib: int = 512
    ) -> Row:
        figures = race({who: partial(trial, place) for who, place in places.items()}, rounds)
        goals: list[Goal] = [*speeds, *(Ceiling("memory", most_mib * MIB, who) for who in list(places)[-1:])]
        return Row(name, figures, goals)

    steps = list(itertools.pairwise(places))
    yield row(
        "Ingest a tar stream, a file", _ingest, min(size.rounds, 3), [Speed(a, 1 / 1.3, b) for a, b in steps]
    )

    aged = Place(scratch / "aged", size.scale_files[0])
    _fill(aged)
    _age(aged, size.aged_commits)
    aged_name = f"the smallest, after {size.aged_commits:,} commits"
    sized, places = places, {aged_name: aged} | places
    flat = [Speed(smallest, 0.5, who) for who in [*larger, aged_name]]
    yield row("cat of one file", partial(_look_up, "cat"), size.rounds, flat, 32)
    yield row("stat of one file", partial(_look_up, "stat"), size.rounds, flat, 32)
    yield row("Commit one file", _commit, size.rounds, flat)
    yield row("diff of that commit", _diff, size.rounds, flat)
    places = sized
    for name, trial in WHOLE_STORE.items():
        yield row(f"{name}, a file of the store", trial, 0, [Speed(a, None, b) for a, b in steps[-1:]])
