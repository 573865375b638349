"""Moves and copies, by the store's own methods and through fsspec; and the choice of compression."""

from pathlib import Path

import pytest
from support.samples import noise

import floeberg
from floeberg.fsspec import FileSystem

A, B = noise(50_000), b"b"


@pytest.fixture
def store(tmp_path):
    """Fails the test if that adds a pack."""
    with floeberg.open(tmp_path / "store", create=True) as store:
        with store.transaction() as tx:
            tx.put("d/a", A, {"was": "a"})
            tx.put("d/b", B, {"was": "b"})
        yield store
        store.verify()
        assert len(list(Path(store.url, "packs").iterdir())) == 1


def contents(store):
    return {entry.path: (data, entry.attributes["was"]) for entry, data in store.scan()}


def versions(store, path):
    return [entry["version"] for entry in store.log(path)]


def test_methods(store):
    assert store.mv("d", "e", dry_run=True)["changes"][0] == ("D", "d/a")
    assert store.mv(Path("d"), "e", message="Rename")["version"] == 2
    with store.transaction() as tx:
        with pytest.raises(FileExistsError):
            tx.move("e/a", "e/b")
        with pytest.raises(FileNotFoundError):
            tx.copy("d/a", "x")
        tx.copy("e/b", "x")
        tx.move("e/a", "e/b", force=True)
    store.cp("d/a", "y", at=1)
    assert contents(store) == {"e/b": (A, "a"), "x": (B, "b"), "y": (A, "a")}
    assert (versions(store, "x"), versions(store, "y")) == ([3], [4])


def test_fsspec(store):
    fs = FileSystem(store)
    old = fs.unstrip_protocol("d/b")
    fs.mv("d", "e", recursive=True)
    fs.mv(["e/a", "e/b"], ["e/b", "e/a"])
    fs.cp(old, "back")
    with fs.transaction:
        fs.cp("e/b", "copy")
        fs.mv("copy", "copy2")
        fs.mv("e/b", "first")
        fs.mv("first", "second")
        fs.touch("second", truncate=False)
        assert fs.cat("second") == A
    assert contents(store) == {"back": (B, "b"), "copy2": (A, "a"), "e/a": (B, "b"), "second": (A, "a")}
    assert (versions(store, "second"), versions(store, "copy2")) == ([5, 3, 2, 1], [5])


def test_fsspec_copies_the_bytes_of_another_store(store, tmp_path):
    fs = FileSystem(tmp_path / "other", create=True)
    fs.cp(FileSystem(store).unstrip_protocol("d/a"), "a")
    assert contents(fs.store) == {"a": (A, "a")}


def test_compress(tmp_path):
    text = b"".join(b"line %d\n" % n for n in range(20_000))
    (tmp_path / "added").write_bytes(text)
    store = floeberg.open(tmp_path / "store", create=True)
    with store.transaction() as tx:
        tx.put("before", text)
        tx.add(tmp_path / "added", compress="none")
        tx.put("after", text)
    with store.transaction(compress="none") as tx:
        tx.put("plain", text)
    store.commit([store.stage([("staged", text)], compress="none")])
    assert sum(pack.read_bytes().count(text) for pack in Path(store.url, "packs").iterdir()) == 3
    with pytest.raises(ValueError, match="'auto' or 'none'"):
        store.transaction(compress="zstd")
