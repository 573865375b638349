"""One large file on S3, read in three ways, beside the settings of s3fs and Lance."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import floeberg

from . import bare, lance_peer
from .network import BUCKET, CAPPED_MB_PER_SECOND, Network, through
from .race import Contender, Trial, apart, expect, race
from .results import ANY_PEER, LIMIT, OURS, Ceiling, Goal, Row, Speed
from .setting import KIB, MIB, Size

STORE, LANCE = f"s3://{BUCKET}/blob-store", f"s3://{BUCKET}/blob-lance"
NAME = "clip.mp4"

Opener = Callable[[], Any]


def _floeberg() -> Opener:
    return partial(floeberg.open(STORE).open, NAME)


def _s3fs(block_size: int) -> Opener:
    import s3fs

    system = s3fs.S3FileSystem()
    system.ls(f"{BUCKET}/blob")  # so that opening asks for no size
    buffering = {"block_size": block_size} if block_size else {"cache_type": "none"}
    return partial(system.open, f"{BUCKET}/blob/{NAME}", **buffering)


def _lance(buffer_size: int) -> Opener:
    dataset = lance_peer.open_dataset(LANCE)
    return lambda: dataset.take_blobs("content", indices=[0], buffer_size=buffer_size)[0]


SETTINGS: dict[str, Callable[[], Opener]] = {
    OURS: _floeberg,
    "s3fs, 50 MiB blocks": partial(_s3fs, 50 * MIB),
    "s3fs, 5 MiB blocks": partial(_s3fs, 5 * MIB),
    "s3fs, unbuffered": partial(_s3fs, 0),
    "Lance, 16 MiB buffer": partial(_lance, 16 * MIB),
    "Lance, 512 KiB buffer": partial(_lance, 512 * KIB),
    "Lance, unbuffered": partial(_lance, 0),
}


def _trial(setting: Callable[[], Opener], content: bytes, offsets: list[int], length: int) -> Trial:
    open_file = setting()

    def run() -> list[bytes]:
        pieces, position = [], 0
        with open_file() as file:
            for offset in offsets:
                if offset != position:
                    file.seek(offset)
                pieces.append(file.read(length))
                position = offset + length
        return pieces

    def check(pieces: list[bytes]) -> None:
        expect(pieces == [content[at : at + length] for at in offsets], "a read gave the wrong bytes")

    return Trial(run, check)


def title(size: Size) -> str:
    return f"S3: one file of {size.blob_bytes // MIB} MiB"


def rows(size: Size, scratch: Path, network: Network, wanted: Callable[[str], bool]) -> Iterator[Row]:
    source = random.Random(3)
    content = b"".join(source.randbytes(MIB) for _ in range(size.blob_bytes // MIB))
    with floeberg.open(STORE, create=True) as store, store.transaction() as tx:
        tx.put(NAME, content)
    apart(lambda: lance_peer.write_blob(LANCE, content))
    network.place("blob").put(NAME, content)

    stretch = size.blob_bytes // 4
    in_order, through_it = list(range(0, stretch, 8 * KIB)), f"8 KiB reads through {stretch // MIB} MiB"
    scattered = [source.randrange(size.blob_bytes - 4 * KIB) for _ in range(size.scattered_reads)]
    # The last column names the settings that would take minutes, and are left out.
    table: list[tuple[str, list[int], int, list[Goal], tuple[str, ...]]] = [
        (through_it, in_order, 8 * KIB, [Speed(ANY_PEER, 1.5)], ("unbuffered",)),
        ("Open, read 64 bytes", [0], 64, [Speed(ANY_PEER, 2)], ()),
        (
            f"{len(scattered)} scattered 4 KiB reads",
            scattered,
            4 * KIB,
            [Speed(ANY_PEER, 1), Ceiling("bytes", 4 * MIB)],
            ("50 MiB blocks", "16 MiB buffer"),
        ),
        (
            f"{through_it}, {CAPPED_MB_PER_SECOND} MB/s a connection",
            in_order,
            8 * KIB,
            [Speed(ANY_PEER)],
            ("unbuffered",),
        ),
    ]
    for name, offsets, length, goals, hopeless in table:
        route = network.capped if name.endswith("a connection") else network.delayed
        contenders: dict[str, Contender] = {
            who: partial(_trial, setting, content, offsets, length)
            for who, setting in SETTINGS.items()
            if not who.endswith(hopeless)
        }
        if offsets is not scattered:
            contenders[LIMIT] = partial(bare.transfer, network, "get_object", len(offsets) * length)
            goals.append(Speed(LIMIT))
        if wanted(name):
            with through(route.endpoint):
                yield Row(name, race(contenders, size.rounds, route.traffic), goals)
