"""Writes a store with a history of every kind, and what it holds, for every later build to open.

    export PYTHONPATH=build/python:tests
    python3 tests/compatibility/record.py tests/compatibility/format-N-history.tar.xz

The package on PYTHONPATH decides the format. It needs PyTorch, and MinIO on PATH: the store lies at a fixed
URL in a bucket, so a test that puts it there has a store that was never moved, with saved views that still
load. The archive has the store twice: `earlier` is from before the last commit, `gc` and `purge`.

An archive that a release has shipped is never written again. Until then, remove it and run this again.
"""

import base64
import hashlib
import json
import os
import pickle
import random
import stat
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from support import s3

import floeberg

MOMENT = datetime(2020, 2, 29, 12, 30, 15, 123456, UTC)
SECRET = b"to be erased: 5f1c0e7a"


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


def describe(store):
    """A link's content is its target, which is what the first release reads."""
    entries = list(store.list())
    links = [entry.path for entry in entries if stat.S_ISLNK(entry.mode) and hasattr(store, "readlink")]
    files = [entry.path for entry in entries if entry.path not in links]
    content = dict(zip(files, store.read_many(files), strict=True))
    content.update((path, store.readlink(path).encode()) for path in links)
    return {
        entry.path: [
            digest(content[entry.path]),
            entry.size,
            entry.checksum,
            entry.modified.isoformat(),
            entry.mode,
            entry.attributes,
        ]
        for entry in entries
    }


def history(store):
    return [[entry["version"], entry["operation"], entry["message"]] for entry in store.log()]


def order_of(view, **options):
    return [entry.path for entry, _ in view.scan(content="handle", **options)]


def orders(store):
    """The positions, and what seeds make of them."""
    scans = [{}, {"shuffle": True, "seed": 7}, {"shuffle": "full", "seed": 7, "epoch": 1, "shard": (1, 3)}]
    return [digest("\n".join(order_of(store, **options)).encode()) for options in scans]


def describe_version(store):
    log = [[entry["snapshot_id"], entry["time"].isoformat()] for entry in store.log()]
    return {"files": describe(store), "log": history(store), "times": log, "orders": orders(store)}


def refs_of(store):
    return {
        kind: {ref["name"]: ref["version"] for ref in refs}
        for kind, refs in {"tags": store.tag(), "branches": store.branch()}.items()
    }


def loader_of(store):
    from floeberg.torch import IterableDataset

    return IterableDataset(store.view("images"), shuffle=True, seed=3, shard=(0, 2))


def saved_things(store):
    view, loader = store.view(where={"label": 3}), loader_of(store)
    samples = iter(loader)
    for _ in range(5):
        next(samples)
    return {
        "view": [base64.b64encode(pickle.dumps(view)).decode(), order_of(view, shuffle=True, seed=1)],
        "loader": [loader.state_dict(), [entry.path for entry, _ in samples]],
    }


def put_many(store, folder, count, size=0):
    """Noise of `size` bytes, or else text."""
    with store.transaction(f"add {folder}") as tx:
        for number in range(count):
            content = random.Random(number % 2).randbytes(size) + f"{folder} {number}, ".encode() * (
                1 if size else 9
            )
            tx.put(
                f"{folder}/{number:04}",
                content,
                {"label": number % 7} if number % 2 else None,
                modified=MOMENT,
            )


def write_what_format_2_adds(store):
    with store.transaction("divided files", compress="none") as tx:
        tx.put("divided/raw", bytes(range(256)) * (257 << 10))
    with store.transaction() as tx:
        tx.put("divided/compressed", bytes(range(255)) * (258 << 10))
    store.tag("divided")
    with store.transaction("references") as tx:
        tx.delete("divided", recursive=True)
        tx.move("texts/0005", "moved")
        tx.copy("images/0001", "copied")
    store.restore("first", "texts/0020")


def write_history(url):
    store = floeberg.open(url, create=True)
    put_many(store, "expired", 3)
    put_many(store, "texts", 60)
    put_many(store, "images", 40, 20_000)
    with store.transaction("every kind of file") as tx:
        tx.put("empty", b"")
        tx.put("link", b"empty", mode=0o120777)
        tx.put("naïve 猫/run.sh", b"#!/bin/sh\n", {"nested": {"list": [1.5, None, "é"]}}, mode=0o100755)
        tx.put("long text", b"a line of text\n" * 80_000)
    store.tag("first")
    with store.transaction() as tx:
        tx.delete("expired", recursive=True)
        tx.delete([f"texts/{number:04}" for number in range(0, 60, 20)])
    store.compact()
    store.gc(older_than="0s")
    if hasattr(floeberg.Transaction, "move"):
        write_what_format_2_adds(store)
    else:
        store.tag("floeberg_content")

    for name in ("side", "merged", "dropped"):
        store.branch(name)
        put_many(floeberg.open(url, at=name), name, 2)
        store.refresh()
        if name == "merged":
            store.branch("main", name, fast_forward=True)
    store.branch("dropped", delete=True)
    store.commit([store.stage([("staged", content)]) for content in (b"superseded", b"by a later fragment")])
    with store.transaction("labels, vectors, and one path twice") as tx:
        tx.put("secret", SECRET)
        tx.put("texts/0002", b"first")
        tx.put("texts/0002", b"second")
        tx.delete(["texts/0001", "images/0007"])
        tx.annotate("texts/0003", {"label": None, "checked": True})
    before = store.version
    with store.transaction("a mistake") as tx:
        tx.delete("images", recursive=True)
    store.restore(before)
    store.restore("first", "expired/0001")
    store.compact("keeps its row ids")
    return store


def finish_history(store):
    put_many(store, "late", 2)
    store.gc(uncommitted_older_than="0s")
    store.purge("secret")
    store.refresh()


def download(place, folder):
    for name in place.names():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(place.get(name))


def expectations(store, place):
    head = json.loads(place.get(f"metadata/v{int(place.get('metadata/version-hint.text'))}.metadata.json"))
    versions = sorted({snapshot["sequence-number"] for snapshot in head["snapshots"]})
    return {
        "uuid": head["table-uuid"],
        "versions": {number: describe_version(floeberg.open(place.url, at=number)) for number in versions},
        **refs_of(store),
        **saved_things(store),
    }


def main(archive):
    with (
        tempfile.TemporaryDirectory(prefix="floeberg-") as scratch,
        s3.serve("minio", Path(scratch)) as server,
    ):
        os.environ.update(server.environment(), FLOEBERG_CACHE_DIR="off", AWS_EC2_METADATA_DISABLED="true")
        place = s3.Place(server, server.client(), Path(archive).name.removesuffix(".tar.xz"))
        store = write_history(place.url)
        download(place, Path(scratch, "earlier"))
        finish_history(store)
        download(place, Path(scratch, "store"))
        for path in Path(scratch, "earlier").rglob("*.parquet"):
            if (twin := Path(scratch, "store", *path.parts[-2:])).exists():
                path.unlink()
                path.hardlink_to(twin)
        Path(scratch, "expected.json").write_text(json.dumps(expectations(store, place)))
        with tarfile.open(archive, "x:xz") as tar:
            for name in ("store", "earlier", "expected.json"):
                tar.add(Path(scratch, name), name)


if __name__ == "__main__":
    main(sys.argv[1])
