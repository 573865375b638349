"""Uploads: their parts, their memory, their conditions and their failures."""

import pytest
from support.programs import BUILD, wait_until
from support.proxy import Cut, Drop, Reply, error, every, first, ignoring, together
from support.s3_driver import IF_ABSENT, MIB, fails, noise

SMALL, LONG = noise(1000), noise(9 * MIB)
SIZES = [pytest.param(SMALL, id="one-put"), pytest.param(LONG, id="multipart")]


def is_opening(request):
    return "uploads" in request.query


def is_part(request):
    return "partNumber" in request.query


def is_publishing(request):
    return request.method in ("PUT", "POST") and not is_opening(request) and not is_part(request)


def stall_and_mark(mark, when):
    def rule(request):
        if when(request):
            mark.touch()
            return Drop(stall=True)

    return rule


def part_sizes(proxy):
    parts = {int(r.query["partNumber"]): r.bytes_up for r in proxy.requests if is_part(r)}
    return [parts[number] for number in sorted(parts)]


@pytest.mark.parametrize(
    ("length", "parts"),
    [(0, []), (8 * MIB, []), (8 * MIB + 1, [8 * MIB, 1]), (16 * MIB, [8 * MIB] * 2)],
)
def test_parts_are_equal_and_requests_few(s3, backend, proxy, length, parts):
    content = noise(length)
    backend.put("a", content)
    assert s3.get("a") == content
    assert part_sizes(proxy) == parts
    stats = backend.call("stats")
    assert stats["requests"] == len(proxy.requests) == (len(parts) + 2 if parts else 1)
    assert stats["bytes_written"] == length


def test_the_parts_of_a_pack_travel_together(s3, backend, proxy):
    proxy.rule = together(5, when=is_part)
    content = noise(41_000_000)
    backend.put("a", content)
    assert len(proxy.requests) == 7
    assert s3.get("a") == content


def test_memory_is_bounded_while_the_server_lags(backend, proxy):
    """No part is answered until the writer has had to wait, and the server never sees one."""
    window = together(16, when=lambda request: int(request.query.get("partNumber", 99)) <= 16)

    def rule(request):
        window(request)
        return Reply(headers={"etag": '"1"'}) if is_part(request) else None

    proxy.rule = rule
    backend.put("a", noise(MIB), repeat=319, abandon=1)
    assert len(part_sizes(proxy)) >= 24
    if "SANITIZE:STRING=\n" in (BUILD / "CMakeCache.txt").read_text():
        assert backend.status_field("VmHWM") < 160 * 1024


