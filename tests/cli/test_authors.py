"""Who made each version."""

import os
import pwd

import pytest
from support.command import edit_metadata, on_terminal, write_tree


def authors(store, *words):
    return [entry["author"] for entry in reversed(store.json("log", *words))]


def test_every_version_has_its_author_and_upkeep_keeps_it(local, monkeypatch):
    table = local.scratch / "labels.csv"
    table.write_text("path,score\na,1\n")
    commands = [
        ("add", write_tree(local.new_folder(), {"a": b"1", "b": b"2", "c": b"3"})),
        ("annotate", table),
        ("column", "score", "long"),
        ("mv", "b", "d"),
        ("restore", "3"),
        ("restore", "5", "d"),
        ("compact",),
        ("repair", "-m", "noted"),
    ]
    local(
        "add", write_tree(local.new_folder(), {"first": b"0"}), env={**os.environ, "FLOEBERG_AUTHOR": "Zoë"}
    )
    expected = ["Zoë"]
    for number, words in enumerate(commands):
        expected.append(f"{words[0]} <{number}@example.org>")
        monkeypatch.setenv("FLOEBERG_AUTHOR", expected[-1])
        if words[0] == "repair":
            local.write("metadata/version-hint.text", b"x")
        local(*words)
    assert authors(local) == expected
    assert authors(local, "first") == ["Zoë"]
    assert "+1 -0  by Zoë\n" in local("log").stdout.decode()

    monkeypatch.setenv("FLOEBERG_AUTHOR", "janitor")
    local("purge", "c", "--yes")
    assert authors(local) == expected
    moved = type(local)(local.url + "-moved", local.scratch)
    os.rename(local.url, moved.url)
    moved("relocate")
    assert authors(moved) == expected

    for name in moved.objects_like("metadata/", ".metadata.json"):
        moved.write(name, moved.read(name)[:-20])
    moved("repair")
    assert authors(moved)[: len(expected)] == expected


def test_the_login_name_is_the_default(local, monkeypatch):
    monkeypatch.setenv("FLOEBERG_AUTHOR", "")
    monkeypatch.setenv("LOGNAME", "first")
    monkeypatch.setenv("USER", "second")
    local.add({"a": b""})
    monkeypatch.delenv("LOGNAME")
    local.add({"b": b""})
    monkeypatch.setenv("USER", "\x1b[2J")
    local.add({"c": b""})
    monkeypatch.delenv("USER")
    local.add({"d": b""})
    own = {user.pw_uid: user.pw_name for user in reversed(pwd.getpwall())}.get(os.geteuid())
    assert authors(local) == ["first", "second", None, own]


@pytest.mark.parametrize(
    ("author", "fault"),
    [
        ("é" * 128 + "x", "257 bytes, past the limit of 256"),
        ("a\udcff", "not valid UTF-8 at byte 1"),
        ("a\nb", "control character at byte 1"),
        ("ab\x9b", "control character at byte 2"),
    ],
)
def test_a_bad_author_stops_only_writers(local, monkeypatch, author, fault):
    monkeypatch.setenv("FLOEBERG_AUTHOR", "é" * 128)
    local.add({"a": b"1"})
    objects = local.objects()
    monkeypatch.setenv("FLOEBERG_AUTHOR", author)
    message = local.fails("rm", "a")
    assert "FLOEBERG_AUTHOR" in message
    assert fault in message
    assert (local.objects(), authors(local)) == (objects, ["é" * 128])


def test_another_writers_author_stays_text(local):
    local.add({"a": b"1"})
    edit_metadata(
        local, lambda table: table["snapshots"][-1]["summary"].update({"floeberg.author": "\x1b[2J"})
    )
    assert authors(local) == ["\x1b[2J"]
    assert b"\x1b" not in on_terminal("log", local.url, stream="stdout")
