"""Every build reads the stores of every release whole, and needs no right to write for that."""

from pathlib import Path

import pytest
from compatibility.record import describe, history, loader_of
from compatibility.recorded import check_refs, check_saved_view, check_versions, in_its_place, unpack
from support.command import LocalStore, describe_tree, flip
from support.proxy import error

import floeberg

# A warning would mean that a stored index was rebuilt, not read.
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
HISTORIES = sorted(
    path.name.removesuffix(".tar.xz") for path in Path(__file__).parent.glob("*-history.tar.xz")
)


@pytest.mark.parametrize("name", HISTORIES)
def test_every_version_is_whole_on_a_disk(name, tmp_path):
    expected, url = unpack(name, tmp_path), tmp_path / "store"
    for path in [*url.rglob("*"), url]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = describe_tree(url)
    check_versions(url, expected)
    check_refs(url, expected)
    floeberg.open(url).verify(absent="secret")
    assert describe_tree(url) == before
    for path in [url, *url.glob("*/")]:
        path.chmod(0o755)


@pytest.mark.parametrize("name", HISTORIES)
def test_it_is_whole_in_a_bucket_that_refuses_writes(name, s3, proxy, tmp_path):
    expected = unpack(name, tmp_path)
    proxy.rule = lambda request: None if request.method in ("GET", "HEAD") else error(403, "AccessDenied")
    with in_its_place(name, s3, tmp_path / "store") as store:
        check_versions(store.url, expected, [expected["tags"]["first"], *expected["branches"].values()])
        check_saved_view(expected)
    assert {request.method for request in proxy.requests} <= {"GET", "HEAD"}


@pytest.mark.parametrize("name", HISTORIES)
def test_a_loader_resumes_from_a_state_of_that_release(name, tmp_path):
    pytest.importorskip("torch")
    state, rest = unpack(name, tmp_path)["loader"]
    store = floeberg.open(tmp_path / "store")
    loaders = [loader_of(store)]
    LocalStore(str(tmp_path / "store"), tmp_path)("upgrade")
    loaders.append(loader_of(floeberg.open(tmp_path / "store")))
    for loader in loaders:
        loader.load_state_dict(state)
        assert [entry.path for entry, _ in loader] == rest


def test_format_1_is_a_source_for_add(tmp_path):
    unpack("format-1-history", tmp_path)
    old, new = (LocalStore(str(tmp_path / name), tmp_path) for name in ("store", "new"))
    new("add", old.url)
    assert new.json("ls", "-r") == old.json("ls", "-r")
    new("verify")


def test_format_1_refuses_every_write_with_the_way_out(s3, tmp_path):
    unpack("format-1-history", tmp_path)
    (tmp_path / "labels.csv").write_text("path,label\nempty,1\n")
    with in_its_place("format-1-history", s3, tmp_path / "store") as store:
        before = store.objects()
        for words in (
            ["add", tmp_path / "labels.csv"],
            ["annotate", tmp_path / "labels.csv"],
            ["rm", "empty"],
            ["mv", "empty", "other"],
            ["cp", "empty", "other"],
            ["tag", "new"],
            ["branch", "side", "-d"],
            ["restore", "first"],
            ["compact"],
            ["gc"],
            ["reindex"],
            ["relocate"],
            ["purge", "empty", "-y"],
        ):
            assert "floeberg upgrade" in store.fails(*words), words
        with pytest.raises(floeberg.UnsupportedError, match="floeberg upgrade"):
            floeberg.open(store.url).stage([("new", b"1")])
        assert store.objects() == before


def test_a_store_of_the_newest_format_takes_commits_and_maintenance(tmp_path):
    expected = unpack(HISTORIES[-1], tmp_path)
    store = floeberg.open(tmp_path / "store")
    assert not store.upgrade()["upgraded"] and store.relocate()["moved"]
    store.tag("divided", delete=True)
    files = dict(expected["versions"][str(store.version)]["files"])
    with store.transaction() as tx:
        tx.delete(gone := "images/0002")
    del files[gone]
    store.compact()
    store.gc(older_than="0s")
    store.verify()
    assert describe(store) == files
    side = expected["versions"][str(expected["branches"]["side"])]
    assert describe(floeberg.open(tmp_path / "store", at="side")) == side["files"]


# ---- format-1.tar.xz has the long files: one with chunk checksums, and one in a pack of its own ----


def check_long_files(url, expected):
    for ref in ("first", "side", "main"):
        with floeberg.open(url, at=ref) as store:
            assert store.verify()["files"] == len(expected[ref]["files"])
            assert {"files": describe(store), "log": history(store)} == expected[ref]
            assert {entry.path for entry, _ in store.scan(content="handle")} == expected[ref]["files"].keys()
    with floeberg.open(url, at="first").open("large") as large:
        assert large.read_range(50_000_001, 3) == bytes([129, 130, 131])
    with pytest.raises(floeberg.ExpiredError):
        floeberg.open(url, at=1)


@pytest.mark.parametrize("compress", ["auto", "none"])
def test_long_files_are_read_and_upgraded(tmp_path, compress):
    expected, url = unpack("format-1", tmp_path), tmp_path / "store"
    if compress == "auto":
        check_long_files(url, expected)
    with pytest.warns(RuntimeWarning, match="relocated too"):
        result = floeberg.open(url).upgrade(compress=compress)
    assert (result["bytes_after"] < 1 << 20) == (compress == "auto")
    check_long_files(url, expected)
    floeberg.open(url).verify(absent="secret")


def test_a_long_file_of_format_1_is_checked_by_chunks(tmp_path):
    unpack("format-1", tmp_path)
    store = LocalStore(str(tmp_path / "store"), tmp_path)
    pack, offset = store.locate("chunked")
    store.write(pack, flip(store.read(pack), offset + (3 << 20) + 5))
    assert store("cat", "chunked", "--range", "1:2").stdout == b"\1\2"
    assert "damaged" in store.fails("cat", "chunked", "--range", f"{3 << 20}:2")
    assert (
        b"chunk that starts at byte %d " % (offset + (3 << 20)) in store("verify", "--json", status=1).stdout
    )
