"""Spark, DuckDB and PyIceberg see what floeberg sees, whatever a store has been through."""

import random
from datetime import datetime

import pytest
from support.command import LocalStore, S3Store
from support.engines import DuckDB, PyIceberg, Spark, own_rows, spark_rows
from support.samples import noise

import floeberg

pytestmark = pytest.mark.engines

# Bounds hold 16 bytes, and these two are the first and the last path of a listing.
FIRST, LAST = "0" * 15 + "€ first", "z" * 14 + "€€€ last"
FILTERS = {
    "path >= 'b/' and path < 'b0'": lambda path, size: path.startswith("b/"),
    f"path in ('{FIRST}', 'b/3', 'large')": lambda path, size: path in (FIRST, "b/3", "large"),
    f"path = '{LAST}'": lambda path, size: path == LAST,
    "size > 10": lambda path, size: size > 10,
    "size = 0": lambda path, size: size == 0,
}


class History:
    """Changes a store, and asks the engines about it."""

    def __init__(self, store, spark):
        self.store, self.random = store, random.Random(8)
        self.spark = Spark(spark, store.url)
        floeberg.open(store.url, create=True).close()

    def items(self, paths):
        choose = self.random.choice
        return [
            (path, self.random.randbytes(choose([0, 10, 3000])), choose([None, {"é": 1}])) for path in paths
        ]

    def put(self, paths, branch=None):
        with floeberg.open(self.store.url, branch) as opened, opened.transaction() as tx:
            for item in self.items(paths):
                tx.put(*item)

    def start(self):
        """Four versions: two listings, with rows deleted and overwritten in both, twice over."""
        self.put([FIRST, LAST, *(f"{folder}/{n}" for folder in "ab" for n in range(20))])
        self.put(["b/3", "b/4", *(f"c/{n}" for n in range(20))])
        self.store("rm", "a/1", "b/4", "c/1")
        self.store("rm", "a/2", "c/2")

    def engines(self):
        found = [self.spark, PyIceberg(self.store.table())]
        return [*found, DuckDB(self.store.url)] if isinstance(self.store, LocalStore) else found

    def agree(self, ref=None, filters=False):
        """Compares the head, a version, a tag or a branch, and returns its rows."""
        with floeberg.open(self.store.url, ref) as opened:
            rows, snapshot = own_rows(opened), opened.info()["snapshot_id"]
        for engine in self.engines():
            # DuckDB knows no names outside a catalog.
            by_id = isinstance(ref, int) or (ref and isinstance(engine, DuckDB))
            at, name = snapshot if by_id else ref, type(engine).__name__
            assert engine.rows(at) == rows, name
            assert engine.count(at) == len(rows), name
            for where, holds in FILTERS.items() if filters else ():
                assert engine.rows(at, where) == [row for row in rows if holds(*row[:2])], (name, where)
        return rows


@pytest.fixture
def history(store, spark):
    return History(store, spark)


def assert_unique_ids(lineage):
    ids = {row_id for row_id, _ in lineage.values()}
    assert len(ids) == len(lineage) and None not in ids


def test_overwrites_and_repeated_deletes(history):
    assert history.agree() == []
    history.start()
    assert len(history.agree(filters=True)) == 57
    assert [len(history.agree(version)) for version in (1, 2, 3)] == [42, 62, 59]
    before, after = (
        history.spark.lineage(history.store.json("log")[-1]["snapshot_id"]),
        history.spark.lineage(),
    )
    assert_unique_ids(after)
    assert (after["a/0"], after["b/3"][1]) == (before["a/0"], 2)
    assert after["b/3"][0] not in {row_id for row_id, _ in before.values()}
    history.store("rm", "-r", "a", "b", "c", FIRST, LAST)
    assert history.agree() == []


def test_a_folder_is_found_whatever_its_name_and_the_default_file_system(spark, tmp_path):
    history = History(LocalStore(str(tmp_path / "p+q r% %41;é"), tmp_path), spark)
    history.start()
    assert len(history.agree()) == 57
    settings = spark._jvm.org.apache.hadoop.conf.Configuration()
    settings.set("fs.defaultFS", "absent:///")
    table = spark._jvm.org.apache.iceberg.hadoop.HadoopTables(settings).load(f"file://{history.store.url}")
    assert table.io().newInputFile(table.newScan().planFiles().iterator().next().file().location()).exists()


def test_large_files(history):
    history.start()
    with floeberg.open(history.store.url) as opened, opened.transaction() as tx:
        if isinstance(history.store, LocalStore):
            tx.put("large", noise(200 << 20))
        else:
            tx.put("large", b"".join(b"%d\n" % n * 1000 for n in range(14000)))
            tx.put("largest in one row", noise(64 << 20))
        tx.put("b/with blocks", noise(9 << 20))
    assert max(row[1] for row in history.agree()) > 64 << 20


