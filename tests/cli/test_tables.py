"""A TABLE, as people, spreadsheets and programs save one."""

import codecs
import csv
import gzip
import io
import json
import lzma
import random

import pytest

ROWS = [
    ["path", "label", "caption", "état"],
    ["a b.jpg", "cat", 'A cat, "asleep";\nin a box', "007"],
    ["d/é€.jpg", "lynx", "", "1,5"],
    ["c.jpg", "", "Œuf\t\\", "null"],
]
WANTED = {
    row[0]: {key: cell for key, cell in zip(ROWS[0][1:], row[1:], strict=True) if cell} for row in ROWS[1:]
}


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


CLEAN = saved()
OBJECTS = [{"path": path, **keys} for path, keys in WANTED.items()]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in OBJECTS)


def under(header):
    return saved([header, *ROWS[1:]])


@pytest.fixture
def annotate(local):
    local.add(dict.fromkeys([*WANTED, "a", "b", " a"], b"1"))

    def run(table, *words, **options):
        data = table if isinstance(table, bytes) else table.encode()
        return local("annotate", "-", *words, input=data, **options).stderr.decode()

    return run


SPELLINGS = {
    "clean": (CLEAN, ""),
    "semicolons": (saved(delimiter=";"), ""),
    "tabs": (saved(delimiter="\t"), ""),
    "bars": (saved(delimiter="|"), ""),
    "all quoted": (saved(quoting=csv.QUOTE_ALL), ""),
    "CRLF": (CLEAN.replace("\n", "\r\n"), ""),
    "CRLF twice": (saved(lineterminator="\r\r\n"), ""),
    "CR": (CLEAN.replace("\n", "\r"), ""),
    "CR, and LF in cells": (saved(lineterminator="\r", quoting=csv.QUOTE_ALL), ""),
    "no last line end": (CLEAN.rstrip("\n"), ""),
    "mark": (CLEAN.encode("utf-8-sig"), ""),
    "Excel's Unicode text": (saved(delimiter="\t", lineterminator="\r\n").encode("utf-16"), ""),
    "UTF-16BE": (codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"), ""),
    "UTF-32": (CLEAN.encode("utf-32"), ""),
    "empty rows": (saved([[], ROWS[0], ["", "", "", ""], ROWS[1], ["  "], *ROWS[2:], [""] * 9]), ""),
    "empty columns": (saved([["", *row, "", ""] for row in ROWS]), ""),
    "reversed": (saved([row[::-1] for row in ROWS]), ""),
    "spaces in the header": (under([f" {name}\u00a0" for name in ROWS[0]]), ""),
    "spaces around cells": (
        "".join(" , ".join(saved([[cell]])[:-1] for cell in row) + "\n" for row in ROWS),
        "",
    ),
    "capitals": (
        under([name.upper() for name in ROWS[0]]),
        "names like 'LABEL', which become keys like 'label'",
    ),
    "title case": (under([name.title() for name in ROWS[0]]), "names like 'Label'"),
    "title": ('[Draft] 5" disks; by path\n,,,\n' + CLEAN, "line 3 of standard input starts the table"),
    "sep=": ("sep=;\r\n" + saved(delimiter=";"), ""),
    "row numbers": (saved([[i or "", *row] for i, row in enumerate(ROWS)]), "first column no name"),
    "joined": (saved(ROWS[:2]).encode("utf-8-sig") + CLEAN.encode("utf-8-sig"), ""),
    "from find": (saved([ROWS[0], *(["./" + row[0], *row[1:]] for row in ROWS[1:])]), ""),
    "tabs, all quoted": (saved(delimiter="\t", quoting=csv.QUOTE_ALL), ""),
    "tabs and CR": (saved(delimiter="\t").replace("\n", "\r"), ""),
    "file_name": (under(["file_name", *ROWS[0][1:]]), ""),
    "File Name": (under(["File Name", *map(str.title, ROWS[0][1:])]), "give --path-column 'File Name'"),
    "title above image": ("Export,,,\n" + under(["image", *ROWS[0][1:]]), "line 2 of standard input starts"),
    "from Windows": (CLEAN.replace("d/", ".\\d\\"), ""),
    "gzip": (gzip.compress(CLEAN.encode("utf-16"), mtime=0), ""),
    "JSON array": (json.dumps(OBJECTS), ""),
    "JSON array, indented": (json.dumps(OBJECTS, indent=1).replace("\n", "\r\n"), ""),
    "JSON Lines, indented": ("\n".join(json.dumps(row, indent=1) for row in OBJECTS), ""),
    "JSON Lines with NaN": (LINES.replace('"label": "lynx"', '"caption": NaN, "label": "lynx"'), ""),
    "JSON Lines": (LINES, ""),
    "JSON Lines from Windows": (("\n" + LINES + " \n").replace("\n", "\r\n").encode("utf-16"), ""),
}


@pytest.mark.parametrize(("table", "warning"), SPELLINGS.values(), ids=SPELLINGS)
def test_spellings(local, annotate, table, warning):
    said = annotate(table)
    assert local.attributes() == WANTED
    assert warning in said and said.count("\n") == bool(warning)


@pytest.mark.parametrize(
    ("table", "wanted", "warning"),
    [
        ("path,ImageID,imageid\na,1,2", {"a": {"ImageID": "1", "imageid": "2"}}, ""),
        ('path,k\n" a"," x "\na, x ', {" a": {"k": " x "}, "a": {"k": "x"}}, ""),
        ("path,k\n a,x", {"a": {"k": "x"}}, "line 2 of standard input has white space around 'a'"),
        ('path,k\na,5" disk', {"a": {"k": '5" disk'}}, ""),
        ('path\tk\na\t"No," she said', {"a": {"k": '"No," she said'}}, ""),
        ('path\tk\na\t"x\nb\t5"', {"a": {"k": '"x'}, "b": {"k": '5"'}}, ""),
        ("path;k, long\na;1,5", {"a": {"k, long": "1,5"}}, ""),
        ('path,"two\nlines"\na,x', {"a": {"two\nlines": "x"}}, ""),
        ("path,k,l\na,x", {"a": {"k": "x"}}, "line 2 of standard input has 2 of 3 cells"),
        ("path,k,l\na,x,\nb,,\na,x,y", {"a": {"k": "x", "l": "y"}}, ""),
        ("path,k\na,path\nb,k", {"a": {"k": "path"}, "b": {"k": "k"}}, ""),
        ("path,k\n", {}, ""),
        ('{"n":12345678901234567890123,"p\\u0061th":"\\u0061"}', {"a": {"n": 12345678901234567890123}}, ""),
        ('{"path":"a","in":{"path":[1,null]},"s":""}', {"a": {"in": {"path": [1, None]}, "s": ""}}, ""),
    ],
    ids=range(14),
)
def test_readings(local, annotate, table, wanted, warning):
    said = annotate(table)
    assert local.attributes() == wanted
    assert warning in said and said.count("\n") == bool(warning)


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1251", "кошка"), ("shift_jis", "猫、表"), ("cp1258", "meo"), ("utf-16le", "é")]
)
def test_another_encoding_can_be_named(local, annotate, encoding, word):
    annotate(f"path,k\na,{word}".encode(encoding), "--encoding", encoding)
    assert local.attributes() == {"a": {"k": word}}


