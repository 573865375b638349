"""`ls`, `cat`, `get`, `stat`, `rm`, `log` and `info` on sound stores."""

import os
import random
import shutil
import stat
from datetime import UTC, datetime

import pytest
import xxhash
from support.command import MIB, describe_tree, is_sanitized, peak_memory, read_tree, traffic, write_tree

TREE = {"*": b"star", "img.txt": b"t", "img/a": b"aa", "img/sub/b": b"bbb", "img2/c": b"cccc"}


@pytest.mark.threaded
def test_a_real_tree_comes_back_identical(store, tmp_path):
    source = tmp_path / "in"
    shutil.copytree("/usr/include/linux", source / "linux", symlinks=True)
    write_tree(source, {"tool": b"#!/bin/sh\n", "secret": b"s", "empty": b"", "old": b"o"})
    (source / "tool").chmod(0o755)
    (source / "secret").chmod(0o400)
    os.utime(source / "old", ns=(0, -1_234_567_000))
    for name, target in [("to file", "tool"), ("to folder", "linux"), ("to nothing", "/no/such/file")]:
        (source / name).symlink_to(target)
    expected = describe_tree(source)
    assert len(expected) > 500

    store("add", source)
    store("rm", "-r", "linux")
    store("get", tmp_path / "first", "--at", "1")
    assert describe_tree(tmp_path / "first") == expected
    store("get", tmp_path / "second")
    assert describe_tree(tmp_path / "second") == {
        k: v for k, v in expected.items() if not k.startswith("linux/")
    }
    assert store.json("verify", "--at", "1")[0]["files"] == len(expected)


def test_ls(store):
    store.add(TREE)
    for words, expected in [
        ([], "* img.txt img/ img2/"),
        (["/"], "* img.txt img/ img2/"),
        (["img"], "img/a img/sub/"),
        (["img/"], "img/a img/sub/"),
        (["img", "-r"], "img/a img/sub/b"),
        (["img/a"], "img/a"),
        (["*"], "*"),
    ]:
        assert store("ls", *words).stdout.decode() == expected.replace(" ", "\n") + "\n"
    assert "no file or folder 'im'" in store.fails("ls", "im")


def test_keys_of_ls_and_stat(store, tmp_path):
    source = write_tree(tmp_path / "in", {"d/f": b"other", "f": b"hello"})
    (source / "f").chmod(0o640)
    os.utime(source / "f", ns=(0, 1_700_000_000_012_345_678))
    store("add", source)
    expected = {
        "path": "f",
        "size": 5,
        "modified": "2023-11-14T22:13:20.012345Z",
        "checksum": "XXH3:" + xxhash.xxh3_64_hexdigest(b"hello"),
        "mode": stat.S_IFREG | 0o640,
        "attributes": {},
    }
    assert store.json("ls") == [
        {**dict.fromkeys(expected), "path": "d/", "mode": stat.S_IFDIR | 0o755},
        expected,
    ]
    assert store("ls", "-l", "f").stdout.split() == [b"-rw-r-----", b"5", b"2023-11-14T22:13:20Z", b"f"]

    name, offset = store.locate("f")
    assert store.json("stat", "f") == [{**expected, "object": f"{store.url}/{name}", "offset": offset}]
    assert store.read(name)[offset : offset + 5] == b"hello"
    assert expected["checksum"] in store("stat", "f").stdout.decode()


def test_compressed_and_divided_files_have_no_offset_and_are_read_in_ranges(local):
    block = random.Random(3).randbytes(MIB)
    files = {"text": b"all work and no play\n" * 1000, "raw pieces": block * 65}
    local.add({"text": files["text"], "compressed pieces": block[:999] * 70_000})
    local("add", write_tree(local.new_folder(), {"raw pieces": files["raw pieces"]}), "--compress", "none")
    files["compressed pieces"] = block[:999] * 70_000
    for (path, content), words in zip(
        files.items(), ["compressed", "in pieces", "in compressed pieces"], strict=True
    ):
        [entry] = local.json("stat", path)
        assert (entry["object"], entry["offset"], entry["size"]) == (None, None, len(content))
        assert local("stat", path).stdout.decode().endswith(f"stored:     {words}\n")
        at = min(8 * MIB, len(content)) - 50
        result = local("cat", path, "--range", f"{at}:100", "--stats")
        assert result.stdout == content[at : at + 100]
        assert traffic(result)["bytes_read"] < 100_000
        assert xxhash.xxh3_64(local("cat", path).stdout).digest() == xxhash.xxh3_64(content).digest()


