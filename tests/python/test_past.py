"""History and maintenance as methods of a store."""

import pickle
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from support.samples import FILES, fill, packs

import floeberg


def contents(store):
    return {entry.path: data for entry, data in store.scan()}


def test_a_life(url):
    store = floeberg.open(url, create=True)
    assert store.branch() == [{"name": "main", "version": 0, "snapshot_id": None, "time": None}]
    fill(store, FILES, lambda path: {"label": "cat"})
    assert store.tag("first") == {"name": "first", "version": 1}
    with store.transaction("second") as tx:
        tx.annotate("cats/0.jpg", {"label": "lynx"})
        tx.delete("cats/1.jpg")
        tx.put("new", b"new")
    assert store.compact("tidy")["version"] == store.version == 3
    changes = [("M", "cats/0.jpg"), ("D", "cats/1.jpg"), ("A", "new")]
    assert (store.diff("first"), store.diff(1, 2), store.diff(2)) == (changes, changes, [])
    assert [entry["message"] for entry in store.log()] == ["tidy", "second", None]
    assert [entry["version"] for entry in store.log("cats/0.jpg")] == [2, 1]
    [tag] = store.tag()
    assert (tag["time"], tag["snapshot_id"]) == (store.log()[-1]["time"], store.log()[-1]["snapshot_id"])
    assert floeberg.open(url, at=datetime.now(UTC)).version == 3

    assert store.gc(timedelta(hours=1))["versions_expired"] == 0
    assert store.gc("0s", dry_run=True)["versions_expired"] == store.gc(0)["versions_expired"] == 1
    with pytest.raises(floeberg.ExpiredError):
        store.diff(2)
    assert store.restore("first", "cats", dry_run=True)["changes"] == [
        ("M", "cats/0.jpg"),
        ("A", "cats/1.jpg"),
    ]
    assert store.restore("first", [])["committed"] is False
    assert store.restore("first", "cats")["version"] == store.version == 4
    assert [entry.attributes for entry in store.list("cats")] == [{"label": "cat"}] * 3
    assert store.restore(1, message="all")["removed"] == 1
    assert contents(store) == FILES


def test_a_tag_names_the_version_that_is_being_read(store):
    shipped = pickle.dumps(store)
    fill(floeberg.open(store.url), {"later": b""})
    for name, reader in [("a", store), ("b", pickle.loads(shipped))]:
        assert (reader.tag(name)["version"], reader.version) == (1, 1)
    assert store.tag("c", "main")["version"] == 2
    assert store.diff("a", "c") == [("A", "later")]
    store.tag("c", delete=True)
    assert [tag["name"] for tag in store.tag()] == ["a", "b"]

    unpickled = pickle.loads(shipped)
    assert unpickled.compact()["version"] == unpickled.version == 3
    assert pickle.loads(shipped).purge("later")["paths"] == ["later"]


def test_a_branch_is_published(store):
    store.branch("review")
    review = fill(floeberg.open(store.url, at="review"), {"new": b"1"})
    assert "new" not in floeberg.open(store.url)
    store.branch("main", "review", fast_forward=True)
    assert store.read("new") == b"1"

    fill(review, {"newer": b"2"})
    fill(store, {"other": b"3"})
    with pytest.raises(floeberg.ConflictError, match="does not descend"):
        review.branch("main", fast_forward=True)
    with pytest.raises(ValueError, match="open on the branch"):
        review.branch("review", delete=True)
    store.branch("review", delete=True)
    store.tag("review")
    for call in (review.refresh, lambda: fill(review, {"lost": b""})):
        with pytest.raises(FileNotFoundError, match="has been deleted"):
            call()


