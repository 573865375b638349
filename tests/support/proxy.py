"""An HTTP proxy on loopback that counts, delays and breaks requests. Without an upstream it is a mock.

    with Proxy("http://127.0.0.1:9000", delay=0.02) as proxy:   # clients go to proxy.endpoint
        proxy.rule = every(3, error(503, "SlowDown"), Cut())
        ...
        assert len(proxy.requests) <= 30

A benchmark runs it as a process of its own, so that they share no interpreter lock:

    python tests/support/proxy.py UPSTREAM [--delay SECONDS] [--rate BYTES_PER_SECOND]

That prints its endpoint, answers each line of input with a line of JSON totals since the last, and ends when
its input does.
"""

import argparse
import contextlib
import itertools
import json
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from io import BufferedReader
from urllib.parse import parse_qsl, unquote, urlsplit

PIECE = 256 * 1024
Headers = dict[str, str]  # names in lower case


@dataclass
class Request:
    """A rule may change `headers` and `body` before they go on. Range and If-* are not signed."""

    method: str
    target: str
    headers: Headers
    body: bytes  # dropped once it has gone on, if it is long
    connection: int
    bytes_up: int = 0
    bytes_down: int = 0  # of the reply's body
    status: int = 0

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


@dataclass
class Reply:
    """Answers in the server's place, or with `after_server` once the server has done the work."""

    status: int = 200
    body: bytes = b""
    headers: Headers = field(default_factory=dict)
    after_server: bool = False


@dataclass
class Cut:
    """Sends `after` bytes of the reply's body (by default half) and hangs up, or with `stall` waits."""

    after: int | None = None
    stall: bool = False


@dataclass
class Drop:
    """Hangs up without a reply, or with `stall` falls silent. With `after_server`, only the reply is lost."""

    after_server: bool = True
    stall: bool = False


@dataclass
class Flip:
    """Flips a bit in the middle of the reply's body."""


Fault = Reply | Cut | Drop | Flip
Rule = Callable[[Request], Fault | None]


def error(
    status: int, code: str, message: str = "injected", after_server: bool = False, **headers: str
) -> Reply:
    """An S3 error document."""
    body = f"<?xml version='1.0'?><Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
    return Reply(
        status, body, {name.replace("_", "-"): value for name, value in headers.items()}, after_server
    )


def every(n: int, *faults: Fault) -> Rule:
    """Gives every nth request the next of `faults`."""
    numbers, turns = itertools.count(1), itertools.cycle(faults)
    return lambda _: None if next(numbers) % n else next(turns)


def first(*faults: Fault | None, when: Callable[[Request], object] = lambda _: True) -> Rule:
    """Gives the first requests that meet `when` one of `faults` each, and lets the rest pass."""
    turns = iter(faults)
    return lambda request: next(turns, None) if when(request) else None


def together(count: int, when: Callable[[Request], object] = lambda _: True) -> Rule:
    """Holds the requests that meet `when` until `count` of them are in flight at once."""
    barrier = threading.Barrier(count, timeout=60)

    def rule(request: Request) -> None:
        if when(request):
            barrier.wait()

    return rule


def ignoring(header: str) -> Rule:
    """Makes the server one that does not know `header`."""

    def rule(request: Request) -> None:
        request.headers.pop(header, None)

    return rule


def _read_head(stream: BufferedReader) -> tuple[list[str], Headers]:
    start = stream.readline().decode("latin-1").split(None, 2)
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    if len(start) < 2:
        raise ConnectionError("no HTTP head")
    return start, headers


def _head(start: str, headers: Headers) -> bytes:
    return "\r\n".join([start, *(f"{name}: {value}" for name, value in headers.items()), "", ""]).encode(
        "latin-1"
    )


def _pieces(stream: BufferedReader, length: int) -> Iterator[bytes]:
    while length:
        piece = stream.read1(min(length, PIECE))
        if not piece:
            raise ConnectionError("the body was cut")
        length -= len(piece)
        yield piece


def _read_unmeasured(stream: BufferedReader, headers: Headers) -> bytes:
    """Reads a body that has no Content-Length, and gives it one."""
    if headers.pop("transfer-encoding", None):
        body = b""
        while size := int(stream.readline().partition(b";")[0], 16):
            body += stream.read(size + 2)[:-2]
        while stream.readline().strip():
            pass
    else:
        body = stream.read()
    headers["content-length"] = str(len(body))
    return body


class Proxy:
    """`delay` is added to each request, in seconds. `rate` caps each connection, in bytes a second."""

    def __init__(
        self,
        upstream: str | None = None,
        delay: float = 0,
        rate: float = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.upstream, self.delay, self.rate, self.tls = upstream, delay, rate, tls
        self.rule: Rule = lambda _: None
        self.requests: list[Request] = []
        self._lock = threading.Lock()
        self._clients: set[socket.socket] = set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self.endpoint = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for open_socket in [self._listener, *self._clients]:
                with contextlib.suppress(OSError):
                    open_socket.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def take(self) -> list[Request]:
        """The requests so far, which it then forgets."""
        with self._lock:
            taken, self.requests = self.requests, []
        return taken

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            for number in itertools.count():
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client, number), daemon=True).start()

    def _serve(self, client: socket.socket, number: int) -> None:
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(client).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                client = stack.enter_context(self.tls.wrap_socket(client, server_side=True))
            with self._lock:
                self._clients.add(client)
            stack.callback(self._forget, client)
            connection = _Connection(self, client, number, stack)
            while connection.exchange():
                pass

    def _forget(self, client: socket.socket) -> None:
        with self._lock:
            self._clients.discard(client)

    def _note(self, request: Request) -> None:
        with self._lock:
            self.requests.append(request)


