"""The examples of the page on repairs."""

from pathlib import Path

from support.pages import examples_of, run_python, run_shell

import floeberg


def test_shell(store):
    files = len(store)
    for path in Path("store/metadata").iterdir():
        path.unlink()
    assert b"Repaired" in run_shell(examples_of("docs/repair.md", "sh"), None)
    assert len(floeberg.open("store")) == files


def test_python(store):
    [pack] = Path("store/packs").iterdir()
    content = pack.read_bytes()
    pack.unlink()
    pack.write_bytes(content.replace(b"woof", b"wolf"))
    assert run_python(examples_of("docs/repair.md", "python"), None)["lost"] == ["photos/dogs/2.jpg"]
