"""Stores on a Spark cluster: `add` writes one from the executors, and `read` gives one as a DataFrame."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from ._store import open as open_store
from ._values import Ref, StrPath

__all__ = ["read"]

_SCHEMA = (
    "path string not null, size bigint not null, modified timestamp not null, checksum string not null, "
    "mode int, attributes string, content binary"
)


def read(
    spark: SparkSession,
    url: StrPath,
    at: Ref | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> DataFrame:
    """The table's rows at a version, a tag, a branch or a time. The DataFrame stays on that version.

    Iceberg's runtime reads them, so Spark needs that and its own access to the storage: `storage_options`
    only serve to find the version. A file over 64 MiB has null content.
    """
    with open_store(url, at, storage_options=storage_options) as store:
        info = store.info()
    if info["snapshot_id"] is None:
        return spark.createDataFrame([], _SCHEMA)
    reader = spark.read.format("iceberg").option("versionAsOf", info["snapshot_id"])
    return reader.load(info["metadata_location"])
