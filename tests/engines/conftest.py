"""One Spark cluster for all these tests, and places for stores that it can reach."""

import secrets
import shutil

import pytest
from support.command import LocalStore, S3Store
from support.engines import spark_cluster


@pytest.fixture(scope="session")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("warehouse")


@pytest.fixture(scope="session")
def spark(session_guard, warehouse, s3_server):
    with spark_cluster(warehouse, s3_server) as session:
        yield session


@pytest.fixture
def local(warehouse, tmp_path):
    """Spark knows it as the table `local.table_name`."""
    folder = warehouse / f"store_{secrets.token_hex(4)}"
    store = LocalStore(str(folder), tmp_path)
    store.table_name = f"here.{folder.name}"
    yield store
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def remote(s3, tmp_path):
    return S3Store(s3, tmp_path)


@pytest.fixture(params=["local", "remote"])
def store(request):
    return request.getfixturevalue(request.param)
