"""--filter on the commands that take it."""

import random

import pytest
from support.command import read_tree, traffic

FILES = {path: path.encode() for path in ["a/1", "a/2", "b/3", "b/4"]}


@pytest.fixture
def scored(local, tmp_path):
    """The files are labelled in version 2, all but b/4."""
    local.add(FILES)
    (tmp_path / "labels.csv").write_text("path,score\na/1,0.5\na/2,0.90\nb/3,10\n")
    local("annotate", tmp_path / "labels.csv")
    return local


def test_ls_and_get(scored, tmp_path):
    assert scored.paths("--filter", "score > 0.8") == ["a/2", "b/3"]
    assert scored.paths("a", "--filter", "score > 0.1", "--where", "score=0.5") == ["a/1"]
    scored("get", tmp_path / "out", "--filter", "score is null or score = 0.9")
    assert sorted(read_tree(tmp_path / "out")) == ["a/2", "b/4"]
    assert "(nearest: 'score')" in scored.fails("ls", "--filter", "scor > 0.8")
    assert "no file has the label 'score'" in scored.fails("ls", "--filter", "score > 0.8", "--at", "1")
    assert "(score <here>=> 1)" in scored.fails("ls", "--filter", "score => 1", status=2)
    assert b"(nearest: 'score')" in scored("ls", "--where", "Score=10").stderr
    assert not scored("ls", "--where", "score=11").stderr


def test_ls_reads_no_label_that_it_does_not_name(scored, tmp_path):
    rows = [f"{path},{random.Random(path).randbytes(400_000).hex()}\n" for path in FILES]
    (tmp_path / "notes.csv").write_text("path,note\n" + "".join(rows))
    scored("column", "note", "string")
    scored("annotate", tmp_path / "notes.csv")
    result = scored("ls", "--filter", "score > 0", "--stats")
    assert result.stdout == b"a/1\na/2\nb/3\n"
    assert traffic(result)["bytes_read"] < 400_000


@pytest.mark.parametrize("command", [["rm"], ["purge", "--yes"]])
def test_a_slip_removes_nothing(scored, command):
    for empty in ["", " "]:
        scored.fails(*command, "--filter", empty, status=2)
    assert "(nearest: 'score')" in scored.fails(*command, "--filter", "scor is null", "--ignore-missing")
    assert "(nearest: 'score')" in scored.fails(*command, "--filter", "scor > 1")
    assert "single quotes" in scored.fails(*command, "--filter", 'path != "a"')
    assert scored.paths() == sorted(FILES)


def test_rm(scored):
    assert not scored.json("rm", "--filter", "true", "--from", "-", input=b"")[-1]["committed"]
    assert "'c'" in scored.fails("rm", "c", "--filter", "true")
    assert scored.json("rm", "--filter", "score < 1", "--dry-run")[-1]["removed"] == 2
    assert scored.json("rm", "a", "a/2", "b/4", "--filter", "score > 0.8")[-1]["removed"] == 1
    assert scored.json("rm", "--filter", "score is null")[-1]["removed"] == 1
    assert scored.paths() == ["a/1", "b/3"]


def test_purge_follows_a_file_to_its_latest_labels(scored):
    purge = ["purge", "--yes", "--filter"]
    scored("mv", "b", "c")
    scored("annotate", "-", input=b"path,score\nc/3,0\nc/4,1\n")
    for earlier in ["score is null", "score = 10"]:
        assert "only with other labels than now" in scored.fails(*purge, earlier)
    assert "'c/3' is a copy of 'b/3'" in scored.fails(*purge, "path like 'b/%'")
    scored(*purge, "score > 0.95")
    assert scored.paths() == ["a/1", "a/2", "c/3"]
    assert scored.paths("--at", "1") == ["a/1", "a/2", "b/3"]


def test_purge_asks_about_a_matching_file_that_was_overwritten(scored):
    purge = ["purge", "--yes", "--filter", "score > 0.8"]
    scored.add({"a/2": b"another"})
    scored("annotate", "-", input=b"path,score\na/2,0\n")
    assert "until other bytes took the same path, such as 'a/2'" in scored.fails(*purge)
    assert b"warning" not in scored(*purge, "--changed", "keep").stderr
    assert scored.paths("--at", "1") == ["a/1", "a/2", "b/4"]


def test_purge_spares_files_that_matched_only_earlier(scored):
    purge = ["purge", "--yes", "--filter"]
    scored("rm", "a/1")
    assert b"not erased: 3 paths met the filter only" in scored(*purge, "score is null").stderr
    assert scored.paths("--at", "1") == ["a/1", "a/2", "b/3"]
    scored(*purge, "score < 0.6")
    assert scored.paths("--at", "1") == ["a/2", "b/3"]
    assert "no file ever met the filter" in scored.fails(*purge, "modified < '1999-01-01'")
    scored("restore", "1")
    assert "'b/3'" in scored.fails(*purge, "score > 1")
    scored(*purge, "score > 0", "--changed", "erase")
    assert scored.paths() == []
    assert b"no file has the label" in scored(*purge, "score > 0", "--ignore-missing").stderr
