"""Scans and batches: their order, their requests and their memory."""

import itertools
import json
import operator
import sys
from collections import Counter

import pytest
from support.proxy import error, together
from support.s3 import Place
from support.samples import FILES, damage, fill, noise, paths_of, python, spending

import floeberg

MIB = 1 << 20
CLASSES, CLASS_FILES, FILE_BYTES = 8, 512, 16 << 10
CLASSED_BYTES = CLASSES * CLASS_FILES * FILE_BYTES


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    """Three packs with gaps, of enough bytes to be shuffled by blocks."""
    store = floeberg.open(tmp_path_factory.mktemp("numbers") / "store", create=True)
    for start in range(0, 1500, 500):
        fill(store, {f"{number:04}": b"%04d" % number * 1000 for number in range(start, start + 500)})
    with store.transaction() as tx:
        tx.delete(f"{number:04}" for number in range(0, 1500, 7))
    return store


@pytest.fixture(scope="module")
def classed_place(s3_server, s3_client):
    """64 MiB on S3, with a pack for each class."""
    place = Place(s3_server, s3_client, "classed")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in s3_server.environment().items():
            patch.setenv(name, value)
        with floeberg.open(place.url, create=True) as store:
            for label in range(CLASSES):
                fill(store, {f"{label}/{n}": noise(FILE_BYTES, f"{label}/{n}") for n in range(CLASS_FILES)})
    yield place
    place.clear()


@pytest.fixture
def classed(s3, classed_place):
    """Its URL. The metadata is in the hot tier, so that all requests for packs are for content."""
    floeberg.open(classed_place.url).warm()
    return classed_place.url


@pytest.mark.parametrize("shuffle", [False, True, "full"])
@pytest.mark.parametrize("world", [1, 3, 8])
def test_shards_cover_each_file_once_and_resume_anywhere(numbers, shuffle, world):
    shards = [list(numbers.scan(shuffle=shuffle, seed=7, shard=(rank, world))) for rank in range(world)]
    assert sorted(paths_of(itertools.chain(*shards))) == [entry.path for entry in numbers.list()]
    assert all(data == entry.path.encode() * 1000 for entry, data in itertools.chain(*shards))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    for skip in (1, 100, len(shards[-1]), 10**9):
        scan = numbers.scan(shuffle=shuffle, seed=7, shard=(world - 1, world), skip=skip)
        assert operator.length_hint(scan) == len(shards[-1][skip:])
        assert list(scan) == shards[-1][skip:]


@pytest.mark.parametrize("shuffle", [True, "full"])
def test_seed_and_epoch_alone_choose_the_order(numbers, shuffle):
    def order(**options):
        return tuple(paths_of(numbers.scan(shuffle, **options)))

    assert len({order(), order(seed=1), order(seed=-1), order(epoch=1), order(seed=1, epoch=1)}) == 5
    assert order(seed=1) == order(seed=1, memory_budget=1) == order(seed=1, content="handle")
    program = (
        f"import floeberg; print(*(e.path for e, _ in floeberg.open({numbers.url!r}).scan({shuffle!r}, 1)))"
    )
    assert tuple(python(program).split()) == order(seed=1)


def test_a_scan_of_handles_fetches_only_what_is_read(classed):
    store = floeberg.open(classed)
    with spending(store) as spent:
        pairs = list(store.scan(content="handle"))
        entry, file = pairs[700]
        assert (file.name, file.read()) == (entry.path, noise(FILE_BYTES, entry.path))
    assert (len(pairs), spent["requests"], spent["bytes_read"]) == (len(store), 1, FILE_BYTES)


@pytest.mark.parametrize("window_blocks", [None, 32])
def test_a_shuffled_epoch_fetches_each_byte_once_in_large_requests_and_mixes_classes(classed, window_blocks):
    store = floeberg.open(classed)
    with spending(store) as spent:
        labels = [entry.path[0] for entry, _ in store.scan(shuffle=True, seed=3, window_blocks=window_blocks)]
    assert Counter(labels) == dict.fromkeys("01234567", CLASS_FILES)
    assert CLASSED_BYTES <= spent["bytes_read"] <= 1.05 * CLASSED_BYTES
    assert spent["bytes_read"] / spent["requests"] >= 256 << 10
    for start in range(0, len(labels), 64):
        batch = Counter(labels[start : start + 64])
        assert len(batch) >= 5 and max(batch.values()) <= 32, start


def test_resuming_fetches_at_most_a_window_of_what_it_skips(classed):
    store = floeberg.open(classed)
    with spending(store) as spent:
        rest = sum(len(data) for _, data in store.scan(shuffle=True, skip=3500, window_blocks=6))
    assert rest == CLASSED_BYTES - 3500 * FILE_BYTES
    assert spent["bytes_read"] <= rest + (6 << 20)


