"""MinIO on loopback, behind proxies that delay and count its traffic."""

import contextlib
import os
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import s3

from .race import expect
from .setting import BUILD

DELAY_MS = 20
CAPPED_MB_PER_SECOND = 80
BUCKET = s3.BUCKET
_MEMORY, _SERVER_BYTES = "/dev/shm", 6 << 30


@dataclass(frozen=True)
class Route:
    """A way to the server."""

    endpoint: str
    counters: Path

    def traffic(self) -> tuple[int, int]:
        requests, size = struct.unpack("QQ", self.counters.read_bytes())
        return requests, size


@contextlib.contextmanager
def through(endpoint: str) -> Iterator[None]:
    """Sends the clients that are made meanwhile to `endpoint`."""
    before = os.environ["AWS_ENDPOINT_URL"]
    os.environ["AWS_ENDPOINT_URL"] = endpoint
    try:
        yield
    finally:
        os.environ["AWS_ENDPOINT_URL"] = before


@dataclass(frozen=True)
class Network:
    """Clients go straight to the server, as setting up and checking should, unless sent `through` a route."""

    server: s3.Server
    delayed: Route
    capped: Route

    def place(self, prefix: str) -> s3.Place:
        return s3.Place(self.server, self.server.client(), prefix)

    def directly(self) -> contextlib.AbstractContextManager[None]:
        return through(self.server.endpoint)


def boto3_client(connections: int = 10) -> Any:
    import boto3
    from botocore.config import Config

    return boto3.client("s3", config=Config(max_pool_connections=connections))


@contextlib.contextmanager
def _proxy(server: s3.Server, mb_per_second: int, counters: Path) -> Iterator[Route]:
    port = server.endpoint.rpartition(":")[2]
    words = [str(BUILD / "bench/delay_proxy"), port, str(DELAY_MS), str(mb_per_second), str(counters)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        own_port = process.stdout.readline() if process.stdout else b""
        expect(own_port, "the proxy did not start")
        yield Route(f"http://127.0.0.1:{int(own_port)}", counters)


@contextlib.contextmanager
def serve() -> Iterator[Network]:
    """The server keeps its objects in memory where there is room, since its disk is not what is measured."""
    roomy = os.path.isdir(_MEMORY) and shutil.disk_usage(_MEMORY).free > _SERVER_BYTES
    with (
        tempfile.TemporaryDirectory(prefix="floeberg-bench-", dir=_MEMORY if roomy else None) as folder,
        s3.serve("minio", Path(folder)) as server,
        _proxy(server, 0, Path(folder, "delayed")) as delayed,
        _proxy(server, CAPPED_MB_PER_SECOND, Path(folder, "capped")) as capped,
    ):
        os.environ.update(server.environment(), AWS_ALLOW_HTTP="true")
        yield Network(server, delayed, capped)
