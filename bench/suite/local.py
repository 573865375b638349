"""Small files on a local disk, beside tar, LMDB, SQLite, Lance and plain files."""

import shutil
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from .dataset import Dataset, drain
from .local_formats import FORMATS, Format, Reader
from .network import Network
from .programs import program_rows
from .race import Contender, Trial, apart, race
from .results import ANY_PEER, OURS, Goal, Row, Speed
from .setting import BUILD, KIB, Size, clear, command

BATCH = 1000
# Lance answers a few hundred single reads a second, so it is asked for fewer.
LANCE_SHARE = 200


def _writing(data: Dataset, folder: Path, write: Callable[[], object], check: Callable[[], None]) -> Trial:
    """Each writer removes its own output, which can take longer than writing it."""
    clear(folder)

    def check_and_clear(_: object) -> None:
        check()
        clear(folder)

    return Trial(write, check_and_clear, data.warm)


def _reading(results: Callable[[], Iterable[object]], check: Callable[[], None], steps: int) -> Trial:
    """Drops each result as it comes, as a training loop does. So the check makes the same calls again."""
    return Trial(lambda: drain(results()), lambda _: check(), lambda: drain(results()), steps)


def _check_all(data: Dataset, reader: Reader) -> None:
    data.check((reader.name_of(key), content) for key, content in reader.scan())


def _ingest(data: Dataset, folder: Path, way: Format) -> Trial:
    return _writing(
        data, folder, partial(way.write, data, folder), lambda: _check_all(data, way.open(data, folder))
    )


def _tar(data: Dataset, folder: Path) -> Trial:
    archive = folder / "files.tar"

    def run() -> None:
        command(
            "tar", "--create", "--blocking-factor=1024", "--file", archive, "--directory", data.folder, "."
        )
        command("sync", archive, folder)

    def check() -> None:
        with tarfile.open(archive) as tar:
            files = ((member.name, tar.extractfile(member)) for member in tar)
            data.check((name.removeprefix("./"), file.read()) for name, file in files if file)

    return _writing(data, folder, run, check)


def _single_reads(data: Dataset, who: str, reader: Reader) -> Trial:
    names = data.sample(len(data.names) // (LANCE_SHARE if who == "Lance" else 1))
    read = partial(reader.read_each, names)
    return _reading(read, lambda: data.check_contents(names, read()), len(names))


def _batches(data: Dataset, who: str, reader: Reader) -> Trial:
    count = min(BATCH, len(data.names))
    batches = [data.sample(count, turn) for turn in range(len(data.names) // count)]

    def check() -> None:
        for names in batches:
            data.check_contents(names, reader.read_many(names))

    return _reading(partial(map, reader.read_many, batches), check, len(data.names))


def _scan(data: Dataset, who: str, reader: Reader) -> Trial:
    return _reading(reader.scan, partial(_check_all, data, reader), len(data.names))


Read = Callable[[Dataset, str, Reader], Trial]
READS: dict[str, tuple[Read, list[Goal]]] = {
    "Read by name, Python": (_single_reads, [Speed("LMDB", 1)]),
    "Batches of 1,000, Python, a file": (_batches, [Speed(ANY_PEER, 2)]),
    "Scan, Python, a file": (_scan, [Speed("LMDB", 1)]),
}


def title(size: Size) -> str:
    return f"Local disk: {size.local_files:,} files of 8 KiB"


def rows(size: Size, scratch: Path, network: Network, wanted: Callable[[str], bool]) -> Iterator[Row]:
    if wanted(name := "Read by name, C"):
        yield from program_rows(
            [(BUILD / "bench/bench_read", size.local_files)], size.rounds, {name: [Speed("LMDB", 1)]}
        )
    data, output = Dataset(scratch / "source", size.local_files, 8 * KIB), scratch / "output"
    if wanted(name := "Ingest a folder, synced"):
        writers: dict[str, Contender] = {
            who: partial(_ingest, data, output, way) for who, way in FORMATS.items()
        }
        yield Row(
            name, race(writers | {"tar": partial(_tar, data, output)}, size.rounds), [Speed("tar", 1.5)]
        )
        shutil.rmtree(output)
    yield from _read_rows(size, scratch, data, FORMATS, READS, wanted)
    of_text = {f"Compressed: {name}": (trial, [Speed("LMDB")]) for name, (trial, _) in READS.items()}
    if any(map(wanted, of_text)):
        text = Dataset(scratch / "text", size.local_files // 5, 8 * KIB, text=True)
        yield from _read_rows(
            size, scratch, text, {who: FORMATS[who] for who in (OURS, "LMDB")}, of_text, wanted
        )


def _read_rows(
    size: Size,
    scratch: Path,
    data: Dataset,
    formats: dict[str, Format],
    reads: Mapping[str, tuple[Read, Sequence[Goal]]],
    wanted: Callable[[str], bool],
) -> Iterator[Row]:
    if not any(map(wanted, reads)):
        return
    for who, way in formats.items():
        clear(scratch / who)
        apart(partial(way.write, data, scratch / who))

    def contender(trial: Read, who: str) -> Trial:
        return trial(data, who, FORMATS[who].open(data, scratch / who))

    for name, (trial, goals) in reads.items():
        if wanted(name):
            yield Row(
                name, race({who: partial(contender, trial, who) for who in formats}, size.rounds), list(goals)
            )
