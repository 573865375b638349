"""The snippets of docs/engines.md, run in order."""

import re

import pytest
from support.engines import JARS, load_iceberg
from support.pages import examples_of, run_python

pytestmark = pytest.mark.engines


@pytest.mark.filterwarnings("ignore:rebuilding the index")
def test_snippets(spark, tmp_path, monkeypatch):
    import duckdb

    snippets = examples_of("docs/engines.md")
    assert {snippet.language for snippet in snippets} == {"python"}
    # The session is running, so it takes no more jars. It has to have the ones that the page names.
    code = "".join(snippet.text for snippet in snippets)
    artifact, version = re.search(r'"org\.apache\.iceberg:(.*):(.*)"', code).groups()
    assert (JARS / f"{artifact}-{version}.jar").exists()
    load_iceberg(duckdb.default_connection())
    monkeypatch.chdir(tmp_path)
    run_python(snippets)
