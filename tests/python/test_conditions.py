"""Transactions beside another writer: conditions, labels, and what is a conflict."""

import io

import pytest

import floeberg
from floeberg import ConflictError

LABELS = {"kind": "cat", "score": 1}


@pytest.fixture
def pair(tmp_path):
    """Two handles on a store with the labelled file `f` and the plain file `g`."""
    with floeberg.open(tmp_path / "store", create=True) as ours:
        with ours.transaction() as tx:
            tx.put("f", b"old", LABELS)
            tx.put("g", b"plain")
        with floeberg.open(tmp_path / "store") as theirs:
            yield ours, theirs


def commit(store, call, *args, **keywords):
    with store.transaction() as tx:
        getattr(tx, call)(*args, **keywords)
    return tx.result


def state(store, path="f"):
    store.refresh()
    return (store.read(path), store.stat(path).attributes) if path in store else None


def source(tmp_path, **files):
    folder = tmp_path / "source"
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def table(tmp_path, text):
    (tmp_path / "labels.jsonl").write_text(text)
    return tmp_path / "labels.jsonl"


# ---- Conditions ----


def test_a_condition_that_is_refused_now_changes_nothing(pair):
    ours, _ = pair
    with ours.transaction() as tx:
        with pytest.raises(FileExistsError, match="'f' exists"):
            tx.put("f", b"new", if_absent=True)
        with pytest.raises(ConflictError, match="'f' has changed"):
            tx.put("f", io.BytesIO(b"new"), if_checksum=ours.stat("g").checksum)
        with pytest.raises(ConflictError, match="does not exist"):
            tx.put("h", b"new", if_checksum=ours.stat("g").checksum)
        with pytest.raises(ValueError, match="both absent"):
            tx.put("f", b"new", if_absent=True, if_checksum=ours.stat("f").checksum)
        tx.put("new", b"new", if_absent=True)
    assert (tx.result["added"], tx.result["replaced"]) == (1, 0)


def test_conditions_see_the_transactions_own_changes(pair):
    ours, _ = pair
    with ours.transaction() as tx:
        tx.delete("g")
        tx.put("g", b"again", if_absent=True)
        with pytest.raises(FileExistsError):
            tx.put("g", b"twice", if_absent=True)
        tx.put("f", b"plain")
        with pytest.raises(ConflictError):
            tx.put("f", b"new", if_checksum=ours.stat("f").checksum)
        tx.put("f", b"new", if_checksum=ours.stat("g").checksum)
    assert (state(ours), state(ours, "g")) == ((b"new", LABELS), (b"again", {}))


@pytest.mark.parametrize("dry_run", [False, True])
def test_of_two_that_create_a_file_one_fails(url, dry_run):
    with floeberg.open(url, create=True) as ours, floeberg.open(url) as theirs:
        commit(theirs, "put", "lock", b"theirs", if_absent=True)
        with pytest.raises(FileExistsError), ours.transaction(dry_run=dry_run) as tx:
            tx.put("other", b"ours")
            tx.put("lock", b"ours", if_absent=True)
        assert (state(ours, "lock"), state(ours, "other")) == ((b"theirs", {}), None)


@pytest.mark.parametrize("annotates_first", [False, True])
@pytest.mark.parametrize("rival", [("put", "f", b"theirs"), ("delete", "f")])
def test_a_checksum_is_checked_at_the_commit_and_a_retry_reads_afresh(pair, rival, annotates_first):
    ours, theirs = pair
    with pytest.raises(ConflictError), ours.transaction() as tx:
        if annotates_first:
            tx.annotate("f", {"seen": True})
        tx.put("f", b"ours", if_checksum=ours.stat("f").checksum)
        commit(theirs, *rival)
    assert ours.version == theirs.version == 2


def test_an_old_handle_goes_by_the_head(pair):
    ours, theirs = pair
    with theirs.transaction() as tx:
        tx.delete("g")
        tx.put("f", b"theirs", {"kind": "dog"})
    with ours.transaction() as tx:
        tx.put("g", b"ours", if_absent=True)
        tx.put("f", b"ours", if_checksum=theirs.stat("f").checksum)
    assert (state(ours), state(ours, "g")) == ((b"ours", {"kind": "dog"}), (b"ours", {}))


def test_conditions_are_not_staged(pair):
    ours, _ = pair
    with ours.transaction() as tx:
        tx.put("new", b"new", if_absent=True)
        with pytest.raises(ValueError, match="conditions cannot be staged"):
            tx.stage()
    assert state(ours, "new") is None


