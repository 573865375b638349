"""With one bit flipped anywhere in a store or its hot tier, every route gives the right bytes or an error."""

import contextlib
import errno
import io
import os
import random
import subprocess
import tarfile
from collections import Counter
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from support.command import FLOEBERG, MIB, read_tree
from support.command import floeberg as command
from support.mounts import mount_point
from support.samples import damage, fill, noise

import floeberg
from floeberg.fsspec import FileSystem

TRIALS = int(os.environ.get("FLOEBERG_TEST_TRIALS", "24"))
VERSION = 3


class RefusedError(Exception):
    """A route outside Python has reported a failure."""


class Trial:
    """One damaged store, and the ways to read it. Each asserts that whatever it gets is right."""

    def __init__(self, url, files, dice, scratch, hit):
        self.url, self.files, self.dice, self.scratch, self.hit = url, files, dice, scratch, hit

    def open(self):
        store = floeberg.open(self.url)
        assert store.version == VERSION
        return store

    def ranges(self, count=3):
        """As (path, offset, length). If the flip is in a file, the last is a short one that takes it in."""
        for path in self.dice.sample(sorted(self.files), count):
            offset = self.dice.randint(0, len(self.files[path]))
            yield path, offset, self.dice.randint(0, min(len(self.files[path]) - offset, 300_000))
        if self.hit:
            path, at = self.hit
            offset = max(0, at - self.dice.randrange(100))
            yield path, offset, min(at + self.dice.randint(1, 100), len(self.files[path])) - offset

    def check_ranges(self, read, count=3):
        for path, offset, length in self.ranges(count):
            assert read(path, offset, length) == self.files[path][offset : offset + length], path

    def check_all(self, pairs):
        seen = []
        for entry, data in pairs:
            assert (data, entry.attributes) == (self.files[entry.path], attributes_of(entry.path))
            seen.append(entry.path)
        assert sorted(seen) == sorted(self.files)

    def by_name(self):
        with self.open() as store:
            self.check_all((entry, store.read(entry.path)) for entry in store.list())

    def by_batch(self):
        with self.open() as store:
            assert store.read_many(self.files) == list(self.files.values())

    def by_position(self):
        with self.open() as store:
            self.check_all(store.take(range(len(store))))

    def by_scan(self):
        with self.open() as store:
            self.check_all(store.scan(shuffle=self.dice.choice([False, True, "full"])))

    def by_handles(self):
        with self.open() as store:
            handles = {entry.path: file for entry, file in store.scan(content="handle")}
            assert sorted(handles) == sorted(self.files)
            self.check_ranges(lambda path, offset, length: handles[path].read_range(offset, length))

    def by_ranges(self):
        with self.open() as store:
            self.check_ranges(lambda path, *wanted: store.open(path).read_ranges([(0, 0), wanted])[1])

    def by_seek(self):
        def read(path, offset, length):
            with store.open(path, self.dice.choice([None, 0, 100])) as file:
                file.seek(offset)
                return file.read(length // 2) + file.read(length - length // 2)

        with self.open() as store:
            self.check_ranges(read)

    def by_fsspec(self):
        with self.open() as store:
            system = FileSystem(store=store, skip_instance_cache=True)
            self.check_ranges(lambda path, offset, length: system.cat_file(path, offset, offset + length))

    def by_arrow(self):
        with self.open() as store:
            try:
                table = pyarrow.table(store.to_arrow(["path", "content"]))
            except OSError as error:  # Arrow's interface carries only a number and a message
                raise RefusedError from error
        assert sorted(zip(*table.to_pydict().values(), strict=True)) == sorted(self.files.items())

    def run(self, name, *words):
        return command(name, self.url, *words, status={0, 1})

    def by_cat(self):
        def read(path, offset, length):
            result = self.run("cat", path, "--range", f"{offset}:{length}")
            assert self.files[path][offset:].startswith(result.stdout)
            if result.returncode:
                raise RefusedError
            return result.stdout

        self.check_ranges(read, 1)

    def by_get(self):
        failed = self.run("get", self.scratch / "got").returncode
        got = read_tree(self.scratch / "got")
        assert got.items() <= self.files.items()
        for path in got:
            (self.scratch / "got" / path).unlink()
        if failed:
            raise RefusedError
        assert len(got) == len(self.files)

    def by_tar(self):
        result, names = self.run("get", "-"), []
        cut = [tarfile.ReadError] if result.returncode else []
        with contextlib.suppress(*cut), tarfile.open(fileobj=io.BytesIO(result.stdout)) as tar:
            for member in tar:
                assert tar.extractfile(member).read() == self.files[member.name]
                names.append(member.name)
        if result.returncode:
            raise RefusedError
        assert names == sorted(self.files)

    def by_mount(self):
        def read(path, offset, length):
            with open(folder / path, "rb", 0) as file:
                return os.pread(file.fileno(), length, offset)

        folder = self.scratch / "mounted"
        words = [FLOEBERG, "mount", self.url, folder, "--foreground", "--json"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                if not process.stdout.readline():
                    raise RefusedError
                self.check_ranges(read)
            except OSError as error:
                if error.errno != errno.EIO:
                    raise
                raise RefusedError from error
            finally:
                process.terminate()


ROUTES = [name for name in vars(Trial) if name.startswith("by_") and name != "by_mount"]


def attributes_of(path):
    return {"name": path} if path.endswith("1") else {}


def make_store(url):
    """With a file in many blocks, replaced files and deleted ones. Returns its files, and where each lies."""
    files = {f"{n % 2}/{n}": noise(4096 * n, n) for n in range(6)} | {"long": noise(8 * MIB + 5000)}
    with floeberg.open(url, create=True) as store:
        fill(store, files | {"1/1": b"old", "gone": b"gone"}, attributes_of)
        fill(store, {"1/1": files["1/1"]}, attributes_of)
        with store.transaction() as tx:
            tx.delete("gone")
        store.warm()
    packs = {pack: pack.read_bytes() for pack in Path(url, "packs").glob("*.parquet")}
    places = {
        path: (pack, held.find(data))
        for path, data in files.items()
        for pack, held in packs.items()
        if data and data in held
    }
    return files, places


@contextlib.contextmanager
def flipped(path, offset, bit):
    def flip():
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 1 << bit]), offset)

    path.chmod(0o600)
    with path.open("r+b", 0) as file:
        flip()
        yield
        flip()


