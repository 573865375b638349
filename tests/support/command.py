"""Runs the floeberg command as a user does, on a store that a test can also reach behind its back."""

import json
import os
import pty
import stat
import subprocess
import sys
import time
import tty
from pathlib import Path

from support.engines import pyiceberg_rows
from support.programs import BUILD, run
from support.s3 import BUCKET, REGION

FLOEBERG = BUILD / "floeberg"
MIB = 1 << 20


def floeberg(*words, via=(), **options):
    """`via` is a command that runs it, such as `prlimit` with its flags."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return run(*via, FLOEBERG, *words, **options)


def json_lines(output):
    return [json.loads(line) for line in output.decode().split("\n")[:-1]]


def traffic(result):
    """What --stats printed."""
    return json.loads(result.stderr.splitlines()[-1])


def is_sanitized():
    return "FLOEBERG_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()


def peak_memory(*words, **options):
    """In bytes. A small process in between measures it, since a child starts with its parent's peak."""
    measure = (
        "import os, sys\n"
        "_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)\n"
        "print(usage.ru_maxrss * 1024, file=sys.stderr)\n"
        "sys.exit(status != 0)"
    )
    return int(floeberg(*words, via=[sys.executable, "-ISc", measure], **options).stderr.splitlines()[-1])


def own_memory(process):
    """Bytes, without mapped files. 0 once it has ended."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("RssAnon")), 0) * 1024


def peak_own_memory(*words, **options):
    """The kernel keeps no peak without mapped files, so this takes samples."""
    with subprocess.Popen([FLOEBERG, *words], stdout=subprocess.DEVNULL, **options) as process:
        peak = 0
        while process.poll() is None:
            peak = max(peak, own_memory(process))
            time.sleep(0.01)
    assert process.returncode == 0
    return peak


def on_terminal(*words, stream, status=0):
    """What the command writes to `stream`, "stdout" or "stderr", when that is a terminal."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: theirs}
    with subprocess.Popen([FLOEBERG, *words], env={**os.environ, "TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while piece := terminal.read(65536):
                    shown += piece
            except OSError:  # how Linux says that the other end is closed
                pass
    assert process.returncode == status, shown
    return shown


def write_tree(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return root


def describe_tree(root):
    """Each file's and link's content, time in microseconds, and mode, by its path."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            facts = path.lstat()
            if not stat.S_ISDIR(facts.st_mode):
                content = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
                found[str(path.relative_to(root))] = content, facts.st_mtime_ns // 1000, facts.st_mode
    return found


def read_tree(root):
    return {path: facts[0] for path, facts in describe_tree(root).items()}


def table_files(store, ref=None):
    """What PyIceberg reads at a tag or a branch, as a dict."""
    table = store.table()
    rows = pyiceberg_rows(table.scan().use_ref(ref) if ref else table.scan(), table)
    assert len({row["path"] for row in rows}) == len(rows)
    return {row["path"]: row["content"] for row in rows}


def edit_metadata(store, edit):
    """Commits a change of the metadata, as another engine would."""
    number = int(store.read("metadata/version-hint.text"))
    metadata = json.loads(store.read(f"metadata/v{number}.metadata.json"))
    del metadata["floeberg-checksum"], metadata["floeberg-commit"]
    edit(metadata)
    store.write(f"metadata/v{number + 1}.metadata.json", json.dumps(metadata, indent=1).encode())
    store.write("metadata/version-hint.text", b"%d" % (number + 1))


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


class Store:
    """Calling it runs a command on it: `store("ls", "-r")`. Subclasses reach its objects."""

    def __init__(self, url, scratch):
        self.url, self.scratch, self.folders = url, scratch, 0

    def __call__(self, command, *words, **options):
        return floeberg(command, self.url, *words, **options)

    def new_folder(self):
        self.folders += 1
        return self.scratch / f"folder-{self.folders}"

    def json(self, command, *words, **options):
        return json_lines(floeberg("--json", command, self.url, *words, **options).stdout)

    def fails(self, command, *words, status=1, **options):
        """Returns the message."""
        return self(command, *words, status=status, **options).stderr.decode()

    def add(self, files, *words):
        """Adds a dict of paths and contents, and returns the summary."""
        return self.json("add", write_tree(self.new_folder(), files), *words)[-1]

    def paths(self, *words):
        return self("ls", "-r0", *words).stdout.decode().split("\0")[:-1]

    def files(self, *words):
        """What `get` writes, as a dict."""
        folder = self.new_folder()
        self("get", folder, *words)
        return read_tree(folder)

    def attributes(self):
        """Of the files that have any."""
        return {entry["path"]: entry["attributes"] for entry in self.json("ls", "-r") if entry["attributes"]}

    def version(self):
        return self.json("info")[0]["version"]

    def objects_like(self, prefix="", suffix=""):
        return [name for name in self.objects() if name.startswith(prefix) and name.endswith(suffix)]

    def locate(self, path):
        """The name of the object that holds a file, and its offset there."""
        [entry] = self.json("stat", path)
        return entry["object"].removeprefix(self.url + "/"), entry["offset"]

    def table(self):
        from pyiceberg.table import StaticTable

        return StaticTable.from_metadata(self.url, self.engine_properties())


class LocalStore(Store):
    def objects(self):
        root = Path(self.url)
        return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())

    def read(self, name):
        return Path(self.url, name).read_bytes()

    def write(self, name, content):
        Path(self.url, name).unlink(missing_ok=True)
        write_tree(Path(self.url), {name: content})

    def remove(self, name):
        Path(self.url, name).unlink()

    def engine_properties(self):
        return {}


class S3Store(Store):
    def __init__(self, place, scratch, folder="store"):
        self.place = type(place)(place.server, place.client, f"{place.prefix}/{folder}")
        super().__init__(self.place.url, scratch)

    def objects(self):
        return sorted(self.place.names() + self.place.open_uploads())

    def read(self, name):
        return self.place.get(name)

    def write(self, name, content):
        self.place.put(name, content)

    def remove(self, name):
        self.place.client.delete_object(Bucket=BUCKET, Key=f"{self.place.prefix}/{name}")

    def engine_properties(self):
        server = self.place.server
        return {
            "s3.endpoint": server.endpoint,
            "s3.access-key-id": server.access_key,
            "s3.secret-access-key": server.secret_key,
            "s3.region": REGION,
        }
