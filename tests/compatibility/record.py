"""Writes the store of a new format version, and what it holds, for every later build to open.

    PYTHONPATH=build/python python3 tests/compatibility/record.py tests/compatibility/format-N.tar.xz

An archive that a release has shipped is never written again.
"""

import hashlib
import json
import stat
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import floeberg

MOMENT = datetime(2020, 2, 29, 12, 30, 15, 123456, UTC)


def content_of(store, entry):
    """A link's is its target."""
    return store.readlink(entry.path).encode() if stat.S_ISLNK(entry.mode) else store.read(entry.path)


def describe(store):
    return {
        entry.path: [
            hashlib.sha256(content_of(store, entry)).hexdigest()[:16],
            entry.size,
            entry.checksum,
            entry.modified.isoformat(),
            entry.mode,
            entry.attributes,
        ]
        for entry in store.list()
    }


def history(store):
    return [[entry["version"], entry["operation"], entry["message"]] for entry in store.log()]


def put_many(store, folder, count):
    with store.transaction(f"add {folder}") as tx:
        for number in range(count):
            attributes = {"label": number % 7} if number % 2 else None
            tx.put(f"{folder}/{number:04}.txt", f"{folder} {number}".encode(), attributes, modified=MOMENT)


def write_store(url):
    store = floeberg.open(url, create=True)
    put_many(store, "expired", 3)
    put_many(store, "compacted", 1500)
    with store.transaction("every kind of file") as tx:
        tx.put("empty", b"")
        tx.put("link", b"empty", mode=0o120777)
        tx.put("naïve 猫/run.sh", b"#!/bin/sh\n", {"nested": {"list": [1.5, None, "é"]}}, mode=0o100755)
        tx.put("chunked", bytes(range(256)) * (33 << 10))
        tx.put("large", bytes(range(256)) * (257 << 10))
        tx.put("secret", b"to be erased")
    store.tag("first")
    with store.transaction() as tx:
        tx.delete("expired", recursive=True)
        tx.delete([f"compacted/{number:04}.txt" for number in range(0, 1500, 20)] + ["large"])
    store.refresh()
    store.compact()
    store.gc(older_than="0s")
    store.branch("side")
    put_many(floeberg.open(url, at="side"), "side", 2)
    store.refresh()
    store.commit([store.stage([("staged", content)]) for content in (b"superseded", b"by a later fragment")])
    put_many(store, "second run", 300)
    with store.transaction("a third run, and vectors") as tx:
        tx.delete(["compacted/0001.txt", "second run/0007.txt"])
        tx.annotate("compacted/0003.txt", {"label": None, "checked": True})
    store.purge("secret")
    store.refresh()
    return [entry["version"] for entry in store.log()]


def main(archive):
    with tempfile.TemporaryDirectory(prefix="floeberg-") as folder, tarfile.open(archive, "x:xz") as tar:
        url = Path(folder, "store")
        stores = {
            ref: floeberg.open(url, at=ref) for ref in [*map(str, write_store(url)), "main", "first", "side"]
        }
        expected = {ref: {"files": describe(store), "log": history(store)} for ref, store in stores.items()}
        Path(folder, "expected.json").write_text(json.dumps(expected))
        for name in ("store", "expected.json"):
            tar.add(Path(folder, name), name)


if __name__ == "__main__":
    main(sys.argv[1])
