"""Tables of labels from Parquet and Arrow."""

import datetime as dt
import json
import warnings

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support.command import write_tree
from support.frames import every_type, labels_of

import floeberg


@pytest.fixture
def store(tmp_path):
    with floeberg.open(tmp_path / "store", create=True) as opened:
        with opened.transaction() as tx:
            for name in "abc":
                tx.put(name, b"", {"old": 1})
        yield opened


def annotate(store, table, **options):
    with store.transaction() as tx:
        tx.annotate_from(table, **options)


def types(store):
    return {column["name"]: column["type"] for column in store.column()}


def labels(store):
    return {name: dict(store.stat(name).attributes) for name in "abc"}


def plain(rows):
    return json.loads(json.dumps(rows, default=float))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_layout_of_arrow():
    table = every_type(120)
    text, grid = table["text"].chunk(0), table["grid"].chunk(0)
    others = {
        "large": text.cast(pa.large_string()),
        "view": text.cast(pa.string_view()),
        "category": text.dictionary_encode().cast(pa.dictionary(pa.uint8(), pa.string())),
        "runs": pc.run_end_encode(table["flag"].chunk(0)),
        "list_view": pa.array(grid.to_pylist(), pa.list_view(pa.large_list_view(pa.int64()))),
        "day64": table["day"].cast(pa.date64()),
        "price64": table["price"].cast(pa.decimal64(9, 2)),
    }
    for name, column in others.items():
        table = table.append_column(name, column)
    expected = plain(labels_of(table))
    table = table.append_column("path", pa.array(f"{n:03}" for n in range(120)))
    pieces = pa.concat_tables([table[:0], table[:37], table[37:]])
    assert list(floeberg.read_labels(pieces).values()) == expected


@pytest.mark.parametrize("form", ["arrow", "parquet"])
def test_types_carry_over(store, tmp_path, form):
    table = every_type(3).append_column("path", pa.array("abc"))
    table = table.append_column("id", pa.array([1, 2, 3], pa.uint64()))
    table = table.set_column(table.column_names.index("u64"), "u64", pa.array([1, 2**63, 3], pa.uint64()))
    pq.write_table(table, tmp_path / "t")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        annotate(store, table if form == "arrow" else tmp_path / "t")
    assert any(
        "row 2 of" in str(w.message) and "'u64' gets no typed column" in str(w.message) for w in caught
    )
    assert types(store) == {
        **dict.fromkeys(["i8", "i16", "i32", "i64", "u8", "u16", "u32", "id"], "long"),
        **dict.fromkeys(["at_ms", "at_us", "at_ns", "zoned"], "timestamp"),
        **{"flag": "boolean", "half": "float", "single": "float", "double": "double", "day": "date"},
        **{"text": "string", "uuid": "string", "vector": "float[]"},
    }
    for name in ["i64", "u32", "zoned", "day", "text"]:
        assert pa.table(store.to_arrow([name]))[name].to_pylist() == table[name].to_pylist()
    assert store.stat("b").attributes["u64"] == 2**63
    version = store.info()["version"]
    with pytest.warns(RuntimeWarning):
        annotate(store, table)
    assert store.info()["version"] == version


def test_pandas_and_duckdb(store, tmp_path):
    frame = pd.DataFrame(
        {"path": [*"cab"], "old": [None, 2.5, float("nan")], "kind": pd.Categorical(["x", None, "y"])}
    )
    annotate(store, frame.sort_values("path"))
    assert labels(store) == {"a": {"old": 2.5}, "b": {"old": 1, "kind": "y"}, "c": {"old": 1, "kind": "x"}}
    assert types(store) == {"old": "double", "kind": "string"}
    annotate(store, duckdb.sql("select 'a' as file_name, 0.50 as exact, [1, 2]::float[2] as vector"))
    assert labels(store)["a"] == {"old": 2.5, "exact": 0.5, "vector": [1, 2]}

    numbered = pd.DataFrame({"n": [5, 6]}, pd.RangeIndex(10, 14, 2, name="id"))
    numbered.to_parquet(tmp_path / "t")
    for table in (numbered, tmp_path / "t"):
        read = floeberg.read_labels(table, path_template="{id:03}.jpg")
        assert read == {"010.jpg": {"id": 10, "n": 5}, "012.jpg": {"id": 12, "n": 6}}
    for index in (pd.Index(["a"]), pd.Index(["a"], name="path")):
        assert floeberg.read_labels(pd.DataFrame({"n": [1]}, index)) == {"a": {"n": 1}}
    late = pd.DataFrame({"path": ["a"], "at": [pd.Timestamp("1970-01-01 08:59:59.999999999+09:00")]})
    with pytest.warns(RuntimeWarning, match="nanoseconds"):
        assert floeberg.read_labels(late) == {"a": {"at": "1969-12-31T23:59:59.999999Z"}}


