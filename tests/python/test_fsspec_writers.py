"""File systems that write to one store, in turn or at once, and transactions that read their own writes."""

import contextlib
import os
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.samples import FILES, fill, noise, python

import floeberg
from floeberg.fsspec import FileSystem


@pytest.fixture
def one(store):
    return FileSystem(store.url)


@pytest.fixture
def other(store):
    return FileSystem(store.url)


def head(fs):
    """The bytes and labels of the newest version's files."""
    return {entry.path: (data, entry.attributes) for entry, data in floeberg.open(fs.store.url).scan()}


def write(fs, path, data, mode="ab"):
    with fs.open(path, mode) as file:
        file.write(data)


def replace(fs, path="f"):
    fill(fs.store, {path: b"new"}, lambda _: {"label": "new"})


NEW = (b"new", {"label": "new"})
# A change, and what it makes of the files f and g if it comes after `replace`.
CHANGES = {
    "append": (lambda fs: write(fs, "f", b"+"), {"f": (b"new+", NEW[1])}),
    "mv": (lambda fs: fs.mv("f", "g"), {"g": NEW}),
    "cp": (lambda fs: fs.cp("f", "g"), {"f": NEW, "g": NEW}),
    "cp_file": (lambda fs: fs.cp_file("f", "g"), {"f": NEW, "g": NEW}),
    "touch": (lambda fs: fs.touch("f", truncate=False), {"f": NEW}),
    "rm": (lambda fs: fs.rm("f"), {}),
}
CREATORS = {
    "open": lambda fs: write(fs, "f", b"mine", "xb"),
    "pipe_file": lambda fs: fs.pipe_file("f", b"mine", mode="create"),
    "pipe": lambda fs: fs.pipe({"g": b"mine", "f": b"mine"}, mode="create"),
    "put_file": lambda fs: fs.put_file(__file__, "f", mode="create"),
}


def changed_files(fs):
    return {path: file for path, file in head(fs).items() if path not in FILES}


@pytest.fixture(params=["in turn", "at once"])
def interfere(request, other, monkeypatch):
    """Has the other file system replace f: now, or just before the next commit."""
    if request.param == "in turn":
        return lambda: replace(other)
    return lambda: before_the_commit(monkeypatch, lambda: replace(other))


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_applies_to_the_newest_file(one, interfere, name):
    one.pipe("f", b"old")
    interfere()
    change, expected = CHANGES[name]
    change(one)
    assert changed_files(one) == expected


@pytest.mark.parametrize("name", ["append", "touch"])
def test_a_change_of_no_file_applies_to_one_that_has_come_meanwhile(one, interfere, name):
    interfere()
    change, expected = CHANGES[name]
    change(one)
    assert changed_files(one) == expected


@pytest.mark.parametrize("name", CREATORS)
@pytest.mark.parametrize("in_transaction", [False, True])
def test_only_one_creates_a_file(one, interfere, name, in_transaction):
    interfere()
    with pytest.raises(FileExistsError), one.transaction if in_transaction else contextlib.nullcontext():
        CREATORS[name](one)
    assert changed_files(one) == {"f": NEW}


@pytest.mark.parametrize("name", [*CHANGES, "read and write"])
def test_a_conflict_fails_a_transaction_which_can_then_be_tried_again(one, interfere, name):
    change, expected = CHANGES.get(name) or (
        lambda fs: fs.pipe("f", fs.cat("f") + b"+"),
        CHANGES["append"][1],
    )
    one.pipe("f", b"old")
    interfere()
    with pytest.raises(floeberg.ConflictError), one.transaction:
        one.pipe("beside", b"")
        change(one)
    assert changed_files(one) == {"f": NEW}
    with one.transaction:
        change(one)
    assert changed_files(one) == expected


def before_the_commit(monkeypatch, action, afterwards=lambda: None):
    commit = floeberg.Transaction.commit

    def overtaken(tx):
        monkeypatch.setattr(floeberg.Transaction, "commit", commit)
        action()
        try:
            return commit(tx)
        finally:
            afterwards()

    monkeypatch.setattr(floeberg.Transaction, "commit", overtaken)


REMOVALS = {
    "files": lambda fs: fs.rm(["d/f", "g"]),
    "one by one": lambda fs: (fs.rm_file("d/f"), fs.rm_file("g")),
    "pattern": lambda fs: (fs.rm("d/*"), fs.rm("g")),
    "folder": lambda fs: (fs.rm("d", recursive=True), fs.rm("g")),
}


