"""A file: URL names the same place for a store and for a source, whatever else exists."""

import pytest
from support.command import floeberg, write_tree


@pytest.mark.parametrize("start", ["file://", "FILE://localhost", "file:"])
def test_escapes_are_always_decoded(tmp_path, start):
    write_tree(tmp_path, {"a b/plain": b"", "a%20b/escaped": b"", "5% é/percent": b""})
    (tmp_path / "new%20store").mkdir()
    for source, name in [("a%20b", "plain"), ("a%2520b", "escaped"), ("5% %c3%A9", "percent")]:
        floeberg("add", f"{start}{tmp_path}/new%20store", f"{start}{tmp_path}/{source}", "--mirror")
        assert floeberg("ls", tmp_path / "new store").stdout.decode() == name + "\n"
    assert not list((tmp_path / "new%20store").iterdir())


@pytest.mark.parametrize(
    ("url", "message"), [("file://host/a", b"needs an absolute path"), ("file:///a%00b", b"holds %00")]
)
def test_refusals(url, message):
    assert message in floeberg("ls", url, status=1).stderr
