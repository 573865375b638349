"""Transactions: what they take, and that a failure commits nothing."""

import array
import gc
import io
import os
import pickle
from datetime import UTC, datetime
from pathlib import Path

import numpy
import pytest
from support.samples import FILES, noise

import floeberg


def objects_of(store):
    return {path for path in Path(store.url).rglob("*") if path.is_file()}


class Trickle(io.RawIOBase):
    """Gives `size` zeros in short reads, and then raises `failure`, if there is one."""

    def __init__(self, size, failure=None):
        self.left, self.failure = size, failure

    def read(self, size):
        if not self.left and self.failure:
            raise self.failure
        piece = bytes(min(size, self.left, 700_001))
        self.left -= len(piece)
        return piece


def test_changes_take_effect_together(store, tmp_path):
    source = tmp_path / "photos"
    (source / "sub").mkdir(parents=True)
    for name in ("a.jpg", "sub/b.jpg", "sub/c.jpg", "notes.txt", "skip.jpg"):
        (source / name).write_text(name)
    with store.transaction(message="second") as tx:
        tx.put("cats/0.jpg", b"first try")
        tx.put("cats/0.jpg", b"new")
        tx.add(source, prefix="raw", include="*.jpg", exclude=["skip*"], exclude_paths="raw/sub/c.jpg")
        tx.delete("cats/1.jpg")
        tx.delete(["cats2", "dogs"], recursive=True, ignore_missing=True)
        assert store.read("cats/0.jpg") == b"zero"
    counts = {key: tx.result[key] for key in ("version", "committed", "added", "replaced", "removed")}
    assert counts == {"version": 2, "committed": True, "added": 2, "replaced": 1, "removed": 2}
    assert [entry.path for entry in store.list("raw")] == ["raw/a.jpg", "raw/sub/b.jpg"]
    assert store.read("cats/0.jpg") == b"new"

    (source / "a.jpg").unlink()
    with store.transaction() as tx:
        tx.add([source], "raw", mirror=True)
    assert (tx.result["added"], tx.result["removed"], tx.result["skipped"]) == (3, 1, 1)


def test_put_takes_anything_bytes_like_or_a_binary_file(store):
    long = noise(2_500_000)
    partly_read = io.BytesIO(long)
    partly_read.seek(7)
    kinds = {
        "bytearray": (bytearray(b"abc"), b"abc"),
        "array": (array.array("B", [1, 2]), b"\1\2"),
        "records": (numpy.ones(2, [("On", "u1")]), b"\1\1"),
        "strided": (memoryview(b"abcdef")[::2], b"ace"),
        "file": (partly_read, long[7:]),
        "empty file": (io.BytesIO(), b""),
        "short reads": (Trickle(1_500_000), bytes(1_500_000)),
        "file of the store": (store.open("cats/1.jpg"), FILES["cats/1.jpg"]),
    }
    with store.transaction() as tx:
        for name, (data, _) in kinds.items():
            tx.put(name, data)
    assert store.read_many(kinds) == [content for _, content in kinds.values()]


