"""Files as a Lance dataset. Lance is imported late, since it does not survive a fork."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

_BATCH_ROWS = 1024


def open_dataset(url: str, **options: Any) -> Any:
    import lance

    return lance.dataset(url, **options)


def write(url: str, files: Iterator[tuple[str, bytes]]) -> Any:
    """Streams batches, so that Lance writes while Python reads. Nothing is compressed or indexed."""
    import lance
    import pyarrow

    plain = {"lance-encoding:compression": "none"}
    schema = pyarrow.schema(
        [("path", pyarrow.string()), pyarrow.field("content", pyarrow.large_binary(), metadata=plain)]
    )

    def batches() -> Iterator[Any]:
        while rows := list(itertools.islice(files, _BATCH_ROWS)):
            yield pyarrow.record_batch(list(zip(*rows, strict=True)), schema=schema)

    return lance.write_dataset(batches(), url, schema=schema)


def write_indexed(url: str, files: Iterator[tuple[str, bytes]]) -> None:
    write(url, files).create_scalar_index("path", "BTREE")


def write_blob(url: str, content: bytes) -> None:
    import lance
    import pyarrow

    schema = pyarrow.schema([lance.blob_field("content")])
    lance.write_dataset(pyarrow.table([lance.blob_array([content])], schema=schema), url)


def among(names: Iterable[str]) -> str:
    return "path IN ('" + "', '".join(names) + "')"


def pairs(table: Any) -> Iterator[tuple[str, bytes]]:
    return zip(table["path"].to_pylist(), table["content"].to_pylist(), strict=True)


def scan(dataset: Any) -> Iterator[tuple[str, bytes]]:
    return itertools.chain.from_iterable(map(pairs, dataset.to_batches(batch_size=_BATCH_ROWS)))


def read_many(dataset: Any, names: list[str], **options: Any) -> list[bytes]:
    found = dict(pairs(dataset.to_table(filter=among(names), **options)))
    return [found[name] for name in names]


def read(dataset: Any, name: str, **options: Any) -> bytes:
    table = dataset.to_table(columns=["content"], filter=f"path = '{name}'", **options)
    content: bytes = table["content"][0].as_py()
    return content
