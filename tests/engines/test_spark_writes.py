"""What floeberg makes of a store that Spark has changed."""

import shutil

import pytest
from support.command import LocalStore
from support.engines import DuckDB, PyIceberg, Spark, own_rows

import floeberg

pytestmark = pytest.mark.engines


def assert_holds(store, spark, files):
    assert store.files() == files
    store("verify")
    with floeberg.open(store.url) as opened:
        rows = own_rows(opened)
    for engine in (Spark(spark, store.url), DuckDB(store.url), PyIceberg(store.table())):
        assert engine.rows(None) == rows, type(engine).__name__


def test_floeberg_goes_on_after_a_delete(local, spark):
    packs = [
        {f"{folder}/{n}": bytes(n) for n in sizes}
        for folder, sizes in [("a", range(40)), ("b", range(0, 40, 3)), ("c", [50, 60])]
    ]
    files = {path: data for pack in packs for path, data in pack.items()}
    for pack in packs:
        local.add(pack)
    local("rm", "a/3", "a/35")
    del files["a/3"], files["a/35"]
    opened_before = floeberg.open(local.url)

    spark.sql(f"DELETE FROM {local.table_name} WHERE size > 30")
    files = {path: data for path, data in files.items() if len(data) <= 30}
    assert local.json("log")[0]["operation"] == "delete"
    assert_holds(local, spark, files)

    with opened_before.transaction() as tx:
        tx.put("a/4", b"replaced")
        tx.put("a/39", b"back")
        tx.delete("b/3")
    files |= {"a/4": b"replaced", "a/39": b"back"}
    del files["b/3"]
    assert_holds(local, spark, files)

    spark.sql(f"DELETE FROM {local.table_name} WHERE path LIKE 'b/1%'")
    files = {path: data for path, data in files.items() if not path.startswith("b/1")}
    local("compact")
    local("gc", "--older-than", "0s")
    assert_holds(local, spark, files)


INSERT = "INSERT INTO {} VALUES ('new', 1, now(), 'XXH3:0000000000000000', 33188, null, 1, 0)"


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        (INSERT, "another engine"),
        ("UPDATE {} SET mode = 0 WHERE path = 'a'", "another engine"),
        ("ALTER TABLE {} ADD COLUMN label string", "column"),
    ],
)
def test_other_changes_are_refused_until_a_restore(local, spark, statement, reason):
    files = {"a": b"one", "b": b"two"}
    local.add(files)
    spark.sql(statement.format(local.table_name))
    for command in (["ls"], ["cat", "b"], ["rm", "b"], ["gc"]):
        assert reason in local.fails(*command)
    local("restore", "1")
    assert_holds(local, spark, files)
    spark.catalog.refreshTable(local.table_name)
    spark.sql(f"DELETE FROM {local.table_name} WHERE path = 'a'")
    local.add({"c": b"three"})
    assert_holds(local, spark, {"b": b"two", "c": b"three"})


def test_refs_and_deletes_of_spark_survive_a_move(local, spark, tmp_path):
    files = {"a": b"1", "b": b"2", "c": b"3"}
    local.add(files)
    local("tag", "ours")
    spark.sql(f"DELETE FROM {local.table_name} WHERE path = 'a'")
    spark.sql(f"ALTER TABLE {local.table_name} CREATE TAG theirs")
    local("restore", "ours")
    moved = LocalStore(shutil.move(local.url, f"{local.url}_moved"), tmp_path / "moved")
    moved("relocate")
    assert moved.json("reindex")[0]["versions_rebuilt"] == 2
    assert_holds(moved, spark, files)
    for tag, paths in [("ours", ["a", "b", "c"]), ("theirs", ["b", "c"])]:
        rows = spark.sql(f"SELECT path FROM {local.table_name}_moved VERSION AS OF '{tag}'").collect()
        assert sorted(row.path for row in rows) == moved.paths("--at", tag) == paths


def test_purge_replaces_what_spark_wrote(local, spark):
    files = {"a": b"1", "b": b"22", "c": b"333", "d": b"4444"}
    local.add(files | {"zq7x": b"secret"})
    local.add({"zq7y": b"also secret"})
    spark.sql(f"DELETE FROM {local.table_name} WHERE path IN ('b', 'zq7y')")
    spark.sql(f"DELETE FROM {local.table_name} WHERE path = 'zq7x'")
    del files["b"]
    assert local.objects_like("metadata/", "-m0.avro")
    local("purge", "a", "zq7x", "zq7y", "--yes")
    del files["a"]
    assert not local.objects_like("metadata/", "-m0.avro")
    assert not [
        name for name in local.objects() if b"zq7" in local.read(name) or b"secret" in local.read(name)
    ]
    assert_holds(local, spark, files)


def test_purge_cannot_vouch_for_a_copy_that_spark_made(local, spark):
    local.add({"a": b"one", "b": b"two"})
    spark.sql(f"UPDATE {local.table_name} SET mode = 0 WHERE path = 'a'")
    local("restore", "1")
    assert "purge cannot search" in local.fails("purge", "a", "--yes")
    local("gc", "--older-than", "0s")
    assert "floeberg did not write" in local.fails("purge", "a", "--yes")
    [copy] = local.objects_like("data/00000-", ".parquet")
    local.remove(copy)
    local("purge", "a", "--yes")
    assert_holds(local, spark, {"b": b"two"})
