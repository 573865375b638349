"""`stage` in several processes, and `commit` in one."""

import io
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest
import xxhash
from support.command import floeberg as command
from support.command import write_tree
from support.programs import capped, run
from support.samples import FILES, fill, packs

import floeberg


def contents(store):
    return {entry.path: data for entry, data in store.scan()}


def test_workers_stage_and_one_process_commits(url):
    store = floeberg.open(url, create=True)
    parts = [[(f"{part}/{n}", b"%d" % n, {"part": part}) for n in range(500)] for part in range(3)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        *fragments, repeated = pool.map(store.stage, [*parts, parts[0]])
    assert max(map(len, fragments)) < 400
    assert len(floeberg.open(url)) == 0
    result = store.commit([*fragments, repeated, fragments[1]], "from workers")
    assert (result["version"], result["added"], store.version, len(store)) == (1, 1500, 1, 1500)
    assert contents(store) == {path: data for part in parts for path, data, _ in part}
    assert store.stat("2/7").attributes == {"part": 2}
    assert store.verify()["files"] == 1500
    assert b"from workers" in command("log", url).stdout


def test_a_transaction_can_be_staged(store, tmp_path):
    with store.transaction() as tx:
        tx.add(write_tree(tmp_path / "in", {"a": b"added", "b": b"added"}))
        first = tx.stage()
    second = store.stage([("b", io.BytesIO(b"staged"))])
    assert contents(floeberg.open(store.url)) == FILES
    with pytest.raises(FileExistsError, match="fragments 0 and 1"):
        store.commit([first, second], unique=True)
    store.commit(iter([first, bytearray(second)]))
    assert contents(store) == FILES | {"a": b"added", "b": b"staged"}
    assert not store.commit([store.stage([])])["committed"]


def test_a_failed_stage_leaves_nothing(store):
    def items():
        yield "large", bytes(65 << 20)
        raise KeyError("the source broke")

    before = packs(store.url)
    with pytest.raises(KeyError):
        store.stage(items())
    for wrong in (["ab"], {"a": b"x"}, [("a",)], [("a", "text")]):
        with pytest.raises(TypeError, match="must be"):
            store.stage(wrong)
    assert packs(store.url) == before


def test_one_bad_fragment_refuses_the_commit(url, tmp_path):
    store = floeberg.open(url, create=True)
    collected = store.stage([("collected", b"x")])
    command("gc", url, "--uncommitted-older-than", "0s")
    store.refresh()
    used, good = store.stage([("used", b"x")]), store.stage([("good", b"x")])
    store.commit([used])
    foreign = floeberg.open(tmp_path / "other", create=True).stage([("foreign", b"x")])
    for bad, error, message in [
        (foreign, ValueError, "fragment 1 was staged for another store"),
        (used, floeberg.ConflictError, "fragment 1 was committed before"),
        (collected, floeberg.ConflictError, "of fragment 1 is gone"),
        (good[:-1], floeberg.CorruptError, "fragment 1"),
        (None, TypeError, "expected bytes"),
    ]:
        with pytest.raises(error, match=message):
            store.commit([good, bad])
    with pytest.raises(TypeError, match="a list of fragments"):
        store.commit(good)
    with pytest.raises(floeberg.DeniedError, match="read-only"):
        floeberg.open(url, at=1).commit([good])
    assert floeberg.open(url).version == 1
    fill(floeberg.open(url), {"rival": b"x"})
    assert store.commit([good])["version"] == 3
    assert sorted(contents(store)) == ["good", "rival", "used"]


@pytest.mark.parametrize(
    ("counts", "cause"),
    [(b"", b"list of objects is cut short"), (b"\0", b"cut short at byte 59")],
    ids=["packs", "shards"],
)
def test_a_fragment_is_not_taken_at_its_word(tmp_path, counts, cause):
    """It claims 2 ** 42 packs or shards."""
    before_counts = len(b"FLFR") + 1 + (1 + 36) + 9  # then a version, the UUID and nine small numbers
    with floeberg.open(tmp_path / "store", create=True) as store:
        body = store.stage([])[:before_counts] + counts + b"\x80" * 6 + b"\1"
    fragment = body + xxhash.xxh3_64_intdigest(body).to_bytes(8, "little")
    code = "import floeberg, sys; floeberg.open(sys.argv[1]).commit([sys.stdin.buffer.read()])"
    message = run(*capped(), sys.executable, "-c", code, tmp_path / "store", input=fragment, status=1).stderr
    assert b"CorruptError" in message and cause in message