def test_labels_moves_and_copies(history):
    history.start()
    before, packs = history.spark.lineage(), history.store.objects_like("packs/")
    with floeberg.open(history.store.url) as opened, opened.transaction() as tx:
        tx.annotate("a/0", {"new": 1})
        tx.move("b", "moved")
        tx.copy("c/3", "b/copy")
    assert len(history.agree(filters=True)) == 58
    after = history.spark.lineage()
    assert_unique_ids(after)
    assert (after["a/0"], after["moved/5"]) == ((before["a/0"][0], 5), (before["b/5"][0], 5))
    assert after["c/3"] == before["c/3"] and history.store.objects_like("packs/") == packs
    assert len(history.agree(4)) == 57


def test_compressed_pages_beside_raw_ones(history):
    with floeberg.open(history.store.url) as opened, opened.transaction() as tx:
        for n in range(300):
            tx.put(f"{n}.jpg", history.random.randbytes(40000))
            tx.put(f"{n}.json", b'{"n": %d}' % n * 500)
    with floeberg.open(history.store.url) as opened:
        assert opened.info()["stored_bytes"] < 300 * 41000
    assert len(history.agree()) == 600


def test_fragments(history):
    history.start()
    with floeberg.open(history.store.url) as opened:
        merged = [history.items(["b/3", "b/new", "d/1"]), history.items(["d/1", "d/2"])]
        carried = [(f"e/{n}", b"x") for n in range(30000)]
        opened.commit(map(opened.stage, [*merged, carried]))
    assert len(history.agree(filters=True)) == 30060
    assert_unique_ids(history.spark.lineage())


def test_compact_and_gc(history):
    history.start()
    rows, lineage = history.agree(), history.spark.lineage()
    assert history.store.json("compact")[0]["version"] == 5
    history.store("gc", "--older-than", "0s")
    assert [len(history.store.objects_like(folder)) for folder in ("data/", "packs/")] == [1, 1]
    assert history.agree(filters=True) == rows
    assert history.spark.lineage() == lineage
    history.put(["b/5", "new"])
    history.agree()
    assert_unique_ids(history.spark.lineage())


def test_purge(history):
    history.start()
    erased = (FIRST, "a/1", "b/3", "c/0")
    rows, lineage = {version: history.agree(version) for version in (1, 4)}, history.spark.lineage()
    history.store("purge", *erased, "--yes")
    for version, before in rows.items():
        assert history.agree(version, filters=version == 4) == [row for row in before if row[0] not in erased]
    assert history.spark.lineage() == {path: ids for path, ids in lineage.items() if path not in erased}
    history.put(["b/3", "new"])
    history.agree()
    assert_unique_ids(history.spark.lineage())


def test_tags_and_branches(history):
    history.start()
    store = history.store
    store("tag", "old", "2")
    store("branch", "side", "3")
    history.put(["a/5", "side"], "side")
    store("rm", "b/7", "--branch", "side")
    store("rm", "b/8")
    store("compact")
    store("gc", "--older-than", "0s")
    assert [len(history.agree(ref)) for ref in ("old", "side", None)] == [62, 59, 56]
    assert_unique_ids(history.spark.lineage("side"))


def test_time_travel_by_time(history, spark):
    history.start()
    [second] = [commit for commit in history.store.json("log") if commit["version"] == 2]
    rows, time = history.agree(second["version"]), datetime.fromisoformat(second["time"])
    with floeberg.open(history.store.url, time) as opened:
        assert own_rows(opened) == rows
    reader = spark.read.format("iceberg").option("timestampAsOf", time.isoformat())
    assert reader.load(history.store.url).count() == len(rows)
    found = history.store.table().snapshot_as_of_timestamp(round(time.timestamp() * 1000))
    assert found.snapshot_id == second["snapshot_id"]


def test_restore(history):
    history.start()
    rows, lineage = history.agree(3), history.spark.lineage(history.store.json("log")[1]["snapshot_id"])
    history.store("compact")
    history.store("restore", "3")
    assert history.agree(filters=True) == rows
    assert history.spark.lineage() == lineage
    history.store("restore", "1", "a/1", "b/4")
    history.store("rm", "c/5")
    history.store("gc", "--older-than", "0s")
    assert len(history.agree()) == len(rows) + 1
    assert_unique_ids(history.spark.lineage())


