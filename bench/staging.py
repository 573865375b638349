"""Counts the objects, bytes, requests and memory of staging, committing and reading many files on S3.

Each step runs in a fresh process with no hot tier, against MinIO on loopback. Nothing is timed.
docs/scale.md has the command and the figures.
"""

import argparse
import functools
import json
import multiprocessing
import os
import random
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from suite import memory
from support import s3

import floeberg

Step = Callable[[floeberg.Store], Any]


def path_of(number: int) -> str:
    return f"train/{number // 1000:06}/{number:09}.jpg"


def stage(numbers: range, size: int, store: floeberg.Store) -> bytes:
    content = random.Random(numbers.start)
    return store.stage((path_of(number), content.randbytes(size)) for number in numbers)


def commit(fragments: list[bytes], store: floeberg.Store) -> None:
    store.commit(fragments)


def read_one(store: floeberg.Store) -> None:
    store.read(path_of(0))


def list_all(store: floeberg.Store) -> int:
    return sum(1 for _ in store.list())


def scan_all(store: floeberg.Store) -> int:
    return sum(1 for _ in store.scan())


def put_one(store: floeberg.Store) -> None:
    with store.transaction() as tx:
        tx.put("one more", b"x")


def run_step(url: str, step: Step) -> tuple[Any, floeberg.IOStats]:
    with floeberg.open(url, cache_dir="off") as store:
        return step(store), store.io_stats()


def watch_step(url: str, step: Step) -> tuple[Any, floeberg.IOStats, int]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pid = pool.submit(os.getpid).result()
        running = pool.submit(run_step, url, step)
        peak = memory.peak(pid, running.done)
        return *running.result(), peak


def measure(name: str, url: str, steps: list[Step]) -> list[Any]:
    """Adds up the traffic of `steps`, and takes their greatest memory."""
    results, traffic, peaks = zip(*(watch_step(url, step) for step in steps), strict=True)
    totals = "".join(f"{sum(each[key] for each in traffic):>16,}" for key in traffic[0])
    print(f"{name:28}{totals}{max(peaks) >> 20:>12} MiB")
    return list(results)


def print_objects(place: s3.Place) -> None:
    found: dict[str, list[int]] = {}
    for name in place.names():
        head = place.client.head_object(Bucket=s3.BUCKET, Key=f"{place.prefix}/{name}")
        found.setdefault(name.split("/")[0], []).append(head["ContentLength"])
    print(
        json.dumps({folder: {"objects": len(sizes), "bytes": sum(sizes)} for folder, sizes in found.items()})
    )


def load(place: s3.Place, shares: list[range], size: int) -> None:
    floeberg.open(place.url, create=True, cache_dir="off").close()
    fragments = measure(
        "stage, all workers", place.url, [functools.partial(stage, share, size) for share in shares]
    )
    measure("commit", place.url, [functools.partial(commit, fragments)])
    print(f"{len(fragments)} fragments of {sum(map(len, fragments)):,} bytes in all")
    print_objects(place)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1_000_000)
    parser.add_argument("--size", type=int, default=1024, help="of each file, in bytes")
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()
    files, workers = args.files, args.workers
    with (
        tempfile.TemporaryDirectory(prefix="floeberg-bench-") as scratch,
        s3.serve("minio", Path(scratch)) as server,
    ):
        os.environ.update(server.environment(), AWS_EC2_METADATA_DISABLED="true")
        place = s3.Place(server, server.client(), "store")
        print(f"{files:,} files of {args.size:,} bytes, staged by {workers} workers")
        print(f"{'':28}{'requests':>16}{'bytes read':>16}{'bytes written':>16}{'peak memory':>16}")
        print("-- Each worker has a range of paths")
        load(
            place,
            [range(files * n // workers, files * (n + 1) // workers) for n in range(workers)],
            args.size,
        )
        measure("open and read one file", place.url, [read_one])
        for name, step in (("list all", list_all), ("scan all", scan_all)):
            if measure(name, place.url, [step]) != [files]:
                raise SystemExit("the store does not hold what was staged")
        measure("open and commit one file", place.url, [put_one])
        place.clear()
        print("-- The workers' paths are interleaved")
        load(place, [range(n, files, workers) for n in range(workers)], args.size)


if __name__ == "__main__":
    main()
