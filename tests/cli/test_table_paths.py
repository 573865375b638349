"""How the rows of a table find their files, and what the command says when one does not."""

import json
import shlex
import tarfile

import pytest
from support.command import MIB, Store, is_sanitized, peak_memory, write_tree


def add(store, source, table, *words, **options):
    return store("add", source, "--attributes", "-", *words, input=table.encode(), **options)


def values(store):
    return {path: keys["k"] for path, keys in store.attributes().items()}


@pytest.mark.parametrize(
    ("table", "flag"),
    [
        ("id,k\n7,x", "--path-template 'train/{id}.jpg'"),
        ("file_name,k\n7.jpg,x", "--path-template 'train/{file_name}'"),
        ('[{"image":"train/7","k":"x"}]', "--path-template '{image}.jpg'"),
        ("path,k\ndata/train/7.jpg,x", "--path-root 'data'"),
        ("path,k\nC:\\my set\\train\\7.jpg,x", "--path-root 'C:/my set'"),
        ("path,k\n/elsewhere/train/7.jpg,x", "--path-root '/elsewhere'"),
    ],
)
def test_the_error_shows_the_near_file_and_a_flag_that_works(local, tmp_path, table, flag):
    others = [f"test/{i}x.jpg" for i in range(210)] + [f"train/{i}x.jpg" for i in range(210)]
    source = write_tree(tmp_path / "in", dict.fromkeys([*others, "train/7.jpg"], b""))
    advice = f"There is 'train/7.jpg': to name it, give {flag}"
    assert advice in add(local, source, table, status=1).stderr.decode()
    local("add", source)
    assert advice in local.fails("annotate", "-", input=table.encode())
    local("annotate", "-", *shlex.split(flag), input=table.encode())
    assert values(local) == {"train/7.jpg": "x"}


def test_a_filter_does_not_hide_that_no_row_names_a_file(local, tmp_path):
    source = write_tree(tmp_path / "in", {"1.jpg": b"", "2.jpg": b"", "2": b"", "3.txt": b""})
    said = add(local, source, "id,k\n1,x\n", "--include", "*.jpg", status=1).stderr
    assert b"--path-template '{id}.jpg'" in said
    assert (
        b"left out 2 of 2"
        in add(local, source, "id,k\n0,x\n1,x", "--include=*.jpg", "--ignore-missing").stderr
    )
    for path in ["2", "3.txt", "4.txt"]:
        assert not add(local, source, f"path,k\n{path},x\n", "--include", "*.jpg", "-q").stderr


def test_a_file_that_is_only_like_the_name_is_shown(local):
    local.add({"Cat.png": b""})
    said = local.fails("annotate", "-", input=b"id,k\ncat.jpg,x")
    assert "There is 'Cat.png'" in said and "--path-template" in said and "--path-column" in said