def test_put_streams_a_file_too_large_to_share_a_pack(url):
    size = (65 << 20) + 1
    with floeberg.open(url, create=True) as store:
        with store.transaction() as tx:
            tx.put("large", Trickle(size))
        with store.open("large") as file:
            assert (file.size, file.read_range(size - 3, 3)) == (size, bytes(3))


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda tx: tx.put("a", "text"), TypeError),
        (lambda tx: tx.put("a", None), TypeError),
        (lambda tx: tx.put("a", 5), TypeError),
        (lambda tx: tx.put("a", numpy.array(["text"], object)), TypeError),
        (lambda tx: tx.put("a", numpy.zeros(1, "u1,O")), TypeError),
        (lambda tx: tx.put("a", io.StringIO("text")), TypeError),
        (lambda tx: tx.put("a", Trickle(0, OSError())), OSError),
        (lambda tx: tx.put(b"a", b""), TypeError),
        (lambda tx: tx.put("a/../b", b""), ValueError),
        (lambda tx: tx.put("a/", io.BytesIO(b"x")), ValueError),
        (lambda tx: tx.put("a\0", b""), ValueError),
        (lambda tx: tx.put("a", b"", attributes=["label"]), TypeError),
        (lambda tx: tx.put("a", b"", attributes={1: "one"}), TypeError),
        (lambda tx: tx.put("a", b"", attributes={"a": object()}), TypeError),
        (lambda tx: tx.put("a", b"", attributes={"a": float("nan")}), ValueError),
        (lambda tx: tx.put("a", b"", attributes={"a": "x" * (1 << 20)}), ValueError),
        (lambda tx: tx.put("a", b"", modified=5), TypeError),
        (lambda tx: tx.put("a", b"", mode=0o040755), ValueError),
        (lambda tx: tx.delete(["empty", "missing"]), FileNotFoundError),
        (lambda tx: tx.delete(None), TypeError),
        (lambda tx: tx.add(5), TypeError),
        (lambda tx: tx.add("folder", exclude=[5]), TypeError),
        (pickle.dumps, TypeError),
    ],
)
def test_a_refused_argument_changes_nothing(store, change, kind):
    with store.transaction() as tx:
        with pytest.raises(kind):
            change(tx)
        tx.put("good", b"good", modified=datetime(2020, 1, 1, tzinfo=UTC))
    assert {entry.path for entry in store.list()} == {*FILES, "good"}


@pytest.mark.parametrize("failure", [ZeroDivisionError, KeyboardInterrupt, SystemExit])
def test_an_exception_leaves_nothing(store, failure):
    before = objects_of(store)
    with pytest.raises(failure), store.transaction() as tx:
        tx.put("new", noise(3 << 20))
        tx.delete("empty")
        raise failure
    assert (store.version, objects_of(store)) == (1, before)


def test_half_a_file_is_never_committed(store):
    before = objects_of(store)
    with pytest.raises(ValueError, match="middle of a file"), store.transaction() as tx:
        tx.put("whole", b"whole")
        with pytest.raises(ConnectionError):
            tx.put("half", Trickle(2 << 20, ConnectionError()))
    assert (store.version, objects_of(store)) == (1, before)


def test_a_forgotten_transaction_leaves_nothing(store):
    before = objects_of(store)
    store.transaction().put("new", noise(3 << 20))
    gc.collect()
    assert objects_of(store) == before


@pytest.mark.parametrize("end", ["commit", "abort"])
def test_a_finished_transaction_refuses_every_use(store, end):
    with store.transaction() as tx:
        tx.put("new", b"new")
        getattr(tx, end)()
    for use in (lambda: tx.put("a", b""), lambda: tx.delete("empty"), tx.commit, tx.__enter__):
        with pytest.raises(ValueError, match="has ended"):
            use()
    tx.abort()
    assert ("new" in store) == (end == "commit")


def test_no_change_makes_no_commit(store):
    result = store.transaction().commit()
    assert (result["committed"], result["version"], result["snapshot_id"]) == (False, 1, None)


def test_a_dry_run_lists_the_changes(store):
    before = objects_of(store)
    with store.transaction(dry_run=True) as tx:
        tx.put("new", b"new")
        tx.put("empty", b"full")
        tx.delete("cats/0.jpg")
    assert tx.result["changes"] == [("D", "cats/0.jpg"), ("M", "empty"), ("A", "new")]
    assert objects_of(store) == before


def test_a_path_cannot_be_a_file_and_a_folder(store):
    with pytest.raises(FileExistsError, match="empty/a"), store.transaction() as tx:
        tx.put("empty/a", b"")
    assert store.version == 1


def test_a_file_that_uses_the_transaction_it_is_put_in_is_refused(store):
    class Meddler(Trickle):
        def read(self, size):
            if not self.left:
                tx.abort()
            return super().read(size)

    with pytest.raises(RuntimeError, match="another call"), store.transaction() as tx:
        tx.put("a", Meddler(5))
    assert store.version == 1


def test_the_child_of_a_fork_leaves_a_transaction_to_its_parent(store):
    with store.transaction() as tx:
        tx.put("new", noise(3 << 20))
        if not (child := os.fork()):
            try:
                tx.commit()
            except ValueError:
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
    assert store.read("new") == noise(3 << 20)
