"""The examples of docs/fsspec.md."""

import fsspec
import pandas
from support.pages import examples_of, run_python
from support.samples import fill

import floeberg
from floeberg.fsspec import FileSystem


def test_examples(s3, bucket, capsys):
    table = pandas.DataFrame({"n": [1, 2]})
    tables = {"tables/a.parquet": table.to_parquet(), "tables/a.csv": table.to_csv().encode()}
    store = fill(floeberg.open(f"{s3.url}/prefix", create=True), {**tables, "old/a": b"1"})
    # Only an installed package has the entry point by which fsspec finds it.
    fsspec.register_implementation("floeberg", FileSystem, clobber=True)
    run_python(examples_of("docs/fsspec.md", "python"), bucket)
    assert capsys.readouterr().out == "b'10' False\n"
    store.refresh()
    assert FileSystem(store).ls("", detail=False) == ["grid", "notes.txt", "tables", "total"]
    assert (store.log()[0]["added"], len(store.view("grid/c"))) == (10, 10)
