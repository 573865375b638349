"""Every build opens, verifies and goes on writing the stores of every release. See record.py."""

import json
from pathlib import Path

import pytest
from compatibility.record import describe, history
from support.programs import run

import floeberg


@pytest.fixture(params=[1], ids="format-{}".format)
def released(request, tmp_path):
    archive = Path(__file__).with_name(f"format-{request.param}.tar.xz")
    run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", tmp_path)
    return tmp_path / "store", json.loads((tmp_path / "expected.json").read_text())


def check(url, expected):
    for ref, wanted in expected.items():
        with floeberg.open(url, at=ref) as store:
            assert store.verify()["files"] == len(wanted["files"])
            assert {"files": describe(store), "log": history(store)} == wanted
            assert {entry.path for entry, _ in store.scan()} == wanted["files"].keys()


# A warning would mean that the stored index was rebuilt, not read.
@pytest.mark.filterwarnings("error")
def test_every_version_is_whole(released):
    url, expected = released
    check(url, expected)
    store = floeberg.open(url)
    assert [entry["name"] for entry in store.tag()] == ["first"]
    assert {entry["name"] for entry in store.branch()} == {"main", "side"}
    store.verify(absent="secret")
    with pytest.raises(floeberg.ExpiredError):
        floeberg.open(url, at=1)


@pytest.mark.filterwarnings("error")
def test_it_takes_commits_and_maintenance(released):
    url, expected = released
    store, files = floeberg.open(url), expected["main"]["files"]
    store.relocate()
    with store.transaction() as tx:
        tx.delete(gone := "compacted/0002.txt")
    del files[gone]
    store.compact()
    store.gc(older_than="0s")
    store.verify()
    assert describe(store) == files
    assert describe(floeberg.open(url, at="first")) == expected["first"]["files"]
    assert describe(floeberg.open(url, at="side")) == expected["side"]["files"]
