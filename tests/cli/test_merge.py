"""Merging, as the command shows it. tests/store/history has the model, the rivals and the faults."""

import json
import os
import pathlib

import pytest
from support.command import edit_metadata, json_lines, table_files

REVIEW = "--branch", "review"
COLLECT = "gc", "--older-than", "0s"


@pytest.fixture
def forked(local):
    local.add({"a": b"1", "b": b"2", "c": b"3"})
    label(local, "a", {"class": "cat", "score": "0.50"})
    local("branch", "review")
    return local


def label(store, path, labels, *words):
    table = store.new_folder() / "labels.jsonl"
    table.parent.mkdir(exist_ok=True)
    table.write_text(json.dumps({"path": path, **labels}))
    store("annotate", table, *words)


def test_moves_labels_and_edits_meet(store):
    store.add({"a": b"1", "b": b"2", "c": b"3"})
    store("branch", "review")
    label(store, "a", {"class": "cat"}, *REVIEW)
    store("mv", "b", "b2", *REVIEW)
    store("mv", "a", "a2")
    store.add({"b": b"edited"})
    assert store("merge", "review", "-n", "-q").stdout == b"M\ta2\nD\tb\nA\tb2\n"
    assert store.json("merge", "review", "-m", "Done")[0]["version"] == 6
    assert store.files() == table_files(store) == {"a2": b"1", "b2": b"edited", "c": b"3"}
    assert store.attributes()["a2"] == {"class": "cat"}
    assert [(entry["version"], entry["merged"]) for entry in store.json("log", "a2")] == [
        *[(6, 3), (4, None), (1, None)]
    ]
    assert b"  merged 3  " in store("log").stdout
    assert b"Nothing to change" in store("merge", "review").stdout

    store("merge", "main", *REVIEW)
    store("branch", "--fast-forward", "main", "review")
    assert sorted(store("purge", "a2", "-y", "-q").stdout.split()) == [b"a", b"a2"]


def test_conflicts_are_listed_and_settled(forked):
    label(forked, "a", {"class": "lion", "seen": True}, *REVIEW)
    forked("rm", "b", *REVIEW)
    forked.add({"c": b"theirs", "d/e": b"4"}, *REVIEW)
    label(forked, "a", {"class": "lynx\x1b"})
    forked("mv", "b", "b2")
    forked.add({"c": b"ours", "d": b"5"})
    for flags in ([], ["--dry-run"]):
        failed = forked("merge", "review", *flags, status=1)
        assert b"4 conflicts, the first at 'a'" in failed.stderr
        assert b"both moved it and changed its content" in failed.stderr
        assert failed.stdout.decode().splitlines() == [
            'C\ta\tlabel class: ours has "lynx\\u001b", theirs "lion", the base "cat"',
            "C\tb\ttheirs deleted it, and ours moved it to b2",
            "C\tc\tboth changed its content",
            "C\td\ta file in ours, and a folder in theirs",
        ]
    assert json_lines(forked("merge", "review", "--json", status=1).stdout)[0] == {
        **{"conflict": "label", "path": "a", "our_path": "a", "their_path": "a"},
        **{"key": "class", "base": "cat", "ours": "lynx\x1b", "theirs": "lion"},
    }
    assert forked.version() == 8
    assert "ours" in forked.fails("merge", "review", "--prefer", "mine", status=2)

    assert (
        b"Settled 4 conflicts in favour of theirs" in forked("merge", "review", "--prefer", "theirs").stdout
    )
    assert forked.files() == {"a": b"1", "c": b"theirs", "d/e": b"4"}
    assert forked.attributes()["a"] == {"class": "lion", "score": "0.50", "seen": True}


def test_a_merge_that_changes_no_file_is_remembered(forked):
    forked.add({"c": b"theirs"}, *REVIEW)
    forked.add({"c": b"ours"})
    forked("merge", "review", "--prefer", "ours")
    forked.add({"d": b"4"}, *REVIEW)
    forked("merge", "review")
    assert forked.files() == table_files(forked) == {"a": b"1", "b": b"2", "c": b"ours", "d": b"4"}


