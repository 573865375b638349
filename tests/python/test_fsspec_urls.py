"""URLs that name a store and a version, and fsspec's own caches."""

import pickle
import shutil
import zipfile
from pathlib import Path

import fsspec
import pandas
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from support.samples import damage, fill, noise

import floeberg
from floeberg.fsspec import FileSystem

fsspec.register_implementation("floeberg", FileSystem, clobber=True)

CACHES = ["simplecache", "filecache", "blockcache"]


def read(url, **options):
    with fsspec.open(url, **options) as file:
        return file.read()


def made(place, data):
    return FileSystem(fill(floeberg.open(place, create=True), {"t/a.csv": data}))


@pytest.fixture
def urls(tmp_path):
    """Of one path in two versions of a store, and in another store, with the bytes of each."""
    fs = made(tmp_path / "é [*] a::b,c=d%41", b"n\n1\n")
    first = fs.unstrip_protocol("t/a.csv")
    fs.pipe("t/a.csv", b"n\n2\n")
    third = made(tmp_path / "other", b"n\n3\n").unstrip_protocol("floeberg://t/a.csv")
    return {first: b"n\n1\n", fs.unstrip_protocol("t/a.csv"): b"n\n2\n", third: b"n\n3\n"}


def test_a_url_needs_no_options(urls):
    for url, data in urls.items():
        fs, path = fsspec.url_to_fs(url)
        assert (
            read(url) == fs.cat(path) == fs.cat("t/a.csv") == pickle.loads(pickle.dumps(fs)).cat(url) == data
        )
        assert pandas.read_csv(url).to_csv(index=False).encode() == data
        assert [file.full_name for file in fsspec.open_files(url.replace("t/a", "*/*"))] == [url]
        assert fs.unstrip_protocol(url) == fs.unstrip_protocol("t/a.csv") == url
        assert fs.ls(fs._parent(url), detail=False) == fs.find(fs.unstrip_protocol("")) == [path]
        assert DirFileSystem(fs._parent(url), fs).cat("a.csv") == data
    with fsspec.open_files(list(urls)) as files:
        assert [file.read() for file in files] == list(urls.values())
    assert sorted(fs.cat(list(urls)).values()) == list(urls.values())


def test_a_url_leads_to_partitions_and_into_archives(url):
    fs, frame = FileSystem(url, create=True), pandas.DataFrame({"n": [1, 2], "kind": ["a", "b"]})
    frame.to_parquet("parts", filesystem=fs, partition_cols=["kind"])
    with fs.open("a.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.csv", b"n")
    assert pandas.read_parquet(fs.unstrip_protocol("parts")).to_dict() == frame.to_dict()
    assert read("zip://a.csv::" + fs.unstrip_protocol("a.zip")) == b"n"


def test_keys_differ_when_the_bytes_do(urls):
    systems = [fsspec.url_to_fs(url)[0] for url in urls]
    for key in (
        lambda fs: fs.fsid,
        lambda fs: fs.__dask_tokenize__(),
        lambda fs: fs.ukey("t/a.csv"),
        lambda fs: fs.checksum("t/a.csv"),
    ):
        assert len({*map(key, systems)}) == 3
        assert key(pickle.loads(pickle.dumps(systems[0]))) == key(systems[0])


def test_a_store_that_is_made_anew_has_other_urls(tmp_path):
    old = made(tmp_path / "store", b"old")
    url, fsid = old.unstrip_protocol("t/a.csv"), old.fsid
    bystander = made(tmp_path / "other", b"")
    shutil.rmtree(tmp_path / "store")
    with pytest.raises(floeberg.ExpiredError):
        bystander.cat(url)
    new = made(tmp_path / "store", b"new")
    assert new.unstrip_protocol("t/a.csv") != url and new.fsid != fsid
    for use in (read, new.cat):
        with pytest.raises(floeberg.ConflictError):
            use(url)


