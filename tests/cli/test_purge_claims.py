"""purge claims no more than it did: what matches nothing fails, and copies stop it."""

import json
import os
import random

import pytest
from support.command import MIB, write_tree
from support.engines import pyiceberg_rows
from support.proxy import error
from support.traces import unpacked

SECRET = b"the bytes of a private photo"


def put(local, files, attributes=None):
    table = local.new_folder().with_suffix(".jsonl")
    table.write_text("".join(json.dumps({"path": path} | (attributes or {})) + "\n" for path in files))
    local.add(files, *(["--attributes", table] if attributes else []))


def holds(local, content):
    return any(content in unpacked(local.read(name)) for name in local.objects())


@pytest.mark.parametrize(
    ("attributes", "conditions", "said"),
    [
        ({"owner": 7}, ["Owner=7"], "'Owner=7' (nearest: 'owner=7')"),
        ({"owner": 7.0}, ["owner=7"], "(nearest: 'owner=7.0')"),
        ({"owner": "007"}, ["owner=7"], "(nearest: 'owner=007')"),
        ({"owner": "Ann "}, ["owner=ann"], "(nearest: 'owner=Ann ')"),
        ({"owner": [3, 7]}, ["owner=7"], "(nearest: 'owner=[3,7]')"),
        ({"owner": 7}, ["onwer=7"], "(nearest: 'owner=7')"),
        ({"user": 7}, ["person=7"], "(nearest: 'user=7')"),
        ({"owner": 7}, ["owner=7", "Kind=cat"], "'Kind=cat' (nearest: 'kind=cat')"),
        ({"owner": 7}, ["owner=7", "kind=cat"], "all of these attributes at once"),
    ],
)
def test_a_condition_that_matches_nothing_names_what_is_near(local, attributes, conditions, said):
    put(local, {"b": b"other"}, {"owner": 8, "kind": "cat"})
    put(local, {"a": SECRET}, attributes)
    objects = local.objects()
    message = local.fails("purge", "-y", *(f"--where={condition}" for condition in conditions))
    assert "nothing matched" in message and said in message
    assert local.objects() == objects


def test_labels_that_all_but_match_are_not_passed_over_in_silence(local):
    put(local, {"relabelled": b"1"}, {"owner": 7.0})
    put(local, {"relabelled": b"1", "a": b"2"}, {"owner": 7})
    assert local("purge", "--where", "owner=7", "-n").stderr == b""
    put(local, {"float": b"3"}, {"owner": 7.0})
    assert b"files such as 'float' stay" in local("purge", "--where", "owner=7", "-y").stderr
    assert local.files() == {"float": b"3"}


@pytest.mark.parametrize(
    ("typed", "near"),
    [
        ("People/Ann.JPG", "people/ann.jpg"),
        ("people\\ann.jpg", "people/ann.jpg"),
        ("people/ann", "people/ann.jpg"),
        ("ann.jpg", "people/ann.jpg"),
        ("photos/people/ann.jpg", "people/ann.jpg"),
        ("people/ann.jpg ", "people/ann.jpg"),
        ("poeple", "people"),
        ("people/zoe\u0308.jpg", "people/zo\u00eb.jpg"),
        ("something/else", None),
    ],
)
def test_a_path_that_matches_nothing_names_what_is_near(local, typed, near):
    put(local, {"people/ann.jpg": SECRET, "people/zo\u00eb.jpg": b"other"})
    message = local.fails("purge", "-ry", typed)
    assert "nothing matched" in message
    assert f"(nearest: '{near}')" in message if near else "nearest" not in message


def test_a_list_must_match_whole(local):
    put(local, {"a": SECRET, "b": b"other"})
    objects = local.objects()
    for flag in ("--yes", "--dry-run"):
        message = local.fails("purge", flag, "--from", "-", input=b"a\nB\n")
        assert "1 of the 2 paths" in message and "--ignore-missing" in message and "(nearest: 'b')" in message
    assert local.objects() == objects
    done = local("purge", "-y", "a", "B", "--ignore-missing")
    assert b"'B' was in no version" in done.stderr and b"No trace" not in done.stdout
    assert b"not looked for" in done.stdout
    assert local.files() == {"b": b"other"}


