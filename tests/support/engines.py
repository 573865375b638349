"""Other engines, behind one way of asking them about a store. Only `make test-engines` installs them all."""

import contextlib
import hashlib
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support.duckdb_extensions import load_iceberg
from support.programs import BUILD, lacking
from support.s3 import REGION

COLUMNS = ("path", "size", "modified", "checksum", "mode", "attributes", "content")
NAMES = ", ".join(COLUMNS[:-1])
CONTENT_TAG = "floeberg_content"
JARS = Path(os.environ.get("FLOEBERG_JARS", BUILD / "tools" / "jars"))
S3A = "org.apache.hadoop.fs.s3a"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def comparable(row):
    """A row as a tuple, with its time in microseconds and a digest for its content."""
    row = row | {
        "modified": (row["modified"] - EPOCH) // timedelta(microseconds=1),
        "content": hashlib.md5(row["content"]).hexdigest(),
    }
    return tuple(row[name] for name in COLUMNS)


@contextlib.contextmanager
def spark_cluster(folder, server):
    """Two executors on loopback. The catalog `here`, on the stores in `folder`, plays a foreign writer."""
    if not any(JARS.glob("iceberg-spark-runtime-*.jar")):
        lacking("Spark: run `make test-engines`")
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.local.dir": str(folder / "scratch"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.default.parallelism": "2",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "scratch"),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.here": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.here.type": "hadoop",
        "spark.sql.catalog.here.warehouse": str(folder),
        "spark.sql.catalog.here.cache-enabled": "false",
        "spark.hadoop.fs.s3.impl": f"{S3A}.S3AFileSystem",
        "spark.hadoop.fs.s3a.endpoint": server.endpoint,
        "spark.hadoop.fs.s3a.endpoint.region": REGION,
        "spark.hadoop.fs.s3a.path.style.access": "true",
        "spark.hadoop.fs.s3a.access.key": server.access_key,
        "spark.hadoop.fs.s3a.secret.key": server.secret_key,
        "spark.hadoop.fs.s3a.aws.credentials.provider": f"{S3A}.SimpleAWSCredentialsProvider",
    }
    for side in ("driver", "executor"):
        settings[f"spark.{side}.extraClassPath"] = f"{JARS}/*"
        # Most of this work is starting up, which the optimising compiler only slows.
        settings[f"spark.{side}.extraJavaOptions"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # The executors get no keys this way: a job has to bring them.
        patch.setenv("AWS_ENDPOINT_URL", server.endpoint)
        session = SparkSession.builder.config(map=settings).getOrCreate()
    try:
        yield session
    finally:
        session.stop()


def with_content(rows, pieces):
    """The rows of a version, joined with an Arrow table of the content snapshot."""
    items = {}
    for piece in pieces.sort_by("content_offset").to_pylist() if rows else ():
        items.setdefault((piece["content_pack"], piece["content_item"]), []).append(piece["content"])
    return [row | {"content": b"".join(items[row["content_pack"], row["content_item"]])} for row in rows]


def pyiceberg_rows(scan, table):
    rows = scan.to_arrow().to_pylist()
    return with_content(rows, table.scan().use_ref(CONTENT_TAG).to_arrow() if rows else None)


def spark_rows(frame):
    changed = {"modified": "unix_micros(modified)", "content": "md5(content)"}
    return sorted(map(tuple, frame.selectExpr(*(changed.get(name, name) for name in COLUMNS)).collect()))


class Spark:
    """Each engine's `at` is None, a snapshot's id, or the name of a tag or a branch."""

    def __init__(self, session, url):
        self.session, self.url = session, url

    def frame(self, at=None):
        reader = self.session.read.format("iceberg")
        return (reader if at is None else reader.option("versionAsOf", at)).load(self.url)

    def rows(self, at, where="true"):
        if not self.count(at):  # there may be no content snapshot
            return []
        self.frame(at).where(where).createOrReplaceTempView("asked")
        self.frame(CONTENT_TAG).createOrReplaceTempView("pieces")
        return spark_rows(
            self.session.sql(
                f"select {NAMES}, listagg(content) within group (order by content_offset) as content "
                f"from asked join pieces using (content_pack, content_item) group by {NAMES}"
            )
        )

    def count(self, at):
        return self.frame(at).count()

    def lineage(self, at=None):
        """Each path's row id, and the version that last wrote it."""
        rows = self.frame(at).select("path", "_row_id", "_last_updated_sequence_number").collect()
        return {path: (row_id, version) for path, row_id, version in rows}


class DuckDB:
    def __init__(self, url):
        import duckdb

        self.url = url
        self.connection = load_iceberg(duckdb.connect())

    def select(self, what, at, where):
        travel = "" if at is None else f", snapshot_from_id = {at}"
        return self.connection.execute(
            f"select {what} from iceberg_scan(?{travel}) where {where}", [self.url]
        )

    def rows(self, at, where="true"):
        rows = self.select("*", at, where).to_arrow_table().to_pylist()
        hint = Path(self.url, "metadata", "version-hint.text").read_text()
        refs = json.loads(Path(self.url, "metadata", f"v{hint}.metadata.json").read_text())["refs"]
        pieces = self.select("*", refs[CONTENT_TAG]["snapshot-id"], "true").to_arrow_table() if rows else None
        return sorted(map(comparable, with_content(rows, pieces)))

    def count(self, at):
        return self.select("count(*)", at, "true").fetchone()[0]


class PyIceberg:
    def __init__(self, table):
        self.table = table

    def scan(self, at, where="true"):
        snapshot = self.table.snapshot_by_name(at).snapshot_id if isinstance(at, str) else at
        return self.table.scan(row_filter=where, snapshot_id=snapshot)

    def rows(self, at, where="true"):
        return sorted(map(comparable, pyiceberg_rows(self.scan(at, where), self.table)))

    def count(self, at):
        return self.scan(at).count()


def own_rows(store):
    """What an engine should see of an open store."""
    import pyarrow as pa

    rows = pa.table(store.to_arrow(COLUMNS)).to_pylist()
    return sorted(map(comparable, rows))
