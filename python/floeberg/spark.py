"""Stores on a Spark cluster: `add` writes one from the executors, and `read` gives one as a DataFrame."""

import functools
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from pyspark.sql import DataFrame, SparkSession

from . import _core, _shares, _spark_content, _spark_frames
from ._store import Store
from ._store import open as open_store
from ._transaction import Commit
from ._values import Compress, Ref, StrPath, compresses, one_or_many, wrong_type

__all__ = ["add", "read"]

_SCHEMA = (
    "path string not null, size bigint not null, modified timestamp not null, checksum string not null, "
    "mode int, attributes string, content binary"
)
_UNLABELLED = " names a file of this share"  # how the warning of a share that takes no row ends
_MOST_WARNINGS = 20
_SPLIT_BYTES = 4 << 20  # makes a task of each row group of a listing, whose files may be far larger than it


def add(
    spark: SparkSession,
    url: StrPath,
    source: StrPath | DataFrame,
    unpack: bool = False,
    attributes: Any = None,
    *,
    prefix: StrPath | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    links: Literal["keep", "follow"] | None = None,
    name_encoding: str | None = None,
    unpack_into_folders: bool = False,
    table_options: Mapping[str, Any] | None = None,
    compress: Compress = "auto",
    branch: str | None = None,
    message: str | None = None,
    tasks: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Commit:
    """Adds files on the executors, and commits them once. It makes the store if the place is empty.

    A `source` that is a folder or an S3 prefix is taken as by `Transaction.add`, and `attributes` is a table
    of labels that every executor sees. A DataFrame has the columns path and content, and may have modified,
    mode and attributes; `attributes` then names further columns that become attributes, in typed columns
    where their types allow. Those that came from `read` need no naming. At most `tasks` tasks write. After a
    failure nothing is committed. `table_options` are keywords of `read_labels`. With `compress="none"`, all
    content is stored as it is.
    """
    if tasks is not None and tasks < 1:
        raise ValueError(f"tasks must be at least 1, not {tasks}")
    compresses(compress)  # refuses a bad value before any job
    stage: Callable[[Store], list[bytes]]
    if isinstance(source, DataFrame):
        if unpack or include or exclude or links or name_encoding or unpack_into_folders:
            raise ValueError(
                "unpack, include, exclude, links, name_encoding and unpack_into_folders are for a folder or "
                "a prefix, not for a DataFrame"
            )
        files = _spark_frames.files_of(source, attributes, prefix)
        stage = functools.partial(_spark_frames.stage, files, tasks, compress)
    elif isinstance(source, str | os.PathLike):
        place = os.fspath(source) if "://" in os.fspath(source) else os.path.abspath(source)
        options = {
            "prefix": "" if prefix is None else os.fspath(prefix),
            "include": [*one_or_many(include)],
            "exclude": [*one_or_many(exclude)],
            "unpack": unpack,
            "links": links,
            "name_encoding": name_encoding,
            "unpack_into_folders": unpack_into_folders,
            "compress": compress,
            "attributes": None if attributes is None else os.path.abspath(attributes),
            **(table_options or {}),
        }
        stage = functools.partial(_stage_place, spark, place, options, tasks)
    else:
        raise wrong_type("source", "a folder, an S3 prefix or a DataFrame", source)
    with open_store(url, branch, create=True, storage_options=storage_options) as store:
        store.transaction(message).abort()  # refuses a read-only store or a bad message before any job
        # Spark hands back one attempt of each task, so one that was repeated adds nothing.
        return store.commit(stage(store), message, unique=True)


def _list_span(store: Store, source: str, options: dict[str, Any], span: _shares.Span) -> _shares.Findings:
    most = _shares.LISTED_AT_ONCE
    found = _core.survey(
        store,
        source,
        options["prefix"],
        options["include"],
        options["exclude"],
        options["unpack"],
        *span,
        most,
    )
    # An archive's name need not be UTF-8, and a near miss makes as good a bound.
    files = [(name.decode(errors="replace"), size) for name, size in found]
    return _shares.digest(span, files, len(files) == most)


def _stage_span(
    store: Store, source: str, options: dict[str, Any], span: _shares.Span
) -> tuple[bytes, list[str]]:
    """The fragment, and the warnings, which nobody would see on an executor."""
    with warnings.catch_warnings(record=True) as caught, store.transaction() as tx:
        warnings.simplefilter("always", RuntimeWarning)
        # Even the only share is a range, so that a table's other rows are passed over however many there are.
        tx.add(source, after=span[0] or "", through=span[1], **options)
        return tx.stage(), [str(warning.message) for warning in caught]


def _pass_on(heard: list[list[str]], options: dict[str, Any]) -> None:
    """Gives the tasks' warnings on the driver, which alone sees that a table fits none of them."""
    distinct = [*dict.fromkeys(text for each in heard for text in each if not text.endswith(_UNLABELLED))]
    if all(any(text.endswith(_UNLABELLED) for text in each) for each in heard):
        problem = (
            f"no row of {options['attributes']} names a file of the source: to build the paths, give "
            "path_template or path_root in table_options"
        )
        if not options.get("ignore_missing"):
            raise FileNotFoundError(problem)
        distinct.insert(0, problem)
    if len(distinct) > _MOST_WARNINGS:
        distinct[_MOST_WARNINGS:] = [f"the tasks gave {len(distinct) - _MOST_WARNINGS} more warnings"]
    for text in distinct:
        warnings.warn(text, RuntimeWarning, stacklevel=4)


def _stage_place(
    spark: SparkSession, source: str, options: dict[str, Any], tasks: int | None, store: Store
) -> list[bytes]:
    def for_each(work: Callable[..., Any], spans: list[_shares.Span]) -> list[Any]:
        each = functools.partial(work, store, source, options)
        return [*spark.sparkContext.parallelize(spans, len(spans)).map(each).collect()]

    look = functools.partial(for_each, _list_span)
    staged = for_each(_stage_span, _shares.plan(look, spark.sparkContext.defaultParallelism, tasks))
    _pass_on([heard for _, heard in staged], options)
    return [fragment for fragment, _ in staged]


def _load(spark: SparkSession, info: Mapping[str, Any], snapshot: str, **options: int) -> DataFrame:
    metadata = info["metadata_location"]
    reader = spark.read.format("iceberg").options(versionAsOf=info[snapshot], **options)
    # Without a scheme, Spark would look in its default file system.
    return reader.load(f"file://{metadata}" if metadata.startswith("/") else metadata)


def read(
    spark: SparkSession,
    url: StrPath,
    at: Ref | None = None,
    *,
    content: bool | Literal["join"] = True,
    storage_options: Mapping[str, Any] | None = None,
) -> DataFrame:
    """The table's rows at a version, a tag, a branch or a time. The DataFrame stays on that version.

    Iceberg's runtime reads them, so Spark needs that and its own access to the storage. The executors read
    `content` with floeberg and `storage_options`. If they cannot, or with `content="join"`, it comes from
    a join with all packs. `content=False` leaves the column out.
    """
    if content not in (True, False, "join"):
        raise ValueError(f"content must be True, False or 'join', not {content!r}")
    return _spark_frames.mark_typed(_read(spark, url, at, content, storage_options))


def _read(
    spark: SparkSession,
    url: StrPath,
    at: Ref | None,
    content: bool | Literal["join"],
    storage_options: Mapping[str, Any] | None,
) -> DataFrame:
    with open_store(url, at, storage_options=storage_options) as branch:
        info, identity = branch.info(), branch._identity
    if info["snapshot_id"] is None:
        empty = spark.createDataFrame([], _SCHEMA)
        return empty if content else empty.drop("content")
    rows = _load(spark, info, "snapshot_id")
    if not content:
        return rows.drop("content", *_spark_content.REFERENCE)
    if "content" in rows.columns:  # format 1
        return rows
    if info["content_snapshot_id"] is None:  # no version has ever had a file
        return spark.createDataFrame([], _SCHEMA)
    if content != "join":
        with open_store(url, identity, storage_options=storage_options) as store:
            reason = _spark_content.why_executors_cannot_read(spark, store)
            if reason is None:
                split = _load(spark, info, "snapshot_id", **{"split-size": _SPLIT_BYTES})
                return _spark_content.read_content(split, store)
        warnings.warn(
            f"every query will scan all packs, since the executors cannot open the store with floeberg and "
            f"PyArrow: {reason}. Give content='join' to accept that, or content=False",
            RuntimeWarning,
            stacklevel=2,
        )
    return _spark_content.join_content(rows, _load(spark, info, "content_snapshot_id"))
