"""Deletion vectors beside CRoaring and iceberg-go, and reftables beside LMDB."""

from collections.abc import Callable, Iterator
from pathlib import Path

from .network import Network
from .programs import program_rows
from .results import Ceiling, Goal, Row, Speed
from .setting import BUILD, Size

PLAIN = "pread, zlib, CRoaring"
BATCH: list[Goal] = [Speed("iceberg-go", 5), Speed(PLAIN), Ceiling("requests", 1)]
VECTORS: dict[str, list[Goal]] = {
    "Add one position, ascending": [Speed("CRoaring", 2), Speed("iceberg-go")],
    "Add every 3rd position": [Speed("CRoaring")],
    "Add every 100th position": [Speed("CRoaring")],
    "Add one position, path of 92 bytes": [Speed("CRoaring")],
    "Read 2 vectors": BATCH,
    "Read 16 vectors": BATCH,
    "Read 64 vectors": BATCH,
    "Read a vector of a million positions": [Speed("iceberg-go"), Speed(PLAIN)],
}
REFTABLE: dict[str, list[Goal]] = {
    f"Reftable: {work}": [Speed("LMDB")]
    for work in (
        "write a record",
        "iterate a record",
        "seek, 1 table",
        "seek, 8 merged",
        "find, unaligned, a tenth the size",
    )
}


def title(size: Size) -> str:
    return f"The libraries, with {size.refs:,} refs"


def rows(size: Size, scratch: Path, network: Network, wanted: Callable[[str], bool]) -> Iterator[Row]:
    if any(map(wanted, VECTORS)):
        yield from program_rows([(BUILD / "bench/bench_dv",), ("iceberg_go",)], 3 * size.rounds, VECTORS)
    if any(map(wanted, REFTABLE)):
        yield from program_rows([(BUILD / "bench/bench_reftable", size.refs)], size.rounds, REFTABLE)
