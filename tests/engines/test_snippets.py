"""The snippets of docs/engines.md, run in order."""

import re

import pytest
from support.engines import JARS, load_iceberg
from support.programs import ROOT

pytestmark = pytest.mark.engines


@pytest.mark.filterwarnings("ignore:rebuilding the index")
def test_snippets(spark, tmp_path, monkeypatch):
    import duckdb

    page = (ROOT / "docs" / "engines.md").read_text()
    snippets = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(snippets) == page.count("```") // 2 > 5
    # The session is running, so it takes no more jars. It has to have the ones that the page names.
    artifact, version = re.search(r'"org\.apache\.iceberg:(.*):(.*)"', page).groups()
    assert (JARS / f"{artifact}-{version}.jar").exists()
    load_iceberg(duckdb.default_connection())
    monkeypatch.chdir(tmp_path)
    names = {}
    for number, snippet in enumerate(snippets):
        exec(compile(snippet, f"snippet {number}", "exec"), names)
