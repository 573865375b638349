"""pull, push and status, as people use them. tests/store/test_sync.c has the races and the model."""

import fcntl
import os
import random
import shutil

import pytest
from support.command import FLOEBERG, floeberg, traffic, write_tree
from support.programs import BUILD, run

FILES = {"a": b"1", "d/b": b"2", "d/e/c": b"3"}


def held(folder):
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".floeberg/")}


def status(store, folder):
    return [(row["side"], row["change"], row["path"]) for row in store.json("status", folder)[:-1]]


def label(store, **labels):
    rows = "".join(f"{path.replace('_', '/')},{value}\n" for path, value in labels.items())
    store("annotate", "-", input=f"path,label\n{rows}".encode())


@pytest.fixture
def work(local, tmp_path):
    local.add(FILES)
    local("pull", tmp_path / "work")
    return tmp_path / "work"


def test_changes_travel_both_ways(local, work):
    write_tree(work, {"new": b"n", "a": b"9"})
    os.utime(work / "d/b", (1, 1))
    local("rm", "d/e/c")
    local.add({"theirs": b"t"})
    assert status(local, work) == [
        ("folder", "M", "a"), ("store", "D", "d/e/c"), ("folder", "A", "new"), ("store", "A", "theirs"),
    ]  # fmt: skip
    assert local("push", work, "-n").stdout.startswith(b"M\ta\nA\tnew\nDry run: 1 added, 1 replaced")
    assert local("pull", work, "-n").stdout.startswith(b"D\td/e/c\nA\ttheirs\nDry run")
    assert len(status(local, work)) == 4
    local("push", work)
    local("pull", work)
    assert held(work) == local.files() == {"a": b"9", "d/b": b"2", "new": b"n", "theirs": b"t"}
    assert not (work / "d/e").exists()
    assert local("status", work).stdout == b"The folder is in step with version 4\n"


def test_only_changed_content_moves_on_s3(remote, tmp_path, no_tier):
    generate = random.Random(1)
    files = {f"old/{i}": generate.randbytes(18_000) for i in range(200)}
    ours, theirs = write_tree(tmp_path / "ours", files), tmp_path / "theirs"
    remote("push", ours)
    label(remote, old_1="cat", old_2="dog")
    remote("pull", theirs)
    (ours / "old").rename(ours / "new")
    os.utime(ours / "new/1", (1, 1))
    (ours / "new/3").write_bytes(generate.randbytes(18_000))
    for command, folder in [("push", ours), ("pull", theirs)]:
        moved = traffic(remote(command, folder, "--stats"))
        assert moved["bytes_read"] + moved["bytes_written"] < 200_000
    assert held(theirs) == held(ours)
    assert remote.paths("--where", "label=cat") == ["new/1"]
    assert b"R\told/2\tnew/2\n" in remote("diff", "2").stdout
    state = (ours / ".floeberg/state").read_bytes()
    assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in state


def test_labels_stay_with_their_files(local, work):
    label(local, a="one", d_b="two", d_e_c="three")
    (work / "d/e/c").write_bytes(b"edited")
    for source, dest in [("a", "swap"), ("d/b", "a"), ("swap", "d/b")]:
        (work / source).rename(work / dest)
    local("push", work)
    assert local.files() == held(work)
    assert {path: labels["label"] for path, labels in local.attributes().items()} == {
        "a": "two", "d/b": "one", "d/e/c": "three",
    }  # fmt: skip


def test_a_conflict_touches_neither_copy_until_it_is_settled(local, work):
    write_tree(work, {"a": b"8", "mine": b"m", "same": b"s"})
    local.add({"a": b"7", "d/b": b"6", "same": b"s"})
    assert "conflict: 'a': changed on both sides" in local("push", work, status=1).stderr.decode()
    assert b"--prefer" in local("pull", work, status=1).stderr
    assert (held(work)["a"], held(work)["d/b"], local.files()["a"], local.version()) == (b"8", b"6", b"7", 2)
    local("get", work, "a")
    assert status(local, work) == [("folder", "A", "mine")]


@pytest.mark.parametrize("theirs", [("rm", "d/b"), ("purge", "d/b", "-y"), ("mv", "d/b", "elsewhere")])
@pytest.mark.parametrize("prefer", ["ours", "theirs"])
def test_a_rename_brings_back_no_file_that_the_store_has_lost(local, work, theirs, prefer):
    local(*theirs)
    (work / "d").rename(work / "first")
    (work / "unrelated").write_bytes(FILES["d/b"])
    os.utime(work / "unrelated", (1, 1))
    assert [row for row in status(local, work) if row[0] == "both"] == [("both", "C", "first/b")]
    assert b"'first/b': moved here in the folder" in local("push", work, status=1).stderr
    local("pull", work, status=1)
    (work / "first").rename(work / "second")
    assert b"'second/b': moved here" in local("push", work, status=1).stderr
    local("pull", work, "--prefer", prefer)
    local("push", work)
    assert local.files() == held(work)
    assert ("second/b" in held(work)) == (prefer == "ours")


