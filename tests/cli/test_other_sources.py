"""Sources of `add` beyond plain folders: other stores, S3 folders with markers, and public buckets."""

import json
import os
import random
import secrets
from pathlib import Path

import pytest
from support.archives import tar_of
from support.command import MIB, LocalStore, S3Store, flip, floeberg, json_lines, traffic, write_tree

BIG = random.Random(1).randbytes(9 * MIB)


def label(store, **rows):
    lines = (json.dumps({"path": path, **labels}) + "\n" for path, labels in rows.items())
    (store.scratch / "labels.jsonl").write_text("".join(lines))
    store("annotate", store.scratch / "labels.jsonl")


def changes(summary):
    return [summary[key] for key in ("added", "replaced", "removed", "skipped")]


@pytest.fixture(params=["on a disk", pytest.param("on S3", marks=pytest.mark.threaded)])
def old(request, tmp_path):
    scratch = tmp_path / "scratch"
    tree = write_tree(scratch / "tree", {"a": b"1", "b": BIG[:MIB], "d/big": BIG, "empty": b"", "gone": b"2"})
    (tree / "a").chmod(0o750)
    (tree / "link").symlink_to("a")
    if request.param == "on S3":
        store = S3Store(request.getfixturevalue("s3"), scratch, "old")
    else:
        store = LocalStore(str(tmp_path / "old"), scratch)
    store("add", tree)
    store("rm", "gone")
    label(store, a={"label": "cat", "score": 0.5}, empty={"n": [1, 2]})
    return store


def test_a_store_gives_its_files_with_all_they_have(local, old):
    assert not local("add", old.url).stderr
    assert local.json("ls", "-r") == old.json("ls", "-r")
    assert local.files() == old.files()
    local("verify")
    local("add", old.url + "/", "--prefix", "p", "--include", "a")
    assert local.paths("p") == ["p/a"] and local.attributes()["p/a"] == {"label": "cat", "score": 0.5}


def test_adding_it_again_moves_only_what_changed(local, old, no_tier):
    local("add", old.url)
    again = local("add", old.url, "--stats", "--json")
    assert changes(json_lines(again.stdout)[0]) == [0, 0, 0, 5]
    assert traffic(again)["bytes_written"] == 0 and traffic(again)["bytes_read"] < MIB // 2

    tree = old.scratch / "tree"
    time_ns = (tree / "a").stat().st_mtime_ns
    os.utime(write_tree(tree, {"a": b"9"}) / "a", ns=(time_ns, time_ns))
    old("add", tree)
    label(old, empty={"n": None, "new": 1})
    label(local, a={"mine": 1})
    again = local("add", old.url, "--stats", "--json")
    assert changes(json_lines(again.stdout)[0]) == [1, 2, 0, 3]
    assert traffic(again)["bytes_written"] < MIB // 2
    assert local("cat", "a").stdout == b"9"
    assert local.attributes() == {
        "a": {"label": "cat", "score": 0.5, "mine": 1},
        "empty": {"n": [1, 2], "new": 1},
    }
    assert not local.json("add", old.url)[0]["committed"]

    old("rm", "b")
    assert changes(local.json("add", old.url, "--mirror")[0]) == [0, 2, 1, 3]
    assert local.json("ls", "-r") == old.json("ls", "-r")


@pytest.mark.parametrize("path", ["b", "d/big"])
def test_damage_in_it_is_not_copied(local, old, path):
    name, offset = old.locate(path)
    old.write(name, flip(old.read(name), offset + 5))
    message = local.fails("add", old.url)
    assert f"'{path}'" in message and old.url in message
    assert local.paths() == []


def test_its_archives_can_be_unpacked(local, tmp_path):
    old = LocalStore(str(tmp_path / "old"), tmp_path)
    old.add({"d/s.tar": tar_of({"a": b"1"}), "b": b"2"})
    local("add", old.url, "--unpack")
    assert local.paths() == ["b", "d/a"]


def test_another_iceberg_table_is_a_folder_of_files(local, tmp_path):
    old = LocalStore(str(tmp_path / "old"), tmp_path)
    old("add", write_tree(tmp_path / "nothing", {}))
    [first] = Path(old.url).glob("metadata/*.json")
    metadata = {key: value for key, value in json.loads(first.read_text()).items() if "floeberg" not in key}
    old.write(f"metadata/{first.name}", json.dumps(metadata | {"properties": {}}).encode())
    local("add", old.url)
    assert local.paths() == old.objects()


@pytest.mark.threaded
@pytest.mark.parametrize("source", ["photos/", "photos"])
def test_an_s3_folder_may_have_markers(store, s3, minio, source):
    for marker in ("photos/", "photos/a/", "photos/d/", "photos/d_$folder$"):
        s3.put(marker, b"")
    s3.put("photos/d/1.jpg", b"1")
    store("add", f"{s3.url}/{source}")
    assert store.files() == {"d/1.jpg": b"1"}


@pytest.fixture
def public(s3, minio):
    """The name of a bucket that anybody may read."""
    name = f"public-{secrets.token_hex(4)}"
    s3.client.create_bucket(Bucket=name)
    places = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": places,
    }
    s3.client.put_bucket_policy(
        Bucket=name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    )
    return name


@pytest.mark.threaded
def test_a_public_bucket_needs_no_credentials(local, s3, proxy, public, tmp_path, monkeypatch):
    s3.client.put_object(Bucket=public, Key="in/a", Body=b"1")
    old = f"s3://{public}/old"
    floeberg("add", old, write_tree(tmp_path / "tree", {"b": b"2"}))
    pack = json_lines(floeberg("stat", old, "b", "--json").stdout)[0]["object"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    local.fails("add", f"s3://{public}/in")
    proxy.take()

    local("add", f"s3://{public}/in", old, "--anonymous")
    assert local.files() == {"a": b"1", "b": b"2"}
    assert floeberg("cat", old, "b", "--anonymous").stdout == b"2"
    floeberg("inspect", pack, "--anonymous")
    assert {request.headers.get("authorization") for request in proxy.take()} == {None}


def test_a_big_object_that_changes_at_the_same_size_is_fetched_once(local, s3):
    s3.put("model", BIG)
    (write_tree(local.scratch / "old", {"model": BIG[::-1]}) / "z").touch()
    local("add", local.scratch / "old")
    s3.put("a new one", b"1")
    assert len(BIG) < traffic(local("add", s3.url, "--mirror", "--stats"))["bytes_read"] < len(BIG) + MIB
    assert local.files() == {"a new one": b"1", "model": BIG}
