"""The way to a bucket, and the messages when there is none."""

import json
import socket
import ssl
import time
from email.utils import formatdate

import pytest
from support.certificates import self_signed
from support.proxy import Drop, Reply, error
from support.s3 import BUCKET
from support.s3_driver import IF_ABSENT, MIB, fails, noise

CALLS = {
    "read": lambda backend: backend.get("a"),
    "stat": lambda backend: backend.call("stat", name="a"),
    "list": lambda backend: backend.names(),
    "put": lambda backend: backend.put("a", noise(2 * MIB), flags=IF_ABSENT),
    "multipart": lambda backend: backend.put("a", noise(9 * MIB)),
    "remove": lambda backend: backend.call("remove", names=["a", "b"]),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
KEYS = {"access_key_id": "some-id", "secret_access_key": "some-secret"}


@each_call
@pytest.mark.parametrize(
    ("variable", "code"),
    [("AWS_ACCESS_KEY_ID", "InvalidAccessKeyId"), ("AWS_SECRET_ACCESS_KEY", "SignatureDoesNotMatch")],
)
def test_wrong_keys(minio, s3, connect, monkeypatch, call, variable, code):
    monkeypatch.setenv(variable, "not-the-right-one")
    backend = connect(s3.url)
    with fails("DENIED", rf"{code}.*the credentials from the AWS_\* variables are wrong") as failure:
        call(backend)
    assert "not-the-right-one" not in str(failure.value)
    assert backend.call("stats")["requests"] == 1


@each_call
def test_a_missing_bucket(s3, connect, call):
    with fails("IO", "NoSuchBucket.*create the bucket 'no-such-bucket'"):
        call(connect("s3://no-such-bucket/p"))


@pytest.mark.parametrize(("shift", "words"), [(3600, "behind"), (-3600, "ahead of")])
def test_a_skewed_clock(mock, connect, shift, words):
    server = mock(
        lambda _: error(403, "RequestTimeTooSkewed", date=formatdate(time.time() + shift, usegmt=True))
    )
    backend = connect("s3://bucket", endpoint=server.endpoint, **KEYS)
    assert abs(backend.call("now")["now_us"] / 1e6 - time.time() - shift) < 30
    with fails("DENIED", rf"set this machine's clock, which is 3[56]\d\d s {words} the server's"):
        backend.get("a")
    backend.call("now")
    assert len(server.requests) == 2


@each_call
def test_a_dead_endpoint(connect, call):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with fails("IO", f"at {address}: .*check the endpoint"):
            call(connect("s3://bucket", endpoint=f"http://{address}", **KEYS))


def test_a_silent_endpoint(mock, connect, monkeypatch):
    monkeypatch.setenv("FLOEBERG_S3_TIMEOUT_MS", "300")
    server = mock(lambda _: Drop(stall=True))
    with fails("IO", "no answer for 0.3 s.*FLOEBERG_S3_TIMEOUT_MS"):
        connect("s3://bucket", endpoint=server.endpoint).get("a")
    assert len(server.requests) <= 2


def test_a_message_shows_no_secret_and_no_control_character(mock, connect):
    server = mock(
        lambda request: error(403, "Refused", request.headers.get("x-amz-security-token", "a&#10;b"))
    )
    with fails("DENIED", r"\(HTTP 403 Refused\)"):
        connect("s3://bucket", endpoint=server.endpoint, session_token="some-token", **KEYS).get("a")
    with fails("DENIED", r"Refused: a\\.*b"):
        connect("s3://bucket", endpoint=server.endpoint, **KEYS).get("a")


class TestCertificates:
    @pytest.fixture
    def tls(self, s3, mock, tmp_path, monkeypatch):
        """Puts TLS before the server, and gives the certificate."""

        def tls(name="IP:127.0.0.1"):
            certificate, key = self_signed(tmp_path, name)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, key)
            front = mock(lambda _: None, upstream=s3.server.endpoint, tls=context)
            monkeypatch.setenv("AWS_ENDPOINT_URL", front.endpoint)
            return str(certificate)

        return tls

    @pytest.mark.parametrize("variable", ["AWS_CA_BUNDLE", "SSL_CERT_FILE"])
    def test_a_named_authority_is_trusted(self, s3, tls, connect, monkeypatch, variable):
        monkeypatch.setenv(variable, tls())
        backend, content = connect(s3.url), noise(9 * MIB)
        backend.put("a", content)
        assert backend.get("a") == content
        assert backend.read("a", length=MIB // 4, count=36) == content

    def test_an_unknown_authority(self, s3, tls, connect):
        tls()
        with fails("IO", "certificate is not trusted.*AWS_CA_BUNDLE"):
            connect(s3.url).get("a")

    def test_another_hosts_certificate(self, s3, tls, connect, monkeypatch):
        monkeypatch.setenv("AWS_CA_BUNDLE", tls("DNS:other.invalid"))
        with fails("IO", "certificate is not trusted"):
            connect(s3.url).get("a")

    def test_a_missing_bundle(self, s3, tls, connect, monkeypatch):
        monkeypatch.setenv("AWS_CA_BUNDLE", tls() + ".gone")
        with fails("IO", "check the file that AWS_CA_BUNDLE"):
            connect(s3.url).get("a")

    def test_a_server_without_tls(self, minio, s3, connect):
        with fails("IO", "start its endpoint with http://"):
            connect(s3.url, endpoint=s3.server.endpoint.replace("http", "https")).get("a")


def test_virtual_hosts(minio, s3, proxy, connect):
    backend = connect(s3.url, endpoint=f"http://localhost:{proxy.port}", addressing=2)
    backend.put("a", b"content")
    assert s3.get("a") == b"content"
    assert backend.names() == ["a"]
    assert {request.headers["host"] for request in proxy.requests} == {f"{BUCKET}.localhost:{proxy.port}"}
    assert [request.path for request in proxy.requests] == [f"/{s3.prefix}/a", "/"]


@pytest.mark.parametrize(
    "redirection",
    [
        error(301, "PermanentRedirect", x_amz_bucket_region="eu-north-1"),
        Reply(400, b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-north-1</Region></Error>"),
    ],
    ids=["header", "body"],
)
def test_a_bucket_in_another_region_costs_one_request(s3, backend, proxy, redirection):
    proxy.rule = lambda request: (
        None if "/eu-north-1/s3/" in request.headers["authorization"] else redirection
    )
    backend.put("a", b"content")
    assert backend.get("a") == b"content"
    assert len(proxy.requests) == 3


def wrong_constraint(name):
    words = "location constraint is incompatible for the region specific endpoint this request was sent to."
    return error(400, "IllegalLocationConstraintException", f"The {name} {words}")


@pytest.mark.parametrize(
    ("constraint", "region"),
    [("af-south-1", "af-south-1"), ("unspecified", "us-east-1"), ("EU", "eu-west-1")],
)
def test_opt_in_regions_name_the_buckets_region_in_the_message(mock, connect, constraint, region):
    def rule(request):
        right = f"/{region}/s3/" in request.headers["authorization"]
        return Reply(body=b"content") if right else wrong_constraint(constraint)

    server = mock(rule)
    assert connect("s3://bucket", endpoint=server.endpoint, region="ap-east-1", **KEYS).get("a") == b"content"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "redirection",
    [error(301, "PermanentRedirect", x_amz_bucket_region="eu-north-1"), wrong_constraint("eu-north-1")],
    ids=["header", "message"],
)
def test_a_redirection_that_leads_nowhere(backend, proxy, redirection):
    proxy.rule = lambda _: redirection
    with fails("IO", "AWS_REGION.*the bucket is in eu-north-1"):
        backend.get("a")
    assert len(proxy.requests) == 2


def test_anonymous_reads(minio, s3, proxy, connect, monkeypatch):
    s3.put("public/a", b"content")
    statement = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": f"arn:aws:s3:::{BUCKET}/{s3.prefix}/public/*",
    }
    s3.client.put_bucket_policy(
        Bucket=BUCKET, Policy=json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    )
    by_choice = connect(s3.url, anonymous=1)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    for backend in [by_choice, connect(s3.url)]:
        assert backend.get("public/a") == b"content"
        assert backend.call("stat", name="public/a")["size"] == 7
        with fails("DENIED", "anonymous; set AWS_ACCESS_KEY_ID"):
            backend.put("public/b", b"")
    assert not any("authorization" in request.headers for request in proxy.requests)
