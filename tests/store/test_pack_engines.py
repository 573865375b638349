"""Other Parquet readers agree with what went into a pack, and its bytes are as docs/packs.md gives them."""

import io
import json
import random
import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from support.programs import BUILD, lacking, run

KIB = 1 << 10
ID = 0xFEDCBA9876543210
FIELDS = [
    ("content", 7, pa.binary()),
    ("content_pack", 8, pa.int64()),
    ("content_item", 9, pa.int32()),
    ("content_offset", 10, pa.int64()),
]


def counted(data):
    n, head = len(data), b""
    while n >= 0x80:
        head, n = head + bytes([n & 0x7F | 0x80]), n >> 7
    return head + bytes([n]) + data


def noise(size):
    return random.Random(size).randbytes(size)


def text(size):
    return b"".join(b"line %d of %d\n" % (n, size) for n in range(size // 10 + 1))[:size]


def decoy(size):
    """Passes the trial, and so comes back to be stored raw after later items."""
    data = noise(size)
    return data[: size // 2 + 100] + data[size // 2 :][:16] + data[size // 2 + 116 :]


def mixed(count, most, kinds):
    r = random.Random(count)
    return [r.choice(kinds)(r.randrange(most)) for _ in range(count)]


# The files, the size of a stripe, and that of a piece if the file is divided.
PACKS = {
    "one": (lambda: [b"hello"], 0, 0),
    "all empty": (lambda: [b""] * 70, 0, 0),
    "many rows": (lambda: mixed(40_000, 60, [noise, text]), 0, 0),
    "stripes": (lambda: mixed(300, 9000, [noise, text]), 128 * KIB, 0),
    "out of order": (lambda: [decoy(20_000), noise(30_000), text(0), noise(17_000)], 0, 0),
    "own pages": (lambda: [b"1", noise(1100 * KIB), text(1100 * KIB), b"PAR1"], 0, 0),
    "divided": (lambda: [noise(35 * 32 * KIB + 5)], 32 * KIB, 32 * KIB),
    "divided and compressed": (lambda: [text(600 * KIB)], 256 * KIB, 32 * KIB),
}


@dataclass
class Pack:
    path: str
    data: bytes
    metrics: list
    files: list
    piece: int
    rows: list


@pytest.fixture(scope="module", params=PACKS)
def pack(request, tmp_path_factory):
    make, stripe, piece = PACKS[request.param]
    files, folder = make(), tmp_path_factory.mktemp("pack")
    result = run(
        BUILD / "tests/drive_pack", folder, str(stripe), str(piece), input=b"".join(map(counted, files))
    )
    if piece:
        rows = [(files[0][at : at + piece], ID - 2**64, 0, at) for at in range(0, len(files[0]), piece)]
    else:
        rows = [(content, ID - 2**64, item, 0) for item, content in enumerate(files)]
    path = folder / f"packs/{ID:016x}.parquet"
    return Pack(str(path), path.read_bytes(), json.loads(result.stdout), files, piece, rows)


def rows_of(table):
    table.validate(full=True)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def in_order(rows):
    return sorted(rows, key=lambda row: row[2:])


def test_pyarrow_reads_and_filters(pack):
    table = pq.read_table(pack.path, page_checksum_verification=True)
    assert [(f.name, int(f.metadata[b"PARQUET:field_id"]), f.type) for f in table.schema] == FIELDS
    assert in_order(rows_of(table)) == pack.rows
    for row in (pack.rows[0], pack.rows[len(pack.rows) // 2], pack.rows[-1]):
        wanted = [(name, "=", value) for (name, _, _), value in zip(FIELDS[1:], row[1:], strict=True)]
        assert rows_of(pq.read_table(pack.path, filters=wanted)) == [row]


def test_duckdb_reads_and_filters(pack):
    try:
        import duckdb
    except ImportError:
        lacking("duckdb")
    query = "SELECT * FROM read_parquet(?)"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        assert in_order(db.execute(query, [pack.path]).fetchall()) == pack.rows
        query += " WHERE content_pack = ? AND content_item = ? AND content_offset = ?"
        for row in (pack.rows[0], pack.rows[len(pack.rows) // 2], pack.rows[-1]):
            assert db.execute(query, [pack.path, *row[1:]]).fetchall() == [row]


def groups_of(pack):
    file = pq.ParquetFile(pack.path)
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        yield [group.column(i) for i in range(4)], rows_of(file.read_row_group(index))


def test_bounds_are_exact_in_the_footer_and_the_manifest(pack):
    groups = list(groups_of(pack))
    for columns, rows in groups:
        assert [column.has_offset_index for column in columns] == [not pack.piece] * 4
        assert columns[0].total_uncompressed_size > sum(4 + len(row[0]) for row in rows)
        for i in (1, 2, 3):
            values, statistics = [row[i] for row in rows], columns[i].statistics
            assert (statistics.min, statistics.max, statistics.null_count) == (min(values), max(values), 0)

    def bound(which, i):
        value = which(row[i] for row in pack.rows)
        return value.to_bytes(FIELDS[i][2].byte_width, "little", signed=True).hex() if i else ""

    sizes = [sum(columns[i].total_compressed_size for columns, _ in groups) for i in range(4)]
    assert pack.metrics == [
        ["file", len(pack.data), len(pack.rows)],
        *(["split", columns[0].data_page_offset, 0, "", ""] for columns, _ in groups),
        *(["column", sizes[i], FIELDS[i][1], bound(min, i), bound(max, i)] for i in range(4)),
        ["weight", sum(map(len, pack.files)), 0, "", ""],
    ]


def test_the_bytes_are_as_documented(pack):
    keys = pq.read_metadata(pack.path).metadata
    seal = re.fullmatch(rb"(?s).*\x0ffloeberg\.suffix\x18\x32(.{50}).*", pack.data[-256:])[1]
    assert keys == {b"floeberg.pack-version": b"2", b"floeberg.suffix": seal}
    start, length, checksum = (int(number, 16) for number in seal.split(b" "))
    assert start + length == len(pack.data)
    assert xxhash.xxh3_64_intdigest(pack.data[start:].replace(seal, seal[:34] + b"0" * 16)) == checksum

    table = io.BytesIO(pack.data[start:])

    def varint():
        byte = table.read(1)[0]
        return byte if byte < 0x80 else byte - 0x80 + (varint() << 7)

    def fixed():
        return int.from_bytes(table.read(8), "little")

    groups = list(groups_of(pack))
    in_raw_pieces = bool(pack.piece) and groups[0][0][0].compression == "UNCOMPRESSED"
    assert [varint(), fixed(), varint(), varint()] == [2, ID, sum(map(len, pack.files)), len(pack.files)]
    assert [varint(), varint(), varint()] == [pack.piece, 2 * in_raw_pieces, len(groups)]
    at = 4
    for columns, rows in groups:
        raw = columns[0].compression == "UNCOMPRESSED"
        assert varint() == (not raw)
        lengths = [sum(varint() for _ in range(varint())), varint(), varint(), varint()]
        for column, stored in zip(columns, lengths, strict=True):
            assert (column.data_page_offset, column.total_compressed_size) == (at, stored)
            at += stored
        for content in (row[0] for row in rows if raw and (pack.piece or len(row[0]) > 16 * KIB)):
            for block in range(0, len(content), 8 * KIB):
                wanted = xxhash.xxh3_64_intdigest(content[block : block + 8 * KIB]) ^ ID
                assert pack.data[at : at + 8] == wanted.to_bytes(8, "little")
                at += 8
    assert at == start
    for content in pack.files:
        assert (varint(), fixed()) == (len(content), xxhash.xxh3_64_intdigest(content))
        varint()
    for row in pack.rows if pack.piece and not in_raw_pieces else []:
        assert fixed() == xxhash.xxh3_64_intdigest(row[0])
