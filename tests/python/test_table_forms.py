"""The forms in which data sets publish their labels, and what is read from each."""

import csv
import gzip
import io
import json
import random
import struct
import zlib

import pyarrow
import pytest

import floeberg


@pytest.fixture
def read(tmp_path):
    def run(table, **options):
        (tmp_path / "table").write_bytes(table if isinstance(table, bytes) else table.encode())
        return floeberg.read_labels(tmp_path / "table", **options)

    return run


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


# ---- The file's column ----


@pytest.mark.parametrize(
    "name",
    [
        *("file_name", "filename", "file", "filepath", "file_path", "FileName", "fname", "slice_file_name"),
        *("image", "img_path", "image_name", "audio_filepath", "id", "ImageId"),
    ],
)
def test_a_usual_name_is_found(read, name):
    assert read(f"k,{name}\nx,a\n") == read(json.dumps({"k": "x", name: "a"})) == {"a": {"k": "x"}}


def test_the_best_name_wins(read):
    assert read("id,image,path\n1,2,a\n") == {"a": {"id": "1", "image": "2"}}
    assert read("image_id,image\n1,a\n") == {"a": {"image_id": "1"}}
    assert read('{"Path":1,"path":"a"}') == {"a": {"Path": 1}}


@pytest.mark.parametrize("table", ["image,k,file\na,x,b\n", '[{"image":"a","k":"x","file":"b"}]'])
def test_several_usual_names_need_a_choice(read, table):
    with pytest.raises(ValueError, match="choose with path_column=NAME among 'image', 'file'"):
        read(table)
    assert read(table, path_column="FILE") == {"b": {"image": "a", "k": "x"}}


def test_a_value_is_not_taken_for_a_header(read):
    with pytest.raises(ValueError, match=r"line 1 of .* is no header.* path_column=NAME.* path_template="):
        read("photo,kind\na,image\n")


def test_a_chosen_column_keeps_the_capitals_of_the_others(read):
    assert read("Image Index,Age\na,1\n", path_column="Image Index") == {"a": {"Age": "1"}}


