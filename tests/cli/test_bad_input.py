"""Missing things, full disks and damaged objects: status 1, the cause, and a store that is as it was."""

import random
import shutil

import pytest
from support.command import MIB, flip, floeberg, json_lines, read_tree, write_tree

READS = [["ls"], ["cat", "a"], ["stat", "a"], ["log"], ["info"], ["verify"]]


def test_no_store(store, tmp_path):
    for words in [*READS, ["rm", "a"], ["get", tmp_path / "out"], ["warm"]]:
        assert f"no floeberg store at '{store.url}'" in store.fails(*words)
    assert store.objects() == []
    assert list(tmp_path.iterdir()) == []


def test_missing_path_or_version(store, tmp_path):
    store.add({"a": b"1", "d/b": b"2"})
    for words in [
        ["cat", "a", "absent"],
        ["stat", "absent"],
        ["ls", "absent"],
        ["get", tmp_path / "out", "a", "absent"],
    ]:
        result = store(*words, status=1)
        assert (result.stdout, b"'absent'" in result.stderr) == (b"", True)
    assert read_tree(tmp_path / "out") == {}
    assert "'d'" in store.fails("cat", "d")
    assert "'..'" in store.fails("cat", "d/../a")
    assert "no version 7" in store.fails("ls", "--at", "7")
    assert "'soon'" in store.fails("ls", "--at", "soon")


def test_a_missing_source_makes_no_store(store, s3, tmp_path):
    good = write_tree(tmp_path / "in", {"a": b"1"})
    s3.put("absent2/a", b"")
    for source in [tmp_path / "absent", f"file://{tmp_path}/absent", f"{s3.url}/absent", f"{s3.url}/absent/"]:
        assert "absent" in store.fails("add", good, source)
        assert store.objects() == []
    store("add", good)
    assert "absent" in store.fails("add", f"{s3.url}/absent", "--mirror")
    assert store.paths() == ["a"]


@pytest.mark.parametrize("locked", ["d/secret", "d", "."])
def test_unreadable_source(store, tmp_path, unprivileged, locked):
    store.add({"d/secret": b"old"})
    before = store.objects()
    source = write_tree(tmp_path / "in", {"a": b"1", "d/secret": b"newer"})
    (source / locked).chmod(0)
    message = store.fails("add", source, "--mirror", via=unprivileged)
    (source / locked).chmod(0o700)
    assert "Permission denied" in message and str(source / locked) in message
    assert store.objects() == before


def test_a_place_that_holds_other_things(store, tmp_path):
    store.write("notes.txt", b"mine")
    assert "neither empty nor a floeberg store" in store.fails("add", write_tree(tmp_path / "in", {"a": b""}))
    assert store.objects() == ["notes.txt"]


def test_a_place_that_is_a_file(tmp_path):
    source = write_tree(tmp_path, {"file": b"mine"}) / "file"
    assert str(source) in floeberg("add", source, source, status=1).stderr.decode()
    assert source.read_bytes() == b"mine"


def test_a_full_disk_at_each_object_of_a_commit(local, tmp_path):
    """A limit on the size of files stands in for the full disk: a write stops partway, and the next fails."""
    local.add({"a": b"old", "b": b"kept"})
    before, source, failures = local.objects(), write_tree(tmp_path / "in", {"a": b"newer"}), 0
    while (
        result := local("add", source, via=["prlimit", f"--fsize={failures * 200}"], status={0, 1})
    ).returncode:
        failures += 1
        assert b"File too large" in result.stderr
        assert local.objects() == before
    assert failures > 5
    assert local.files() == {"a": b"newer", "b": b"kept"}


def test_get_to_a_full_disk_leaves_no_part_of_a_file(local, tmp_path):
    local.add({"big": bytes(MIB)})
    out = write_tree(tmp_path / "out", {"big": b"mine"})
    assert "File too large" in local.fails("get", out, via=["prlimit", "--fsize=100000"])
    assert read_tree(out) == {"big": b"mine"}