def test_a_named_encoding_is_held_to(annotate):
    assert "line 2 of standard input is not valid utf-8" in annotate(
        b"path,k\na,\xe9\n", "--encoding=utf-8", status=1
    )
    for name in ["klingon", "utf-8//IGNORE"]:
        assert f"the encoding '{name}' is unknown" in annotate(CLEAN, "--encoding", name, status=1)


NOT_UTF8 = (
    "line 3 of standard input is not valid UTF-8: save it as UTF-8, or name its encoding with --encoding"
)
REFUSALS = [
    ("\n \n", "standard input is empty"),
    ("\nphoto,label\na,x\n", "line 2 of standard input is no header"),
    ("a\nb\n" * 100, "line 1 of standard input is no header"),
    ("path,k,k\n", "line 1 of standard input has two columns named 'k'"),
    ("Path,k,K\n", "two columns named 'k'"),
    ("path,k,PATH\n", "two columns named path"),
    ('"x,path,y",k\n', "line 1 of standard input has no column named path"),
    ('two\nlines",path\n', "line 2 of standard input has a stray quote"),
    ("path,k\na,x\nb,1,5\n", "line 3 of standard input has '5' in column 3, which has no name"),
    ("path,k\n,kg\n", "line 2 of standard input has values, but no path"),
    ('path,k\na,"x\nb,y\n', "line 2 of standard input opens a quote that is never closed"),
    ('path,k\na,"x\nb,"y"\n', "line 2 of standard input has a quoted cell that goes on"),
    ('path,k\na,"say \\"x\\""\n', "double those inside it"),
    ("path,k\na,x\rb,y\n", "line 2 of standard input has a line end of another kind"),
    ("path,k\ra,x\nb,y\r", "line 2 of standard input has a line end of another kind"),
    (
        'path,k\na,"x\ny"\nb,y\na,z\n',
        "line 5 of standard input repeats 'a' from line 2, and gives 'k' another value",
    ),
    ("path,k\na,x\nTotal,1\n", "line 3 of standard input names 'Total', but there is no such file"),
    ("path,k\nd,x\n", "line 2 of standard input names 'd'"),
    ("path,k\nd\\x,x\n", "line 2 of standard input names 'd/x', but there is no such file"),
    ("path,k\nd/e\u0301€.jpg,x\n", "same Unicode form"),
    ("path,k\n/home/a,x\n", "There is 'a': to name it, give --path-root '/home'"),
    ("path,k\n../a,x\n", "line 2 of standard input names no file: the path '../a' has a '.' or '..' part"),
    ("path,k\na,x\0\n", "line 2 of standard input holds a NUL"),
    *(
        (f"path,k\na,x\nb,{word}\n".encode(encoding), NOT_UTF8)
        for encoding, word in [("cp1252", "café"), ("cp1250", "žluťoučký"), ("shift_jis", "猫")]
    ),
    (b"path,k\na,\xc3\xa9\nb,\xe9\n", NOT_UTF8),
    (b"path,k\na,x\nb,\xf4\x90\x80\x80\n", NOT_UTF8),
    (
        CLEAN.encode("utf-16-le")[:28],
        "line 1 of standard input holds a NUL: save it as UTF-8, or name its encoding",
    ),
    ("path,k\na,x\n".encode("utf-16")[:-1], "line 2 of standard input is not valid UTF-16"),
    (lzma.compress(b"path,k\n", preset=0), "is compressed with xz"),
    (b"PK\3\4\x14\0", "is a workbook"),
    ("path,k\na," + "x" * (1 << 20), "line 2 of standard input has attributes past the limit"),
    ("path,k\na," + "x" * (5 << 20), "line 2 of standard input is longer than"),
    ('path,k\na,"' + "x\n" * (3 << 20), "line 2 of standard input opens a quote that is not closed within"),
    ("path,k\na" + "," * 70000, "line 2 of standard input has more than 65536 cells"),
    ('[\n{"path":"a"}', "line 1 of standard input starts a JSON array that is never closed"),
    ('[{"path":"a"},\n7]', "line 2 of standard input is no row of a JSON array"),
    ('[{"path":"a"},{"path":"c"}]', "item 2 of standard input names 'c'"),
    ('[\n{"path":"a"},{"path" "c"}]', "line 2 of standard input has item 2 of a JSON array, which is no row"),
    ('{"path":"a"\n{"path":"b"}\n', "line 1 of standard input starts a JSON object that is never closed"),
    ('{"path":"a}\n{"path":"b"}\n', "line 1 of standard input is no row of JSON Lines"),
    ('{"all":[' + '{"path":"a"},' * 90000, "not closed within the limit of 1048576 bytes"),
    ('{"path":"a"}\n{"path":"b",}', "line 2 of standard input is no row of JSON Lines"),
    ('{"path":"a","k":Infinity}', "line 1 of standard input is no row of JSON Lines"),
    ('{"path":"a","path":"b"}', "duplicate"),
    ('{"photo":"a"}', "--path-column NAME. Its columns are 'photo'"),
    ('{"path":"a"}\n{"file":"b"}', 'as its "path"'),
    ('{"path":[7]}', 'as its "path"'),
    ('{"path":"a\\u0000b"}', "without NUL"),
    ('{"path":"a","k":null}\n{"path":"a","k":1}', "line 2 of standard input repeats 'a' from line 1"),
]


def test_refusals(local, annotate):
    objects = local.objects()
    for table, message in REFUSALS:
        assert message in annotate(table, status=1)
    assert local.objects() == objects


@pytest.mark.parametrize("seed", range(6))
def test_what_the_csv_module_writes_is_read_back(local, seed):
    dice = random.Random(seed)
    paths = [f'{i},;"é' for i in range(40)]
    local.add(dict.fromkeys(paths, b""))
    # Long enough for every kind of character to meet the end of a piece that is read.
    cells = {
        path: ["".join(dice.choices('ab ,;\t|"\n\\é\U0001f9ca', k=dice.choice([1, 3, 5000]))) for _ in "xy"]
        for path in paths
    }
    table = saved(
        [["x", "path", "y"], *([x, path, y] for path, (x, y) in cells.items())],
        delimiter=",;\t"[seed % 3],
        lineterminator=dice.choice(["\n", "\r\n"]),
        quoting=csv.QUOTE_ALL,
    )
    local("annotate", "-", input=table.encode(["utf-8", "utf-16"][seed % 2]))
    assert local.attributes() == {path: {"x": x, "y": y} for path, (x, y) in cells.items()}