def test_cat_keeps_the_order_asked_across_batches(store):
    generate = random.Random(2).randbytes
    files = {f"f{n}": generate(size) for n, size in enumerate([5 * MIB, 3, 5 * MIB, 0, 9 * MIB, 7])}
    store.add(files)
    asked = ["f5", "f0", "f1", "f2", "f4", "f3", "f1", "f0"]
    assert store("cat", *asked).stdout == b"".join(files[path] for path in asked)


def test_cat_of_many_paths_shares_requests(store):
    files = {f"f{n:04}": b"%d," % n for n in range(5000)}
    store.add(files)
    result = store("cat", *reversed(files), "--stats")
    assert result.stdout == b"".join(reversed(files.values()))
    if store.url.startswith("s3:"):
        assert traffic(result)["requests"] <= 6


def test_cat_range(store):
    store.add({"a": b"0123456789", "b": b"abcdef"})
    for text, expected in [("2:3", b"234"), ("7:", b"789"), ("8:100", b"89"), ("10:1", b""), ("0:0", b"")]:
        assert store("cat", "a", "--range", text).stdout == expected
    assert store("cat", "a", "b", "--range", "0:8").stdout == b"01234567abcdef"
    result = store("cat", "a", "b", "--range", "7:1", status=1)
    assert (result.stdout, b"past the end of 'b'" in result.stderr) == (b"", True)


@pytest.mark.threaded
def test_cat_streams_in_little_memory(store, tmp_path):
    content = random.Random(3).randbytes(MIB + 1) * 60
    store.add({"big": content})
    with open(tmp_path / "out", "wb") as out:
        peak = peak_memory("cat", store.url, "big", stdout=out)
    assert (tmp_path / "out").read_bytes() == content
    assert peak < 32 * MIB or is_sanitized()


def test_get_selects_and_replaces(store, tmp_path):
    store.add(TREE)
    assert store.files("img", "*", "img/a") == {"*": b"star", "img/a": b"aa", "img/sub/b": b"bbb"}
    out = write_tree(tmp_path / "out", {"img/a": b"stale and longer", "mine": b"m"})
    assert store.json("get", out) == [{"version": 1, "files": 5, "bytes": 14}]
    assert read_tree(out) == {**TREE, "mine": b"m"}


def test_rm(store):
    store.add(TREE)
    assert "img" in store.fails("rm", "img")
    assert "absent" in store.fails("rm", "img.txt", "absent")
    assert store.version() == 1
    store("rm", "*")
    store("rm", "img.txt", "absent", "--ignore-missing")
    assert not store.json("rm", "absent", "--ignore-missing")[0]["committed"]
    assert store.json("rm", "-r", "img")[0]["removed"] == 2
    assert (store.version(), store.paths()) == (4, ["img2/c"])
    assert store.files("--at", "1") == TREE


def test_log_and_info(store):
    start = datetime.now(UTC).replace(microsecond=0)
    first = store.add(TREE, "-m", 'a "first"\nmessage')
    store.add({"img/a": b"replaced"})
    store("rm", "img2/c", "--message", "third")
    log = store.json("log")
    assert [
        [line[key] for key in ("version", "operation", "message", "added", "removed")] for line in log
    ] == [
        [3, "delete", "third", 0, 1],
        [2, "overwrite", None, 1, 1],
        [1, "append", 'a "first"\nmessage', 5, 0],
    ]
    assert log[2]["snapshot_id"] == first["snapshot_id"]
    assert all(start <= datetime.fromisoformat(line["time"]) <= datetime.now(UTC) for line in log)
    assert store.json("log", "--at", "2") == log[1:]
    assert [line.split()[0] for line in store("log").stdout.splitlines()] == [b"3", b"2", b"1"]

    [info] = store.json("info")
    assert [info[key] for key in ("version", "files", "bytes", "packs")] == [3, 4, 16, 2]
    assert info["snapshot_id"] == log[0]["snapshot_id"]
    assert info["metadata_location"].removeprefix(store.url + "/") in store.objects_like(
        suffix=".metadata.json"
    )
    [info] = store.json("info", "--at", "1")
    assert (info["files"], info["packs"]) == (5, 1)
    pack = store.locate("img.txt")[0]
    listings = [name for name in store.objects_like(suffix=".parquet") if name.startswith("data/")]
    assert info["stored_bytes"] - len(store.read(pack)) in [len(store.read(name)) for name in listings]
    assert b"files:    4\n" in store("info").stdout
