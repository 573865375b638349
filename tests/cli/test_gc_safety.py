"""What gc and purge leave for a repair, gc on a full disk, and refs that another engine dropped."""

import json
import os
import random
import subprocess
import time
from pathlib import Path

import pytest
from support.command import FLOEBERG, edit_metadata, write_tree

HINT = "metadata/version-hint.text"


def whole_files(store):
    """By number."""
    found = {
        int(name.split(".")[0].removeprefix("metadata/v")): json.loads(store.read(name))
        for name in store.objects_like("metadata/v", ".json")
    }
    return {number: metadata for number, metadata in found.items() if "snapshots" in metadata}


@pytest.mark.parametrize("words", [["gc"], ["gc", "--older-than", "0s"], ["purge", "a", "--yes"]])
def test_two_equal_metadata_files_stay_whole(local, words):
    for files in ({"a": b"1", "b": b"2"}, {"b": b"3"}, {"c": b"4"}):
        local.add(files)
    local(*words)
    expected, objects = local.files(), local.objects()
    older, newest = sorted(whole_files(local))
    assert older + 1 == newest
    local("gc")
    assert local.objects() == objects

    local.remove(f"metadata/v{newest}.metadata.json")
    local.write(HINT, b"%d" % older)
    for commit in local.json("log"):
        local("verify", "--at", str(commit["version"]))
    assert local.files() == expected


def test_gc_adds_a_second_whole_file(local):
    local.add({"a": b"1"})
    local.write("metadata/v1.metadata.json", b'{"floeberg-stub":true}')
    local("gc")
    assert len(whole_files(local)) == 2


def test_gc_keeps_what_a_recent_repair_left(local):
    local.add({"a": b"1"})
    orphan = "data/0123456789abcdef.parquet"
    local.write(orphan, b"unreached")
    edit_metadata(local, lambda m: m["properties"].update({"floeberg.repaired": str(int(time.time()))}))
    assert b"a repair ran lately" in local("gc", "--uncommitted-older-than", "0s").stderr
    assert orphan in local.objects() and len(whole_files(local)) == 3
    local("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
    assert orphan not in local.objects()


@pytest.mark.parametrize("between", [[], ["gc"], ["purge", "other", "--yes"]])
def test_a_version_ages_from_when_another_engine_dropped_its_tag(local, between):
    local.add({"a": b"old"})
    local("tag", "kept")
    local.add({"a": b"new", "other": b"other"})

    def age_by_a_month(metadata):
        for entry in metadata["snapshots"] + metadata["snapshot-log"]:
            entry["timestamp-ms"] -= 30 * 86_400_000

    edit_metadata(local, age_by_a_month)
    local("gc")
    edit_metadata(local, lambda metadata: metadata["refs"].pop("kept"))
    local.add({"b": b"1"})
    if between:
        local(*between)
    for _ in range(2):
        local("gc")
        assert local("cat", "a", "--at", "1").stdout == b"old"
    local("gc", "--older-than", "0s")
    assert "expired" in local.fails("cat", "a", "--at", "1")


def test_hot_files_are_private(local, tier):
    local.add({"a": b"1"})
    modes = {path.stat().st_mode & 0o77 for path in (tier / "hot-1").rglob("*")}
    assert modes == {0}


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs of 2 MiB in a mount namespace of its own, reached through the process that holds it."""
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=2m tmpfs "$0" && echo ready && read line'
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("mounting is not allowed here")

        def run(*words, status=0):
            enter = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
            result = subprocess.run(
                [*enter, FLOEBERG, words[0], disk / "store", *words[1:]], capture_output=True
            )
            assert result.returncode == status, result.stderr
            return result

        yield run, Path(f"/proc/{holder.pid}/root{disk}")


def fill(path):
    with open(path, "ab", buffering=0) as filler, pytest.raises(OSError, match="No space"):
        while True:
            filler.write(bytes(4096))


@pytest.mark.parametrize("commits", [0, 1, 2, 20])
def test_gc_frees_a_full_disk(small_disk, tmp_path, commits):
    run, disk = small_disk
    noise = random.Random(commits).randbytes
    run("add", write_tree(tmp_path / "in", {}))
    for _ in range(commits):
        run("add", write_tree(tmp_path / "in", {"a": noise(5000)}))
    orphan = disk / "store/data/0123456789abcdef.parquet"
    orphan.parent.mkdir(exist_ok=True)
    for size in (80_000, 40_000):
        orphan.write_bytes(bytes(size))
        fill(disk / "filler")
        result = run("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
        assert not result.stderr and not orphan.exists()
        assert os.statvfs(disk).f_bavail >= 7
        assert not run("verify").stderr
        assert all(json.loads(path.read_bytes()) for path in disk.glob("store/metadata/v*.json"))
    if commits:
        assert run("cat", "a").stdout == (tmp_path / "in/a").read_bytes()
