"""Merging from Python."""

import pytest

import floeberg


def test_conflicts_come_with_the_error_and_with_the_result(tmp_path):
    store = floeberg.open(tmp_path / "store", create=True)
    with store.transaction() as tx:
        tx.put("a", b"1", attributes={"é\n": [1], "gone": 1})
    store.branch("review")
    with floeberg.open(tmp_path / "store", at="review").transaction() as tx:
        tx.annotate("a", {"é\n": [2], "gone": None})
    with store.transaction() as tx:
        tx.annotate("a", {"é\n": None})
        tx.move("a", "b")
    expected = {"conflict": "label", "path": "a", "our_path": "b", "their_path": "a"}
    expected |= {"key": "é\n", "base": [1], "ours": None, "theirs": [2]}

    with pytest.raises(floeberg.ConflictError, match="1 conflict") as caught:
        store.merge("review")
    assert caught.value.conflicts == [expected]
    with pytest.raises(ValueError, match="'ours' or 'theirs'"):
        store.merge("review", prefer="both")
    assert store.merge("review", prefer="ours", dry_run=True)["changes"] == [("M", "b")]

    result = store.merge("review", prefer="theirs")
    assert (result["version"], result["conflicts"], store.version) == (4, [expected], 4)
    assert store.stat("b").attributes == {"é\n": [2]}
    assert [entry["merged"] for entry in store.log()] == [2, None, None]
    assert not store.merge("review")["committed"]
