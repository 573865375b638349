"""Times `floeberg add` of a folder beside `tar cf`. Both end with their output on the disk.

The source is in the page cache, and the two take turns. It needs room in TMPDIR for twice the files.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

FLOEBERG = Path(os.environ.get("FLOEBERG_BUILD", Path(__file__).resolve().parents[1] / "build")) / "floeberg"
FILES_PER_FOLDER = 1000
TARGET = 1.5

Command = list[str | Path]


def make_source(source: Path, count: int, size: int) -> None:
    content = random.Random(1)
    for number in range(count):
        folder = source / f"{number // FILES_PER_FOLDER:05}"
        if number % FILES_PER_FOLDER == 0:
            folder.mkdir(parents=True)
        (folder / f"{number:08}.bin").write_bytes(content.randbytes(size))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(commands: list[Command], output: Path) -> tuple[float, float]:
    """The elapsed and the processor time, starting with an empty `output` and a disk at rest."""
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    os.sync()
    start, start_cpu = time.perf_counter(), cpu_seconds()
    for command in commands:
        subprocess.run(command, check=True)
    return time.perf_counter() - start, cpu_seconds() - start_cpu


def check_store(store: Path, count: int, size: int) -> None:
    subprocess.run([FLOEBERG, "verify", store, "--quiet"], check=True)
    info = json.loads(subprocess.check_output([FLOEBERG, "info", store, "--json"]))
    if (info["files"], info["bytes"]) != (count, count * size):
        raise SystemExit(f"the store does not hold the source: {info}")


def report(name: str, runs: list[tuple[float, float]]) -> float:
    elapsed, cpu = zip(*runs, strict=True)
    median: float = statistics.median(elapsed)
    spread = f"{min(elapsed):.2f} to {max(elapsed):.2f}"
    print(f"{name:16} {median:7.2f} s {spread:>14} s {statistics.median(cpu):9.2f} s")
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--size", type=int, default=8192, help="of each file, in bytes")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="floeberg-bench-") as scratch:
        source, output = Path(scratch, "source"), Path(scratch, "output")
        archive = output / "files.tar"
        make_source(source, args.files, args.size)
        tar, ours = [], []
        for _ in range(args.rounds):
            tar.append(
                measure([["tar", "cf", archive, "-C", source, "."], ["sync", archive, output]], output)
            )
            ours.append(measure([[FLOEBERG, "add", output, source, "--quiet"]], output))
        check_store(output, args.files, args.size)
    print(f"Ingest a folder, synced: {args.files:,} files of {args.size:,} bytes, {args.rounds} rounds")
    print(f"{'':16} {'median':>9} {'spread':>16} {'processor':>11}")
    ratio = report("tar cf, sync", tar) / report("floeberg add", ours)
    print(f"speed {ratio:.2f}x tar, target {TARGET}x")


if __name__ == "__main__":
    main()