def test_reindex_and_relocate(store, tmp_path):
    shutil.rmtree(f"{store.url}/_index")
    assert store.reindex()["versions_rebuilt"] == 1
    copy = floeberg.open(shutil.copytree(store.url, tmp_path / "copy"))
    with pytest.raises(floeberg.DeniedError, match="relocate"):
        copy.compact()
    assert copy.relocate(dry_run=True)["moved"] is copy.relocate()["moved"] is True
    assert contents(fill(copy, {"own": b"1"})) == FILES | {"own": b"1"}
    assert (len(packs(copy.url)), len(packs(store.url))) == (2, 1)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda store: store.tag("main"), FileExistsError),
        (lambda store: store.tag("12"), ValueError),
        (lambda store: store.tag("a\0b"), ValueError),
        (lambda store: store.tag(7), TypeError),
        (lambda store: store.tag("t", "nope"), FileNotFoundError),
        (lambda store: store.tag("t", 1, delete=True), ValueError),
        (lambda store: store.branch(delete=True), ValueError),
        (lambda store: store.restore(1, "nope"), FileNotFoundError),
        (lambda store: store.restore(0, ""), ValueError),
        (lambda store: store.restore(None), TypeError),
        (lambda store: store.restore(0, message="x" * 5000), ValueError),
        (lambda store: store.gc("7"), ValueError),
        (lambda store: store.gc(-1), ValueError),
        (lambda store: store.gc(float("nan")), ValueError),
        (lambda store: store.gc(False), TypeError),
        (lambda store: floeberg.open(store.url, at=1).tag("t"), floeberg.DeniedError),
        (lambda store: floeberg.open(store.url, at="2999-01-01").restore(0), floeberg.DeniedError),
    ],
)
def test_refused(store, call, error):
    before = store.info()
    with pytest.raises(error):
        call(store)
    assert floeberg.open(store.url).info() == before


def test_a_move_is_a_pair_that_knows_its_source(tmp_path):
    store = floeberg.open(tmp_path / "store", create=True)
    fill(store, {"a": b"1", "c": b"2"})
    with store.transaction() as tx:
        tx.move("a", "b")
        tx.delete("c")
    move, removal = pickle.loads(pickle.dumps(store.diff(1)))
    assert (move, move.source, move.replaced) == (("R", "b"), "a", False)
    assert (removal, removal.source) == (("D", "c"), None)
    assert repr([move, removal]) == "[('R', 'b', source='a'), ('D', 'c')]"
    assert store.diff(1, moves=False) == [("D", "a"), ("A", "b"), ("D", "c")]
    assert [entry["version"] for entry in store.log("b")] == [2, 1]


def test_the_author_of_a_store_goes_before_the_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOEBERG_AUTHOR", "variable")
    worker = floeberg.open(tmp_path / "store", create=True)
    fill(worker, {"a": b"1"})
    store = pickle.loads(pickle.dumps(floeberg.open(worker.url, author="Zoë")))
    store.commit([worker.stage([("b", b"2")])])
    assert [entry["author"] for entry in store.log()] == ["Zoë", "variable"]
    with pytest.raises(ValueError, match="the author has a control character at byte 1"):
        floeberg.open(store.url, author="a\tb")
    with pytest.raises(TypeError, match="author"):
        floeberg.open(store.url, author=b"a")


def test_a_diff_reads_labels_when_they_are_asked_for(tmp_path):
    with floeberg.open(tmp_path / "store", create=True) as store:
        fill(store, {"a": b"1", "b": b"2", "c": b"3"}, lambda path: {"label": "cat"})
        with store.transaction() as tx:
            tx.annotate("a", {"label": "dog", "box": [1, 2]})
            tx.put("b", b"new")
            tx.move("c", "d")
            tx.annotate("d", {"label": None})
            tx.put("e", b"4", {"label": "cat"})
        changes, early = store.diff(1, "main"), store.diff(1)
        assert early[0].attributes_changed == {"box": [None, [1, 2]], "label": ["cat", "dog"]}
        dogs = store.diff(1, filter="label = ?", parameters=["dog"])
        assert (dogs, dogs.summary["keys"]) == ([("M", "a")], {"box": 1, "label": 1})
        fill(store, {"a": b"later"}, lambda path: {"label": "lynx"})
    for found in (changes, pickle.loads(pickle.dumps(changes))):
        assert found == [("M", "a"), ("M", "b"), ("R", "d"), ("A", "e")]
        assert [change.content_changed for change in found] == [False, True, False, True]
        values = [change.attributes_changed for change in found]
        assert values == [early[0].attributes_changed, {}, {"label": ["cat", None]}, {}]
        assert list(found.summary.values()) == [1, 2, 1, 0, 1, 2, 1, 2, {"box": 1, "label": 2}]
    assert b"Settings" not in pickle.dumps(changes)