# ---- Replacing a file keeps its labels ----


def put(tx, tmp_path, attributes=None):
    tx.put("f", b"new", attributes)


def put_pieces(tx, tmp_path, attributes=None):
    tx.put("f", io.BytesIO(b"new"), attributes)


def add(tx, tmp_path):
    tx.add(source(tmp_path, f=b"new"))


def end(store, tx, staged, meanwhile=lambda: None):
    fragment = tx.stage() if staged else None
    meanwhile()
    return store.commit([fragment]) if staged else tx.commit()


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("write", [put, put_pieces, add])
@pytest.mark.parametrize(
    ("rival", "labels"),
    [
        (None, LABELS),
        (("annotate", "f", {"score": None, "new": 2}), {"kind": "cat", "new": 2}),
        (("put", "f", b"theirs", {}), {}),
        (("delete", "f"), {}),
    ],
)
def test_a_replaced_file_has_the_labels_of_the_commit(pair, tmp_path, write, staged, rival, labels):
    ours, theirs = pair
    tx = ours.transaction()
    write(tx, tmp_path)
    end(ours, tx, staged, lambda: rival and commit(theirs, *rival))
    assert state(ours) == (b"new", labels)
    ours.verify()


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("write", [put, add])
def test_an_old_handle_keeps_labels_that_it_has_never_seen(pair, tmp_path, write, staged):
    ours, theirs = pair
    commit(ours, "put", "f", b"unlabelled", {})
    theirs.refresh()
    commit(theirs, "annotate", "f", {"new": 2})
    tx = ours.transaction()
    write(tx, tmp_path)
    end(ours, tx, staged)
    assert state(ours) == (b"new", {"new": 2})


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("attributes", [{}, {"score": 5}])
def test_given_labels_replace_all(pair, tmp_path, attributes, staged):
    ours, theirs = pair
    tx = ours.transaction()
    put(tx, tmp_path, attributes)
    put(tx, tmp_path)
    end(ours, tx, staged, lambda: commit(theirs, "annotate", "f", {"score": 2, "new": 2}))
    assert state(ours) == (b"new", attributes)


def test_a_put_after_a_delete_starts_without_labels(pair):
    ours, theirs = pair
    with ours.transaction() as tx:
        tx.delete("f")
        tx.put("f", b"new")
        commit(theirs, "put", "other", b"")
    assert state(ours) == (b"new", {})


def test_a_put_and_annotations_in_one_transaction_add_up(pair):
    ours, theirs = pair
    with ours.transaction() as tx:
        tx.annotate("f", {"first": 1})
        tx.put("f", b"new")
        tx.annotate("f", {"score": None})
        commit(theirs, "put", "f", b"theirs", LABELS | {"kind": "dog"})
    assert state(ours) == (b"new", {"kind": "dog", "first": 1})


# ---- Labels are merged by key ----


@pytest.mark.parametrize("write", [put, add])
def test_an_annotation_lands_on_the_new_bytes(pair, tmp_path, write):
    ours, theirs = pair
    with ours.transaction() as tx:
        tx.annotate("f", {"new": 2})
        with theirs.transaction() as rival:
            write(rival, tmp_path)
    assert state(ours) == (b"new", LABELS | {"new": 2})
    assert ours.stat("f").modified == theirs.stat("f").modified


def annotate(tx, tmp_path, score):
    tx.annotate("f", {"score": score})


def add_with_labels(tx, tmp_path, score):
    line = f'{{"path": "f", "score": {"null" if score is None else score}}}\n'
    tx.add(source(tmp_path, f=b"old"), attributes=table(tmp_path, line), checksum=True)


@pytest.mark.parametrize(
    ("write", "staged"), [(annotate, False), (add_with_labels, False), (add_with_labels, True)]
)
@pytest.mark.parametrize(
    ("score", "rival", "labels"),
    [
        (2, {"kind": "dog"}, {"kind": "dog", "score": 2}),
        (2, {"kind": None}, {"score": 2}),
        (2, {"score": 2, "new": 3}, {"kind": "cat", "score": 2, "new": 3}),
        (2, {"score": 3}, None),
        (2, {"score": None}, None),
    ],
)
def test_other_keys_merge_and_rival_values_conflict(pair, tmp_path, write, staged, score, rival, labels):
    ours, theirs = pair
    tx = ours.transaction()
    write(tx, tmp_path, score)
    if labels is None:
        with pytest.raises(ConflictError, match=r"changed 'f'.*'score'"):
            end(ours, tx, staged, lambda: commit(theirs, "annotate", "f", rival))
        assert state(ours) == state(theirs)
    else:
        end(ours, tx, staged, lambda: commit(theirs, "annotate", "f", rival))
        assert state(ours) == (b"old", labels)


