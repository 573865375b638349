"""An S3 backend in a process of its own, called through drive_s3."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from support.programs import BUILD, ROOT

_ENUM = re.search(r"typedef enum \{(.*?)\} floe_status", (ROOT / "include/floeberg/base.h").read_text(), re.S)
STATUSES = re.findall(r"^ +FLOE_(\w+)", _ENUM[1], re.M)
RANGE, TAIL, WHOLE = range(3)
IF_ABSENT = 1
MIB = 1 << 20


class Failure(Exception):
    """Its text is the name of the status, a colon and the message."""


def fails(status, pattern=""):
    return pytest.raises(Failure, match=f"^{status}: .*{pattern}")


def noise(length):
    return random.Random(length).randbytes(length)


class Backend:
    """Takes the environment as it is when it is made."""

    def __init__(self, file):
        self.file = file
        self.process = subprocess.Popen(
            [BUILD / "tests" / "drive_s3"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def close(self):
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
        assert self.process.returncode == 0

    def call(self, call, **arguments):
        print(json.dumps({"call": call, **arguments}, default=str), file=self.process.stdin, flush=True)
        results = json.loads(self.process.stdout.readline())
        if results["status"]:
            raise Failure(f"{STATUSES[results['status']]}: {results['message']}")
        return results

    def put(self, name, content, **arguments):
        self.file.write_bytes(content)
        self.call("put", name=name, path=str(self.file), **arguments)

    def read(self, name, offset=0, length=1 << 30, kind=RANGE, **arguments):
        self.call(
            "read", name=name, offset=offset, length=length, kind=kind, path=str(self.file), **arguments
        )
        return self.file.read_bytes()

    def get(self, name, **arguments):
        return self.read(name, kind=WHOLE, **arguments)

    def names(self, **arguments):
        return [name for name, _, _ in self.call("list", **arguments)["objects"]]

    def status_field(self, name):
        """A number from /proc/PID/status."""
        return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])
