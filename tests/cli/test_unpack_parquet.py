"""Parquet on the command line: as a table of labels, and as rows of files for `add --unpack`."""

import gzip
import json
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.command import traffic, write_tree

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
JPEG, PNG = b"\xff\xd8\xff1", b"\x89PNG2"


def parquet(columns, features=None, **options):
    table = pa.table(columns)
    if features:
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def images(*pairs):
    return pa.array([pair and {"path": pair[0], "bytes": pair[1]} for pair in pairs], IMAGE)


def types(store):
    return {column["name"]: column["type"] for column in store.json("column")}


def test_a_table_from_a_file_or_a_pipe(local, tmp_path):
    local.add({"a": b"", "b": b""})
    table = parquet({"path": ["b", "a"], "score": [0.5, None]})
    local("annotate", "-", input=gzip.compress(table))
    assert (types(local), local.attributes()["b"]) == ({"score": "double"}, {"score": 0.5})
    write_tree(
        tmp_path, {"cut": table[:-9], "t.csv": b"path,score\na,1\nb,n/a\n", "p.csv": b"PARENT,path\nx,a\n"}
    )
    assert "trailer is missing at byte" in local.fails("annotate", tmp_path / "cut")
    for words in (["annotate"], ["add", write_tree(tmp_path / "in", {"b": b"new"}), "--attributes"]):
        message = local.fails(*words, tmp_path / "t.csv")
        assert f"line 3 of {tmp_path}/t.csv" in message and "double" in message
    local("annotate", tmp_path / "p.csv")


def test_rows_become_files_with_typed_labels(store, tmp_path):
    big = random.Random(1).randbytes(9 << 20)
    classes = {"_type": "ClassLabel", "names": ["cat", "dog"]}
    columns = {
        "image": images(("x/a.jpg", JPEG), (None, PNG), None, ("/big", big), ("empty", b"")),
        "label": [1, 0, 0, 0, -1],
        "also": [[0, 1], None, None, None, []],
    }
    shard = parquet(
        columns, {"label": classes, "also": {"_type": "List", "feature": classes}}, row_group_size=2
    )
    others = {"plain.parquet": parquet({"n": [1]}), "fake.parquet": b"text"}
    source = write_tree(tmp_path / "in", {"data/train.parquet": shard, **others})
    warnings = store("add", source, "--unpack").stderr.decode()
    assert "null in place of 1 file" in warnings and "'fake.parquet' is stored as it is" in warnings
    files = {"data/x/a.jpg": JPEG, "data/train/000001.png": PNG, "data/big": big, "data/empty": b""}
    assert store.files() == files | others
    assert types(store) == {
        "label": "long",
        "also": "long[]",
        "label_name": "string",
        "also_name": "string[]",
    }
    labels = store.attributes()
    assert labels["data/x/a.jpg"] == {
        "label": 1,
        "label_name": "dog",
        "also": [0, 1],
        "also_name": ["cat", "dog"],
    }
    assert labels["data/big"] == {"label": 0, "label_name": "cat"}
    assert labels["data/empty"] == {"label": -1, "also": [], "also_name": []}
    store("add", source, "--unpack", "--mirror")
    assert store.version() == 1


def test_shards_on_s3_take_fewer_requests_than_row_groups(local, s3):
    for n in range(2):
        rows = {
            "file_name": [f"{n}-{i}" for i in range(600)],
            "data": [random.Random(i).randbytes(500) for i in range(600)],
            "n": range(600),
        }
        s3.put(f"in/{n}.parquet", parquet(rows, row_group_size=10))
    assert traffic(local("add", f"{s3.url}/in/", "--unpack", "--include", "1-*", "--stats"))["requests"] <= 40
    assert local.attributes() == {f"1-{i}": {"n": i} for i in range(600)}


def test_a_new_shard_relabels_and_a_mirror_follows_moves(local, tmp_path):
    shard = tmp_path / "shard"
    shard.write_bytes(parquet({"image": images(("a", JPEG), ("b", PNG)), "n": [1, 2]}))
    with shard.open("rb") as file:
        local("add", "-", "--unpack", stdin=file)
    assert "through a pipe" in local.fails("add", "-", "--unpack", input=shard.read_bytes())
    local("annotate", "-", input=b"path,mine\na,yes\n")
    stat = shard.stat()
    shard.write_bytes(parquet({"image": images(("c", JPEG), ("b", PNG)), "n": [3, 4]}))
    os.utime(shard, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    local("add", shard, "--unpack", "--mirror")
    assert local.attributes() == {"b": {"n": 4}, "c": {"n": 3, "mine": "yes"}}
    shard.write_bytes(parquet({"image": images(("b", PNG), ("d", PNG)), "n": ["5", "x"]}))
    message = local.fails("add", shard, "--unpack")
    assert f"row 2 of '{shard}'" in message and "long" in message


def test_names_of_ones_own_and_several_columns(local, tmp_path):
    columns = {
        "image": images(("1.jpg", JPEG), ("1.jpg", JPEG)),
        "mask": images((None, PNG), None),
        "q": ["a", "b"],
    }
    source = write_tree(tmp_path / "in", {"s.parquet": parquet(columns)})
    assert "two rows of" in local.fails("add", source, "--unpack")
    local("add", source, "--unpack-into-folders", "--path-template", "{q}/{row:02}-{image}")
    assert local.files() == {"s/image/a/00-1.jpg": JPEG, "s/image/b/01-1.jpg": JPEG, "s/mask/a/00-1.jpg": PNG}


@pytest.mark.parametrize(
    ("shards", "message"),
    [
        ([parquet({"image": images(("../a", JPEG))})], "could leave the folder"),
        ([parquet({"image": images(("a\0b", JPEG))})], "row 1 of the file has a NUL"),
        ([parquet({"image": images(("a", None))})], "has only the path 'a'"),
        ([parquet({"images": pa.array([[]], pa.list_(IMAGE))})], "files inside the lists"),
        ([parquet({"image": images(("a", JPEG))})[:-1]], "trailer is missing"),
        ([parquet({"image": images(("a", JPEG)), "n": [n]}) for n in (1, 2)], "--unpack-into-folders"),
    ],
    ids=range(6),
)
def test_what_is_refused(local, tmp_path, shards, message):
    source = write_tree(tmp_path / "in", {f"{n}.parquet": shard for n, shard in enumerate(shards)})
    error = local.fails("add", source, "--unpack")
    assert message in error and "0.parquet" in error
