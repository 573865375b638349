"""Places for a store, in which none is made yet."""

import os
from pathlib import Path

import pytest
from support.command import LocalStore, S3Store


@pytest.fixture
def local(tmp_path):
    return LocalStore(str(tmp_path / "store"), tmp_path)


@pytest.fixture
def remote(s3, tmp_path):
    return S3Store(s3, tmp_path)


@pytest.fixture(params=["local", "remote"])
def store(request):
    """Runs a test on the disk and on S3."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def tier(guard):
    return Path(os.environ["FLOEBERG_CACHE_DIR"])


@pytest.fixture
def unprivileged():
    """A `via` under which permissions hold even for root."""
    lost = "-dac_override,-dac_read_search"
    return [] if os.geteuid() else ["setpriv", f"--bounding-set={lost}", f"--inh-caps={lost}"]


@pytest.fixture
def no_tier(guard, monkeypatch):
    """For a test that changes objects behind the command's back."""
    monkeypatch.setenv("FLOEBERG_CACHE_DIR", "off")
