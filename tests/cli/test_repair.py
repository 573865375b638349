"""repair, and what get makes of a damaged store."""

import io
import json
import os
import random
import stat
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from support.command import (
    FLOEBERG,
    MIB,
    edit_metadata,
    flip,
    floeberg,
    json_lines,
    read_tree,
    table_files,
    traffic,
    write_tree,
)

pytestmark = pytest.mark.usefixtures("no_tier")

HINT = "metadata/version-hint.text"


def head_of(store):
    return f"metadata/v{int(store.read(HINT))}.metadata.json"


def remove_all(store, prefix, suffix=""):
    for name in store.objects_like(prefix, suffix):
        store.remove(name)


def contents(store):
    return {name: store.read(name) for name in store.objects()}


def repair(store, *words):
    """Returns the summary with the findings by kind, and checks all that holds after any repair."""
    before = contents(store)
    *planned, _ = store.json("repair", "--dry-run", *words)
    assert contents(store) == before
    *findings, summary = store.json("repair", *words)
    assert planned == findings
    after = contents(store)
    assert all(after[name] == before[name] for name in before if name != HINT)
    store("verify")
    assert store.json("repair")[0]["repaired"] is False and contents(store) == after
    if summary["versions_mended"] or any(finding["kind"] == "history" for finding in findings):
        assert table_files(store) == store.files()
    for finding in findings:
        summary.setdefault(finding["kind"], {})[finding["name"] or finding["message"]] = finding["message"]
    return summary


def five_packs(store):
    files = {f"{pack}/{n}": f"file {n} of pack {pack}".encode() for pack in "abcde" for n in range(3)}
    for pack in "abcde":
        store.add({path: content for path, content in files.items() if path[0] == pack}, "-m", f"pack {pack}")
    return files


def without(files, prefix):
    return {path: content for path, content in files.items() if not path.startswith(prefix)}


def label(store, path):
    store(
        "annotate", write_tree(store.new_folder(), {"t.csv": f"path,label\n{path},cat\n".encode()}) / "t.csv"
    )


def listing_of(store, path):
    """Among those that refer to just one pack."""
    pack = int(store.locate(path)[0][len("packs/") : -len(".parquet")], 16)
    [name] = [
        name
        for name in store.objects_like("data/", ".parquet")
        if pack.to_bytes(8, "little") in store.read(name)
    ]
    return name


def messages(store):
    return [entry["message"] for entry in store.json("log")]


def test_a_healthy_store_is_left_alone(local):
    five_packs(local)
    before = contents(local)
    result = local("repair", "--stats", "-m", "unused")
    assert result.stdout == b"Nothing to repair: the store stays at version 5\n"
    assert traffic(result)["bytes_written"] == 0 < traffic(result)["requests"]
    assert contents(local) == before


def test_what_is_no_store_is_refused(local, tmp_path):
    write_tree(tmp_path / "store", {"metadata/v1.metadata.json": b"{", "data/notes.parquet": b"PAR1"})
    assert "there is no floeberg store" in local.fails("repair")
    assert len(local.objects()) == 2


def test_a_wrong_branch_changes_nothing(local):
    five_packs(local)
    local.remove(head_of(local))
    before = contents(local)
    assert "there is no branch 'other'" in local.fails("repair", "--branch", "other")
    assert contents(local) == before


# ---- Metadata files ----


def test_a_flipped_bit_in_the_head_after_gc(local):
    files = five_packs(local)
    local("tag", "kept", "2")
    local("gc", "--older-than", "0s")
    text = local.read(head := head_of(local))
    local.write(head, flip(text, text.index(b'"kept"') + 1))
    assert "checksum" in local.fails("ls")
    summary = repair(local)
    assert summary["damaged"].keys() == {head} and "history" not in summary
    assert local.files() == files and messages(local) == ["pack e"]
    assert [tag["name"] for tag in local.json("tag")] == ["kept"]


