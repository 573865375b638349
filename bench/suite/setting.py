"""The sizes of a run, and the places and programs that it uses."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .race import expect

KIB, MIB = 1 << 10, 1 << 20
BUILD = Path(os.environ.get("FLOEBERG_BUILD", Path(__file__).resolve().parents[2] / "build"))
FLOEBERG = BUILD / "floeberg"


@dataclass(frozen=True)
class Size:
    rounds: int
    s3_files: int
    blob_bytes: int
    scattered_reads: int
    local_files: int
    refs: int
    scale_files: tuple[int, ...]
    aged_commits: int
    model_bytes: int


SIZES = {
    "full": Size(
        5, 10_000, 256 * MIB, 200, 100_000, 1_000_000, (100_000, 1_000_000, 10_000_000), 5_000, 91 * 10**6
    ),
    "quick": Size(3, 2_000, 64 * MIB, 20, 10_000, 200_000, (10_000, 100_000), 200, 20 * 10**6),
    "tiny": Size(0, 100, 4 * MIB, 4, 200, 1_000, (200, 2_000), 10, 2 * 10**6),
}


def command(*words: str | Path, feed: bytes = b"") -> bytes:
    """Runs a program to its end, and returns its output."""
    done = subprocess.run(words, input=feed, capture_output=True, check=False)
    expect(not done.returncode, f"{words[0]} {words[1]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


def clear(folder: Path) -> None:
    """Leaves `folder` empty and the disk at rest."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.sync()