@pytest.mark.parametrize("size", [100, 9 * MIB])
def test_damaged_content_is_never_printed(store, tmp_path, size):
    content = random.Random(5).randbytes(size)
    store.add({"before": b"1", "hit": content, "later": b"2"})
    pack, offset = store.locate("hit")
    store.write(pack, flip(store.read(pack), offset + size // 2))

    result = store("cat", "hit", status=1)
    assert b"'hit'" in result.stderr and b"checksum" in result.stderr
    assert len(result.stdout) <= size // 2 and content.startswith(result.stdout)
    assert store("cat", "before", "later").stdout == b"12"

    assert "'hit'" in store.fails("get", tmp_path / "out")
    assert read_tree(tmp_path / "out") == {"before": b"1", "later": b"2"}

    result = store("verify", status=1)
    assert result.stdout == b"hit\n" and b"'hit'" in result.stderr
    assert [line["path"] for line in json_lines(store("verify", "--json", status=1).stdout)] == ["hit"]


KINDS = {
    "pack": lambda store: store.objects_like("packs/"),
    "listing": lambda store: store.objects_like("data/", ".parquet"),
    "vectors": lambda store: store.objects_like("data/", ".puffin"),
    "index": lambda store: store.objects_like("_index/"),
    "manifests": lambda store: store.objects_like("metadata/", ".avro"),
    "metadata": lambda store: store.objects_like("metadata/", ".metadata.json")[-1:],
}
DAMAGES = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "overwritten": lambda content: content[:8] + b"\xff" * (len(content) - 16) + content[-8:],
    "gone": None,
}


def damage(store, kind, how):
    names = KINDS[kind](store)
    assert names
    for name in names:
        store.write(name, DAMAGES[how](store.read(name))) if DAMAGES[how] else store.remove(name)
    return [name.rpartition("/")[2] for name in names]


@pytest.mark.parametrize(
    ("kind", "how"), [(k, h) for k in KINDS for h in DAMAGES if (k, h) != ("metadata", "gone")]
)
def test_damaged_objects_give_the_truth_or_an_error(store, tmp_path, monkeypatch, kind, how):
    monkeypatch.setenv("FLOEBERG_CACHE_DIR", "off")
    files = {name: random.Random(name).randbytes(3000) for name in "abc"}
    store.add({**files, "deleted": b"x"})
    store("rm", "deleted")
    calls = [["ls", "-r", "--json"], ["cat", *files], ["stat", "c"], ["log"], ["info"]]
    truths = [store(*words).stdout for words in calls]
    names = damage(store, kind, how)

    def names_the_object(result):
        return any(name.encode() in result.stderr for name in names)

    assert names_the_object(store("verify", status=1))
    for words, truth in zip(calls, truths, strict=True):
        result = store(*words, status=0 if kind == "index" else {0, 1})
        if result.returncode:
            # `info` shows its counts before it opens the packs to see what `compact` would free.
            assert result.stdout in (b"", truth.rpartition(b"compact:")[0]), words
            assert names_the_object(result), words
        else:
            assert result.stdout == truth
    result = store("get", tmp_path / "out", status={0, 1})
    written = read_tree(tmp_path / "out")
    assert written.items() < files.items() if result.returncode else written == files

    before = store.objects()
    result = store("rm", "a", status={0, 1})
    if result.returncode:
        assert names_the_object(result) and store.objects() == before
    else:
        assert store.paths() == ["b", "c"]


@pytest.mark.parametrize("hint", [None, b"", b"1", b"soon"])
def test_a_wrong_hint_changes_nothing(store, monkeypatch, hint):
    monkeypatch.setenv("FLOEBERG_CACHE_DIR", "off")
    store.add({"a": b"1"})
    store.add({"b": b"2"})
    name = "metadata/version-hint.text"
    store.remove(name) if hint is None else store.write(name, hint)
    assert store.paths() == ["a", "b"]
    assert store.add({"c": b"3"})["version"] == 3


def test_a_copy_is_read_but_not_changed(local, tmp_path):
    local.add({"a": b"1"})
    before = local.objects()
    copy = shutil.copytree(local.url, tmp_path / "copy")
    assert floeberg("cat", copy, "a").stdout == b"1"
    assert local.url in floeberg("rm", copy, "a", status=1).stderr.decode()
    assert local.objects() == before