@pytest.fixture
def copied(local):
    put(local, {"raw/a.jpg": SECRET}, {"owner": 7})
    put(local, {"train/a.jpg": SECRET, "train/b.jpg": b"other"})
    return local


def test_a_copy_stops_it(copied):
    copied("branch", "side")
    copied.add({"old/a.jpg": SECRET}, "--branch", "side")
    copied("rm", "old/a.jpg", "--branch", "side")
    objects = copied.objects()
    for flags in (["-y"], ["--dry-run"], []):
        message = copied.fails("purge", "--where", "owner=7", *flags, input=b"y\n")
        assert "'old/a.jpg' is a copy of 'raw/a.jpg'" in message and "'train/a.jpg'" in message
        assert "--copies" in message
    assert "erase or keep" in copied.fails("purge", "raw/a.jpg", "--copies", "yes", status=2)
    assert copied.objects() == objects
    assert b"No trace is left" in copied("purge", "-y", "raw/a.jpg", "train/a.jpg", "old/a.jpg").stdout


def test_copies_are_erased(copied):
    erased = copied("purge", "--where", "owner=7", "--copies", "erase", "-yq").stdout
    assert erased == b"raw/a.jpg\ntrain/a.jpg\n"
    copied("verify", "--absent", "-", input=erased)
    assert copied.files() == {"train/b.jpg": b"other"} and not holds(copied, SECRET)


def test_copies_are_kept(copied):
    planned, erased, summary = copied.json("purge", "--where", "owner=7", "--copies", "keep", "-n")
    assert (planned, erased) == ({"copy": "train/a.jpg", "of": "raw/a.jpg"}, {"path": "raw/a.jpg"})
    assert (summary["files"], summary["copies_found"]) == (1, 1)
    said = copied("purge", "--where", "owner=7", "--copies", "keep", "-y").stdout
    assert b"Kept 1 other file" in said and b"no trace" not in said.lower()
    assert copied.files() == {"train/a.jpg": SECRET, "train/b.jpg": b"other"}


def test_a_moved_file(local):
    put(local, {"in/a": SECRET, "b": b"other"})
    local("mv", "in", "out")
    message = local.fails("purge", "in/a", "-y")
    assert "'out/a' is a copy of 'in/a'" in message and "A moved file" in message
    erased = local("purge", "out/a", "-yq").stdout
    assert erased == b"in/a\nout/a\n" and not holds(local, SECRET) and not holds(local, b"in/a")
    local("verify", "--absent", "-", input=erased)


def test_a_copy_keeps_what_else_it_held(local):
    others = {f"other/{n}": b"%d" % n for n in range(200)}  # so that the index keeps several runs
    put(local, others | {"raw": SECRET, "latest": b"before", "twin": b"before"})
    put(local, {"latest": SECRET})
    put(local, {"latest": b"after"})
    assert local("purge", "raw", "--copies", "erase", "-yq").stdout == b"raw\n"
    assert not holds(local, SECRET)
    table = local.table()
    for entry, latest in zip(
        local.json("log"), ({"latest": b"after"}, {}, {"latest": b"before"}), strict=True
    ):
        at, files = ("--at", str(entry["version"])), others | {"twin": b"before"} | latest
        rows = pyiceberg_rows(table.scan(snapshot_id=entry["snapshot_id"]), table)
        assert local.files(*at) == {row["path"]: row["content"] for row in rows} == files
        assert local.json("info", *at)[0]["files"] == len(files)
        assert local("verify", *at).stderr == b""


def test_empty_files_and_links_are_no_copies(local):
    folder = write_tree(local.new_folder(), {"empty1": b"", "empty2": b"", "text": b"empty2"})
    os.symlink("empty2", folder / "link1")
    os.symlink("empty2", folder / "link2")
    local("add", folder)
    assert local("purge", "empty1", "link1", "--copies", "erase", "-yq").stdout == b"empty1\nlink1\n"


def test_it_says_that_the_target_of_a_link_stays(local):
    folder = write_tree(local.new_folder(), {"photo": SECRET})
    os.symlink("photo", folder / "latest")
    local("add", folder)
    assert b"such as 'latest', only the link is erased" in local("purge", "latest", "-y").stderr
    assert local.files() == {"photo": SECRET}


