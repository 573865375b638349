"""diff, the log of a path, and restore."""

import random

import pytest
from support.command import MIB, describe_tree, edit_metadata, peak_memory, table_files, write_tree


def diff(store, *words):
    return store("diff", *words).stdout.decode().splitlines()


def changes_of(store, path):
    return [(commit["version"], commit["added"], commit["removed"]) for commit in store.json("log", path)]


@pytest.fixture
def lived(store):
    """Four versions, of which the last is a compaction."""
    store.add({"img/a": b"1", "img/b": b"2", "img2/a": b"3", "img.txt": b"4"})
    store.add({"img/a": b"11", "img/c": b"5", "img2/b": b"6"})
    store("rm", "img/b", "img.txt")
    store("compact")
    return store


def test_diff(lived):
    assert diff(lived, "1") == ["D\timg.txt", "M\timg/a", "D\timg/b", "A\timg/c", "A\timg2/b"]
    assert diff(lived, "2", "1") == diff(lived, "2", "--at", "1") == ["M\timg/a", "D\timg/c", "D\timg2/b"]
    assert diff(lived, "0", "1") == [f"A\t{path}" for path in lived.paths("--at", "1")]
    assert diff(lived, "3", "4") == diff(lived, "main") == []
    assert lived("diff", "2", "-0").stdout == b"D\timg.txt\0D\timg/b\0"
    assert lived.json("diff", "3", "2")[0] == {"change": "A", "path": "img.txt"}
    assert "there is no version 5" in lived.fails("diff", "1", "5")
    lived("gc", "--older-than", "0s")
    assert "version 1 has expired" in lived.fails("diff", "1")


def test_moves_in_diff_and_log(lived):
    lived("mv", "img", "new\tname")
    lived("mv", "img2/a", "img2/b", "--force")
    assert diff(lived, "4", "5") == ["R\timg/a\tnew\tname/a", "R\timg/c\tnew\tname/c"]
    assert lived("diff", "5", "-0").stdout == b"R\timg2/a\0img2/b\0"
    move = {"change": "R", "path": "img2/b", "from": "img2/a", "replaced": True}
    assert lived.json("diff", "5") == [{**move, "content_changed": False, "attributes_changed": {}}]
    assert diff(lived, "5", "--no-moves") == ["D\timg2/a", "M\timg2/b"]
    assert changes_of(lived, "new\tname") == [(5, 2, 0), (3, 0, 1), (2, 2, 1), (1, 2, 0)]


def test_log_of_a_path(lived):
    assert changes_of(lived, "img/a") == [(2, 1, 1), (1, 1, 0)]
    assert changes_of(lived, "img/b") == [(3, 0, 1), (1, 1, 0)]
    assert changes_of(lived, "img") == changes_of(lived, "img/") == [(3, 0, 1), (2, 2, 1), (1, 2, 0)]
    assert changes_of(lived, "img/a/") == changes_of(lived, "im") == []
    assert "'..'" in lived.fails("log", "../a")
    lived("gc", "--older-than", "0s")
    assert changes_of(lived, "img") == [(4, 2, 0)]


