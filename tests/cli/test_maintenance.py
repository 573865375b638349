"""Maintenance as users run it: beside other processes, killed, and read by another engine."""

import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from support.command import FLOEBERG, MIB, LocalStore, edit_metadata, peak_memory, table_files, write_tree
from support.programs import BUILD, run


def stored_bytes(store):
    return sum(len(store.read(name)) for name in store.objects())


def test_pyiceberg_agrees_after_each_step(store):
    files = {f"d{n % 3}/{n}": b"%d" % n * 50 for n in range(60)}
    for part in range(3):
        store.add({path: content for path, content in files.items() if path.startswith(f"d{part}")})
    store("rm", "d0/0", "d1/1")
    del files["d0/0"], files["d1/1"]
    objects = store.objects()
    assert b"would rewrite 3 packs with 58 files" in store("compact", "--dry-run").stdout
    assert b"would expire 3 versions" in store("gc", "--older-than", "0s", "-n").stdout
    assert store.objects() == objects

    [compacted] = store.json("compact", "-m", "tidy")
    assert (compacted["version"], compacted["packs_replaced"], compacted["files_moved"]) == (5, 3, 58)
    [commit] = store.json("log")[:1]
    assert [commit[key] for key in ("operation", "message", "added", "removed")] == ["replace", "tidy", 0, 0]
    assert table_files(store) == store.files() == files
    assert store.json("compact")[0]["committed"] is False

    assert store.json("gc")[0]["versions_expired"] == 0
    before, manifests = stored_bytes(store), store.objects_like("metadata/", ".avro")
    [collected] = store.json("gc", "--older-than", "0s")
    assert collected["versions_expired"] == 4
    content_snapshot = set(store.objects_like("metadata/", ".avro")) - set(manifests)
    written = sum(len(store.read(name)) for name in content_snapshot)
    assert collected["bytes_freed"] == pytest.approx(before + written - stored_bytes(store), rel=0.15)
    assert table_files(store) == store.files() == files
    assert [
        len(store.table().snapshots()),
        len(store.objects_like("data/")),
        len(store.objects_like("packs/")),
    ] == [2, 1, 1]
    assert "version 4 has expired" in store.fails("ls", "--at", "4")
    store("verify")


def test_compacted_rows_keep_their_lineage(local):
    local.add({"a": b"1", "b": b"2", "c": b"3"})
    local.add({"b": b"4", "d": b"5"})
    local("compact")
    local.add({"e": b"6"})
    local("compact")
    local("gc", "--older-than", "0s")
    [name] = local.objects_like("data/")
    rows = pq.read_table(f"{local.url}/{name}").to_pydict()
    assert list(zip(rows["path"], rows["_last_updated_sequence_number"], strict=True)) == [
        *[("a", 1), ("c", 1), ("b", 2), ("d", 2), ("e", 4)]
    ]
    # The packs of the first commit took the row ids 3 to 5.
    assert rows["_row_id"][:4] == [0, 2, 6, 7]


def test_compact_compresses_what_it_moves_unless_told_not_to(local):
    local.add({"a": b"text " * 1000})
    local.add({"b": b"1"})
    local("compact", "--compress", "none")
    assert local.json("stat", "a")[0]["offset"] is not None
    local("mv", "b", "c")
    assert b"rewrote 2 listings;" in local("compact").stdout
    local.add({"d": b"2"})
    local("compact")
    assert local.json("stat", "a")[0]["offset"] is None


def test_compact_moves_no_damage(local):
    local.add({"a": b"precious"})
    local.add({"b": b"2"})
    pack, _ = local.locate("a")
    local.write(pack, local.read(pack).replace(b"precious", b"precioux"))
    objects = local.objects()
    assert "'a'" in local.fails("compact")
    assert local.objects() == objects


def test_a_copy_is_left_alone(local, tmp_path):
    local.add({"a": b"1"})
    local.add({"a": b"2"})
    copy = LocalStore(str(shutil.copytree(local.url, tmp_path / "copy")), tmp_path)
    for words in (["gc", "--older-than", "0s"], ["compact"]):
        assert "moved or copied" in copy.fails(*words)
    assert copy.objects() == local.objects()


@pytest.mark.parametrize("flaw", ["lost pack", "cut pack", "lost vector"])
def test_gc_keeps_the_last_copy_of_what_the_head_has_lost(local, flaw):
    local.add({"a": b"1", "b": b"2"})
    local.add({"c": b"3"})
    local("compact")
    local("rm", "b")
    [name] = local.objects_like("data/", ".puffin") if flaw == "lost vector" else local.locate("a")[:1]
    if flaw == "cut pack":
        local.write(name, local.read(name)[:-1])
    else:
        local.remove(name)
    objects = local.objects()
    assert name in local.fails("gc", "--older-than", "0s")
    assert local.objects() == objects

    local("restore", "2")
    local("gc", "--older-than", "0s")
    assert local.files() == {"a": b"1", "b": b"2", "c": b"3"}
    local("verify")


@pytest.mark.parametrize("words", [["gc", "--uncommitted-older-than", "0s"], ["purge", "0", "--yes"]])
def test_a_gap_in_the_metadata_files_costs_no_later_version(local, no_tier, words):
    files = {str(n): b"%d" % n for n in range(7)}
    for path, content in files.items():
        local.add({path: content})
    gap = [f"metadata/v{n}.metadata.json" for n in range(3, 8)]
    for name in gap:
        local.remove(name)
    local.write("metadata/version-hint.text", b"2")
    objects = local.objects()
    assert "is missing though v8 exists" in local.fails(*words)
    assert set(local.objects()) >= set(objects)

    for name in gap:
        local.write(name, local.read("metadata/v1.metadata.json"))
    local("gc", "--older-than", "0s")
    assert local.files() == files


