"""An S3 server on loopback: MinIO, or moto where MinIO is missing."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

BUCKET = "tests"
REGION = "us-east-1"


@dataclass(frozen=True)
class Server:
    kind: str  # "minio" or "moto"
    endpoint: str
    access_key: str
    secret_key: str

    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
        }

    def client(self, service: str = "s3") -> Any:
        """A boto3 client that goes straight to the server."""
        import boto3

        return boto3.session.Session(self.access_key, self.secret_key, region_name=REGION).client(
            service, endpoint_url=self.endpoint
        )


def available_kind() -> str | None:
    """CI takes nothing but MinIO, since moto checks no signature."""
    if shutil.which("minio"):
        return "minio"
    return "moto" if find_spec("moto") and not os.environ.get("CI") else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _answers(url: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def serve(kind: str, folder: Path) -> Iterator[Server]:
    """Runs a server with the empty bucket BUCKET. Its data and its log go to `folder`."""
    port = free_port()
    server = Server(kind, f"http://127.0.0.1:{port}", "floeberg-tests", secrets.token_hex(16))
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": server.access_key,
        "MINIO_ROOT_PASSWORD": server.secret_key,
        "MINIO_DOMAIN": "localhost",  # for virtual hosts
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_API_REQUESTS_MAX": "1000",  # the default follows free memory, and turns requests away
    }
    if kind == "minio":
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", str(folder / "data")]
        health = "/minio/health/cluster"
    else:
        command = [sys.executable, "-P", str(Path(__file__).with_name("serial_moto.py")), str(port)]
        health = "/moto-api/"
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not _answers(server.endpoint + health):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{kind} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        server.client().create_bucket(Bucket=BUCKET)
        yield server
    finally:
        process.kill()
        process.wait()
        shutil.rmtree(folder / "data", ignore_errors=True)


@dataclass(frozen=True)
class Place:
    """A prefix of the bucket, and ways to look at it without floeberg."""

    server: Server
    client: Any
    prefix: str

    @property
    def url(self) -> str:
        return f"s3://{BUCKET}/{self.prefix}"

    def put(self, name: str, content: bytes) -> None:
        self.client.put_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}", Body=content)

    def get(self, name: str) -> bytes:
        return bytes(self.client.get_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}")["Body"].read())

    def names(self) -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=self.prefix + "/")
        return [item["Key"][len(self.prefix) + 1 :] for page in pages for item in page.get("Contents", [])]

    def open_uploads(self) -> list[str]:
        """The keys of multipart uploads that were neither completed nor aborted."""
        uploads = self.client.list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])
        return [upload["Key"] for upload in uploads if upload["Key"].startswith(self.prefix + "/")]

    def clear(self) -> None:
        keys = [{"Key": f"{self.prefix}/{name}"} for name in self.names()]
        for start in range(0, len(keys), 1000):
            self.client.delete_objects(Bucket=BUCKET, Delete={"Objects": keys[start : start + 1000]})
