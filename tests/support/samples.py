"""Files for the tests of the Python package, and ways to put them in stores and damage them there."""

import contextlib
import ctypes
import random
import re
import sys
import textwrap
from pathlib import Path

from support.programs import ROOT, run

FILES = {
    "cats/0.jpg": b"zero",
    "cats/1.jpg": b"one" * 1000,
    "cats/young/2.jpg": b"two",
    "cats2/3.jpg": b"three",
    "empty": b"",
    "é/a#b?c *.txt": b"odd",
}


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def fill(store, files, attributes=lambda path: None):
    """Commits `files`, and returns the store."""
    with store.transaction() as tx:
        for path, data in files.items():
            tx.put(path, data, attributes(path))
    return store


def packs(folder):
    return sorted(Path(folder, "packs").glob("*.parquet"))


def damage(folder, content):
    """Flips a bit of the stored file that has `content`."""
    (pack,) = [pack for pack in packs(folder) if content in pack.read_bytes()]
    offset = pack.read_bytes().index(content)
    pack.chmod(0o644)
    with pack.open("r+b") as file:
        file.seek(offset)
        file.write(bytes([content[0] ^ 1]))


def python(program, *arguments, **options):
    """Runs a program in an interpreter of its own, which can import `support`. Returns what it printed."""
    options = {"timeout": 300, "cwd": ROOT / "tests", **options}
    return run(sys.executable, "-c", textwrap.dedent(program), *arguments, **options).stdout.decode().strip()


def paths_of(pairs):
    return [entry.path for entry, _ in pairs]


@contextlib.contextmanager
def spending(store):
    """Yields a dict, which afterwards holds the store's traffic during the block."""
    before, spent = store.io_stats(), {}
    yield spent
    spent.update({key: count - before[key] for key, count in store.io_stats().items()})


def memory(field="RssAnon"):
    """This process's, in bytes. The default leaves out mapped files, and VmHWM is the peak of all."""
    return int(re.search(rf"^{field}:\s*(\d+)", Path("/proc/self/status").read_text(), re.MULTILINE)[1]) << 10


class _MallocInfo(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated():
    """The bytes that malloc has handed out. Unlike `memory`, it leaves out what has been freed."""
    info = ctypes.CDLL(None).mallinfo2
    info.restype = _MallocInfo
    counts = info().counts
    return counts[4] + counts[7]  # hblkhd and uordblks: in mappings of their own, and in the heaps
