"""Threads, forks, Ctrl-C and leaks."""

import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.programs import wait_until
from support.proxy import error, together
from support.samples import FILES, fill, noise, python

import floeberg

NOISES = {f"noise/{number}": noise(number * 300, number) for number in range(200)}


def read_in_every_way(store, seed):
    chosen = random.Random(seed).sample(sorted(NOISES), 20)
    expected = [NOISES[path] for path in chosen]
    assert [store.read(path) for path in chosen] == store.read_many(chosen) == expected
    assert store.open(chosen[0]).read() == expected[0]
    assert all(data == NOISES[entry.path] for entry, data in store.take([seed, 199 - seed]))
    assert {entry.path: data for entry, data in store.view("noise").scan(True, seed)} == NOISES
    assert sum(1 for _ in store.list("noise")) == len(NOISES)


def test_eight_threads_share_a_store(url):
    store = fill(floeberg.open(url, create=True), NOISES)

    def work(thread):
        for turn in range(2):
            read_in_every_way(store, thread * 2 + turn)
            fill(store, {f"written/{thread}/{turn}": b"mine"})
            assert store.read(f"written/{thread}/{turn}") == b"mine"
            store.refresh()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert (store.version, len(store)) == (17, len(NOISES) + 16)


def test_threads_take_turns_at_a_scan_a_file_and_a_transaction(tmp_path):
    store = fill(floeberg.open(tmp_path / "store", create=True), NOISES)
    scan, file = store.scan(), store.open("noise/199")

    def work(_):
        for entry, data in scan:
            tx.put("copy/" + entry.path, data)
        return sum(map(len, iter(lambda: file.read(50), b"")))

    with store.transaction() as tx, ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == file.size
    assert store.read_many("copy/" + path for path in NOISES) == list(NOISES.values())


def test_a_read_releases_the_interpreters_lock(s3, proxy):
    store = fill(floeberg.open(s3.url, create=True), FILES)
    proxy.rule = together(8, lambda request: request.path.endswith(".parquet"))
    proxy.take()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(store.read, ["cats/0.jpg"] * 8)) == [b"zero"] * 8
    assert sum(request.path.endswith(".parquet") for request in proxy.requests) == 8


def test_closing_a_store_under_its_readers_is_an_error_for_them(url):
    store, started = fill(floeberg.open(url, create=True), NOISES), threading.Barrier(5)

    def work(thread):
        started.wait()
        with pytest.raises(ValueError, match="closed"):
            while True:
                read_in_every_way(store, thread)

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(work, range(4))
        started.wait()
        store.read_many(NOISES)
        store.close()
        list(results)


def test_parent_and_child_read_at_once_after_a_fork(url):
    fill(floeberg.open(url, create=True), NOISES)
    program = """
        import os, sys
        import floeberg
        from support.samples import noise

        store = floeberg.open(sys.argv[1])
        scan, file = store.scan(shuffle=True), store.open("noise/199")
        pairs, start = [next(scan)], file.read(10)
        child = os.fork()
        pairs += [*scan, *store.take(range(200))]
        assert start + file.read() == store.read("noise/199") == noise(199 * 300, 199)
        assert all(data == noise(entry.size, entry.size // 300) for entry, data in pairs)
        os.write(1, b"%d " % len(pairs))
        if child:
            assert os.waitpid(child, 0)[1] == 0
    """
    assert python(program, url) == "400 400"


def commit(store, change):
    with store.transaction() as tx:
        change(tx)


# Each call, and the method and the end of the path of the request that it is to wait for.
WAITS = {
    "open": (lambda store, _: floeberg.open(store.url, cache_dir="off"), "GET", ".json"),
    "read": (lambda store, _: store.read("cats/0.jpg"), "GET", ".parquet"),
    "read_many": (lambda store, _: store.read_many(FILES), "GET", ".parquet"),
    "take": (lambda store, _: store.take([0, 1]), "GET", ".parquet"),
    "scan": (lambda store, _: list(store.scan()), "GET", ".parquet"),
    "file": (lambda store, _: store.open("cats/0.jpg").read(), "GET", ".parquet"),
    "get": (lambda store, folder: store.get(folder), "GET", ".parquet"),
    "verify": (lambda store, _: store.verify(), "GET", ".parquet"),
    "add": (lambda store, _: commit(store, lambda tx: tx.add(store.url + "-source")), "GET", "/new"),
    "put": (lambda store, _: commit(store, lambda tx: tx.put("new", bytes(20 << 20))), "PUT", ".parquet"),
    "commit": (lambda store, _: commit(store, lambda tx: tx.put("new", b"new")), "PUT", ".avro"),
}


