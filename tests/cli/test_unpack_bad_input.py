"""A bad archive fails with its name and its member's, and commits nothing."""

import gzip
import lzma
import random
import signal
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard
from support.archives import hard_link, link, member, tar_of, zip_of
from support.command import FLOEBERG, MIB, flip, write_tree
from support.programs import run

FILES = {"first": b"1" * 100, "second": random.Random(1).randbytes(600_000), "third": b"3"}
TAR = tar_of(FILES, format=tarfile.GNU_FORMAT)
THIRD = TAR.index(b"third\0")
TGZ, TZST = gzip.compress(TAR, 1), zstandard.ZstdCompressor(write_checksum=True).compress(TAR)
TXZ = lzma.compress(TAR, preset=0)
ZIP, DEFLATED = zip_of(FILES), zip_of(FILES, zipfile.ZIP_DEFLATED)
ENTRY = ZIP.rindex(b"PK\1\2")

CASES = {
    "cut-in-content.tar": (TAR[:300_000], "at its member 'second'", "cut short at byte 300000"),
    "cut-in-header.tar": (TAR[: THIRD + 100], "after its member 'second'", "cut short"),
    "cut-between.tar": (TAR[:THIRD], "after its member 'second'", "cut short"),
    "header.tar": (flip(TAR, THIRD + 1), "after its member 'second'", "damaged"),
    "zeroed.tar": (TAR[:1024] + bytes(1024) + TAR[2048:], "after its member 'first'", "damaged"),
    "joined.tar": (TAR + TAR, "after its member 'third'", "several joined"),
    "empty.tar": (b"", "it is empty"),
    "page.tar": (b"<html>" * 200, "neither tar nor zip"),
    "cut.tgz": (TGZ[:300_000], "at its member 'second'", "cut short at byte 300000"),
    "cut-trailer.tgz": (TGZ[:-3], "its member 'third'", "cut short"),
    "flip.tgz": (flip(TGZ, 300_000), "its member", "damaged"),
    "cut.tar.zst": (TZST[:300_000], "at its member 'second'", "cut short"),
    "flip.tar.zst": (flip(TZST, 300_000), "its member", "damaged"),
    "cut.txz": (TXZ[:300_000], "at its member 'second'", "cut short at byte 300000"),
    "cut-trailer.txz": (TXZ[:-3], "its member 'third'", "cut short"),
    "flip.txz": (flip(TXZ, 300_000), "its member", "damaged"),
    "cut.zip": (ZIP[:300_000], "at its member 'second'", "cut short"),
    "cut-directory.zip": (ZIP[:-30], "its member 'third'", "cut short"),
    "flip.zip": (flip(ZIP, 300_000), "at its member 'second'", "damaged"),
    "flip-deflated.zip": (flip(DEFLATED, 300_000), "at its member 'second'", "damaged"),
    "directory.zip": (flip(ZIP, ENTRY), f"damaged at byte {ENTRY}"),
    "shared.zip": (ZIP[: ENTRY + 42] + bytes(4) + ZIP[ENTRY + 46 :], "lists 3 members, but it has 2"),
    "up.tar": (tar_of({"../a": b""}), "its member '../a'", "could leave"),
    "up-later.zip": (zip_of({"a/../../b": b""}), "its member 'a/../../b'", "could leave"),
    "up-link.tar": (tar_of([hard_link("a", "../b")]), "its member 'a'", "could leave"),
    "through-link.tar": (tar_of([link("d", "/etc"), member("d/x")]), "'d/x' of", "a file or a link"),
    "lost-link.tar": (tar_of([hard_link("a", "b")]), "its member 'a'", "no member before it"),
    "latin.tar": (tar_of({"caf\udce9": b""}), "its member 'caf\\xe9'", "not valid UTF-8"),
    "long.tar": (tar_of({"d/" * 2048 + "x": b""}), "its member 'd/d/", "4096"),
    "time.tar": (tar_of([member("a", mtime=2**50)]), "its member 'a'", "years 1 to 9999"),
    "nameless.tar": (tar_of({".": b"1"}), "its member '.'", "needs a name"),
}


def assert_refused(store, message, *parts):
    assert all(part in message for part in parts), message
    assert store.version() == 0
    assert not store.objects_like(suffix=".parquet")


