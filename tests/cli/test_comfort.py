"""What is there for people: completion in real shells, the manual page, and readable output."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from support.command import FLOEBERG, MIB, floeberg, on_terminal, write_tree
from support.programs import BUILD, lacking, run

SHARE = BUILD / "share"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source <(floeberg completion bash)"),
    "zsh": (["zsh", "-fi"], "autoload compinit; compinit -uD; source <(floeberg completion zsh); bindkey -e"),
    "zsh by fpath": (
        ["zsh", "-fi"],
        f"fpath=('{SHARE}/zsh/site-functions' $fpath); autoload compinit; compinit -uD; bindkey -e",
    ),
}


def commands():
    return re.findall(r"^  (?!floeberg)([a-z]+) ", floeberg("--help").stdout.decode(), re.MULTILINE)


def flags_of(command):
    return re.findall(r"^ +(?:-\w, )?(--[\w-]+)", floeberg(command, "-h").stdout.decode(), re.MULTILINE)


class Shell:
    """An interactive shell on a terminal."""

    def __init__(self, name, folder):
        command, setup = SHELLS[name]
        if not shutil.which(command[0]):
            lacking(command[0])
        self.terminal, theirs = pty.openpty()
        path = f"{FLOEBERG.parent}:{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "TERM": "xterm", "LC_ALL": "C.UTF-8"}
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        self.process = subprocess.Popen(["setsid", "-c", *command], cwd=folder, env=environment, **streams)
        os.close(theirs)
        self.type(f"""{setup}; show() {{ shift; printf '\\2%s\\3' "$(IFS='|'; printf %s "$*")"; }}; show x""")

    def type(self, keys):
        os.write(self.terminal, keys.encode() + b"\n")
        shown = b""
        while not (found := re.search(rb"\x02(.*)\x03", shown)):
            assert select.select([self.terminal], [], [], 120)[0], shown
            shown += os.read(self.terminal, 65536)
        return found[1].decode()

    def complete(self, line):
        """The words of the line after its tabs have done their work, joined by |."""
        return self.type(f"floeberg {line}\x01show ")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(params=SHELLS)
def shell(request, tmp_path):
    shell = Shell(request.param, tmp_path)
    yield shell
    shell.close()


def test_completion(shell, local, tmp_path):
    local.add(dict.fromkeys(["photos/2024/cat one.jpg", "photos/dog.jpg", "k=v/$(touch hit)", "notes"], b""))
    local.add({"q`touch hit`": b""})
    (tmp_path / "wanted.txt").touch()
    cases = {
        "veri\t": "verify",
        "--json insp\t": "--json|inspect",
        "help veri\t": "help|verify",
        "--vers\t": "--version",
        "add s --mirr\t": "add|s|--mirror",
        "ls s --mirr\t": "ls|s|--mirr",
        "ls sto\tx": "ls|store/x",
        "get s --from wan\t": "get|s|--from|wanted.txt",
        "get s --from=wan\t": "get|s|--from=wanted.txt",
        "add s3://bucket/x a wan\t": "add|s3://bucket/x|a|wanted.txt",
        "completion z\t": "completion|zsh",
        "cat store no\tpho\td\t": "cat|store|notes|photos/dog.jpg",
        "cat --at 1 store pho\t2\tc\t": "cat|--at|1|store|photos/2024/cat one.jpg",
        "get store out no\t": "get|store|out|notes",
        f"ls file://{local.url} no\t": f"ls|file://{local.url}|notes",
        "cat store k\t\t": "cat|store|k=v/$(touch hit)",
        "cat store k=\t\t": "cat|store|k=v/$(touch hit)",
        "cat store q\t": "cat|store|q`touch hit`",
        "cat store 'photos/2024/c\t": "cat|store|photos/2024/cat one.jpg",
        "cat absent no\t": "cat|absent|no",
        "rm store -m no\t": "rm|store|-m|no",
    }
    assert {line: shell.complete(line) for line in cases} == cases
    assert not (tmp_path / "hit").exists()


def test_bash_offers_what_the_help_lists():
    script = SHARE / "bash-completion/completions/floeberg"
    ask = 'source "$0"; COMP_WORDS=(floeberg "$@"); COMP_CWORD=$#; _floeberg; echo "${COMPREPLY[@]}"'

    def offered(*words):
        return run("bash", "-uc", ask, script, *words).stdout.decode().split()

    assert offered("") == [*commands(), "help"]
    for command in commands():
        assert offered(command, "--") == flags_of(command)


def test_the_manual_page_is_sound_and_says_all_that_the_help_does():
    if not shutil.which("mandoc"):
        lacking("mandoc")
    page = SHARE / "man/man1/floeberg.1"
    complaints = run("mandoc", "-Tlint", "-Wwarning", page, status={0, 2}).stdout.decode().splitlines()
    assert [line for line in complaints if "missing date" not in line] == []
    shown = " ".join(re.sub(".\b", "", run("mandoc", "-Tascii", page).stdout.decode()).split())
    for command in commands():
        for line in floeberg(command, "--help").stdout.decode().splitlines():
            words = " ".join(line.removeprefix("Usage: ").removesuffix(" [flags]").split())
            assert words in shown or words in ("Flags:", "Examples:")


def test_no_color_leaves_no_escape_sequence(local, tmp_path, monkeypatch):
    source = write_tree(tmp_path / "in", {"d/a": b"1"})
    monkeypatch.setenv("NO_COLOR", "1")
    shown = on_terminal("add", local.url, source, stream="stderr")
    assert b" file" in shown and b"\x1b" not in shown and shown.endswith(b" " * 79 + b"\r")
    assert b"\x1b" not in on_terminal("ls", local.url, "-l", stream="stdout")


def test_ls_has_units_for_people_and_bytes_for_pipes(local, tmp_path):
    source = write_tree(tmp_path / "in", {"a": bytes(1536), "d/b": b""})
    (source / "a").chmod(0o640)
    os.utime(source / "a", (0, 86400))
    local("add", source)
    assert on_terminal("ls", local.url, "-l", stream="stdout").decode().splitlines() == [
        "-rw-r-----      1.5 KiB 1970-01-02T00:00:00Z a",
        "drwxr-xr-x            -                    - d/",
    ]
    assert local("ls", "-l", "a").stdout == b"-rw-r-----         1536 1970-01-02T00:00:00Z a\n"


def test_info_says_what_compact_would_free(store):
    store.add({"kept": os.urandom(MIB), "gone": os.urandom(3 * MIB)})
    assert b"compact:  would free nothing\n" in store("info").stdout
    store("rm", "gone")
    before, objects = store.json("info")[0]["stored_bytes"], store.objects()
    shown = store("info").stdout.decode()
    assert re.match(r"version:  2, committed \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ\n", shown)
    assert "size:     1.0 MiB\nstored:   4.0 MiB in 1 pack\n" in shown
    assert "compact:  would rewrite 1 pack and free 3.0 MiB\n" in shown
    assert store.objects() == objects
    assert b"compact:" not in store("info", "--at", "1").stdout
    store("compact")
    assert round((before - store.json("info")[0]["stored_bytes"]) / MIB, 1) == 3.0


@pytest.mark.parametrize(
    "words", ["--help", "man", "completion zsh", "ls . -l", "ls . --json", "log .", "info ."]
)
def test_a_pipe_without_a_reader_is_no_error_to_report(local, words):
    local.add({"a": b""})
    reading, writing = os.pipe()
    os.close(reading)
    assert floeberg(*words.split(), stdout=writing, cwd=local.url, status=-13).stderr == b""
    os.close(writing)
