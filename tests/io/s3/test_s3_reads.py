"""Reads from a server that misbehaves, and what reads cost."""

import pytest
from support.proxy import Cut, Drop, Reply, error, every, first, ignoring, together
from support.s3_driver import MIB, TAIL, WHOLE, fails, noise

CONTENT = noise(100_000)
KINDS = [
    pytest.param({"offset": 10_000, "length": 60_000}, CONTENT[10_000:70_000], id="range"),
    pytest.param({"kind": TAIL, "length": 60_000}, CONTENT[-60_000:], id="tail"),
    pytest.param({"kind": WHOLE}, CONTENT, id="whole"),
]


@pytest.fixture(autouse=True)
def stored(s3):
    s3.put("a", CONTENT)


def ranges(proxy):
    return [request.headers.get("range") for request in proxy.requests]


@pytest.mark.parametrize(("how", "wanted"), KINDS)
def test_a_read_is_one_request(backend, proxy, how, wanted):
    assert backend.read("a", **how) == wanted
    assert [request.bytes_down for request in proxy.requests] == [len(wanted)]


def test_opening_sends_nothing_and_starts_no_thread(backend, proxy):
    assert backend.status_field("Threads") == 1
    assert not proxy.requests


def test_reads_overlap_and_connections_are_reused(minio, backend, proxy):
    proxy.rule = together(100)
    for _ in range(3):
        assert backend.read("a", length=1000, count=100) == CONTENT
    assert len(proxy.requests) == 300
    assert len({request.connection for request in proxy.requests}) == 100


def test_a_flood_of_reads_shares_a_bounded_number_of_connections(minio, backend, proxy):
    assert backend.read("a", length=200, count=500) == CONTENT
    assert len({request.connection for request in proxy.requests}) <= 128


