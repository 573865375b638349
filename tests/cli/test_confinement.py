"""Whatever a store's objects say or are, no command opens or changes anything outside its folder."""

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command import FLOEBERG, LocalStore, edit_metadata, write_tree
from support.manifests import rewrite

FILES = {"a": b"first", "b": b"second", "c": b"third"}
IN_ALL_EVENTS = 0xFFF


@contextlib.contextmanager
def untouched(root):
    """Fails if the kernel tells of any open, read, write or removal under `root`."""
    libc = ctypes.CDLL(None)
    folders = [folder for folder, _, _ in os.walk(root)]
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as events:
        for folder in folders:
            assert libc.inotify_add_watch(events.fileno(), os.fsencode(folder), IN_ALL_EVENTS) > 0
        yield
        assert events.read(4096) is None
        os.listdir(root)
        assert events.read(4096)


@pytest.fixture
def outside(local, tmp_path, no_tier):
    """A copy of the store, so that a path that is followed there finds what it expects."""
    local.add(FILES | {"gone": b"fourth"})
    local("rm", "gone")
    return shutil.copytree(local.url, tmp_path / "store-outside")  # the store's path is a prefix of it


def run_everything(store, tmp_path):
    """Any command may fail, but only with a message."""
    source = write_tree(tmp_path / "source", {"b": b"new"})
    for command, *words in (
        ["ls", "-r"],
        ["cat", "a"],
        ["get", store.new_folder()],
        ["diff", "1"],
        ["verify"],
        ["gc", "--uncommitted-older-than", "0s"],
        ["purge", "a", "--yes"],
        ["reindex"],
        ["add", source],
        ["rm", "c"],
        ["compact"],
        ["restore", "1"],
        ["relocate"],
        ["upgrade"],
        ["gc", "--older-than", "0s", "--uncommitted-older-than", "0s"],
    ):
        done = subprocess.run(
            [FLOEBERG, command, store.url, *words], capture_output=True, check=False, timeout=60
        )
        assert done.returncode == 0 or (done.returncode == 1 and done.stderr.startswith(b"floeberg")), done


@pytest.mark.parametrize(
    "way", ["{outside}", "file://{outside}", "file://{store}/../store-outside", "file://{store}/door"]
)
@pytest.mark.parametrize("what", ["list", "manifest", "pack", "vector", "index"])
def test_a_path_that_leads_outside(local, outside, tmp_path, what, way):
    os.symlink(outside, f"{local.url}/door")

    def divert(record, key):
        inside = record[key].rpartition(local.url + "/")[2]
        record[key] = f"{way.format(outside=outside, store=local.url)}/{inside}"

    def divert_entries(manifest, records):
        if manifest["content"] == (what == "vector"):
            divert(records[0]["data_file"], "file_path")

    if what == "list":
        edit_metadata(local, lambda metadata: divert(metadata["snapshots"][-1], "manifest-list"))
    elif what == "index":
        edit_metadata(local, lambda metadata: divert(metadata["snapshots"][-1]["summary"], "floeberg.index"))
    elif what == "manifest":
        rewrite(Path(local.url), edit_list=lambda listed: divert(listed[0], "manifest_path"))
    else:
        rewrite(Path(local.url), divert_entries)
    moved = LocalStore(str(shutil.copytree(local.url, tmp_path / "moved", symlinks=True)), tmp_path / "more")
    with untouched(outside):
        local.fails("verify")
        run_everything(local, tmp_path)
    with untouched(outside), untouched(local.url):
        run_everything(moved, tmp_path)


@pytest.mark.parametrize("member", ["location", "write.data.path", "table-uuid"])
def test_metadata_that_names_another_place(local, outside, tmp_path, member):
    def edit(metadata):
        if member == "write.data.path":
            metadata["properties"] |= {
                member: f"{outside}/data",
                "write.metadata.path": f"{outside}/metadata",
            }
        else:
            metadata[member] = str(outside) if member == "location" else f"../{outside.name}".ljust(36, "/")

    edit_metadata(local, edit)
    with untouched(outside):
        if member == "table-uuid":  # it names a folder of the hot tier
            assert "table-uuid" in local.fails("ls")
        run_everything(local, tmp_path)


