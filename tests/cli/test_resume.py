"""An `add` that is stopped and run again uploads only what is left."""

import os
import random
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from support.archives import member, tar_of
from support.command import FLOEBERG, MIB, write_tree
from support.programs import wait_until

LARGE = 65 * MIB  # has a pack of its own


def test_a_killed_import_of_an_archive_goes_on(local, tier):
    """Its first member is unchanged, and its second differs only at its end."""

    def archive(last):
        return tar_of(
            [member("a", bytes(LARGE)), member("b", bytes(LARGE) + last), member("c", bytes(9 * MIB))]
        )

    with subprocess.Popen([FLOEBERG, "add", local.url, "-", "--unpack"], stdin=subprocess.PIPE) as process:
        process.stdin.write(archive(b"1")[:-MIB])
        process.stdin.flush()
        wait_until(lambda: process.poll() is not None or len(local.objects_like("packs/", ".parquet")) >= 2)
        assert process.poll() is None
        process.kill()
    [journal] = (tier / "resume-1").iterdir()
    before = local.objects_like("packs/", ".parquet")

    local("add", "-", "--unpack", input=archive(b"2"))
    assert (len(before), len(local.objects_like("packs/", ".parquet")), local.json("info")[0]["packs"]) == (
        2,
        4,
        3,
    )
    assert local("cat", "b").stdout == bytes(LARGE) + b"2"
    assert not journal.exists()
    local("verify")


def test_a_failed_import_goes_on_and_other_engines_read_its_packs(local, tmp_path, monkeypatch):
    monkeypatch.delenv("FLOEBERG_CACHE_DIR")
    files = {f"{i:03}": bytes([i]) * MIB for i in range(135)}
    source = write_tree(tmp_path / "source", {"0.tar": tar_of(files)[:-MIB]})
    assert "run the command again to go on" in local.fails("add", source, "--unpack", "--compress=none")
    assert list(Path.home().glob(".cache/floeberg/resume-1/*"))
    write_tree(source, {"0.tar": tar_of(files)})
    assert (
        local.json("add", "source/", "--unpack", "--compress=none", cwd=tmp_path)[-1]["bytes_written"]
        < 10 * MIB
    )
    for path in ["000", "126", "134"]:
        rows = local.table().scan(f"path = '{path}' and size = {MIB}", ("path",)).to_arrow().to_pylist()
        assert rows == [{"path": path}]
    local("verify")


@pytest.mark.threaded
@pytest.mark.parametrize(
    "number, count, size",
    [
        (signal.SIGINT, 2, LARGE),
        pytest.param(signal.SIGKILL, 2000, 10**6, marks=pytest.mark.large),
        pytest.param(signal.SIGINT, 2000, 10**6, marks=pytest.mark.large),
    ],
)
def test_an_import_to_s3_that_is_stopped_at_80_percent(remote, proxy, tier, tmp_path, number, count, size):
    source = write_tree(tmp_path / "source", {})
    for i in range(count):
        with open(source / f"{i:04}", "wb") as sparse:
            sparse.write(random.Random(i).randbytes(100))
            sparse.truncate(size)
    reached, stopped, sent = threading.Event(), threading.Event(), []

    def hold(request):
        sent.append(len(request.body))
        if request.method == "PUT" and sum(sent) >= 0.8 * count * size:
            reached.set()
            assert stopped.wait(120)

    proxy.rule = hold
    words = source, "--compress=none"
    with subprocess.Popen([FLOEBERG, "add", remote.url, *words], stderr=subprocess.PIPE) as process:
        assert reached.wait(600)
        wait_until(lambda: any(name.endswith(".parquet") for name in remote.place.names()))
        wait_until(lambda: any(tier.glob("resume-1/*")))
        process.send_signal(number)
        stopped.set()
        said = process.communicate()[1].decode()
    assert process.returncode == -number
    if number == signal.SIGINT:
        assert "nothing was committed" in said and "run the command again to go on" in said
        assert not remote.place.open_uploads()

    proxy.rule = lambda request: sent.append(len(request.body))
    sent.clear()
    remote("add", *words)
    print(f"uploaded again: {sum(sent) / (count * size):.1%}")
    assert sum(sent) <= max(0.4 * count * size, size + MIB)
    assert [(e["path"], e["size"]) for e in remote.json("ls")] == [
        (name, size) for name in sorted(os.listdir(source))
    ]
    remote("verify")
