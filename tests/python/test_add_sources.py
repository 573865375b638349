"""The keywords of `add` for links and archives, and another store as its source."""

import tarfile

import pytest
from support.archives import tar_of
from support.command import write_tree

import floeberg


def add(store, source, **options):
    with store.transaction() as tx:
        tx.add(source, **options)
    return tx.result


def test_links_and_archives(tmp_path):
    shard = tar_of({"é": b"1"}, format=tarfile.GNU_FORMAT, encoding="cp437")
    (write_tree(tmp_path / "in", {}) / "s.tar").symlink_to(write_tree(tmp_path, {"blob": shard}) / "blob")
    with floeberg.open(tmp_path / "store", create=True) as store:
        with pytest.raises(ValueError, match="1 of 1 files are symbolic links"):
            add(store, tmp_path / "in")
        add(
            store,
            tmp_path / "in",
            links="follow",
            unpack=True,
            unpack_into_folders=True,
            name_encoding="cp437",
        )
        assert store.read("s/é") == b"1"


def test_labels_that_are_null_are_copied_and_then_left_alone(tmp_path):
    labels = {"label": None, "n": 1}
    with floeberg.open(tmp_path / "old", create=True) as old, old.transaction() as tx:
        tx.put("a", b"1", attributes=labels)
    with floeberg.open(tmp_path / "new", create=True) as new:
        add(new, tmp_path / "old")
        assert new.stat("a").attributes == labels
        assert add(new, tmp_path / "old")["skipped"] == 1


def test_a_label_that_is_set_meanwhile_joins_those_of_the_source(tmp_path):
    with floeberg.open(tmp_path / "old", create=True) as old, old.transaction() as tx:
        tx.put("a", b"new", attributes={"theirs": 1})
    with floeberg.open(tmp_path / "new", create=True) as new, floeberg.open(tmp_path / "new") as rival:
        with new.transaction() as tx:
            tx.put("a", b"old", attributes={"mine": 1})
        rival.refresh()
        with new.transaction() as tx:
            tx.add(tmp_path / "old")
            with rival.transaction() as other:
                other.annotate("a", {"late": 1})
        assert (new.read("a"), new.stat("a").attributes) == (b"new", {"mine": 1, "theirs": 1, "late": 1})


@pytest.mark.threaded
def test_machines_can_share_a_store_on_s3_by_ranges_of_names(tmp_path, s3):
    names = ["a", "e", "m", "x", "z"]
    with floeberg.open(s3.url, create=True) as old, old.transaction() as tx:
        for name in names:
            tx.put(name, b"1")
    with floeberg.open(tmp_path / "new", create=True) as new:
        for after, name in zip(["", *names], names, strict=False):
            assert add(new, s3.url, after=after, through=name)["added"] == 1
        assert [entry.path for entry in new.list()] == names