@pytest.fixture
def ctrl_c():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(("call", "method", "ending"), WAITS.values(), ids=WAITS)
def test_ctrl_c_ends_a_call_that_waits_and_leaves_nothing(s3, proxy, ctrl_c, tmp_path, call, method, ending):
    store = fill(floeberg.open(s3.url + "/store", create=True), FILES)
    s3.put("store-source/new", b"new")
    before, lock, over = s3.names(), threading.Lock(), threading.Event()
    held, writes = [], []

    def hold_and_interrupt(request):
        """No write is at the server when Ctrl-C comes: it could end after its removal, and be left for gc."""
        with lock:
            is_write = request.method == "PUT"
            if not (is_write if held else request.method == method and request.path.endswith(ending)):
                writes.extend([request] * is_write)
                return None
            held.append(request)
        if request is held[0]:
            wait_until(lambda: all(write.status for write in writes))
            ctrl_c()
        over.wait(30)
        over.set()
        return error(403, "AccessDenied")

    proxy.rule = hold_and_interrupt
    with pytest.raises(KeyboardInterrupt):
        call(store, tmp_path)
    assert not over.is_set(), "the call went on until the server answered"
    over.set()
    store.refresh()
    assert (store.version, store.read("cats/0.jpg"), s3.names(), s3.open_uploads()) == (
        1,
        b"zero",
        before,
        [],
    )


def test_the_interpreter_exits_cleanly_with_everything_open(url):
    fill(floeberg.open(url, create=True), NOISES)
    program = """
        import sys, threading
        import floeberg

        store = floeberg.open(sys.argv[1])
        scan, file, tx = store.scan(), store.open("noise/199"), store.transaction()
        next(scan), file.read(1), tx.put("new", b"new")

        def read_forever():
            while True:
                store.read("noise/1")
                running.set()

        running = threading.Event()
        threading.Thread(target=read_forever, daemon=True).start()
        running.wait()
    """
    python(program, url)
    assert floeberg.open(url).version == 1


@pytest.mark.parametrize(
    ("step", "count"),
    [
        ("store.read('cats/0.jpg')", 1_000_000),
        ("store.read_many(paths), store.stat(paths[0]).attributes, list(store.list('cats'))", 20_000),
        ("store.take([0, 1]), list(store.view('cats', {'a': 1}, paths).scan(True))", 10_000),
        (
            "(f := store.take([0], 'handle')[0][1]).readline(), f.read_ranges([(0, 1)]), store.open('empty')",
            10_000,
        ),
        (
            "fails(store.read, 'dogs'), fails(store.read_many, ['empty', 5]), fails(store.take, [0, 99])",
            20_000,
        ),
    ],
    ids=["read", "batches", "views", "files", "errors"],
)
def test_calls_leak_no_memory(tmp_path, step, count):
    store = fill(floeberg.open(tmp_path / "store", create=True), FILES, lambda path: {"a": 1})
    program = f"""
        import sys
        import floeberg
        from support.samples import FILES, memory

        def fails(call, argument):
            try:
                call(argument)
            except (OSError, TypeError, ValueError):
                return
            sys.exit("no error")

        def after(count):
            for _ in range(count):
                {step}
            # The cache of attribute lookups holds on to names, more or fewer with their addresses.
            (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
            return memory(), sys.getallocatedblocks(), sys.getrefcount(paths[0]), sys.getrefcount(None)

        store, paths = floeberg.open(sys.argv[1]), list(FILES)
        before = after(1000)
        print(*(now - then for then, now in zip(before, after({count}))))
    """
    size, *objects = map(int, python(program, store.url).split())
    assert size < 100_000 and all(abs(change) < 100 for change in objects)
