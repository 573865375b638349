"""upgrade, on a store with a history of every kind that the first release wrote."""

import io
import itertools
import json
import subprocess
from collections import Counter

import fastavro
import pyarrow.parquet as pq
import pytest
from compatibility.record import SECRET, describe
from compatibility.recorded import check_refs, check_saved_view, check_versions, in_its_place, unpack, upload
from support.command import FLOEBERG, LocalStore, edit_metadata, flip, read_tree, table_files
from support.pages import examples_of, run_shell
from support.proxy import Drop

import floeberg

NAME = "format-1-history"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def expected(tmp_path):
    return unpack(NAME, tmp_path)


@pytest.fixture
def moved(expected, tmp_path):
    return LocalStore(str(tmp_path / "store"), tmp_path)


@pytest.fixture
def store(expected, s3, tmp_path):
    with in_its_place(NAME, s3, tmp_path / "store") as placed:
        yield placed


def heads(expected):
    return [expected["tags"]["first"], *expected["branches"].values()]


def newest_metadata(store):
    return json.loads(store.read(f"metadata/v{int(store.read('metadata/version-hint.text'))}.metadata.json"))


def row_lineage(store):
    """What Iceberg's rules make of the lineage of each row, deleted or not, in each version."""
    cache = {}

    def read(path, parse):
        if path not in cache:
            cache[path] = parse(io.BytesIO(store.read("/".join(path.split("/")[-2:]))))
        return cache[path]

    def records(path):
        return read(path, lambda file: list(fastavro.reader(file)))

    def rows_of(manifest):
        next_id = manifest["first_row_id"]
        for entry in (entry for entry in records(manifest["manifest_path"]) if entry["status"] != 2):
            file, sequence = entry["data_file"], entry["sequence_number"] or manifest["sequence_number"]
            if (first := file["first_row_id"]) is None:
                first, next_id = next_id, next_id + file["record_count"]
            for at, row in enumerate(read(file["file_path"], lambda file: pq.read_table(file).to_pylist())):
                row_id = first + at if row.get("_row_id") is None else row["_row_id"]
                yield row["path"], at, row_id, row.get("_last_updated_sequence_number") or sequence

    return {
        snapshot["snapshot-id"]: [
            row
            for manifest in records(snapshot["manifest-list"])
            if not manifest["content"]
            for row in rows_of(manifest)
        ]
        for snapshot in newest_metadata(store)["snapshots"]
        if "floeberg.index" in snapshot["summary"]
    }


def test_it_keeps_everything_and_gc_frees_the_rest(store, expected):
    old, lineage, hint = store.objects(), row_lineage(store), int(store.read("metadata/version-hint.text"))
    dry = store.json("upgrade", "--dry-run")[0]
    assert dry["upgraded"] and store.objects() == old

    opened = floeberg.open(store.url)
    with pytest.warns(RuntimeWarning, match="'floeberg_content' was renamed to 'floeberg_content_1'"):
        result = opened.upgrade()
    assert result["packs_converted"] == dry["packs_converted"] == len(store.objects_like("packs/"))
    assert (
        result["version"] == expected["branches"]["main"]
        and not result["moved"]
        and not result["packs_resumed"]
    )
    assert int(store.read("metadata/version-hint.text")) == hint + 1
    assert newest_metadata(store)["table-uuid"] == expected["uuid"] and row_lineage(store) == lineage
    assert b"Nothing to change" in store("upgrade").stdout

    assert opened.gc()["versions_expired"] == 0
    assert {name for name in set(old) & set(store.objects()) if not name.startswith("metadata/v")} == set()
    check_versions(store.url, expected, heads(expected))
    check_refs(store.url, expected, renamed=True)
    check_saved_view(expected)
    assert table_files(store, "side").keys() == describe(floeberg.open(store.url, at="side")).keys()

    with opened.transaction() as tx:
        tx.move("images", "pictures")
    opened.compact()
    opened.purge("pictures/0003", copies="keep")
    assert opened.verify()["files"] == len(describe(opened))


def test_the_page_upgrades_a_moved_store(moved, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(FLOEBERG.parent), prepend=":")
    assert b"Upgraded 12 versions" in run_shell(examples_of("docs/upgrade.md", "sh"))
    assert newest_metadata(moved)["table-uuid"] != expected["uuid"]
    check_versions(moved.url, expected)
    assert table_files(moved).keys() == set(moved.paths())


def upgrade_until(store, proxy, fatal):
    """Kills it during that write, which the server still gets. Returns its status."""
    writes, started = itertools.count(1), []

    def kill(request):
        if request.method != "PUT" or (number := next(writes)) < fatal:
            return None
        started[0].kill()
        return Drop(after_server=number == fatal)

    proxy.rule = kill
    started.append(subprocess.Popen([FLOEBERG, "upgrade", "-q", store.url], stderr=subprocess.DEVNULL))
    return started[0].wait()


def test_it_can_be_killed_among_its_writes_and_repeats_no_pack(store, expected, proxy):
    old_head, stored = store.objects_like("metadata/v"), Counter()
    for fatal in itertools.count(2, 9):
        finished = set(store.objects_like("packs/"))
        status = upgrade_until(store, proxy, fatal)
        stored.update(
            name for name in finished for r in proxy.requests if r.method == "PUT" and r.path.endswith(name)
        )
        proxy.take()
        if store.objects_like("metadata/v") != old_head:
            break
        assert status == -9
    proxy.rule = lambda _: None
    assert fatal > 40 and not stored
    store("upgrade")
    store("gc", "--uncommitted-older-than", "0s")
    check_versions(store.url, expected, heads(expected))


