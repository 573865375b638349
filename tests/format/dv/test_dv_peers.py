"""pyroaring and PyIceberg agree with floeberg's bitmaps and vectors, and the example runs."""

import random
import struct
import zlib
from array import array

import pytest
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.puffin import PuffinFile
from pyroaring import BitMap64
from support.programs import BUILD, run


def random_bitmap(seed):
    """Stretches of every density, many of them across the edge of a container or a 32-bit part."""
    rng, bitmap = random.Random(seed), BitMap64()
    for _ in range(seed % 12):
        edge = rng.choice([rng.randrange(9) << 16, rng.randrange(4) << 32, rng.randrange(2**62)])
        start = max(0, edge - rng.choice([0, 1, 3000]))
        span = range(start, start + rng.choice([1, 3, 4096, 4097, 65536, 150_000]))
        count = min(len(span), rng.choice([2, 500, 4096, 4097, 30_000]))
        bitmap.update(span if rng.random() < 0.4 else rng.sample(span, count))
    return bitmap


def drive(tmp_path, command, data):
    path = tmp_path / "input"
    path.write_bytes(data)
    return run(BUILD / "tests/drive_dv", command, path).stdout


@pytest.mark.parametrize("seed", range(36))
def test_pyroaring_agrees_both_ways(tmp_path, seed):
    bitmap = random_bitmap(seed)
    positions = array("q", bitmap).tobytes()
    assert BitMap64.deserialize(drive(tmp_path, "serialize", positions)) == bitmap
    assert drive(tmp_path, "parse", bitmap.serialize()) == positions
    bitmap.run_optimize()
    assert drive(tmp_path, "parse", bitmap.serialize()) == positions


def test_pyiceberg_reads_a_flushed_file(tmp_path):
    positions = [p for p in random_bitmap(11) if p < 2**35] + [7, 7, 2**33]
    data = drive(tmp_path, "flush", array("q", positions).tobytes())
    wanted = {f"data-{n}": sorted({p for p in positions if p % 3 == n}) for n in range(3)}
    puffin = PuffinFile(data)
    vectors = deletion_vectors_from_puffin_file(puffin)
    assert {v.referenced_data_file: v.to_vector().to_pylist() for v in vectors} == wanted
    for blob in puffin.footer.blobs:
        stored = data[blob.offset :][: blob.length]
        covered = stored[4:-4]
        assert stored == struct.pack(">I", len(covered)) + covered + struct.pack(">I", zlib.crc32(covered))
        assert covered[:4] == bytes.fromhex("d1d33964")
        assert (blob.snapshot_id, blob.sequence_number, blob.compression_codec) == (-1, -1, None)
        assert blob.properties["cardinality"] == str(len(wanted[blob.properties["referenced-data-file"]]))


def test_the_example_runs(tmp_path):
    output = run(BUILD / "examples/deletion_vectors", tmp_path / "deletes.puffin").stdout
    assert output.decode().splitlines() == [
        "data/a.parquet: deleted 1 3 4 7, kept 6 of 10 rows: x.x..xx.xx",
        "data/b.parquet: deleted 0 9, kept 8 of 10 rows: .xxxxxxxx.",
    ]
