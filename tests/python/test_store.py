"""Opening a store, reading it by name, and the methods that work on a whole version."""

import copy
import json
import os
import pickle
import shutil
from datetime import UTC, datetime
from pathlib import PurePosixPath

import pytest
import xxhash
from support.programs import BUILD, run
from support.proxy import error
from support.samples import FILES, damage, fill, spending

import floeberg


def test_files_come_back_as_they_went_in(url):
    with floeberg.open(url, create=True) as store:
        assert (store.version, len(store)) == (0, 0)
        fill(store, FILES)
    with floeberg.open(url + "/") as store:
        assert (store.version, len(store), store.url) == (1, len(FILES), url)
        assert {path: store.read(path) for path in FILES} == FILES
        asked = ["empty", "cats/1.jpg", "cats/0.jpg", "empty", "cats/1.jpg"]
        assert store.read_many(iter(asked)) == [FILES[path] for path in asked]
        assert store.read_many([]) == []
        assert store.read(PurePosixPath("cats", "0.jpg")) == b"zero"


def test_an_entry_describes_its_file_and_outlives_the_store(store):
    time = datetime(1969, 7, 20, 20, 17, 40, 123456, UTC)
    attributes = {"label": "猫", "box": [1, 2.5], "id": 2**70}
    with store.transaction() as tx:
        tx.put("a", b"abc", attributes, modified=time, mode=0o755)
    entry, same, other = store.stat("a"), next(store.list("a")), store.stat("empty")
    store.close()
    assert (entry.path, entry.size, entry.modified, entry.mode) == ("a", 3, time, 0o100755)
    assert entry.checksum == "XXH3:" + xxhash.xxh3_64_hexdigest(b"abc")
    assert (entry.attributes, other.attributes) == (attributes, {})
    assert entry == same == pickle.loads(pickle.dumps(entry)) != other
    assert len({entry, same, other}) == 2
    assert repr(entry) == "<floeberg.Entry 'a', 3 bytes>"
    with pytest.raises(AttributeError):
        entry.size = 4
    with pytest.raises(TypeError):
        floeberg.Entry()


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("", sorted(FILES, key=str.encode)),
        ("cats", ["cats/0.jpg", "cats/1.jpg", "cats/young/2.jpg"]),
        ("cats/young/", ["cats/young/2.jpg"]),
        ("cats/0.jpg", ["cats/0.jpg"]),
        ("cat", []),
    ],
)
def test_list_covers_a_folder_in_path_order(store, path, found):
    assert [entry.path for entry in store.list(path)] == found


def test_in_is_true_only_of_files(store):
    assert all(path in store for path in FILES)
    assert not any(path in store for path in ["cats", "dogs/1.jpg", "", "/empty", "empty\0", "\udc80"])


@pytest.mark.parametrize(
    ("path", "kind", "words"),
    [
        ("dogs/1.jpg", FileNotFoundError, "dogs/1.jpg"),
        ("cats", FileNotFoundError, "is a folder"),
        ("/cats/0.jpg", ValueError, "starts with a slash"),
        ("cats/../empty", ValueError, "'..'"),
        ("", ValueError, "empty"),
        ("empty\0", ValueError, "NUL"),
        ("\udc80", ValueError, "surrogates"),
        ("x" * 4097, ValueError, "4096"),
        (b"empty", TypeError, "not bytes"),
        (None, TypeError, "not NoneType"),
        (5, TypeError, "not int"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_path_raises_the_usual_error(store, path, kind, words):
    for call in (store.read, store.stat, store.open, lambda path: store.read_many(["empty", path])):
        with pytest.raises(kind, match=words):
            call(path)


@pytest.mark.parametrize("paths", ["empty", None, 5])
def test_read_many_wants_a_list(store, paths):
    with pytest.raises(TypeError):
        store.read_many(paths)


def test_a_path_may_be_given_by_its_name(store):
    assert store.read_many(paths=["cats/0.jpg"]) == [store.read(path="cats/0.jpg")] == [b"zero"]
    assert store.stat(path="empty").size == 0
    for call in (store.read, store.read_many, store.stat):
        for arguments, keywords in [((), {}), (("a", "b"), {}), (("a",), {"path": "a"}), ((), {"name": "a"})]:
            with pytest.raises(TypeError, match="argument"):
                call(*arguments, **keywords)


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"at": 9}, FileNotFoundError, "no version 9"),
        ({"at": "nightly"}, FileNotFoundError, "nightly"),
        ({"at": -1}, ValueError, "negative"),
        ({"at": 1.0}, TypeError, "float"),
        ({"at": True}, TypeError, "bool"),
        ({"storage_options": {"key": "hunter2"}}, ValueError, "access_key_id"),
        ({"storage_options": {"secret_access_key": b"hunter2"}}, TypeError, "secret_access_key"),
        ({"storage_options": {"single_writer": "false"}}, TypeError, "bool"),
        ({"storage_options": {"addressing": "dns"}}, ValueError, "virtual"),
        ({"storage_options": "hunter2"}, TypeError, "mapping"),
        ({"cache_size": "lots"}, ValueError, "lots"),
        ({"memory_budget": -1}, ValueError, "-1"),
    ],
)
def test_open_refuses_bad_options(store, options, kind, words):
    with pytest.raises(kind, match=words) as raised:
        floeberg.open(store.url, **options)
    assert "hunter2" not in str(raised.value)


def test_open_makes_a_store_only_when_asked_and_in_an_empty_place(tmp_path):
    with pytest.raises(FileNotFoundError, match="no floeberg store"):
        floeberg.open(tmp_path / "new")
    (tmp_path / "notes.txt").touch()
    with pytest.raises(FileExistsError, match=r"notes\.txt"):
        floeberg.open(tmp_path, create=True)
    assert os.listdir(tmp_path) == ["notes.txt"]


