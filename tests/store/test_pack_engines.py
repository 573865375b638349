"""Other Parquet readers agree with what went into a pack."""

import json
import random
import re
import struct
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from support.programs import BUILD, lacking, run

MIB = 1 << 20
FIELDS = [
    ("content", 7, pa.binary(), True),
    ("path", 1, pa.string(), False),
    ("size", 2, pa.int64(), False),
    ("modified", 3, pa.timestamp("us", "UTC"), False),
    ("checksum", 4, pa.string(), False),
    ("mode", 5, pa.int32(), True),
    ("attributes", 6, pa.string(), True),
    ("_row_id", 2147483540, pa.int64(), True),
    ("_last_updated_sequence_number", 2147483539, pa.int64(), True),
]


@dataclass
class File:
    path: str
    content: bytes = b""
    attributes: str = ""
    modified: int = 1_700_000_000_000_001
    mode: int = 0o100644
    row_id: int = -1
    sequence: int = -1

    def encode(self):
        texts = counted(self.path.encode()) + counted(self.attributes.encode()) + counted(self.content)
        return texts + struct.pack("<4q", self.modified, self.mode, self.row_id, self.sequence)

    def row(self, flags):
        checksum = "XXH3:" + xxhash.xxh3_64_hexdigest(self.content)
        content = None if "large" in flags else self.content
        row = (
            content,
            self.path,
            len(self.content),
            self.modified,
            checksum,
            self.mode,
            self.attributes or None,
        )
        lineage = tuple(None if n < 0 else n for n in (self.row_id, self.sequence))
        return row + lineage if "lineage" in flags else row


def counted(data):
    n, head = len(data), b""
    while n >= 0x80:
        head, n = head + bytes([n & 0x7F | 0x80]), n >> 7
    return head + bytes([n]) + data


def random_files(count, most):
    r = random.Random(count)
    return [
        File(
            f"d{r.randrange(9)}/é{r.randrange(count)}.bin",
            r.randbytes(r.randrange(most)),
            r.choice(["", "", json.dumps({"n": i})]),
            r.randrange(-(2**50), 2**52),
            r.choice([0o100644, 0o100755, 0o120777]),
            r.choice([-1, i]),
            r.choice([-1, 0, 7]),
        )
        for i in range(count)
    ]


# The files, the size of a page, and the writer's flags.
PACKS = {
    "one": (lambda: [File("a", b"hello")], 0, []),
    "some empty": (lambda: [File(f"f{i}", b"x" * n) for i, n in enumerate([3, 0, 0, 5])], 0, []),
    "all empty": (lambda: [File(f"f{i}") for i in range(70)], 0, []),
    "tiny pages": (lambda: random_files(300, 200), 128, []),
    "many rows": (lambda: random_files(40_000, 40), 0, ["lineage"]),
    "inherited lineage": (lambda: [File("a"), File("b")], 0, ["lineage"]),
    "long attributes": (
        lambda: [File(f"f{i}", b"", json.dumps({"a": "x" * (MIB - 9)})) for i in range(3)],
        0,
        [],
    ),
    "chunked": (
        lambda: [File("a", b"1"), File("b", random.Random(1).randbytes(8 * MIB + 1)), File("c")],
        0,
        [],
    ),
    "large": (lambda: [File("big", random.Random(2).randbytes(9 * MIB))], 0, ["large"]),
    "large with lineage": (lambda: [File("big", b"PAR1" * 9, row_id=5, sequence=2)], 0, ["large", "lineage"]),
    "large but empty": (lambda: [File("big")], 0, ["large"]),
    "years 1 and 9999": (
        lambda: [File("a", modified=-62135596800 * 10**6), File("b", modified=253402300800 * 10**6 - 1)],
        0,
        [],
    ),
    "character across byte 16": (lambda: [File("a" * 15 + "€1"), File("z" * 14 + "€2")], 0, []),
    "character across byte 64": (lambda: [File("a" * 63 + "€1"), File("z" * 62 + "€2")], 0, []),
    "below the surrogates": (lambda: [File("\ud7ff" * 30)], 0, []),
    "last code point": (lambda: [File("\U0010ffff" * 20), File("a" + "\U0010ffff" * 20)], 0, []),
}


@dataclass
class Pack:
    path: str
    data: bytes
    summary: dict
    files: list
    rows: list