def test_the_newest_metadata_file_is_missing(local):
    files = five_packs(local)
    local.remove(head := head_of(local))
    summary = repair(local)
    assert summary["damaged"].keys() == {head} and summary["version"] == 5
    assert local.files() == files and messages(local) == [None, "pack d", "pack c", "pack b", "pack a"]
    local.add({"later": b"1"})
    local("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
    assert local.files() == {**files, "later": b"1"}


def test_a_lost_commit_goes_back_to_its_own_branch(local):
    files = five_packs(local)
    local("branch", "review")
    local("rm", "-r", "a", "--branch", "review")
    local.remove(head_of(local))
    repair(local)
    assert local.files() == files and local.files("--at", "review") == without(files, "a/")


def test_the_intact_lines_of_a_damaged_file(local):
    files = five_packs(local)
    local("tag", "kept", "2")
    text = local.read(head := head_of(local))
    for name in local.objects_like("metadata/v", ".json"):
        local.remove(name)
    local.write(head, text.replace(b'"pack c"', b"\0" * 8))
    repair(local)
    assert local.files() == files and messages(local) == ["pack e", "pack d", None, "pack b", "pack a"]
    assert local.files("--at", "kept").keys() == {path for path in files if path < "c"}


def test_all_metadata_files_are_lost(local):
    files = five_packs(local)
    local("branch", "side", "2")
    local.add({"aside": b"1"}, "--branch", "side")
    local("rm", "a/1")
    remove_all(local, "metadata/v")
    summary = repair(local)
    assert summary["files_unsure"] == 0 and len(local.json("log")) == 6
    assert local.files() == without(files, "a/1") and "aside" in local.files("--at", "side")


@pytest.mark.parametrize("hint", [None, b"2", b"7", b"2000000000"])
def test_a_wrong_hint(local, hint):
    files = five_packs(local)
    local.remove(HINT) if hint is None else local.write(HINT, hint)
    assert repair(local)["version"] == 5
    assert local.files() == files and len(local.objects_like("metadata/v", ".json")) < 12


def test_gaps_are_filled(local):
    files = five_packs(local)
    gaps = {f"metadata/v{number}.metadata.json" for number in (1, 3, 5)}
    for name in gaps:
        local.remove(name)
    assert repair(local)["damaged"].keys() == gaps
    local("gc", "--older-than", "0s")
    assert local.files() == files


def test_lists_prove_commits_that_the_hint_does_not_know(local):
    files = five_packs(local)
    for number in (4, 5, 6):
        local.remove(f"metadata/v{number}.metadata.json")
    local.write(HINT, b"3")
    repair(local)
    assert without(local.files(), "e/") == without(files, "e/")


def test_another_engines_head_is_no_damage(local):
    five_packs(local)
    edit_metadata(local, lambda metadata: metadata["snapshots"][-1].update(summary={"operation": "append"}))
    assert local.json("repair") == [{**local.json("repair", "--dry-run")[0], "repaired": False}]


@pytest.mark.parametrize("committed", [True, False])
def test_listings_that_came_after_the_last_whole_file(local, committed):
    files = five_packs(local)
    before = set(local.objects())
    local.add({"a/0": b"newer"})
    for name in set(local.objects()) - before:
        if not name.endswith(".parquet") and (
            name.startswith(("metadata/v", "metadata/snap")) or not committed
        ):
            local.remove(name)
    summary = repair(local)
    assert local.files() == ({**files, "a/0": b"newer"} if committed else files)
    assert ("a/0" in summary.get("unsure", {})) == committed


# ---- Down to the data files ----


def with_every_change(store):
    files = five_packs(store)
    store.add({"a/0": b"newer"})
    label(store, "c/1")
    store("rm", "d/2")
    store("rm", "-r", "e")
    return {**without(without(files, "d/2"), "e/"), "a/0": b"newer"}, files


def test_only_the_data_files_survive(store):
    files, first = with_every_change(store)
    remove_all(store, "metadata/")
    remove_all(store, "_index/")
    summary = repair(store)
    # No vector tells of a listing that was deleted whole.
    assert store.files() == without({**first, **files}, "d/2")
    assert summary["unsure"].keys() == store.files().keys()
    assert store.attributes() == {"c/1": {"label": "cat"}}
    assert store.files("--at", "1")["d/2"] == first["d/2"]
    store.add({"later": b"1"})


def test_the_index_tells_which_files_may_have_come_back(local):
    files, _ = with_every_change(local)
    remove_all(local, "metadata/")
    assert repair(local)["unsure"].keys() == local.files().keys() - files.keys() == {"e/0", "e/1", "e/2"}


def test_the_index_names_the_files_of_a_pack_that_went_with_the_metadata(local):
    files = five_packs(local)
    local.remove(listing_of(local, "c/0"))
    local.remove(local.locate("c/0")[0])
    remove_all(local, "metadata/")
    assert repair(local)["lost"].keys() == {"c/0", "c/1", "c/2"}
    assert local.files() == without(files, "c/")


def test_a_hot_tier_neither_hides_damage_nor_outlives_it(remote, tmp_path, monkeypatch):
    monkeypatch.setenv("FLOEBERG_CACHE_DIR", str(tmp_path / "tier"))
    for name in "abc":
        remote.add({name: b"1"})
    remove_all(remote, "metadata/")
    assert remote.json("repair")[-1]["repaired"]
    remote.add({"d": b"1"})
    assert remote.paths() == list("abcd")


def test_a_file_and_a_folder_of_one_name(local):
    local.add({"a": b"file", "a.txt": b"between"})
    local("rm", "a", "a.txt")
    local.add({"a/b": b"inside"})
    remove_all(local, "metadata/")
    assert repair(local)["lost_elsewhere"].keys() == {"a"}
    assert local.files() == {"a.txt": b"between", "a/b": b"inside"}


def test_the_indexes_stand_in_for_all_manifests_and_vectors(local):
    files, first = with_every_change(local)
    remove_all(local, "metadata/", ".avro")
    remove_all(local, "data/", ".puffin")
    summary = repair(local)
    assert summary["versions_mended"] == 9 and summary.keys().isdisjoint({"unsure", "lost"})
    assert ["order of the packs" in message for message in summary["history"]] == [True]
    assert local.files() == files and local.files("--at", "5") == first


def test_a_version_that_nothing_describes(local):
    files = five_packs(local)
    local("tag", "old", "2")
    metadata = json.loads(local.read(head_of(local)))
    remove_all(local, "_index/")
    for version in (2, 5):
        local.remove("metadata/" + metadata["snapshots"][version]["manifest-list"].rsplit("/")[-1])
    summary = repair(local)
    assert summary["versions_lost"] == 1 and "the tag 'old' is lost with version 2" in summary["history"]
    assert local.files() == files and {"e/0", "e/1", "e/2"} <= summary["unsure"].keys()


def test_a_guess_heeds_no_vector_of_another_branch(local):
    files = five_packs(local)
    local("branch", "side")
    local("rm", "a/0")
    lists = local.objects_like("metadata/snap")
    local("rm", "b/0")
    [lost] = set(local.objects_like("metadata/snap")) - set(lists)
    local("rm", "a/1", "a/2", "c/0", "--branch", "side")
    local.remove(lost)
    remove_all(local, "_index/")
    repair(local)
    assert local.files() == without(files, ("a/0", "b/0"))


# ---- Packs ----


def test_a_pack_its_listing_and_the_index_are_lost(local):
    files = five_packs(local)
    local.remove(listing := listing_of(local, "c/0"))
    local.remove(local.locate("c/0")[0])
    remove_all(local, "_index/")
    said = local.fails("get", out := local.new_folder())
    assert read_tree(out) == without(files, "c/")
    assert f"left out: the 3 files in {listing}" in said and "repair" in said
    summary = repair(local, "-m", "after the fire")
    assert summary["files_lost"] == 3 and list(summary["lost"]) == [
        f"3 files in {listing}, of which no index has the name"
    ]
    assert local.files() == without(files, "c/") and messages(local)[:2] == ["after the fire", "pack e"]


def test_damaged_content_costs_one_file_and_no_history(local):
    files = five_packs(local)
    local("tag", "old", "2")
    pack, offset = local.locate("a/1")
    local.write(pack, flip(local.read(pack), offset))
    assert local("repair", "--dry-run").stdout.decode().splitlines()[1:] == [
        "history\t\tthe tag 'old' has lost 1 file",
        f"lost\ta/1\tits content was in {pack}",
        "Dry run: 1 object missing or damaged, 1 file lost",
    ]
    assert repair(local)["lost"].keys() == {"a/1"}
    assert local.files() == without(files, "a/1") and messages(local)[0].startswith("repair: files lost: 1")
    assert local.files("--at", "1").keys() == {"a/0", "a/2"}
    assert table_files(local, "old") == local.files("--at", "old")

    local("gc")
    assert pack in local.objects()
    local("gc", "--older-than", "0s", "--uncommitted-older-than", "0s")
    assert pack not in local.objects()


def test_gc_keeps_what_a_repair_left(local):
    five_packs(local)
    pack, offset = local.locate("a/1")
    local.write(pack, flip(local.read(pack), offset))
    local.write(head := head_of(local), text := local.read(head)[:-50])
    for name in local.objects():
        os.utime(f"{local.url}/{name}", (0, 0))
    repair(local)
    local("gc")
    assert pack in local.objects() and local.read(head) == text


def test_the_index_knows_the_files_of_a_pack_and_a_listing_that_are_cut(local):
    files = {"plain": b"1" * 100, "labelled": b"2" * 100}
    local.json("add", write_tree(local.new_folder(), files))
    label(local, "labelled")
    local("compact")
    local("gc", "--older-than", "0s")
    pack, _ = local.locate("plain")
    [listing] = local.objects_like("data/", ".parquet")
    local.write(pack, bytes(8) + local.read(pack)[8:-300])  # and without the header of its first page
    local.write(listing, local.read(listing)[:-300])
    summary = repair(local)
    assert local.files() == files and summary["labels"] == {"labelled": "its labels are lost"}


def test_older_packs_stand_in_for_a_compacted_one(local):
    files, _ = with_every_change(local)
    local("compact")
    local.remove(local.locate("a/0")[0])
    assert repair(local)["files_lost"] == 0
    assert local.files() == files and local.attributes() == {"c/1": {"label": "cat"}}


@pytest.mark.parametrize("stored", ["raw", "compressed"])
def test_large_files(local, stored):
    content = random.Random(1).randbytes(MIB) * 65 if stored == "raw" else b"it compresses\n" * (5 * MIB)
    local.add({"large": content})
    [pack] = Path(local.url).glob("packs/*")
    os.truncate(pack, pack.stat().st_size - 100)
    if stored == "compressed":
        remove_all(local, "_index/")
    assert local.json("repair")[-1]["files_lost"] == 0
    assert local("cat", "large").stdout == content
    [copy] = set(Path(local.url).glob("packs/*")) - {pack}
    with open(copy, "r+b") as file:
        file.seek(copy.stat().st_size // 2)
        file.write(b"other" * 100)
    assert local.json("repair")[-1]["files_lost"] == 1
    local("verify")


# ---- purge ----


def cut_short_purge(store):
    """As it stands after the commit, with nothing removed yet."""
    store.add({"secret": b"to be erased", "other": b"stays"})
    store.add({"alone": b"also to be erased"})
    before = contents(store)
    store("purge", "secret", "alone", "--yes")
    for name in before.keys() - set(store.objects()):
        store.write(name, before[name])
    store.write("metadata/unfinished-purge-0000", b"")


@pytest.mark.parametrize("lost", ["head", "metadata files", "lists"])
def test_erased_files_stay_erased(local, lost):
    cut_short_purge(local)
    metadata = json.loads(local.read(head_of(local)))
    if lost == "lists":
        for snapshot in metadata["snapshots"]:
            local.remove("metadata/" + snapshot["manifest-list"].rsplit("/")[-1])
    else:
        remove_all(local, head_of(local) if lost == "head" else "metadata/v")
    assert b"a purge has not finished" in local("repair").stderr
    assert local.files() == local.files("--at", "1") == {"other": b"stays"}


def test_no_guess_beside_an_unfinished_purge(local):
    cut_short_purge(local)
    remove_all(local, "metadata/v")
    remove_all(local, "metadata/snap")
    before = contents(local)
    assert "a purge was cut short" in local.fails("repair")
    assert contents(local) == before


# ---- Beside others ----


def test_beside_writers_and_other_repairs(local):
    files = five_packs(local)
    pack, offset = local.locate("a/1")
    local.write(pack, flip(local.read(pack), offset))
    added = {f"new/{n}": b"%d" % n for n in range(8)}
    writer = threading.Thread(target=lambda: [local.add({path: added[path]}) for path in added])
    writer.start()
    runs = [subprocess.Popen([FLOEBERG, "repair", "--json", local.url], stdout=subprocess.PIPE) for _ in "12"]
    summaries = [json_lines(run.communicate()[0])[-1] for run in runs]
    writer.join()
    assert sorted(summary["files_lost"] for summary in summaries) == [0, 1]
    assert local.files() == {**without(files, "a/1"), **added}
    local("verify")


# ---- get ----


@pytest.mark.parametrize("lost", ["a manifest of listings", "the manifest of vectors", "a vector"])
def test_get_without_the_index_and(local, lost):
    files = without(five_packs(local), "b/1")
    manifests = set(local.objects_like("metadata/manifest-"))
    local("rm", "b/1")
    [of_vectors] = set(local.objects_like("metadata/manifest-")) - manifests
    remove_all(local, "_index/")
    if lost == "a manifest of listings":
        listing = listing_of(local, "c/0").encode()
        [name] = [name for name in manifests if listing in local.read(name)]
        files = without(files, "c/")
    elif lost == "a vector":
        [name] = local.objects_like("data/", ".puffin")
        files["b/1"] = b"file 1 of pack b"
    else:
        name = of_vectors
    local.remove(name)
    said = local.fails("get", out := local.new_folder())
    assert read_tree(out) == files and f"cannot use '{name}': " in said
    assert ("may not belong" in said) == ("vector" in lost)


def test_get_of_named_paths_and_as_a_stream(local):
    five_packs(local)
    local.remove(local.locate("c/0")[0])
    remove_all(local, "_index/")
    assert "left out: 'c/0', which is lost" in local.fails("get", out := local.new_folder(), "c/0", "a/0")
    assert read_tree(out).keys() == {"a/0"}
    stream = local("get", "-", status=1).stdout
    listed = subprocess.run(["tar", "t"], input=stream, capture_output=True)
    assert listed.returncode and len(listed.stdout.split()) == 12


@pytest.mark.parametrize(("flags", "modes"), [([], [0o755, 0o755, 0o1755]), (["--special-bits"], None)])
def test_get_makes_no_set_user_id_file_unless_asked(local, tmp_path, flags, modes):
    stored = [0o4755, 0o2755, 0o7755]
    source = write_tree(tmp_path / "source", {str(n): b"#!/bin/sh\n" for n in range(3)})
    for n, mode in enumerate(stored):
        (source / str(n)).chmod(mode)
    floeberg("add", local.url, source)
    local("get", out := local.new_folder(), *flags)
    assert [stat.S_IMODE(path.stat().st_mode) for path in sorted(out.iterdir())] == (modes or stored)
    with tarfile.open(fileobj=io.BytesIO(local("get", "-", *flags).stdout)) as stream:
        assert [member.mode for member in stream] == (modes or stored)