def test_a_store_stays_on_its_version(store):
    reader, pinned, listing = floeberg.open(store.url), floeberg.open(store.url, at=1), store.list()
    fill(store, {"new": b"new"})
    assert (store.version, reader.version, "new" in reader) == (2, 1, False)
    assert len(list(listing)) == len(FILES)
    reader.refresh()
    pinned.refresh()
    assert (reader.read("new"), len(reader), pinned.version) == (b"new", len(FILES) + 1, 1)
    with pytest.raises(PermissionError, match="read-only") as raised:
        pinned.transaction()
    assert isinstance(raised.value, floeberg.Error)


def test_a_closed_store_refuses_every_use(store):
    file, listing, tx = store.open("empty"), store.list(), store.transaction()
    tx.put("new", b"new")
    url = store.url
    store.close()
    store.close()
    assert store.closed and "closed" in repr(store)
    for use in [
        lambda: store.read("empty"),
        lambda: store.read_many([]),
        lambda: store.stat("empty"),
        lambda: store.open("empty"),
        lambda: "empty" in store,
        lambda: len(store),
        lambda: store.version,
        lambda: pickle.dumps(store),
        *(store.list, store.refresh, store.transaction, store.io_stats, store.info, store.__enter__),
        *(store.verify, store.warm, file.read, listing.__next__, tx.commit),
    ]:
        with pytest.raises(ValueError, match="closed"):
            use()
    tx.abort()
    assert floeberg.open(url).version == 1


def test_a_pickle_keeps_the_version_and_the_branch(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved, pinned = pickle.dumps(floeberg.open("store")), pickle.dumps(floeberg.open("store", at=1))
    monkeypatch.chdir("/")
    fill(pickle.loads(saved), {"second": b"2"})
    behind, refreshing = pickle.loads(saved), copy.deepcopy(pickle.loads(saved))
    assert (behind.version, "second" in behind) == (1, False)
    behind.transaction().abort()
    assert behind.version == 1
    fill(behind, {"third": b"3"})
    refreshing.refresh()
    assert behind.read_many(["second", "third"]) == refreshing.read_many(["second", "third"]) == [b"2", b"3"]
    with pytest.raises(floeberg.DeniedError):
        pickle.loads(pinned).transaction()


def test_storage_options_stand_in_for_the_environment_and_are_pickled(s3, monkeypatch):
    for name in s3.server.environment():
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "unset")
    server = s3.server
    options = {
        "endpoint": server.endpoint,
        "region": "us-east-1",
        "access_key_id": server.access_key,
        "secret_access_key": server.secret_key,
    }
    store = fill(floeberg.open(s3.url, create=True, storage_options=options), FILES)
    assert pickle.loads(pickle.dumps(store)).read("cats/0.jpg") == b"zero"
    assert server.secret_key not in repr(store) + repr(vars(store))


def test_a_servers_refusal_is_a_permission_error(s3, proxy):
    store = fill(floeberg.open(s3.url, create=True), FILES)
    proxy.rule = lambda request: error(403, "AccessDenied")
    with pytest.raises(floeberg.DeniedError, match="AccessDenied"):
        store.read("cats/0.jpg")


def test_after_warm_a_read_is_one_request(s3, tmp_path):
    fill(floeberg.open(s3.url, create=True, cache_dir="off"), FILES, lambda path: {"name": path})
    warmed = floeberg.open(s3.url, cache_dir=tmp_path / "tier").warm()
    assert warmed["version"] == 1 and warmed["objects"] > 0
    store = floeberg.open(s3.url, cache_dir=tmp_path / "tier")
    with spending(store) as spent:
        assert store.stat("cats/1.jpg").attributes == {"name": "cats/1.jpg"}
        store.read("cats2/3.jpg")  # too short to be compressed
    assert spent == {"requests": 1, "bytes_read": 5, "bytes_written": 0}


def test_info_is_the_commands(store):
    assert store.info() == json.loads(run(BUILD / "floeberg", "info", store.url, "--json").stdout)


def test_get_writes_files_and_folders(store, tmp_path):
    assert store.get(tmp_path / "all")["files"] == len(FILES)
    assert {path: (tmp_path / "all" / path).read_bytes() for path in FILES} == FILES
    assert store.get(tmp_path / "some", ["cats/young", "empty"]) == {"version": 1, "files": 2, "bytes": 3}
    assert store.get(tmp_path / "none", [])["files"] == 0
    with pytest.raises(FileNotFoundError):
        store.get(tmp_path / "none", "dogs")
    with pytest.raises(ValueError, match="local folder"):
        store.get("s3://bucket/folder")


def test_damage_is_an_error_that_verify_names(store):
    assert store.verify() == json.loads(run(BUILD / "floeberg", "verify", store.url, "--json").stdout)
    damage(store.url, FILES["cats2/3.jpg"])
    for read in (store.read, lambda path: store.read_many(["empty", path]), lambda p: store.open(p).read()):
        with pytest.raises(floeberg.CorruptError, match=r"cats2/3\.jpg"):
            read("cats2/3.jpg")
    with pytest.raises(floeberg.CorruptError) as raised:
        store.verify()
    assert "cats2/3.jpg" in [problem["path"] for problem in pickle.loads(pickle.dumps(raised.value)).damaged]
    assert store.read("cats/0.jpg") == b"zero"


def test_the_librarys_warnings_are_pythons(store):
    shutil.rmtree(os.path.join(store.url, "_index"))
    with pytest.warns(RuntimeWarning, match="rebuilding the index"):
        assert floeberg.open(store.url).read("cats/0.jpg") == b"zero"