@pytest.mark.parametrize(("how", "wanted"), KINDS)
def test_a_cut_body_resumes_where_it_stopped(backend, proxy, how, wanted):
    proxy.rule = lambda _: Cut(2000)  # more cuts than a request has attempts
    assert backend.read("a", **how) == wanted
    assert [request.bytes_down for request in proxy.requests] == [2000] * (len(wanted) // 2000)


def test_a_stalled_body_times_out_and_resumes(s3, proxy, connect, monkeypatch):
    monkeypatch.setenv("FLOEBERG_S3_TIMEOUT_MS", "1000")
    # However often a busy machine makes the first request time out before any of its body has come.
    proxy.rule = lambda r: Cut(30_000, stall=True) if r.headers["range"] == "bytes=100-50099" else None
    assert connect(s3.url).read("a", 100, 50_000) == CONTENT[100:50_100]
    assert set(ranges(proxy)) == {"bytes=100-50099", "bytes=30100-50099"}


@pytest.mark.parametrize("honours_if_match", [True, False])
def test_pieces_of_two_versions_are_never_joined(s3, backend, proxy, honours_if_match):
    newer = CONTENT[::-1]

    def rule(request):
        if len(proxy.requests) == 2:
            s3.put("a", newer)
        if not honours_if_match:
            request.headers.pop("if-match", None)
        return Cut() if len(proxy.requests) == 1 else None

    proxy.rule = rule
    assert backend.get("a") == newer


@pytest.mark.parametrize("honours_if_match", [True, False])
def test_a_tagged_read_notices_a_change(s3, backend, proxy, honours_if_match):
    if not honours_if_match:
        proxy.rule = ignoring("if-match")
    [[_, _, tag]] = backend.call("list")["objects"]
    assert backend.read("a", 5, 5, tag=tag) == CONTENT[5:10]
    s3.put("a", b"something else")
    with fails("CONFLICT", "has changed"):
        backend.read("a", 5, 5, tag=tag)


@pytest.mark.parametrize(("how", "wanted"), KINDS)
def test_a_server_that_ignores_range_gives_the_right_bytes(backend, proxy, how, wanted):
    cut_once = first(Cut(55_000))

    def rule(request):
        request.headers.pop("range", None)
        return cut_once(request)

    proxy.rule = rule
    assert backend.read("a", **how) == wanted
    assert backend.call("stat", name="a")["size"] == len(CONTENT)
    assert {request.status for request in proxy.requests} == {200}


@pytest.mark.parametrize(
    ("reply", "pattern"),
    [
        (Reply(206, b"wrong", {"content-range": "bytes 11-15/100"}), "from 11 instead of 10"),
        (Reply(206, b"wrong", {"content-range": "bytes 0-4/100"}), "from 0 instead of 10"),
        (Reply(206, b"wrong"), "which bytes"),
        (Reply(206, b"wrong!", {"content-range": "bytes 10-14/100"}), "which bytes"),
        (Reply(204), "which bytes"),
    ],
)
def test_other_bytes_than_those_asked_for_are_an_error(s3, proxy, connect, monkeypatch, reply, pattern):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    proxy.rule = lambda _: reply
    with fails("IO", pattern):
        connect(s3.url).read("a", 10, 5)


def test_a_shorter_range_is_completed(backend, proxy):
    def rule(request):
        if len(proxy.requests) == 1:
            request.headers["range"] = "bytes=10-19"

    proxy.rule = rule
    assert backend.read("a", 10, 50) == CONTENT[10:60]
    assert ranges(proxy)[1:] == ["bytes=20-59"]


@pytest.mark.parametrize(
    "fault",
    [
        error(503, "SlowDown"),
        error(500, "InternalError"),
        error(400, "RequestTimeout"),
        Reply(429),
        Reply(502, b"<html>Bad Gateway"),
        Drop(),
        Cut(0),
    ],
    ids=repr,
)
def test_passing_faults_change_nothing_and_are_counted(backend, proxy, fault):
    proxy.rule = every(3, fault)
    assert backend.read("a", length=2500, count=40) == CONTENT
    stats = backend.call("stats")
    assert stats["requests"] == len(proxy.requests) > 55
    assert stats["bytes_read"] == len(CONTENT)


def test_a_cut_error_document_is_asked_for_again(backend, proxy):
    proxy.rule = first(Cut())
    with fails("NOT_FOUND", "missing"):
        backend.get("missing")
    assert len(proxy.requests) == 2


def test_retries_end_with_the_attempts(s3, proxy, connect, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "4")
    proxy.rule = lambda _: error(503, "SlowDown", "Reduce your request rate")
    with fails("IO", "503 SlowDown: Reduce your request rate"):
        connect(s3.url).get("a")
    assert len(proxy.requests) == 4


def test_retries_back_off_and_end_at_the_deadline(s3, proxy, connect, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "100000")
    monkeypatch.setenv("FLOEBERG_S3_TIMEOUT_MS", "100")
    proxy.rule = lambda _: error(503, "SlowDown")
    with fails("IO"):
        connect(s3.url).get("a")
    assert len(proxy.requests) < 25


@pytest.mark.parametrize("fault", [Drop(stall=True), Cut(stall=True), error(503, "SlowDown")], ids=repr)
def test_an_interruption_ends_the_wait_and_leaves_the_backend_usable(backend, proxy, mark, fault):
    def rule(_):
        if len(proxy.requests) > (20 if isinstance(fault, Reply) else 0):  # an error, once it is retried
            mark.touch()
        return fault

    proxy.rule = rule
    with fails("INTERRUPTED"):
        backend.read("a", length=1000, count=20, interrupt_on=mark)
    proxy.rule = lambda _: None
    assert backend.get("a") == CONTENT


def test_the_merge_gap_follows_the_link(s3, backend, proxy, connect):
    s3.put("long", noise(MIB // 2))
    proxy.rate = 2e6
    backend.get("long")
    for _ in range(8):
        backend.read("a", 0, 10)
    narrow = backend.call("stats")["merge_gap"]

    proxy.rate, proxy.delay = 0, 0.2
    far = connect(s3.url)
    far.get("long")
    assert narrow < MIB // 8 and far.call("stats")["merge_gap"] > MIB // 2
