"""The pages as a whole: no example goes unrun, no link leads nowhere, and no Python call is left out."""

import inspect
import re

import pytest
from support.pages import examples_of
from support.programs import ROOT

import floeberg

PAGES = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")),
]
# Their commands are the benchmarks, which take too long here.
MEASUREMENTS = ["docs/performance.md", "docs/scale.md"]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


@pytest.mark.parametrize("page", [page for page in PAGES if page not in MEASUREMENTS])
def test_a_test_takes_the_examples(page):
    assert not re.findall(r"(?m)^    floeberg .*", prose_of(ROOT / page)), "fence it, so that it is run"
    tests = [test.read_text() for test in (ROOT / "tests").rglob("test_*.py")]
    assert not examples_of(page) or any(f'"{page}"' in test and "examples_of" in test for test in tests)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(ROOT / page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose_of(target))
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []


@pytest.mark.parametrize("kind", [floeberg.Store, floeberg.View, floeberg.Transaction])
def test_the_reference_has_every_call_and_argument(kind):
    reference = (ROOT / "docs/python.md").read_text()
    code = " ".join(
        re.findall(r"`[^`]+`", prose_of(ROOT / "docs/python.md") + prose_of(ROOT / "docs/engines.md"))
    )
    for name, method in inspect.getmembers(kind, callable):
        if not name.startswith("_"):
            assert re.search(rf"[`.]{name}\(", reference), name
            arguments = list(inspect.signature(method).parameters)[1:]
            assert [word for word in arguments if not re.search(rf"\b{word}\b", code)] == [], name


def test_the_reference_has_every_error():
    reference = (ROOT / "docs/python.md").read_text()
    assert [
        name for name in floeberg.__all__ if name.endswith("Error") and f"{name}` |" not in reference
    ] == []
