"""Changes of names, times and labels that write no content: mv, cp, and add of bytes that the store has."""

import os
import random

import pytest
from support.archives import TIME, hard_link, member, tar_of
from support.command import MIB, LocalStore, json_lines, traffic, write_tree

NOISE = random.Random(1).randbytes(9 * MIB)
TEXT = b"".join(b"line %d\n" % n for n in range(900_000))


def labelled(store, files, *words):
    """Each file's label is its first path."""
    table = store.scratch / "labels.csv"
    table.write_text("path,was\n" + "".join(f"{path},{path}\n" for path in files))
    return store("add", *words, "--attributes", table)


def origins(store, *words):
    return {row["path"]: row["attributes"].get("was") for row in store.json("ls", "-r", *words)}


def moves(store):
    """Those of the last commit."""
    return {
        row["from"]: row["path"]
        for row in store.json("diff", str(store.version() - 1))
        if row["change"] == "R"
    }


def without_content(store, command, *words):
    packs = store.objects_like("packs/")
    result = store(command, *words, "--json", "--stats")
    assert store.objects_like("packs/") == packs
    assert traffic(result)["bytes_read"] + traffic(result)["bytes_written"] < 200_000
    return json_lines(result.stdout)[-1]


def test_mv_and_cp(store):
    files = {"raw/a": NOISE[:MIB], "raw/d/b": b"b", "raw2": b"c"}
    labelled(store, files, write_tree(store.new_folder(), files))
    assert store("mv", "raw", "new", "-nq").stdout == b"A\tnew/a\nA\tnew/d/b\nD\traw/a\nD\traw/d/b\n"
    assert without_content(store, "mv", "raw", "new", "-m", "Rename")["version"] == 2
    assert moves(store) == {"raw/a": "new/a", "raw/d/b": "new/d/b"}
    without_content(store, "cp", "raw/a", "copy", "--at", "1")
    assert "--force" in store.fails("cp", "raw2", "copy")
    without_content(store, "cp", "raw2", "new/d/b", "--force")
    assert origins(store) == {"copy": "raw/a", "new/a": "raw/a", "new/d/b": "raw2", "raw2": "raw2"}
    assert store.files() == {"copy": NOISE[:MIB], "new/a": NOISE[:MIB], "new/d/b": b"c", "raw2": b"c"}


def test_refusals_and_branches(local):
    local.add({"a": b"1", "d/b": b"2"})
    assert "'nothing'" in local.fails("mv", "nothing", "x")
    assert "not a folder to go into" in local.fails("mv", "a", "d")
    local.fails("mv", "d", "d/inside")
    local.fails("mv", "a", "../a")
    local.fails("mv", "a", status=2)
    local.fails("mv", "a", "b", "--at", "1", status=2)
    local("branch", "side")
    local("rm", "a")
    local("cp", "a", "old", "--at", "1", "--branch", "side")
    assert (local.paths(), local.paths("--at", "side")) == (["d/b"], ["a", "d/b", "old"])


def test_a_mirror_of_a_folder_and_of_a_store_follows_moves(local, tmp_path):
    files = {"old/a": NOISE, "old/b": b"b", "stays": b"s"}
    tree = write_tree(local.new_folder(), files)
    labelled(local, files, tree)
    backup = LocalStore(str(tmp_path / "backup"), tmp_path)
    backup("add", local.url)
    (tree / "old").rename(tree / "new")
    (tmp_path / "more.csv").write_text("path,more\nnew/b,1\n")
    without_content(local, "add", tree, "--mirror", "--attributes", tmp_path / "more.csv")
    without_content(backup, "add", local.url, "--mirror")
    for store in (local, backup):
        assert moves(store) == {"old/a": "new/a", "old/b": "new/b"}
        assert store.attributes()["new/b"] == {"was": "old/b", "more": "1"}
        assert origins(store) == {"new/a": "old/a", "new/b": "old/b", "stays": "stays"}
    os.utime(tree / "new/a", (TIME, TIME))
    assert without_content(local, "add", tree)["replaced"] == 1
    assert without_content(backup, "add", local.url)["replaced"] == 1
    backup("verify")


@pytest.mark.parametrize("big", [NOISE, TEXT], ids=["raw", "compressed"])
def test_members_of_archives_that_are_touched_or_moved(local, tmp_path, big):
    def archive(folder, time, content=big):
        members = [member(f"{folder}/big", content, mtime=time), member(f"{folder}/a", b"a", mtime=time)]
        (tmp_path / "a.tar").write_bytes(tar_of([*members, hard_link(f"{folder}/b", f"{folder}/a")]))
        return tmp_path / "a.tar", "--unpack", "--mirror"

    labelled(local, ["old/a", "old/b", "old/big"], *archive("old", TIME))
    assert without_content(local, "add", *archive("old", TIME + 1))["replaced"] == 3
    without_content(local, "add", *archive("new", TIME + 1))
    assert moves(local) == {f"old/{name}": f"new/{name}" for name in ("a", "b", "big")}
    local("add", *archive("new", TIME + 2, big[:-1] + b"!"))
    assert origins(local) == {f"new/{name}": f"old/{name}" for name in ("a", "b", "big")}
    assert local.files() == {"new/a": b"a", "new/b": b"a", "new/big": big[:-1] + b"!"}


def test_compress(local):
    assert local.add({"a": TEXT[:MIB]})["bytes_written"] < MIB // 2
    assert local.add({"b": TEXT[:MIB]}, "--compress", "none")["bytes_written"] > MIB
    assert "auto" in local.fails("add", local.scratch, "--compress", "zstd", status=2)
