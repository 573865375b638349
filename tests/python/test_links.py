"""Reading follows symbolic links, and never gives a link's target text as a file's bytes."""

import os
import pickle
import random
import stat
import warnings

import pyarrow
import pytest
from support.command import floeberg as command
from support.programs import needed

import floeberg

LINK = stat.S_IFLNK | 0o777
FILES = {"v3.csv": b"a,b\n1,2\n", "runs/7/model": bytes(range(256)) * 40_000, "runs/7/empty": b""}
LINKS = {
    "latest.csv": "v3.csv",
    "best": "runs/7/",
    "chain": "./latest.csv",
    "runs/model": "../best/../7//model",
    "runs/none": "7/empty",
    "gone": "v4.csv",
    "outside": "../v3.csv",
    "absolute": "/v3.csv",
    "loop": "loop",
    "through_a_file": "v3.csv/",
}
LEADS_TO = {
    "latest.csv": "v3.csv",
    "chain": "v3.csv",
    "runs/model": "runs/7/model",
    "runs/none": "runs/7/empty",
}
READABLE = FILES | {path: FILES[target] for path, target in LEADS_TO.items()}
DANGLING = sorted(LINKS.keys() - LEADS_TO.keys())


def store_of(url, files, links):
    store = floeberg.open(url, create=True)
    with store.transaction() as tx:
        for path, target in links.items():
            tx.put(path, target.encode(), {"link": True}, mode=LINK)
        for path, data in files.items():
            tx.put(path, data)
    return store


@pytest.fixture
def linked(url):
    with store_of(url, FILES, LINKS) as store:
        yield store


def test_reading_by_name_follows_links(linked):
    expected = READABLE | {"best/model": FILES["runs/7/model"]}
    for files in (linked, linked.view()):
        assert files.read_many(expected) == [*expected.values()]
        for path, data in expected.items():
            assert files.read(path) == data
            assert files.open(path).read() == data
            entry = files.stat(path, follow_links=True)
            assert (entry.path, entry.size, stat.S_ISREG(entry.mode)) == (path, len(data), True)
    assert command("cat", linked.url, "latest.csv", "best/empty").stdout == FILES["v3.csv"]
    assert command("cat", linked.url, "runs/model", "--range", "9000000:2").stdout == bytes([64, 65])


def test_a_link_to_no_stored_file_cannot_be_read(linked):
    for path in DANGLING:
        for read in (linked.read, linked.open, lambda path: linked.read_many(["v3.csv", path])):
            with pytest.raises(FileNotFoundError, match=f"'{path}' leads .* symbolic link"):
                read(path)
    assert (
        b"'gone' leads to no stored file, by a symbolic link to 'v4.csv'"
        in command("cat", linked.url, "gone", status=1).stderr
    )


def test_links_are_listed_as_links(linked):
    assert {path: linked.readlink(path) for path in LINKS} == LINKS
    for entries in (linked.list(), linked.view().list(), map(linked.stat, LINKS)):
        assert {entry.path for entry in entries if entry.mode == LINK} == LINKS.keys()
    assert pyarrow.table(linked.to_arrow()).num_rows == len(linked) == len(FILES | LINKS)
    assert len(command("ls", linked.url, "-r", "--where", "link=true").stdout.split()) == len(LINKS)
    with pytest.raises(ValueError, match="not a symbolic link"):
        linked.readlink("v3.csv")


def test_a_view_follows_its_links_to_files_that_it_lacks(linked):
    view = linked.view(paths=["latest.csv"])
    assert view.read("latest.csv") == FILES["v3.csv"]
    [(entry, data)] = view.take([0])
    assert (entry.path, entry.attributes, data) == ("latest.csv", {"link": True}, FILES["v3.csv"])
    with pytest.raises(FileNotFoundError, match="not in this view"):
        view.read("chain")
    with pytest.raises(FileNotFoundError, match="leads to no stored file"):
        linked.view(paths=["gone"]).take([0])


SCANS = {
    "in order": lambda store: {entry.path: data for entry, data in store.scan()},
    "shuffled": lambda store: {entry.path: data for entry, data in store.scan(shuffle=True)},
    "handles": lambda store: {entry.path: file.read() for entry, file in store.scan(content="handle")},
    "arrow": lambda store: dict(
        zip(*pyarrow.table(store.to_arrow(["path", "content"])).to_pydict().values(), strict=True)
    ),
}


