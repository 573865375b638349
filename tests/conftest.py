"""Fixtures for all tests: a guard against the user's own settings, an S3 server, and a proxy before it."""

import os
import secrets
import signal
import sys
import warnings

import pytest
from support import s3 as s3_support
from support.programs import BUILD, lacking, sanitized
from support.proxy import Proxy

OUTSIDE_SETTINGS = (
    "AWS_",
    "FLOEBERG_S3_",
    "FLOEBERG_CACHE_",
    "FLOEBERG_LOG",
    "FLOEBERG_TEST_S3",
    "XDG_CACHE_HOME",
)

# The build leaves the Python package in its folder python/, for this process and those that it starts.
# A build with a sanitizer has none, since the interpreter could not load it, so those tests are left out.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
collect_ignore = ["compatibility", "docs", "engines", "python"] if sanitized() else []

# nohup and a shell's `&` ignore these, and the programs that tests stop with them would inherit that.
# A handler ends with the exec.
for stop in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(stop) == signal.SIG_IGN:
        signal.signal(stop, lambda *_: None)


def isolate(patch, folder):
    for name in list(os.environ):
        if name.startswith(OUTSIDE_SETTINGS):
            patch.delenv(name)
    patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # A test that forgets the `s3` fixture gets an error, and never reaches Amazon.
    patch.setenv("AWS_ENDPOINT_URL", "unset")
    for name in ("no_proxy", "NO_PROXY"):
        patch.setenv(name, ",".join(filter(None, ["127.0.0.1,localhost", os.environ.get(name)])))
    (folder / "home").mkdir()
    patch.setenv("HOME", str(folder / "home"))
    patch.setenv("FLOEBERG_CACHE_DIR", str(folder / "cache"))


@pytest.fixture(scope="session", autouse=True)
def session_guard(tmp_path_factory):
    """Covers the fixtures that outlive one test."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, tmp_path_factory.mktemp("session"))
        yield


@pytest.fixture(autouse=True)
def guard(monkeypatch, tmp_path_factory):
    """No test sees real credentials, the real home or another test's hot tier."""
    isolate(monkeypatch, tmp_path_factory.mktemp("guard"))


@pytest.fixture(scope="session")
def s3_server(session_guard, tmp_path_factory):
    kind = s3_support.available_kind()
    if not kind:
        lacking("minio")
    if kind == "moto":
        warnings.warn("minio is not on PATH: testing S3 with moto, which checks no signatures", stacklevel=1)
    with s3_support.serve(kind, tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def s3_client(s3_server):
    return s3_server.client()


@pytest.fixture
def minio(s3_server):
    """For tests of what moto does not do, such as check signatures, keep connections open or take any key."""
    if s3_server.kind != "minio":
        lacking("minio")


@pytest.fixture
def s3(guard, s3_server, s3_client, monkeypatch):
    """An empty prefix, `s3.url`, with the environment set for it."""
    for name, value in s3_server.environment().items():
        monkeypatch.setenv(name, value)
    # On a busy machine, a retry would spoil a count of requests.
    monkeypatch.setenv("FLOEBERG_S3_TIMEOUT_MS", "60000")
    place = s3_support.Place(s3_server, s3_client, secrets.token_hex(8))
    yield place
    place.clear()


@pytest.fixture
def proxy(s3, monkeypatch):
    """Puts a proxy between floeberg and the server. `s3.client` does not go through it."""
    with Proxy(s3.server.endpoint) as between:
        monkeypatch.setenv("AWS_ENDPOINT_URL", between.endpoint)
        yield between
