"""Symbolic links through fsspec, stored ones and those that a transaction has moved."""

import contextlib
import os
import shutil
import stat

import pytest
from support.command import read_tree

import floeberg
from floeberg.fsspec import FileSystem

LINKS = {
    "d/latest.csv": "v3.csv",
    "d/twice.csv": "../d/latest.csv",
    "d/gone": "nothing",
    "d/outside": "/etc/hostname",
    "d/loop": "loop",
    "d/past": "v3.csv/",
    "d/raw": "\udcff",
    "d/up": "..",
    "alias": "d",
}
DATA = b"the bytes of version 3"


@pytest.fixture(params=["alone", "in a transaction"])
def fs(request, tmp_path):
    store = floeberg.open(tmp_path / "store", create=True)
    with store.transaction() as tx:
        tx.put("d/v3.csv", DATA)
        for path, text in LINKS.items():
            tx.put(path, os.fsencode(text), mode=stat.S_IFLNK | 0o777)
    fs = FileSystem(store)
    with contextlib.nullcontext() if request.param == "alone" else fs.transaction:
        yield fs


def links_of(fs, folder):
    return {info["name"]: info["destination"] for info in fs.ls(folder) if info["islink"]}


@pytest.mark.parametrize("path", ["d/latest.csv", "d/twice.csv", "alias/latest.csv", "d/up/alias/v3.csv"])
def test_a_link_reads_as_its_file(fs, path):
    assert fs.cat(path) == fs.open(path).read() == fs.cat([path])[path] == DATA
    assert fs.cat_file(path, -9) == b"version 3"
    assert fs.info(path) == fs.ls(path)[0]
    assert (fs.size(path), fs.isfile(path), fs.isdir(path)) == (len(DATA), True, False)
    assert fs.info(path)["checksum"] == fs.info("d/v3.csv")["checksum"]
    assert fs.info(path)["islink"] == (not path.endswith("v3.csv"))


@pytest.mark.parametrize("path", ["d/gone", "d/outside", "d/loop", "d/past", "d/raw"])
def test_a_link_to_no_file_never_gives_its_text(fs, path):
    for use in (fs.cat, fs.open, fs.modified, lambda path: fs.cat_file(path, 0, 1)):
        with pytest.raises(FileNotFoundError):
            use(path)
    assert (fs.exists(path), fs.lexists(path), fs.info(path)["type"]) == (False, True, "link")


def test_listings_enter_a_link_only_where_it_is_named(fs, tmp_path):
    names = ["latest.csv", "twice.csv", "v3.csv"]
    assert fs.find("") == [f"d/{name}" for name in names]
    assert fs.glob("alias/*") == [f"alias/{name}" for name in names]
    assert (fs.info("alias")["type"], [folder for folder, *_ in fs.walk("")]) == ("directory", ["", "d"])
    fs.get("alias", str(tmp_path / "out"), recursive=True)
    assert read_tree(tmp_path / "out") == dict.fromkeys(names, DATA)


def test_mv_and_rm_act_on_the_link(fs):
    fs.mv("d", "e", recursive=True)
    assert links_of(fs, "e") == {"e" + path[1:]: text for path, text in LINKS.items() if path != "alias"}
    assert fs.cat("e/latest.csv") == DATA and not fs.exists("e/twice.csv")
    fs.mv("e/up", "e/root")
    assert fs.cat("e/root/e/v3.csv") == DATA
    with pytest.raises(shutil.SameFileError):
        fs.mv("e/latest.csv", "e/v3.csv")
    fs.rm(["e/root", "e/latest.csv", "e/gone", "e/past", "e/raw"], recursive=True)
    assert fs.ls("e", detail=False) == ["e/loop", "e/outside", "e/twice.csv", "e/v3.csv"]
    fs.rm("e", recursive=True)
    assert fs.ls("", detail=False) == ["alias"]


def test_cp_and_append_take_the_bytes_and_leave_the_target_alone(fs):
    fs.cp("d/latest.csv", "copy")
    with fs.open("d/twice.csv", "ab") as file:
        file.write(b"!")
    fs.pipe("d/v3.csv", fs.cat("d/v3.csv").upper())
    assert [fs.cat(path) for path in ("copy", "d/twice.csv", "d/latest.csv")] == [
        DATA,
        DATA + b"!",
        DATA.upper(),
    ]
    with pytest.raises(FileExistsError):
        fs.open("d/gone", "xb")
