"""Imports from S3, on a real server and on a mock that lists what a test likes."""

import pytest
from support.programs import BUILD, run
from support.proxy import Proxy, Reply

DRIVER = BUILD / "tests" / "drive_import_s3"
pytestmark = pytest.mark.threaded


def test_sources_on_a_server(s3, minio, monkeypatch):
    monkeypatch.setenv("FLOEBERG_TEST_S3", s3.url)
    run(DRIVER)


def import_keys(monkeypatch, keys, status=0, url="s3://bucket/p/"):
    """Imports empty objects, which need no reads. Returns the result and the requests."""

    def listing(request):
        query = request.query
        after = query.get("continuation-token") or query.get("start-after", "")
        left = [key for key in keys if key.startswith(query.get("prefix", "")) and key > after]
        page = left[: int(query.get("max-keys", 1000))]
        body = "".join(
            f"<Contents><Key>{key}</Key><Size>0</Size>"
            "<LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
            for key in page
        )
        if len(page) < len(left):
            body += (
                f"<IsTruncated>true</IsTruncated><NextContinuationToken>{page[-1]}</NextContinuationToken>"
            )
        else:
            body += "<IsTruncated>false</IsTruncated>"
        return Reply(body=f"<ListBucketResult>{body}</ListBucketResult>".encode())

    with Proxy() as mock:
        mock.rule = listing
        monkeypatch.setenv("AWS_ENDPOINT_URL", mock.endpoint)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        return run(DRIVER, url, status=status), mock.requests


def test_pages_follow_each_other_and_pass_over_an_excluded_folder(monkeypatch):
    wanted = [f"a/{n:04}" for n in range(2500)] + ["out.txt", "out2/z"]
    excluded = [f"out/{n:05}" for n in range(20_000)]
    result, requests = import_keys(monkeypatch, sorted(f"p/{name}" for name in wanted + excluded))
    assert result.stdout.decode().split() == wanted
    assert len(requests) == 4


def test_folder_markers_are_no_files(monkeypatch):
    result, _ = import_keys(monkeypatch, ["p/", "p/d/", "p/d/a", "p/e/"])
    assert result.stdout.decode().split() == ["d/a"]


@pytest.mark.parametrize(("keys", "paths"), [(["p", "p.txt", "p/a"], ["a"]), (["p", "p2/a"], ["p"])])
def test_an_empty_object_with_others_below_it_marks_a_folder(monkeypatch, keys, paths):
    result, _ = import_keys(monkeypatch, keys, url="s3://bucket/p")
    assert result.stdout.decode().split() == paths


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["p/a//b"], "'a//b' has an empty part"),
        (["p/../b"], "'../b' has a '.' or '..' part"),
        (["p/b", "p/a"], "order"),
        (["p/", "p2/a"], "no such object or prefix"),
    ],
)
def test_listings_that_cannot_be_stored_are_an_error(monkeypatch, keys, message):
    result, _ = import_keys(monkeypatch, keys, status=1)
    assert message in result.stderr.decode()
