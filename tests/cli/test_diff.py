"""What diff says of content and labels, to scripts and to people."""

import json

import pytest
from support.command import on_terminal


def annotate(store, rows):
    table = store.scratch / "labels.jsonl"
    table.write_text("".join(json.dumps({"path": path, **labels}) + "\n" for path, labels in rows.items()))
    store("annotate", table)


@pytest.fixture
def curated(local):
    local.add({name: name.encode() for name in "abcde"})
    annotate(local, {name: {"label": "cat", "score": 0.5} for name in "abcd"})
    local("tag", "old")
    annotate(local, {"a": {"label": "dog", "score": None}, "b": {"label": "lynx"}, "c": {"id": 2**63 - 1}})
    local.add({"b": b"new", "f": b"f"})
    local("mv", "c", "g")
    local("rm", "d")
    return local


SUMMARY = """\
From version 2 to 6: 1 added, 1 removed, 1 moved, 2 changed
  content: 1 file
  labels: 3 files
    label: 2
    id: 1
    score: 1
"""


def test_scripts_get_values_and_plain_lines(curated):
    a, b, d, f, g = curated.json("diff", "old")
    assert (a["content_changed"], b["content_changed"], g["content_changed"]) == (False, True, False)
    assert a["attributes_changed"] == {"label": ["cat", "dog"], "score": [0.5, None]}
    assert b["attributes_changed"] == {"label": ["cat", "lynx"]}
    assert (g["change"], g["from"], g["attributes_changed"]) == ("R", "c", {"id": [None, 2**63 - 1]})
    assert (d, f) == ({"change": "D", "path": "d"}, {"change": "A", "path": "f"})
    plain = curated("diff", "old")
    assert (plain.stdout, plain.stderr.decode()) == (b"M\ta\nM\tb\nD\td\nA\tf\nR\tc\tg\n", SUMMARY)
    quiet = curated("diff", "old", "-q")
    assert (quiet.stdout, quiet.stderr) == (plain.stdout, b"")
    [counts] = curated.json("diff", "old", "--summary")
    assert counts.pop("keys") == {"id": 1, "label": 2, "score": 1}
    assert list(counts.values()) == [2, 6, 1, 1, 1, 2, 1, 3]
    assert curated.json("diff", "6", "--summary")[0]["keys"] == {}


def test_people_get_values_and_a_summary(curated):
    shown = on_terminal("diff", curated.url, "old", stream="stdout")
    assert shown == curated("diff", "old", "-l").stdout
    assert shown.decode().splitlines() == [
        'M\ta\tlabel: "cat" -> "dog", score: 0.5 -> null',
        'M\tb\tcontent, label: "cat" -> "lynx"',
        "D\td",
        "A\tf",
        f"R\tc\tg\tid: null -> {2**63 - 1}",
    ]
    assert curated("diff", "old", "--summary").stdout.decode() == SUMMARY
    assert curated("diff", "6", "--summary").stdout == b"From version 6 to 6: no changes\n"


def test_a_filter_may_match_either_side(curated):
    everything = curated.json("diff", "old")
    for condition, paths in [
        ("label = 'dog'", "a"),
        ("label = 'cat'", "abdg"),
        ("label = 'dog' and score = 0.5", ""),
        ("label is null", "f"),
        ("path = 'c'", "g"),
        ("path in ('g', 'e', 'd')", "dg"),
        ("path = 'c' and id > 0", ""),
        ("size = 3 or id > 0", "bg"),
    ]:
        wanted = [change for change in everything if change["path"] in paths]
        assert curated.json("diff", "old", "--filter", condition) == wanted, condition
        assert len(curated("diff", "old", "-q", "--filter", condition).stdout.splitlines()) == len(paths)


def test_a_filter_is_checked_and_narrows_the_summary(curated):
    assert "'label'" in curated.fails("diff", "old", "--filter", "lable = 'dog'")
    assert curated.json("diff", "old", "--summary", "--filter", "id > 0")[0]["keys"] == {"id": 1}
    curated("mv", "e", "a", "--force")
    assert curated("diff", "6", "--filter", "label = 'dog'").stdout == b"R\te\ta\n"


def test_labels_neither_flood_nor_steer_a_terminal(local):
    local.add({"a": b"a", "b": b"b"})
    local("column", "embedding", "double[]")
    many = {f"key{n:02}": n for n in range(30)}
    vector = [n / 7 for n in range(512)]
    annotate(
        local,
        {"a": {"embedding": vector, "\x1b[2J": "\x9b2J" + "é" * 999}, "b": {"embedding": vector, **many}},
    )
    for stream in ("stdout", "stderr"):
        shown = on_terminal("diff", local.url, "1", stream=stream).decode()
        assert len(shown) < 600
        assert "\x1b[2J" not in shown
        assert "\x9b" not in shown
    assert "labels: 2 files\n    embedding: 2\n" in shown
    assert shown.endswith("    and 12 more keys\n")
    assert local.json("diff", "1")[0]["attributes_changed"]["embedding"] == [None, vector]

    annotate(local, {"a": {"key00": 1, "embedding": vector[::-1]}})
    before = str(local.version() - 1)
    assert b"    key00: 1\n  not compared without -l: embedding, in 1 file\n" in local("diff", before).stderr
    assert b"embedding: 1\n" in local("diff", before, "-l").stderr
