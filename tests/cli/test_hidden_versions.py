"""Versions that a look at the next number does not find: behind a gap, or compressed by another engine."""

import gzip

import pytest
from support.command import edit_metadata, write_tree

HINT = "metadata/version-hint.text"


def assert_no_writer_passes(store, tmp_path, message):
    objects = store.objects()
    source = write_tree(tmp_path / "source", {"new": b"new"})
    for words in (["add", source], ["rm", "a"], ["tag", "t"], ["gc"], ["purge", "a", "--yes"]):
        assert message in store.fails(*words)
    assert store.objects() == objects


@pytest.fixture
def remembered(remote):
    """The hot tier knows v2, and another engine has committed v3."""
    remote.add({"a": b"first"})
    assert remote.paths() == ["a"]
    edit_metadata(remote, lambda metadata: metadata["properties"].update(theirs="yes"))
    return remote


def test_no_commit_hides_compressed_metadata(remembered, tmp_path):
    plain = remembered.read("metadata/v3.metadata.json")
    remembered.write("metadata/v3.gz.metadata.json", gzip.compress(plain))
    remembered.remove("metadata/v3.metadata.json")
    assert remembered.files() == {"a": b"first"}
    assert_no_writer_passes(remembered, tmp_path, "unpack metadata/v3.gz.metadata.json")
    remembered.write(HINT, b"2")
    assert "v3.gz.metadata.json" in remembered.fails("gc")

    remembered.write("metadata/v3.metadata.json", plain)
    remembered.add({"b": b"second"})
    assert b'"theirs"' in remembered.read("metadata/v4.metadata.json")


def test_no_commit_goes_into_a_gap(remembered, tmp_path):
    remembered.write("metadata/v4.metadata.json", remembered.read("metadata/v3.metadata.json"))
    remembered.write(HINT, b"4")
    remembered.remove("metadata/v3.metadata.json")
    assert_no_writer_passes(remembered, tmp_path, "v3.metadata.json is missing though v4 exists")

    remembered.write("metadata/v3.metadata.json", remembered.read("metadata/v1.metadata.json"))
    remembered.add({"b": b"second"})
    assert b'"theirs"' in remembered.read("metadata/v5.metadata.json")


@pytest.mark.parametrize("hint", [b"99", b"nonsense"])
def test_a_wrong_hint_stops_no_commit(remembered, hint):
    assert remembered.paths() == ["a"]
    remembered.write(HINT, hint)
    remembered.add({"b": b"second"})
    assert remembered.read(HINT) == b"4"
