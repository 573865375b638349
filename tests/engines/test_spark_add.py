"""`floeberg.spark.add`, on a cluster of two executor processes."""

import io
import tarfile
from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest
from support.command import LocalStore, describe_tree, write_tree
from support.proxy import error, first
from support.s3 import REGION

import floeberg

pytestmark = pytest.mark.engines


@pytest.fixture
def add(spark, request):
    """Also returns, for the last stage of the job, how many tasks were completed and how many failed."""
    from floeberg.spark import add

    def run(store, source, **options):
        context = spark.sparkContext
        context.setJobGroup(request.node.nodeid, "add")
        result = add(spark, store.url, source, **options)
        context._jsc.sc().listenerBus().waitUntilEmpty()
        tracker = context.statusTracker()
        job = tracker.getJobInfo(max(tracker.getJobIdsForGroup(request.node.nodeid)))
        stage = tracker.getStageInfo(max(job.stageIds))
        return result, (stage.numCompletedTasks, stage.numFailedTasks)

    return run


def keys(server, endpoint=None):
    return {
        "endpoint": endpoint or server.endpoint,
        "region": REGION,
        "access_key_id": server.access_key,
        "secret_access_key": server.secret_key,
    }


def fail_one_task(proxy):
    """It is refused its index shard, so it has done all its other work."""
    proxy.rule = first(error(403, "AccessDenied"), when=lambda r: r.method == "PUT" and "/_index/" in r.path)


