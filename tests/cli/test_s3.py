"""Stores and sources on S3: requests, faults, and the hot tier."""

import os
import random
import shutil

import pytest
from support.command import MIB, flip, floeberg, peak_memory, read_tree, traffic, write_tree
from support.proxy import Cut, Drop, Flip, error, every, first
from support.s3 import free_port

FILES = {f"d{n % 3}/f{n}": random.Random(n).randbytes(n * 50) for n in range(100)}


def counted(store, proxy, *words):
    """Runs a command, checks --stats against what the proxy saw, and returns its output and the requests."""
    proxy.take()
    result = store(*words, "--stats")
    requests = proxy.take()
    assert traffic(result)["requests"] == len(requests)
    return result.stdout, requests


@pytest.mark.threaded
def test_requests_on_a_store_of_10000_files(remote, proxy, tier, tmp_path):
    generate = random.Random(6).randbytes
    files = {f"class{n % 10}/{n}.bin": generate(4096) for n in range(10_000)}
    path = "class7/4567.bin"
    assert len(counted(remote, proxy, "add", write_tree(tmp_path / "in", files))[1]) <= 30

    printed, requests = counted(remote, proxy, "cat", path)
    assert (printed, len(requests) <= 5) == (files[path], True)
    assert [request.bytes_down for request in requests if "/packs/" in request.path] == [4096]

    shutil.rmtree(tier)
    printed, requests = counted(remote, proxy, "cat", path)
    assert (printed, len(requests) <= 9) == (files[path], True)

    shutil.rmtree(tier)
    assert len(counted(remote, proxy, "get", tmp_path / "out")[1]) <= 20
    assert read_tree(tmp_path / "out") == files


def test_a_new_store_takes_three_requests_and_a_check(remote, proxy, tier, tmp_path):
    requests = counted(remote, proxy, "add", write_tree(tmp_path / "in", FILES))[1]
    assert [(request.method, request.status) for request in requests[:5]] == [
        ("GET", 200),
        ("PUT", 200),
        ("PUT", 200),
        ("GET", 206),
        ("PUT", 412),
    ]
    # MinIO hangs up after a 412, so the next request may go unanswered and be sent again.
    assert len([request for request in requests if request.status]) <= 20


def test_after_warm_only_content_is_fetched(remote, proxy, tier):
    remote.add(FILES)
    remote.add({"later": b"1"})
    remote("rm", "d1/f1")
    shutil.rmtree(tier)
    assert remote.json("warm")[0]["objects"] > 0
    for words, reads in [
        (["cat", "d2/f50"], 1),
        (["cat", "later"], 1),
        (["ls", "-r"], 0),
        (["stat", "later"], 0),
    ]:
        assert len(counted(remote, proxy, *words)[1]) <= 4 + reads
    assert sum(map(len, read_tree(tier).values())) < sum(map(len, FILES.values())) / 2


def test_a_local_store_has_a_tier_only_if_one_is_named(local, tier, monkeypatch):
    local.add(FILES)
    shutil.rmtree(tier)
    local("warm")
    assert read_tree(tier)
    monkeypatch.delenv("FLOEBERG_CACHE_DIR")
    assert "FLOEBERG_CACHE_DIR" in local.fails("warm")
    assert read_tree(os.environ["HOME"]) == {}


@pytest.mark.large
def test_one_file_of_a_million(remote, proxy, tier, tmp_path):
    originals = write_tree(tmp_path / "in" / "0", {f"{n}.txt": b"file %d" % n for n in range(1000)})
    try:
        for folder in range(1, 1000):
            shutil.copytree(originals, tmp_path / "in" / str(folder), copy_function=os.link)
        assert peak_memory("add", remote.url, tmp_path / "in") < 512 * MIB
    finally:
        shutil.rmtree(tmp_path / "in")
    assert remote.json("info")[0]["files"] == 1_000_000
    for path in ["0/0.txt", "567/890.txt", "999/999.txt"]:
        shutil.rmtree(tier)
        printed, requests = counted(remote, proxy, "cat", path)
        assert printed == (b"file " + path.split("/")[1].encode()).removesuffix(b".txt")
        assert sum(request.bytes_down for request in requests) < 2 * MIB
    assert peak_memory("cat", remote.url, "1/1.txt") < 32 * MIB


def use_thoroughly(store, between=lambda: None):
    """Every kind of call, with its result checked."""
    files = {**FILES, "big": random.Random(7).randbytes(20 * MIB)}
    store.add(files)
    between()
    store("rm", "-r", "d1")
    live = {path: content for path, content in files.items() if not path.startswith("d1/")}
    between()
    assert store.paths() == sorted(live)
    between()
    assert store("cat", *live).stdout == b"".join(live.values())
    between()
    assert store.files("--at", "1") == files
    between()
    store("verify")
    assert [commit["version"] for commit in store.json("log")] == [2, 1]


@pytest.mark.threaded
@pytest.mark.parametrize("fault", [error(503, "SlowDown"), Cut()], ids=["503", "cut"])
def test_every_third_request_fails(remote, proxy, tier, fault):
    proxy.rule = every(3, fault)
    use_thoroughly(remote, lambda: shutil.rmtree(tier, ignore_errors=True))


