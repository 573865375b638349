"""repair on a store as the first release left it: of format 1, and in another place."""

import json
import shutil
from pathlib import Path

import pytest
from compatibility.record import describe, history
from support.command import flip
from support.programs import run

import floeberg

pytestmark = pytest.mark.filterwarnings("ignore:.*has been relocated")


@pytest.fixture
def released(tmp_path):
    archive = Path(__file__).with_name("format-1.tar.xz")
    run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", tmp_path)
    return tmp_path / "store", json.loads((tmp_path / "expected.json").read_text())


def replace(path, content):
    path.unlink()
    path.write_bytes(content)


def metadata_files(url):
    return sorted(url.glob("metadata/v*.json"), key=lambda path: int(path.name[1:].split(".")[0]))


def lose_all_but_the_head(url):
    """Returns the head."""
    *older, head = metadata_files(url)
    stub = min(older, key=lambda path: path.stat().st_size).read_bytes()
    assert b"floeberg-stub" in stub
    for path in older:
        replace(path, stub)
    return head


def test_a_damaged_pack_and_a_damaged_head(released):
    url, expected = released
    before = set(url.rglob("*"))
    assert not floeberg.repair(url)["repaired"] and set(url.rglob("*")) == before
    text = (head := lose_all_but_the_head(url)).read_bytes()
    at = text.index(b'"schemas"')
    replace(head, text[:at] + bytes(40) + text[at + 40 :])
    [pack] = [path for path in url.glob("data/*.parquet") if b"second run 299" in path.read_bytes()]
    replace(pack, pack.read_bytes().replace(b"second run 299", b"second run 999"))
    with pytest.raises(floeberg.CorruptError):
        floeberg.open(url)

    # A run that is killed just before its commit changes nothing for the next.
    before, hint = metadata_files(url), (url / "metadata/version-hint.text").read_bytes()
    killed = floeberg.repair(url)
    for path in metadata_files(url)[len(before) :]:
        path.unlink()
    replace(url / "metadata/version-hint.text", hint)
    for path in url.glob("metadata/snap-*"):  # and has not come to relocate
        if str(url).encode() in path.read_bytes():
            path.unlink()
    result = floeberg.repair(url)
    assert [f for f in result["findings"] if "never committed" not in f["message"]] == killed["findings"]
    assert result["files_unsure"] == 0 and "upgraded to format 2" in str(result["findings"])
    assert [f["name"] for f in result["findings"] if f["kind"] == "lost"] == ["second run/0299.txt"]

    for ref, wanted in expected.items():
        wanted["files"].pop("second run/0299.txt", None)
        with floeberg.open(url, at=ref) as version:
            assert describe(version) == wanted["files"] and history(version)[ref == "main" :] == wanted["log"]
    with floeberg.open(url) as store:
        store.gc(older_than="0s", uncommitted_older_than="0s")
        assert not pack.exists()
        store.verify(absent="secret")
    assert not floeberg.repair(url)["repaired"]


def test_the_only_whole_metadata_file_is_lost(released):
    url, expected = released
    lose_all_but_the_head(url).unlink()
    assert floeberg.repair(url)["files_lost"] == 0
    store = floeberg.open(url)
    # The names of branches are gone, but not their files.
    heads = [describe(floeberg.open(url, at=branch["name"])) for branch in store.branch()]
    assert expected["main"]["files"] in heads and expected["side"]["files"] in heads
    with store.transaction() as tx:
        tx.put("later", b"1")
    store.verify()


def test_old_packs_after_an_upgrade(released):
    """They stand in for the new ones' bytes, but never for their names."""
    url, expected = released
    text = (head := lose_all_but_the_head(url)).read_bytes()
    replace(head, flip(text, text.index(b'"schemas"')))
    floeberg.repair(url)
    with floeberg.open(url) as store:
        assert describe(store) == expected["main"]["files"] and history(store) == expected["main"]["log"]
        with store.transaction() as tx:
            tx.delete(deleted := "second run/0001.txt")
    [old] = [path for path in url.glob("data/*.parquet") if b"second run 299" in path.read_bytes()]
    (url / "packs" / old.name).unlink()
    shutil.rmtree(url / "metadata")
    shutil.rmtree(url / "_index")
    assert floeberg.repair(url)["files_lost"] == 0
    with floeberg.open(url) as store:
        assert deleted not in store and store.read("second run/0002.txt") == b"second run 2"
