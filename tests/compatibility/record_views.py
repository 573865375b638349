"""Saves views of a recorded store, with their fingerprints and orders, for every later build to load.

    PYTHONPATH=build/python python3 tests/compatibility/record_views.py tests/compatibility/format-N.tar.xz

A file that a release has shipped is never written again.
"""

import hashlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path

import floeberg
from floeberg import _core

SCANS = [
    {},
    {"shuffle": True, "seed": 7},
    {"shuffle": True, "seed": 7, "epoch": 2, "shard": (1, 3), "skip": 5, "window_blocks": 1},
    {"shuffle": "full", "seed": 7},
]


def paths_of(item):
    return [entry.path for entry, _ in (item if isinstance(item, list) else [item])]


def describe_view(view):
    """What a loader's state relies on."""
    orders = [[paths_of(item) for item in view.scan(content="handle", **options)] for options in SCANS]
    return {
        "fingerprint": _core.view_describe(view)["fingerprint"],
        "orders": [hashlib.sha256(json.dumps(order).encode()).hexdigest()[:16] for order in orders],
    }


def views_of(url):
    for ref in ("first", "main"):
        store = floeberg.open(url, at=ref)
        yield f"{ref}: all", store.view()
        yield f"{ref}: a label", store.view(where={"label": 3})
        yield f"{ref}: samples", store.view("compacted")._grouped()


def main(archive):
    with tempfile.TemporaryDirectory(prefix="floeberg-") as folder, tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
        views = {
            name: {"saved": _core.view_save(view).hex(), **describe_view(view)}
            for name, view in views_of(Path(folder, "store"))
        }
    Path(archive.removesuffix(".tar.xz") + "-views.json").write_text(json.dumps(views, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