def tar_of(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return out.getvalue()


def listing_ranges(store):
    """The least and the greatest path of each listing, in order."""
    listings = [io.BytesIO(store.read(name)) for name in store.objects_like("data/", ".parquet")]
    paths = [pq.read_table(listing, columns=["path"])["path"].to_pylist() for listing in listings]
    return sorted((min(each), max(each)) for each in paths)


def assert_disjoint(ranges, count):
    edges = [edge for pair in ranges for edge in pair]
    assert (len(ranges), edges) == (count, sorted(edges))


def test_a_folder_goes_in_as_the_command_would_add_it(add, local, tmp_path, monkeypatch):
    files = {f"{n % 7}/é {n}.txt": b"%d" % n for n in range(300)} | {"top": b"", "0/skip.tmp": b"x"}
    source = write_tree(tmp_path / "in", files)
    (source / "link").symlink_to("top")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.csv").write_text("photo,label\n0/é 0.txt,first\ntop,last\nelsewhere,none\n")
    options = {"prefix": "raw", "exclude": "*.tmp", "attributes": "labels.csv", "message": "from Spark"}
    options["table_options"] = {"path_column": "photo"}
    result, tasks = add(local, "in", tasks=4, **options)
    assert (result["version"], result["added"], tasks) == (1, 302, (4, 0))
    assert_disjoint(listing_ranges(local), 4)
    (source / "0/skip.tmp").unlink()
    local("get", tmp_path / "out")
    assert describe_tree(tmp_path / "out" / "raw") == describe_tree(source)
    labels = {entry["path"]: entry["attributes"] for entry in local.json("ls", "-r") if entry["attributes"]}
    assert labels == {"raw/0/é 0.txt": {"label": "first"}, "raw/top": {"label": "last"}}
    assert local.json("log")[0]["message"] == "from Spark"

    (source / "top").write_bytes(b"changed")
    again, _ = add(local, source, prefix="raw")
    assert (again["version"], again["replaced"], again["skipped"]) == (2, 1, 301)
    assert not add(local, source, prefix="raw")[0]["committed"]
    local("verify")


def test_archives_on_s3_with_a_task_that_fails_once(add, remote, s3, proxy):
    shards = [{f"{shard}/{n}": b"%d" % n for n in range(50)} for shard in range(4)]
    for number, files in enumerate(shards):
        s3.put(f"source/{number}.tgz", tar_of(files))
    fail_one_task(proxy)
    result, tasks = add(
        remote, f"{s3.url}/source", unpack=True, storage_options=keys(s3.server, proxy.endpoint)
    )
    assert (result["version"], tasks) == (1, (2, 1))
    assert remote.files() == {path: data for files in shards for path, data in files.items()}
    assert remote.table().scan().count() == 200
    remote("verify")


def test_a_dataframe(add, local, spark):
    from floeberg.spark import read

    time = datetime(2024, 10, 27, 0, 30, 0, 5, UTC)
    rows = [
        (f"{n * 7 % 100}é", bytes(n), time, 0o100600, '{"kept":1}' if n else None, n or None)
        for n in range(100)
    ]
    frame = spark.createDataFrame(
        rows, "path string, content binary, modified timestamp, mode int, attributes string, n int"
    )
    result, _ = add(local, frame, attributes=["n"], prefix="in/", tasks=3)
    assert result["added"] == 100
    assert_disjoint(listing_ranges(local), 3)
    found = {
        entry.path: (data, entry.modified, entry.mode, entry.attributes)
        for entry, data in floeberg.open(local.url).scan()
    }
    assert found == {
        f"in/{path}": (data, time, mode, {"kept": 1, "n": n} if n else {})
        for path, data, _, mode, _, n in rows
    }

    copy = LocalStore(str(local.scratch / "copy"), local.scratch)
    add(copy, read(spark, local.url))
    assert copy.json("ls", "-r") == local.json("ls", "-r")
    assert copy.json("column") == local.json("column") == [{"name": "n", "type": "long"}]


def test_the_columns_of_a_dataframe_keep_their_types_and_values(add, local, spark):
    from floeberg.spark import read

    frame = spark.range(1).selectExpr(
        "'a' as path",
        "binary('x') as content",
        "'{\"id\": 12345678901234567890.5}' as attributes",
        "float(0.1) as `a.score`",
        "array(double(0.5), null, double('inf')) as vector",
        "timestamp'2025-01-31 12:00:00.000005Z' as seen",
        "date'2025-01-31' as day",
        "7 as kept",
        "1 as Size",
        "named_struct('price', 1.10) as other",
        "'left out' as note",
    )
    floeberg.open(local.url, create=True).column("kept", "string")
    add(local, frame, attributes=frame.columns[3:-1], tasks=1)
    types = [column["type"] for column in local.json("column")]
    assert types == ["string", "float", "double[]", "timestamp", "date"]
    labels = (
        '{"id":12345678901234567890.5,"Size":1,"other":{"price":1.10},"kept":"7","a.score":0.1,'
        '"vector":[0.5,null,"Infinity"],"seen":"2025-01-31T12:00:00.000005Z","day":"2025-01-31"}'
    )
    assert labels.encode() in local("ls", "--json").stdout

    copy = LocalStore(str(local.scratch / "copy"), local.scratch)
    rows = read(spark, local.url)
    add(
        copy, rows.withColumn("kept", rows["kept"].cast("long") + 1).withColumn("note", rows["path"]), tasks=1
    )
    assert labels.replace('"7"', "8").encode() in copy("ls", "--json").stdout


def test_compress(add, local, spark, tmp_path):
    text = b"compresses well " * 1000
    frame = spark.createDataFrame([("a", text)], "path string, content binary")
    for kind, source in [("frame", frame), ("folder", write_tree(tmp_path / "in", {"a": text}))]:
        add(local, source, prefix=kind, compress="none", tasks=1)
        assert local.json("stat", f"{kind}/a")[0]["offset"] is not None
    add(local, frame, tasks=1)
    assert local.json("stat", "a")[0]["offset"] is None
    with pytest.raises(ValueError, match="compress must be"):
        add(local, frame, compress="zstd")


def test_a_failed_job_leaves_the_store_as_it_was(add, local, spark, tmp_path):
    local.add({"kept": b"x"})
    before = local.objects()

    def frame(*rows):
        return spark.createDataFrame([("a", b"good"), *rows], "path string, content binary")

    cut = write_tree(tmp_path / "cut", {"a.tgz": tar_of({"a": b"good"}), "b.tgz": tar_of({"b": b"x"})[:-9]})
    twice = write_tree(tmp_path / "twice", dict.fromkeys(["a.tgz", "b.tgz"], tar_of({"same": b"x"})))
    for source, options, message in [
        (cut, {"unpack": True}, r"b\.tgz"),
        (twice, {"unpack": True}, "two sources give one path: .same"),
        (tmp_path / "missing", {}, "cannot read the source"),
        (frame(("b", None)), {}, "'b' has null content"),
        (frame(("b", b"1"), ("b", b"2")), {}, "two rows give one path"),
        (frame(("kept/b", b"1")), {}, "both a file and the folder"),
        (frame().drop("content"), {}, "needs a binary column 'content'"),
        (frame(), {"unpack": True}, "not for a DataFrame"),
        (["a"], {}, "must be a folder"),
    ]:
        with pytest.raises(Exception, match=message):
            add(local, source, **options)
    assert (local.version(), local.files()) == (1, {"kept": b"x"})
    local("gc", "--uncommitted-older-than", "0s")
    assert local.objects_like("data/") + local.objects_like("packs/") + local.objects_like("_index/") == [
        name for folder in ("data/", "packs/", "_index/") for name in before if name.startswith(folder)
    ]


@pytest.mark.large
def test_a_million_files_in_one_commit(add, remote, spark, s3, proxy):
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3  # the driver is one
    options = {"storage_options": keys(s3.server, proxy.endpoint), "tasks": 8}
    frame = spark.range(1_000_000).selectExpr(
        "format_string('%02d/%07d.txt', id % 20, id) as path",
        "cast(sha2(string(id), 256) as binary) as content",
    )
    unpacked = type(remote)(s3, remote.scratch, "unpacked")
    for store, source, unpack in [(remote, frame, False), (unpacked, f"{s3.url}/source", True)]:
        for folder in range(20 * unpack):
            s3.put(f"source/{folder:02}.tar", remote("get", "-", f"{folder:02}").stdout)
        fail_one_task(proxy)
        result, tasks = add(store, source, unpack=unpack, **options)
        assert (result["version"], result["added"], tasks) == (1, 1_000_000, (8, 1))
        assert store.json("verify")[0]["files"] == 1_000_000
        rows = spark.read.format("iceberg").load(store.url).select("path", "content")
        assert (rows.count(), frame.exceptAll(rows).count()) == (1_000_000, 0)


def test_null_attributes_keep_the_labels_and_an_empty_object_clears_them(add, local, spark):
    store = floeberg.open(local.url, create=True)
    with store.transaction() as tx:
        for path in "ab":
            tx.put(path, b"old", {"n": 1})
    rows = [("a", b"new", None), ("b", b"new", "{}")]
    add(local, spark.createDataFrame(rows, "path string, content binary, attributes string"))
    store.refresh()
    assert [(store.read(path), store.stat(path).attributes) for path in "ab"] == [
        (b"new", {"n": 1}),
        (b"new", {}),
    ]


def test_links_are_followed_on_request(add, local, tmp_path):
    write_tree(tmp_path / "cache", {"blob": b"bytes"})
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree" / "a").symlink_to(tmp_path / "cache" / "blob")
    add(local, tmp_path / "tree", links="follow")
    assert local.files() == {"a": b"bytes"}


def test_a_table_that_names_no_member_is_refused_and_warnings_reach_the_driver(add, local, tmp_path):
    shards = {"0.tar": tar_of({"a.jpg": b"", "b.rar": b""}), "1.tar": tar_of({"c.jpg": b""})}
    source, table = write_tree(tmp_path / "in", shards), tmp_path / "labels.csv"
    table.write_text("path,k\na,1\n")
    with pytest.raises(FileNotFoundError, match=r"no row of .* names a file"):
        add(local, source, unpack=True, attributes=table, tasks=2)
    assert local.paths() == []
    with pytest.warns(RuntimeWarning, match="'b.rar' is stored packed"):
        options = {"path_template": "{path}.jpg"}
        add(local, source, unpack=True, attributes=table, tasks=2, table_options=options)
    assert local.attributes()["a.jpg"]["k"] == "1"


@pytest.mark.parametrize("legacy", ["false", "true"])
def test_labels_from_the_parquet_that_spark_writes(add, spark, local, tmp_path, legacy):
    rows = spark.range(4, numPartitions=2).selectExpr(
        "string(id) as path",
        "id / 2 as score",
        "array(float(id), float(0.5)) as vector",
        "timestamp'2025-01-31 12:00:00Z' as seen",
        "named_struct('price', 1.25, 'counts', map('a', id)) as other",
    )
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
    try:
        rows.write.parquet(f"file://{tmp_path}/labels")
    finally:
        spark.conf.unset("spark.sql.parquet.writeLegacyFormat")
    add(
        local,
        write_tree(tmp_path / "in", {str(n): b"" for n in range(4)}),
        attributes=tmp_path / "labels",
        tasks=2,
    )
    assert [column["type"] for column in local.json("column")] == ["double", "float[]", "timestamp"]
    other = {"price": 1.25, "counts": {"a": 3}}
    assert local.attributes()["3"] == {
        "score": 1.5,
        "vector": [3, 0.5],
        "seen": "2025-01-31T12:00:00Z",
        "other": other,
    }
