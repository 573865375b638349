"""The fsspec file system."""

import asyncio
import contextlib
import gc
import os
import pickle
import posixpath
import tempfile
import warnings

import fsspec
import pandas
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet
import pytest
from fsspec.tests import abstract
from support.proxy import error
from support.samples import FILES, fill, noise, python, spending

import floeberg
from floeberg.fsspec import FileSystem

# A build's folder has no entry points. packages/test_pip.py finds the file system through that.
fsspec.register_implementation("floeberg", FileSystem, clobber=True)


class Fixtures(abstract.AbstractFixtures):
    @pytest.fixture
    def fs(self, tmp_path_factory):
        return fsspec.filesystem("floeberg", store=tmp_path_factory.mktemp("store"), create=True)

    @pytest.fixture
    def fs_join(self):
        return posixpath.join

    @pytest.fixture
    def fs_path(self):
        return "root"

    @pytest.fixture
    def supports_empty_directories(self):
        return False


class TestAbstractSuite(
    Fixtures,
    abstract.AbstractCopyTests,
    abstract.AbstractGetTests,
    abstract.AbstractOpenTests,
    abstract.AbstractPipeTests,
    abstract.AbstractPutTests,
):
    pass


@pytest.fixture
def fs(store):
    return fsspec.filesystem("floeberg", store=store.url)


def discarding(path):
    return pytest.warns(RuntimeWarning, match=f"{path!r} was discarded")


def test_it_lists_and_globs(fs):
    assert fs.ls("/", detail=False) == ["cats", "cats2", "empty", "é"]
    assert [(info["name"], info["type"], info["size"]) for info in fs.ls("floeberg://cats/")] == [
        ("cats/0.jpg", "file", 4),
        ("cats/1.jpg", "file", 3000),
        ("cats/young", "directory", 0),
    ]
    assert fs.ls("empty") == [fs.info("empty")]
    assert fs.glob("cats/*.jpg") == ["cats/0.jpg", "cats/1.jpg"]
    assert fs.glob("**/[23].jpg") == ["cats/young/2.jpg", "cats2/3.jpg"]
    assert fs.find("") == sorted(FILES)
    assert [(folder, files) for folder, _, files in fs.walk("cats")] == [
        ("cats", ["0.jpg", "1.jpg"]),
        ("cats/young", ["2.jpg"]),
    ]
    assert (fs.du("cats"), fs.modified("empty")) == (3007, fs.store.stat("empty").modified)
    assert [fs.isdir(path) for path in ("", "cats", "cat", "empty")] == [True, True, False, False]
    for use in (fs.ls, fs.info, fs.open, fs.cat, fs.rm):
        with pytest.raises(FileNotFoundError):
            use("cat")


def test_it_reads_files_and_ranges(fs):
    assert fs.cat("é/a#b?c *.txt") == b"odd"
    assert fs.cat("cats", recursive=True) == {path: FILES[path] for path in FILES if path.startswith("cats/")}
    assert fs.cat(["empty", "dogs"], on_error="omit") == {"empty": b""}
    spans = [(1, 3), (-3, None), (None, -1), (2, 100), (100, 200), (3, 1)]
    assert [fs.cat_file("cats/0.jpg", *span) for span in spans] == [b"zero"[slice(*span)] for span in spans]
    with fs.open("cats/0.jpg", "rt") as file:
        assert file.read() == "zero"


def test_many_files_are_one_batch_and_a_failure_is_no_empty_folder(s3, proxy):
    files = {f"all/{number}": noise(100, number) for number in range(50)}
    fs = FileSystem(fill(floeberg.open(s3.url, create=True), files))
    with spending(fs.store) as spent:
        assert fs.cat("all/*") == files
    assert spent["requests"] == 1
    cold = FileSystem(s3.url, cache_dir="off")
    proxy.rule = lambda request: error(403, "AccessDenied")
    for use in (cold.find, cold.exists, cold.glob):
        with pytest.raises(PermissionError):
            use("all")


