"""`inspect` on files of floeberg's, git's and Iceberg's making."""

import json
import os
import re
import struct
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from format.reftable.test_reftable_git import Repository, recent_git  # noqa: F401 (a fixture)
from support.command import flip, floeberg, json_lines


def inspect(path, **options):
    return json_lines(floeberg("inspect", path, "--json", **options).stdout)


@pytest.fixture
def fixtures():
    if not os.environ.get("FLOEBERG_FIXTURES"):
        pytest.skip("FLOEBERG_FIXTURES does not name the test data of Iceberg's Java library")
    return Path(os.environ["FLOEBERG_FIXTURES"])


def test_listings_packs_vectors_and_index_of_a_store(store):
    store.add({f"f{n:02}": b"x" * n for n in range(29)} | {"f29": b"text " * 9000})
    entries, (pack, offset) = store.json("ls"), store.locate("f07")
    [listing] = store.objects_like("data/")
    store("rm", *(f"f{n:02}" for n in range(5, 30)))

    rows, items = inspect(f"{store.url}/{listing}"), inspect(f"{store.url}/{pack}")
    assert [{key: row[key] for key in entries[0]} for row in rows] == entries
    assert (rows[7]["kind"], rows[7]["row"], rows[7]["offset"]) == ("row", 7, None)
    shared = ("content_pack", "content_item", "size", "checksum")
    assert [[item[key] for key in shared] for item in items] == [[row[key] for key in shared] for row in rows]
    assert pack == f"packs/{rows[7]['content_pack'] % 2**64:016x}.parquet"
    assert [(item["kind"], item["compressed"], item["offset"]) for item in (items[7], items[29])] == [
        ("item", False, offset),
        ("item", True, None),
    ]
    for name, title in [(listing, b"Listing, "), (pack, b"Pack, ")]:
        shown = floeberg("inspect", f"{store.url}/{name}").stdout
        assert shown.startswith(title) and len(shown.splitlines()) == 1 + 30

    [puffin] = store.objects_like("data/", ".puffin")
    [vector] = inspect(f"{store.url}/{puffin}")
    assert (vector["kind"], vector["positions"]) == ("vector", list(range(5, 30)))
    assert vector["referenced_data_file"].endswith(f"{store.url}/{listing}")
    assert b"25 positions: 5, 6, " in floeberg("inspect", f"{store.url}/{puffin}").stdout

    for name in store.objects_like("_index/"):
        assert {item["kind"] for item in inspect(f"{store.url}/{name}")} == {"blob"}


@pytest.mark.parametrize(
    ("name", "vectors"),
    [
        ("single-blob-dv.puffin", [[1, 3, 5, 7, 9]]),
        ("multi-blob-dv.puffin", [[0, 100, 200], [50, 150]]),
        ("empty-puffin-uncompressed.bin", []),
        ("empty-position-index.bin", [[]]),
        ("small-alternating-values-position-index.bin", [[1, 3, 5, 7, 9]]),
        ("small-and-large-values-position-index.bin", [[100, 101, 2147483747, 2147483748]]),
        ("64mapempty.bin", [[]]),
        ("64map32bitvals.bin", [list(range(10))]),
        ("64mapspreadvals.bin", [[(i << 32) + j for i in range(10) for j in range(10)]]),
    ],
)
def test_vectors_of_iceberg(fixtures, name, vectors):
    assert [(item["kind"], item["positions"]) for item in inspect(fixtures / name)] == [
        ("vector", v) for v in vectors
    ]


def test_large_and_refused_vectors_of_iceberg(fixtures):
    [vector] = inspect(fixtures / "all-container-types-position-index.bin")
    positions = vector["positions"]
    assert (len(set(positions)), positions[0], positions[-1]) == (132_561, 5, 4295163902)
    assert inspect(fixtures / "64maphighvals.bin", status=1) == []


@pytest.mark.parametrize(("name", "codec"), [("uncompressed", None), ("compressed-zstd", "zstd")])
def test_blobs_of_iceberg(fixtures, name, codec):
    blobs = inspect(fixtures / f"sample-metric-data-{name}.bin")
    assert [(b["kind"], b["codec"], b["uncompressed_length"]) for b in blobs] == [
        ("blob", codec, 9),
        ("blob", codec, 83),
    ]


def test_a_blob_with_an_unknown_codec_is_still_described(tmp_path):
    blob = {
        "type": "new\x1b",
        "fields": [1, 2],
        "snapshot-id": 3,
        "sequence-number": 4,
        "offset": 4,
        "length": 2,
    }
    footer = json.dumps(
        {"blobs": [{**blob, "compression-codec": "future", "properties": {'k"': "v"}}]}
    ).encode()
    (tmp_path / "f").write_bytes(b"PFA1..PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1")
    [item] = inspect(tmp_path / "f")
    assert [item[key] for key in ("type", "codec", "fields", "properties")] == [
        "new\x1b",
        "future",
        [1, 2],
        {'k"': "v"},
    ]
    assert "uncompressed_length" not in item


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_reftables_of_git(tmp_path, hash_name):
    repository = Repository(tmp_path, hash_name)
    head = repository.commits[0]
    repository.git("update-ref", "-m", "why", b"refs/heads/caf\xe9", head)
    repository.git("update-ref", "refs/heads/doomed", head)
    repository.git("pack-refs")
    [table] = repository.tables()
    items = inspect(table)
    refs = {item["name"]: item for item in items if item["kind"] == "ref"}
    assert refs["HEAD"]["target"] == "refs/heads/main"
    assert refs["refs/heads/main"]["value"] == head
    assert (refs["refs/tags/v1"]["value"], refs["refs/tags/v1"]["peeled"]) == (
        repository.tag,
        repository.commits[3],
    )
    assert bytes.fromhex(refs["refs/heads/caf\ufffd"]["name_hex"]) == b"refs/heads/caf\xe9"
    [log] = [item for item in items if item["kind"] == "log" and "name_hex" in item]
    assert [log[key] for key in ("old", "new", "email", "time", "zone", "message")] == [
        repository.zero,
        head,
        "a@example.com",
        1700000000,
        -830,
        "why\n",
    ]
    assert len(floeberg("inspect", table).stdout.splitlines()) == 1 + len(items)

    repository.environment["GIT_TEST_REFTABLE_AUTOCOMPACTION"] = "false"
    repository.git("update-ref", "-d", "refs/heads/doomed")
    tombstones = inspect(repository.tables()[-1])
    assert [(item["kind"], item["deleted"]) for item in tombstones] == [("ref", True), ("log", True)]


def test_cut_and_damaged_files(local, tmp_path):
    local.add({"a": b"1", "b": b"2"})
    local("rm", "a")
    (tmp_path / "git").mkdir()
    samples = [local.read(name) for name in local.objects_like("data/")]
    samples.append(Repository(tmp_path / "git").tables()[0].read_bytes())
    for sample in samples:
        for damaged in [sample[:3], sample[: len(sample) // 2], sample[:-1], flip(sample, len(sample) - 10)]:
            (tmp_path / "damaged").write_bytes(damaged)
            message = floeberg("inspect", tmp_path / "damaged", status=1).stderr.decode()
            assert str(tmp_path / "damaged") in message and re.search(r"byte \d+", message)


def test_other_files(tmp_path):
    pq.write_table(pa.table({"number": [1]}), tmp_path / "table.parquet")
    os.mkfifo(tmp_path / "fifo")
    for name, cause in [("table.parquet", "pack"), ("fifo", "regular file"), ("absent", "No such file")]:
        assert cause in floeberg("inspect", name, status=1, cwd=tmp_path).stderr.decode()
