"""Tables of labels."""

import pytest
from support.command import write_tree

import floeberg


def test_add_and_annotate_take_a_table(store, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a").write_text("1")
    table = tmp_path / "labels.csv"
    table.write_text("path;k\r\na;猫\r\n", encoding="shift_jis")
    with store.transaction() as tx:
        tx.add(tmp_path / "in", "raw", attributes=table, encoding="shift_jis")
    assert store.stat("raw/a").attributes == {"k": "猫"}

    table.write_text('{"path":"raw/a","k":null,"n":1}\n{"path":"gone","n":2}\n')
    with store.transaction() as tx:
        with pytest.raises(FileNotFoundError, match=r"line 2 of .*labels\.csv names 'gone'"):
            tx.annotate_from(table)
        with pytest.warns(RuntimeWarning, match="left out 1 of 2 rows"):
            tx.annotate_from(table, ignore_missing=True)
    assert store.stat("raw/a").attributes == {"n": 1}


def test_a_share_takes_only_its_own_rows(store, tmp_path):
    source, table = write_tree(tmp_path / "in", {"a": b"", "b": b""}), tmp_path / "labels.csv"
    table.write_text("path,k\na,1\nb,2\ncats/0.jpg,3\n")
    with store.transaction() as tx:
        tx.add(source, attributes=table, through="a")
    assert (tx.result["added"], tx.result["replaced"], store.stat("a").attributes) == (1, 0, {"k": "1"})


@pytest.mark.parametrize("prefix", ["", "p"])
def test_a_share_refuses_a_table_that_names_no_file(store, tmp_path, prefix):
    source, table = write_tree(tmp_path / "in", {"a.jpg": b"", "n.jpg": b""}), tmp_path / "labels.csv"
    table.write_text("path,k\nn,1\n")
    with store.transaction() as tx:
        tx.add(source, attributes=table, through="m", prefix=prefix)  # the row is another share's
    with pytest.raises(FileNotFoundError, match=r"path_template='\{path\}\.jpg'"), store.transaction() as tx:
        tx.add(source, attributes=table, after="m", prefix=prefix)
    with store.transaction() as tx:
        with pytest.warns(RuntimeWarning, match="left out 1 of 1 rows"):
            tx.add(source, attributes=table, after="m", prefix=prefix, ignore_missing=True)
        with pytest.warns(RuntimeWarning, match="no row of .* names a file of this share"):
            tx.add(source, attributes=table, after="m", prefix=prefix, unpack=True)


def test_a_transaction_takes_the_keywords_and_names_them(store, tmp_path):
    source, table = write_tree(tmp_path / "in", {"1.jpg": b""}), tmp_path / "labels.tsv"
    table.write_text('id\tk\n1\t"x, y"\n1\t\n')
    with store.transaction() as tx:
        with pytest.raises(ValueError, match="may not hold whole paths: give path_column=NAME"):
            tx.add(source, attributes=table, quotes="csv", through="z")
        tx.add(source, attributes=table, path_template="{id}.jpg", gather=True, quotes="csv")
    assert store.stat("1.jpg").attributes == {"id": ["1", "1"], "k": ["x, y", None]}

    table.write_text("photo,k\n/set/1.jpg,z\n")
    with store.transaction() as tx:
        with pytest.raises(FileNotFoundError, match="give path_root='/set'"):
            tx.annotate_from(table, path_column="photo")
        tx.annotate_from(table, path_column="photo", path_root="/set")
    assert store.stat("1.jpg").attributes["k"] == "z"


def test_read_labels(tmp_path):
    table = tmp_path / "labels.csv"
    table.write_bytes(b"path,k\nb,\na,\xe9\n")
    assert floeberg.read_labels(table, encoding="cp1252") == {"a": {"k": "é"}, "b": {}}
    with pytest.raises(ValueError, match=r"line 3 of .* is not valid UTF-8: .* with encoding=NAME"):
        floeberg.read_labels(table)
    with pytest.raises(FileNotFoundError):
        floeberg.read_labels(tmp_path / "absent")