@pytest.mark.parametrize("name", REMOVALS)
@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize("at_once", [False, True])
def test_two_remove_the_same_file(one, other, monkeypatch, name, in_transaction, at_once):
    one.pipe({"d/f": b"1", "g": b"2"})
    if at_once:
        before_the_commit(monkeypatch, lambda: other.rm("d/f"))
    else:
        other.rm("d/f")
    with one.transaction if in_transaction else contextlib.nullcontext():
        REMOVALS[name](one)
    assert changed_files(one) == {}
    with pytest.raises(FileNotFoundError):
        REMOVALS[name](one)


def test_a_file_that_was_read_is_removed_by_only_one(one, other):
    one.pipe("job", b"1")
    with pytest.raises(floeberg.ConflictError), one.transaction:
        one.pipe("result", one.cat("job"))
        one.rm("job")
        other.rm("job")
    assert changed_files(one) == {}


@pytest.mark.parametrize("written_again", [False, True])
def test_a_removal_spares_a_newer_file_though_the_store_has_moved_on(one, other, written_again):
    one.pipe("f", b"old")
    with pytest.raises(floeberg.ConflictError), one.transaction:
        one.rm("f")
        if written_again:
            one.pipe("f", b"mine")
        replace(other)
        one.invalidate_cache()
    assert changed_files(one) == {"f": NEW}


@pytest.mark.parametrize("name", ["append", "read and write", "append and copy"])
def test_a_transaction_takes_up_new_labels_unless_it_has_copied_the_old(one, other, name):
    one.pipe("f", b"old")
    copies = name == "append and copy"
    with pytest.raises(floeberg.ConflictError) if copies else contextlib.nullcontext(), one.transaction:
        if name == "read and write":
            one.pipe("f", one.cat("f") + b"+")
        else:
            write(one, "f", b"+")
        if copies:
            one.cp("f", "g")
        other.invalidate_cache()
        with other.store.transaction() as tx:
            tx.annotate("f", {"checked": True})
    assert changed_files(one) == {"f": (b"old" if copies else b"old+", {"checked": True})}


def test_an_append_lands_though_a_file_came_and_went(one, other, monkeypatch):
    before_the_commit(monkeypatch, lambda: other.pipe("log", b"1"), lambda: other.mv("log", "log.1"))
    write(one, "log", b"2")
    assert changed_files(one) == {"log": (b"2", {}), "log.1": (b"1", {})}


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_file_whose_labels_are_lost_can_be_removed_and_written_again(one, in_transaction):
    listings = Path(one.store.url, "data")
    earlier = set(listings.glob("*.parquet"))
    replace(one)
    for listing in set(listings.glob("*.parquet")) - earlier:
        listing.unlink()
    fs = FileSystem(one.store.url, cache_dir="off")
    with pytest.raises(floeberg.CorruptError, match="attributes of 'f', so delete it first or run repair"):
        fs.pipe("f", b"again")
    with fs.transaction if in_transaction else contextlib.nullcontext():
        fs.rm("f")
        fs.pipe("f", b"again")
    assert changed_files(fs) == {"f": (b"again", {})}


def test_files_that_are_open_at_once(one, other):
    appending = [fs.open("cats/0.jpg", "ab") for fs in (one, other, one)]
    creating = [fs.open("lock", "xb") for fs in (one, other)]
    for number, file in enumerate(appending + creating):
        file.write(b"%d" % number)
    for file in [*appending, creating[0]]:
        file.close()
    with pytest.raises(FileExistsError):
        creating[1].close()
    assert (head(one)["cats/0.jpg"][0], head(one)["lock"][0]) == (b"zero012", b"3")


def test_an_append_that_rewrites_old_bytes_is_not_merged(one, other):
    def add(file, name):
        with file, zipfile.ZipFile(file, "a") as archive:
            archive.writestr(name, name)

    add(one.open("a.zip", "ab"), "first")
    late = one.open("a.zip", "ab")
    add(other.open("a.zip", "ab"), "second")
    with pytest.raises(floeberg.ConflictError):
        add(late, "third")
    assert zipfile.ZipFile(one.open("a.zip")).namelist() == ["first", "second"]


@pytest.mark.threaded
def test_appends_of_many_threads_all_land(url):
    floeberg.open(url, create=True)
    systems = [FileSystem(url) for _ in range(3)]
    lines = [b"%d\n" % number for number in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda fs, line: write(fs, "log", line), systems * 4, lines))
    assert sorted(floeberg.open(url).read("log").splitlines(True)) == sorted(lines)


def test_rm_and_mv_see_files_that_another_has_added(one, other):
    other.pipe({"cats/new": b"1", "dogs/new": b"2"})
    one.rm("cats", recursive=True)
    other.pipe("dogs/newer", b"3")
    one.mv("dogs", "wolves", recursive=True)
    assert [path for path in sorted(head(one)) if path[:5] in ("cats/", "dogs/", "wolve")] == [
        "wolves/new",
        "wolves/newer",
    ]


