"""Finds and runs the programs under test."""

import os
import re
import subprocess
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FLOEBERG_BUILD", ROOT / "build")).resolve()


def sanitized():
    cache = BUILD / "CMakeCache.txt"
    return cache.exists() and bool(re.search(r"^FLOEBERG_SANITIZE:\w+=.", cache.read_text(), re.MULTILINE))


def run(*command, status=0, **options):
    """Runs a program and returns the result, with its output as bytes. `status` may be a set of good ones."""
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("timeout", 600)
    result = subprocess.run([os.fsencode(word) for word in command], stderr=subprocess.PIPE, **options)
    good = status if isinstance(status, set) else {status}
    assert result.returncode in good, result.stderr.decode(errors="replace")
    return result


def wait_until(condition, seconds=600):
    """Polls, and returns the first true result. The deadline only ends a test that hangs."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


def capped(memory=200 << 20, seconds=10):
    """The start of a command that may use that much private memory and processor time. Threads' stacks count
    as memory, so they are small. A sanitizer reserves more than any cap."""
    if sanitized():
        return ["prlimit", f"--cpu={seconds * 3}"]
    return ["prlimit", f"--cpu={seconds}", f"--data={memory}", f"--stack={2 << 20}"]


def lacking(what):
    """Skips a test for want of a tool, except in CI, where that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}", allow_module_level=True)


def needed(module, what):
    if not find_spec(module):
        lacking(what)
