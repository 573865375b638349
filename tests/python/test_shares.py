"""Adding a source range by range, and cutting it into ranges of like weight."""

import bisect
import itertools
import random

import pytest
from support.command import write_tree
from support.proxy import Reply

from floeberg import _core, _shares

NAMES = ["a-", "a.b/c", "a/b/c", "a/b0", "a/é", "a0", "é/x"]


@pytest.fixture(params=["disk", "s3"])
def source(request, tmp_path):
    if request.param == "disk":
        return str(write_tree(tmp_path / "in", dict.fromkeys(NAMES, b"abc")))
    s3 = request.getfixturevalue("s3")
    for name in NAMES:
        s3.put(name, b"abc")
    return s3.url


def survey(store, source, after=None, through=None, most=100):
    return [
        (name.decode(), size)
        for name, size in _core.survey(store, source, "", [], [], False, after, through, most)
    ]


def test_a_range_takes_exactly_its_names(store, source):
    bounds = [None, "", "a", "a/", "a/b", "a/b/c", "a/b/d", "a/\U0010ffff", "é/x"]
    for after, through in itertools.product(bounds, repeat=2):
        inside = [name for name in NAMES if (after or "") < name and (through is None or name <= through)]
        assert survey(store, source, after, through) == [(name, 3) for name in inside]
    assert len(survey(store, source, most=2)) == 2
    with store.transaction() as tx:
        tx.add(source, "in", after="a.b/c", through="a/é")
        with pytest.raises(ValueError, match="mirror"):
            tx.add(source, "in", after="a", mirror=True)
    assert [entry.path for entry in store.list("in")] == ["in/a/b/c", "in/a/b0", "in/a/é"]
    with pytest.raises(FileNotFoundError):
        survey(store, source + "/missing")


def test_a_range_lists_one_page_of_a_long_prefix(store, s3, proxy):
    page = "".join(
        f"<Contents><Key>{s3.prefix}/m{n:04}</Key><Size>1</Size><ETag>e</ETag>"
        "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
        for n in range(1000)
    )
    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>"
    proxy.rule = lambda _: Reply(body=f"<ListBucketResult>{more}{page}</ListBucketResult>".encode())
    assert len(survey(store, s3.url + "/", "m", "m0009")) == 10
    assert [request.query["start-after"] for request in proxy.requests] == [f"{s3.prefix}/m"]


LAYOUTS = {
    "flat": lambda n, _: f"data/file-{n:07}.jpg",
    "nested": lambda n, _: f"{n // 5000}/{n // 100 % 50:02}/{n}",
    "hashes": lambda _, generate: generate.randbytes(8).hex(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_listing_spreads_and_shares_are_even(layout):
    generate = random.Random(1)
    names = sorted(LAYOUTS[layout](n, generate) for n in range(100_000))
    listed, rounds = [], []

    def inside(after, through):
        end = len(names) if through is None else bisect.bisect_right(names, through)
        return names[bisect.bisect_right(names, after or "") : end]

    def look(spans):
        rounds.append(spans)
        for span in spans:
            files = [(name, 100) for name in inside(*span)[:100]]
            listed.extend(name for name, _ in files)
            yield _shares.digest(span, files, len(files) == 100)

    shares = [inside(*span) for span in _shares.plan(look, 8, None)]
    assert sorted(listed) == names == [name for share in shares for name in share]
    assert len(rounds) < 60  # one machine would take 1,000
    assert len(shares) == 8 and max(map(len, shares)) < 12_600


def test_few_files_and_heavy_files():
    def plan(files, workers):
        return _shares.plan(lambda spans: [_shares.digest(spans[0], files, False)], workers, None)

    assert plan([], 8) == plan([("a", 0)], 8) == [(None, None)]
    assert plan([("a", 8 << 30), ("b", 1), ("c", 8 << 30)], 1) == [(None, "a"), ("a", "b"), ("b", None)]
