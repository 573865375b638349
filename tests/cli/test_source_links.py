"""What `add` does with symbolic links, with and without --links."""

import pytest
from support.archives import tar_of
from support.command import write_tree


def with_links(root, files, links):
    write_tree(root, files)
    for name, target in links.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(target)
    return root


@pytest.fixture
def snapshot(tmp_path):
    """As in Hugging Face's cache, with one link as DVC makes them."""
    blobs = write_tree(tmp_path / "blobs", {"abc": b"image", "def": b"weights"})
    links = {"a.jpg": "../../blobs/abc", "d/b.jpg": "../../../blobs/abc", "model": blobs / "def"}
    return with_links(tmp_path / "snapshots/main", {"README": b"text"}, links)


def test_a_folder_of_links_into_a_cache_is_refused(local, snapshot, tmp_path):
    others = write_tree(tmp_path / "others", dict.fromkeys("uvwxyz", b""))
    for words in ([], ["--dry-run"], [others]):
        message = local.fails("add", snapshot, *words)
        assert all(part in message for part in ("3 of 4 files", "--links follow", "--links keep"))
    assert local.paths() == []


@pytest.mark.parametrize("words", [["--exclude", ".git"], ["--include", "*.jpg"]])
def test_so_is_one_whose_cache_is_filtered_out(local, tmp_path, words):
    """As git-annex makes it."""
    source = with_links(tmp_path / "in", {".git/annex/key": b"image"}, {"d/a.jpg": "../.git/annex/key"})
    assert "1 of 1 files" in local.fails("add", source, *words)
    local("add", source, *words, "--links", "follow")
    assert local.files() == {"d/a.jpg": b"image"}


def test_the_flag_settles_it(local, snapshot):
    assert not local("add", snapshot, "--links", "keep").stderr
    assert local.files()["a.jpg"] == b"../../blobs/abc"
    assert not local("add", snapshot, "--links", "follow").stderr
    assert local.files() == {"README": b"text", "a.jpg": b"image", "d/b.jpg": b"image", "model": b"weights"}
    assert {entry["mode"] >> 12 for entry in local.json("ls", "-r")} == {0o10}
    assert not local.json("add", snapshot, "--links", "follow")[0]["committed"]
    assert "keep or follow" in local.fails("add", snapshot, "--links", "yes", status=2)


def test_a_few_such_links_get_one_warning(local, tmp_path):
    inside = {"d/in": "../a", "d/here": "./e/../../b", "up": "."}
    outside = {"d/out": "./e/../../../b", "far": "/nowhere"}
    source = with_links(tmp_path / "in", dict.fromkeys("abc", b""), inside | outside)
    [warning] = local("add", source).stderr.decode().splitlines()
    assert "2 symbolic links lead outside" in warning and "/d/out'" in warning
    assert len(local.paths()) == 8


def test_links_within_the_folder_need_no_word(local, tmp_path):
    assert not local("add", with_links(tmp_path / "in", {"a": b""}, dict.fromkeys("bcdef", "a"))).stderr


def test_following_enters_folders_and_gets_past_loops(local, tmp_path):
    with_links(tmp_path / "far", {"x": b"1", "s.tar": tar_of({"m": b"2"})}, {"back": "../in", "self": "."})
    links = {"d": "../far", "e/again": "../../far", "e/up": "..", "e/store": local.url}
    source = with_links(tmp_path / "in", {"d.txt": b"3", "d0": b"4"}, links)
    warnings = local("add", source, "--links", "follow", "--unpack").stderr.decode()
    assert local.paths() == ["d.txt", "d/m", "d/x", "d0", "e/again/m", "e/again/x"]
    assert (warnings.count("loops back"), warnings.count("the store itself")) == (5, 1)


@pytest.mark.parametrize(("target", "cause"), [("gone", "No such file"), ("bad", "Too many levels")])
def test_a_link_that_cannot_be_followed_is_an_error(local, tmp_path, target, cause):
    source = with_links(tmp_path / "in", {"a": b""}, {"bad": target})
    message = local.fails("add", source, "--links", "follow")
    assert f"/bad' to '{target}'" in message and cause in message
    local("add", source, "--links", "follow", "--exclude", "bad")
    assert local.paths() == ["a"]
