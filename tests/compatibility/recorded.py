"""The recorded stores, put where a test wants them, and compared with what their writers saw."""

import base64
import contextlib
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compatibility.record import describe_version, order_of, refs_of
from support.command import S3Store, read_tree
from support.programs import run

import floeberg


def unpack(name, folder):
    """Returns what the store holds. It lies in `folder / "store"`, as a store that was moved."""
    archive = Path(__file__).with_name(f"{name}.tar.xz")
    run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", folder)
    return json.loads((folder / "expected.json").read_text())


def upload(store, objects):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.write, objects, objects.values()))


@contextlib.contextmanager
def in_its_place(name, s3, folder):
    """The store in `folder`, at the URL where it was written."""
    store = S3Store(s3, folder.parent)
    store.place = type(s3)(s3.server, s3.client, name)
    store.url = store.place.url
    try:
        upload(store, read_tree(folder))
        yield store
    finally:
        store.place.clear()


def check_versions(url, expected, numbers=None):
    for number in numbers or expected["versions"]:
        with floeberg.open(url, at=int(number)) as version:
            wanted = expected["versions"][str(number)]
            assert describe_version(version) == wanted, f"version {number}"
            assert version.verify()["files"] == len(wanted["files"])


def check_saved_view(expected):
    pickled, order = expected["view"]
    assert order_of(pickle.loads(base64.b64decode(pickled)), shuffle=True, seed=1) == order


def check_refs(url, expected, renamed=False):
    tags = {
        name + "_1" * (renamed and name == "floeberg_content"): at for name, at in expected["tags"].items()
    }
    assert refs_of(floeberg.open(url)) == {"tags": tags, "branches": expected["branches"]}