def test_each_change_is_one_commit(fs, tmp_path):
    (tmp_path / "source").mkdir()
    for name in "ab":
        (tmp_path / "source" / name).write_text(name)
    with fs.store.transaction() as tx:
        tx.annotate("cats/0.jpg", {"label": "cat"})

    def write(path, mode, data, **options):
        with fs.open(path, mode, **options) as file:
            file.write(data)

    changes = [
        lambda: write("text", "w", "é\n", encoding="utf-8"),
        lambda: write("large.gz", "wb", bytes(100_000), compression="gzip"),
        lambda: write("cats/0.jpg", "ab", b"!"),
        lambda: fs.pipe({"p/1": b"1", "p/2": b"2"}),
        lambda: fs.put(str(tmp_path / "source"), "put", recursive=True),
        lambda: fs.mv("cats", "lynxes", recursive=True),
        lambda: fs.rm(["cats2", "é/a#b?c *.txt", "p/*"], recursive=True),
    ]
    for version, change in enumerate(changes, 3):
        change()
        assert floeberg.open(fs.store.url).version == version
    lynxes = ["lynxes/0.jpg", "lynxes/1.jpg", "lynxes/young/2.jpg"]
    assert fs.find("") == ["empty", "large.gz", *lynxes, "put/a", "put/b", "text"]
    assert (fs.cat("text"), fs.cat("lynxes/0.jpg")) == ("é\n".encode(), b"zero!")
    assert fs.open("large.gz", compression="gzip").read() == bytes(100_000)
    assert fs.store.stat("lynxes/0.jpg").attributes == {"label": "cat"}


def test_a_transaction_is_one_commit(fs):
    with fs.transaction:
        first, second = fs.open("a", "wb"), fs.open("b", "wb")
        first.write(b"a")
        second.write(b"b")
        first.close()
        fs.pipe({"c": b"c", "cats/new": b"new", "gone/d": b"d"})
        fs.rm(["cats", "gone"], recursive=True)
        fs.mv("cats2/3.jpg", "3.jpg")
        assert fs.exists("a") and not fs.exists("cats") and floeberg.open(fs.store.url).version == 1
        with pytest.raises(ValueError, match="already"):
            fs.start_transaction()
    assert floeberg.open(fs.store.url).version == 2
    assert fs.cat("*", on_error="omit") == {"3.jpg": b"three", "a": b"a", "b": b"b", "c": b"c", "empty": b""}
    assert not fs.exists("cats") and not fs.exists("gone")
    fs.start_transaction()
    fs.touch("x")
    fs.touch("y")
    fs.end_transaction()
    assert fs.store.version == 3


def test_a_failure_commits_nothing(fs):
    with pytest.raises(ZeroDivisionError), fs.transaction:
        fs.pipe("a", b"a")
        fs.open("b", "wb").write(b"b")
        fs.rm("empty")
        raise ZeroDivisionError
    with pytest.raises(FileExistsError), fs.transaction:
        fs.pipe({"a": b"a", "empty/b": b"b"})
    with discarding("empty"), pytest.raises(ZeroDivisionError), fs.open("empty", "wb") as file:
        file.write(b"half")
        raise ZeroDivisionError
    with pytest.raises(IsADirectoryError):
        fs.rm(["empty", "cats"])
    with pytest.raises(ValueError, match="mode"):
        fs.open("empty", "r+b")
    del file
    gc.collect()
    assert floeberg.open(fs.store.url).version == 1
    fs.touch("later")
    assert fs.store.version == 2


@contextlib.contextmanager
def closed_by_a_generator(fs, path):
    file = fs.open(path, "w")
    try:
        yield file
    finally:
        file.close()


OPENERS = {
    "text": lambda fs, path: fs.open(path, "w"),
    "append": lambda fs, path: fs.open(path, "a"),
    "closing": lambda fs, path: contextlib.closing(fs.open(path, "w")),
    "generator": closed_by_a_generator,
    "inferred": lambda fs, path: fs.open(path, "w", compression="infer"),
    "OpenFile": lambda fs, path: fsspec.open(f"floeberg://{path}", "w", compression="infer", store=fs.store),
}


@pytest.mark.parametrize("opener", OPENERS)
@pytest.mark.parametrize("path", ["a.txt", "a.gz", "a.zip"])
def test_an_exception_discards_a_file_behind_any_wrapper(fs, opener, path):
    with OPENERS[opener](fs, path) as file:
        file.write("whole")
    assert fs.store.version == 2
    with discarding(path), pytest.raises(KeyboardInterrupt), OPENERS[opener](fs, path) as file:
        file.write("half")
        raise KeyboardInterrupt
    with discarding(path), fs.transaction, contextlib.suppress(KeyError), OPENERS[opener](fs, path) as file:
        file.write("half")
        raise KeyError
    del file
    gc.collect()
    assert floeberg.open(fs.store.url).version == 2
    compression = "infer" if opener in ("inferred", "OpenFile") else None
    assert fs.open(path, compression=compression).read() == b"whole"


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_transaction_takes_the_whole_of_a_file_that_is_still_open(fs, compression):
    with fs.transaction:
        file = fs.open("a", "w", compression=compression, encoding="utf-16")
        file.write("whole")
    assert fs.open("a", compression=compression).read() == "whole".encode("utf-16")


