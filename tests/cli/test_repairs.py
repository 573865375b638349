"""reindex and relocate."""

import io
import os
import shutil

import fastavro
import pytest
from support.command import LocalStore, S3Store, edit_metadata, flip, read_tree, table_files


def live_on(store):
    """Leaves vectors, a tag and a branch. Returns the files of each version."""
    store.add({f"f{n}": b"%d" % n for n in range(8)})
    store("tag", "first")
    store("rm", "f1")
    store("branch", "side")
    store("rm", "f2", "--branch", "side")
    store.add({"f3": b"new", "g": b"g"})
    store("rm", "f4")
    return {version: store.files("--at", str(version)) for version in range(1, 6)}


def assert_sound(store, versions):
    for version, files in versions.items():
        assert store("verify", "--at", str(version)).stderr == b""
        assert store.files("--at", str(version)) == files
    assert [table_files(store, ref) for ref in ("first", "side", "main")] == [versions[n] for n in (1, 3, 5)]


def test_reads_are_right_after_the_whole_index_is_deleted(store, no_tier):
    store.add({"kept": b"1", "replaced": b"2", "removed": b"3"})
    store.add({"replaced": b"22"})
    store("rm", "removed")
    for name in store.objects_like("_index/"):
        store.remove(name)
    read = store("cat", "kept", "replaced")
    assert read.stdout == b"122" and b"rebuilding the index" in read.stderr
    assert store.paths() == ["kept", "replaced"]
    assert store.files("--at", "1") == {"kept": b"1", "replaced": b"2", "removed": b"3"}


def test_reindex_after_the_whole_index_is_deleted(store):
    versions = live_on(store)
    log = store.json("log")
    for name in store.objects_like("_index/"):
        store.remove(name)
    objects = store.objects()
    assert b"would rebuild the index of 5 versions" in store("reindex", "-n").stdout
    assert store.objects() == objects
    assert store.json("reindex")[0]["versions_rebuilt"] == 5
    assert store.json("log") == log
    assert_sound(store, versions)

    assert store.json("reindex")[0]["versions_rebuilt"] == 1
    before = store.objects_like("_index/")
    store("gc", "--uncommitted-older-than", "0s")
    assert len(store.objects_like("_index/")) == len(before) - 2
    assert store("verify").stderr == b""


def test_reindex_mends_each_damaged_object(local, no_tier):
    local.add({"a": b"1"})
    local.add({"b": b"2"})
    for name in local.objects_like("_index/"):
        local.write(name, flip(local.read(name), 30))
    assert b"run reindex" in local("gc").stderr
    local("reindex")
    assert local("gc", "--uncommitted-older-than", "0s").stderr == b""
    assert [local("verify", "--at", version).stderr for version in "12"] == [b"", b""]


def test_reindex_refuses_a_head_that_has_lost_a_pack(local, no_tier):
    local.add({"a": b"1"})
    local.remove(local.locate("a")[0])
    objects = local.objects()
    assert "a pack is missing" in local.fails("reindex")
    assert local.objects() == objects


def test_a_copy_becomes_a_store_of_its_own(store, tmp_path):
    original = LocalStore(str(tmp_path / "original"), tmp_path / "scratch")
    versions = live_on(original)
    objects = read_tree(tmp_path / "original")
    for name, content in objects.items():
        store.write(name, content)
    assert store.files() == versions[5]
    for words in (["rm", "g"], ["tag", "t"], ["restore", "1"], ["reindex"]):
        assert "relocate makes it writable" in store.fails(*words)
    assert b"would relocate 5 versions" in store("relocate", "-n").stdout
    assert store.objects() == sorted(objects)

    assert store.json("relocate")[0]["moved"] is True
    assert store.json("relocate")[0]["moved"] is False
    assert store.json("log") == original.json("log")
    assert store.objects_like(suffix=".parquet") == original.objects_like(suffix=".parquet")
    assert store.table().metadata.table_uuid != original.table().metadata.table_uuid
    store("gc", "--uncommitted-older-than", "0s")
    for name in store.objects():
        content = store.read(name)
        if name.endswith(".avro"):
            content = repr(list(fastavro.reader(io.BytesIO(content)))).encode()
        assert original.url.encode() not in content, name
    assert read_tree(tmp_path / "original") == objects

    shutil.rmtree(original.url)
    assert_sound(store, versions)
    store("rm", "f5")
    store("restore", "first", "f1")
    assert sorted(table_files(store)) == ["f0", "f1", "f2", "f3", "f6", "f7", "g"]


def test_relocate_leaves_no_hot_file_of_the_old_identity(remote, s3, tmp_path, tier):
    remote.add({"a": b"1"})
    moved = S3Store(s3, tmp_path, "moved")
    for name in remote.objects():
        moved.write(name, remote.read(name))
    old = str(remote.table().metadata.table_uuid)

    def hot_bytes():
        return sum(path.stat().st_size for path in tier.rglob("*") if old in str(path) and path.is_file())

    assert hot_bytes()
    moved("relocate")
    assert not hot_bytes()
    assert remote.files() == {"a": b"1"}


def test_relocate_drops_other_engines_paths_to_the_old_place(local, tmp_path):
    local.add({"a": b"1"})
    edit_metadata(local, lambda metadata: metadata["properties"].update({"write.data.path": local.url}))
    moved = LocalStore(shutil.move(local.url, f"{tmp_path}/moved é"), tmp_path)
    moved("relocate")
    assert "write.data.path" not in moved.table().properties
    assert table_files(moved) == {"a": b"1"}


@pytest.mark.parametrize("flaw", ["place", "manifest"])
def test_relocate_changes_nothing_if_it_cannot_finish(local, tmp_path, flaw):
    live_on(local)
    moved = LocalStore(shutil.move(local.url, f"{tmp_path}/{'a#b' if flaw == 'place' else 'b'}"), tmp_path)
    if flaw == "manifest":
        os.remove(f"{moved.url}/{moved.objects_like('metadata/manifest-')[0]}")
    objects = moved.objects()
    assert ("'#'" if flaw == "place" else "cannot rewrite ") in moved.fails("relocate")
    assert moved.objects() == objects
