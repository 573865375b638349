"""Places to mount on."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from support.command import FLOEBERG
from support.programs import lacking, run


def mount_line(folder):
    """The fields of the folder's line in the table of mounts, or None."""
    lines = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return next((fields for fields in lines if fields[1] == str(folder)), None)


@contextlib.contextmanager
def mount_point(place):
    """Skips the test on a machine that cannot mount, and leaves nothing mounted at `place`."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("this machine does not allow FUSE")
    if not shutil.which("fusermount3") or b"built without libfuse" in FLOEBERG.read_bytes():
        lacking("libfuse 3")
    try:
        yield place
    finally:
        if mount_line(place):
            run("fusermount3", "-uz", place)
