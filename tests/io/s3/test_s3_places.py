"""Runs on S3 every C test that runs on each kind of backend."""

import pytest
from support.programs import BUILD, ROOT, run
from support.proxy import Cut, error, every

pytestmark = pytest.mark.threaded
PROGRAMS = sorted(
    source.stem for source in (ROOT / "tests").rglob("test_*.c") if "run_in_each_place(" in source.read_text()
)


def run_on_s3(program, s3, monkeypatch):
    monkeypatch.setenv("FLOEBERG_TEST_S3", s3.url)
    run(BUILD / "tests" / program, timeout=1800)


@pytest.mark.parametrize("program", PROGRAMS)
def test_program_passes_on_s3(program, s3, monkeypatch, request):
    if program == "test_aborted_upload":  # moto answers 500 for an upload that is gone
        request.getfixturevalue("minio")
    run_on_s3(program, s3, monkeypatch)


def test_backend_is_the_same_when_every_third_request_fails(s3, proxy, monkeypatch):
    assert "test_backend" in PROGRAMS
    proxy.rule = every(3, error(503, "SlowDown"), Cut())
    run_on_s3("test_backend", s3, monkeypatch)
    assert sum(request.status == 503 for request in proxy.requests) > 5