def flip_bits(tmp_path, monkeypatch, routes, trials):
    """Takes turns among the store's objects, the copies in the hot tier, and the bytes of files."""
    url, tier = tmp_path / "store", tmp_path / "tier"
    monkeypatch.setenv("FLOEBERG_CACHE_DIR", str(tier))
    files, places = make_store(url)
    refusals = Counter()
    for seed in range(trials):
        dice, hit = random.Random(seed), None
        kind = ["object", "file", "object", "tier"][seed % 4]
        monkeypatch.setenv("FLOEBERG_CACHE_DIR", str(tier) if kind == "tier" else "off")
        if kind == "file":
            name = "long" if seed % 8 == 1 else dice.choice(sorted(places))
            hit = name, dice.randrange(len(files[name]))
            path, offset = places[name][0], places[name][1] + hit[1]
        else:
            found = (tier if kind == "tier" else url).rglob("*")
            path = dice.choice(sorted(path for path in found if path.is_file() and path.stat().st_size))
            offset = path.stat().st_size - 1 - dice.randrange(min(path.stat().st_size, 6000))
        with flipped(path, offset, dice.randrange(8)):
            for route in routes:
                print(f"seed {seed}: byte {offset} of {path}, {route}")
                try:
                    getattr(Trial(url, files, dice, tmp_path, hit), route)()
                    assert not hit
                except (floeberg.CorruptError, floeberg.UnsupportedError, RefusedError):
                    assert kind != "tier"
                    refusals[route] += 1
    assert all(0 < refusals[route] < trials for route in routes)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of an index that is rebuilt
def test_every_route_gives_the_right_bytes_or_an_error(tmp_path, monkeypatch):
    flip_bits(tmp_path, monkeypatch, ROUTES, TRIALS)


def test_so_does_the_mount(tmp_path, monkeypatch):
    with mount_point(tmp_path / "mounted") as folder:
        folder.mkdir()
        flip_bits(tmp_path, monkeypatch, ["by_mount"], TRIALS)


def test_no_part_of_a_damaged_small_file_is_handed_over(tmp_path):
    content = noise(4096)
    store = fill(floeberg.open(tmp_path, create=True), {"a": content})
    damage(tmp_path, content[100:])
    file = store.open("a")
    file.seek(90)
    system = FileSystem(store=store)
    for read in (
        lambda: file.read(20),
        lambda: file.read_range(90, 20),
        lambda: system.cat_file("a", 90, 110),
    ):
        with pytest.raises(floeberg.CorruptError, match="'a' is damaged"):
            read()
    result = command("cat", tmp_path, "a", "--range", "90:20", status=1)
    assert (result.stdout, b"'a' is damaged" in result.stderr) == (b"", True)


def test_pyarrow_reads_no_wrong_value_from_a_damaged_parquet_file(tmp_path):
    table, file = pyarrow.table({"n": range(100_000)}), io.BytesIO()
    pyarrow.parquet.write_table(table, file, compression="none", use_dictionary=False)
    assert file.tell() > 800_000
    with floeberg.open(tmp_path, create=True) as store, store.transaction(compress="none") as tx:
        tx.put("t.parquet", file.getvalue())
    system = FileSystem(store=str(tmp_path))
    assert pyarrow.parquet.read_table("t.parquet", filesystem=system) == table
    damage(tmp_path, (50_001).to_bytes(8, "little") + (50_002).to_bytes(8, "little"))
    with pytest.raises(OSError, match=r"'t\.parquet' is damaged"):
        pyarrow.parquet.read_table("t.parquet", filesystem=system)
