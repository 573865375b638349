"""Ctrl-C during a commit: the user learns whether it happened, and does not wait for a silent server."""

import os
import signal
import subprocess
import threading

import pytest
from support.command import FLOEBERG
from support.proxy import Drop, Reply

import floeberg


@pytest.fixture
def noticed():
    """Set once the call has run Python's signal handlers."""
    return threading.Event()


@pytest.fixture
def ctrl_c(noticed):
    def handle(*_):
        noticed.set()
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, handle)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


def commits(request):
    return request.method == "PUT" and request.path.endswith("/v2.metadata.json")


def hints(request):
    return request.method == "PUT" and request.path.endswith("/version-hint.text")


def put(tx, size=3):
    with tx:
        tx.put("new", bytes(size))


@pytest.mark.parametrize(
    ("when", "fault"),
    [(commits, None), (commits, Drop(stall=True)), (commits, Reply(500, after_server=True)), (hints, None)],
    ids=["answered", "never answered", "failed after all", "at the hint"],
)
def test_a_commit_that_goes_through_says_so(s3, proxy, ctrl_c, noticed, when, fault):
    store = floeberg.open(s3.url, create=True)
    once = threading.Lock()

    def interrupt(request):
        if when(request) and once.acquire(blocking=False):
            ctrl_c()
            noticed.wait(120)
            return fault

    proxy.rule = interrupt
    tx = store.transaction()
    with pytest.raises(KeyboardInterrupt) as raised:
        put(tx)
    assert (tx.result["committed"], tx.result["version"], store.version) == (True, 1, 1)
    assert raised.value.__notes__ == ["The commit went through, as version 1."]
    assert floeberg.open(s3.url).read("new") == bytes(3)
    assert s3.get("metadata/version-hint.text") == b"2"


@pytest.mark.parametrize(
    ("size", "method", "ending"),
    [
        (3, "PUT", ".avro"),
        (3, "PUT", "v2.metadata.json"),
        (3, "PUT", "hint.text"),
        (20 << 20, "PUT", ".parquet"),
    ],
)
def test_a_silent_server_does_not_hold_ctrl_c_up(s3, proxy, ctrl_c, size, method, ending):
    tx = floeberg.open(s3.url, create=True).transaction()
    once, over = threading.Lock(), threading.Event()

    def fall_silent(request):
        if request.method == method and request.path.endswith(ending) and once.acquire(blocking=False):
            ctrl_c()
        if once.locked() and not over.is_set():
            over.wait(20)
            over.set()
            return Drop(after_server=False)

    proxy.rule = fall_silent
    with pytest.raises(KeyboardInterrupt) as raised:
        put(tx, size)
    assert not over.is_set(), "the call went on until the server answered"
    over.set()
    assert floeberg.open(s3.url).version == (ending == "hint.text") == (tx.result is not None)
    notes = getattr(raised.value, "__notes__", [""])
    assert ("may or may not" in notes[0]) == (ending == "v2.metadata.json")


def test_the_command_says_that_an_interrupted_commit_went_through(s3, proxy, tmp_path):
    (tmp_path / "new").write_bytes(b"new")
    once = threading.Lock()

    def interrupt(request):
        if commits(request) and once.acquire(blocking=False):
            process.send_signal(signal.SIGINT)
            return Drop(stall=True)

    proxy.rule = interrupt
    with subprocess.Popen([FLOEBERG, "add", s3.url, tmp_path / "new"], stdout=subprocess.PIPE) as process:
        assert process.communicate(timeout=30)[0].startswith(b"Version 1: 1 added")