@pytest.mark.parametrize("name", CASES)
def test_a_bad_archive_commits_nothing(local, tmp_path, name):
    content, *parts = CASES[name]
    source = write_tree(tmp_path / "source", {"a-good.tar": tar_of({"good": b"1"}), name: content})
    assert_refused(local, local.fails("add", source, "--unpack"), f"/{name}'", *parts)


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("cut", "flip"))])
def test_so_it_is_from_a_pipe(local, name):
    content, *parts = CASES[name]
    assert_refused(local, local.fails("add", "-", "--unpack", input=content), "'standard input'", *parts)


def test_an_encrypted_zip_is_refused(local, tmp_path):
    run("zip", "-qP", "word", "a.zip", "secret", cwd=write_tree(tmp_path, {"secret": b"1"}))
    assert_refused(
        local, local.fails("add", tmp_path / "a.zip", "--unpack"), "a.zip'", "'secret'", "encrypted"
    )
    local("add", tmp_path / "a.zip", "--unpack", "--exclude", "secret")


def test_excluding_a_member_gets_past_its_name(local):
    local("add", "-", "--unpack", "--exclude", "caf?", input=tar_of({"caf\udce9": b"", "a": b""}))
    assert local.paths() == ["a"]


@pytest.mark.parametrize(
    "other", [{"2.tar": tar_of({"a": b"2"})}, {"2.zip": zip_of({"c": b"", "b": b""})}, {"b": b""}]
)
def test_two_sources_may_not_give_one_path(local, tmp_path, other):
    source = write_tree(tmp_path / "source", {"1.tar": tar_of({"a": b"1", "b": b"1"}), **other})
    assert_refused(local, local.fails("add", source, "--unpack"), "two sources give one path", "/1.tar'")


def test_the_default_limit_refuses_a_bomb_at_once(local, tmp_path):
    with open(tmp_path / "holes", "wb") as holes:
        holes.truncate(2 << 30)
    run("tar", "-cSf", "bomb.tar", "holes", cwd=tmp_path)
    message = local.fails("add", tmp_path / "bomb.tar", "--unpack")
    assert_refused(local, message, "/bomb.tar'", "'holes'", "limit of 1073741824 bytes")


@pytest.mark.parametrize(
    "archive",
    [
        tar_of({"a": bytes(MIB), "b": bytes(MIB)}, "w:gz"),
        zip_of({"a": bytes(MIB), "b": bytes(MIB)}, zipfile.ZIP_DEFLATED),
        tar_of([member("a", bytes(MIB)), hard_link("b", "a")]),
    ],
    ids=["tar", "zip", "links"],
)
def test_the_limit_can_be_set(local, archive):
    message = local.fails("add", "-", "--unpack", "--unpack-limit", "1.5M", input=archive)
    assert_refused(local, message, "'standard input'", "'b'", "limit of 1572864 bytes")
    local("add", "-", "--unpack", "--unpack-limit", "3MB", input=archive)
    assert local.paths() == ["a", "b"]


@pytest.mark.parametrize(
    "words, cause",
    [
        ("-", "needs --unpack"),
        ("- - --unpack", "only once"),
        ("- --unpack --exclude-from -", "only once"),
        (". --unpack-limit 1G", "needs --unpack"),
        (". --unpack --unpack-limit 0", "above 0"),
        (". --unpack --unpack-limit lots", "'lots'"),
    ],
)
def test_a_wrong_call_makes_no_store(local, words, cause):
    assert cause in local.fails("add", *words.split(), status=2)
    assert not Path(local.url).exists()


def test_an_object_that_changes_between_two_reads_is_refused(remote, s3, proxy):
    s3.put("a.tar", tar_of({"a": bytes(4 * MIB)}))

    def replace(request):
        if request.path.endswith("/a.tar") and not request.headers["range"].startswith("bytes=0-"):
            s3.put("a.tar", tar_of({"a": b"1" * 4 * MIB}))

    proxy.rule = replace
    assert_refused(remote, remote.fails("add", f"{s3.url}/a.tar", "--unpack"), "a.tar' changed while")


@pytest.mark.threaded
def test_ctrl_c_ends_the_wait_for_a_pipe(local):
    command = [FLOEBERG, "add", local.url, "-", "--unpack"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(TAR[:300_000])  # more than a pipe holds, so the command is reading
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert_refused(
            local, process.stderr.read().decode(), "nothing was committed", "run the command again"
        )
