"""The head is never silently old, be it for a gap, a lost file, a 403, compression or a stale hint."""

import gzip
import shutil

import pytest
from support.command import edit_metadata, write_tree
from support.proxy import error

HINT = "metadata/version-hint.text"
DENIED = error(403, "AccessDenied")


def version(number):
    return f"metadata/v{number}.metadata.json"


def assert_refused(store, commands, *phrases):
    objects = store.objects()
    for words in commands:
        message = store.fails(*words)
        assert all(phrase in message for phrase in phrases), (words, message)
    assert store.objects() == objects


@pytest.fixture
def checkers():
    return [
        ["gc", "--older-than", "0s", "--uncommitted-older-than", "0s"],
        ["purge", "a", "--yes"],
        ["verify"],
    ]


@pytest.fixture
def writers(tmp_path, checkers):
    return [["add", write_tree(tmp_path / "source", {"new": b"new"})], ["rm", "a"], ["tag", "t"], *checkers]


@pytest.fixture
def remembered(store):
    """The hot tier knows v2, and another engine has committed v3."""
    store.add({"a": b"first"})
    edit_metadata(store, lambda metadata: metadata["properties"].update(theirs="yes"))
    return store


def assert_all_refused(store, writers, tier, *phrases):
    assert_refused(store, [["ls"], *writers], *phrases)
    shutil.rmtree(tier)
    assert_refused(store, [["ls"]], *phrases)


def test_the_newest_file_is_missing(remembered, writers, tier):
    lost = remembered.read(version(3))
    remembered.remove(version(3))
    assert_all_refused(remembered, writers, tier, version(3), "floeberg repair")
    remembered.write(version(3), lost)
    assert remembered.paths() == ["a"]


def test_the_newest_file_is_damaged(local):
    local.add({"a": b"first"})
    local.write(version(2), local.read(version(2))[:-9])
    assert_refused(local, [["ls"], ["verify"]], version(2), "floeberg repair")


def test_all_metadata_is_lost(local, writers):
    local.add({"a": b"first"})
    for name in local.objects_like("metadata/"):
        local.remove(name)
    assert_refused(local, [["ls"], writers[0]], "floeberg repair")


def test_compressed_metadata(remembered, writers, tier):
    plain = remembered.read(version(3))
    remembered.write("metadata/v3.gz.metadata.json", gzip.compress(plain))
    remembered.remove(version(3))
    assert_all_refused(remembered, writers, tier, "unpack metadata/v3.gz.metadata.json")
    remembered.write(HINT, b"2")
    assert_refused(remembered, writers, "unpack metadata/v3.gz.metadata.json")

    remembered.write(version(3), plain)
    remembered.add({"b": b"second"})
    assert b'"theirs"' in remembered.read(version(4))


@pytest.mark.parametrize("hint", [b"4", b"2"])
def test_no_commit_goes_into_a_gap(remembered, writers, hint):
    plain = remembered.read(version(3))
    remembered.write(version(4), plain)
    remembered.write(HINT, hint)
    remembered.remove(version(3))
    assert_refused(
        remembered, [["ls"], *writers], "v3.metadata.json is missing though v4 exists", "floeberg repair"
    )

    remembered.write(version(3), plain)
    remembered.add({"b": b"second"})
    assert b'"theirs"' in remembered.read(version(5))


def test_an_old_gap_is_found_by_those_who_list(local, checkers):
    for name in "abc":
        local.add({name: name.encode()})
    local.remove(version(2))
    assert local.paths() == ["a", "b", "c"]
    assert_refused(local, checkers, "v2.metadata.json is missing though v3 exists")
    local.remove(version(1))
    local("verify")


@pytest.mark.parametrize(("hint", "may_list"), [(b"3", True), (b"3", False), (b"2", True)])
def test_a_403_for_a_newer_file(remote, proxy, writers, tier, hint, may_list):
    remote.add({"a": b"first"})
    edit_metadata(remote, lambda _: None)
    remote.write(HINT, hint)
    proxy.rule = lambda request: (
        DENIED
        if request.path.endswith(version(3)) or ("list-type" in request.query and not may_list)
        else None
    )
    assert_all_refused(remote, [writers[0], ["verify"]], tier, "v3.metadata.json", "403")


def test_a_hint_that_cannot_be_written(remote, proxy, tmp_path):
    source = write_tree(tmp_path / "in", {"a": b"1"})
    proxy.rule = lambda request: DENIED if request.method == "PUT" and request.path.endswith(HINT) else None
    for words in (["add", source], ["add", source], ["gc"], ["verify"]):
        warning = remote(*words).stderr
        assert b"other engines may miss" in warning and HINT.encode() in warning
    proxy.rule = lambda _: None
    assert not remote("add", source).stderr
    assert remote.read(HINT) == b"2"
    assert not remote("verify").stderr


@pytest.mark.parametrize("hint", [b"1", b"nonsense", None])
def test_a_writer_with_nothing_to_do_mends_the_hint(local, tmp_path, hint):
    source = write_tree(tmp_path / "in", {"a": b"1"})
    local("add", source)
    idlers = [
        ["add", source],
        ["rm", "absent", "--ignore-missing"],
        ["compact"],
        ["gc"],
        ["restore", "1"],
        ["relocate"],
    ]
    for words in idlers:
        local.remove(HINT) if hint is None else local.write(HINT, hint)
        local(*words, "--dry-run")
        assert HINT.encode() in local("verify").stderr
        local(*words)
        assert local.read(HINT) == b"2", words