def test_relocate(history, spark):
    history.start()
    old, rows, lineage = history.store, history.agree(), history.spark.lineage()
    old("tag", "old", "3")
    is_local = isinstance(old, LocalStore)
    new = (
        LocalStore(str(old.scratch / "new"), old.scratch)
        if is_local
        else S3Store(old.place, old.scratch, "new")
    )
    for name in old.objects():
        new.write(name, old.read(name))
        old.remove(name)
    new("relocate")
    moved = History(new, spark)
    assert moved.agree(filters=True) == rows
    assert (len(moved.agree("old")), moved.spark.lineage()) == (59, lineage)


def test_spark_read_finds_a_folder_whatever_the_default_file_system(spark, tmp_path):
    import floeberg.spark

    history = History(LocalStore(str(tmp_path / "p+q r% %41;é"), tmp_path), spark)
    history.start()
    other = spark.newSession()  # since a session's catalog keeps the settings of its first use
    other.conf.set("fs.defaultFS", "absent:///")
    sessions = spark._jvm.SparkSession
    sessions.setActiveSession(other._jsparkSession)
    try:
        assert len(floeberg.spark.read(other, history.store.url).select("path").collect()) == 57
    finally:
        sessions.setActiveSession(spark._jsparkSession)


def test_spark_read_shuffles_no_bytes_and_reads_only_what_is_asked(spark, local):
    import floeberg.spark

    History(local, spark).start()
    with floeberg.open(local.url) as opened:
        with opened.transaction() as tx:
            tx.put("link", b"a/0", mode=0o120777)
            tx.put("large", bytes(65 << 20))
            tx.copy("a/0", "copy")
        rows = own_rows(opened)
    by_floeberg, by_join = (floeberg.spark.read(spark, local.url, content=way) for way in (True, "join"))
    found = spark_rows(by_floeberg)
    assert found == spark_rows(by_join)
    # Arrow follows a link, where the table has its text.
    assert [row for row in found if row[0] != "link"] == [row for row in rows if row[0] != "link"]
    assert by_floeberg.where("path = 'link'").first().content == b"a/0"
    assert (
        by_floeberg.columns
        == by_join.columns
        == [*floeberg.spark.read(spark, local.url, content=False).columns, "content"]
    )
    for frame in (by_floeberg, by_join.where("size < 10000")):
        assert "Exchange hashpartitioning" not in final_plan(frame)
    for name in local.objects_like("packs/"):
        local.remove(name)
    assert len(by_floeberg.select("path", "size").collect()) == len(rows)
    assert by_floeberg.where("size > 100000000").collect() == []


def final_plan(frame):
    frame.collect()
    return frame._jdf.queryExecution().executedPlan().toString().split("== Initial Plan ==")[0]


def test_spark_read_joins_if_the_executors_cannot_open_the_store(spark, remote):
    import floeberg.spark

    History(remote, spark).start()
    with pytest.warns(RuntimeWarning, match="scan all packs.*anonymous"):
        frame = floeberg.spark.read(spark, remote.url)
    with floeberg.open(remote.url) as opened:
        assert spark_rows(frame) == own_rows(opened)


def test_spark_read(local, spark):
    import floeberg.spark

    history = History(local, spark)
    url = history.store.url
    empty = floeberg.spark.read(spark, url)
    history.start()
    head = floeberg.spark.read(spark, url)
    history.store("tag", "old", "2")
    history.store("branch", "side", "1")
    history.store("rm", "-r", "a")
    assert floeberg.spark.read(spark, url, at="side").count() == 42
    assert (empty.count(), head.count(), empty.schema.simpleString()) == (0, 57, head.schema.simpleString())
    assert [floeberg.spark.read(spark, url, at=ref).count() for ref in (0, 1, "old", 5)] == [0, 42, 62, 39]
    [row] = head.where("path = 'a/0'").collect()
    assert row.content == floeberg.open(url, 4).read("a/0")
    with pytest.raises(FileNotFoundError):
        floeberg.spark.read(spark, url, at=99)


def test_typed_columns_on_every_branch(history):
    with floeberg.open(history.store.url) as opened:
        with opened.transaction() as tx:
            tx.column("embedding", "float[]")
            for n in range(400):  # several row groups, with the heavy column apart from the others
                tx.put(f"{n:03}", b"x", {"score": str(n / 4), "embedding": [n + 0.125] * 800})
        opened.branch("side")
        history.put(["unscored"], "side")
        opened.column("score", "double")
    for at in None, "side":
        frame = history.spark.frame(at)
        assert frame.where("score >= 0").count() == 400
        [row] = frame.where("score = 99.75").collect()
        assert (row.path, row.attributes, row.embedding[799]) == ("399", None, 399.125)
    for engine in history.engines():
        assert [row[0] for row in engine.rows(None, "score > 99.5")] == ["399"]
