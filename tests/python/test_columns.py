"""Typed columns, as Python, Arrow and other engines see them, and through maintenance."""

import json
import pickle
import random
import struct
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable

import floeberg

NOON = datetime(2025, 1, 31, 12, 0, 0, 5, UTC)
VALUES = {
    "string": ('é"\n', pa.string()),
    "long": (-(2**62), pa.int64()),
    "double": (0.1, pa.float64()),
    "float": (-0.25, pa.float32()),
    "boolean": (True, pa.bool_()),
    "date": (date(1969, 7, 20), pa.date32()),
    "timestamp": (NOON, pa.timestamp("us", "UTC")),
}


def table_of(store):
    return StaticTable.from_metadata(store.info()["metadata_location"])


def rows_of(table, *names):
    return table.sort_by("path").select(names).to_pylist()


@pytest.fixture
def store(tmp_path):
    with floeberg.open(tmp_path / "store", create=True) as opened:
        yield opened


def test_arrow_parquet_and_iceberg_agree_on_every_type(store, tmp_path):
    full = {f"one {kind}": value for kind, (value, _) in VALUES.items()}
    full |= {f"many.{kind}": [value, None, value] for kind, (value, _) in VALUES.items()}
    empty = {key: [] if key.startswith("many") else None for key in full}
    expected = [full, dict.fromkeys(full), empty, full]
    with store.transaction() as tx:
        for kind in VALUES:
            tx.column(f"one {kind}", kind)
        for kind in VALUES:
            tx.column(f"many.{kind}", f"{kind}[]")
        for number, labels in enumerate(expected):
            tx.put(str(number), b"", {"Size": number, **labels})
    assert store.column()[-1] == {"name": "many.timestamp", "type": "timestamp[]"}
    assert store.stat("0").attributes["one timestamp"] == "2025-01-31T12:00:00.000005Z"

    own = pa.table(store.to_arrow())
    own.validate(full=True)
    types = [kind for _, kind in VALUES.values()]
    assert own.schema.types[6:] == [*types, *map(pa.list_, types)]
    [listing] = (tmp_path / "store/data").glob("*.parquet")
    for table in own, pq.read_table(listing), table_of(store).scan().to_arrow():
        assert rows_of(table, *full) == expected
        assert rows_of(table, "attributes")[3] == {"attributes": '{"Size":3}'}
    assert json.loads(pa.table(store.to_arrow(["attributes"]))[0][0].as_py()) == store.stat("0").attributes
    with pytest.raises(ValueError, match=r"no column 'one lung'.*'one long'"):
        store.to_arrow(["one lung"])


@pytest.mark.parametrize(("kind", "code", "width"), [("float", "f", 4), ("double", "d", 8)])
def test_lists_of_numbers_reach_arrow_bit_for_bit(store, kind, code, width):
    drawn = struct.iter_unpack(code, random.Random(2).randbytes(2000 * width))
    longest = [0.0] * 260_000  # nearly 1 MiB of JSON, and more on its way to Arrow
    lists = [[-0.0, *(number for (number,) in drawn if number == number)], longest]
    with store.transaction() as tx:
        tx.column("v", f"{kind}[]")
        for number, values in enumerate(lists):
            tx.put(str(number), b"", {"v": values, "other": 1})
    for names in ["v"], ["v", "attributes"]:
        assert repr(pa.table(store.to_arrow(names))["v"].to_pylist()) == repr(lists)
    # What Arrow has left in the store's cache is not what other readers get.
    assert [entry.attributes for entry in store.list()][1] == {"other": 1, "v": longest}


def test_where_finds_a_value_as_it_was_given(store):
    given = {"score": "0.50", "n": "007", "good": "True", "seen": "2025-01-31T13:00:00+01:00"}
    with store.transaction() as tx:
        tx.put("a", b"a", given)
        tx.put("b", b"b", {"score": "5", "n": "70", "good": "False", "seen": "2025-01-31T13:00:00Z"})
        for key, kind in zip(given, ["double", "long", "boolean", "timestamp"], strict=True):
            tx.column(key, kind)
    assert [len(store.view(where={key: value})) for key, value in given.items()] == [1] * 4
    assert [entry.path for entry, _ in store.view(where={"score": 5}).scan()] == ["b"]
    store.purge(where={"n": "007"})
    assert [entry.path for entry in store.list()] == ["b"]


def test_a_table_that_stored_values_do_not_fit_says_what_to_do(store):
    with store.transaction() as tx:
        tx.put("a", b"", {"label": "cat"})
        tx.put("b", b"")
    with pytest.raises(ValueError, match=r"first give.*cat.*type long"), store.transaction() as tx:
        tx.annotate_from(pa.table({"path": ["b"], "label": [1]}))


def test_workers_can_ask_for_columns(store):
    store.column("kept", "string")
    with store.transaction() as tx:
        for key in "kept", "new", "Size":
            tx.column(key, "long", if_absent=True)
        tx.put("a", b"", {"kept": 1, "new": "2", "Size": "3"})
        fragment = tx.stage()
    store.commit([fragment])
    assert store.column() == [{"name": "kept", "type": "string"}, {"name": "new", "type": "long"}]
    assert store.stat("a").attributes == {"kept": "1", "new": 2, "Size": "3"}


