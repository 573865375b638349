"""Backends and mocks that are closed when the test ends."""

import contextlib

import pytest
from support.proxy import Proxy
from support.s3_driver import Backend


@pytest.fixture
def connect(guard, tmp_path):
    """connect(url, **options) opens a backend in the environment as it is then."""
    with contextlib.ExitStack() as stack:

        def connect(url, **options):
            backend = Backend(tmp_path / "content")
            stack.callback(backend.close)
            backend.call("open", url=url, **options)
            return backend

        yield connect
    (tmp_path / "content").unlink(missing_ok=True)


@pytest.fixture
def mark(tmp_path):
    """A file to come, by which the backend's process and the test tell each other that the time has come."""
    return tmp_path / "mark"


@pytest.fixture
def backend(s3, proxy, connect):
    return connect(s3.url)


@pytest.fixture
def mock():
    """mock(rule) starts a server that answers by that rule alone."""
    with contextlib.ExitStack() as stack:

        def mock(rule, **options):
            server = stack.enter_context(Proxy(**options))
            server.rule = rule
            return server

        yield mock
