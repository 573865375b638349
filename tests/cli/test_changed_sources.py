"""`add` notices a source that has changed, though its size and time have not."""

import os
import random
import re
import subprocess
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from support.archives import tar_of
from support.command import FLOEBERG, MIB, traffic, write_tree
from support.proxy import Reply
from support.s3 import BUCKET

TIME_NS = 1_700_000_000 * 10**9


def rewrite(path, content, time_ns=TIME_NS):
    with open(path, "r+b" if path.exists() else "wb") as file:
        file.write(content)
    os.utime(path, ns=(time_ns, time_ns))


def changes(summary):
    return summary["added"], summary["replaced"], summary["skipped"]


@pytest.mark.threaded
@pytest.mark.parametrize("kind", ["file", "archive", "standard input"])
def test_a_source_that_is_rewritten_meanwhile_is_an_error(remote, proxy, tmp_path, kind):
    """The index is fetched after the source is examined, and before it is read to its end."""
    remote.add({"a": b""})
    source = tmp_path / "a.tar"
    old, new = (tar_of({"a": bytes([fill]) * 20 * MIB}) for fill in (1, 2))
    rewrite(source, old)

    def change(request):
        if request.method == "GET" and not re.search("json|hint", request.path):
            rewrite(source, new)

    proxy.rule = change
    words = {"file": [source], "archive": [source, "--unpack"], "standard input": ["-", "--unpack"]}[kind]
    with source.open("rb") as file:
        message = remote.fails("add", *words, stdin=file, env={**os.environ, "FLOEBERG_CACHE_DIR": "off"})
    assert "changed while it was being read" in message
    assert remote.version() == 1


@pytest.mark.parametrize("cache", ["on", "off"])
@pytest.mark.parametrize("size", [3, 3 * MIB])
def test_a_file_whose_time_is_put_back_is_added(local, tmp_path, monkeypatch, cache, size):
    if cache == "off":
        monkeypatch.setenv("FLOEBERG_CACHE_DIR", "off")
    source = write_tree(tmp_path / "in", {"a": b"1" * size, "b": b"b"})
    local("add", source)
    rewrite(source / "a", b"2" * size, (source / "a").stat().st_mtime_ns)
    assert changes(local.json("add", source)[0]) == (0, 1, 1)
    assert local.files() == {"a": b"2" * size, "b": b"b"}
    assert changes(local.json("add", source)[0]) == (0, 0, 2)


def test_trees_with_one_fixed_time_are_told_apart(local, tmp_path):
    for name in "12":
        (tmp_path / name).mkdir()
        rewrite(tmp_path / name / "a", name.encode())
    for name in "121":
        local("add", tmp_path / name)
        assert local.files() == {"a": name.encode()}


def bytes_read_by(*words):
    """Of any file, as the kernel counts them."""
    with subprocess.Popen([FLOEBERG, *words], stdout=subprocess.DEVNULL) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with open(f"/proc/{process.pid}/io") as counts:
            read = int(counts.readline().split()[1])
    assert process.returncode == 0
    return read


@pytest.mark.threaded
def test_files_with_times_that_were_set_are_read_only_once(local, tmp_path, tier):
    """The stamps of several imports fill more than the first level."""
    sources = [tmp_path / name for name in "abc"]
    for source, count in zip(sources, [1500, 1500, 10], strict=True):
        source.mkdir()
        for n in range(count):
            rewrite(source / f"{source.name}{n}", bytes(4096))
        rewrite(source / f"{source.name}-big", bytes(3 * MIB))
        local("add", source)
    assert sorted(path.stat().st_size for path in (tier / "stamps-1").iterdir()) == [11 * 16, 3002 * 16]
    assert bytes_read_by("add", local.url, *sources) < MIB

    for path in (tier / "stamps-1").iterdir():
        path.write_bytes(random.Random(1).randbytes(path.stat().st_size - 3))
    assert bytes_read_by("add", local.url, *sources) > 20 * MIB
    assert local.version() == 3


def list_with_time(proxy, s3, time_of, ahead=timedelta()):
    """Makes the server's listings give each object the time `time_of(its real one + ahead)`."""

    def rule(request):
        if "list-type" not in request.query:
            return None
        page = s3.client.list_objects_v2(Bucket=request.path.strip("/"), Prefix=request.query["prefix"])
        body = "".join(
            f"<Contents><Key>{each['Key']}</Key><Size>{each['Size']}</Size><ETag>{each['ETag']}</ETag>"
            f"<LastModified>{time_of(each['LastModified'] + ahead)}</LastModified></Contents>"
            for each in page.get("Contents", [])
        )
        return Reply(
            headers={"Date": format_datetime(datetime.now(UTC) + ahead, usegmt=True)},
            body=f"<ListBucketResult>{body}<IsTruncated>false</IsTruncated></ListBucketResult>".encode(),
        )

    proxy.rule = rule


@pytest.mark.threaded
def test_an_object_that_is_replaced_at_the_same_time_and_size_is_added(local, s3, proxy):
    list_with_time(proxy, s3, lambda _: "2024-01-01T00:00:00.000Z")
    s3.put("in/b", bytes(MIB))
    s3.put("in/a", b"old")
    local("add", f"{s3.url}/in/")
    s3.put("in/a", b"new")
    assert changes(local.json("add", f"{s3.url}/in/")[0]) == (0, 1, 1)
    assert local("cat", "a").stdout == b"new"
    proxy.take()
    assert changes(local.json("add", f"{s3.url}/in/")[0]) == (0, 0, 2)
    assert [request.path for request in proxy.take() if "list-type" not in request.query] == []


def test_a_new_machine_tells_sources_of_one_time_and_size_apart(local, s3, proxy, tmp_path, monkeypatch):
    list_with_time(proxy, s3, lambda _: "2024-01-01T00:00:00.000Z")
    for source in ("one", "two"):
        s3.put(f"{source}/a", source.encode())
        s3.put(f"{source}/b", b"same")
    local("add", f"{s3.url}/one/")
    monkeypatch.setenv("FLOEBERG_CACHE_DIR", str(tmp_path / "new machine"))
    assert changes(local.json("add", f"{s3.url}/two/")[0]) == (0, 1, 1)
    assert local.files() == {"a": b"two", "b": b"same"}
    proxy.take()
    assert changes(local.json("add", f"{s3.url}/two/")[0]) == (0, 0, 2)
    assert [request.path for request in proxy.take() if "list-type" not in request.query] == []


@pytest.mark.threaded
def test_so_it_is_without_a_cache_directory(local, s3, proxy, no_tier):
    s3.put("in/a", b"1" * MIB)
    # By the server's clock a second has just begun, which would have room for the next upload too.
    [first] = s3.client.list_objects_v2(Bucket=BUCKET, Prefix=s3.url.split("/", 3)[3])["Contents"]
    ahead = timedelta(microseconds=-first["LastModified"].microsecond % 10**6)
    list_with_time(proxy, s3, lambda time: time.strftime("%Y-%m-%dT%H:%M:%S.000Z"), ahead)
    local("add", f"{s3.url}/in/")
    s3.put("in/a", b"2" * MIB)
    local("add", f"{s3.url}/in/")
    assert local("cat", "a").stdout == b"2" * MIB
    assert traffic(local("add", f"{s3.url}/in/", "--stats"))["bytes_read"] < MIB // 8