@pytest.mark.parametrize(("expect", "part"), [(100 << 30, 14 * MIB), (250 << 30, 35 * MIB)])
def test_a_huge_object_gets_longer_parts(s3, backend, proxy, expect, part):
    content = noise(MIB)
    backend.put("a", content, repeat=2 * part // MIB, expect=expect)
    assert part_sizes(proxy) == [part, part, MIB]
    assert s3.get("a") == content * (2 * part // MIB + 1)


@pytest.mark.parametrize("content", SIZES)
def test_a_body_that_is_damaged_on_its_way_is_sent_again(minio, s3, backend, proxy, content):
    damaged = []

    def rule(request):
        if request.method == "PUT" and len(request.body) > 1 and not damaged:
            request.body = bytes([request.body[0] ^ 1]) + request.body[1:]
            damaged.append(request)

    proxy.rule = rule
    backend.put("a", content)
    assert damaged[0].status == 400
    assert s3.get("a") == content


def test_a_server_that_refuses_crc32_gets_signed_parts(s3, backend, proxy):
    def rule(request):
        return error(501, "NotImplemented") if any("checksum" in name for name in request.headers) else None

    proxy.rule = rule
    backend.put("a", LONG)
    assert s3.get("a") == LONG
    assert all(len(r.headers["x-amz-content-sha256"]) == 64 for r in proxy.requests)


NO_CHECKSUM = error(
    400,
    "InvalidRequest",
    "Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests"
    " with Object Lock parameters",
)


@pytest.mark.parametrize("refusal", [NO_CHECKSUM, error(400, "MissingContentMD5")], ids=["amazon", "other"])
@pytest.mark.parametrize("content", SIZES)
def test_a_bucket_with_object_lock_gets_checksums(s3, backend, proxy, content, refusal):
    def rule(request):
        if "x-amz-checksum-algorithm" in request.headers:
            return error(501, "NotImplemented")
        return refusal if request.method == "PUT" and "content-md5" not in request.headers else None

    proxy.rule = rule
    backend.put("a", content, flags=IF_ABSENT)
    assert any(request.status == 400 for request in proxy.take())
    backend.put("b", content)
    assert not any(request.status == 400 for request in proxy.take())
    assert s3.get("a") == s3.get("b") == content


def test_a_checksum_is_offered_only_once(backend, proxy):
    proxy.rule = lambda _: NO_CHECKSUM
    with fails("IO", "Object Lock"):
        backend.put("a", SMALL)
    assert ["content-md5" in request.headers for request in proxy.requests] == [False, True]


@pytest.mark.parametrize("code", ["ThrottlingException", "KMS.ThrottlingException", "RequestLimitExceeded"])
def test_throttling_with_status_400_is_waited_out(backend, proxy, code):
    proxy.rule = first(error(400, code), None, error(400, code))
    backend.put("a", SMALL)
    assert backend.get("a") == SMALL
    assert len(proxy.requests) == 4


@pytest.mark.parametrize("flags", [0, IF_ABSENT])
@pytest.mark.parametrize("fault", [error(503, "SlowDown"), Cut(), Drop()], ids=repr)
def test_every_third_request_may_fail(s3, backend, proxy, fault, flags):
    proxy.rule = every(3, fault)
    objects = {"a": LONG, "b": SMALL, "c": LONG, "d": SMALL, "e": b"", "f": LONG}
    for name, content in objects.items():
        backend.put(name, content, flags=flags)
    assert {name: s3.get(name) for name in s3.names()} == objects


def test_an_error_inside_a_200_is_that_error(s3, backend, proxy):
    proxy.rule = first(error(200, "InternalError"), Reply(200, b"  \n "), when=is_publishing)
    backend.put("a", LONG)
    assert s3.get("a") == LONG

    proxy.rule = first(error(200, "InvalidPart", "a part is missing"), when=is_publishing)
    with fails("IO", "InvalidPart: a part is missing"):
        backend.put("b", LONG)
    assert s3.names() == ["a"]
    assert not s3.open_uploads()


def test_an_upload_that_fails_is_aborted(s3, backend, proxy):
    proxy.rule = first(None, error(403, "AccessDenied"), when=is_part)
    with fails("DENIED", "cannot write"):
        backend.put("a", LONG)
    assert (proxy.requests[-1].method, proxy.requests[-1].status) == ("DELETE", 204)
    assert not s3.open_uploads() and not s3.names()


def test_an_upload_that_is_freed_while_it_opens_is_aborted(s3, backend, proxy, mark):
    def hold(_):
        wait_until(mark.exists)

    proxy.rule = hold
    backend.put("a", LONG, abandon=1, freeing=mark)
    assert [request.method for request in proxy.requests] == ["POST", "DELETE"]
    assert not s3.open_uploads()


def test_an_upload_that_is_interrupted_is_aborted(s3, backend, proxy, mark):
    proxy.rule = stall_and_mark(mark, when=is_part)
    with fails("INTERRUPTED"):
        backend.put("a", LONG, interrupt_on=mark)
    assert any(request.method == "DELETE" for request in proxy.requests)
    assert not s3.open_uploads()


@pytest.mark.parametrize("content", SIZES)
class TestIfAbsent:
    def test_a_taken_name(self, s3, backend, proxy, content):
        s3.put("a", b"theirs")
        proxy.rule = first(error(503, "SlowDown"), when=is_publishing)
        with fails("EXISTS"):
            backend.put("a", content, flags=IF_ABSENT)
        assert s3.get("a") == b"theirs"
        assert not s3.open_uploads()

    @pytest.mark.parametrize(
        "fault",
        [Drop(), error(500, "InternalError", after_server=True), error(503, "SlowDown", after_server=True)],
        ids=repr,
    )
    def test_its_own_write_is_recognised_after_a_lost_reply(self, s3, backend, proxy, content, fault):
        backend.names()  # on a used connection, libcurl sends a request again without a word
        proxy.rule = first(fault, when=is_publishing)
        backend.put("a", content, flags=IF_ABSENT)
        assert s3.get("a") == content

    def test_a_write_that_was_replaced_meanwhile_is_not_denied(self, s3, backend, proxy, content):
        lose_reply = first(Drop(), when=is_publishing)

        def rule(request):
            fault = lose_reply(request)
            if is_publishing(request) and not fault:
                s3.put("a", b"a stub")
            return fault

        backend.names()
        proxy.rule = rule
        with fails("UNKNOWN_OUTCOME"):
            backend.put("a", content, flags=IF_ABSENT)

    def test_no_reply_at_all(self, s3, proxy, connect, monkeypatch, content):
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
        proxy.rule = lambda request: Drop() if is_publishing(request) else None
        with fails("UNKNOWN_OUTCOME", "may or may not"):
            connect(s3.url).put("a", content, flags=IF_ABSENT)
        assert s3.get("a") == content


def test_a_409_is_retried(s3, backend, proxy):
    proxy.rule = first(error(409, "ConditionalRequestConflict"), when=is_publishing)
    backend.put("a", SMALL, flags=IF_ABSENT)
    assert s3.get("a") == SMALL


@pytest.mark.parametrize("size", [9 * MIB, 33 * MIB])
def test_a_conditional_write_is_one_put_at_any_size(s3, backend, proxy, size):
    content = noise(size)
    backend.put("a", content, flags=IF_ABSENT)
    assert [(request.method, request.query) for request in proxy.requests] == [("PUT", {})]
    assert s3.get("a") == content


def test_an_interruption_after_sending_leaves_the_outcome_unknown(backend, proxy, mark):
    proxy.rule = stall_and_mark(mark, when=is_publishing)
    with fails("UNKNOWN_OUTCOME", "interrupted"):
        backend.put("a", SMALL, flags=IF_ABSENT, interrupt_on=mark)


def test_a_server_that_honours_if_none_match_is_asked_once(s3, backend, proxy):
    s3.put("a", b"same")
    for _ in range(2):
        backend.call("check", name="a", content="same")
    assert [request.status for request in proxy.requests] == [206, 412]


def test_the_check_neither_makes_nor_changes_an_object(s3, backend, proxy):
    proxy.rule = ignoring("if-none-match")
    with fails("NOT_FOUND"):
        backend.call("check", name="a", content="same")
    s3.put("a", b"other")
    with fails("CONFLICT"):
        backend.call("check", name="a", content="same")
    assert s3.get("a") == b"other"


@pytest.mark.parametrize(
    ("rule", "pattern"),
    [
        (ignoring("if-none-match"), "ignores If-None-Match"),
        (
            lambda request: error(501, "NotImplemented") if request.method == "PUT" else None,
            "501.*If-None-Match",
        ),
        (lambda request: Reply(501) if request.method == "PUT" else None, "501.*If-None-Match"),
    ],
)
def test_a_server_without_conditional_writes_is_found_out(s3, backend, proxy, rule, pattern):
    s3.put("a", b"same")
    proxy.rule = rule
    with fails("UNSUPPORTED", pattern):
        backend.call("check", name="a", content="same")
    assert s3.get("a") == b"same"