def test_nor_if_another_file_has_taken_its_name(local, work):
    local("rm", "a")
    (work / "a").rename(work / "old")
    (work / "a").write_bytes(b"new")
    local("push", work, "--prefer", "theirs")
    assert local.paths() == ["d/b", "d/e/c"]


def test_a_folder_follows_a_relocated_store(local, work, tmp_path):
    local("rm", "d/b")
    moved = shutil.move(local.url, tmp_path / "moved")
    floeberg("relocate", moved)
    (work / "a").write_bytes(b"9")
    floeberg("push", moved, work)
    floeberg("pull", moved, work)
    assert held(work) == {"a": b"9", "d/e/c": b"3"}


def test_the_shared_flags_are_taken(local, work):
    local("tag", "first")
    local.add({"a": b"9"})
    local("pull", work, "-m", "unused", "--at", "first")
    assert b"store\tM\ta\n" in local("status", work, "--dry-run", "-m", "unused").stdout


def test_a_file_that_is_open_for_writing_is_not_replaced(local, work):
    local.add({"a": b"7"})
    with open(work / "a", "ab") as log:
        assert b"open for writing" in local("pull", work, status=1).stderr
        log.write(b"+")
    assert held(work)["a"] == b"1+"


def test_a_first_run_deletes_nothing(local, tmp_path):
    local.add(FILES)
    work = write_tree(tmp_path / "work", {"a": b"1", "d/b": b"x", "mine": b"m"})
    (work / "a").chmod(0o600)
    assert status(local, work) == [("both", "C", "d/b"), ("store", "A", "d/e/c"), ("folder", "A", "mine")]
    assert not (work / ".floeberg").exists()
    local("push", work, "--prefer", "theirs")
    assert local.files() == FILES | {"mine": b"m"}
    local("pull", work, "d/e", status=1)
    assert held(work) == FILES | {"d/b": b"x", "mine": b"m"}


def test_a_part_of_the_store(local, tmp_path):
    work = tmp_path / "work"
    local.add(FILES | {"d.txt": b"4", "other/x": b"5"})
    label(local, a="cat", d_b="cat", d_e_c="cat", other_x="dog")
    assert "no such file" in local.fails("pull", work, "typo")
    assert "label" in local.fails("pull", work, "--filter", "lable = 'cat'")
    assert not work.exists()
    local("pull", work, "d", "--filter", "label = 'cat'")
    assert set(held(work)) == {"d/b", "d/e/c"}

    write_tree(work, {"mine": b"m", "d/b": b"edited", "other/x": b"clash"})
    assert ("both", "C", "other/x") in status(local, work)
    (work / "other/x").unlink()
    label(local, d_b="dog", d_e_c="dog")
    local("pull", work, "a")
    assert held(work) == {"a": b"1", "d/b": b"edited", "mine": b"m"}
    assert local.json("push", work)[-1]["removed"] == 0
    local.add({"mine": b"2"})
    local("pull", work)
    assert held(work) == {"a": b"1", "mine": b"2"}
    local("pull", work, "other/", "--reselect")
    assert held(work) == {"other/x": b"5"}
    assert not local.json("push", work)[-1]["committed"]


def test_it_goes_on_after_gc_and_purge(local, work):
    write_tree(work, {"d/e/c": b"edited"})
    local.add({"a": b"7"})
    local("compact")
    local("gc", "--older-than", "0s")
    local("purge", "d/b", "--yes")
    local("push", work)
    local("purge", "a", "--yes")
    local("pull", work)
    assert held(work) == local.files() == {"d/e/c": b"edited"}


