"""What `add` takes, skips and removes."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import xxhash
from support.command import MIB, traffic, write_tree

TREE = {"a.jpg": b"a", "b.txt": b"b", "img/c.jpg": b"c", "img/raw/d.jpg": b"d", "img2/e.txt": b"e"}


def counts(summary):
    return [summary[key] for key in ("added", "replaced", "removed", "skipped")]


def test_folders_give_their_contents_and_files_their_base_names(store, tmp_path):
    source = write_tree(tmp_path / "in", TREE)
    store("add", source / "img", f"file://{source}/img2/e.txt", "--prefix", "x/y/")
    assert store.files() == {"x/y/c.jpg": b"c", "x/y/raw/d.jpg": b"d", "x/y/e.txt": b"e"}


def test_an_empty_folder_makes_a_store_at_version_0(store):
    assert store.add({})["committed"] is False
    assert (store.version(), store.paths(), store.json("log"), store.files()) == (0, [], [], {})
    assert store.json("verify") == [{"version": 0, "files": 0, "bytes": 0}]


def test_no_change_makes_no_commit(store, tmp_path):
    source = write_tree(tmp_path / "in", TREE)
    assert store("add", source).stdout.startswith(b"Version 1: 5 added, ")
    before = store.objects()
    assert store("add", source).stdout == b"Nothing to change: the store stays at version 1\n"
    assert store.objects() == before

    write_tree(source, {"b.txt": b"longer", "new": b""})
    assert counts(store.json("add", source)[0]) == [1, 1, 0, 4]
    assert store.files() == {**TREE, "b.txt": b"longer", "new": b""}


def test_checksum_goes_by_bytes_not_times(store, tmp_path):
    source = write_tree(tmp_path / "in", {"same time": b"old", "same bytes": b"old"})
    store("add", source)
    time_ns = (source / "same time").stat().st_mtime_ns
    (source / "same time").write_bytes(b"new")
    os.utime(source / "same time", ns=(time_ns, time_ns))
    os.utime(source / "same bytes", (1, 1))
    assert counts(store.json("add", source, "--checksum")[0]) == [0, 1, 0, 1]
    assert store.files() == {"same time": b"new", "same bytes": b"old"}


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--include", "*.jpg"], ["a.jpg", "img/c.jpg", "img/raw/d.jpg"]),
        (["--include", "img", "--include", "b.*"], ["b.txt", "img/c.jpg", "img/raw/d.jpg"]),
        (["--exclude", "img", "--exclude", "/a.jpg"], ["b.txt", "img2/e.txt"]),
        (["--include", "*.jpg", "--exclude", "raw/"], ["a.jpg", "img/c.jpg"]),
        (["--include", "img/**/*.jpg", "--prefix", "p"], ["p/img/c.jpg", "p/img/raw/d.jpg"]),
    ],
)
def test_globs(local, flags, expected):
    local.add(TREE, *flags)
    assert local.paths() == expected


def test_exclude_from_is_literal(local, tmp_path):
    (tmp_path / "list").write_text("*.txt\nimg\na.jpg\n")
    local.add(TREE, "--exclude-from", tmp_path / "list")
    assert local.paths() == ["b.txt", "img2/e.txt"]


def test_mirror_stays_within_the_prefix_and_the_globs(store):
    store.add({**TREE, "img/notes.txt": b"n"})
    summary = store.add({"f.jpg": b"f"}, "--mirror", "--prefix", "img", "--include", "*.jpg")
    assert counts(summary) == [1, 0, 2, 0]
    assert store.paths() == ["a.jpg", "b.txt", "img/f.jpg", "img/notes.txt", "img2/e.txt"]


def test_dry_run_lists_the_changes_and_writes_nothing(store, tmp_path):
    source = write_tree(tmp_path / "in", {"gone": b"1", "kept": b"2", "changed": b"3"})
    assert store("add", source, "-qn").stdout == b"A\tchanged\nA\tgone\nA\tkept\n"
    assert traffic(store("add", source, "-n", "--stats"))["bytes_written"] == 0
    assert store.objects() == []

    store("add", source)
    before = store.objects()
    (source / "gone").unlink()
    write_tree(source, {"changed": bytes(1000), "new": bytes(5000)})
    *changes, summary = store.json("add", source, "--mirror", "--dry-run")
    assert [(line["change"], line["path"]) for line in changes] == [
        ("M", "changed"),
        ("D", "gone"),
        ("A", "new"),
    ]
    assert (counts(summary), summary["committed"]) == ([1, 1, 1, 1], False)
    assert summary["bytes_written"] >= 6000
    assert store("rm", "kept", "--dry-run").stdout.startswith(b"D\tkept\nDry run: 1 removed")
    assert store.objects() == before


def test_two_sources_for_one_path(store, tmp_path):
    one, two = (write_tree(tmp_path / name, {"x": b""}) for name in ("one", "two"))
    message = store.fails("add", one, two)
    assert "one/x" in message and "two/x" in message
    assert store.version() == 0


@pytest.mark.threaded
def test_writers_at_once_all_commit(store, tmp_path):
    sources = [
        write_tree(tmp_path / f"in{n}", {f"file{n}": b"%d" % n, "shared": b"%d" % n}) for n in range(4)
    ]
    with ThreadPoolExecutor() as pool:
        versions = list(pool.map(lambda source: store.json("add", source)[0]["version"], sources))
    assert sorted(versions) == [1, 2, 3, 4]
    assert store.files() == {**{f"file{n}": b"%d" % n for n in range(4)}, "shared": b"%d" % versions.index(4)}
    store("verify")


@pytest.mark.threaded
@pytest.mark.parametrize("change", ["grows", "shrinks", "vanishes"])
def test_a_source_that_changes_while_it_is_read(local, tmp_path, change):
    content = random.Random(1).randbytes(2 * MIB)
    source = write_tree(tmp_path / "in", {"restless": content})
    local("add", source)
    stop = threading.Event()

    def disturb():
        path = source / "restless"
        while not stop.is_set():
            path.write_bytes(content)
            if change == "vanishes":
                path.unlink()
            for step in range(0 if change == "vanishes" else 200):
                os.truncate(path, len(content) + step * (4096 if change == "grows" else -4096))

    with ThreadPoolExecutor() as pool:
        disturbing = pool.submit(disturb)
        try:
            for _ in range(10):
                result = local("add", source, status={0, 1})
                assert result.returncode == 0 or b"restless" in result.stderr
                [entry], stored = local.json("stat", "restless"), local("cat", "restless").stdout
                assert (entry["size"], entry["checksum"]) == (
                    len(stored),
                    "XXH3:" + xxhash.xxh3_64_hexdigest(stored),
                )
        finally:
            stop.set()
        disturbing.result()
