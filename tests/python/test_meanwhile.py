"""What others do to a store in the middle of a transaction, a check, a repair or a get."""

import os
import signal
import subprocess
import sys
import warnings

import pytest
from support.command import MIB, LocalStore, S3Store, flip
from support.programs import wait_until

import floeberg

HINT = "metadata/version-hint.text"


@pytest.fixture(params=["local", "remote"])
def place(request, tmp_path):
    if request.param == "local":
        return LocalStore(str(tmp_path / "store"), tmp_path)
    return S3Store(request.getfixturevalue("s3"), tmp_path)


@pytest.fixture
def remote(s3, proxy, tmp_path):
    return S3Store(s3, tmp_path)


def commit(place, *paths):
    store = floeberg.open(place.url, create=True, cache_dir="off")
    for path in paths:
        with store.transaction() as tx:
            tx.put(path, path.encode())
    return store


def contents(place):
    return {name: place.read(name) for name in place.objects()}


def once(proxy, when, action):
    """Acts before the first such request is passed on. Returns a list that then has the request."""
    seen = []

    def rule(request):
        if not seen and when(request):
            seen.append(request)
            action()

    proxy.rule = rule
    return seen


def test_a_restored_backup_lacks_the_packs_of_an_open_transaction(place):
    store = commit(place, "a")
    backup = contents(place)
    tx = store.transaction()
    tx.put("large", bytes(65 * MIB))
    added = wait_until(lambda: set(place.objects_like("packs/", ".parquet")) - set(backup))
    place.remove(*added)
    with pytest.raises(floeberg.ConflictError, match="restored"):
        tx.commit()
    assert contents(place) == backup


@pytest.mark.parametrize("check", ["verify", "repair"])
def test_a_writer_between_its_commit_and_the_hint_is_no_damage(remote, proxy, check):
    store = commit(remote, "a", "b")
    remote.write(HINT, b"2")
    seen = once(
        proxy,
        lambda request: (
            request.headers.get("range") == "bytes=0-0" and request.path.endswith("/v3.metadata.json")
        ),
        lambda: remote.write(HINT, b"3"),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not getattr(store, check)().get("findings")
    assert seen


def test_an_index_that_gc_takes_during_a_repair_is_no_damage(remote, proxy):
    store = commit(remote, "a", "b")
    before = contents(remote)

    def collect_all_but_manifests():
        store.gc(older_than=0)
        for name in before:
            if name.endswith(".avro"):
                remote.write(name, before[name])

    seen = once(proxy, lambda request: "/_index/" in request.path, collect_all_but_manifests)
    result = floeberg.repair(remote.url)
    assert seen and (result["repaired"], result["findings"]) == (False, [])


def test_a_repair_does_not_take_over_a_store_that_was_made_anew(remote, proxy):
    commit(remote, "a")
    pack, offset = remote.locate("a")
    commit(remote, "b")
    remote.write(pack, flip(remote.read(pack), offset))
    old = contents(remote)
    for name in old:
        remote.remove(name)
    commit(remote, "x", "y")
    new = contents(remote)
    for name in new:
        remote.remove(name)
    for name, content in old.items():
        remote.write(name, content)

    def replace():
        for name, content in new.items():
            remote.write(name, content)

    seen = once(proxy, lambda request: request.method == "PUT" and "/snap-" in request.path, replace)
    result = floeberg.repair(remote.url)
    assert seen and not result["repaired"]
    assert remote.paths() == ["x", "y"]


@pytest.mark.parametrize("lost", [[4], [3, 4]])
def test_repair_finds_the_last_commit_without_its_file_and_the_hint(tmp_path, lost):
    place = LocalStore(str(tmp_path / "store"), tmp_path)
    commit(place, "a", "b", "c")
    for name in (HINT, *(f"metadata/v{number}.metadata.json" for number in lost)):
        place.remove(name)
    findings = floeberg.repair(place.url)["findings"]
    assert any("version 3 is known only from its manifest list" in found["message"] for found in findings)
    assert place.paths() == ["a", "b", "c"]


def test_a_killed_get_leaves_no_short_file(tmp_path):
    """Passing the limit on a file's size kills the process in the middle of that file."""
    with floeberg.open(tmp_path / "store", create=True).transaction() as tx:
        tx.put("a", bytes(4000))
    script = (
        "import floeberg, resource, signal\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "floeberg.open('store').get('out')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGXFSZ
    assert [name.startswith(".floeberg-") for name in os.listdir(tmp_path / "out")] == [True]
