"""Listings of old versions and partial uploads that take several pages."""

from support.proxy import Reply
from support.s3_driver import fails

UPLOADS, VERSIONS = 0, 1
KEYS = {"access_key_id": "id", "secret_access_key": "secret", "region": "us-east-1"}
TIME = "2025-01-20T14:49:07.000Z"


def page(root, entries, next_key=None, next_id=""):
    marker = f"<NextKeyMarker>{next_key}</NextKeyMarker>{next_id}" if next_key else ""
    truncated = "true" if next_key else "false"
    head = f"<EncodingType>url</EncodingType><IsTruncated>{truncated}</IsTruncated>{marker}"
    return Reply(body=f"<{root}>{head}{''.join(entries)}</{root}>".encode())


def version(key, version_id, latest=False, kind="Version"):
    facts = f"<IsLatest>{str(latest).lower()}</IsLatest><LastModified>{TIME}</LastModified><Size>1</Size>"
    return f"<{kind}><Key>{key}</Key><VersionId>{version_id}</VersionId>{facts}</{kind}>"


def test_versions_go_on_from_key_and_id(mock, connect):
    first = [version("p/a%2Bb", "3", latest=True), version("p/a%2Bb", "2")]
    second = [version("p/a%2Bb", "1"), version("p/c", "5", True, "DeleteMarker"), version("p2/d", "6")]
    pages = {
        (None, None): page(
            "ListVersionsResult", first, "p/a%2Bb", "<NextVersionIdMarker>2</NextVersionIdMarker>"
        ),
        ("p/a+b", "2"): page("ListVersionsResult", second),
    }
    server = mock(
        lambda request: pages[request.query.get("key-marker"), request.query.get("version-id-marker")]
    )
    backend = connect("s3://bucket/p", endpoint=server.endpoint, **KEYS)
    found = backend.call("remnants", kind=VERSIONS)["remnants"]
    assert found == [["a+b", "2", 1], ["a+b", "1", 1], ["c", "5", 2]]


def test_uploads_go_on_from_key_and_id(mock, connect):
    def rule(request):
        later = request.query.get("upload-id-marker") == "1"
        upload = (
            f"<Upload><Key>p/a</Key><UploadId>{1 + later}</UploadId><Initiated>{TIME}</Initiated></Upload>"
        )
        marker = () if later else ("p/a", "<NextUploadIdMarker>1</NextUploadIdMarker>")
        return page("ListMultipartUploadsResult", [upload], *marker)

    backend = connect("s3://bucket/p", endpoint=mock(rule).endpoint, **KEYS)
    assert backend.call("remnants", kind=UPLOADS)["remnants"] == [["a", "1", 0], ["a", "2", 0]]


def test_a_listing_that_does_not_advance(mock, connect):
    server = mock(lambda request: page("ListVersionsResult", [], "p/a"))
    with fails("IO", "does not advance"):
        connect("s3://bucket/p", endpoint=server.endpoint, **KEYS).call("remnants", kind=VERSIONS)
