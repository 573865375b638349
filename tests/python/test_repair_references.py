"""repair where a listing, a pack or the content snapshot is lost or damaged, and the others are not."""

import json
import random
import shutil
import warnings

import pyarrow.parquet as pq
import pytest
from support.command import flip

import floeberg

FILES = {f"photos/{n}": random.Random(n).randbytes(200) for n in range(4)}
ALL_CATS = {path: {"label": "cat"} for path in FILES}


class Place:
    def __init__(self, url):
        self.url = url
        floeberg.open(url, create=True).close()

    def open(self, **options):
        return floeberg.open(self.url, **options)

    def added_by(self, step):
        """The new listings and the new packs."""
        before = set(self.url.glob("*/*.parquet"))
        with self.open() as store:
            step(store)
        new = set(self.url.glob("*/*.parquet")) - before
        return [[path for path in new if path.parent.name == folder] for folder in ("data", "packs")]

    def commit(self, change):
        def step(store):
            with store.transaction() as tx:
                change(tx)

        return self.added_by(step)

    def put(self, files, attributes=None):
        [listing], [pack] = self.commit(lambda tx: [tx.put(*file, attributes) for file in files.items()])
        return listing, pack

    def delete(self, path):
        self.commit(lambda tx: tx.delete(path))

    def expire(self):
        self.open().gc(older_than="0s", uncommitted_older_than="0s")

    def lose(self, *names):
        for path in (self.url / name for name in names):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def head(self):
        number = (self.url / "metadata/version-hint.text").read_text()
        return self.url / f"metadata/v{number}.metadata.json"

    def content_list(self):
        snapshot = json.loads(self.head().read_text())["snapshots"][0]
        return self.url / "metadata" / snapshot["manifest-list"].rsplit("/")[-1]

    def repair(self):
        """The findings by kind and name."""
        planned = floeberg.repair(self.url, dry_run=True)
        self.result = floeberg.repair(self.url)
        assert self.result["repaired"] and planned["findings"] == self.result["findings"]
        assert not floeberg.repair(self.url)["repaired"]
        with warnings.catch_warnings(action="error"):
            self.open().verify()
        found = {}
        for finding in self.result["findings"]:
            found.setdefault(finding["kind"], {})[finding["name"] or finding["message"]] = finding["message"]
        return found

    def files(self, at=None):
        with self.open(at=at) as store:
            return {entry.path: store.read(entry.path) for entry in store.list()}

    def labels(self):
        with self.open() as store:
            return {entry.path: entry.attributes for entry in store.list() if entry.attributes}

    def found(self, at=None):
        return sorted(content for path, content in self.files(at).items() if path.startswith("lost+found"))

    def order(self):
        with self.open() as store:
            return [entry.path for entry, _ in store.scan()]


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path / "store")


def change(path, edit):
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(edit(content))


def scribble(path, at):
    change(path, lambda content: flip(flip(content, at), at + 1))


def middle_of(path, column, group=0):
    chunks = pq.read_metadata(path).row_group(group)
    [chunk] = [c for c in map(chunks.column, range(chunks.num_columns)) if c.path_in_schema == column]
    return chunk.data_page_offset + chunk.total_compressed_size // 2


# ---- Listings ----


@pytest.mark.parametrize("column", ["path", "attributes", "content_item", "footer", "magic"])
def test_one_flipped_bit_of_a_listing_loses_nothing(place, column):
    listing, _ = place.put(FILES, {"label": "cat"})
    place.lose("_index")
    at = {"footer": listing.stat().st_size - 300, "magic": 1}.get(column) or middle_of(listing, column)
    change(listing, lambda content: flip(content, at))
    assert place.repair().keys() == {"damaged"}
    assert place.files() == FILES and place.labels() == ALL_CATS


def test_the_index_and_the_intact_columns_make_whole_rows(place):
    listing, pack = place.put(FILES, {"label": "cat"})
    scribble(listing, middle_of(listing, "path"))
    assert place.repair().keys() == {"damaged"}
    assert place.files() == FILES and place.labels() == ALL_CATS
    assert list(place.url.glob("packs/*")) == [pack]


def test_damaged_labels_cost_one_row_group(place):
    listing, _ = place.put({f"{n:04}": b"" for n in range(8195)}, {"label": "cat"})
    scribble(listing, middle_of(listing, "attributes", group=1))
    assert place.repair()["labels"].keys() == {"8192", "8193", "8194"}
    assert place.result["files_lost"] == 0 and len(place.open()) == 8195


def test_a_moved_file_gets_the_labels_of_its_old_name(place):
    place.put(FILES, {"label": "cat"})
    [listing], _ = place.commit(lambda tx: tx.move("photos/1", "moved"))
    place.lose(listing)
    assert list(place.repair()["labels"]) == ["moved"]
    assert place.labels()["moved"] == {"label": "cat"} and place.files()["moved"] == FILES["photos/1"]


@pytest.mark.parametrize("expired", [False, True])
def test_older_rows_stand_in_for_those_of_a_relabel(place, expired):
    place.put({"deleted": b"long ago", "kept": b"1"})
    place.put(FILES, {"label": "cat"})
    place.delete("deleted")
    [listing], _ = place.commit(lambda tx: tx.annotate("photos/1", {"label": "dog"}))
    if expired:
        place.expire()
    place.lose(listing, "_index")
    assert list(place.repair()["unsure"]) == ["photos/1"]
    assert place.files() == {**FILES, "kept": b"1"} and place.labels()["photos/1"] == {"label": "cat"}


def test_older_rows_stand_in_for_a_compacted_listing(place):
    for file in FILES.items():
        place.put(dict([file]))
    [listing], _ = place.added_by(lambda store: store.compact())
    place.lose(listing, "_index")
    assert place.repair()["unsure"].keys() == FILES.keys() and place.files() == FILES


