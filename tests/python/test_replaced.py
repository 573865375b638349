"""A handle or a pickle of a store that has since been removed, made anew, or restored from a backup."""

import os
import pickle
import threading

import pytest
from support.command import MIB, LocalStore, S3Store, edit_metadata
from support.proxy import error

import floeberg


@pytest.fixture(params=["local", "remote"])
def place(request, tmp_path):
    if request.param == "local":
        return LocalStore(str(tmp_path / "store"), tmp_path)
    return S3Store(request.getfixturevalue("s3"), tmp_path)


def commit(store, *paths):
    for path in paths:
        with store.transaction() as tx:
            tx.put(path, path.encode())
    return store


def contents(place):
    return {name: place.read(name) for name in place.objects()}


def replace_with(place, objects):
    for name in place.objects():
        place.remove(name)
    for name, content in objects.items():
        place.write(name, content)


@pytest.mark.parametrize(
    ("fate", "commits"),
    [("removed", 0), ("rebuilt", 1), ("rebuilt", 3), ("restored", 0), ("restored", 2), ("restored", 4)],
)
def test_an_old_handle_cannot_take_over(place, fate, commits):
    writer = commit(floeberg.open(place.url, create=True), "a")
    backup = contents(place)
    behind = pickle.dumps(commit(writer, "b"))
    commit(writer, "c")
    reader, unpickled = floeberg.open(place.url), pickle.loads(behind)
    pickles = [pickle.dumps(writer), pickle.dumps(writer.view()), behind]

    replace_with(place, backup if fate == "restored" else {})
    if fate != "removed":
        commit(floeberg.open(place.url, create=True), *"wxyz"[:commits])
    before = contents(place)
    for old in (writer, reader):
        for call in (
            lambda old=old: commit(old, "d"),
            lambda old=old: old.transaction().commit(),
            lambda old=old: old.tag("t"),
            lambda old=old: old.purge("a"),
            lambda old=old: old.restore(1),
            old.refresh,
            old.compact,
            old.gc,
            old.reindex,
            old.verify,
        ):
            with pytest.raises(floeberg.ConflictError, match="replaced"):
                call()
    refusal = FileNotFoundError if fate == "removed" else floeberg.ConflictError
    for saved in pickles:
        with pytest.raises(refusal):
            pickle.loads(saved)
    with pytest.raises(refusal):
        commit(unpickled, "d")
    assert contents(place) == before


def test_a_removed_folder_is_not_made_again(tmp_path):
    store = commit(floeberg.open(tmp_path / "store", create=True), "a")
    os.rename(tmp_path / "store", tmp_path / "elsewhere")
    with pytest.raises(floeberg.ConflictError, match="removed"):
        commit(store, "b")
    assert not (tmp_path / "store").exists()


def test_a_handle_whose_file_has_become_a_stub_goes_on(place):
    commit(floeberg.open(place.url, create=True), "a")
    old = floeberg.open(place.url)
    saved = pickle.dumps(old)
    commit(floeberg.open(place.url), "b").gc()
    assert b"floeberg-stub" in place.read("metadata/v2.metadata.json")
    assert [entry.path for entry in commit(old, "c").list()] == ["a", "b", "c"]
    assert pickle.loads(saved).version == 1


def test_the_proof_travels_with_the_uploads(s3, proxy):
    """The manifest list is held back until the parent has been asked for, and the other way round."""
    store = commit(floeberg.open(s3.url, create=True), "a")
    both = threading.Barrier(2, timeout=20)
    met = set()

    def rule(request):
        kind = "list" if "/snap-" in request.path else request.path.endswith("/v2.metadata.json") and "parent"
        if kind and kind not in met and (request.method == "PUT") == (kind == "list"):
            met.add(kind)
            both.wait()

    proxy.rule = rule
    commit(store, "b")
    assert len(met) == 2 and not both.broken


def test_two_writers_of_large_metadata(s3, proxy, tmp_path):
    """The server heeds If-None-Match on a PUT, but not when it completes a multipart upload."""
    place = S3Store(s3, tmp_path)
    commit(floeberg.open(place.url, create=True), "a")
    edit_metadata(place, lambda metadata: metadata["properties"].update(padding="x" * (8 * MIB)))
    first, second = floeberg.open(place.url), floeberg.open(place.url)
    arrived = []

    def rule(request):
        if request.method == "POST":
            request.headers.pop("if-none-match", None)
        if request.method != "GET" and request.path.endswith("/v4.metadata.json") and not arrived:
            arrived.append(request)
            commit(second, "second")

    proxy.rule = rule
    commit(first, "first")
    assert [entry.path for entry in floeberg.open(place.url).list()] == ["a", "first", "second"]


def test_an_expired_version_without_the_right_to_list(s3, proxy):
    writer = commit(floeberg.open(s3.url, create=True), "a")
    warm, cold = floeberg.open(s3.url), floeberg.open(s3.url, cache_dir="off")
    view = warm.view()
    commit(writer, "a").gc(older_than=0)
    existing = tuple(s3.names())
    proxy.rule = lambda request: None if request.path.endswith(existing) else error(403, "AccessDenied")
    for read in (lambda: warm.read("a"), lambda: cold.read("a"), lambda: list(view.scan())):
        with pytest.raises(floeberg.ExpiredError):
            read()
    warm.refresh()
    assert warm.read("a") == b"a"
