"""The examples of docs/commands.md. Each section starts afresh, since a reader may start at any."""

import contextlib
import shutil
from pathlib import Path

import pytest
from support.archives import tar_of
from support.command import write_tree
from support.mounts import mount_point
from support.pages import examples_of, run_shell
from support.samples import fill

import floeberg

# What a section's examples print, or what a command prints after them.
OUTCOMES = {
    "add": ("floeberg cat store member.txt; floeberg cat s3://bucket/photos 2025/new.jpg", b"unpackednew"),
    "ls": ("", b" photos/2024/b.jpg\n"),
    "cat": ("", b"a.txtb.txt" + b"v" * 1024),
    "get": ("cat out/photos/2024/b.jpg; zstd -dc train.tar.zst | tar t", b"btrain/1.jpg\n"),
    "stat": ("", b'"offset":'),
    "rm": ("floeberg diff store 2", b"D\tphotos/2019/a.jpg\n"),
    "mv": ("floeberg cat store archive/2024/b.jpg", b"written\nb"),
    "cp": ("floeberg cat store best/a.txt photos-v1/cat.jpg", b"a.txtmeow"),
    "annotate": ("floeberg ls store --where label=letter", b"\na.txt\n"),
    "column": ("", b"score\tdouble\n"),
    "log": ("", b"append"),
    "diff": ("", b"M\tphotos/cat.jpg\n"),
    "tag": ("floeberg tag store", b"january\t2\t"),
    "branch": ("floeberg diff store 2", b"A\tnew.jpg\n"),
    "merge": ("floeberg diff store 2", b"A\tchecked/new.jpg\n"),
    "restore": ("floeberg cat store photos/cat.jpg", b"meow"),
    "info": ("", b"metadata.json"),
    "pull": ("cat work/photos/cat.jpg", b"hiss"),
    "push": ("floeberg cat store new.txt", b"new\n"),
    "status": ("", b"folder\tD\ta.txt\n"),
    "verify": ("wc -c damaged.txt", b"0 damaged.txt"),
    "compact": ("", b"pack"),
    "gc": ("floeberg cat store photos/cat.jpg --at 1", b"meow"),
    "purge": ("cat erased.txt", b"letters/1.txt\n"),
    "repair": ("floeberg cat store photos/cat.jpg", b"hiss"),
    "reindex": ("", b"index"),
    "relocate": ("floeberg rm copy a.txt --json", b'"removed":1'),
    "upgrade": ("", b"format 2"),
    "warm": ("", b"object"),
    "mount": ("rmdir -v clips", b"clips"),
    "inspect": ("", b'"kind":"vector"'),
    "completion": ("complete -p floeberg", b" floeberg\n"),
    "man": ("", b"FLOEBERG"),
}


def test_every_command_has_an_example():
    sections = {example.section for example in examples_of("docs/commands.md")}
    assert sections == set(OUTCOMES)


@pytest.fixture
def stand_ins(store, s3, bucket):
    store.tag("train-v1")
    fill(store, {"photos/cat.jpg": b"hiss"})
    [vectors] = Path("store/data").glob("*.puffin")
    shutil.copy(vectors, "deletes.puffin")
    write_tree(
        Path(),
        {"shards/0.tar": tar_of({"member.txt": b"unpacked"}), "labels.csv": b"path,label\na.txt,letter\n"},
    )
    s3.put("raw/a.jpg", b"raw")
    # No version of a new store is as old as the example's date, and mandoc is the `man` that the tests have.
    return {**bucket, "2025-01-31": "2999-01-31", "man -l -": "mandoc"}


@pytest.mark.parametrize("section", OUTCOMES)
def test_section(section, stand_ins, s3):
    examples = [example for example in examples_of("docs/commands.md", "sh") if example.section == section]
    for name, files in {"photos": {"cat.jpg": b"meow"}, "clips": {"intro.mp4": b"v" * 2000}}.items():
        if section != "add" and f"s3://bucket/{name}" in examples[0].text:
            fill(floeberg.open(f"{s3.url}/{name}", create=True), files).close()
    afterwards, expected = OUTCOMES[section]
    examples.append(examples[0]._replace(text=afterwards))
    with mount_point(Path("clips").absolute()) if section == "mount" else contextlib.nullcontext():
        assert expected in run_shell(examples, stand_ins, answers=b"y\n")


def test_completion_in_zsh():
    [example] = examples_of("docs/commands.md", "zsh")
    script = f"autoload -U compinit; compinit -uD\n{example.text}print $_comps[floeberg]"
    assert run_shell([example._replace(text=script)]) == b"_floeberg\n"
