"""Makes files of the rows of a Spark DataFrame, and labels of its columns."""

import functools
import json
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame, Row, functions

from ._store import Store
from ._values import Compress, StrPath, attributes_json, one_or_many

_BUILT_IN = {"path", "size", "modified", "checksum", "mode", "attributes", "content"}
_TYPED = "floeberg.typed"  # in a column's metadata
_TYPES = {
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], "long"),
    **{name: name for name in ["string", "double", "float", "boolean", "date", "timestamp"]},
    "timestamp_ntz": "timestamp",
}
_TYPES |= {f"array<{theirs}>": f"{ours}[]" for theirs, ours in _TYPES.items()}
# By default Spark cuts a time to milliseconds.
_EXACT_TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "timeZone": "UTC",
}


class Files(NamedTuple):
    rows: DataFrame
    """With the columns that `_stage_rows` takes."""
    typed: dict[str, str]
    """The keys that are to have typed columns, and their types."""


def _column(frame: DataFrame, name: str) -> Column:
    return frame[f"`{name.replace('`', '``')}`"]


def mark_typed(frame: DataFrame) -> DataFrame:
    """Notes which columns of a store's rows are labels, for `files_of`.

    Every column gets all their names, since one that is computed anew loses its own metadata.
    """
    typed = [name for name in frame.columns if name not in _BUILT_IN]
    if not typed:
        return frame
    return frame.select(
        [_column(frame, f.name).alias(f.name, metadata=f.metadata | {_TYPED: typed}) for f in frame.schema]
    )


def files_of(frame: DataFrame, attributes: Any, prefix: StrPath | None) -> Files:
    types = dict(frame.dtypes)
    for name, wanted in (("path", "string"), ("content", "binary")):
        if types.get(name) != wanted:
            raise ValueError(f"the DataFrame needs a {wanted} column {name!r}, and has {frame.dtypes}")
    for name, allowed in (
        ("modified", ["timestamp"]),
        ("mode", ["int", "bigint"]),
        ("attributes", ["string"]),
    ):
        if types.get(name, allowed[0]) not in allowed:
            raise ValueError(f"the DataFrame's column {name!r} must be {allowed[0]}, not {types[name]}")

    def optional(name: str) -> Any:
        return frame[name] if name in types else functions.lit(None)

    folder = os.fspath(prefix or "").rstrip("/")
    named = [] if attributes is None else [str(name) for name in one_or_many(attributes)]
    marked = {name for field in frame.schema for name in field.metadata.get(_TYPED, ())}
    names = dict.fromkeys([*(name for name in frame.columns if name in marked), *named])
    labels = [_column(frame, name) for name in names]
    text = functions.to_json(functions.struct(*labels), _EXACT_TIMES) if labels else functions.lit(None)
    rows = frame.select(
        functions.concat(functions.lit(folder and folder + "/"), frame["path"]).alias("path"),
        "content",
        functions.unix_micros(optional("modified").cast("timestamp")),
        optional("mode"),
        optional("attributes"),
        # A stored file without labels gives none, whether or not its store has typed columns.
        functions.nullif(text, functions.lit("{}")) if labels and not named else text,
    )
    return Files(rows, {name: _TYPES[kind] for name, kind in frame.select(labels).dtypes if kind in _TYPES})


def _attributes_of(path: str, texts: list[str]) -> str:
    """Joins the texts where it can, since parsing and printing would round long numbers."""
    try:
        objects = [{**json.loads(text)} for text in texts]
    except (ValueError, TypeError):
        raise ValueError(f"the attributes of {path!r} are no JSON object") from None
    merged = {key: value for each in objects for key, value in each.items()}
    if len(merged) < sum(map(len, objects)):
        return attributes_json(merged)
    return "{" + ",".join(text.strip()[1:-1] for text, each in zip(texts, objects, strict=True) if each) + "}"


def _stage_rows(
    store: Store, compress: Compress, typed: dict[str, str], rows: Iterable[Row]
) -> Iterator[bytes]:
    previous = None
    with store.transaction(compress=compress) as tx:
        for key, kind in typed.items():
            tx.column(key, kind, if_absent=True)
        for path, content, modified_us, mode, *texts in rows:
            if path is None or content is None:
                raise ValueError("a row has a null path" if path is None else f"{path!r} has null content")
            if path == previous:
                raise ValueError(f"two rows give one path: {path!r}")
            attributes = _attributes_of(path, [*filter(None, texts)]) if any(texts) else None
            tx._txn.put(path, content, attributes, modified_us, mode or 0, False, None)
            previous = path
        yield tx.stage()


def stage(files: Files, tasks: int | None, compress: Compress, store: Store) -> list[bytes]:
    # Spark orders strings by their UTF-8, as the index does.
    ranges = files.rows.repartitionByRange(tasks, "path") if tasks else files.rows.repartitionByRange("path")
    rows = ranges.sortWithinPartitions("path").rdd
    return [*rows.mapPartitions(functools.partial(_stage_rows, store, compress, files.typed)).collect()]
