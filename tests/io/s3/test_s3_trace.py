"""FLOEBERG_LOG=debug: one line for each attempt, with no secret in it."""

import os
import re

import pytest
from support.programs import BUILD, run
from support.proxy import Cut, Drop, Reply, error, first
from support.s3_driver import TAIL, fails, noise

LINE = re.compile(r"floeberg: ([A-Z]+) '(.*)' range=(\S+) status=(\S+) time=\d+\.\d{3}ms attempt=(\d+)")


def parse(text: str) -> list[tuple[str, ...]]:
    return [LINE.fullmatch(line).groups() for line in text.splitlines()]


@pytest.fixture
def tracing(guard, monkeypatch) -> None:
    monkeypatch.setenv("FLOEBERG_LOG", "debug")


def test_each_attempt_has_a_line(tracing, s3, proxy, connect, capfd) -> None:
    backend, url = connect(s3.url), f"{s3.url}/a"
    proxy.rule = first(Drop(after_server=False), None, error(503, "SlowDown"), Cut(after=40))
    backend.put("a", noise(1000))
    backend.read("a", 100, 100)
    backend.read("a", length=10, kind=TAIL)
    with fails("NOT_FOUND"):
        backend.call("stat", name="b")
    backend.names()
    assert parse(capfd.readouterr().err) == [
        ("PUT", url, "all", "failed", "1"),
        ("PUT", url, "all", "200", "2"),
        ("GET", url, "100-199", "503", "1"),
        ("GET", url, "100-199", "206,failed", "2"),
        ("GET", url, "140-199", "206", "3"),
        ("GET", url, "-10", "206", "1"),
        ("GET", f"{s3.url}/b", "0-0", "404", "1"),
        ("GET", s3.url, "all", "200", "1"),
    ]
    assert len(proxy.requests) == 8


def test_a_send_on_a_dead_connection_has_a_line(tracing, mock, connect, capfd) -> None:
    faults = first(None, Drop(after_server=False))
    server = mock(lambda request: faults(request) or Reply(200, b"x"))
    backend = connect("s3://bucket", endpoint=server.endpoint)
    assert backend.get("a") == backend.get("a") == b"x"
    assert [line[3:] for line in parse(capfd.readouterr().err)] == [
        ("200", "1"),
        ("failed", "1"),
        ("200", "1"),
    ]


def test_no_secret_shows_and_a_name_stays_text(tracing, mock, connect, capfd, monkeypatch) -> None:
    """The mock is also the HTTP proxy, which has a password, and it repeats the request in its error."""
    server = mock(lambda request: error(403, "HIDDEN", request.headers["authorization"]))
    monkeypatch.setenv("http_proxy", server.endpoint.replace("://", "://HIDDEN:HIDDEN@"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "HIDDEN")
    with fails("DENIED"):
        connect("s3://bucket", endpoint=server.endpoint).get("a\n\x1b[2J%s")
    assert "proxy-authorization" in server.requests[0].headers
    text = capfd.readouterr().err
    [(method, name, *rest)] = parse(text)
    assert (method, rest) == ("GET", ["all", "403", "1"])
    assert name.isprintable()
    assert name.endswith("[2J%s")
    assert "HIDDEN" not in text


def test_a_command_traces_each_request_that_it_sends(tracing, s3, proxy, tmp_path) -> None:
    (tmp_path / "a").write_text("content")
    lines = parse(run(BUILD / "floeberg", "add", s3.url, tmp_path / "a", "--quiet").stderr.decode())
    assert sorted(method for method, *_ in lines) == sorted(request.method for request in proxy.requests)
    assert ("PUT", f"{s3.url}/metadata/v2.metadata.json", "all", "200", "1") in lines
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in str(lines)


def test_a_folder_is_traced_too(tracing, tmp_path) -> None:
    store = tmp_path.resolve() / "store"
    (tmp_path / "a").write_text("content")
    lines = parse(run(BUILD / "floeberg", "add", store, tmp_path / "a", "--quiet").stderr.decode())
    assert ("LIST", f"{store}/", "all", "ok", "1") in lines
    assert lines.count(("WRITE", f"{store}/metadata/v2.metadata.json", "all", "ok", "1")) == 1
    assert all(name.startswith(f"{store}/") for _, name, *_ in lines)
    lines = parse(run(BUILD / "floeberg", "cat", store, "a").stderr.decode())
    assert ("READ", f"{store}/metadata/v2.metadata.json", "all", "ok", "1") in lines
    assert ("READ", f"{store}/metadata/v3.metadata.json", "all", "missing", "1") in lines


@pytest.mark.parametrize("value", ["", "off"])
def test_nothing_is_written_unless_asked(mock, connect, capfd, monkeypatch, value: str) -> None:
    monkeypatch.setenv("FLOEBERG_LOG", value)
    connect("s3://bucket", endpoint=mock(lambda _: Reply(200, b"x")).endpoint).get("a")
    assert not capfd.readouterr().err


def test_an_unknown_level_is_refused(s3, tmp_path, monkeypatch) -> None:
    monkeypatch.setenv("FLOEBERG_LOG", "verbose")
    for store in (s3.url, tmp_path):
        result = run(BUILD / "floeberg", "ls", store, status={1, 2})
        assert b"FLOEBERG_LOG must be debug or off, not 'verbose'" in result.stderr