def test_a_version_ages_from_when_another_engine_rolled_it_back(local):
    local.add({"a": b"1"})
    local.add({"b": b"2"})

    def roll_back_after_a_month(metadata):
        first = metadata["snapshot-log"][0]["snapshot-id"]
        for entry in metadata["snapshots"] + metadata["snapshot-log"]:
            entry["timestamp-ms"] -= 30 * 86400 * 1000
        metadata["current-snapshot-id"] = metadata["refs"]["main"]["snapshot-id"] = first
        metadata["snapshot-log"].append({"snapshot-id": first, "timestamp-ms": metadata["last-updated-ms"]})

    edit_metadata(local, roll_back_after_a_month)
    assert local.json("gc")[0]["versions_expired"] == 0
    assert local.files("--at", "2") == {"a": b"1", "b": b"2"}
    assert local.json("gc", "--older-than", "0s")[0]["versions_expired"] == 1


def test_a_wrong_age_is_a_wrong_call(local):
    assert "--older-than: '7' is not an age" in local.fails("gc", "--older-than", "7", status=2)


@pytest.mark.parametrize("count", [400, pytest.param(10_000, marks=pytest.mark.large)])
def test_space_comes_back(local, tmp_path, count):
    generate = random.Random(1)
    source = tmp_path / "source"
    for n in range(count):
        write_tree(source, {f"{n:05}": generate.randbytes(100_000)})
    local("add", source)
    local("rm", "--from", "-", input="\n".join(f"{n:05}" for n in range(count) if n % 10).encode())
    assert peak_memory("compact", local.url) < 512 * MIB
    local("gc", "--older-than", "0s")
    assert stored_bytes(local) <= 1.1 * local.json("info")[0]["bytes"] == 1.1 * (count // 10 * 100_000)
    local("verify")


def test_eight_processes_commit_beside_compact_and_gc(store, tmp_path):
    store.add({"first": b"0"})
    has_worked = {key: threading.Event() for key in ("packs_replaced", "objects_removed")}

    def write(writer):
        files = {}
        for turn in range(4):
            if turn == 3:
                assert all(event.wait(300) for event in has_worked.values())
            new = {f"{writer}/{name}": b"%d" % turn * 100 for name in ("same", turn, f"{turn}.tmp")}
            store("add", write_tree(tmp_path / f"{writer}-{turn}", new), "--checksum")
            store("rm", f"{writer}/{turn}.tmp")
            files |= {path: content for path, content in new.items() if not path.endswith(".tmp")}
        return files

    def maintain(key, *words):
        while not all(writer.done() for writer in writers):
            if store.json(*words)[0][key]:
                has_worked[key].set()

    with ThreadPoolExecutor(10) as pool:
        writers = [pool.submit(write, n) for n in range(8)]
        compactor = pool.submit(maintain, "packs_replaced", "compact")
        collector = pool.submit(maintain, "objects_removed", "gc", "--older-than", "0s")
        expected = {"first": b"0"}
        for writer in writers:
            expected |= writer.result()
        compactor.result()
        collector.result()
    assert store.files() == table_files(store) == expected
    store("verify")


def test_two_hundred_kills_leave_a_sound_store(local, tmp_path):
    generate = random.Random(2)
    files = {f"f{n}": generate.randbytes(20_000) for n in range(40)}
    local.add(files)
    names, steps, kills = sorted(files), {}, {}

    def run_and_kill(command, *words):
        """Kills it before one of its changes to the disk. They are spread over the most that it has made."""
        fatal = generate.randint(1, steps[command] + 1) if command in steps else 0
        result = run(BUILD / "tests/drive_kill", str(fatal), FLOEBERG, command, local.url, *words)
        count, status = map(int, result.stdout.split())
        assert status in (0, -9), result.stderr
        steps[command] = max(count, steps.get(command, 0))
        if status:
            kills[command] = kills.get(command, 0) + 1
            assert all(b"version-hint.text" in line for line in local("verify").stderr.splitlines())
        return not status

    while sum(kills.values()) < 200:
        new = {path: generate.randbytes(20_000) for path in generate.sample(names, 10)}
        source = write_tree(local.new_folder(), new)
        done = run_and_kill("add", source, "--checksum")
        now = local.files()
        assert now == files | new or (now == files and not done)
        if now == files:
            local("add", source, "--checksum")
        files |= new
        run_and_kill("compact")
        victim = generate.choice(sorted(new))
        if not run_and_kill("purge", victim, "--yes"):
            assert local.files() in (files, {path: files[path] for path in files if path != victim})
            # A kill between the last step and the exit cuts nothing short, and leaves nothing to match.
            finished = victim not in local.files() and not local.objects_like("metadata/unfinished-purge-")
            local("purge", victim, "--yes", status=int(finished))
        content = files.pop(victim)
        assert not any(content in local.read(name) for name in local.objects())
        local("verify", "--absent", "-", input=victim.encode())
        run_and_kill("gc", "--older-than", "0s", "--uncommitted-older-than", generate.choice(["0s", "1d"]))
    assert len(kills) == 4 and min(kills.values()) >= 10
    assert local.files() == table_files(local) == files
