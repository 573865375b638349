"""Names, listings and removal."""

import base64
import hashlib

import pytest
from support.proxy import Cut, Reply, error, every, first
from support.s3_driver import MIB, fails, noise

AWKWARD = [
    *["a+b", "a b", "a%2Bb", "a#b?c", "\u00e9.txt", "e\u0301.txt", "A.txt", "a.txt"],
    *["<&>\"'", "x=1&y=2", "~*:@,;$!()[]", "line\nfeed", "carriage\rreturn", "bell\a", "\U0001f9ca/ end "],
]


def page(*keys, token=None, size=1, more=""):
    entries = "".join(
        f"<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>2025-01-01T00:00:00Z</LastModified></Contents>"
        for key in keys
    )
    ending = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
    return Reply(200, f"<ListBucketResult>{entries}{ending if token else more}</ListBucketResult>".encode())


@pytest.fixture
def canned(mock, connect):
    """A backend whose server gives these replies in turn, and the last from then on."""

    def canned(*replies):
        server = mock(lambda _: replies[min(len(server.requests), len(replies)) - 1])
        return connect("s3://bucket/p", endpoint=server.endpoint), server

    return canned


def test_awkward_names_stay_distinct_under_an_awkward_prefix(minio, s3, connect):
    backend = connect(f"{s3.url}/p+q r%/")
    for name in AWKWARD:
        backend.put(name, name.encode())
    in_order = sorted(AWKWARD, key=str.encode)
    assert s3.names() == [f"p+q r%/{name}" for name in in_order]
    assert backend.names() == in_order
    for name in AWKWARD:
        assert backend.get(name) == name.encode()
        assert backend.names(prefix=name) == [name]
        assert backend.names(after=name) == in_order[in_order.index(name) + 1 :]
    backend.put("a+b c%", noise(9 * MIB))
    backend.call("remove", names=[*AWKWARD, "a+b c%"])
    assert s3.names() == []


def test_a_key_past_the_limit_is_refused_at_once(backend, proxy):
    name = "/".join(["n" * 100] * 11)
    for call in [lambda: backend.put(name, b""), lambda: backend.get(name)]:
        with fails("INVALID", "1024 bytes"):
            call()
    with fails("INVALID", "1024 bytes"):
        backend.call("remove", names=["a", name])
    assert not proxy.requests


def test_a_root_is_a_whole_folder_and_folder_markers_are_no_objects(s3, connect):
    for name in ["d/", "d/a", "d/empty/", "d2/b"]:
        s3.put(name, b"")
    assert connect(f"{s3.url}/d").names() == ["a"]
    assert connect("s3://tests").names(prefix=f"{s3.prefix}/d2") == [f"{s3.prefix}/d2/b"]


def test_a_start_outside_the_prefix(s3, backend):
    s3.put("m/1", b"")
    assert backend.names(prefix="m/", after="a") == ["m/1"]
    assert backend.names(prefix="m/", after="z") == []


def test_a_long_listing_and_its_removal(s3, backend, proxy):
    names = [f"{number:04}" for number in range(1010)]
    for name in names:
        backend.put(name, b"")
    proxy.take()
    assert backend.names() == names
    assert backend.names(limit=1003) == names[:1003]
    assert backend.names(limit=2, after="0500") == ["0501", "0502"]
    assert [request.query["max-keys"] for request in proxy.take()] == ["1000", "1000", "1000", "3", "2"]

    proxy.rule = every(2, Cut(), error(503, "SlowDown"))
    assert backend.names() == names
    proxy.rule = lambda _: None
    proxy.take()
    backend.call("remove", names=names)
    assert s3.names() == []
    assert len(proxy.requests) == 2
    for request in proxy.requests:
        assert base64.b64decode(request.headers["content-md5"]) == hashlib.md5(request.body).digest()


def test_a_listing_goes_on_past_empty_pages(canned):
    backend, server = canned(page(token="t+1="), page("p/a", token="t2"), page(token="t3"), page("p/b"))
    assert backend.names() == ["a", "b"]
    assert [r.query.get("continuation-token") for r in server.requests] == [None, "t+1=", "t2", "t3"]


def test_keys_are_decoded_only_if_the_server_has_encoded_them(canned):
    backend, _ = canned(page("p/a+%2B"), page("p/a+%2B", more="<EncodingType>url</EncodingType>"))
    assert backend.names() == ["a+%2B"]
    assert backend.names() == ["a +"]


@pytest.mark.parametrize(
    ("reply", "status", "pattern"),
    [
        (page(token="same"), "IO", "repeats its token"),
        (page("p/b", "p/a"), "UNSUPPORTED", "in order"),
        (page("elsewhere"), "UNSUPPORTED", "impossible key"),
        (page("p/a", size=-1), "IO", "lacks its key, size or time"),
        (page("p/a", more="<IsTruncated>true</IsTruncated>"), "UNSUPPORTED", "no continuation token"),
        (Reply(200, b"<html>Welcome</html>"), "IO", "not the document"),
        (Reply(200, page("p/a").body[:-5]), "IO", "bad XML"),
        (Reply(200, b'<!DOCTYPE a [<!ENTITY b "c">]>' + page().body), "IO", "DTD"),
        (Reply(200), "IO", "bad XML"),
        (Reply(404), "IO", "HTTP 404.*endpoint"),
    ],
)
def test_a_bad_listing_is_an_error_and_never_a_short_one(canned, reply, status, pattern):
    backend, server = canned(reply)
    with fails(status, pattern):
        backend.names()
    assert len(server.requests) <= 3


def refusal(code):
    return Reply(
        200, f"<DeleteResult><Error><Key>p/b</Key><Code>{code}</Code></Error></DeleteResult>".encode()
    )


def test_a_bulk_removal_reports_the_key_that_stayed(canned):
    backend, server = canned(refusal("InternalError"), refusal("NoSuchKey"), refusal("AccessDenied"))
    backend.call("remove", names=["a", "b"])
    assert len(server.requests) == 2
    with fails("DENIED", "AccessDenied, for the key 'p/b'"):
        backend.call("remove", names=["a", "b"])


def test_a_server_without_bulk_removal(s3, backend, proxy):
    for name in "abc":
        s3.put(name, b"")
    proxy.rule = first(error(501, "NotImplemented"), error(404, "NoSuchKey", after_server=True))
    backend.call("remove", names=["a", "b", "c"])
    assert s3.names() == []