def test_it_claims_nothing_for_what_it_let_pass(local):
    put(local, {"a": SECRET}, {"owner": 7})
    said = local("purge", "--where", "user=7", "--ignore-missing", "--copies", "keep", "-y").stdout
    assert said.endswith(b"No version had such a file\n")


def test_a_purge_that_has_ended_may_be_why_nothing_matches(local):
    put(local, {"a": SECRET, "b": b"other"})
    assert "earlier purge" not in local.fails("purge", "c", "-y")
    local("purge", "a", "-y")
    assert "earlier purge" in local.fails("purge", "a", "-y")


@pytest.mark.parametrize("again", [["--ignore-missing"], []])
def test_repair_knows_of_a_purge_that_let_missing_paths_pass(remote, proxy, again):
    remote.add({"a": SECRET, "b": b"other"})
    denied = error(403, "AccessDenied")
    proxy.rule = lambda request: denied if request.method == "DELETE" or "delete" in request.query else None
    remote.fails("purge", "a", "--ignore-missing", "-y")
    proxy.rule = lambda request: None
    assert b"a purge has not finished" in remote("repair", "--dry-run").stderr
    remote("purge", "a", "-y", *again)
    assert not holds(remote, SECRET) and not remote.objects_like("metadata/unfinished")


def colliding(text):
    """XXH3 multiplies the second 8 bytes by zero if the first 8 are those of its secret."""
    return bytes.fromhex("b8fe6c3923a44bbe") + text + bytes(16)


@pytest.mark.parametrize("flags", [[], ["--copies", "erase"]])
def test_the_same_checksum_does_not_make_a_copy(local, flags):
    put(local, {"guilty": colliding(b"private!"), "innocent": colliding(b"harmless")})
    assert len({entry["checksum"] for entry in local.json("ls", "-r")}) == 1
    assert local("purge", "guilty", "-yq", *flags).stdout == b"guilty\n"
    assert local.files() == {"innocent": colliding(b"harmless")}


def test_a_copy_of_either_of_two_colliding_files_is_found(local):
    put(local, {name + n: colliding(n.encode() * 8) for name in ("raw/", "copy") for n in "12"})
    assert "'copy1', 'copy2'" in local.fails("purge", "-ry", "raw")


def test_a_large_copy(local):
    content = random.Random(1).randbytes(9 * MIB)
    put(local, {"a": content, "b": content})
    assert local("purge", "a", "--copies", "erase", "-yq").stdout == b"a\nb\n"


def test_what_cannot_be_compared_is_not_erased(copied):
    pack, _ = copied.locate("raw/a.jpg")
    copied.write(pack, copied.read(pack).replace(b"private", b"privata"))
    assert "cannot tell whether 'train/a.jpg'" in copied.fails(
        "purge", "raw/a.jpg", "--copies", "erase", "-y"
    )
    copied("purge", "raw/a.jpg", "--copies", "keep", "-y")
    assert copied.files()["train/a.jpg"] == SECRET


def test_in_python(copied):
    floeberg = pytest.importorskip("floeberg", reason="a sanitizer's build has no Python package")
    with floeberg.open(copied.url) as store:
        with pytest.raises(FileNotFoundError, match="'owner=7'"):
            store.purge(where={"Owner": 7})
        with pytest.raises(floeberg.NotErasedError, match="train/a") as caught:
            store.purge(where={"owner": 7})
        assert [trace["path"] for trace in caught.value.traces] == ["train/a.jpg"]
        with pytest.raises(ValueError, match="'erase' or 'keep'"):
            store.purge("raw/a.jpg", copies=True)
        assert store.purge("raw/a.jpg", copies="keep", dry_run=True)["paths"] == ["raw/a.jpg"]
        with pytest.warns(RuntimeWarning, match="'none' was in no version"):
            purged = store.purge(["raw/a.jpg", "none"], copies="erase", ignore_missing=True)
        assert purged["paths"] == ["raw/a.jpg", "train/a.jpg"]
        assert (purged["copy_of"], purged["paths_missing"]) == ({"train/a.jpg": "raw/a.jpg"}, 1)
