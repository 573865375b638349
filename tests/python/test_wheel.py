"""What `pip install .` gives a user."""

import os
import sys
import venv
import zipfile
from email import message_from_bytes
from pathlib import Path

import fsspec
import pytest
from support.programs import ROOT, run

import floeberg


@pytest.mark.large
def test_the_wheel_holds_the_typed_package_the_command_and_the_entry_point(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    pip = sys.executable, "-m", "pip", "--disable-pip-version-check"
    run(*pip, "wheel", "--no-index", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT, timeout=1800)
    (wheel,) = tmp_path.glob(f"floeberg-{floeberg.__version__}-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if not name.endswith("/") and ".dist-info/" not in name}
        metadata = message_from_bytes(archive.read(f"floeberg-{floeberg.__version__}.dist-info/METADATA"))
    sources = {f"floeberg/{path.name}" for path in (ROOT / "python" / "floeberg").iterdir() if path.is_file()}
    assert names - sources == {
        "floeberg/_core.abi3.so",
        f"floeberg-{floeberg.__version__}.data/scripts/floeberg",
    }
    assert names > sources > {"floeberg/py.typed", "floeberg/_core.pyi"}
    assert metadata["Requires-Python"] == ">=3.11"
    assert set(metadata.get_all("Provides-Extra")) >= {"fsspec", "spark", "torch"}
    assert all("extra ==" in requirement for requirement in metadata.get_all("Requires-Dist"))

    venv.create(tmp_path / "env", symlinks=True)
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/floeberg"
    run(*pip, "--python", python, "install", "--no-index", wheel)
    monkeypatch.chdir(tmp_path)
    run(command, "add", "store", ROOT / "LICENSE")
    first_word = "print({}.split()[0].decode())".format
    program = "import floeberg;" + first_word("floeberg.open('store').read('LICENSE')")
    assert run(python, "-c", program).stdout == b"Apache\n"

    os.mkdir("extras")
    os.symlink(Path(fsspec.__file__).parent, "extras/fsspec")
    monkeypatch.setenv("PYTHONPATH", "extras")
    program = "import fsspec;" + first_word("fsspec.filesystem('floeberg', store='store').cat('LICENSE')")
    assert run(python, "-c", program).stdout == b"Apache\n"
