"""`get STORE -`: a stream that GNU tar, Python's tarfile and WebDataset read."""

import io
import os
import random
import tarfile

import pytest
from support.command import FLOEBERG, MIB, describe_tree, flip, on_terminal, traffic, write_tree
from support.programs import run

# A pax record counts its own digits, which is delicate where their number grows.
NAME_LENGTHS = [99, 100, 101, 989, 990, 991, 992]
TIMES_US = [0, 1_700_000_000_000_000, 1_700_000_000_000_001, -1_500_000, -(10**6), (2**33 + 1) * 10**6]


def long_name(length):
    return "/".join(["d" * 199] * (length // 200) + ["n" * (length % 200)])


def test_gnu_tar_unpacks_what_was_added(store, tmp_path):
    draw = random.Random(1)
    files = {long_name(length): b"long" for length in NAME_LENGTHS}
    files |= {f"size/{size}": draw.randbytes(size) for size in [0, 1, 511, 512, 513, 8 * MIB, 8 * MIB + 1]}
    files |= {name: name.encode() for name in ["\u00e9", "e\u0301", "a\nb", "e\u0301" * 60, "z"]}
    files |= {f"time/{time}": b"t" for time in TIMES_US}
    source = write_tree(tmp_path / "source", files)
    for time in TIMES_US:
        os.utime(source / f"time/{time}", ns=(0, time * 1000))
    (source / "z").chmod(0o750)
    (source / "link").symlink_to("z")
    (source / "size/far").symlink_to(long_name(300))
    store("add", source)

    stream = store("get", "-").stdout
    out = write_tree(tmp_path / "out", {})
    assert not run("tar", "-xp", "--warning=no-timestamp", "-C", out, input=stream).stderr
    assert describe_tree(out) == describe_tree(source)
    with tarfile.open(fileobj=io.BytesIO(stream)) as archive:
        assert archive.getnames() == store.paths()


def test_webdataset_finds_samples_whose_files_came_in_different_commits(local, tmp_path):
    import webdataset

    local.add({f"train/{i:03}.jpg": b"image %d" % i for i in range(50)})
    local.add({f"train/{i:03}.cls": b"%d" % i for i in range(50)} | {"val/0.cls": b"0"})
    shard = f"pipe:{FLOEBERG} get {local.url} - train"
    samples = [(s["__key__"], s["jpg"], s["cls"]) for s in webdataset.WebDataset(shard, shardshuffle=False)]
    assert samples == [(f"train/{i:03}", b"image %d" % i, b"%d" % i) for i in range(50)]


def test_an_empty_selection_is_an_empty_archive(local):
    local.add({"a": b"a"})
    assert not run("tar", "-t", input=local("get", "-", "--from", "-", input=b"").stdout).stdout
    assert not local("get", "-", "missing", status=1).stdout


def test_many_files_take_few_requests(remote):
    remote.add({f"{i:04}": bytes(100) for i in range(1000)})
    assert traffic(remote("get", "-", "--stats"))["requests"] <= 5


@pytest.mark.parametrize("size", [10, 9 * MIB])
def test_a_damaged_file_leaves_a_stream_that_tar_refuses(local, size):
    local.add({"a": bytes(9 * MIB), "b": random.Random(1).randbytes(size)})
    pack, offset = local.locate("b")
    local.write(pack, flip(local.read(pack), offset + size - 1))
    result = local("get", "-", status=1)
    assert b"'b'" in result.stderr
    assert b"Unexpected EOF" in run("tar", "-t", input=result.stdout, status=2).stderr


def test_the_stream_has_standard_output_to_itself(local):
    local.add({"a": b"a"})
    assert not on_terminal("get", local.url, "-", stream="stdout", status=2)
    assert "--json" in local.fails("get", "-", "--json", status=2)
