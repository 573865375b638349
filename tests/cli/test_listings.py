"""Listings as other readers see them, their size, and what `info`, `verify` and `warm` make of them."""

import io
import json
import random
import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
from support.command import edit_metadata, floeberg, json_lines
from support.programs import lacking

COLUMNS = ["path", "size", "modified", "checksum", "mode", "attributes", "content_pack", "content_item"]


def archive_of_records(count):
    chance, stream = random.Random(1), io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for n in range(count):
            content = json.dumps({"id": n, "score": chance.random(), "text": "word " * 20}).encode()
            member = tarfile.TarInfo(f"records/{n // 500:03}/record-{n:06}.json")
            member.size, member.mtime = len(content), 1_700_000_000 + chance.randrange(100_000)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def test_other_readers_agree_and_a_file_costs_under_100_bytes(local, tmp_path):
    try:
        import duckdb
    except ImportError:
        lacking("duckdb")
    count = 9000  # more than one row group
    (tmp_path / "records.tar").write_bytes(archive_of_records(count))
    local("add", tmp_path / "records.tar", "--unpack")
    [imported], [pack] = local.objects_like("data/"), local.objects_like("packs/")
    groups = pq.read_metadata(f"{local.url}/{pack}")
    chunks = [groups.row_group(n).column(c) for n in range(groups.num_row_groups) for c in range(4)]
    content = sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema == "content")
    assert sum(len(local.read(name)) for name in local.objects()) - content < 80 * count

    some = random.Random(2).sample(local.paths(), 700)
    (tmp_path / "labels.csv").write_text("path,n\n" + "".join(f"{path},{n}\n" for n, path in enumerate(some)))
    local("annotate", tmp_path / "labels.csv")
    [relabelled] = set(local.objects_like("data/", ".parquet")) - {imported}

    for name, lineage in [(imported, []), (relabelled, ["_row_id", "_last_updated_sequence_number"])]:
        path = f"{local.url}/{name}"
        table = pq.read_table(path)
        assert table.column_names == COLUMNS + lineage
        keys = ["path", "size", "checksum", "content_pack", "content_item"]
        rows = json_lines(floeberg("inspect", path, "--json").stdout)
        wanted = [tuple(row[key] for key in keys) for row in rows]
        assert [tuple(row.values()) for row in table.select(keys).to_pylist()] == wanted
        assert [json.loads(text or "{}") for text in table["attributes"].to_pylist()] == [
            row["attributes"] for row in rows
        ]
        assert (
            duckdb.connect(config={"autoinstall_known_extensions": False})
            .execute(f"select {', '.join(keys)} from read_parquet(?)", [path])
            .fetchall()
            == wanted
        )
    assert table["_row_id"].to_pylist() == table["content_item"].to_pylist()
    assert pq.read_metadata(f"{local.url}/{imported}").num_row_groups == 2


def test_info_counts_the_packs_that_live_rows_use(local):
    for name in "abc":
        local.add({name: name.encode()})
    packs = {name: local.locate(name)[0] for name in "abc"}
    local("mv", "a", "d/a")
    local("mv", "b", "d/b")
    before = set(local.objects())
    local("mv", "d", "e")  # one listing for two packs
    local("rm", "c")
    [listing] = set(local.objects_like("data/", ".parquet")) - before

    [info] = local.json("info")
    assert info["packs"] == 2
    assert info["stored_bytes"] == sum(len(local.read(name)) for name in (listing, packs["a"], packs["b"]))
    metadata = json.loads(Path(info["metadata_location"]).read_bytes())
    assert info["content_snapshot_id"] == metadata["refs"]["floeberg_content"]["snapshot-id"]
    assert local.json("info", "--at", "1")[0]["content_snapshot_id"] == info["content_snapshot_id"]
    local("rm", "e/a")
    assert local.json("info")[0]["packs"] == 1


def test_verify_checks_the_content_snapshot(local, no_tier):
    local.add({"a": b"1"})
    [first] = local.objects_like("metadata/content-")
    local.add({"b": b"2"})
    [second] = set(local.objects_like("metadata/content-")) - {first}

    def go_back(metadata):
        for snapshot in metadata["snapshots"]:
            snapshot["manifest-list"] = snapshot["manifest-list"].replace(second, first)

    edit_metadata(local, go_back)
    assert f"{local.locate('b')[0]} has live files, but is not in the content snapshot" in local.fails(
        "verify"
    )
    local.remove(first)
    assert "the content snapshot is damaged" in local.fails("verify")
    assert local("cat", "b").stdout == b"2"


def test_after_warm_a_scan_with_labels_fetches_only_content(local, tier):
    local.add({"a": b"1", "b": b"2"})
    local.add({"c": b"3"})
    (local.scratch / "labels.csv").write_text("path,k\na,v\n")
    local("annotate", local.scratch / "labels.csv")
    shutil.rmtree(tier)
    local("warm")
    for name in (
        local.objects_like("data/") + local.objects_like("_index/") + local.objects_like("metadata/", ".avro")
    ):
        local.remove(name)
    assert local.attributes() == {"a": {"k": "v"}}
    assert local.json("info")[0]["packs"] == 2
    assert local.files("--where", "k=v") == {"a": b"1"}
