"""PyIceberg and fastavro read our tables, and we read and build on what they write."""

import copy
import json
import random

import pytest
import xxhash
from pyiceberg.expressions import EqualTo
from pyiceberg.table import StaticTable
from support.manifests import head, head_path, local_path, manifests, read_avro, rewrite
from support.programs import BUILD, run

DELETE_FILE_PATH = 2147483546


def drive(folder, *steps):
    return json.loads(run(BUILD / "tests/drive_table", folder, *steps).stdout)


def refusal(folder, *steps):
    return run(BUILD / "tests/drive_table", folder, *steps, status=1).stderr.decode()


def entries(folder):
    return [entry for manifest in manifests(folder) for entry in read_avro(manifest["manifest_path"])[1]]


def paths(folder, **options):
    rows = StaticTable.from_metadata(str(folder)).scan(**options).to_arrow().to_pylist()
    assert all("{content_pack}/{content_item}".format(**row) == row["path"] for row in rows)
    return sorted(row["path"] for row in rows)


@pytest.fixture
def table(tmp_path):
    """Listing 1 lacks row 0, listing 2 is whole, and listing 3 is gone."""
    folder = tmp_path / "p+q r% é"
    drive(folder, "add:1:3", "add:2:2", "add:3:1")
    drive(folder, "delete:1:0", "remove:3")
    return folder


def test_pyiceberg_reads_an_empty_table(tmp_path):
    assert drive(tmp_path) == []
    assert paths(tmp_path) == []
    assert StaticTable.from_metadata(str(tmp_path)).schema().identifier_field_names() == {"path"}


def test_pyiceberg_agrees_at_every_version(tmp_path):
    seed = 5
    print("seed", seed)
    rng = random.Random(seed)
    rows, deleted, versions = {}, {}, []
    for listing in range(1, 21):
        rows[listing], deleted[listing] = rng.randint(2, 6), set()
        steps = [f"add:{listing}:{rows[listing]}"]
        for victim in rng.sample(sorted(rows), min(len(rows), 2 if listing > 9 else 0)):
            deleted[victim].add(rng.randrange(rows[victim]))
            if victim != listing and rng.random() < 0.3:
                steps.append(f"remove:{victim}")
                del rows[victim]
            else:
                steps.append(f"delete:{victim}:{','.join(map(str, deleted[victim]))}")
        drive(tmp_path, *steps)
        versions.append(sorted(f"{p}/{r}" for p in rows for r in range(rows[p]) if r not in deleted[p]))

    loaded = StaticTable.from_metadata(str(tmp_path))
    assert [entry.snapshot_id for entry in loaded.history()] == [s.snapshot_id for s in loaded.snapshots()]
    for snapshot, expected in zip(loaded.snapshots(), versions, strict=True):
        assert paths(tmp_path, snapshot_id=snapshot.snapshot_id) == expected
    for path in rng.sample(versions[-1], 3):
        assert len(list(loaded.scan(row_filter=EqualTo("path", path)).plan_files())) == 1
        assert paths(tmp_path, row_filter=EqualTo("path", path)) == [path]


def test_fastavro_finds_what_other_engines_need(table):
    metadata = head(table)
    first, second = metadata["snapshots"]
    assert (first["first-row-id"], first["added-rows"], first["schema-id"]) == (0, 6, 0)
    assert (second["first-row-id"], second["added-rows"], metadata["next-row-id"]) == (6, 0, 6)
    text = head_path(table).read_bytes()
    assert metadata["floeberg-checksum"] == "XXH3:" + xxhash.xxh3_64_hexdigest(text.partition(b",")[2])

    data, deletes = manifests(table)
    assert (data["existing_files_count"], data["deleted_files_count"], data["existing_rows_count"]) == (
        2,
        1,
        5,
    )
    assert (data["min_sequence_number"], data["sequence_number"], deletes["first_row_id"]) == (1, 2, None)
    for manifest, content in ((data, "data"), (deletes, "deletes")):
        header = read_avro(manifest["manifest_path"])[2]
        assert (header["content"], header["format-version"], header["partition-spec"]) == (content, "3", "[]")
        assert json.loads(header["schema"]) == metadata["schemas"][0]
        assert manifest["manifest_length"] == local_path(manifest["manifest_path"]).stat().st_size

    one, two, gone, vector = entries(table)
    assert [e["data_file"]["first_row_id"] for e in (one, two, gone, vector)] == [0, 3, 5, None]
    assert (one["status"], one["snapshot_id"], one["sequence_number"]) == (0, first["snapshot-id"], 1)
    assert (gone["status"], gone["snapshot_id"]) == (2, second["snapshot-id"])
    assert gone["data_file"]["lower_bounds"] is None and gone["data_file"]["upper_bounds"] is None
    assert {"key": 1, "value": b"1/2"} in one["data_file"]["upper_bounds"]
    assert {"key": 6, "value": 3} in one["data_file"]["null_value_counts"]
    assert one["data_file"]["split_offsets"] == [4]

    listing, vector = one["data_file"]["file_path"], vector["data_file"]
    assert (vector["referenced_data_file"], vector["record_count"], vector["content_offset"]) == (
        listing,
        1,
        4,
    )
    assert (
        vector["lower_bounds"]
        == vector["upper_bounds"]
        == [{"key": DELETE_FILE_PATH, "value": listing.encode()}]
    )


