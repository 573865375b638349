"""repair and get in Python. tests/cli/test_repair.py has the kinds of damage."""

import shutil

import pytest

import floeberg


@pytest.fixture
def store(tmp_path):
    with floeberg.open(tmp_path / "store", create=True) as store:
        for name in "ab":
            with store.transaction() as tx:
                tx.put(name, name.encode(), {"name": name}, mode=0o4755)
        yield store


def test_an_open_store_follows_its_repair(store, tmp_path):
    shutil.rmtree(tmp_path / "store/metadata")
    assert store.repair(dry_run=True)["repaired"] and not (tmp_path / "store/metadata").exists()
    result = store.repair("found again")
    assert result["version"] == store.version and store.log()[0]["message"] == "found again"
    assert {entry.path: entry.attributes for entry in store.list()} == {
        "a": {"name": "a"},
        "b": {"name": "b"},
    }
    with store.transaction() as tx:
        tx.put("c", b"c")
    assert floeberg.repair(store.url)["findings"] == []


def test_what_cannot_be_repaired(store, tmp_path):
    with pytest.raises(FileNotFoundError, match="no floeberg store"):
        floeberg.repair(tmp_path / "nothing")
    with pytest.raises(floeberg.DeniedError):
        floeberg.open(store.url, at=1).repair()


def test_get_gives_what_is_intact(store, tmp_path):
    [lost] = [pack for pack in tmp_path.glob("store/packs/*") if b"\x01\0\0\0a" in pack.read_bytes()[:40]]
    lost.unlink()
    shutil.rmtree(tmp_path / "store/_index")
    with pytest.warns(Warning) as warned, pytest.raises(floeberg.CorruptError, match=lost.name):
        floeberg.open(store.url, cache_dir="off").get(tmp_path / "out")
    assert any("left out" in str(each.message) for each in warned)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b"]


@pytest.mark.parametrize(("options", "mode"), [({}, 0o755), ({"special_bits": True}, 0o4755)])
def test_get_makes_no_set_user_id_file_unless_asked(store, tmp_path, options, mode):
    store.get(tmp_path / "out", **options)
    assert (tmp_path / "out/a").stat().st_mode & 0o7777 == mode
