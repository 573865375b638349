"""Tags, branches and times."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from support.command import table_files, write_tree
from support.programs import wait_until


def names(store, kind):
    return {ref["name"]: ref["version"] for ref in store.json(kind)}


def test_a_tag_stays_and_gc_keeps_it(store):
    store.add({"a": b"one", "b": b"2"})
    assert store("tag", "train é/1").stdout.decode() == "The tag train é/1 is at version 1\n"
    store.add({"a": b"three"})
    store.add({"c": b"4"})
    store("compact")
    assert store.json("tag", "second", "2") == [{"name": "second", "version": 2}]
    store("tag", "alias", "second")
    assert [line.split("\t")[:2] for line in store("tag").stdout.decode().splitlines()] == [
        *[["alias", "2"], ["second", "2"], ["train é/1", "1"]]
    ]
    store("tag", "-d", "second")
    store("tag", "-d", "alias")
    assert store.version() == 4

    store("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
    assert store.files("--at", "train é/1") == table_files(store, "train é/1") == {"a": b"one", "b": b"2"}
    assert store("verify", "--at", "train é/1").stderr == b""
    for command, *words in (["ls", "--at", "2"], ["tag", "late", "2"], ["branch", "late", "2"]):
        assert "version 2 has expired" in store.fails(command, *words)

    store("tag", "-d", "train é/1")
    store("gc", "--older-than", "0s")
    assert (names(store, "tag"), len(store.objects_like("data/"))) == ({}, 1)
    assert not [key for key in store.table().properties if "released" in key]


def test_a_branch_is_checked_and_then_published(store):
    store.add({"a": b"1", "b": b"2"})
    store("branch", "review")
    store.add({"c": b"3"}, "--branch", "review")
    store("rm", "a", "--branch", "review")
    store("compact", "--branch", "review")
    old, new = {"a": b"1", "b": b"2"}, {"b": b"2", "c": b"3"}
    store("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
    assert names(store, "branch") == {"main": 1, "review": 4}
    assert store.files() == table_files(store) == old
    assert store.files("--at", "review") == table_files(store, "review") == new

    store("branch", "--fast-forward", "main", "review")
    store("branch", "-d", "review")
    assert store.files() == table_files(store) == new
    assert [commit["version"] for commit in store.json("log")] == [4, 3, 2, 1]
    assert names(store, "branch") == {"main": 4}


def test_a_fast_forward_loses_no_commit_and_gc_keeps_a_branch_that_parted(local):
    local.add({"a": b"1"})
    local("branch", "side")
    local.add({"b": b"2"}, "--branch", "side")
    local.add({"c": b"3"})
    assert "version 2 does not descend from its head, version 3" in local.fails(
        "branch", "--fast-forward", "main", "side"
    )
    assert "does not descend" in local.fails("branch", "--fast-forward", "side", "main")
    local("compact")
    local("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
    assert "does not descend" in local.fails("branch", "--fast-forward", "side", "main")
    assert (local.files(), local.files("--at", "side")) == ({"a": b"1", "c": b"3"}, {"a": b"1", "b": b"2"})


def test_reading_at_a_time(store):
    moments = [datetime.now(UTC) - timedelta(seconds=1)]
    for version in range(1, 4):
        store.add({"a": b"x" * version})
        moments.append(datetime.now(UTC))
        # Versions have their times in whole milliseconds.
        wait_until(lambda: datetime.now(UTC) > moments[-1] + timedelta(milliseconds=1))
    india = timezone(timedelta(hours=5, minutes=30))
    for version in range(1, 4):
        assert (
            store("cat", "a", "--at", moments[version].astimezone(india).isoformat()).stdout == b"x" * version
        )
    for commit in store.json("log"):
        assert store.json("info", "--at", commit["time"])[0]["version"] == commit["version"]
    assert store("cat", "a", "--at", "9999-12-31").stdout == b"xxx"
    assert "there was no version at" in store.fails("ls", "--at", moments[0].isoformat())

    assert store.json("tag", "first", moments[1].isoformat())[0]["version"] == 1
    store("gc", "--older-than", "0s")
    assert "has expired: give a time from" in store.fails("ls", "--at", moments[2].isoformat())
    assert store("cat", "a", "--at", moments[3].isoformat()).stdout == b"xxx"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tag", "t"], "the tag 't' already exists, at version 1: choose another name"),
        (["tag", "b"], "the branch 'b' already exists"),
        (["branch", "t"], "the tag 't' already exists"),
        (["tag", "main"], "the branch 'main' already exists"),
        (["tag", "7"], "reads as a version"),
        (["tag", "9" * 30], "reads as a version"),
        (["branch", "2025-01-31"], "reads as a time"),
        (["tag", "2025-01-31T10:00Z"], "reads as a time"),
        (["tag", "a\nb"], "control character"),
        (["tag", "a "], "ends with a space"),
        (["tag", "--", "-a"], "reads as a flag"),
        (["tag", b"\xff"], "not valid UTF-8"),
        (["tag", "x" * 256], "longer than 255 bytes"),
        (["tag", "new", "nope"], "no version, branch or tag 'nope': tag and branch list"),
        (["tag", "new", "2"], "there is no version 2: the newest is 1"),
        (["tag", "new", "0"], "version 0"),
        (["ls", "--at", "31/01/2025"], "a time is written as"),
        (["tag", "-d", "nope"], "there is no tag 'nope'"),
        (["tag", "-d", "b"], "'b' is a branch, not a tag"),
        (["branch", "-d", "t"], "'t' is a tag, not a branch"),
        (["branch", "-d", "main"], "cannot be deleted"),
        (["branch", "--fast-forward", "t", "main"], "'t' is a tag, not a branch"),
        (["rm", "a", "--branch", "t"], "'t' is not a branch"),
        (["rm", "a", "--branch", "nope"], "no version, branch or tag 'nope'"),
    ],
)
def test_refused(local, words, message):
    local.add({"a": b"1"})
    local("tag", "t")
    local("branch", "b")
    objects = local.objects()
    assert message in local.fails(*words)
    assert local.objects() == objects


def test_dry_runs_and_wrong_calls_change_nothing(local, tmp_path):
    local.fails("add", write_tree(tmp_path / "in", {"a": b"1"}), "--branch", "b")
    assert local.objects() == []
    local.add({"a": b"1"})
    local("branch", "b")
    local("branch", "--fast-forward", "b", "main")
    local.add({"c": b"1"})
    objects = local.objects()
    assert local("tag", "t", "-n").stdout == b"Dry run: the tag t would be at version 2\n"
    assert b"would be deleted" in local("branch", "-dn", "b").stdout
    assert b"would be at version 2" in local("branch", "--fast-forward", "b", "main", "-n").stdout
    for words in (["-d"], ["-d", "b", "1"], ["--fast-forward", "b"], ["-d", "--fast-forward", "b"]):
        local.fails("branch", *words, status=2)
    assert local.objects() == objects


def test_of_racing_processes_one_gets_a_name(store):
    store.add({"a": b"1"})

    def claim(n):
        store("tag", f"own-{n}")
        return store("tag", "shared", status={0, 1}).returncode

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(claim, range(6))) == [0, 1, 1, 1, 1, 1]
    assert len(names(store, "tag")) == 7