def test_a_move_loses_no_file_on_the_way(one):
    one.pipe({"a": b"a", "b": b"b", "in/a": b"inner"})
    one.mv(["a", "b"], ["b", "a"])
    with pytest.raises(FileExistsError, match="both 'a' and 'in/a'"):
        one.mv(["a", "in/a"], "out/")
    assert one.cat(["a", "b", "in/a"]) == {"a": b"b", "b": b"a", "in/a": b"inner"}


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_replaced_file_keeps_its_labels_and_a_copy_has_those_of_its_source(one, in_transaction):
    fill(one.store, dict.fromkeys("abcdefg", b"old"), lambda path: {"was": path})
    with one.transaction if in_transaction else contextlib.nullcontext():
        one.pipe("a", b"")
        write(one, "b", b"", "wb")
        one.touch("c")
        one.cp("empty", "d")
        one.mv("a", "e")
        one.pipe("e", b"")
        one.rm("f")
        one.pipe("f", b"")
        one.put_file(os.devnull, "g")
    was = {path: labels.get("was") for path, (_, labels) in changed_files(one).items()}
    assert was == {"b": "b", "c": "c", "d": None, "e": "a", "f": None, "g": "g"}


@pytest.mark.parametrize("seed", range(8))
def test_a_transaction_reads_its_own_writes_by_every_call(one, seed):
    rng, files = random.Random(seed), dict(FILES)
    folders = ["cats", "cats/young", "cats2", "new", "new/deep"]
    names = [f"{folder}/{number}.jpg" for folder in folders for number in range(4)]

    def below(folder):
        return sorted(path for path in files if path.startswith(folder + "/"))

    with one.transaction:
        for step in range(60):
            path, target, folder, data = *rng.sample(names, 2), rng.choice(folders), b"%d;" % step
            match rng.choice(["pipe", "append", "cp", "mv", "rm", "rm -r"]):
                case "pipe":
                    one.pipe(path, data)
                    files[path] = data
                case "append":
                    write(one, path, data)
                    files[path] = files.get(path, b"") + data
                case "cp" if path in files:
                    one.cp(path, target)
                    files[target] = files[path]
                case "mv" if path in files:
                    one.mv(path, target)
                    files[target] = files.pop(path)
                case "rm" if path in files:
                    one.rm(path)
                    del files[path]
                case "rm -r" if below(folder) and step % 3 == 0:
                    one.rm(folder, recursive=True)
                    files = {path: files[path] for path in files if path not in below(folder)}
            assert one.cat("", recursive=True) == files
            assert (one.find(folder), one.exists(folder)) == (below(folder), bool(below(folder)))
            assert one.glob("*/*.jpg") == sorted(set(names) & {p for p in files if p.count("/") == 1})
            assert sorted(one.ls("", detail=False)) == sorted({path.split("/")[0] for path in files})
            assert one.exists(target) == (target in files)
            if target in files:
                assert one.info(target)["size"] == len(files[target])
                assert (one.open(target).read(), one.tail(target, 1)) == (files[target], files[target][-1:])
                assert one.cat_file(target, 1, -1) == files[target][1:-1]
    assert {path: data for path, (data, _) in head(one).items()} == files
    assert one.store.version == 2


def test_a_file_that_a_transaction_writes_many_times_is_stored_once(one):
    before, keys = one.store.info()["stored_bytes"], set()
    with one.transaction:
        for seed in range(20):
            one.pipe("a", noise(100_000, seed))
            keys.add(one.ukey("a"))
        with pytest.raises(ValueError, match="empty part"):
            one.pipe("a//b", b"")
    assert len(keys) == 20 and one.store.info()["stored_bytes"] - before < 110_000


def test_a_transaction_keeps_its_writes_out_of_memory(store):
    program = """
        import sys, floeberg.fsspec
        from support.samples import memory, noise
        fs, block = floeberg.fsspec.FileSystem(sys.argv[1]), noise(1_000_003)
        before = memory()
        fs.start_transaction()
        for number in range(100):
            fs.pipe(f"f/{number}", block[number:])
        assert all(fs.cat(f"f/{number}") == block[number:] for number in range(100))
        print(memory() - before)
    """
    assert int(python(program, store.url)) < 40 << 20


def test_the_child_of_a_fork_cannot_write_in_its_parents_transaction(one):
    with one.transaction:
        if not (child := os.fork()):
            try:
                one.pipe("a", b"a")
            except ValueError:
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