def test_modes_and_links(forked):
    def put(name, mode, *words):
        folder = forked.new_folder()
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(forked.files()[name])
        (folder / name).chmod(mode)
        forked("add", f"{folder}/", *words)

    put("a", 0o755, *REVIEW)
    put("b", 0o700, *REVIEW)
    put("b", 0o600)
    forked.add({"a": b"edited"})
    *conflicts, _ = forked.json("merge", "review", "--prefer", "theirs")
    assert [(found["conflict"], found["path"]) for found in conflicts] == [("mode", "b")]
    assert [line[:10] for line in forked("ls", "-l").stdout.splitlines()[:2]] == [
        b"-rwxr-xr-x",
        b"-rwx------",
    ]
    assert forked.files()["a"] == b"edited"


def test_a_new_column_is_no_change(forked):
    forked("column", "score", "double")
    assert b"Nothing to change" in forked("merge", "review").stdout
    label(forked, "a", {"score": 0.75}, *REVIEW)
    label(forked, "a", {"class": "lynx"})
    forked("merge", "review")
    assert forked.attributes()["a"] == {"class": "lynx", "score": 0.75}


def test_nor_is_a_column_that_came_and_went(forked):
    forked("column", "score", "double")
    forked("column", "score", "-d")
    forked("branch", "other", "2")
    forked("rm", "a", "--branch", "other")
    assert forked("merge", "other", "-n", "-q").stdout == b"D\ta\n"
    label(forked, "a", {"score": 0.75}, *REVIEW)
    forked("merge", "review")
    assert forked.attributes()["a"]["score"] == 0.75


def test_a_file_that_both_took_from_one_version_gets_one_row_id(forked):
    forked.add({"d": b"4"}, *REVIEW)
    forked("restore", "review", "d")
    forked("mv", "d", "e")
    forked("merge", "review")
    forked("tag", "merged")
    forked("mv", "d", "f")
    forked("rm", "e")
    assert forked("diff", "merged", "-q").stdout == b"D\te\nR\td\tf\n"


def test_gc_keeps_the_base_while_the_branch_exists(forked):
    forked.add({"d": b"4"}, *REVIEW)
    forked.add({"e": b"5"}, *REVIEW)
    forked("rm", "b")
    forked("rm", "c")
    assert b"Kept 1 version where branches or tags part" in forked(*COLLECT).stdout
    assert forked.json(*COLLECT, "-n")[0]["bases_kept"] == 1
    forked("merge", "review")
    assert forked.paths() == ["a", "d", "e"]
    assert forked.json(*COLLECT)[0]["bases_kept"] == 0
    assert "expired" in forked.fails("ls", "--at", "2")


def test_gc_keeps_the_base_of_a_tag(forked):
    forked.add({"d": b"4"}, *REVIEW)
    forked("tag", "done", "review")
    forked("branch", "-d", "review")
    forked("rm", "b")
    forked(*COLLECT)
    forked("merge", "done")
    assert forked.paths() == ["a", "c", "d"]


@pytest.mark.parametrize("by_earlier_release", [False, True])
def test_a_lost_base_is_not_guessed(forked, by_earlier_release):
    def forget(metadata):
        for snapshot in metadata["snapshots"]:
            snapshot["summary"].pop("floeberg.ancestors", None)

    def backdate(metadata):
        for entry in metadata["snapshots"] + metadata["snapshot-log"]:
            entry["timestamp-ms"] -= 30 * 24 * 3600 * 1000

    forked("tag", "first", "1")
    forked.add({"d": b"4"}, *REVIEW)
    forked("rm", "b")
    edit_metadata(forked, backdate)
    for file in pathlib.Path(forked.url, "metadata").glob("*.json"):
        os.utime(file, (1e9, 1e9))
    forked("branch", "-d", "review")
    forked("gc")
    forked("tag", "done", "3")
    if by_earlier_release:
        edit_metadata(forked, forget)
    assert "has expired. Name a version to compare both with (--base)" in forked.fails("merge", "done")
    forked("branch", "again", "done")
    assert "expired history" in forked.fails("branch", "--fast-forward", "again", "main")
    forked("merge", "done", "--base", "first")
    assert forked.paths() == ["a", "c", "d"]
    assert b"Nothing to change" in forked("merge", "done").stdout
