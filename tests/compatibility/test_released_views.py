"""A release's saved views and loader states keep their files and their seeded order. See record_views.py."""

import json
from pathlib import Path

import pytest
import xxhash
from compatibility.record_views import describe_view, views_of
from support.manifests import head
from support.programs import run

import floeberg
from floeberg import _core


def with_uuid(saved, uuid):
    """The store is not where it was recorded, so its upgrade also relocates it, which changes the UUID."""
    body = saved[:11] + uuid.encode() + saved[11 + len(uuid) : -8]
    return body + xxhash.xxh3_64_intdigest(body).to_bytes(8, "little")


def check(url, recorded):
    store, uuid = floeberg.open(url), head(url)["table-uuid"]
    for name, view in views_of(url):
        wanted = dict(recorded[name])
        loaded = floeberg.View._blank(store._settings)
        _core.view_load(loaded, store, with_uuid(bytes.fromhex(wanted.pop("saved")), uuid))
        assert describe_view(view) == describe_view(loaded) == wanted, name


def test_views_of_format_1_stay_the_same_through_an_upgrade(tmp_path):
    here = Path(__file__).parent
    run("tar", "--extract", "--no-same-owner", "--file", here / "format-1.tar.xz", "--directory", tmp_path)
    recorded = json.loads((here / "format-1-views.json").read_text())
    check(tmp_path / "store", recorded)
    old = floeberg.open(tmp_path / "store")
    changes = old.diff("first")
    with pytest.warns(RuntimeWarning, match="relocated"):
        floeberg.open(tmp_path / "store").upgrade()
    assert floeberg.open(tmp_path / "store").diff("first") == changes
    check(tmp_path / "store", recorded)
