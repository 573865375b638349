"""Many small files on S3, beside Lance, s5cmd and boto3."""

import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import md5
from pathlib import Path
from typing import Any

import floeberg

from . import bare, lance_peer
from .dataset import Dataset, read_file, write_files
from .network import BUCKET, CAPPED_MB_PER_SECOND, Network, Route, boto3_client, through
from .race import Contender, Trial, apart, expect, race
from .results import LIMIT, OURS, Goal, Row, Speed
from .setting import FLOEBERG, KIB, Size, clear, command

STORE, LANCE, OBJECTS = (f"s3://{BUCKET}/{name}" for name in ("store", "lance", "objects"))
FILE_BYTES = 16 * KIB
SINGLE_READS = 10
BOTO3_THREADS = 64
LANCE_WIDE_BLOCK = 512 * KIB
# Without its index Lance scans the names, which takes fewer round trips when it has nothing cached.
NO_INDEX = {"use_scalar_index": False, "late_materialization": True}


def s5cmd(*words: str, feed: str = "") -> bytes:
    return command("s5cmd", "--endpoint-url", os.environ["AWS_ENDPOINT_URL"], *words, feed=feed.encode())


def get_object(client: Any, name: str) -> bytes:
    content: bytes = client.get_object(Bucket=BUCKET, Key=f"objects/{name}")["Body"].read()
    return content


