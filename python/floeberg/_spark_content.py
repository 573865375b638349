"""Two ways to give a DataFrame of a store's rows their `content`, without a shuffle of the bytes."""

import os
import pickle
import stat
from collections.abc import Iterator
from typing import Any, cast

from pyspark.sql import DataFrame, SparkSession, functions

from ._store import Store

REFERENCE = ["content_pack", "content_item"]
_BATCH_BYTES = 32 << 20
_DIVIDED_ABOVE = 64 << 20


def _batches(rows: Iterator[tuple[str, int, int]]) -> Iterator[list[tuple[str, bool]]]:
    """The paths, and whether each is a link, in lists of about _BATCH_BYTES of content."""
    batch: list[tuple[str, bool]] = []
    total = 0
    for path, size, mode in rows:
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append((path, stat.S_ISLNK(mode or 0)))
        total += size
    if batch:
        yield batch


def why_executors_cannot_read(spark: SparkSession, store: Store) -> str | None:
    """Has one of them open the store."""
    if not hasattr(functions, "arrow_udf"):
        return "Spark is older than 4.1"
    pickled = pickle.dumps(store)

    # It is sent as it stands, since the executors may lack this package.
    def try_it(_: int) -> str | None:
        try:
            import pyarrow  # noqa: F401

            pickle.loads(pickled).close()
        except Exception as error:
            return str(error)
        return None

    answer = functions.udf(try_it, useArrow=False)("id")
    reason: str | None = spark.range(1, numPartitions=1).select(answer).collect()[0][0]
    return reason


def read_content(rows: DataFrame, store: Store) -> DataFrame:
    """Each task reads the files of its rows. Spark filters first, and drops the column if it is not used."""
    import pyarrow

    pickled = pickle.dumps(store)

    def content(
        columns: Iterator[tuple[pyarrow.Array, pyarrow.Array, pyarrow.Array]],
    ) -> Iterator[pyarrow.Array]:
        with pickle.loads(pickled) as opened:
            for arrays in columns:
                for batch in _batches(zip(*(array.to_pylist() for array in arrays), strict=True)):
                    files = iter(opened.read_many([path for path, is_link in batch if not is_link]))
                    found = [
                        os.fsencode(opened.readlink(path)) if is_link else next(files)
                        for path, is_link in batch
                    ]
                    yield pyarrow.array(found, pyarrow.binary())

    read = cast(Any, functions).arrow_udf(content, "binary")
    return rows.withColumn("content", read("path", "size", "mode")).drop(*REFERENCE)


def join_content(rows: DataFrame, packs: DataFrame) -> DataFrame:
    """The rows go to the tasks that scan the packs. Only the pieces of divided files are shuffled."""
    names = [f"`{name.replace('`', '``')}`" for name in rows.columns if name not in REFERENCE]
    is_divided = rows["size"] > _DIVIDED_ABOVE
    whole = packs.join(functions.broadcast(rows.where(~is_divided)), REFERENCE).select(*names, "content")
    pieces = packs.join(functions.broadcast(rows.where(is_divided)), REFERENCE)
    in_order = "array_sort(collect_list(struct(content_offset, content)))"
    content = functions.expr(f"unhex(array_join(transform({in_order}, piece -> hex(piece.content)), ''))")
    failure = "raise_error(concat('pieces of ', path, ' are missing'))"
    joined = pieces.groupBy(*names).agg(content.alias("content"))
    checked = joined.selectExpr(*names, f"if(length(content) = size, content, {failure}) as content")
    return whole.unionByName(checked)
