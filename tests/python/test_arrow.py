"""`to_arrow`, as PyArrow and DuckDB consume it."""

import gc
import json

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support.samples import FILES, damage, fill, noise

import floeberg

LISTING = ["path", "size", "modified", "checksum", "mode", "attributes"]


def table_of(stream):
    table = pa.table(stream)
    table.validate(full=True)
    return table


def test_the_listing_is_that_of_list(url):
    store = floeberg.open(url, create=True)
    assert table_of(store.to_arrow()).shape == (0, len(LISTING))
    files = {f"{n * 7919 % 70001}/é": b"x" * (n % 3) for n in range(70001)}
    fill(store, files, lambda path: {"name": path} if int(path[:-2]) % 3 else None)
    with store.transaction() as tx:
        tx.delete("5/é")
        tx.put("6/é", b"new", mode=0o120777)
    table = table_of(store.to_arrow())
    assert (table.column_names, table.num_rows, len(table.to_batches())) == (LISTING, 70000, 2)
    assert table["path"].to_pylist() == sorted(files.keys() - {"5/é"})
    for row in table.to_pylist()[::101] + table.filter(pc.field("path") == "6/é").to_pylist():
        entry = store.stat(row["path"])
        assert json.loads(row.pop("attributes") or "{}") == entry.attributes
        assert row == {name: getattr(entry, name) for name in row}
    assert table["attributes"].null_count == sum(not int(path[:-2]) % 3 for path in files)


def test_content_of_any_size_comes_in_bounded_batches(url):
    files = {f"f{n:02}": noise(1 << 20, n) for n in range(20)} | {
        "large": noise(1 << 20) * 64 + b"!",
        "z": b"",
    }
    store = fill(floeberg.open(url, create=True), files)
    before = store.io_stats()["bytes_read"]
    table_of(store.to_arrow())
    stream = store.to_arrow(["content", "path"])
    assert store.io_stats()["bytes_read"] - before < 1 << 20
    table = table_of(stream)
    assert table.schema.types == [pa.large_binary(), pa.string()]
    assert dict(zip(table["path"].to_pylist(), table["content"].to_pylist(), strict=True)) == files
    assert max(batch.num_rows for batch in table.to_batches()) <= 17


def test_orders_shards_and_views(tmp_path):
    store = fill(floeberg.open(tmp_path / "store", create=True), dict.fromkeys(["c", "a/2", "b", "a/1"], b""))

    def paths(files, *columns, **options):
        return table_of(files.to_arrow(["path", *columns], **options))["path"].to_pylist()

    assert paths(store) == paths(store, "content", order="path") == ["a/1", "a/2", "b", "c"]
    assert paths(store, "content") == paths(store, order="stored") == ["c", "a/2", "b", "a/1"]
    assert [paths(store, shard=(rank, 2)) for rank in range(2)] == [["a/1", "a/2"], ["b", "c"]]
    assert paths(store.view("a")) == ["a/1", "a/2"]


def test_duckdb_queries_one_version_again_and_again(store):
    files = store.to_arrow(["path", "content"])
    fill(store, {"later": b"x"})
    for _ in range(2):
        assert dict(duckdb.sql("select * from files").fetchall()) == FILES
    assert table_of(files).num_rows == len(FILES)


def test_a_reader_keeps_its_store_until_that_is_closed(store):
    reader = pa.RecordBatchReader.from_stream(floeberg.open(store.url).to_arrow(["path"]))
    gc.collect()
    paths = reader.read_all()["path"]
    del reader
    assert paths.to_pylist() == sorted(FILES)

    stream = store.to_arrow()
    reader = pa.RecordBatchReader.from_stream(stream)
    store.close()
    for use in (reader.read_all, lambda: pa.table(stream)):
        with pytest.raises(ValueError, match="the store is closed"):
            use()


def test_damage_is_an_error_for_good(store):
    damage(store.url, FILES["cats/0.jpg"])
    reader = pa.RecordBatchReader.from_stream(store.to_arrow(["content"]))
    for _ in range(2):
        with pytest.raises(OSError, match=r"cats/0\.jpg"):
            reader.read_next_batch()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"columns": ["Path"]}, ValueError, "no column .Path.: there are path, size"),
        ({"columns": ["size", "size"]}, ValueError, "named twice"),
        ({"columns": []}, ValueError, "empty"),
        ({"columns": "path"}, TypeError, "a list of names"),
        ({"columns": [1]}, TypeError, "not int"),
        ({"order": "size"}, ValueError, "'path' or 'stored'"),
        ({"shard": (2, 2)}, ValueError, "rank < world"),
    ],
)
def test_wrong_arguments_are_refused_at_once(store, options, error, message):
    with pytest.raises(error, match=message):
        store.to_arrow(**options)