@pytest.mark.parametrize("fate", ["deleted", "cut", "flipped", "full", "a file", "off"])
def test_the_tier_is_only_a_copy(store, tier, monkeypatch, fate):
    def spoil():
        if fate == "deleted":
            shutil.rmtree(tier)
        if fate in ("cut", "flipped"):
            hot = {name: content for name, content in read_tree(tier).items() if content}
            assert hot
            for name, content in hot.items():
                middle = len(content) // 2
                (tier / name).write_bytes(content[:middle] if fate == "cut" else flip(content, middle))

    if fate == "full":
        monkeypatch.setenv("FLOEBERG_CACHE_SIZE", "2K")
    if fate == "a file":
        tier.write_bytes(b"")
    if fate == "off":
        monkeypatch.setenv("FLOEBERG_CACHE_DIR", "off")
    use_thoroughly(store, spoil)


def test_a_tier_on_a_full_disk(remote, tier):
    remote.add(FILES)
    shutil.rmtree(tier)
    assert remote("cat", *FILES, via=["prlimit", "--fsize=10"]).stdout == b"".join(FILES.values())


@pytest.mark.parametrize("size", [5000, 20 * MIB])
def test_a_flipped_bit_is_retried_or_reported(remote, proxy, size):
    content = random.Random(8).randbytes(size)
    remote.add({"f": content})
    proxy.rule = first(Flip(), when=lambda request: "/packs/" in request.path)
    assert remote("cat", "f").stdout == content
    proxy.rule = first(Flip(), when=lambda request: "/packs/" in request.path)
    assert remote.files() == {"f": content}

    proxy.rule = lambda request: Flip() if "/packs/" in request.path else None
    result = remote("cat", "f", status=1)
    assert b"checksum" in result.stderr and content.startswith(result.stdout)


def test_a_flipped_bit_in_the_index_does_not_last(remote, proxy, tier):
    remote.add(FILES)
    shutil.rmtree(tier)
    proxy.rule = lambda request: Flip() if "/_index/" in request.path else None
    assert remote.files() == FILES
    proxy.rule = lambda _: None
    result = remote("ls", "-r")
    assert (result.stdout.decode().split(), result.stderr) == (sorted(FILES), b"")


@pytest.mark.threaded
def test_s3_sources(store, s3):
    files = {**dict(list(FILES.items())[:20]), "big": random.Random(9).randbytes(9 * MIB)}
    for path, content in files.items():
        s3.put(f"source/{path}", content)
    s3.put("source/marker/", b"")
    s3.put("source2/other", b"beside")
    store("add", f"{s3.url}/source")
    assert store.files() == files
    assert store.json("add", f"{s3.url}/source/")[0]["skipped"] == len(files)
    store("add", f"{s3.url}/source2/other", "--prefix", "one")
    assert store("cat", "one/other").stdout == b"beside"


def test_one_object_as_the_first_source(local, s3):
    s3.put("folder/only", b"1")
    local("add", f"{s3.url}/folder/only")
    assert local.files() == {"only": b"1"}


@pytest.mark.parametrize(
    "fault",
    [
        Drop(),
        Drop(after_server=False),
        error(500, "InternalError", after_server=True),
        error(409, "ConditionalRequestConflict"),
    ],
)
def test_a_lost_commit_reply_gives_exactly_one_version(remote, proxy, fault):
    remote.add({"a": b"1"})
    known, hit = remote.objects(), []

    def is_commit(request):
        new = not any(request.path.endswith(name) for name in known)
        return (
            request.method == "PUT"
            and request.path.endswith(".metadata.json")
            and new
            and not hit.append(request)
        )

    proxy.rule = first(fault, when=is_commit)
    assert remote.add({"b": b"2"})["version"] == 2
    assert hit
    assert [commit["version"] for commit in remote.json("log")] == [2, 1]
    assert remote.files() == {"a": b"1", "b": b"2"}


@pytest.mark.parametrize("manner", ["ignores", "refuses"])
def test_a_server_without_conditional_writes(remote, proxy, tmp_path, manner):
    def rule(request):
        if request.headers.pop("if-none-match", None) and manner == "refuses":
            return error(501, "NotImplemented")

    proxy.rule = rule
    source = write_tree(tmp_path / "in", {"a": b"1"})
    assert "--single-writer" in remote.fails("add", source)
    assert remote.objects_like("data/") + remote.objects_like("packs/") == []
    remote("add", source, "--single-writer")
    assert remote.files() == {"a": b"1"}


def test_a_reader_who_may_not_list(remote, proxy, tier):
    remote.add(FILES)
    existing = remote.objects()
    shutil.rmtree(tier)
    denied = error(403, "AccessDenied")
    proxy.rule = lambda request: (
        None if request.method in ("GET", "HEAD") and request.path.endswith(tuple(existing)) else denied
    )
    assert remote.files() == FILES
    assert remote("cat", "d1/f1").stdout == FILES["d1/f1"]


def test_wrong_settings_name_their_cause(remote, minio, monkeypatch):
    remote.add({"a": b"1"})
    assert "NoSuchBucket" in floeberg("ls", "s3://absent/store", status=1).stderr.decode()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    message = remote.fails("ls")
    assert "credentials" in message and "a-wrong-secret" not in message
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    assert "127.0.0.1" in remote.fails("ls", timeout=60)
