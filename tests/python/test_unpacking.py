"""`Transaction.add` with archives, and resuming one."""

import contextlib
from pathlib import Path

import pytest
from support.archives import hard_link, member, tar_of, zip_of
from support.command import MIB, write_tree

import floeberg


def test_members_replace_files_and_keep_their_attributes(url, tmp_path):
    archives = {"a.tar": tar_of([member("a", b"1"), hard_link("b", "a")]), "c.zip": zip_of({"c": b"3"})}
    store = floeberg.open(url, create=True)
    with store.transaction() as tx:
        tx.put("p/a", b"old", {"label": "stored"})
    with store.transaction() as tx:
        tx.put("p/b", b"old", {"label": "new"})
        tx.add(write_tree(tmp_path / "source", archives), "p", unpack=True)
        tx.annotate("p/c", {"label": "later"})
    found = [(entry.path, store.read(entry.path), entry.attributes["label"]) for entry in store.list()]
    assert found == [("p/a", b"1", "stored"), ("p/b", b"1", "new"), ("p/c", b"3", "later")]


@pytest.mark.parametrize(
    "archive, limit, kind, cause",
    [
        (tar_of({"a": bytes(2000)})[:1000], None, floeberg.CorruptError, "a.tar', at its member 'a'"),
        (tar_of({"a": bytes(2000)}), 1000, ValueError, "limit of 1000 bytes"),
        (tar_of({}), 0, ValueError, "above 0"),
    ],
    ids=["cut", "limit", "no limit"],
)
def test_a_bad_archive_raises(store, tmp_path, archive, limit, kind, cause):
    with pytest.raises(kind, match=cause), store.transaction() as tx:
        tx.add(write_tree(tmp_path / "source", {"a.tar": archive}), unpack=True, unpack_limit=limit)
    assert store.version == 1


@pytest.mark.parametrize("resume", [False, True])
def test_packs_outlast_an_exception_only_on_request(tmp_path, resume):
    store = floeberg.open(tmp_path / "store", create=True)
    with open(tmp_path / "large", "wb") as sparse:
        sparse.truncate(65 * MIB)
    with contextlib.suppress(KeyError), store.transaction() as tx:
        tx.add(tmp_path / "large", resume=resume)
        raise KeyError
    assert len(list(Path(store.url).glob("packs/*"))) == resume
    with store.transaction() as tx:
        tx.add(tmp_path / "large", resume=resume, compress="none")
    assert (tx.result["bytes_written"] < MIB) == resume
