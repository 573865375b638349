"""A LIST, as people and programs save one."""

import codecs
import gzip

import pytest
from support.command import json_lines, write_tree

WANTED = ["a b", "d/é€", "\U0001f9ca"]
LINES = "".join(path + "\n" for path in WANTED)


@pytest.fixture
def choose(local):
    """Gives a LIST to a dry run of `rm`."""
    local.add(dict.fromkeys([*WANTED, "other", "cr\rinside", "lf\ninside", " spaced"], b""))
    return lambda text, *words, **options: local(
        "rm", "--from", "-", "-n", "--json", *words, input=text, **options
    )


def chosen(result):
    return [line["path"] for line in json_lines(result.stdout)[:-1]]


@pytest.mark.parametrize(
    "text",
    [
        LINES.encode(),
        LINES.rstrip().encode(),
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r\n").encode(),
        LINES.replace("\n", "\r\r\n").encode(),
        LINES.replace("\n", "\r").encode(),
        ("\n" + LINES.replace("\n", "\n\r\n \t\n")).encode(),
        b"".join(line.encode("utf-8-sig") for line in LINES.splitlines(keepends=True)),
        (LINES * 2).encode(),
        "".join(f"./{path}\n" for path in WANTED).encode(),
        gzip.compress(LINES.encode(), mtime=0),
        codecs.BOM_UTF16_LE + LINES.replace("\n", "\r\n").encode("utf-16-le"),
        codecs.BOM_UTF16_BE + LINES.encode("utf-16-be"),
        # A surrogate pair lies across the reader's pieces of 32 KiB.
        codecs.BOM_UTF16_LE + ("\n" * (16382 - LINES.index(WANTED[2])) + LINES).encode("utf-16-le"),
    ],
    ids=lambda text: str(text[:12]),
)
def test_spellings(choose, text):
    result = choose(text)
    assert (chosen(result), result.stderr) == (WANTED, b"")


def test_line_breaks_in_paths(choose):
    assert chosen(choose(b"lf\ninside\0\0cr\rinside\0a b", "-0")) == ["a b", "cr\rinside", "lf\ninside"]
    assert chosen(choose(b"other\ncr\rinside\n")) == ["cr\rinside", "other"]


def test_other_encodings(choose):
    text = "a b\r\nd/é€\r\n".encode("cp1252")
    assert b"with --encoding NAME" in choose(text, status=1).stderr
    assert chosen(choose(text, "--encoding", "cp1252")) == WANTED[:2]
    result = choose("d/é€".encode("mac_roman"), "--encoding", "macintosh")
    assert (chosen(result), result.stderr) == (["d/é€"], b"")


@pytest.mark.parametrize(
    ("line", "sign"),
    [
        ("Path", "looks like a table's header"),
        ("path;label", "looks like a table's header"),
        ('"a b"', "is in quotes"),
        ("a b;;", "ends in a separator"),
        ("a b\tcat", "holds a tab"),
        ("d\\é€", "holds a backslash"),
    ],
)
def test_a_line_from_a_spreadsheet_is_a_path_but_gets_a_warning(choose, line, sign):
    result = choose(f"\n{line}\nother\n".encode(), "--ignore-missing")
    assert chosen(result) == ["other"]
    assert f"line 2 of standard input {sign}" in result.stderr.decode()


@pytest.mark.parametrize("line", ["d/a ", '"d/a"', "d\\a", "d/a;", "d/a\tcat", "path,k\nd/a,1"])
def test_such_a_line_is_refused_where_it_would_leave_a_file_in(local, tmp_path, line):
    source = write_tree(tmp_path / "in", {"d/a": b"", "b": b""})
    local("add", source)
    for words in [
        ("add", source, "--exclude-from"),
        ("verify", "--absent"),
        ("purge", "b", "--yes", "--ignore-missing", "--from"),
    ]:
        said = local.fails(*words, "-", input=line.encode())
        assert "line 1 of standard input" in said and "give -0" in said
    assert local.version() == 1


def test_such_a_path_can_be_given_with_nul(local, tmp_path):
    source = write_tree(tmp_path / "in", {"d\\a": b"", "b": b"", "c": b""})
    local("add", source, "--exclude-from", "-", "-0", input=b"d\\a\0c\0")
    assert local.paths() == ["b"]
    local("add", source, "--exclude-from", "-", input=b"Path\nc\n")
    assert local.paths() == ["b", "d\\a"]


def test_spaces_are_kept_with_a_warning(choose):
    result = choose(b"other\n spaced\n")
    assert chosen(result) == [" spaced", "other"]
    assert b"line 2 of standard input starts or ends with white space" in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"other\n\xea\xee\xf8\xea\xe0\n", "line 2 of standard input is not valid UTF-8"),
        (LINES.encode("utf-16-le")[:8], "--encoding NAME, such as utf-16le"),
        (b"other\0a b\0", "give -0"),
        (b"a\0b\0", "give -0"),
        (LINES.encode("utf-16")[:-1], "not valid UTF-16"),
        ("a\ud83e\n".encode("utf-16", "surrogatepass"), "line 1 of standard input is not valid UTF-16"),
        (b"other\ra b\n", "line 2 of standard input ends in LF"),
        (b"other\n" + b"x" * 5000, "line 2 of standard input is longer"),
        (b"other\n../a b\n", "'../a b'"),
    ],
    ids=range(9),
)
def test_refusals(choose, text, message):
    assert message in choose(text, "--ignore-missing", status=1).stderr.decode()


def test_lists_add_to_the_operands(store, tmp_path):
    store.add(dict.fromkeys("abcd", b""))
    (tmp_path / "one").write_text("b\n")
    (tmp_path / "two").write_text("c\n")
    lists = ["--from", tmp_path / "one", "--from", tmp_path / "two"]
    assert sorted(store.files("a", *lists)) == ["a", "b", "c"]
    store("rm", "a", *lists)
    assert store.paths() == ["d"]


def test_an_empty_list_names_nothing(store):
    store.add({"a": b""})
    assert store.files("--from", "/dev/null") == {}
    store("rm", "-r", "--from", "-", input=b"\n")
    assert store.version() == 1


def test_an_unreadable_list(local, tmp_path):
    assert "No such file" in local.fails("add", tmp_path, "--exclude-from", tmp_path / "absent")
    assert "Is a directory" in local.fails("add", tmp_path, "--exclude-from", tmp_path)
    assert "NUL" in local.fails("add", tmp_path, "--exclude-from", "/dev/zero")
    assert local.objects() == []