def test_a_whole_restore_copies_nothing_and_outlives_its_source(lived):
    wanted, data = lived.files("--at", "2"), lived.objects_like("data/") + lived.objects_like("packs/")
    objects = lived.objects()
    assert lived("restore", "2", "-n").stdout.startswith(b"A\timg.txt\nA\timg/b\nDry run: 2 added, ")
    assert lived.objects() == objects

    [result] = lived.json("restore", "2", "-m", "undo")
    assert (result["version"], result["added"], result["removed"]) == (5, 2, 0)
    assert lived.objects_like("data/") + lived.objects_like("packs/") == data
    assert [lived.json("log")[0][key] for key in ("message", "added", "removed")] == ["undo", 2, 0]
    assert lived.json("restore", "2")[0]["committed"] is False
    lived("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
    assert lived.files() == table_files(lived) == wanted
    snapshots = lived.table().snapshots()  # the version, and the content snapshot
    total = sum(int(snapshot.summary["total-files-size"]) for snapshot in snapshots)
    assert total == lived.json("info")[0]["stored_bytes"]

    lived("rm", "img2/a")
    del wanted["img2/a"]
    assert lived.files() == table_files(lived) == wanted
    assert lived("verify").stderr == b""
    lived("restore", "0")
    assert lived.paths() == list(table_files(lived)) == []
    assert lived("verify").stderr == b""


def test_restore_by_path(lived):
    objects = lived.objects()
    assert lived("restore", "1", "img", "-n").stdout.startswith(b"M\timg/a\nA\timg/b\nD\timg/c\nDry run")
    assert "no such file or folder in version 1 of the store: 'img/c'" in lived.fails(
        "restore", "1", "img/a", "img/c"
    )
    assert lived.objects() == objects

    lived("restore", "1", "img", "img/a", "img2/a")
    assert diff(lived, "1") == ["D\timg.txt", "A\timg2/b"]
    assert diff(lived, "4") == ["M\timg/a", "A\timg/b", "D\timg/c"]
    assert lived.json("ls", "img") == lived.json("ls", "img", "--at", "1")
    assert table_files(lived) == {"img/a": b"1", "img/b": b"2", "img2/a": b"3", "img2/b": b"6"}
    assert lived.json("restore", "1", "img")[0]["committed"] is False


def test_restore_on_a_branch_and_where_a_file_became_a_folder(local):
    local.add({"a": b"file"})
    local("rm", "a")
    local.add({"a/b": b"in a folder"})
    local("branch", "side")
    local("restore", "1", "a", "--branch", "side")
    assert (local.files("--at", "side"), local.version()) == ({"a": b"file"}, 3)
    assert "'a'" in local.fails("restore", "3", "a/b", "--branch", "side")
    local("restore", "main", "--branch", "side")
    assert (table_files(local, "side"), local.version()) == ({"a/b": b"in a folder"}, 3)


def test_restore_by_path_writes_no_content(local, tmp_path):
    source = write_tree(tmp_path / "in", {"big": random.Random(1).randbytes(MIB) * 65, "empty": b""})
    (source / "link").symlink_to("big")
    local("add", source)
    packs = local.objects_like("packs/")
    local("rm", "big", "empty", "link")
    local("restore", "1", "big", "empty", "link")
    local("get", tmp_path / "out")
    assert describe_tree(tmp_path / "out") == describe_tree(source)
    assert local.objects_like("packs/") == packs


@pytest.mark.large
def test_restore_by_path_takes_bounded_memory(local, tmp_path):
    with open(tmp_path / "big", "wb") as file:
        file.truncate(1024 * MIB)
    local("add", tmp_path / "big")
    local("rm", "big")
    assert peak_memory("restore", local.url, "1", "big") < 256 * MIB


def test_history_without_an_index(local, no_tier):
    local.add({"a": b"1", "b": b"2"})
    local.add({"a": b"33"})
    for name in local.objects_like("_index/"):
        local.remove(name)
    assert diff(local, "1") == ["M\ta"]
    assert b"rebuilding the index" in local("diff", "1").stderr
    assert changes_of(local, "b") == [(1, 1, 0)]
    local("restore", "1")
    assert local("verify").stderr == b""
    assert local("cat", "a").stderr == b""


def add_column(metadata):
    fields = [*metadata["schemas"][0]["fields"], {"id": 8, "name": "x", "required": False, "type": "int"}]
    metadata["schemas"].append({**metadata["schemas"][0], "schema-id": 1, "fields": fields})
    order = {"source-id": 8, "transform": "identity", "direction": "asc", "null-order": "nulls-first"}
    metadata["sort-orders"].append({"order-id": 1, "fields": [order]})
    metadata |= {"current-schema-id": 1, "last-column-id": 8, "default-sort-order-id": 1}


def add_column_and_forget_the_first_schema(metadata):
    add_column(metadata)
    del metadata["schemas"][0], metadata["sort-orders"][0]


def partition(metadata):
    field = {"source-id": 5, "field-id": 1000, "name": "mode", "transform": "identity"}
    metadata["partition-specs"].append({"spec-id": 1, "fields": [field]})
    metadata |= {"default-spec-id": 1, "last-partition-id": 1000}


@pytest.mark.parametrize("edit", [add_column, add_column_and_forget_the_first_schema, partition])
def test_restore_mends_a_changed_schema(local, edit):
    local.add({"a": b"1"})
    edit_metadata(local, edit)
    for words in (["ls"], ["verify"], ["rm", "a"], ["compact"], ["gc"], ["restore", "1", "a"]):
        assert "restore a version from before it did" in local.fails(*words)
    assert [commit["version"] for commit in local.json("log")] == [1]
    local("restore", "1")
    local.add({"b": b"2"})
    assert local.files() == table_files(local) == {"a": b"1", "b": b"2"}
    table = local.table()
    assert (len(table.schema().fields), table.spec().fields, table.sort_order().fields) == (8, (), [])


def append_foreign_file(store):
    """Version 2 becomes one whose new data file has another engine's name, and that has no index."""
    before = store.objects_like("data/")
    store.add({"foreign": b"x"})
    [listing] = set(store.objects_like("data/")) - set(before)
    name = "data/00000-0-" + "f" * 8 + ".parquet"  # as long as a listing's, so that no length changes
    assert len(name) == len(listing)
    store.write(name, store.read(listing))
    for manifest in store.objects_like("metadata/manifest-"):
        content = store.read(manifest)
        if listing.encode() in content:
            unsealed = content.replace(b"floeberg.checksum", b"elsewhere.comment")
            store.write(manifest, unsealed.replace(listing.encode(), name.encode()))
    edit_metadata(store, lambda metadata: metadata["snapshots"][-1]["summary"].pop("floeberg.index"))


def test_restore_mends_a_head_with_foreign_data_files(local, no_tier):
    local.add({"a": b"1"})
    append_foreign_file(local)
    assert table_files(local) == {"a": b"1", "foreign": b"x"}
    for words in (["ls"], ["diff", "1"], ["log", "a"], ["restore", "1", "a"], ["reindex"]):
        assert "restore a version from before it did" in local.fails(*words)
    assert b"version 2 cannot be compared" in local("restore", "1").stderr
    assert local.files() == table_files(local) == {"a": b"1"}
    assert changes_of(local, "a") == [(1, 1, 0)]
    assert "another engine wrote the data file" in local.fails("restore", "2")
    assert local.json("reindex")[0]["versions_skipped"] == 1
    local("gc", "--older-than", "0s")
    assert local("verify").stderr == b""


def test_restore_of_and_over_a_delete_by_another_engine(local):
    local.add({"a": b"1", "b": b"2"})
    local("rm", "a")
    edit_metadata(local, lambda metadata: metadata["snapshots"][-1].update(summary={"operation": "delete"}))
    assert local.json("restore", "1")[0]["added"] == 1
    assert local.json("restore", "2")[0]["removed"] == 1
    assert local("verify").stderr == b""
    assert local.files() == table_files(local) == {"b": b"2"}
