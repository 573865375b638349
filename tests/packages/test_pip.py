"""What `pip install` gives a user: from a wheel, an sdist and a git URL. Each compiles the library."""

import os
import shutil
import sys
import venv
import zipfile
from email import message_from_bytes
from pathlib import Path

import fsspec
import pytest
from support.main_job import VERSION, run_main_job
from support.programs import ROOT, run

pytestmark = pytest.mark.large

PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"
OFFLINE = "--no-index", "--no-build-isolation"
PROGRAM = """
import floeberg, fsspec
with floeberg.open("store") as store:
    with store.transaction() as tx:
        tx.put("new.txt", b"new")
    assert store.read_many(["new.txt", "cats/1.txt"]) == [b"new", b"one"]
assert fsspec.filesystem("floeberg", store="store").cat("new.txt") == b"new"
print(floeberg.__file__)
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A repository of the sources as they stand. The test runs beside it."""
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.chdir(tmp_path)
    copy = shutil.copytree(ROOT, tmp_path / "checkout", ignore=shutil.ignore_patterns(".git", "build"))
    git = "git", "-C", copy, "-c", "user.name=tests", "-c", "user.email=tests@localhost"
    for step in (["init"], ["add", "."], ["commit", "-m", "sources"]):
        run(*git, *step)
    return copy


@pytest.fixture
def use(checkout, tmp_path, monkeypatch):
    def install_and_use(source):
        run(*PIP, "install", *OFFLINE, "--ignore-installed", "--prefix", "env", source, timeout=1800)
        shutil.rmtree(checkout)
        venv.create("env", symlinks=True)
        run_main_job(tmp_path / "env/bin/floeberg", tmp_path)
        os.mkdir("extras")
        os.symlink(Path(fsspec.__file__).parent, "extras/fsspec")
        monkeypatch.setenv("PYTHONPATH", "extras")
        assert run("env/bin/python", "-c", PROGRAM).stdout.startswith(os.fsencode(tmp_path / "env"))

    return install_and_use


def test_the_wheel_holds_the_typed_package_the_command_and_the_entry_point(checkout, use, tmp_path):
    run(*PIP, "wheel", *OFFLINE, checkout, timeout=1800)
    (wheel,) = tmp_path.glob(f"floeberg-{VERSION}-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not name.endswith("/") and ".dist-info/" not in name}
        metadata = message_from_bytes(archive.read(f"floeberg-{VERSION}.dist-info/METADATA"))
    sources = {f"floeberg/{path.name}" for path in (ROOT / "python" / "floeberg").iterdir() if path.is_file()}
    assert names - sources == {
        "floeberg/_core.abi3.so",
        f"floeberg-{VERSION}.data/scripts/floeberg",
    }
    assert names > sources > {"floeberg/py.typed", "floeberg/_core.pyi"}
    assert metadata["Requires-Python"] == ">=3.11"
    assert set(metadata.get_all("Provides-Extra")) >= {"fsspec", "spark", "torch"}
    assert all("extra ==" in requirement for requirement in metadata.get_all("Requires-Dist"))
    use(wheel)


def test_an_sdist_installs(checkout, use, tmp_path):
    run(
        sys.executable,
        "-c",
        "from scikit_build_core.build import build_sdist; build_sdist('..')",
        cwd=checkout,
    )
    use(tmp_path / f"floeberg-{VERSION}.tar.gz")


def test_a_git_url_installs(checkout, use):
    use(f"git+{checkout.as_uri()}")