class Work:
    """The same files as a store, as a Lance dataset and as an object each, and the contenders on them."""

    def __init__(self, network: Network, scratch: Path, count: int) -> None:
        self.network, self.output, self.cache = network, scratch / "output", scratch / "empty-cache"
        self.data = Dataset(scratch / "source", count, FILE_BYTES)
        self.batch = count // 10
        command(FLOEBERG, "add", STORE, self.data.folder)
        apart(lambda: lance_peer.write_indexed(LANCE, self.data.walk()))
        s5cmd("cp", f"{self.data.folder}/", f"{OBJECTS}/")

    def upload(self, send: Callable[[str], object], check: Callable[[str], None]) -> Trial:
        turns = itertools.count()

        def run() -> str:
            prefix = f"upload/{os.getpid()}-{next(turns)}"
            send(f"s3://{BUCKET}/{prefix}")
            return prefix

        return Trial(run, check, self.data.warm)

    def check_packed(self, scan: Callable[[str], Iterator[tuple[str, bytes]]], prefix: str) -> None:
        place = self.network.place(prefix)
        with self.network.directly():
            self.data.check(scan(place.url))
        place.clear()

    def check_objects(self, prefix: str) -> None:
        """By the server's MD5 of each. Fetching and deleting them would take longer than the race."""
        lister = self.network.server.client().get_paginator("list_objects_v2")
        pages = lister.paginate(Bucket=BUCKET, Prefix=f"{prefix}/")
        found = {item["Key"]: item["ETag"] for page in pages for item in page.get("Contents", [])}
        wanted = {f"{prefix}/{name}": f'"{md5(content).hexdigest()}"' for name, content in self.data.read()}
        expect(found == wanted, "the objects are not the files")

    def uploads(self) -> dict[str, Contender]:
        return {
            OURS: lambda: self.upload(
                lambda url: command(FLOEBERG, "add", url, self.data.folder),
                partial(
                    self.check_packed, lambda url: ((e.path, data) for e, data in floeberg.open(url).scan())
                ),
            ),
            "Lance": lambda: self.upload(
                lambda url: lance_peer.write(url, self.data.walk()),
                partial(self.check_packed, lambda url: lance_peer.scan(lance_peer.open_dataset(url))),
            ),
            "s5cmd": lambda: self.upload(
                lambda url: s5cmd("cp", f"{self.data.folder}/", f"{url}/"), self.check_objects
            ),
        }

    def limit(self, operation: str, files: int) -> dict[str, Contender]:
        return {LIMIT: partial(bare.transfer, self.network, operation, files * FILE_BYTES)}

    def downloads(self) -> dict[str, Contender]:
        def trial(run: Callable[[], object]) -> Contender:
            return lambda: Trial(
                run, lambda _: self.data.check(self.data.walk(self.output)), partial(clear, self.output)
            )

        return {
            OURS: trial(lambda: command(FLOEBERG, "get", STORE, self.output)),
            "Lance": trial(lambda: write_files(self.output, lance_peer.scan(lance_peer.open_dataset(LANCE)))),
            "s5cmd": trial(lambda: s5cmd("cp", f"{OBJECTS}/*", f"{self.output}/")),
        }

    def scan_store(self, shuffle: bool = False) -> Trial:
        store = floeberg.open(STORE)
        return Trial(
            lambda: list(store.scan(shuffle=shuffle)),
            lambda items: self.data.check((entry.path, content) for entry, content in items),
        )

    def scan_lance(self) -> Trial:
        dataset = lance_peer.open_dataset(LANCE)
        return Trial(lambda: list(lance_peer.scan(dataset)), self.data.check)

    def by_name(self, count: int, read: Callable[[list[str]], list[bytes]], steps: int = 1) -> Trial:
        """Each round reads other files."""
        turns = itertools.count()

        def run() -> tuple[list[str], list[bytes]]:
            names = self.data.sample(count, next(turns))
            return names, read(names)

        return Trial(run, lambda result: self.data.check_contents(*result), steps=steps)

    def batches(self, count: int) -> dict[str, Contender]:
        def lance(block_size: int | None) -> Trial:
            dataset = lance_peer.open_dataset(LANCE, block_size=block_size)
            return self.by_name(count, partial(lance_peer.read_many, dataset))

        def boto3() -> Trial:
            client, pool = boto3_client(BOTO3_THREADS), ThreadPoolExecutor(BOTO3_THREADS)
            return self.by_name(count, lambda names: list(pool.map(partial(get_object, client), names)))

        def copies() -> Trial:
            names = self.data.sample(count)
            script = "".join(f"cp {OBJECTS}/{name} {self.output}/{name}\n" for name in names)
            return Trial(
                lambda: s5cmd("run", feed=script),
                lambda _: self.data.check(((n, read_file(f"{self.output}/{n}")) for n in names), names),
                partial(clear, self.output),
            )

        return {
            OURS: lambda: self.by_name(count, floeberg.open(STORE).read_many),
            "Lance, B-tree": partial(lance, None),
            "Lance, B-tree, 512 KiB blocks": partial(lance, LANCE_WIDE_BLOCK),
            "s5cmd": copies,
            f"boto3, {BOTO3_THREADS} threads": boto3,
        }

    def one_by_one(self, read: Callable[[str], bytes]) -> Trial:
        return self.by_name(SINGLE_READS, lambda names: list(map(read, names)), SINGLE_READS)

    def single_reads(self) -> dict[str, Contender]:
        return {
            OURS: lambda: self.one_by_one(floeberg.open(STORE).read),
            "Lance, B-tree": lambda: self.one_by_one(
                partial(lance_peer.read, lance_peer.open_dataset(LANCE))
            ),
            "boto3": lambda: self.one_by_one(partial(get_object, boto3_client())),
        }

    def cold_reads(self) -> dict[str, Contender]:
        caches = (self.cache / str(number) for number in itertools.count())

        def lance(**options: bool) -> Trial:
            return self.one_by_one(
                lambda name: lance_peer.read(lance_peer.open_dataset(LANCE), name, **options)
            )

        return {
            OURS: lambda: self.one_by_one(
                lambda name: floeberg.open(STORE, cache_dir=next(caches)).read(name)
            ),
            "Lance, B-tree": lance,
            "Lance, no index": partial(lance, **NO_INDEX),
            "boto3": lambda: self.one_by_one(partial(get_object, boto3_client())),
        }

    @staticmethod
    def listers() -> dict[str, Callable[[], list[str]]]:
        return {
            OURS: lambda: [entry.path for entry in floeberg.open(STORE).list()],
            "Lance": lambda: lance_peer.open_dataset(LANCE).to_table(columns=["path"])["path"].to_pylist(),
            "s5cmd": lambda: [line.split()[-1] for line in s5cmd("ls", f"{OBJECTS}/*").decode().splitlines()],
        }

    def listings(self) -> dict[str, Contender]:
        def check(names: list[str]) -> None:
            expect(sorted(names) == self.data.names, "the listing is wrong")

        return {name: partial(Trial, lister, check) for name, lister in self.listers().items()}

    def deletes(self) -> dict[str, Contender]:
        def trial(name: str, delete: Callable[[list[str]], object]) -> Trial:
            turns, left = itertools.count(), set(self.data.names)

            def run() -> list[str]:
                delete(names := self.data.sample(self.batch, next(turns)))
                return names

            def check(names: list[str]) -> None:
                left.difference_update(names)
                expect(set(self.listers()[name]()) == left, "the wrong files are left")

            return Trial(run, check)

        def from_store(names: list[str]) -> None:
            with floeberg.open(STORE).transaction() as tx:
                tx.delete(names)

        ways: dict[str, Callable[[list[str]], object]] = {
            OURS: from_store,
            "Lance": lambda names: lance_peer.open_dataset(LANCE).delete(lance_peer.among(names)),
            "s5cmd": lambda names: s5cmd("rm", *(f"{OBJECTS}/{name}" for name in names)),
        }
        return {name: partial(trial, name, way) for name, way in ways.items()}