def test_bytes_without_a_name_are_found_and_deleted_ones_are_not(place):
    place.put({"deleted": b"its row expires, and its bytes stay", "stays": FILES["photos/0"] * 50})
    place.commit(lambda tx: (tx.delete("deleted"), tx.annotate("stays", {"label": "cat"})))
    place.expire()
    listing, _ = place.put(FILES)
    place.open().tag("all")
    place.delete("photos/0")
    place.lose(listing, "_index")
    found = place.repair()
    assert list(found["lost"]) == [f"3 files in data/{listing.name}, of which no index has the name"]
    assert found["unsure"].keys() == place.files().keys() - {"stays"}
    place.expire()
    assert place.found() == sorted(list(FILES.values())[1:]) and place.found("all") == sorted(FILES.values())


def test_a_file_named_like_the_folder(place):
    place.put({"lost+found": b"mine"})
    place.lose(place.put(FILES)[0], "_index")
    place.repair()
    assert place.found() == sorted([b"mine", *FILES.values()])


def test_only_the_packs_survive(place):
    place.put({**FILES, "secret": b"erased for good"})
    place.open().purge("secret")
    place.lose("data", "metadata", "_index")
    place.repair()
    assert place.found() == sorted(FILES.values())


def test_footers_order_the_rows_of_a_path(place):
    listings = [place.put({"a": b"%d" % n})[0] for n in range(3)]
    place.open().branch("side")
    with place.open(at="side") as side, side.transaction() as tx:
        tx.put("a", b"on the side")
    place.lose("metadata", "_index")
    for listing in reversed(listings):  # as a copy may, which keeps no times
        change(listing, bytes)
    place.repair()
    assert place.files() == {"a": b"2"}


# ---- Packs ----


def test_every_name_of_a_lost_item_is_told_once(place):
    _, pack = place.put(FILES)
    place.commit(lambda tx: tx.copy("photos/1", "copy"))
    place.commit(lambda tx: (tx.move("photos/1", "moved"), tx.annotate("copy", {"n": 1})))
    place.commit(lambda tx: tx.copy("photos/2", "intact"))
    scribble(pack, pack.read_bytes().index(FILES["photos/1"]))
    found = place.repair()
    assert found["lost"].keys() == {"copy", "moved"} and found["lost_elsewhere"].keys() == {"photos/1"}
    assert (place.result["files_lost"], place.result["files_lost_elsewhere"]) == (2, 1)
    place.expire()
    assert place.files().keys() == {"intact", "photos/0", "photos/2", "photos/3"}
    assert place.files()["intact"] == FILES["photos/2"]


def test_a_compressed_page_takes_only_its_own_files(place):
    texts = {f"{n:02}": b"line %d\n" % n * 1000 for n in range(30)}
    _, pack = place.put({**texts, **FILES})
    groups = pq.read_metadata(pack)
    [chunk] = [
        chunk
        for chunk in (groups.row_group(n).column(0) for n in range(groups.num_row_groups))
        if chunk.compression == "ZSTD"
    ]
    scribble(pack, chunk.data_page_offset + 40)
    lost = place.repair()["lost"].keys()
    assert 1 < len(lost) < 15
    assert place.files() == {
        path: content for path, content in {**texts, **FILES}.items() if path not in lost
    }


def test_a_pack_without_its_suffix_and_the_index(place):
    files = {**FILES, "empty": b"", "text": b"it compresses " * 500}
    _, pack = place.put(files)
    change(pack, lambda content: content[:-100])
    place.lose("_index")
    assert place.repair().keys() == {"damaged"} and place.files() == files


def test_a_pack_in_the_place_of_another(place):
    _, pack = place.put({"a": b"1"})
    _, other = place.put({"b": b"2"})
    change(pack, lambda _: other.read_bytes())
    assert list(place.repair()["lost"]) == ["a"] and place.files() == {"b": b"2"}


def test_a_deleted_row_may_lead_nowhere(place):
    _, pack = place.put({"a": b"1"})
    place.commit(lambda tx: (tx.move("a", "b"), tx.put("c", b"2")))
    place.delete("b")
    place.expire()
    assert not pack.exists() and not floeberg.repair(place.url)["repaired"]
    place.lose(*place.url.glob("data/*.puffin"), place.content_list())
    assert pack.name not in str(place.repair()) and place.files() == {"c": b"2"}


# ---- The content snapshot ----


@pytest.mark.parametrize("lost", ["list", "manifest", "all lists", "head", "a pack"])
def test_the_packs_keep_their_order(place, lost):
    packs = [place.put({name: name.encode(), name + "2": b"2" + name.encode()})[1] for name in "dbeac"]
    place.commit(lambda tx: tx.annotate("d", {"n": 1}))
    order = place.order()
    if lost == "a pack":
        change(packs[1], lambda content: content + b"more")
    elif lost == "manifest":
        place.lose(
            *(m for m in place.url.glob("metadata/manifest-*") if packs[1].name.encode() in m.read_bytes())
        )
    else:
        lists = list(place.url.glob("metadata/content-*"))
        place.lose(*{"list": [place.content_list()], "all lists": lists, "head": [place.head()]}[lost])
    found = place.repair()
    assert place.order() == order and found.keys() <= {"damaged", "history"}
    assert ("order of the packs" in str(found)) == (lost not in ("head", "a pack"))


def test_a_content_snapshot_that_lacks_a_pack(place):
    place.put({"a": b"1"})
    stale = place.content_list().read_bytes()
    _, pack = place.put({"b": b"2"})
    change(place.content_list(), lambda _: stale)
    place.repair()
    place.expire()
    assert pack.exists() and place.files() == {"a": b"1", "b": b"2"}
