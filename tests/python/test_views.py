"""Attributes, views and positions."""

import os
import pickle
import shutil
from datetime import UTC, datetime

import numpy
import pytest
from support.programs import BUILD, run
from support.samples import FILES, fill, noise, paths_of, spending

import floeberg

LABELS = {
    "cats/0.jpg": {"label": "cat", "age": 1, "tame": True},
    "cats/1.jpg": {"label": "lynx", "age": "1", "owner": None},
    "cats/young/2.jpg": {"label": "cat", "age": 1.5, "box": {"label": "lynx"}},
    "cats2/3.jpg": {"label": "cat", "名": 'a "b"\n'},
}
CATS = ["cats/0.jpg", "cats/1.jpg", "cats/young/2.jpg"]


@pytest.fixture
def labelled(url):
    with fill(floeberg.open(url, create=True), FILES, LABELS.get) as store:
        yield store


def listed(files, *path):
    return [entry.path for entry in files.list(*path)]


def test_a_view_keeps_the_files_that_pass_every_filter(labelled):
    for options, found in [
        ({}, sorted(FILES, key=str.encode)),
        ({"path": "cats"}, CATS),
        ({"path": "empty"}, ["empty"]),
        ({"path": "dogs"}, []),
        ({"where": {"label": "cat"}}, ["cats/0.jpg", "cats/young/2.jpg", "cats2/3.jpg"]),
        ({"where": {"label": "lynx"}}, ["cats/1.jpg"]),
        ({"where": {"age": 1}}, ["cats/0.jpg", "cats/1.jpg"]),
        ({"where": {"age": numpy.int64(1), "tame": True}}, ["cats/0.jpg"]),
        ({"where": {"age": 1.5}}, ["cats/young/2.jpg"]),
        ({"where": {"owner": None}}, ["cats/1.jpg"]),
        ({"where": {"名": 'a "b"\n'}}, ["cats2/3.jpg"]),
        ({"paths": iter(["empty", "cats/1.jpg", "empty"])}, ["cats/1.jpg", "empty"]),
        ({"paths": []}, []),
        ({"path": "cats", "where": {"label": "cat"}, "paths": [*CATS[1:], "cats2/3.jpg"]}, CATS[2:]),
    ]:
        view = labelled.view(**options)
        assert (listed(view), len(view), sorted(paths_of(view.scan()))) == (found, len(found), found), options


def test_a_view_reads_as_a_store_does_but_only_its_own_files(labelled):
    view = labelled.view("cats").view(where={"label": "cat"})
    assert view.version == 1 and "2 files" in repr(view)
    assert view.read("cats/0.jpg") == view.open("cats/0.jpg").read() == b"zero"
    assert view.read_many(["cats/young/2.jpg", "cats/0.jpg"]) == [b"two", b"zero"]
    assert view.stat("cats/0.jpg") == labelled.stat("cats/0.jpg") == next(view.list())
    assert listed(view, "cats/young") == ["cats/young/2.jpg"]
    assert "cats/0.jpg" in view and "cats/1.jpg" not in view
    for use in (
        view.read,
        view.stat,
        view.open,
        lambda p: view.read_many([p]),
        lambda p: view.view(paths=[p]),
    ):
        with pytest.raises(FileNotFoundError, match=r"cats/1\.jpg"):
            use("cats/1.jpg")


def test_positions_are_dense_and_fixed_for_a_version(labelled):
    with labelled.transaction() as tx:
        tx.delete("cats/1.jpg")
        tx.put("empty", b"full")
    expected = {path: data for path, data in FILES.items() if path != "cats/1.jpg"} | {"empty": b"full"}
    everything = labelled.take(range(len(labelled)))
    assert {entry.path: data for entry, data in everything} == expected
    assert all(entry.attributes == LABELS.get(entry.path, {}) for entry, _ in everything)
    assert list(labelled.scan()) == everything
    fill(labelled, {"a": b"later"})
    assert "a" in paths_of(labelled.take(range(len(expected) + 1)))
    old = floeberg.open(labelled.url, at=2, cache_dir="off")
    assert old.take(numpy.array([4, 0, 4])) == [everything[4], everything[0], everything[4]]
    assert [(entry, file.read()) for entry, file in old.take([1, 0], content="handle")] == everything[1::-1]
    assert old.take([]) == []


@pytest.mark.parametrize(
    ("use", "kind"),
    [
        (lambda store: store.take([len(store)]), ValueError),
        (lambda store: store.take([-1]), ValueError),
        (lambda store: store.take([2**64]), ValueError),
        (lambda store: store.take([0.0]), TypeError),
        (lambda store: store.take(0), TypeError),
        (lambda store: store.take([0], content="text"), ValueError),
        (lambda store: store.view(5), TypeError),
        (lambda store: store.view("../cats"), ValueError),
        (lambda store: store.view(where="label=cat"), TypeError),
        (lambda store: store.view(where={1: "cat"}), TypeError),
        (lambda store: store.view(where={"label": ["cat"]}), TypeError),
        (lambda store: store.view(paths="empty"), TypeError),
        (lambda store: store.view(paths=["dogs/0.jpg"]), FileNotFoundError),
        (lambda store: floeberg.View(), TypeError),
    ],
)
def test_a_bad_argument_raises_the_usual_error(store, use, kind):
    with pytest.raises(kind):
        use(store)


