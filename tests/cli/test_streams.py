"""Terminals, pipes, closed descriptors and signals."""

import os
import random
import signal
import subprocess
import threading

import pytest
from support.command import FLOEBERG, MIB, json_lines, on_terminal, traffic, write_tree
from support.programs import run

noise = random.Random(1).randbytes

NASTY = ["bell\a", "c1\x9b2J", "esc\x1b[2J", "it's\n\\"]


def has_controls(shown):
    return any(
        not character.isprintable() for character in shown.decode().replace("\n", "").replace("\t", "")
    )


def test_names_are_quoted_on_a_terminal_only(local):
    local.add(dict.fromkeys([*NASTY, "plain é"], b""), "-m", NASTY[2])
    assert local("ls").stdout.decode() == "".join(name + "\n" for name in [*NASTY, "plain é"])

    *quoted, plain = on_terminal("ls", local.url, stream="stdout").splitlines()
    assert plain.decode() == "plain é"
    assert run("bash", "-c", b"printf '%s\\0' " + b" ".join(quoted)).stdout.decode().split("\0")[:-1] == NASTY

    pack = f"{local.url}/{local.locate(NASTY[0])[0]}"
    for words in [
        ["ls", local.url, "-l"],
        ["ls", local.url, "--json"],
        ["stat", local.url, NASTY[1]],
        ["log", local.url],
        ["rm", local.url, "-n", *NASTY],
        ["inspect", pack],
    ]:
        assert not has_controls(on_terminal(*words, stream="stdout"))
    for words, status in [
        (["cat", local.url, "no" + NASTY[2]], 1),
        (["ls", local.url, "no" + NASTY[1]], 1),
        ([NASTY[2]], 2),
    ]:
        assert not has_controls(on_terminal(*words, stream="stderr", status=status))


def test_progress_shows_on_a_terminal_only(local, tmp_path):
    source = write_tree(tmp_path / "in", {f"f{n}": bytes(1000) for n in range(100)})
    for words in [["add", local.url, source], ["get", local.url, tmp_path / "out"], ["verify", local.url]]:
        shown = on_terminal(*words, stream="stderr")
        assert b" file" in shown and shown.endswith(b"\r\x1b[K")
        assert on_terminal(*words, "--quiet", stream="stderr") == b""
    assert local("verify").stderr == b""


def test_quiet_leaves_only_data(local, tmp_path):
    source = write_tree(tmp_path / "in", {"a": b"1", "b": b"2"})
    for words in [["add", source], ["get", tmp_path / "out"], ["verify"], ["rm", "b"]]:
        result = local(*words, "-q")
        assert result.stdout + result.stderr == b""
    assert local("ls", "-q").stdout == b"a\n"


def test_stats_end_standard_error_even_after_a_failure(store, tmp_path):
    source = write_tree(tmp_path / "in", {"a": noise(100_000)})
    assert traffic(store("add", source, "--stats"))["bytes_written"] > 100_000
    read = traffic(store("cat", "a", "--stats"))
    assert (read["bytes_read"] >= 100_000, read["bytes_written"]) == (True, 0)
    assert traffic(store("cat", "absent", "--stats", status=1))["requests"] > 0


@pytest.mark.parametrize("words", [["cat", "small"], ["cat", "big"], ["ls"], ["log"], ["info", "--json"]])
@pytest.mark.parametrize(
    ("redirection", "cause"), [(">/dev/full", "No space left"), (">&-", "Bad file descriptor")]
)
def test_output_that_cannot_be_written_is_an_error(local, words, redirection, cause):
    local.add({"small": b"1", "big": bytes(9 * MIB)})
    assert f"standard output: {cause}" in local.fails(
        *words, via=["sh", "-c", f'exec "$@" {redirection}', "sh"]
    )


def test_closed_descriptors_do_not_become_the_stores_files(local, tmp_path):
    source = write_tree(tmp_path / "in", {"a": b"1"})
    os.mkfifo(source / "warned of")
    local("add", source, "-q", via=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    local("verify")
    assert "version 2 was committed" in local.fails("rm", "a", via=["sh", "-c", 'exec "$@" >&-', "sh"])


def start(*words, **options):
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([FLOEBERG, *words], **{**streams, **options})


def test_a_closed_pipe_ends_quietly(store):
    store.add({"big": bytes(9 * MIB)})
    with start("cat", store.url, "big") as process:
        process.stdout.read(1)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)


def test_a_pipe_that_does_not_block_gets_everything(local):
    local.add({f"{n:0200}": b"" for n in range(1000)})
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with start("ls", local.url, "--json", stdout=writing) as process, open(reading, "rb") as output:
        os.close(writing)
        assert len(json_lines(b"".join(iter(lambda: output.read1(512), b"")))) == 1000
    assert process.returncode == 0


def test_ctrl_c_while_a_pipe_is_full(local):
    local.add({"big": bytes(9 * MIB)})
    with start("cat", local.url, "big") as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


@pytest.mark.threaded
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_add_leaves_nothing(local, tmp_path, number):
    local.add({"a": b"1"})
    before = local.objects()
    with open(tmp_path / "huge", "wb") as sparse:
        sparse.truncate(8 << 30)
    with start("add", local.url, tmp_path / "huge") as process:
        while local.objects() == before:
            assert process.poll() is None
        process.send_signal(number)
        said = (
            b"floeberg: interrupted; nothing was committed\nfloeberg: run the command again to start over\n"
        )
        assert process.communicate() == (b"", said)
    assert process.returncode == -number
    assert local.objects() == before


@pytest.mark.threaded
def test_ctrl_c_during_an_upload_aborts_it(remote, proxy, tmp_path):
    remote.add({"a": b"1"})
    before, uploading, interrupted = remote.objects(), threading.Event(), threading.Event()

    def hold_parts(request):
        if "partNumber" in request.query:
            uploading.set()
            interrupted.wait(60)

    proxy.rule = hold_parts
    with start("add", remote.url, write_tree(tmp_path / "in", {"big": noise(50 * MIB)})) as process:
        assert uploading.wait(60)
        process.send_signal(signal.SIGINT)
        assert b"nothing was committed" in process.communicate()[1]
        interrupted.set()
    assert remote.objects() == before


def test_a_low_descriptor_limit_is_raised(local, tmp_path):
    files = {f"d{n}/e/f": b"1" for n in range(100)}
    local("add", write_tree(tmp_path / "in", files), via=["prlimit", "--nofile=6:"])
    assert local.files() == files
