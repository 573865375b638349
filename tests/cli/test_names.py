"""Names and sizes that other stores got wrong."""

import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import xxhash
from support.command import MIB, S3Store, is_sanitized, peak_memory, read_tree, write_tree

GIB = 1 << 30
URL_NAMES = ["a+b", "a b", "a%2Bb", "a#b?c"]


@pytest.mark.parametrize(
    "names",
    [
        URL_NAMES,
        ["\u00e9.txt", "e\u0301.txt", "A.txt", "a.txt"],
        ['q"\\', "line\nbreak", "\x1b[2J", "\U0001f9ca"],
    ],
)
def test_names_stay_distinct(store, names):
    files = {name: name.encode() for name in names}
    store.add(files)
    assert store.files() == files
    assert [entry["path"] for entry in store.json("ls")] == sorted(names, key=str.encode)
    assert [store("cat", name).stdout for name in names] == list(files.values())


def test_store_and_source_under_an_awkward_prefix(s3, tmp_path):
    files = {name: name.encode() for name in URL_NAMES}
    for name, content in files.items():
        s3.put(f"p+q r%/source/{name}", content)
    store = S3Store(s3, tmp_path, "p+q r%/store")
    store("add", f"{s3.url}/p+q r%/source")
    assert store.files() == files
    store("rm", "a b")
    store("verify")
    assert store.objects_like("data/", ".puffin")
    assert sorted(store.table().scan().to_arrow()["path"].to_pylist()) == ["a#b?c", "a%2Bb", "a+b"]


def test_the_longest_path(store, tmp_path):
    folder = "/".join(["d" * 254] * 16)
    name = "n" * (4096 - len(folder) - 1)
    store.add({name: b"deep"}, "--prefix", folder)
    assert store.paths() == [f"{folder}/{name}"]
    assert store("cat", f"{folder}/{name}").stdout == b"deep"

    # No system call takes a path this long, so the tree that `get` writes is checked by adding it again.
    store("get", tmp_path / "out", "--from", "-", input=f"{folder}/{name}\r\n".encode())
    assert store.json("add", tmp_path / "out", "--checksum")[0]["skipped"] == 1

    assert "4096" in store.fails("add", write_tree(tmp_path / "in", {name + "n": b""}), "--prefix", folder)
    assert store.version() == 1


def test_a_name_that_is_not_utf8(store, tmp_path):
    source = write_tree(tmp_path / "in", {"good": b"1", os.fsdecode(b"caf\xe9.txt"): b"2"})
    assert "caf\\xe9.txt" in store.fails("add", source)
    assert store.version() == 0
    store("add", source, "--exclude", "caf*")
    assert store.paths() == ["good"]


@pytest.mark.parametrize(("old", "new"), [("a", "a/b"), ("a/b", "a")])
def test_a_path_cannot_be_a_file_and_a_folder(store, tmp_path, old, new):
    store.add({old: b"old"})
    source = write_tree(tmp_path / "in", {new: b"new"})
    message = store.fails("add", source)
    assert "'a'" in message and "'a/b'" in message
    assert store.files() == {old: b"old"}
    store("add", source, "--mirror")
    assert store.files() == {new: b"new"}


def test_empty_files(store):
    store.add({"a": b"123", "b": b"", "c": b"", "d": b"45678"})
    store.add({"e": b"", "f": b""})
    assert store("cat", *"abcdef").stdout == b"12345678"
    assert store.files("b", "e", "f") == {"b": b"", "e": b"", "f": b""}
    store("verify")


def test_special_files_are_skipped_and_links_are_kept(local, tmp_path, monkeypatch):
    source = write_tree(tmp_path / "in", {"file": b"1"})
    monkeypatch.chdir(source)
    os.mkfifo("fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("plug")
    os.symlink("loop", "loop")
    os.symlink(".", "here")
    local.url = str(source / "inner")
    for _ in range(2):
        warnings = local("add", source).stderr.decode().splitlines()
        assert [
            name in line for name, line in zip(["fifo", "inner", "plug"], sorted(warnings), strict=True)
        ] == [True] * 3
    assert (local.version(), local.files()) == (1, {"file": b"1", "here": b".", "loop": b"loop"})


def test_get_writes_nothing_outside_dest(store, tmp_path):
    store.add({"d/x": b"stored", "f": b"stored"})
    outside, out = write_tree(tmp_path / "outside", {"f": b"mine"}), write_tree(tmp_path / "out", {})
    (out / "d").symlink_to(outside)
    (out / "f").symlink_to(outside / "f")
    assert "symbolic link" in store.fails("get", out, "d")
    store("get", out, "f")
    assert (out / "f").read_bytes() == b"stored"
    assert read_tree(outside) == {"f": b"mine"}


def digest(stream):
    state = xxhash.xxh3_64()
    while piece := stream.read(MIB):
        state.update(piece)
    return state.hexdigest()


@pytest.mark.parametrize(
    "size",
    [
        64 * MIB,
        64 * MIB + 1,
        *(pytest.param(size, marks=pytest.mark.large) for size in [2 * GIB + 1, 5 * GIB + 1]),
    ],
)
def test_large_file_in_bounded_memory(store, tmp_path, size):
    source = tmp_path / "sparse"
    with source.open("w+b") as file:
        for offset in [*range(0, size - 8, size // 7), size - 8]:
            file.seek(offset)
            file.write(offset.to_bytes(8, "big"))
        file.seek(0)
        expected = digest(file)
    try:
        peaks = {"add": peak_memory("add", store.url, source)}
        [entry] = store.json("stat", "sparse")
        assert (entry["size"], entry["checksum"]) == (size, f"XXH3:{expected}")
        assert store("cat", "sparse", "--range", f"{size - 8}:8").stdout == (size - 8).to_bytes(8, "big")

        reading, writing = os.pipe()
        with open(reading, "rb") as printed, ThreadPoolExecutor() as pool:
            hashing = pool.submit(digest, printed)
            with open(writing, "wb") as out:
                peaks["cat"] = peak_memory("cat", store.url, "sparse", stdout=out)
            assert hashing.result() == expected

        peaks["get"] = peak_memory("get", store.url, tmp_path / "out", stdout=subprocess.DEVNULL)
        with open(tmp_path / "out" / "sparse", "rb") as written:
            assert digest(written) == expected
        peaks["verify"] = peak_memory("verify", store.url)
        assert (peaks["cat"] < 32 * MIB and max(peaks.values()) < 512 * MIB) or is_sanitized(), peaks
    finally:
        shutil.rmtree(tmp_path)  # even after a failure