def title(size: Size) -> str:
    return f"S3: {size.s3_files:,} files of 16 KiB"


def rows(size: Size, scratch: Path, network: Network, wanted: Callable[[str], bool]) -> Iterator[Row]:
    work = Work(network, scratch, size.s3_files)

    def row(route: Route, name: str, contenders: dict[str, Contender], *goals: Goal) -> Iterator[Row]:
        if wanted(name):
            with through(route.endpoint):
                yield Row(name, race(contenders, size.rounds, route.traffic), list(goals))

    delayed = partial(row, network.delayed)
    uploads = work.uploads() | work.limit("put_object", size.s3_files)
    singles = work.single_reads() | work.limit("get_object", 1)
    scans: dict[str, Contender] = {OURS: work.scan_store, "Lance": work.scan_lance}
    epochs: dict[str, Contender] = {OURS: partial(work.scan_store, True), "its own scan": work.scan_store}
    batch, sparse = f"{work.batch:,} files by name", work.batches(max(size.s3_files // 1000, 1))
    yield from delayed("Upload a folder", uploads, Speed("Lance", 2), Speed("s5cmd", 20), Speed(LIMIT))
    yield from delayed("Download to files", work.downloads(), Speed("Lance", 2), Speed("s5cmd", 15))
    yield from delayed(
        "Scan to memory", scans | work.limit("get_object", size.s3_files), Speed("Lance", 2.5), Speed(LIMIT)
    )
    yield from delayed("Shuffled epoch", epochs, Speed("its own scan", 0.7))
    yield from delayed(batch, work.batches(work.batch), Speed("Lance", 2), Speed("s5cmd"), Speed("boto3"))
    yield from delayed("0.1% of the files by name", sparse, Speed("Lance"), Speed("s5cmd"), Speed("boto3"))
    yield from delayed(
        "One file by name, store open", singles, Speed("boto3", 1), Speed("Lance", 2), Speed(LIMIT)
    )
    yield from delayed(
        "Open and read one, empty hot tier", work.cold_reads(), Speed("Lance", 1.3), Speed("boto3")
    )
    yield from delayed("Open and list all, warm hot tier", work.listings(), Speed("Lance", 3), Speed("s5cmd"))
    # An object for each file is far below the cap, so s5cmd and boto3 are left out.
    for name, contenders in [
        ("Upload a folder", work.uploads()),
        ("Download to files", work.downloads()),
        ("Scan to memory", scans),
        (batch, work.batches(work.batch)),
    ]:
        packed = {who: contender for who, contender in contenders.items() if who.startswith((OURS, "Lance"))}
        yield from row(
            network.capped, f"{name}, {CAPPED_MB_PER_SECOND} MB/s a connection", packed, Speed("Lance")
        )
    yield from delayed(
        f"Open and delete {work.batch:,}, warm hot tier", work.deletes(), Speed("Lance", 2), Speed("s5cmd")
    )