@pytest.mark.parametrize("table", ["id,fold\n7,2\n", '{"id":"7","fold":"2"}'])
def test_templates(read, table):
    labels = {"id": "7", "fold": "2"}
    assert read(table, path_template="fold{fold}/{id}.wav") == {"fold2/7.wav": labels}
    assert read(table, path_template="{{{ID:04d}}}{id:02}") == {"{0007}07": labels}
    with pytest.raises(ValueError, match=r"has no column named 'split'. Its columns are 'id', 'fold'"):
        read(table, path_template="{id}/{split}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path_template": "a.jpg"}, "names no column"),
        ({"path_template": "{id"}, "has a lone brace"),
        ({"path_template": "{id}}"}, "has a lone brace"),
        ({"path_template": "{}"}, "has empty braces"),
        ({"path_template": "{id}" * 17}, "limit of 16 columns"),
        ({"path_template": "{id}/{k}"}, "line 2 of .* no path in column 2"),
        ({"path_template": "{id}", "path_column": "id"}, "not both"),
        ({"path_column": "photo"}, "no line has a column 'photo'"),
        ({"path_column": "3"}, "line 1 of .* no path in column 3"),
        ({"quotes": "none"}, "quotes=text or quotes=csv"),
    ],
)
def test_options_that_do_not_fit(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("id,k\n7,\n", **options)


def test_a_table_without_a_header(read):
    table = 'A-1|"Well, he said|well\nA-2|no more."|no more\n'
    assert read(table, path_template="wavs/{1}.wav") == {
        "wavs/A-1.wav": {"column1": "A-1", "column2": '"Well, he said', "column3": "well"},
        "wavs/A-2.wav": {"column1": "A-2", "column2": 'no more."', "column3": "no more"},
    }
    assert read('"x, y",a\n', path_column="2") == {"a": {"column1": "x, y"}}
    with pytest.raises(ValueError, match=r"line 2 of .* in column 3, which has no name"):
        read("a,x\nb,y,z\n", path_column="1")


def test_a_root_is_dropped_where_it_is_a_whole_folder(read):
    table = "path,k\nC:\\set\\a,1\nC:/set/b,2\nC:/sets/c,3\n"
    assert list(read(table, path_root="C:\\set\\")) == ["C:/sets/c", "a", "b"]
    assert list(read("path,k\n../in/a,1\n", path_root="../in")) == ["a"]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("names", [["Weight\n(kg)"], ["a\n\nb", 'c\n"d"']])
def test_a_name_before_the_paths_may_have_line_breaks(read, separator, names):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([[*names, "path"], ["1"] * len(names) + ["a"]])
    assert read(text.getvalue()) == {"a": dict.fromkeys(names, "1")}


def test_many_rows_may_each_give_one_file_a_key(read):
    """Joining each row to all before it would take many minutes."""
    rows = [json.dumps({"path": "a", f"k{i}": 1}) for i in range(110_000)]
    assert list(read("\n".join(rows[:60_000] + rows[:9]))["a"]) == [f"k{i}" for i in range(60_000)]
    with pytest.raises(ValueError, match=r"line \d+ of .* repeats 'a' .* past the limit"):
        read("\n".join(rows))


# ---- Quotes ----


@pytest.mark.parametrize(
    "cells",
    [
        ['"Stop', "plain", 'now."'],
        ['"Stop', "", 'now."'],
        ['"Never closed', "plain"],
        ['"Whole"'],
        ['"Whole, with a comma"', 'a 5" disk'],
        ['"Whole, with a comma"', '"No," she said'],
        ['"One', '"Two', '"Three'],
    ],
)
@pytest.mark.parametrize("shape", ["{path}\t{k}\n", "{k}\t{path}\r\n", "{path}|{k}|{k}2\n\n"])
def test_published_quotes_are_text(read, cells, shape):
    rows = [{"path": "path", "k": "k"}, *({"path": f"{i}.mp3", "k": cell} for i, cell in enumerate(cells))]
    found = read("".join(shape.format(**row) for row in rows))
    assert {path: keys.get("k", "") for path, keys in found.items()} == {r["path"]: r["k"] for r in rows[1:]}


@pytest.mark.parametrize(
    ("cell", "text"),
    [('"say ""hi"""', 'say "hi"'), ('"two\nlines"', "two\nlines"), ('"a\ttab"', "a\ttab")],
)
def test_a_later_cell_shows_that_quotes_wrap(read, cell, text):
    assert read(f'path\tk\na\t"x, y"\nb\t{cell}\n') == {"a": {"k": "x, y"}, "b": {"k": text}}


@pytest.mark.parametrize(("end", "encoding"), [("\r\n", "utf-8"), ("\r\n", "utf-16"), ("\r", "utf-8")])
def test_excel_quotes_every_comma_in_a_tsv(read, end, encoding):
    table = end.join(["path\tk", "a\tcat", 'b\t"Yes, sir"', ""])
    assert read(table.encode(encoding)) == {"a": {"k": "cat"}, "b": {"k": "Yes, sir"}}
    with pytest.raises(ValueError, match=r"line 3 .* give quotes=text"):
        read(table.replace("cat", "cat, dog").encode(encoding))


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("cell", ["def f():\n\treturn 1", "a\tb\nc\td", "It cost\n12.50, at example.com"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_cell_may_hold_both_lines_and_separators(read, separator, cell, order):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(row[::order] for row in [["path", "k"], ["a.py", cell]])
    assert read(text.getvalue()) == {"a.py": {"k": cell}}


@pytest.mark.filterwarnings("ignore:.*the last count as empty")
@pytest.mark.parametrize(
    ("table", "as_text", "as_csv"),
    [
        ('path\tk\na\t"x, y"\n', ['"x, y"'], ["x, y"]),
        ('path\tk\na\t" x"\n', ['" x"'], [" x"]),
        ('path\tk\na\t5"\nb\t"""x"""\n', ['5"', '"""x"""'], ['5"', '"x"']),
        ('path\tk\na\t"x\nb\nc\ty"\n', ['"x', None, 'y"'], ["x\nb\nc\ty"]),
        ('path,k\na.jpg,"x\nb.jpg,y"\n', ['"x', 'y"'], ["x\nb.jpg,y"]),
        ('path,k\na.jpg,"x\nb.png,y"\n', ['"x', 'y"'], ["x\nb.png,y"]),
        ('path,k\n1,"x\n2,y"\n', ['"x', 'y"'], ["x\n2,y"]),
        ('path\tk\na.jpg\t"x\nb\ty"\n', ['"x', 'y"'], ["x\nb\ty"]),
        ('path\tk\tl\na.jpg\t"x\nb\ty"\n', ['"x', 'y"'], ["x\nb\ty"]),
        ('path\tk\r\na\t"x, y"\r\nb\tx, y\r\n', ['"x, y"', "x, y"], ["x, y", "x, y"]),
        ('path\tk\r\na\t"x, y"\r\nb\t"x"\r\n', ['"x, y"', '"x"'], ["x, y", "x"]),
        ('"path"\tk\na.jpg\t"x\nb.jpg\ty"\n', None, ["x\nb.jpg\ty"]),
    ],
)
def test_two_readings_need_a_choice(read, table, as_text, as_csv):
    with pytest.raises(ValueError, match=r"line 2 of .* give quotes=text .* or quotes=csv"):
        read(table)
    for quotes, wanted in [("text", as_text), ("csv", as_csv)]:
        assert not wanted or [keys.get("k") for keys in read(table, quotes=quotes).values()] == wanted


@pytest.mark.parametrize("quoting", [False, True])
def test_a_tsv_is_read_right_or_refused(read, quoting):
    dice, refused = random.Random(1), 0
    words = ["cat", "a dog", "one, two", '"Stop', 'now."', '"Yes"', '"Yes, sir"', 'a "big" one']
    words += ["two\nlines", "a\ttab", ""] if quoting else []
    for _ in range(300):
        rows = [[f"{i}.jpg", dice.choice(words), dice.choice(words)] for i in range(dice.randint(1, 4))]
        text = io.StringIO()
        if quoting:
            csv.writer(text, delimiter="\t").writerows([["path", "k", "l"], *rows])
        else:
            text.writelines("\t".join(row) + "\n" for row in [["path", "k", "l"], *rows])
        try:
            found = read(text.getvalue())
        except ValueError as error:
            assert "quotes=" in str(error)
            found = read(text.getvalue(), quotes="csv" if quoting else "text")
            refused += 1
        assert [[path, keys.get("k", ""), keys.get("l", "")] for path, keys in found.items()] == rows
    assert refused < (1 if quoting else 30)


# ---- JSON ----


def test_nan_is_an_empty_cell(read):
    row = {
        "a": float("nan"),
        "path": "NaN",
        "b": [1, float("nan")],
        "c": {"d": float("nan")},
        "e": float("nan"),
    }
    assert read(json.dumps(row)) == {"NaN": {"b": [1, None], "c": {"d": None}}}


def test_an_array_on_one_line_may_be_longer_than_a_line(read):
    dice = random.Random(2)
    texts = ["".join(dice.choices('\\"{}[], N\ufeffé', k=3000)) for _ in range(10)]
    wanted = {f"{i:05}": {"k": dice.choice(texts)} for i in range(2500)}
    table = json.dumps(
        [{"path": p, "n": float("nan"), **keys} for p, keys in wanted.items()], ensure_ascii=False
    )
    assert len(table) > 2 * (4 << 20)
    assert read(table) == wanted
    assert read("[]") == read("[\n]\n") == {}


def test_attributes_are_unwrapped_only_from_a_listing(read):
    listed = {"path": "a", "size": 1, "modified": "", "checksum": "", "mode": 1, "attributes": {"size": "XL"}}
    assert read(json.dumps(listed | {"k": 1})) == {"a": {"size": "XL", "k": 1}}
    assert read('{"path":"a","attributes":{"k":1}}') == {"a": {"attributes": {"k": 1}}}


# ---- Several rows for a file ----


def test_gather_keeps_rows_in_order_and_side_by_side(read):
    table = "path,k,l,m\na,z,,\nb,y,1,\na,z,2,\na,,3,\nc,,,\n"
    with pytest.raises(ValueError, match=r"line 5 of .* repeats 'a' from line 2.* give gather=True"):
        read(table)
    wanted = {"a": {"k": ["z", "z", None], "l": [None, "2", "3"]}, "b": {"k": ["y"], "l": ["1"]}, "c": {}}
    assert read(table, gather=True) == wanted
    rows = [{"path": "a", "k": k} for k in [9, [1], None, {"x": 1}, "0"]]
    assert read(json.dumps(rows), gather=True) == {"a": {"k": [row["k"] for row in rows]}}


def test_lists_are_held_to_the_limit_of_attributes(read):
    def table(extra):
        return f"path,k\na,{'x' * (1 << 19)}\na,{'x' * ((1 << 19) - len('{_k_:[__,__]}') + extra)}\n"

    assert len(json.dumps(read(table(0), gather=True)["a"], separators=",:")) == 1 << 20
    sparse = "".join(f'{{"path":"a","k{i}":1}}\n' for i in range(5000))
    for text in [table(1), sparse]:
        with pytest.raises(ValueError, match="takes its lists past the limit"):
            read(text, gather=True)


# ---- Compression ----


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_compressed_tables(read, compress):
    dice = random.Random(3)
    wanted = {str(i): {"k": dice.randbytes(20).hex()} for i in range(4000)}
    text = ("path,k\n" + "".join(f"{path},{keys['k']}\n" for path, keys in wanted.items())).encode()
    packed = compress(text[:999]) + compress(b"") + compress(text[999:])
    assert read(packed) == wanted
    for damaged in [packed[:-1], packed[:40000], packed[:5], packed + b"more text"]:
        with pytest.raises(ValueError, match=r"cannot decompress .* at byte \d+"):
            read(damaged)


def test_the_checksum_of_gzip_counts(read):
    text = b"path,k\na,1\n"
    with pytest.raises(ValueError, match="incorrect data check"):
        read(gzip.compress(text)[:-8] + struct.pack("<II", zlib.crc32(text) ^ 1, len(text)))


def test_what_a_compressed_table_gives_is_limited(read):
    with pytest.raises(ValueError, match=r"the first \d{4} bytes .* past the limit of 250 times"):
        read(zstd(b"[") + zstd(b"\t" * (1 << 20) + b"\n") * 10000)
    with pytest.raises(ValueError, match="window is past the limit of 128 MiB"):
        read(b"\x28\xb5\x2f\xfd\x00" + bytes([(28 - 10) << 3]) + b"\x01\0\0")
