"""Other programs read what the command wrote."""

import io
import random
import sys
from datetime import datetime

import fastavro
import pyarrow.parquet as pq
from pyiceberg.expressions import And, EqualTo, GreaterThanOrEqual, LessThan
from support.command import FLOEBERG, write_tree
from support.engines import COLUMNS, pyiceberg_rows, with_content
from support.programs import BUILD, ROOT, run


def make_history(store):
    """Adds, overwrites and deletes again and again from the same packs. Returns the files of each version."""
    generate = random.Random(4)
    files, versions = {}, []

    def add(paths):
        new = {path: generate.randbytes(generate.choice([0, 10, 3000])) for path in paths}
        store.add(new)
        files.update(new)
        versions.append(dict(files))

    def remove(paths):
        store("rm", *paths)
        for path in paths:
            del files[path]
        versions.append(dict(files))

    add(f"{folder}/{n}" for folder in "abc" for n in range(20))
    remove(["b/3"])
    add(["b/3", "b/4", "d/new"])
    remove(generate.sample(sorted(files), 10))
    add(generate.sample(sorted(files), 10))
    remove([path for path in files if path.startswith("b/")])
    remove(list(files))
    add(["b/3"])
    return versions


def rows(table, **scan):
    found = sorted(pyiceberg_rows(table.scan(**scan), table), key=lambda row: row["path"])
    return [{name: row[name] for name in COLUMNS} for row in found]


def test_pyiceberg_agrees_with_ls_at_every_version(store):
    versions = make_history(store)
    table = store.table()
    log = store.json("log")
    assert (len(log), table.current_snapshot().snapshot_id) == (len(versions), log[0]["snapshot_id"])
    for commit in log:
        files = versions[commit["version"] - 1]
        listed = store.json("ls", "-r", "--at", str(commit["version"]))
        assert [entry["path"] for entry in listed] == sorted(files)
        expected = [
            {
                **entry,
                "modified": datetime.fromisoformat(entry["modified"]),
                "attributes": None,
                "content": files[entry["path"]],
            }
            for entry in listed
        ]
        at = {"snapshot_id": commit["snapshot_id"]}
        assert rows(table, **at) == expected
        in_folder = And(GreaterThanOrEqual("path", "b/"), LessThan("path", "b0"))
        assert rows(table, row_filter=in_folder, **at) == [row for row in expected if row["path"][0] == "b"]
        for path in ["a/0", "b/3", "d/new"]:
            found = rows(table, row_filter=EqualTo("path", path), **at)
            assert found == [row for row in expected if row["path"] == path]


def test_pyarrow_reads_packs_and_fastavro_manifests(store):
    files = {f"f{n}": b"%d" % n * n for n in range(50)}
    store.add(files)
    store("rm", "f7", "f9")
    [listing] = store.objects_like("data/", ".parquet")
    names, pieces = (
        pq.read_table(io.BytesIO(store.read(name))) for name in [listing, *store.objects_like("packs/")]
    )
    assert {row["path"]: row["content"] for row in with_content(names.to_pylist(), pieces)} == files

    def records(url):
        return list(fastavro.reader(io.BytesIO(store.read(url.split(store.url + "/")[1]))))

    manifests = records(store.table().current_snapshot().manifest_list)
    entries = [entry["data_file"] for manifest in manifests for entry in records(manifest["manifest_path"])]
    data, vector = sorted(entries, key=lambda entry: entry["content"])
    assert (data["file_path"].endswith(listing), data["record_count"]) == (True, 50)
    assert (vector["referenced_data_file"], vector["record_count"]) == (data["file_path"], 2)


def test_paths_with_a_character_across_byte_16_are_found(store):
    paths = ["a" * 15 + "€ first", "m", "z" * 14 + "€€€ last"]
    store.add(dict.fromkeys(paths, b"x"))
    table = store.table()
    for path in paths:
        assert [row["path"] for row in rows(table, row_filter=EqualTo("path", path))] == [path]


def test_c_example(store):
    assert run(BUILD / "examples" / "store", store.url).stdout.decode().splitlines() == [
        "version 1:",
        "  cats/tom.txt, 4 bytes",
        "  dogs/rex.txt, 9 bytes",
        "version 2:",
        "  cats/tom.txt, 4 bytes",
        "dogs/rex.txt in version 1: woof woof",
    ]
    assert store.json("ls", "-r")[0]["attributes"] == {"label": "cat"}
    store.add({"cats/tom.txt": b"purr, purr"})
    assert store.json("stat", "cats/tom.txt")[0]["attributes"] == {"label": "cat"}


def test_demo(tmp_path):
    source = write_tree(tmp_path / "in", {"stdio.h": b"int puts();\n", "linux/a": b"1", "linux/b": b"2"})
    shown = run(sys.executable, ROOT / "examples" / "demo.py", FLOEBERG, source).stdout.decode()
    assert "$ floeberg cat store stdio.h\nint puts();\n" in shown
    assert "1 rows of 12 bytes: exactly the live files" in shown
