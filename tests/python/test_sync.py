"""store.pull, store.push and store.status."""

import pytest

import floeberg


def test_a_folder_follows_a_filter_and_conflicts_name_their_files(tmp_path):
    url, work = tmp_path / "store", tmp_path / "work"
    stale, colleague = floeberg.open(url, create=True), floeberg.open(url)
    with colleague.transaction() as tx:
        tx.put("cat", b"1", attributes={"label": "it's"})
        tx.put("dog", b"2", attributes={"label": "dog"})
    assert stale.pull(work, dry_run=True)["changes"] == [("A", "cat"), ("A", "dog")]
    assert not work.exists()
    counts = {"added": 1, "replaced": 0, "removed": 0, "bytes": 1, "to_push": 0, "to_pull": 0, "conflicts": 0}
    assert stale.pull(work, filter="label = ?", parameters=["it's"]) == {"version": 1, **counts}

    (work / "cat").write_bytes(b"3")
    with colleague.transaction() as tx:
        tx.put("cat", b"4")
    assert stale.status(work) == [
        {"change": "C", "path": "cat", "side": "both", "reason": "changed on both sides"}
    ]
    for call in stale.pull, stale.push:
        with pytest.raises(floeberg.ConflictError) as raised:
            call(work)
        assert raised.value.paths == {"cat": "changed on both sides"}
    assert stale.push(work, prefer="ours", dry_run=True)["changes"] == [("M", "cat")]
    assert stale.push(work, prefer="ours", message="mine")["version"] == 3
    assert (stale.read("cat"), stale.stat("cat").attributes, stale.status(work)) == (
        b"3",
        {"label": "it's"},
        [],
    )

    old = floeberg.open(url, at=1)
    old.pull(work)
    assert (work / "cat").read_bytes() == b"1"
    with pytest.raises(floeberg.DeniedError):
        old.push(work)
    for wrong in {"paths": []}, {"prefer": "mine"}:
        with pytest.raises(ValueError, match=next(iter(wrong))):
            stale.pull(work, **wrong)