class _Connection:
    """One client's connection, and its own one to the server."""

    def __init__(self, proxy: Proxy, client: socket.socket, number: int, stack: contextlib.ExitStack) -> None:
        self.proxy, self.client, self.number, self.stack = proxy, client, number, stack
        self.from_client = stack.enter_context(client.makefile("rb"))
        self.server: tuple[socket.socket, BufferedReader] | None = None

    def pace(self, began: float, moved: int) -> None:
        if self.proxy.rate:
            time.sleep(max(0.0, began + moved / self.proxy.rate - time.monotonic()))

    def receive(self) -> Request:
        start, headers = _read_head(self.from_client)
        began = time.monotonic()
        if headers.get("expect") == "100-continue":
            self.client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        if "transfer-encoding" in headers:
            body = _read_unmeasured(self.from_client, headers)
        else:
            body = self.from_client.read(length := int(headers.get("content-length", 0)))
            if len(body) < length:
                raise ConnectionError("the body was cut")
        self.pace(began, len(body))
        return Request(start[0], start[1], headers, body, self.number, bytes_up=len(body))

    def forward(self, request: Request) -> tuple[int, Headers, Iterator[bytes]]:
        if not self.server:
            address = urlsplit(self.proxy.upstream or "")
            link = self.stack.enter_context(socket.create_connection((address.hostname, address.port or 80)))
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.server = link, self.stack.enter_context(link.makefile("rb"))
        link, stream = self.server
        link.sendall(_head(f"{request.method} {request.target} HTTP/1.1", request.headers))
        with contextlib.suppress(ConnectionError):  # a server may answer and hang up before it has it all
            link.sendall(request.body)
        status = 100
        while status == 100:
            start, headers = _read_head(stream)
            status = int(start[1])
        if request.method == "HEAD" or status in (204, 304):
            return status, headers, iter([])
        if "content-length" in headers:
            return status, headers, _pieces(stream, int(headers["content-length"]))
        return status, headers, iter([_read_unmeasured(stream, headers)])

    def relay(self, request: Request, length: int, body: Iterator[bytes], fault: Fault | None) -> None:
        limit = length
        if isinstance(fault, Cut):
            limit = length // 2 if fault.after is None else fault.after
        began = time.monotonic()
        for whole in body:
            piece = whole[: limit - request.bytes_down]
            at = length // 2 - request.bytes_down
            if isinstance(fault, Flip) and 0 <= at < len(piece):
                piece = piece[:at] + bytes([piece[at] ^ 1]) + piece[at + 1 :]
            request.bytes_down += len(piece)
            self.pace(began, request.bytes_down)
            self.client.sendall(piece)

    def exchange(self) -> bool:
        """Serves one request, and says whether the connection goes on."""
        request = self.receive()
        self.proxy._note(request)
        fault = self.proxy.rule(request)
        if not self.proxy.upstream and not isinstance(fault, Reply | Drop):
            fault = Reply(404)
        time.sleep(self.proxy.delay)

        replaced = isinstance(fault, Reply | Drop)
        headers: Headers = {}
        body: Iterator[bytes] = iter([])
        if self.proxy.upstream and getattr(fault, "after_server", True):
            request.status, headers, body = self.forward(request)
            if replaced:
                b"".join(body)
        goes_on = headers.get("connection", "").lower() != "close" and not isinstance(fault, Cut | Drop)
        if len(request.body) > PIECE:
            request.body = b""
        if isinstance(fault, Reply):
            request.status, headers = fault.status, {"content-length": str(len(fault.body)), **fault.headers}
            body = iter([] if request.method == "HEAD" else [fault.body])
        if not isinstance(fault, Drop):
            self.client.sendall(_head(f"HTTP/1.1 {request.status} -", headers))
            self.relay(request, int(headers.get("content-length", 0)), body, fault)
        if getattr(fault, "stall", False):
            self.from_client.read()
        return goes_on


def main() -> None:
    parser = argparse.ArgumentParser(description="A counting and delaying HTTP proxy on loopback.")
    parser.add_argument("upstream")
    parser.add_argument("--delay", type=float, default=0, help="seconds added to each request")
    parser.add_argument("--rate", type=float, default=0, help="bytes a second on each connection")
    arguments = parser.parse_args()
    with Proxy(arguments.upstream, arguments.delay, arguments.rate) as proxy:
        print(proxy.endpoint, flush=True)
        for _ in sys.stdin:
            taken = proxy.take()
            up, down = sum(r.bytes_up for r in taken), sum(r.bytes_down for r in taken)
            print(json.dumps({"requests": len(taken), "bytes_up": up, "bytes_down": down}), flush=True)


if __name__ == "__main__":
    main()