@pytest.mark.parametrize(
    "way",
    ["{store}-outside", "{store}/../store-outside", "{store}/%2e%2e/store-outside", "s3://other", "{disk}"],
)
def test_a_path_that_leads_out_of_a_prefix(remote, s3, proxy, outside, tmp_path, way):
    remote.add(FILES)

    def divert(metadata):
        last = metadata["snapshots"][-1]
        place = way.format(store=remote.url, disk=outside)
        last["manifest-list"] = last["manifest-list"].replace(remote.url, place)
        last["summary"]["floeberg.index"] = f"{place}/{last['summary']['floeberg.index']}"

    edit_metadata(remote, divert)
    with untouched(outside):
        remote.fails("verify")
        run_everything(remote, tmp_path)
    bucket, inside = (
        remote.url.removeprefix("s3:/").removesuffix(remote.place.prefix),
        remote.place.prefix + "/",
    )
    for request in proxy.requests:
        assert f"{request.path}/".startswith(bucket)
        if "delete" in request.query:
            keys = re.findall("<Key>(.*?)</Key>", request.body.decode())
        else:
            keys = [request.query.get("prefix", request.path.removeprefix(bucket))]
        assert keys and all(key.startswith(inside) and "/../" not in key for key in keys), keys


def test_purge_refuses_a_pack_that_is_said_to_lie_elsewhere(local, outside):
    local("gc", "--older-than", "0s")

    def divert(manifest, records):
        file = records[0]["data_file"]
        if not manifest["content"]:
            file["file_path"] = file["file_path"].replace(local.url, str(outside))

    rewrite(Path(local.url), divert)
    objects = local.objects()
    assert "not inside it" in local.fails("purge", "a", "--yes")
    assert local.objects() == objects


def replace_with_link(store, name, outside):
    shutil.move(f"{store.url}/{name}", store.new_folder())
    os.symlink(outside / name, f"{store.url}/{name}")


@pytest.mark.parametrize("folder", ["data", "packs", "_index", "metadata"])
def test_a_folder_that_is_a_link(local, outside, tmp_path, folder):
    replace_with_link(local, folder, outside)
    with untouched(outside):
        read = ["verify"] if folder == "data" else ["cat", "a"]  # which needs no row
        # A listing does not go through the link, so these would find nothing to erase.
        for words in (["verify", "--absent", "-"], ["purge", "a", "--yes"], ["gc"], read):
            assert f"{folder}' is a symbolic link" in local.fails(*words, input=b"a")
        run_everything(local, tmp_path)


@pytest.mark.parametrize(
    "like",
    [("", ".parquet"), ("data/", ".puffin"), ("_index/", ""), ("", ".avro"), ("", ".json")],
    ids="*".join,
)
def test_objects_that_are_links(local, outside, tmp_path, like):
    for name in [*local.objects_like(*like), "metadata/version-hint.text"]:
        replace_with_link(local, name, outside)
    with untouched(outside):
        assert "is a symbolic link" in local.fails("verify")
        run_everything(local, tmp_path)


@pytest.mark.parametrize("folder", ["data/", "packs/", "_index/", "metadata/snap", "metadata/version-hint"])
def test_no_command_waits_for_an_object_that_is_a_pipe(local, no_tier, tmp_path, folder):
    local.add(FILES)
    for name in local.objects_like(folder):
        local.remove(name)
        os.mkfifo(f"{local.url}/{name}")
    run_everything(local, tmp_path)


def test_the_store_itself_may_be_a_link(local, tmp_path):
    local.add(FILES)
    os.symlink(local.url, tmp_path / "link")
    linked = LocalStore(str(tmp_path / "link"), tmp_path / "more")
    linked("purge", "a", "--yes")
    assert linked.files() == {"b": b"second", "c": b"third"}