def test_a_view_stays_on_its_version_and_ends_with_its_store(store):
    view = store.view("cats")
    with store.transaction() as tx:
        tx.delete("cats/0.jpg")
        tx.put("cats/1.jpg", b"new")
    assert view.read_many(CATS) == [data for _, data in view.scan()] == [FILES[path] for path in CATS]
    assert (view.version, len(store.view("cats"))) == (1, 2)
    scan = view.scan()
    store.close()
    assert "closed" in repr(view)
    for use in (view.__len__, view.scan, view.list, view.__reduce__, scan.__next__, store.view, store.scan):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_a_view_keeps_its_store_alive(store):
    assert floeberg.open(store.url).view("cats").read("cats/0.jpg") == b"zero"


def test_a_view_pickles_as_bitmaps(url):
    store = floeberg.open(url, create=True)
    assert list(pickle.loads(pickle.dumps(store.view())).scan()) == []
    files = {f"a rather long name/{number}": b"%d" % number for number in range(8000)}
    view = fill(store, files, lambda path: {"odd": int(path[-1]) % 2}).view(where={"odd": 1})
    saved = pickle.dumps(view)
    fill(store, {"a rather long name/1": b"changed"})
    assert len(saved) < 2 * len(view) + 1000
    assert list(pickle.loads(saved).scan(shuffle=True)) == list(view.scan(shuffle=True))


def test_annotate_merges_and_keeps_the_rest_of_a_file(labelled):
    before = labelled.stat("cats/0.jpg")
    with labelled.transaction() as tx:
        tx.annotate("cats/0.jpg", {"label": "lynx", "tame": None, "box": numpy.arange(2)})
        tx.put("new", b"new", {"a": 1}, modified=datetime(2020, 1, 1, tzinfo=UTC))
        tx.annotate_many([("new", {"b": 2}), ("empty", {"b": 2}), ("new", {"a": 3})])
        for path, attributes, kind in [
            ("dogs/0.jpg", {"a": 1}, FileNotFoundError),
            ("empty", None, TypeError),
            (None, {}, TypeError),
        ]:
            with pytest.raises(kind):
                tx.annotate(path, attributes)
    after = labelled.stat("cats/0.jpg")
    assert after.attributes == {"label": "lynx", "age": 1, "box": [0, 1]}
    assert (after.modified, after.checksum, labelled.read(after.path)) == (
        before.modified,
        before.checksum,
        b"zero",
    )
    assert labelled.stat("new").attributes == {"a": 3, "b": 2}
    assert listed(labelled.view(where={"b": 2})) == ["empty", "new"]


def test_annotating_a_file_that_another_writer_has_replaced_labels_the_new_bytes(store):
    with store.transaction() as tx:
        tx.annotate("empty", {"a": 1})
        fill(floeberg.open(store.url), {"empty": b"theirs"})
    assert (store.read("empty"), store.stat("empty").attributes) == (b"theirs", {"a": 1})


def test_reading_attributes_fetches_no_content(s3, proxy):
    files = {f"{number}": noise(100_000, number) for number in range(40)}
    fill(
        floeberg.open(s3.url, create=True, cache_dir="off"), files, lambda path: {"even": int(path) % 2 == 0}
    )
    for read in (
        lambda store: len(store.view(where={"even": True})),
        lambda store: sum(entry.attributes["even"] for entry in store.list()),
        lambda store: sum(entry.attributes["even"] for entry, _ in store.scan(content="handle")),
    ):
        store = floeberg.open(s3.url, cache_dir="off")
        proxy.take()
        with spending(store) as spent:
            assert read(store) == 20
        ranges = [request.headers["range"] for request in proxy.take() if request.path.endswith(".parquet")]
        assert ranges and spent["bytes_read"] < 100_000, ranges


def test_a_reader_whose_version_is_gone_is_told_so(url):
    writer = fill(floeberg.open(url, create=True), FILES)
    reader = floeberg.open(url, cache_dir="off")
    view = reader.view()
    saved = pickle.dumps(view), pickle.dumps(reader)
    fill(writer, dict.fromkeys(FILES, b"new"))
    run(BUILD / "floeberg", "gc", url, "--older-than", "0s")
    for use in (
        lambda: reader.read("cats/0.jpg"),
        lambda: view.take([0]),
        lambda: list(view.scan()),
        lambda: pickle.loads(saved[0]),
        lambda: pickle.loads(saved[1]),
    ):
        with pytest.raises(floeberg.ExpiredError, match="version 1 has expired"):
            use()
    reader.refresh()
    assert reader.take([0])[0][1] == b"new"


def test_positions_need_no_index(store):
    shutil.rmtree(os.path.join(store.url, "_index"))
    assert sorted(paths_of(floeberg.open(store.url).scan())) == sorted(FILES)


def test_a_stores_positions_follow_its_purge_though_the_version_stays(store):
    assert len(store) == len(FILES)
    store.purge("cats/0.jpg")
    assert (store.version, len(store)) == (1, len(FILES) - 1)
    assert {"cats/0.jpg", *paths_of(store.take(range(len(store))))} == set(FILES)
