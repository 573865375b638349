"""Flags, help and wrong calls."""

import re
import shlex

import pytest
from support.command import floeberg, write_tree
from support.programs import ROOT

MANUAL = (ROOT / "docs/commands.md").read_text()
COMMANDS = re.findall(r"^\| \[`([a-z]+)[ `]", MANUAL, re.MULTILINE)


def test_version():
    assert re.fullmatch(rb"floeberg \d+\.\d+\.\d+\n", floeberg("--version").stdout)


def test_overview_and_manual_list_the_same_commands():
    overview = floeberg("--help").stdout.decode()
    assert sorted(re.findall(r"^  (?!floeberg)([a-z]+) ", overview, re.MULTILINE)) == sorted(COMMANDS)
    assert floeberg("help").stdout.decode() == overview


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_that_are_valid_calls(command, tmp_path):
    text = floeberg(command, "--help").stdout.decode()
    assert floeberg("help", command).stdout.decode() == text
    assert max(map(len, text.splitlines())) <= 100
    examples = re.findall(rf"^  floeberg ({command} [^>\n]*)", text, re.MULTILINE)
    assert examples
    status = 0 if command in ("completion", "man") else 1
    for example in examples:  # they fail for want of their files, and not as wrong calls
        floeberg(*shlex.split(example.replace("s3://", "")), status=status, cwd=tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_manual_has_every_flag(command):
    assert f"\n## {command}\n" in MANUAL
    flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", floeberg(command, "-h").stdout.decode(), re.MULTILINE)
    assert "--json" in flags
    assert [flag for flag in flags if not re.search(rf"`{flag}[` ]", MANUAL)] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("", "no command"),
        ("verfy s", "did you mean 'verify'?"),
        ("sl s", "did you mean 'ls'?"),
        ("delete s a", "did you mean 'rm'?"),
        ("merg s", "did you mean 'merge'?"),
        ("hlep", "did you mean 'help'?"),
        *[(f"{typed} s", f"unknown command '{typed}'\n") for typed in ["purg", "prge", "pur", "gx", "rn"]],
        ("umount m", "fusermount3 -u"),
        ("ls s -R", "did you mean '--recursive'?"),
        ("completion fish", "bash or zsh"),
        ("frobnicate", "unknown command 'frobnicate'\n"),
        ("add s d --mirorr", "did you mean '--mirror'?"),
        ("add s d --dry", "did you mean '--dry-run'?"),
        ("add s d --exlude=x", "did you mean '--exclude'?"),
        ("add s d -mirror", "did you mean '--mirror'?"),
        ("cat s -x", "goes after --"),
        ("ls s --mirror", "ls does not take --mirror"),
        ("add s d -r", "add does not take -r"),
        ("rm s a --at 1", "rm does not take --at"),
        ("ls s --at", "--at needs a value"),
        ("ls s --at ''", "--at needs a value"),
        ("ls s --at 1 --at 2", "given twice"),
        ("ls s --json=yes", "takes no value"),
        ("ls", "ls needs a STORE"),
        ("add s", "add needs a SOURCE"),
        ("get s", "get needs a DEST"),
        ("get s s3://bucket/out", "local folder"),
        ("rm s", "rm needs a PATH"),
        ("rm s -r ''", "PATH is empty"),
        ("add '' d", "STORE is empty"),
        ("stat s a b", "too many arguments for stat: 'b'"),
        *[
            (f"cat s a --range={text}", "OFFSET:LENGTH")
            for text in ["5", ":5", "-1:5", "1:2:3", "1:x", "1-5"]
        ],
        ("cat s a --range 18446744073709551616:1", "OFFSET:LENGTH"),
    ],
)
def test_wrong_call(call, message, tmp_path):
    result = floeberg(*shlex.split(call), status=2, cwd=tmp_path)
    assert message in result.stderr.decode()
    assert b"Usage: floeberg" in result.stderr
    assert result.stdout == b""
    assert list(tmp_path.iterdir()) == []


def test_flags_go_anywhere(local):
    local.add({"d/a": b"1"})
    local.add({"d/b": b"2"})
    spellings = [
        ["ls", local.url, "d", "-r", "-0", "--at", "1"],
        ["--at=1", "-0r", "ls", local.url, "d"],
        ["ls", "--recursive", local.url, "--at", "1", "--null", "--", "d"],
    ]
    assert [floeberg(*words).stdout for words in spellings] == [b"d/a\0"] * 3


def test_two_dashes_end_the_flags(local):
    local.add({"--help": b"1", "-r": b"2", "-": b"3", "--": b"4"})
    assert local("cat", "-", "--", "--help", "-r", "--").stdout == b"3124"
    local("rm", "-qm--json", "--", "-r")
    assert local.json("log")[0]["message"] == "--json"


def test_spellings_of_a_store(local, tmp_path):
    floeberg("add", "store/", write_tree(tmp_path / "in", {"a": b"1"}), cwd=tmp_path)
    for url in [local.url, local.url + "/", f"file://{local.url}", "./in/../store"]:
        assert floeberg("cat", url, "a", cwd=tmp_path).stdout == b"1"
    assert "gs://" in floeberg("ls", "gs://bucket/x", status=1).stderr.decode()
