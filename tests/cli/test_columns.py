"""floeberg column."""

from support.command import LocalStore


def test_a_column_is_made_listed_filled_from_csv_and_deleted(tmp_path):
    store, table = LocalStore(str(tmp_path / "store"), tmp_path), tmp_path / "labels.csv"
    table.write_text("path,score,note\na,0.50,x\nb,n/a,y\n")
    store.add({"a": b"1", "b": b"2"}, "--attributes", table)
    assert "'score' of 'b' is \"n/a\"" in store.fails("column", "score", "double")
    assert "needs a TYPE" in store.fails("column", "score", status=2)
    table.write_text("path,score\nb,2\n")
    store("annotate", table)
    assert store.json("column", "score", "double")[-1]["replaced"] == 2
    assert store.json("column") == [{"name": "score", "type": "double"}]
    assert store.json("column", "--at", "2") == store.json("diff", "2") == []
    assert not store.json("annotate", table)[-1]["committed"]

    table.write_text(f'path,box\na,"{[*range(99)]}"\n')
    store("column", "box", "long[]")
    store("annotate", table)
    [found] = store.json("ls", "--where", "score=0.5")
    assert found["attributes"] == {"note": "x", "score": 0.5, "box": [*range(99)]}
    store("column", "score", "-d")
    assert store.attributes()["b"] == {"note": "y", "score": 2.0}


def test_a_date_in_another_form_is_refused_with_the_right_one(local):
    local.add({"a": b""})
    for kind in ["date", "timestamp"]:
        local("column", "day", kind)
        refusal = local.fails("annotate", "-", input=b"path,day\na,04/03/2025\n")
        assert f"of type {kind}: write it as in 2025-01-31" in refusal