@pytest.mark.parametrize("write", [annotate, add_with_labels])
def test_a_label_that_was_right_already_is_not_overruled_unseen(pair, tmp_path, write):
    ours, theirs = pair
    commit(ours, "add", source(tmp_path, f=b"old"))
    theirs.refresh()
    commit(theirs, "annotate", "f", {"score": 3})
    with pytest.raises(ConflictError, match="'score'"), ours.transaction() as tx:
        write(tx, tmp_path, LABELS["score"])


def test_an_add_of_labels_alone_does_not_bring_old_bytes_back(pair, tmp_path):
    ours, theirs = pair
    with pytest.raises(ConflictError, match="changed 'f'"), ours.transaction() as tx:
        add_with_labels(tx, tmp_path, 2)
        commit(theirs, "put", "f", b"theirs")
    assert state(ours) == (b"theirs", LABELS)


# ---- Deletes and imports rely on what they saw ----


def delete(tx, tmp_path):
    tx.delete(["d/f", "d/g"])


def delete_folder(tx, tmp_path):
    tx.delete("d", recursive=True)


def mirror(tx, tmp_path):
    tx.add(source(tmp_path), "d", mirror=True)


@pytest.fixture
def folder_pair(pair):
    ours, theirs = pair
    with ours.transaction() as tx:
        tx.put("d/f", b"old", LABELS)
        tx.put("d/g", b"plain")
    theirs.refresh()
    return pair


@pytest.mark.parametrize("remove", [delete, delete_folder, mirror])
@pytest.mark.parametrize("rival", [("put", "d/f", b"theirs"), ("annotate", "d/f", {"score": 2})])
def test_a_delete_does_not_undo_a_write_that_it_has_not_seen(folder_pair, tmp_path, remove, rival):
    ours, theirs = folder_pair
    with pytest.raises(ConflictError, match="changed 'd/f'"), ours.transaction() as tx:
        remove(tx, tmp_path)
        commit(theirs, *rival)
    assert state(ours, "d/f") == state(theirs, "d/f")
    assert "d/g" in ours


@pytest.mark.parametrize("remove", [delete, delete_folder, mirror])
def test_a_delete_spares_new_files_and_minds_no_move_and_no_delete(folder_pair, tmp_path, remove):
    ours, theirs = folder_pair
    with ours.transaction() as tx:
        remove(tx, tmp_path)
        commit(theirs, "put", "d/h", b"theirs")
        assert theirs.compact()["files_moved"] == 5
        commit(theirs, "delete", "d/g")
    assert [entry.path for entry in ours.list("d")] == ["d/h"]


@pytest.mark.parametrize("adds_more", [False, True])
@pytest.mark.parametrize("rival", [("put", "f", b"theirs"), ("delete", "f")])
def test_an_add_does_not_claim_a_file_that_it_skipped_in_an_old_version(pair, tmp_path, rival, adds_more):
    ours, theirs = pair
    folder = source(tmp_path, f=b"new")
    commit(ours, "add", folder)
    theirs.refresh()
    commit(theirs, *rival)
    if adds_more:
        source(tmp_path, more=b"more")
    with pytest.raises(ConflictError, match="'f'"):
        commit(ours, "add", folder)
    commit(ours, "add", folder)
    assert state(ours)[0] == b"new"


def test_a_mirror_of_a_store_drops_only_the_labels_that_it_saw(pair, tmp_path):
    ours, theirs = pair
    with floeberg.open(tmp_path / "origin", create=True) as origin:
        commit(origin, "put", "f", b"new", {"kind": "dog"})
    with ours.transaction() as tx:
        tx.add(tmp_path / "origin", mirror=True)
        commit(theirs, "annotate", "f", {"new": 2})
    assert state(ours) == (b"new", {"kind": "dog", "new": 2})


def test_a_skipped_file_may_be_annotated(pair, tmp_path):
    ours, theirs = pair
    folder = source(tmp_path, f=b"new")
    commit(ours, "add", folder)
    theirs.refresh()
    commit(theirs, "annotate", "f", {"score": 2})
    assert commit(ours, "add", folder)["skipped"] == 1
    assert state(ours) == (b"new", LABELS | {"score": 2})