def test_a_url_finds_its_server_and_holds_no_secret(s3, monkeypatch):
    server = s3.server
    keys = {"access_key_id": server.access_key, "secret_access_key": server.secret_key}
    monkeypatch.setenv("AWS_ENDPOINT_URL", "unset")
    fs = FileSystem(s3.url, create=True, storage_options={"endpoint": server.endpoint, **keys})
    fs.pipe("a", b"a")
    url = fs.unstrip_protocol("a")
    assert read(url) == b"a"
    assert not any(secret in url for secret in keys.values())
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert read(url, storage_options=keys) == b"a"


def test_a_write_to_a_url_needs_the_store_and_an_unchanged_file(store, urls):
    fs = FileSystem(store)
    url = fs.unstrip_protocol("cats/0.jpg")
    with pytest.raises(PermissionError), fsspec.open(url, "wb"):
        pass
    with fsspec.open(url, "wb", store=store.url) as file:
        file.write(b"new")
    for change in (lambda: fs.pipe(url, b"newer"), lambda: fs.rm(url), lambda: fs.mv(url, "moved")):
        with pytest.raises(floeberg.ConflictError):
            change()
    with pytest.raises(PermissionError, match="another store"):
        fs.pipe(next(iter(urls)), b"")
    assert (fs.cat(url), fs.cat("cats/0.jpg")) == (b"zero", b"new")
    fs.cp(url, "cats/0.jpg")
    assert fs.cat("cats/0.jpg") == b"zero"


def test_options_that_make_no_sense_are_refused(store):
    url = FileSystem(store).unstrip_protocol("empty")
    with pytest.raises(TypeError, match="`store`"):
        read("floeberg://empty")
    with pytest.raises(TypeError, match="version"):
        read("floeberg://empty", store=store.url, version=1)
    with pytest.raises(ValueError, match="no `at`"):
        read(url, at=1)
    with pytest.raises(ValueError, match="single_writer"):
        read(url.replace("/empty", ",single_writer,True/empty"))


@pytest.mark.parametrize("cache", CACHES)
def test_a_cache_keeps_urls_apart_and_serves_them_again(urls, tmp_path, cache, monkeypatch):
    options = {cache: {"cache_storage": str(tmp_path / "cache")}}
    assert {url: read(f"{cache}::{url}", **options) for url in urls} == urls
    monkeypatch.setattr(floeberg.Store, "open", None, raising=False)
    assert {url: read(f"{cache}::{url}", **options) for url in urls} == urls


@pytest.mark.parametrize("cache", CACHES)
def test_a_cache_reads_and_writes_plain_urls(store, cache):
    options = {"floeberg": {"store": store.url}}
    with fsspec.open(f"{cache}::floeberg://new", "wb", **options) as file:
        file.write(data := noise(10_000))
    assert floeberg.open(store.url).read("new") == data
    fs = fsspec.filesystem(cache, target_protocol="floeberg", target_options={"store": store.url})
    with fs.open("cats/1.jpg", block_size=1000) as file:
        file.seek(1500)
        assert file.read(6) == b"oneone"
    assert fs.cat("**/[02].jpg") == {"cats/0.jpg": b"zero", "cats/young/2.jpg": b"two"}


@pytest.mark.parametrize("cache", CACHES)
def test_a_cache_keeps_nothing_of_a_read_that_failed(tmp_path, cache):
    fs = made(tmp_path / "store", data := noise(100_000))
    damage(tmp_path / "store", data)
    cached = fsspec.filesystem(cache, fs=fs, cache_storage=str(tmp_path / "cache"))
    for _ in range(2):
        with pytest.raises(floeberg.CorruptError):
            cached.cat_file("t/a.csv")


def test_a_lost_pack_is_not_taken_for_a_missing_file(tmp_path):
    made(tmp_path / "store", b"data")
    for pack in Path(tmp_path, "store/packs").iterdir():
        pack.unlink()
    with pytest.raises(floeberg.Error):
        FileSystem(tmp_path / "store").cat_file("t/a.csv")