def test_the_first_release_may_commit_collect_and_purge_meanwhile(expected, s3, proxy, tmp_path):
    earlier, later = read_tree(tmp_path / "earlier"), read_tree(tmp_path / "store")
    rivals = [later]
    with in_its_place(NAME, s3, tmp_path / "earlier") as store:

        def overtake(request):
            """Its gc and purge remove all that they know and that no version has, but for the new packs."""
            name = request.path.partition(NAME + "/")[2]
            if request.method == "PUT" and name.endswith(".metadata.json") and name not in earlier and rivals:
                upload(store, rivals.pop())
                for name in set(store.objects()) - set(later) - set(store.objects_like("packs/")):
                    store.remove(name)

        proxy.rule = overtake
        store("upgrade")
        written = Counter(r.path for r in proxy.take() if r.method == "PUT" and "/packs/" in r.path)
        assert (
            not rivals and set(written.values()) == {1} and len(written) > len(store.objects_like("packs/"))
        )
        assert not any(SECRET in store.read(name) for name in store.objects_like("packs/"))
        check_versions(store.url, expected, heads(expected))
        floeberg.open(store.url).verify(absent="secret")


def test_a_listing_that_an_earlier_gc_has_seen_is_not_used(moved, expected):
    """That gc may remove it at any time."""
    before = set(moved.objects())
    moved("upgrade")
    seen = set(moved.objects_like("data/", ".parquet")) - before
    hint = int(moved.read("metadata/version-hint.text"))
    moved.remove(f"metadata/v{hint}.metadata.json")
    moved.write("metadata/version-hint.text", b"%d" % (hint - 1))
    edit_metadata(moved, lambda table: table["properties"].update({"floeberg.gc-runs": "9"}))
    pack = moved.objects_like("packs/")[0]
    moved.write(pack, moved.read(pack)[:-9])

    [result] = moved.json("upgrade")
    assert result["packs_resumed"] == result["packs_converted"] - 1
    for name in seen:
        moved.remove(name)
    check_versions(moved.url, expected)


def test_two_at_once_make_one_commit(moved, expected):
    hint = int(moved.read("metadata/version-hint.text"))
    with_rival = subprocess.Popen([FLOEBERG, "upgrade", "-q", moved.url], stderr=subprocess.DEVNULL)
    own = subprocess.run([FLOEBERG, "upgrade", "-q", moved.url], stderr=subprocess.DEVNULL)
    assert 0 in (with_rival.wait(), own.returncode)
    assert int(moved.read("metadata/version-hint.text")) == hint + 1
    check_versions(moved.url, expected, heads(expected))


def test_damage_stops_it_and_names_the_way_out(moved):
    pack, offset = moved.locate("images/0003")
    moved.write(pack, flip(moved.read(pack), offset))
    before = moved.objects_like("metadata/")
    message = moved.fails("upgrade")
    assert "floeberg repair" in message and pack in message and "images/0003" in message
    assert moved.objects_like("metadata/") == before


def test_heads_without_a_sound_index_get_one(moved, expected):
    for name in moved.objects_like("_index/"):
        moved.write(name, b"damaged")
    assert b"run reindex" in moved("upgrade").stderr
    check_versions(moved.url, expected, heads(expected))
    moved("reindex")
    check_versions(moved.url, expected)


def commit_as_another_engine(store, content):
    """Adds a column, and a version with a data file (0) or position deletes (1)."""
    table = newest_metadata(store)
    head = table["snapshots"][-1]

    def copy(path, name, edit):
        reader, out = fastavro.reader(io.BytesIO(store.read("/".join(path.split("/")[-2:])))), io.BytesIO()
        edit(records := list(reader))
        fastavro.writer(out, json.loads(reader.metadata["avro.schema"]), records)
        store.write(f"metadata/{name}", out.getvalue())
        return f"{table['location']}/metadata/{name}", out.tell()

    def make_foreign(entries):
        for number, entry in enumerate(entries):
            entry["data_file"].update(
                file_path=f"{table['location']}/data/0-{number}.parquet", content=content
            )

    def add_manifest(listed):
        added = dict(listed[0], content=content)
        added["manifest_path"], added["manifest_length"] = copy(
            added["manifest_path"], "spark-m0.avro", make_foreign
        )
        listed.append(added)

    def commit(table):
        table["last-sequence-number"] += 1
        table["snapshots"].append(
            head
            | {
                "snapshot-id": 7,
                "parent-snapshot-id": head["snapshot-id"],
                "summary": {"operation": "append"},
            }
            | {"sequence-number": table["last-sequence-number"]}
            | {"manifest-list": copy(head["manifest-list"], "snap-7-spark.avro", add_manifest)[0]}
        )
        table["current-snapshot-id"] = table["refs"]["main"]["snapshot-id"] = 7
        table["schemas"][0]["fields"].append({"id": 8, "name": "extra", "required": False, "type": "int"})

    edit_metadata(store, commit)


@pytest.mark.parametrize(
    "where, content, fate", [("moved", 0, None), ("store", 1, b"not converted"), ("moved", 1, b"dropped")]
)
def test_what_another_engine_wrote_is_no_dead_end(request, expected, where, content, fate):
    store, version = request.getfixturevalue(where), expected["branches"]["main"]
    commit_as_another_engine(store, content)
    warnings = store("upgrade").stderr
    assert b"changed the columns" in warnings and (
        fate in warnings if fate else b"delete files" not in warnings
    )
    if fate != b"dropped":
        assert "restore a version" in store.fails("ls")
        store("restore", str(version))
    store("gc")
    assert describe(floeberg.open(store.url)) == expected["versions"][str(version)]["files"]
    check_versions(store.url, expected, [version])