@pytest.fixture(scope="module", params=PACKS)
def pack(request, tmp_path_factory):
    make, page_bytes, flags = PACKS[request.param]
    files, folder = make(), tmp_path_factory.mktemp("pack")
    listing = b"".join(f.encode() for f in files)
    result = run(BUILD / "tests/drive_pack", folder, str(page_bytes), *flags, input=listing)
    path = folder / "data/0000000000000001.parquet"
    return Pack(str(path), path.read_bytes(), json.loads(result.stdout), files, [f.row(flags) for f in files])


def rows_of(table):
    table.validate(full=True)
    table = table.set_column(3, "modified", table["modified"].cast(pa.int64()))
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def test_pyarrow_reads_the_schema_and_the_rows(pack):
    table = pq.read_table(pack.path)
    schema = [(f.name, int(f.metadata[b"PARQUET:field_id"]), f.type, f.nullable) for f in table.schema]
    assert schema == FIELDS[: len(pack.rows[0])]
    assert rows_of(table) == pack.rows


def test_pyarrow_filters_lose_no_row(pack):
    for path in (min(f.path for f in pack.files), max(f.path for f in pack.files), "absent"):
        found = rows_of(pq.read_table(pack.path, filters=[("path", "=", path)]))
        assert found == [row for row in pack.rows if row[1] == path]
    for name, at in (("size", 2), ("mode", 5), ("checksum", 4)):
        most = max(row[at] for row in pack.rows)
        found = rows_of(pq.read_table(pack.path, filters=[(name, ">=", most)]))
        assert found == [row for row in pack.rows if row[at] == most]


def test_duckdb_reads_and_filters(pack):
    try:
        import duckdb
    except ImportError:
        lacking("duckdb")
    query = "SELECT * REPLACE (epoch_us(modified) AS modified) FROM read_parquet(?)"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        assert db.execute(query, [pack.path]).fetchall() == pack.rows
        for path in (min(f.path for f in pack.files), max(f.path for f in pack.files)):
            found = db.execute(query + " WHERE path = ?", [pack.path, path]).fetchall()
            assert found == [row for row in pack.rows if row[1] == path]
        for name, at in (("content", 0), ("attributes", 6)):
            found = db.execute(query + f" WHERE {name} IS NULL", [pack.path]).fetchall()
            assert found == [row for row in pack.rows if row[at] is None]


def test_statistics_are_right_in_the_footer_and_the_summary(pack):
    metadata = pq.read_metadata(pack.path)
    group = metadata.row_group(0)
    assert metadata.num_row_groups == 1
    assert (pack.summary["rows"], pack.summary["size"]) == (len(pack.rows), len(pack.data))
    assert pack.summary["split"] == group.column(0).data_page_offset
    for i, (name, field_id, kind, _) in enumerate(FIELDS[:7]):
        column, summary = group.column(i), pack.summary["fields"][field_id - 1]
        values = [row[i] for row in pack.rows]
        lower, upper = bytes.fromhex(summary["lower"]), bytes.fromhex(summary["upper"])
        assert column.has_offset_index
        assert summary["size"] == column.total_compressed_size
        assert summary["nulls"] == column.statistics.null_count == values.count(None)
        if name == "path":
            assert (column.statistics.min, column.statistics.max) == (lower.decode(), upper.decode())
            assert lower.decode() <= min(values) <= max(values) <= upper.decode()
        elif name in ("size", "modified", "mode"):
            assert (column.statistics.min_raw, column.statistics.max_raw) == (min(values), max(values))
            assert [lower, upper] == [
                f(values).to_bytes(kind.byte_width, "little", signed=True) for f in (min, max)
            ]
        else:
            assert not column.statistics.has_min_max and not lower and not upper


def test_the_keys_are_as_documented(pack):
    keys = pq.read_metadata(pack.path).metadata
    assert keys[b"floeberg.pack-version"] == b"1"
    long = [f.content for f in pack.files if len(f.content) > 8 * MIB]
    chunks = [xxhash.xxh3_64_hexdigest(c[at : at + MIB]) for c in long for at in range(0, len(c), MIB)]
    assert keys.get(b"floeberg.chunks", b"").decode() == "".join(chunks)

    seal = re.fullmatch(rb"(?s).*\x0ffloeberg\.suffix\x18\x32(.{50}).*", pack.data[-256:])[1]
    assert seal == keys[b"floeberg.suffix"]
    start, length, checksum = (int(number, 16) for number in seal.split(b" "))
    assert start + length == len(pack.data)
    assert xxhash.xxh3_64_intdigest(pack.data[start:].replace(seal, seal[:34] + b"0" * 16)) == checksum
    if pack.rows[0][0] is None:
        assert pack.data[4:start] == pack.files[0].content
