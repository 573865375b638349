"""The AWS config file gives what it gives botocore."""

import json
import re
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import ConfigParseError
from support.proxy import Reply
from support.s3_driver import fails

KEYS = "aws_access_key_id = id\naws_secret_access_key = secret\n"
JSON = json.dumps({"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "a ; b # c"})

FILES = {
    "colons": "[default]\noutput: json\nregion:ap-south-1\n" + KEYS.replace(" = ", ": ") + "note: a=b\n",
    "; in a command": f"[default]\nregion = ap-south-1\ncredential_process = echo '{JSON}'\n",
    "a long command": f"[default]\nregion=ap-south-1\ncredential_process = echo\n\n  # no\n  '{JSON}'\n",
    "indented lines": f"[default] ; mine\n  Region = ap-south-1\n  note = x\n    region = eu-west-1\n{KEYS}",
    "a nested key": f"[default]\nregion = ap-south-1\ns3:\n  region = eu-west-1\n{KEYS}",
    "an indented section": f"[default]\nregion = ap-south-1\nnote = x\n  [profile other]\n{KEYS}",
    "DEFAULT": f"[default]\n{KEYS}[DEFAULT]\nregion = ap-south-1\naws_access_key_id = other\n",
    "two names": f"[default]\naws_session_token = old\n[profile 'default']\nregion = ap-south-1\n{KEYS}",
    "CR": f"[default]\nregion = ap-south-1\n{KEYS}".replace("\n", "\r"),
    "CRLF": f"; top\n[default]\nregion = ap-south-1\n{KEYS}".replace("\n", "\r\n"),
}


def write_config(text):
    (Path.home() / ".aws").mkdir()
    (Path.home() / ".aws/config").write_bytes(text.encode())


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_the_keys_and_the_region_are_botocores(mock, connect, monkeypatch, text):
    server = mock(lambda _: Reply(200, b"content"))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
    write_config(text)
    connect("s3://bucket").get("a")
    [request] = server.requests
    ours = re.search("Credential=(.*?)/.*?/(.*?)/", request.headers["authorization"]).groups()
    theirs = boto3.Session()
    assert ours == (theirs.get_credentials().access_key, theirs.region_name) == ("id", "ap-south-1")
    assert request.headers.get("x-amz-security-token") == theirs.get_credentials().token


@pytest.mark.parametrize("lines", ["s3 =\r\n  addressing_style: path", "\r\n  words", "\r\n= value"])
def test_what_botocore_refuses_is_not_passed_over(mock, connect, monkeypatch, lines):
    monkeypatch.setenv("AWS_ENDPOINT_URL", mock(lambda _: Reply(200, b"content")).endpoint)
    write_config(f"[default]\r\n{lines}\r\n")
    with fails("INVALID", "line 3 of .*config"):
        connect("s3://bucket").get("a")
    with pytest.raises(ConfigParseError):
        boto3.Session().get_credentials()
