"""The snippets of docs/engines.md, run in order."""

import contextlib
import re

import pytest
from support.command import read_tree
from support.duckdb_extensions import load_iceberg
from support.engines import JARS
from support.pages import examples_of, run_python

pytestmark = pytest.mark.engines


def test_the_snippets_run_and_leave_spark_no_way_to_change_the_store(spark, tmp_path, monkeypatch):
    import duckdb
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    snippets = examples_of("docs/engines.md")
    assert {snippet.language for snippet in snippets} == {"python"}
    # The session is running, so it takes no more jars. It has to have the ones that the page names.
    code = "".join(snippet.text for snippet in snippets)
    artifact, version = re.search(r'"org\.apache\.iceberg:(.*):(.*)"', code).groups()
    assert (JARS / f"{artifact}-{version}.jar").exists()
    load_iceberg(duckdb.default_connection())
    monkeypatch.chdir(tmp_path)
    run_python(snippets)

    assert "spark.sql.catalog" not in code
    objects = read_tree(tmp_path / "store")
    for view in ("files", "tagged"):
        for statement in ("DELETE FROM {} WHERE size > 0", "INSERT INTO {0} SELECT * FROM {0}"):
            with contextlib.suppress(PySparkException, Py4JJavaError):
                spark.sql(statement.format(view))
        spark.sql(f"DROP TABLE {view} PURGE")
        assert not spark.catalog.tableExists(view)
    assert read_tree(tmp_path / "store") == objects