def test_engines_prune_by_a_column_that_was_made_later(store):
    store.column("other", "long")
    for score in (None, "-1.5", "0", "2.5"):
        with store.transaction() as tx:
            tx.put(f"at {score}", b"", {} if score is None else {"score": score})
    assert store.column("score", "double")["replaced"] == 3
    with store.transaction() as tx:
        tx.put("high", b"", {"score": 9})
    assert len(table_of(store).scan("score > 3").plan_files()) == 2  # and the one that lacks the column
    assert rows_of(table_of(store).scan("score < 0").to_arrow(), "path") == [{"path": "at -1.5"}]
    with floeberg.open(store.info()["metadata_location"].split("/metadata")[0], 5) as before:
        assert [column["name"] for column in before.column()] == ["other"]
    store.column("score", delete=True)
    store.column("score", "float")
    assert [field.field_id for field in table_of(store).schema().fields[-2:]] == [11, 13]
    assert sorted(table_of(store).scan("score >= 0").to_arrow()["score"].to_pylist()) == [0, 2.5, 9]


def test_an_embedding_is_fetched_only_when_it_is_used(s3):
    chance = random.Random(1)
    vectors = [
        struct.unpack("256f", struct.pack("256f", *(chance.gauss(0, 1) for _ in range(256))))
        for _ in range(1500)
    ]
    size = 4 * 256 * len(vectors)
    with floeberg.open(s3.url, create=True) as store:
        with store.transaction() as tx:
            tx.column("embedding", "float[]")
            tx.column("score", "long")
            for n, vector in enumerate(vectors):
                tx.put(f"{n:04}", b"x", {"label": "cat", "score": n, "embedding": vector if n else None})
        assert tx.result["bytes_written"] < 1.1 * size

    with floeberg.open(s3.url, cache_dir="off") as store:
        entries = [entry for entry, _ in store.view(where={"label": "cat"}).scan()]
        assert [entry.attributes["score"] for entry in entries] == [*range(1500)]
        labels = store.stat("0007").attributes
        assert labels and labels["label"] == "cat" and labels.get("absent") is None and "score" in labels
        assert pa.table(store.to_arrow(["path", "score"])).num_rows == 1500
        assert store.io_stats()["bytes_read"] < size / 4

        assert struct.pack("256f", *labels["embedding"]) == struct.pack("256f", *vectors[7])
        assert entries[0].attributes == {"label": "cat", "score": 0}
        for plain in (
            dict,
            lambda a: json.loads(json.dumps(a)),
            lambda a: pickle.loads(pickle.dumps(a)),
            lambda a: {**a},
        ):
            assert plain(store.stat("0007").attributes) == labels
        assert pickle.loads(pickle.dumps(entries[7])).attributes == labels
        assert pa.table(store.to_arrow(["embedding"]))[0].to_pylist()[1:] == [*map(list, vectors[1:])]


@pytest.fixture
def labelled(store):
    with store.transaction() as tx:
        tx.column("owner", "string")
        tx.column("box", "long[]")
        for name in "ann", "bob", "zzz-secret":
            tx.put(name[0], name[0].encode(), {"owner": name, "box": [*range(100)]})
    return store


def test_a_followed_link_keeps_its_own_heavy_column(labelled):
    with labelled.transaction() as tx:
        tx.put("link", b"a", {"box": [7] * 99}, mode=0o120777)
    assert [entry.attributes for entry, _ in labelled.scan() if entry.path == "link"] == [{"box": [7] * 99}]


def test_purge_leaves_no_value_in_a_column_or_a_bound(labelled, tmp_path):
    labelled.purge(where={"owner": "zzz-secret"})
    assert not [path for path in (tmp_path / "store").rglob("*.*") if b"zzz-secret" in path.read_bytes()]
    assert rows_of(table_of(labelled).scan().to_arrow(), "owner") == [{"owner": "ann"}, {"owner": "bob"}]
    assert not table_of(labelled).scan("owner > 'c'").plan_files()


def test_another_store_brings_its_columns_and_a_second_import_changes_nothing(labelled, tmp_path):
    (tmp_path / "more.csv").write_text('path,box\na,"[1, 2.0]"\n')
    with floeberg.open(tmp_path / "copy", create=True) as copy:
        for _ in range(2):
            with copy.transaction() as tx:
                tx.add(tmp_path / "store", attributes=tmp_path / "more.csv")
        assert (copy.version, copy.column()) == (1, labelled.column())
        assert copy.stat("a").attributes == {"owner": "ann", "box": [1, 2]}


@pytest.mark.parametrize("lost", ["*.json", "*"])
def test_repair_brings_back_the_columns_of_lost_metadata(labelled, tmp_path, lost):
    columns = labelled.column()
    for path in (tmp_path / "store/metadata").glob(lost):
        path.unlink()
    floeberg.repair(tmp_path / "store")
    with floeberg.open(tmp_path / "store") as store:
        assert store.column() == columns
        assert rows_of(table_of(store).scan().to_arrow(), "owner")[0] == {"owner": "ann"}
        store.verify()


def test_repair_mends_a_flipped_bit_in_a_typed_column(labelled, tmp_path):
    [listing] = (tmp_path / "store/data").glob("*.parquet")
    data = bytearray(listing.read_bytes())
    data[pq.read_metadata(listing).row_group(0).column(9).data_page_offset + 40] ^= 4
    listing.write_bytes(data)
    with floeberg.open(tmp_path / "store") as store, pytest.raises(floeberg.CorruptError):
        store.verify()
    floeberg.repair(tmp_path / "store")
    with floeberg.open(tmp_path / "store") as store:
        assert rows_of(table_of(store).scan().to_arrow(), "box")[0] == {"box": [*range(100)]}