@pytest.mark.parametrize(
    "read",
    [
        lambda store: list(store.scan()),
        lambda store: list(store.scan(shuffle=True)),
        lambda store: store.read_many(entry.path for entry in store.list()),
        lambda store: store.take(range(0, len(store), 256)),
    ],
    ids=["scan", "shuffle", "read_many", "take"],
)
def test_many_requests_are_in_flight(classed, proxy, read):
    store, arrivals = floeberg.open(classed), itertools.count()
    store.warm()
    proxy.take()
    proxy.rule = together(12, lambda request: request.path.endswith(".parquet") and next(arrivals) < 12)
    assert read(store)
    assert len(proxy.requests) >= 12 and all(request.status for request in proxy.requests[:12])


GROWTH = """
    import json, sys
    import floeberg
    from support.samples import memory

    store = floeberg.open(sys.argv[1], memory_budget=int(sys.argv[2]))
    paths = [entry.path for entry in store.list()]
    store.read(paths[-1])
    open("/proc/self/clear_refs", "w").write("5")
    before = memory("VmHWM")
    print(json.dumps([{}, memory("VmHWM") - before]))
"""


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_scan_stays_within_its_budget(classed, shuffle):
    program = GROWTH.format(f"sum(len(data) for _, data in store.scan({shuffle}, window_blocks=1))")
    size, growth = json.loads(python(program, classed, str(4 * MIB)))
    assert size == CLASSED_BYTES and growth < 12 * MIB


def test_files_larger_than_the_budget_land_straight_in_their_bytes(s3):
    large = noise(24 * MIB)
    fill(floeberg.open(s3.url, create=True), {"a": large, "b": large, "c": large, "d": b"small"})
    for read, kept in [
        ("len(store.read('a'))", 1),
        ("len(store.open('a').read())", 1),
        ("sum(map(len, store.read_many(paths)))", 3),
        ("sum(map(lambda pair: len(pair[1]), store.scan()))", 1),
    ]:
        size, growth = json.loads(python(GROWTH.format(read), s3.url, str(2 * MIB)))
        assert size >= kept * len(large) and growth < kept * len(large) + 8 * MIB, read


def test_opening_a_store_or_a_scan_costs_no_memory_for_each_file(tmp_path):
    program = """
        import sys
        import floeberg
        from support.samples import allocated

        before = allocated()
        store = floeberg.open(sys.argv[1])
        scans = [store.scan(shuffle, shard=(1, 2), skip=100_000) for shuffle in (False, True, "full")]
        print(len(store), allocated() - before)
    """
    store = fill(floeberg.open(tmp_path / "store", create=True), {str(n): b"%d" % n for n in range(300_000)})
    count, growth = map(int, python(program, store.url).split())
    assert count == 300_000 and 0 < growth < count


def test_reads_and_scans_run_no_python_code_for_each_file(numbers):
    paths, scan, frames = [entry.path for entry in numbers.list()], numbers.scan(shuffle=True), []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    try:
        results = list(map(numbers.read, paths)), numbers.read_many(paths), list(scan)
    finally:
        sys.setprofile(None)
    assert (list(map(len, results)), frames) == ([len(paths)] * 3, [])


def test_a_scan_goes_on_past_a_damaged_file(store):
    damage(store.url, FILES["cats/0.jpg"])
    scan, found = store.scan(), {}
    with pytest.raises(floeberg.CorruptError, match=r"cats/0\.jpg"):
        found.update((entry.path, data) for entry, data in scan)
    found.update((entry.path, data) for entry, data in scan)
    assert found == {path: data for path, data in FILES.items() if path != "cats/0.jpg"}


def test_a_scan_loses_nothing_to_a_passing_failure(s3, proxy):
    store = fill(floeberg.open(s3.url, create=True), FILES)
    scan = store.scan()
    proxy.rule = lambda request: error(403, "AccessDenied")
    with pytest.raises(floeberg.DeniedError):
        next(scan)
    proxy.rule = lambda request: None
    assert {entry.path: data for entry, data in scan} == FILES


def test_a_scan_ends_for_good_or_is_closed(store):
    with store.scan() as scan:
        assert len(list(scan)) == len(FILES) and next(scan, None) is None
    with pytest.raises(ValueError, match="closed"):
        next(scan)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"shuffle": "yes"}, ValueError),
        ({"seed": "7"}, TypeError),
        ({"shard": (2, 2)}, ValueError),
        ({"shard": (0, 0)}, ValueError),
        ({"shard": (-1, 2)}, ValueError),
        ({"shard": (0, 1, 2)}, ValueError),
        ({"shard": 1}, TypeError),
        ({"skip": -1}, ValueError),
        ({"skip": 1.5}, TypeError),
        ({"epoch": -1}, ValueError),
        ({"content": "text"}, ValueError),
        ({"window_blocks": 1 << 20}, ValueError),
        ({"memory_budget": "1G"}, TypeError),
    ],
)
def test_bad_options_are_refused_at_once(store, options, kind):
    with pytest.raises(kind):
        store.scan(**options)