def test_accidents_are_refused(local, work, tmp_path):
    other, backup = tmp_path / "other", shutil.copytree(local.url, tmp_path / "backup")
    assert b"no floeberg store" in floeberg("push", other, work, status=1).stderr
    floeberg("push", other, tmp_path / "typo", status=1)
    assert not other.exists()
    floeberg("add", other, write_tree(tmp_path / "source", FILES))
    assert b"follows another store" in floeberg("pull", other, work, status=1).stderr
    assert "in the store itself" in local.fails("pull", f"{local.url}/data/new")
    write_tree(work, {"new": b"n"})
    local("push", work)
    assert b"earlier or another copy" in floeberg("pull", backup, work, status=1).stderr

    with open(work / ".floeberg/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert all("is at work" in local.fails(command, work) for command in ("pull", "push", "status"))
    for name in held(work):
        (work / name).unlink()
    write_tree(work, {".DS_Store": b""})
    assert "all 4 files" in local.fails("push", work)
    assert local.json("push", work, "--force")[-1]["removed"] == 4

    state = work / ".floeberg/state"
    state.write_bytes(state.read_bytes()[:-20] + bytes(20))
    assert "Remove the folder's .floeberg" in local.fails("pull", work)


def test_a_folder_remembers_its_branch(local, work):
    local("tag", "v1")
    local("branch", "review")
    write_tree(work, {"a": b"2"})
    assert "follows the branch 'main'" in local.fails("push", work, "--branch", "review")
    local("push", work, "--branch", "review", "--switch")
    write_tree(work, {"a": b"3"})
    local("push", work)
    assert (local.files()["a"], local.files("--at", "review")["a"]) == (b"1", b"3")
    local("pull", work, "--at", "v1")
    assert held(work) == FILES
    local("pull", work)
    assert held(work)["a"] == b"3"
    local("branch", "-d", "review")
    assert b"--switch" in local("pull", work, status=1).stderr
    local("pull", work, "--branch", "main", "--switch")
    assert held(work) == FILES


def test_files_folders_and_links_change_places(local, work, tmp_path):
    theirs, outside = tmp_path / "theirs", write_tree(tmp_path / "outside", {"x": b"outside"})
    local("pull", theirs)
    shutil.rmtree(theirs / "d")
    (theirs / "a").unlink()
    write_tree(theirs, {"a/inner": b"i", "d": b"file", "out/x": b"x", "run": b"#!"})
    (theirs / "link").symlink_to(outside / "x")
    (theirs / "run").chmod(0o4755)
    local("push", theirs)
    (work / "d/empty/too").mkdir(parents=True)
    (work / "out").symlink_to(outside)
    assert b"a file or a link has the name of its folder" in local("pull", work, status=1).stderr
    assert b"both a file and the folder" in local("push", work, status=1).stderr
    (work / "out").unlink()
    local("pull", work)
    assert held(work) == held(theirs)
    assert (work / "link").is_symlink() and (work / "run").stat().st_mode & 0o7777 == 0o755

    (work / "link").unlink()
    write_tree(work, {"link": b"now a file", "run": b"#!/bin/sh"})
    (work / "d").chmod(0o700)
    local("push", work)
    assert b"-rws" in local("ls", "run", "-l").stdout
    local("pull", theirs)
    assert held(theirs) == held(work) and (theirs / "d").stat().st_mode & 0o777 == 0o700
    assert held(outside) == {"x": b"outside"}


def test_files_that_cannot_be_pulled_are_not_deleted(local, work):
    local("cp", "a", "n" * 300)
    local("cp", "a", "n" * 299 + "/x")
    local("cp", "a", ".floeberg/state")
    local.add({"damaged": random.Random(1).randbytes(5000)})
    local.add({"fine": b"f"})
    name, offset = local.locate("damaged")
    content = bytearray(local.read(name))
    content[offset] ^= 1
    local.write(name, content)
    said = local("pull", work, status=1).stderr.decode()
    assert said.count("left out:") == 4 and "1 of 4 files was damaged" in said
    local("get", work, ".floeberg")
    assert held(work) == FILES | {"fine": b"f"}
    assert not local.json("push", work)[-1]["committed"]

    write_tree(work, {os.fsdecode(b"\xff"): b""})
    assert b"not valid UTF-8" in local("status", work).stderr
    assert "rename it" in local.fails("push", work)


def test_add_passes_over_the_state(work, tmp_path):
    write_tree(tmp_path, {"work/d/.floeberg/mine": b"m"})
    floeberg("add", tmp_path / "other", work)
    assert floeberg("ls", tmp_path / "other", "-r").stdout == b"a\nd/.floeberg/mine\nd/b\nd/e/c\n"


def test_a_disk_that_is_no_longer_mounted_deletes_nothing(local, work):
    (work / "disk").mkdir()
    mounted = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs none "$0" && echo x > "$0/x" && "$@"',
        work / "disk",
    ]
    if not shutil.which("unshare") or run(*mounted, "true", status={0, 1, 32}).returncode:
        pytest.skip("this user may not mount")
    local("push", work, via=mounted)
    assert "was mounted inside" in local.fails("push", work)


@pytest.mark.parametrize("command", ["pull", "push"])
def test_a_killed_run_is_finished_by_the_next(local, work, command):
    """The other side then goes back to the old files, which a wrong record would take for no change."""
    before, after = {"a": b"1", "d/b": b"2", "d/e/c": b"3"}, {"a": b"9", "d": b"2", "new/x": b"4"}

    def fill(folder, files):
        for path in folder.iterdir():
            if path.name != ".floeberg":
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        return write_tree(folder, files)

    for fatal in range(3, 200, 9):
        if command == "pull":
            local.add(after, "--mirror")
        else:
            fill(work, after)
        version = local.version()
        result = run(BUILD / "tests/drive_kill", str(fatal), FLOEBERG, command, local.url, work)
        if command == "push" and local.version() == version:
            local("push", work)
        local.add(before, "--mirror")
        assert {side for side, _, _ in status(local, work)} <= {"store"}
        local("pull", work)
        assert held(work) == before
        if result.stdout.split()[1] == b"0":
            break
    assert 20 < fatal < 190
