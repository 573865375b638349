"""purge, and verify with `absent`."""

from pathlib import PurePosixPath

import pytest

import floeberg


@pytest.fixture
def people(tmp_path):
    with floeberg.open(tmp_path / "store", create=True) as store:
        with store.transaction() as tx:
            for n in range(6):
                tx.put(f"people/{n}", b"%d" % n, attributes={"owner": n % 3})
        with store.transaction() as tx:
            tx.put("people/1", b"unlabelled")
            tx.put("other", b"stays")
        yield store


def test_purge_by_attribute_and_its_proof(people, tmp_path):
    with pytest.raises(floeberg.NotErasedError, match="'people/1' is in") as caught:
        people.verify(absent="people/1")
    assert isinstance(caught.value, floeberg.Error)
    assert {trace["path"] for trace in caught.value.traces} == {"people/1"}
    assert people.purge(where={"owner": 1}, dry_run=True)["paths"] == ["people/1", "people/4"]
    assert len(people) == 7

    with floeberg.open(tmp_path / "store", at=1) as stale:
        purged = people.purge(where={"owner": 1})
        with pytest.raises(floeberg.ExpiredError, match="a purge"):
            stale.read("people/0")
    assert purged.keys() == floeberg.Purged.__annotations__.keys()
    assert [purged[key] for key in ("version", "files", "copies", "bytes")] == [2, 2, 3, 12]
    assert people.verify(absent=iter(purged["paths"]))["objects"] > 0
    assert people.read_many(["people/5", "other"]) == [b"5", b"stays"]
    assert people.stat("people/5").attributes == {"owner": 2}
    with floeberg.open(tmp_path / "store", at=1) as first:
        assert [entry.path for entry, _ in first.scan()] == [f"people/{n}" for n in (0, 2, 3, 5)]


def test_purge_by_path(people):
    for wrong in ({}, {"where": {}}, {"paths": [], "where": {"owner": 0}}, {"paths": "people"}):
        with pytest.raises(ValueError):
            people.purge(**wrong)
    with pytest.raises(ValueError):
        people.verify(absent=[])
    assert people.purge(PurePosixPath("people/0"))["paths"] == ["people/0"]
    assert people.purge(["people"], recursive=True)["files"] == 5
    assert [entry.path for entry in people.list()] == ["other"]


def test_a_transaction_that_a_purge_overtakes_commits_nothing(people):
    with pytest.raises(floeberg.ConflictError), people.transaction() as tx:
        tx.put("people/0", b"again")
        people.purge("people/0")
    people.verify(absent="people/0")