@pytest.mark.parametrize("writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_saved_arrow_is_refused_by_name(tmp_path, writer):
    table = pa.table({"path": ["a"], "n": [1]})
    with writer(tmp_path / "t", table.schema) as out:
        out.write(table)
    with pytest.raises(ValueError, match=r"Arrow .* as Parquet"):
        floeberg.read_labels(tmp_path / "t")


def test_a_column_keeps_its_type(store):
    store.column("old", "double")
    for table in (pa.table({"path": ["a"], "old": [1]}), pa.table({"path": ["a"], "old": ["1.00"]})):
        annotate(store, table)
    assert (types(store), store.info()["version"]) == ({"old": "double"}, 2)


def test_polars(tmp_path):
    frame = pl.DataFrame(
        {
            "path": ["a path of over twelve bytes"],
            "kind": ["x"],
            "none": [None],
            "vector": [[1, 2]],
            "took": [dt.timedelta(seconds=1.5)],
        },
        schema_overrides={"kind": pl.Categorical, "vector": pl.Array(pl.Float32, 2)},
    )
    expected = {"kind": "x", "vector": [1, 2]}
    assert floeberg.read_labels(frame) == {frame["path"][0]: expected | {"took": 1.5}}
    frame.drop("took").write_parquet(tmp_path / "t")
    assert floeberg.read_labels(tmp_path / "t") == {frame["path"][0]: expected}


def test_add_gather_parts_and_listings(store, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    for n in (1, 0):
        pq.write_table(pa.table({"path": ["new", "a"], "n": [n, None]}), tmp_path / f"parts/{n}.parquet")
    with store.transaction() as tx:
        tx.add(write_tree(tmp_path / "in", {"new": b""}), attributes=tmp_path / "parts", gather=True)
    assert (types(store), dict(store.stat("new").attributes)) == ({"n": "long[]"}, {"n": [0, 1]})
    assert floeberg.read_labels(store.to_arrow()) == {
        **{name: {"old": 1} for name in "abc"},
        "new": {"n": [0, 1]},
    }


def failing_stream():
    yield pa.record_batch({"path": ["a"]})
    raise OSError("the source broke")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pa.table({"path": ["a", "b"], "old": [2.0, 2.5]}), "row 2 of the table: .*'old'.*long"),
        (pa.table({"path": ["a", None], "n": [1, 2]}), "row 2 of the table has values, but no path"),
        (pa.table({"path": ["a", "a"], "n": [1, 2]}), "row 2 of the table repeats 'a' from row 1"),
        (pa.table({"path": ["../a"]}), "row 1 of the table names no file"),
        (pa.table({"name": ["a"]}), "^the table has no column named path"),
        (pa.table({"path": [["a"]]}), "has no paths in the column 'path'"),
        (pa.table([["a"], [1], [2]], ["path", "n", "n"]), "two columns named 'n'"),
        (pa.table({"path": ["a"], "d": pa.array([2**30], pa.date32())}), "outside the years .* column 'd'"),
        (pa.table({"path": ["a"], "s": pa.array([b"\xff"]).view(pa.string())}), "not valid UTF-8"),
        (pa.table({"path": ["a"], "l": [[0] * 600_000]}), "row 1 .* past the limit"),
        (pa.table({"path": ["a"], "m": pa.array([[(1, 1), (1, 2)]], pa.map_("int8", "int8"))}), "duplicate"),
        (pa.chunked_array([["a"]]), "is a single column"),
    ],
)
def test_a_refusal_changes_nothing(store, table, message):
    store.column("old", "long")
    with store.transaction() as tx, pytest.raises(ValueError, match=message):
        tx.annotate_from(table)
    assert (types(store), labels(store)["a"]) == ({"old": "long"}, {"old": 1})


def test_other_failures(store):
    with store.transaction() as tx:
        with pytest.raises(FileNotFoundError, match="row 2 of the table names 'gone'"):
            tx.annotate_from(pa.table({"path": ["a", "gone"], "day": [dt.date.today()] * 2}))
        with pytest.raises(OSError, match="the source broke"):
            tx.annotate_from(
                pa.RecordBatchReader.from_batches(pa.schema({"path": "string"}), failing_stream())
            )
        with pytest.raises(TypeError, match="Arrow"):
            tx.annotate_from({"path": ["a"]})
    assert types(store) == {}


@pytest.mark.parametrize(
    ("stored", "given", "kept"),
    [
        ("01234", pa.array([7]), None),
        (0.123456789, pa.array([0.5], pa.float32()), None),
        ([0.123456789], pa.array([[0.5]], pa.list_(pa.float32())), None),
        ("1234", pa.array([7]), 1234),
        ("0.80", pa.array([0.5], pa.float32()), 0.8),
        (2**53 + 1, pa.array([7]), 2**53 + 1),
    ],
)
@pytest.mark.parametrize("branch", ["main", "other"])
def test_a_new_column_changes_no_value_of_another_file(store, stored, given, kept, branch):
    store.branch("other")
    with floeberg.open(store.url, at=branch) as holder, holder.transaction() as tx:
        tx.annotate("b", {"key": stored})
    store.refresh()
    table = pa.table({"path": ["a"], "key": given})
    if kept is None:
        with pytest.raises(ValueError, match=r"'key' of 'b'.* without a loss"):
            annotate(store, table)
    else:
        annotate(store, table)
    with floeberg.open(store.url, at=branch) as holder:
        assert holder.stat("b").attributes["key"] == (stored if kept is None else kept)
