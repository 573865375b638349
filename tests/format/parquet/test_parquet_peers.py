"""The reader of other programs' Parquet gives what PyArrow and DuckDB wrote, and refuses damage."""

import random
import struct

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.frames import every_type, labels_of, loads
from support.programs import BUILD, run

TABLE = every_type(300)
SMALL_PAGES = {"data_page_size": 200, "write_batch_size": 13, "row_group_size": 170}


def read(*paths):
    """For each file its rows, or else the message."""
    files = [[]]
    for line in run(BUILD / "tests/drive_parquet", *paths).stdout.decode().split("\n")[:-2]:
        if not line:
            files.append([])
        elif line.startswith("error: "):
            files[-1] = line
        else:
            files[-1].append(loads(line))
    return files


def encoded(**by_type):
    """Has each leaf of those physical types written in that encoding."""
    sink = pa.BufferOutputStream()
    pq.write_table(TABLE, sink)
    leaves = pq.ParquetFile(sink.getvalue()).schema
    chosen = {leaf.path: by_type[leaf.physical_type] for leaf in leaves if leaf.physical_type in by_type}
    return {"use_dictionary": False, "column_encoding": chosen}


def test_what_pyarrow_writes(tmp_path):
    delta, split, strings = "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT", "DELTA_BYTE_ARRAY"
    ways = [
        *({"compression": codec} for codec in ("none", "snappy", "gzip", "zstd", "lz4")),
        {"use_dictionary": False, "write_page_checksum": True},
        {"dictionary_pagesize_limit": 64, "store_decimal_as_integer": True},
        {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
        encoded(INT32=delta, INT64=delta, BYTE_ARRAY=strings, FIXED_LEN_BYTE_ARRAY=strings, BOOLEAN="RLE"),
        encoded(
            INT32=split,
            INT64=split,
            FLOAT=split,
            DOUBLE=split,
            FIXED_LEN_BYTE_ARRAY=split,
            BYTE_ARRAY="DELTA_LENGTH_BYTE_ARRAY",
        ),
    ]
    ways = [
        way | pages | {"data_page_version": v}
        for way in ways
        for v, pages in [("1.0", SMALL_PAGES), ("2.0", SMALL_PAGES), ("2.0", {})]
    ]
    for n, way in enumerate(ways):
        pq.write_table(TABLE, tmp_path / str(n), **way)
    expected = labels_of(TABLE)
    for way, rows in zip(ways, read(*(tmp_path / str(n) for n in range(len(ways)))), strict=True):
        assert rows == expected, way


@pytest.mark.parametrize("options", ["compression snappy", "compression lz4_raw, parquet_version v2"])
def test_what_duckdb_writes(tmp_path, options):
    source = pa.concat_tables([TABLE.drop_columns(["half", "huge", "zoned"])] * 2)
    with duckdb.connect() as db:
        db.register("source", source)
        query = "select *, row_number() over () as n, n / 7 as r, md5(n::text) as unique_text from source"
        db.execute(f"copy ({query}) to '{tmp_path}/t' (format parquet, {options})")
        db.execute(
            f"copy (select interval '14 months 2 days 1.5 seconds' as i) to '{tmp_path}/i' (format parquet)"
        )
    rows, [interval] = read(tmp_path / "t", tmp_path / "i")
    assert rows == labels_of(pq.read_table(tmp_path / "t"))
    assert interval == {"i": {"months": 14, "days": 2, "seconds": 1.5}}


def test_no_rows_and_long_headers(tmp_path):
    long = pa.table({"text": ["x" * 4000, "y" * 4000], **{f"c{n}": [n, None] for n in range(1500)}})
    pq.write_table(TABLE[:0], tmp_path / "empty")
    pq.write_table(long, tmp_path / "long")
    assert read(tmp_path / "empty", tmp_path / "long") == [[], labels_of(long)]


def test_a_row_group_too_long_for_one_read(tmp_path):
    rng = random.Random(2)
    table = pa.table(
        {"__index_level_0__": [rng.randbytes(1 << 20) for _ in range(3)] + [b""] * 4997, "n": range(5000)}
    )
    table = table.add_column(0, "first", pa.array(f"{n}" * 9 for n in range(5000)))
    pq.write_table(table, tmp_path / "t", data_page_size=1000, use_dictionary=False)
    assert read(tmp_path / "t") == [labels_of(table.select(["first", "n"]))]


def with_schema(content, elements):
    """Replaces the schema of a file that has one list of int32.

    An element is a name and a repetition, and for a group its number of children and any converted type.
    """

    def element(name, repetition, children=0, converted=None):
        fields = b"\x35" if children else b"\x15\x02\x25"
        fields += bytes([2 * repetition, 0x18, len(name)]) + name.encode()
        fields += bytes([0x15, 2 * children]) if children else b""
        return fields + (b"" if converted is None else bytes([0x15, 2 * converted])) + b"\0"

    start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
    rows = content.index(b"\x00\x16\x06\x19\x1c", start) + 1
    elements = [("root", 0, 1), *elements]
    footer = content[start : start + 3] + bytes([len(elements) << 4 | 12])
    footer += b"".join(element(*each) for each in elements) + content[rows:-8]
    return content[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1"


def test_the_lists_of_old_writers(tmp_path):
    field = pa.field("a", pa.list_(pa.field("element", pa.int32(), False)), False)
    pq.write_table(pa.table([[[1, 2], [], [3]]], pa.schema([field])), tmp_path / "t", store_schema=False)
    plain, wrapped = [[1, 2], [], [3]], [[{"x": 1}, {"x": 2}], [], [{"x": 3}]]
    cases = [
        ([("a", 2)], plain),
        ([("a", 2, 1), ("x", 0)], wrapped),
        ([("a", 0, 1, 3), ("x", 2)], plain),
        ([("a", 0, 1, 3), ("bag", 2, 1), ("x", 0)], plain),
        ([("a", 0, 1, 3), ("array", 2, 1), ("x", 0)], wrapped),
        ([("a", 0, 1, 3), ("a_tuple", 2, 1), ("x", 0)], wrapped),
    ]
    for n, (elements, _) in enumerate(cases):
        (tmp_path / str(n)).write_bytes(with_schema((tmp_path / "t").read_bytes(), elements))
    assert read(*(tmp_path / str(n) for n in range(len(cases)))) == [
        [{"a": a} for a in rows] for _, rows in cases
    ]


def test_what_is_refused(tmp_path):
    table = pa.table({"text": ["some text"] * 3})
    pq.write_table(table, tmp_path / "brotli", compression="brotli")
    pq.write_table(table, tmp_path / "t", compression="none", write_page_checksum=True)
    whole = (tmp_path / "t").read_bytes()
    cases = {
        "compressed with Brotli": (tmp_path / "brotli").read_bytes(),
        "the column 'text' has a page that does not match its checksum at byte 4 of": whole.replace(
            b"some", b"same", 1
        ),
        "the Parquet trailer is missing": whole[:-1],
        "encrypted": whole[:-1] + b"E",
        "the footer's length is too great": whole[:-8] + b"\xff\xff\xff\x7fPAR1",
    }
    for n, content in enumerate(cases.values()):
        (tmp_path / str(n)).write_bytes(content)
    for message, result in zip(cases, read(*(tmp_path / str(n) for n in range(len(cases)))), strict=True):
        assert message in result


def test_any_byte_may_be_wrong(tmp_path):
    rng = random.Random(3)
    table = TABLE.select(["flag", "i64", "price", "text", "points", "counts"])[:12]
    for n in range(600):
        if n % 100 == 0:
            way = {"use_dictionary": n % 200 == 0, "data_page_version": f"{1 + n // 300}.0"}
            pq.write_table(
                table, tmp_path / "t", compression="none", store_schema=False, write_statistics=False, **way
            )
        content = bytearray((tmp_path / "t").read_bytes())
        content[rng.randrange(len(content))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
        (tmp_path / str(n)).write_bytes(content)
    results = read(*(tmp_path / str(n) for n in range(600)))
    assert all(
        str(tmp_path) in result if isinstance(result, str) else len(result) == 12 for result in results
    )
    assert sum(isinstance(result, str) for result in results) > 100
