"""A folder of made-up files, and the checks that a contender gave them back."""

import collections
import os
import random
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .race import expect

drain = collections.deque[object](maxlen=0).extend
_WORDS = [b"%x" % (number * 2654435761 % 10 ** (2 + number % 7)) for number in range(1000)]
_TEXT_WORDS = 4_000_000


def name_of(number: int) -> str:
    """The same as name_of in bench/files.h."""
    return f"class{number // 1000:05}/image{number:08}.jpg"


def read_file(path: str) -> bytes:
    """Python's fastest way, for a file of less than 64 KiB."""
    descriptor = os.open(path, os.O_RDONLY)
    content = os.read(descriptor, 1 << 16)
    os.close(descriptor)
    return content


def write_files(folder: Path, pairs: Iterable[tuple[str, bytes | memoryview]]) -> None:
    for name, content in pairs:
        path = f"{folder}/{name}"
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(descriptor, content)
        os.close(descriptor)


class Dataset:
    def __init__(self, folder: Path, count: int, size: int, *, text: bool = False) -> None:
        """The files do not compress, unless they are `text`."""
        self.folder, self.size = folder, size
        self.names = [name_of(number) for number in range(count)]
        self._shuffled = random.Random(1).sample(self.names, count)
        source = random.Random(2)
        words = b" ".join(source.choices(_WORDS, k=_TEXT_WORDS)) if text else b""

        def content() -> bytes:
            start = source.randrange(len(words) - size) if text else 0
            return words[start : start + size] if text else source.randbytes(size)

        write_files(folder, ((name, content()) for name in self.names))
        self._sums = {name: zlib.crc32(content) for name, content in self.read()}

    def read(self, names: Iterable[str] | None = None) -> Iterator[tuple[str, bytes]]:
        return ((name, read_file(f"{self.folder}/{name}")) for name in names or self.names)

    def warm(self) -> None:
        """Some systems drop the pages of files that have been idle for mere seconds."""
        drain(self.read())

    def walk(self, folder: Path | None = None) -> Iterator[tuple[str, bytes]]:
        """Finds and reads the files of this folder or another, as any importer must."""
        root = str(folder or self.folder)
        for parent, _, files in sorted(os.walk(root)):
            for file in sorted(files):
                path = f"{parent}/{file}"
                yield path[len(root) + 1 :], read_file(path)

    def sample(self, count: int, turn: int = 0) -> list[str]:
        """Names in random order. Each `turn` has others, until all are used."""
        return [self._shuffled[(turn * count + at) % len(self.names)] for at in range(count)]

    def check(self, pairs: Iterable[tuple[str, bytes]], wanted: Sequence[str] | None = None) -> None:
        found = []
        for name, content in pairs:
            expect(zlib.crc32(content) == self._sums[name], f"{name} has the wrong content")
            found.append(name)
        expect(sorted(found) == sorted(wanted or self.names), "files are missing or repeated")

    def check_contents(self, names: Sequence[str], contents: Iterable[bytes]) -> None:
        self.check(zip(names, contents, strict=True), names)