def test_pandas_leaves_no_half_of_a_table(fs):
    class Unprintable:
        def __str__(self):
            raise ZeroDivisionError

    frame = pandas.DataFrame({"cell": ["fine", Unprintable()]})
    for path in ("a.csv", "a.csv.gz"):
        with discarding(path), pytest.raises(ZeroDivisionError):
            frame.to_csv(f"floeberg://{path}", chunksize=1, storage_options={"store": fs.store.url})
    gc.collect()
    assert floeberg.open(fs.store.url).version == 1


def test_only_an_exception_that_began_after_a_file_was_opened_discards_it(fs):
    before, after = fs.open("before", "w"), fs.open("after", "w")
    try:
        raise KeyError
    except KeyError:
        try:
            raise ValueError
        except ValueError:
            inner = fs.open("inner", "w")
        inner.close()
        with fs.open("report", "w") as file:
            file.write("report")
        with discarding("before"):
            before.close()
    after.close()
    assert [fs.exists(path) for path in ("before", "inner", "report", "after")] == [False, True, True, True]


def test_an_exception_that_leaves_an_async_with_discards_its_files(fs):
    async def write(path, failure):
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(fs.open(path, "w")).write("text")
            stack.push_async_callback(asyncio.sleep, 0)
            if failure:
                raise failure

    asyncio.run(write("whole", None))
    with discarding("half"), pytest.raises(KeyError):
        asyncio.run(write("half", KeyError))
    assert fs.cat("whole") == b"text"
    assert not fs.exists("half")


@pytest.mark.parametrize("opener", OPENERS)
def test_a_warning_that_is_made_an_error_does_not_hide_the_users_exception(fs, opener):
    strict = warnings.catch_warnings(record=True, action="error")
    with strict as shown, pytest.raises(KeyError) as caught, OPENERS[opener](fs, "a.gz") as file:
        file.write("half")
        raise KeyError
    assert caught.value.__notes__ == [str(warning.message) for warning in shown] != []
    assert floeberg.open(fs.store.url).version == 1


@pytest.mark.parametrize("compression", [None, "gzip", "bz2", "xz", "zip"])
def test_closing_a_file_raises_what_its_commit_does(fs, compression):
    with pytest.raises(FileExistsError), fs.open("empty/a", "wb", compression=compression) as file:
        file.write(b"a")


def test_a_file_that_could_not_be_gathered_is_discarded(fs, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    file = fs.open("a", "wb")
    with pytest.raises(FileNotFoundError):
        file.write(bytes(17 << 20))
    file.close()
    assert fs.store.version == 1


@pytest.mark.parametrize("mode", ["wb", "w"])
def test_the_child_of_a_fork_does_not_commit_its_parents_open_file(fs, mode):
    file = fs.open("new", mode)
    file.write(b"start" if mode == "wb" else "start")
    if not (child := os.fork()):
        del file
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0 and floeberg.open(fs.store.url).version == 1
    file.close()
    assert fs.cat("new") == b"start"


def test_the_module_is_imported_when_it_is_first_used():
    program = """
        import sys, floeberg
        print("fsspec" in sys.modules, floeberg.fsspec.FileSystem.protocol, hasattr(floeberg, "other"))
    """
    assert python(program) == "False floeberg False"


def test_it_stays_on_its_version_until_its_cache_is_invalidated(fs, store):
    fill(store, {"new": b"new"})
    old, copy = fsspec.filesystem("floeberg", store=store.url, at=1), pickle.loads(pickle.dumps(fs))
    assert fsspec.filesystem("floeberg", store=store.url).exists("new")
    assert not any(each.exists("new") for each in (fs, old, copy))
    fs.invalidate_cache()
    assert fs.cat("new") == b"new"
    with pytest.raises(PermissionError):
        old.open("a", "wb")


def test_pandas_and_pyarrow_read_and_write_csv_and_parquet(url):
    frame = pandas.DataFrame({"number": range(1000), "word": ["é,", "b"] * 500})
    files = {"t/a.csv": frame.to_csv(index=False).encode(), "t/parts/a.parquet": frame.to_parquet()}
    fill(floeberg.open(url, create=True), files)
    options = {"store": url}
    assert pandas.read_csv("floeberg://t/a.csv", storage_options=options).equals(frame)
    assert pandas.read_parquet("floeberg://t/parts/a.parquet", storage_options=options).equals(frame)
    frame.to_parquet("floeberg://t/parts/b.parquet", storage_options=options)
    frame.to_csv("floeberg://t/b.csv", index=False, storage_options=options)

    fs = fsspec.filesystem("floeberg", **options)
    assert pyarrow.csv.read_csv(fs.open("t/b.csv")).to_pandas().equals(frame)
    assert pyarrow.parquet.read_table("t/parts/b.parquet", filesystem=fs).to_pandas().equals(frame)
    assert pyarrow.dataset.dataset("t/parts", filesystem=fs).count_rows() == 2000
