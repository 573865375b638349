"""The folders and stores that the examples speak of."""

import os
import sys
from pathlib import Path

import pytest
from support.command import write_tree
from support.programs import BUILD, ROOT
from support.samples import fill

import floeberg

PHOTOS = {
    "cat.jpg": b"meow",
    "cats/1.jpg": b"purr",
    "dogs/2.jpg": b"woof",
    "2019/a.jpg": b"a",
    "2024/b.jpg": b"b",
}
STORED = {
    **{f"photos/{path}": content for path, content in PHOTOS.items()},
    **{path: path.encode() for path in ["a.txt", "b.txt", "c.tmp", "labels/all", "train/1.jpg"]},
    **{path: b"private " + path.encode() for path in ["people/1207/face.jpg", "letters/1.txt"]},
}


@pytest.fixture(autouse=True)
def workplace(guard, tmp_path, monkeypatch):
    """Home and working folder in one, with the command and this Python on PATH."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    Path("examples").symlink_to(ROOT / "examples")


@pytest.fixture
def photos(workplace):
    """Makes the folders `photos` and `new`, and returns the files of the first."""
    write_tree(Path("new"), {"new.jpg": b"new"})
    write_tree(Path("photos"), PHOTOS)
    return PHOTOS


@pytest.fixture
def store(photos):
    """`store`, at version 1. Two files have the owner 1207."""
    with floeberg.open("store", create=True) as opened:
        yield fill(opened, STORED, lambda path: {"owner": 1207} if b"private" in STORED[path] else None)


@pytest.fixture
def bucket(s3):
    """The stand-in for the examples' bucket."""
    return {"s3://bucket": s3.url}