def test_a_large_manifest_is_compressed(tmp_path):
    drive(tmp_path, *(f"add:{listing}:1" for listing in range(50)))
    assert read_avro(manifests(tmp_path)[0]["manifest_path"])[2]["avro.codec"] == "deflate"
    assert len(entries(tmp_path)) == len(paths(tmp_path)) == 50


def records_in(schema):
    if isinstance(schema, list):
        for branch in schema:
            yield from records_in(branch)
    elif isinstance(schema, dict) and schema["type"] == "array":
        yield from records_in(schema["items"])
    elif isinstance(schema, dict):
        yield schema
        for field in schema["fields"]:
            yield from records_in(field["type"])


def scramble(schema):
    """Reverses every record's fields, and adds some that floeberg does not know."""
    for record in list(records_in(schema)):
        if record["fields"]:
            record["fields"].reverse()
            extra = {"type": "map", "values": ["double", "string"]}
            record["fields"].insert(
                1, {"name": "extra", "type": extra, "default": {"a": 1.5}, "field-id": 9999}
            )


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_we_build_on_manifests_of_another_shape(table, codec):
    before, kept = drive(table), entries(table)[0]
    rewrite(table, edit_schema=scramble, codec=codec)
    assert drive(table) == before
    assert [file["deleted"] for file in drive(table, "remove:2", "delete:1:0,2")] == [2]
    assert entries(table)[0] == kept
    assert paths(table) == ["1/1"]


def test_we_build_on_pyicebergs_metadata(table):
    metadata = StaticTable.from_metadata(str(table)).metadata
    (table / "metadata/v4.metadata.json").write_text(json.dumps(metadata.model_dump(mode="json")))
    assert [file["first_row_id"] for file in drive(table, "add:4:1")] == [0, 3, 6]
    assert head_path(table).name == "v5.metadata.json"
    assert paths(table) == ["1/1", "1/2", "2/0", "2/1", "4/0"]


def test_a_vector_for_no_live_file_is_ignored(table):
    def retarget(manifest, records):
        if manifest["content"]:
            records[0]["data_file"]["referenced_data_file"] = str(table / "data/gone.parquet")

    rewrite(table, retarget)
    assert [file["deleted"] for file in drive(table)] == [0, 0]


@pytest.mark.parametrize(
    ("content", "changes", "message"),
    [
        (1, {"content": 2}, "an equality delete file"),
        (1, {"file_format": "PARQUET"}, "a position delete file"),
        (1, {"content_offset": None}, "impossible 'content_offset' at byte"),
        (1, {"content_size_in_bytes": 1 << 40}, "impossible 'content_size_in_bytes'"),
        (1, {"record_count": 4}, "more deletions than rows"),
        (1, {"content": 0}, "impossible 'content'"),
        (1, {"twice": True}, "a second deletion vector"),
        (0, {"twice": True}, "a second entry"),
        (0, {"file_format": "orc"}, "a data file that is not Parquet"),
        (0, {"key_metadata": b"key"}, "an encrypted file"),
        (0, {"file_path": "/elsewhere/data/a.parquet"}, "not inside it"),
        (0, {"file_path": "a\0b"}, "impossible 'file_path'"),
        (0, {"record_count": -1}, "impossible 'record_count'"),
        (0, {"status": 3}, "impossible 'status'"),
        (0, {"status": 2}, "not as many as the manifest list says"),
        (0, {"sequence_number": None}, "cannot inherit"),
    ],
)
def test_strange_entries_are_refused(table, content, changes, message):
    def edit(manifest, records):
        if manifest["content"] != content:
            return
        for key, value in changes.items():
            (records[0] if key in records[0] else records[0]["data_file"])[key] = value
        if "twice" in changes:
            records.append(copy.deepcopy(records[0]))
            manifest["added_files_count" if content else "existing_files_count"] += 1

    rewrite(table, edit)
    assert message in refusal(table)
    assert message in refusal(table, "remove:1")
    assert head_path(table).name == "v3.metadata.json"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edit_list": list.pop}, "'total-delete-files' is 1, but"),
        ({"edit_list": lambda listed: listed[0].update(partitions=[{"contains_null": True}])}, "partitioned"),
        ({"edit_list": lambda listed: listed[0].update(content=2)}, "impossible 'content'"),
        ({"codec": "bzip2"}, "compressed with 'bzip2'"),
    ],
)
def test_strange_lists_are_refused(table, options, message):
    rewrite(table, **options)
    assert message in refusal(table, "add:4:1")
    assert head_path(table).name == "v3.metadata.json"