@pytest.mark.parametrize("scan", SCANS.values(), ids=SCANS)
def test_a_scan_follows_links_and_passes_over_the_rest_with_one_warning(linked, scan):
    with pytest.warns(RuntimeWarning, match=f"left out {len(DANGLING)} symbolic links") as caught:
        assert scan(linked) == READABLE
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore:left out")
def test_links_that_are_passed_over_count_neither_for_shards_nor_for_skip(linked):
    shards = [[entry.path for entry, _ in linked.scan(shard=(rank, 3))] for rank in range(3)]
    assert sorted(map(len, shards)) == [2, 2, 3]
    order = [entry.path for entry, _ in linked.scan(shuffle=True)]
    for skip in range(len(order)):
        assert [entry.path for entry, _ in linked.scan(shuffle=True, skip=skip)] == order[skip:]


def test_a_pack_without_links_is_not_searched_for_them(s3):
    store = store_of(s3.url, {"a": b"a"}, {})
    for number in range(5):
        with store.transaction() as tx:
            tx.put(f"b{number}", b"b")
    store = floeberg.open(s3.url, cache_dir="off")
    view = store.view()
    before = store.io_stats()["requests"]
    view.scan().close()
    assert store.io_stats()["requests"] == before


def test_many_links_share_requests(s3):
    links = {f"train/{n}.jpg": f"../blobs/{n}" for n in range(5000)}
    store = store_of(s3.url, {f"blobs/{n}": b"%d" % n for n in range(5000)}, links)
    before = store.io_stats()["requests"]
    assert store.read_many(links) == [b"%d" % n for n in range(5000)]
    assert {entry.path: data for entry, data in store.view("train").scan()} == dict(
        zip(links, store.read_many(links), strict=True)
    )
    assert store.io_stats()["requests"] - before < 30


@pytest.mark.parametrize("seed", range(20))
def test_random_links_lead_where_the_kernel_says(tmp_path, seed):
    pick = random.Random(seed)
    folders, names = ["", "d/", "d/e/", "g/"], ["a", "b", "c"]
    files = {folder + "f": folder.encode() + b"!" for folder in folders}
    targets = [
        "f",
        "d",
        "e",
        "g",
        "..",
        "../f",
        "../d",
        "d/f",
        "d/e",
        "a",
        "b",
        "c",
        "a/f",
        "../a",
        "b/f",
        ".",
    ]
    links = {folder + name: pick.choice(targets) for folder in folders for name in names}
    store = store_of(tmp_path / "store", files, links)
    # Deep enough for no link to come out of the top and find a file.
    root = tmp_path.joinpath(*"x" * 45)
    store.get(root)
    assert {path: os.readlink(root / path) for path in links} == links
    for path in [*links, *(f"{link}/{name}" for link in links for name in ["f", *names])]:
        if (root / path).is_file():
            assert store.read(path) == (root / path).read_bytes(), path
        else:
            with pytest.raises(FileNotFoundError):
                store.read(path)


@pytest.mark.parametrize("group", [False, True])
def test_datasets_pass_over_dangling_links_and_the_files_of_the_finder(tmp_path, group):
    needed("torchdata", "PyTorch: run scripts/setup torch")
    from floeberg.torch import Dataset, IterableDataset

    litter = ["__MACOSX/pics/._1.jpg", "a/__MACOSX/x", "pics/._1.jpg", "pics/.DS_Store", ".DS_Store"]
    files = {"pics/1.jpg": b"one", "pics/.hidden": b"h", "my__MACOSX/3.jpg": b"three"}
    store = store_of(
        tmp_path / "store", files | dict.fromkeys(litter, b"x"), {"2.jpg": "pics/1.jpg", "4.jpg": "gone"}
    )
    for kind in (Dataset, IterableDataset):
        with pytest.warns(RuntimeWarning, match="left out '4.jpg'") as caught:
            dataset = kind(store, group=group)
        assert len(caught) == 1
        with warnings.catch_warnings(action="error"):
            samples = [*pickle.loads(pickle.dumps(dataset))]
        assert len(dataset) == 4
        pairs = [(e, s[name]) for s in samples for name, e in s.entries.items()] if group else samples
        assert {entry.path: data for entry, data in pairs} == files | {"2.jpg": b"one"}
