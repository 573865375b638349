"""The tutorial, from top to bottom on S3. Each output that it shows is what the example before it prints."""

import contextlib
import io
import re
from pathlib import Path

from support.command import read_tree
from support.pages import SHELLS, examples_of, run_python
from support.programs import run

import floeberg


def matches(shown, printed):
    """Three dots stand for a size or a time."""
    return re.fullmatch(re.escape(shown).replace(r"\.\.\.", r"\S+( \w+)?"), printed)


def test_the_page_runs_and_shows_what_it_prints(bucket, monkeypatch):
    monkeypatch.setenv("FLOEBERG_AUTHOR", "ada")
    names, printed = {}, ""
    for example in examples_of("docs/curating.md"):
        if example.language == "text":
            assert matches(example.text, printed), f"line {example.line}:\n{printed}"
        elif example.language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                run_python([example], bucket, names)
            printed = output.getvalue()
        else:
            result = run(*SHELLS["sh"], example.code(bucket))
            printed = (result.stdout + result.stderr).decode()

    assert sorted(read_tree(Path("doubtful"))) == ["raw/040.pgm", "raw/126.pgm"]
    url = bucket["s3://bucket"] + "/skies"
    with floeberg.open(url) as store, floeberg.open(url, at="v1") as release:
        pulled = {path: data for path, data in read_tree(Path("work")).items() if not path.startswith(".")}
        assert pulled == {entry.path: data for entry, data in store.view(filter="split = 'test'").scan()}
        assert (len(release), len(store), len(pulled)) == (199, 198, 40)
        assert store.stat("raw/161.pgm").attributes == release.stat("raw/161.pgm").attributes
        assert len(release.view(filter="label = 'night' and score > 0.5")) == 0
