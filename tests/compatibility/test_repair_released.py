"""repair on a store as the first release left it: with one whole metadata file, and in another place."""

import json
from pathlib import Path

import pytest
from compatibility.record import describe, history
from support.command import flip
from support.programs import run

import floeberg


@pytest.mark.filterwarnings("ignore:.*has been relocated")
@pytest.mark.parametrize("damage", ["a flipped bit", "scribbles", "lost"])
def test_the_only_whole_metadata_file(tmp_path, damage):
    archive = Path(__file__).with_name("format-1.tar.xz")
    run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", tmp_path)
    url, expected = tmp_path / "store", json.loads((tmp_path / "expected.json").read_text())
    assert not floeberg.repair(url)["repaired"]
    *older, head = sorted(url.glob("metadata/v*.json"), key=lambda path: int(path.name[1:].split(".")[0]))
    stub = min(older, key=lambda path: path.stat().st_size).read_bytes()
    assert b"floeberg-stub" in stub
    text = head.read_bytes()
    for path in older:
        path.unlink()
        path.write_bytes(stub)
    head.unlink()
    if damage != "lost":
        at = text.index(b'"schemas"')
        head.write_bytes(
            flip(text, at) if damage == "a flipped bit" else text[:at] + bytes(40) + text[at + 40 :]
        )
    with pytest.raises(floeberg.CorruptError):
        floeberg.open(url)

    assert floeberg.repair(url)["files_lost"] == 0
    store = floeberg.open(url)
    if damage == "lost":  # the names of branches are gone, but not their files
        heads = [describe(floeberg.open(url, at=branch["name"])) for branch in store.branch()]
        assert expected["main"]["files"] in heads and expected["side"]["files"] in heads
    else:
        for ref, wanted in expected.items():
            with floeberg.open(url, at=ref) as version:
                assert describe(version) == wanted["files"] and history(version) == wanted["log"]
    with store.transaction() as tx:
        tx.put("later", b"1")
    store.verify()
    store.verify(absent="secret")
