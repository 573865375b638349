"""Stores for the tests of the Python package."""

import pytest
from support.samples import FILES, fill

import floeberg


@pytest.fixture(params=["disk", "s3"])
def url(request, tmp_path):
    """An empty place of each kind."""
    return request.getfixturevalue("s3").url if request.param == "s3" else str(tmp_path / "store")


@pytest.fixture
def store(tmp_path):
    """Holds FILES, on disk, at version 1."""
    with fill(floeberg.open(tmp_path / "store", create=True), FILES) as opened:
        yield opened