def test_windows_and_absolute_paths_label_files_as_they_are_written(local, tmp_path):
    names = ["a", "b", "c", "d", "e e", "f"]
    real = write_tree(tmp_path / "real", {f"x/{name}": bytes([i]) * MIB for i, name in enumerate(names)})
    (tmp_path / "link").symlink_to(real)
    paths = ["x\\a", f"{real}/x/b", f"{tmp_path}/link/x/c", f"{real}/x\\d", (real / "x/e e").as_uri(), "x/f"]
    table = "path,k\n" + "".join(f"{path},{name}\n" for path, name in zip(paths, names, strict=True))
    result = add(local, "link/", table, "--prefix", "in", "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["bytes_written"] < 6.1 * MIB
    assert values(local) == {f"in/x/{name}": name for name in names}


def test_the_prefix_with_windows_and_absolute_paths(local, tmp_path):
    source = write_tree(tmp_path / "in", {"a": b"", "x/a": b""})
    add(local, source, f"path,k\nx\\a,1\n{source}/x/a,2\n", "--prefix", "x")
    add(local, source / "a", f"path,k\n{source}/a,3\n")
    assert values(local) == {"x/a": "1", "x/x/a": "2", "a": "3"}
    assert "no such file" in add(local, source / "a", f"path,k\n{source}/x/a,4", status=1).stderr.decode()


def test_a_path_outside_the_sources_names_no_file(local, tmp_path):
    source = write_tree(tmp_path / "train", {"a": b"", "b": b""})
    table = f"path,k\n{tmp_path}/train2/a,1\n{source}/b,2\n"
    assert "line 2 of standard input" in add(local, source, table, status=1).stderr.decode()
    assert b"left out 1 of 2 rows" in add(local, source, table, "--ignore-missing").stderr
    assert values(local) == {"b": "2"}


def test_urls_name_the_objects_of_a_source(local, s3):
    s3.put("photos/a", b"1")
    add(local, f"{s3.url}/photos/", f"path,k\n{s3.url}/photos/a,1\n")
    assert values(local) == {"a": "1"}


def test_a_file_of_that_very_name_comes_first(local, tmp_path):
    source = write_tree(tmp_path / "in", {"d/a": b"", "d\\a": b"", "d/b": b"", "d\\b": b""})
    add(local, source, "path,k\nd\\a,1\nd\\b,2\nd/b,3\n")
    assert values(local) == {"d\\a": "1", "d\\b": "2", "d/b": "3"}
    local("annotate", "-", input=b"path,k\nd\\a,4\n")
    assert values(local) == {"d\\a": "4", "d\\b": "2", "d/b": "3"}


def test_backslashes_in_an_archives_names(local, tmp_path):
    def archive(*names):
        with tarfile.open(tmp_path / "in.tar", "w") as tar:
            for name in names:
                tar.addfile(tarfile.TarInfo(name))
        return tmp_path / "in.tar"

    for names in [("d/a", "d\\a"), ("d\\a", "d/a")]:
        assert b"fits two files" in add(local, archive(*names), "path,k\nd\\a,1", "--unpack", status=1).stderr
    add(local, archive("d\\a", "d/b"), "path,k\nd\\a,1\nd\\b,2", "--unpack")
    assert values(local) == {"d\\a": "1", "d/b": "2"}


def test_two_spellings_of_a_path_may_not_disagree(local):
    local.add({"d/a": b""})
    said = local.fails("annotate", "-", input=b"path,k\nd/a,1\nd\\a,2\n")
    assert "line 3 of standard input repeats 'd/a' from line 2" in said


def test_five_captions_for_a_file(local, tmp_path):
    source, captions = write_tree(tmp_path / "in", {"a": b""}), ["e", "d", "c", "b", "a"]
    table = "image,k\n" + "".join(f"a,{caption}\n" for caption in captions)
    assert b"give --gather" in add(local, source, table, status=1).stderr
    add(local, source, table, "--gather")
    assert values(local) == {"a": captions}


def test_quotes_and_the_column_can_be_chosen(local):
    local.add({"a": b""})
    table = b'photo\tk\na\t"x, y"\n'
    assert "--path-column NAME" in local.fails("annotate", "-", input=table)
    assert "--quotes text" in local.fails("annotate", "-", "--path-column=photo", input=table)
    for quotes, wanted in [("text", '"x, y"'), ("csv", "x, y")]:
        local("annotate", "-", "--path-column=photo", "--quotes", quotes, input=table)
        assert values(local) == {"a": wanted}
    assert "text or csv" in local.fails("annotate", "-", "--quotes=none", status=2)
    assert "not both" in local.fails("annotate", "-", "--path-column=a", "--path-template={a}", status=2)


def test_flags_of_tables_need_a_table(local, tmp_path):
    assert "--gather is for the rows of --attributes" in local.fails("add", tmp_path, "--gather", status=2)


def test_a_listing_gives_the_same_labels(local, tmp_path):
    files, other = {"a": b"1", "d/b": b"", "plain": b""}, Store(str(tmp_path / "other"), tmp_path)
    local.add(files)
    local("annotate", "-", input=b'{"path":"a","size":"XL","attributes":[1.50]}\n{"path":"d/b","k":{}}')
    other("add", write_tree(tmp_path / "same", files))
    other("annotate", "-", input=local("ls", "-r", "--json").stdout)
    assert (
        other.attributes()
        == local.attributes()
        == {"a": {"size": "XL", "attributes": [1.5]}, "d/b": {"k": {}}}
    )
    for words in [("ls",), ("stat", "a")]:
        assert not other.json("annotate", "-", input=local(*words, "--json").stdout)[0]["committed"]


def test_a_long_array_takes_bounded_memory(local, tmp_path):
    if is_sanitized():
        pytest.skip("sanitizers hold on to freed memory")
    local.add({"a": b""})
    with (tmp_path / "table").open("w") as file:
        file.write("[")
        file.writelines(['{"path":"a"}' + " " * 10000 + ","] * 6000)
        file.write('{"path":"a","k":1}]')
    assert peak_memory("annotate", local.url, tmp_path / "table") < 40 * MIB
    assert values(local) == {"a": 1}
