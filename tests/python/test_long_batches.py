"""Batches from a local store that are long enough for several threads."""

import os
import random

import pytest
from support.samples import damage, fill, noise, packs, python, spending

import floeberg

FILES = {f"{number:04}": noise(0 if number % 97 == 1 else 8000, str(number)) for number in range(3000)}
FILES["1500"] = noise(3 << 20)
PATHS = random.Random(1).sample(list(FILES), len(FILES))


@pytest.fixture
def folder(tmp_path):
    fill(floeberg.open(tmp_path / "store", create=True), FILES).close()
    return tmp_path / "store"


@pytest.mark.parametrize("threads", [1, 4])
def test_each_file_is_read_once_into_its_place(folder, threads):
    store = floeberg.open(folder, threads=threads)
    assert store.read_many(PATHS) == [FILES[path] for path in PATHS]
    with spending(store) as spent:
        store.read_many(PATHS)
    assert spent["bytes_read"] == sum(map(len, FILES.values()))


def test_the_first_missing_path_is_named(folder):
    paths = [*PATHS[:1700], "first", *PATHS[1700:1750], "second", *PATHS[1750:]]
    with pytest.raises(FileNotFoundError, match="first"):
        floeberg.open(folder, threads=4).read_many(paths)


def test_damage_is_named(folder):
    damage(folder, FILES["2000"])
    with pytest.raises(floeberg.CorruptError, match="2000"):
        floeberg.open(folder, threads=4).read_many(PATHS)


def test_a_pack_that_is_cut_while_open_is_an_error_on_any_thread(folder):
    store = floeberg.open(folder, threads=4)
    store.read_many(PATHS)
    for pack in packs(folder):
        pack.chmod(0o644)
        os.truncate(pack, 1 << 20)
    with pytest.raises(floeberg.CorruptError):
        store.read_many(PATHS)


def test_a_damaged_index_is_rebuilt_with_one_warning(folder):
    shard = max((folder / "_index").iterdir(), key=lambda file: file.stat().st_size)
    content = bytearray(shard.read_bytes())
    content[len(content) // 3] ^= 1
    shard.chmod(0o644)
    shard.write_bytes(content)
    with pytest.warns(RuntimeWarning, match="index") as warnings:
        assert floeberg.open(folder, threads=4).read_many(PATHS) == [FILES[path] for path in PATHS]
    assert len(warnings) == 1


def test_one_batch_after_another_uses_the_same_memory(folder):
    program = """
        import resource, sys
        import floeberg

        store, paths = floeberg.open(sys.argv[1]), [f"{number:04}" for number in range(1000)]
        store.read_many(paths)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(20):
            store.read_many(paths)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    """
    pages_of_a_batch = 1000 * 8000 // os.sysconf("SC_PAGE_SIZE")
    assert int(python(program, folder)) < 2 * pages_of_a_batch
