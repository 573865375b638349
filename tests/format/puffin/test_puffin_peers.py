"""Puffin files cross both ways between floeberg and Python's JSON, LZ4 and Zstandard libraries."""

import json
import random
import struct

import lz4.frame
import pytest
import zstandard
from support.programs import BUILD, run

MAGIC = b"PFA1"
CODECS = ["none", "lz4", "zstd"]
COMPRESS = {"none": bytes, "lz4": lz4.frame.compress, "zstd": zstandard.compress}
TEXTS = ["", "plain", 'q"\\/\b\f\n\r\t\x01\x7f', "é\u2028\U0001f427"]


def decompress(codec, stored):
    """Also checks that a frame states its length, as Puffin requires."""
    if codec == "none":
        return stored
    if codec == "lz4":
        assert stored[4] & 0x28 == 0x28, "needs a content length and independent blocks"
        return lz4.frame.decompress(stored)
    content = zstandard.decompress(stored)
    assert zstandard.frame_content_size(stored) == len(content)
    return content


def build(blobs, properties, footer_codec, rng):
    body, listed = MAGIC, []
    for i, (description, content) in enumerate(blobs):
        codec = CODECS[i % 3]
        body += rng.randbytes(rng.randrange(4))
        stored = COMPRESS[codec](content)
        members = [
            *description.items(),
            ("offset", len(body)),
            ("length", len(stored)),
            ("new", [{"a": 0.5}]),
        ]
        members += [("compression-codec", codec)] * (codec != "none")
        listed.append(dict(rng.sample(members, len(members))))
        body += stored
    payload = json.dumps({"properties": properties, "blobs": listed}, indent=1).encode()
    payload = COMPRESS[footer_codec](payload)
    return body + MAGIC + payload + struct.pack("<ii", len(payload), footer_codec == "lz4") + MAGIC


def take_apart(data, codec, footer_codec):
    length, flags = struct.unpack("<ii", data[-12:-4])
    assert data[:4] == data[-4:] == data[-16 - length : -12 - length] == MAGIC
    assert flags == (footer_codec == "lz4")
    footer = json.loads(decompress(footer_codec, data[-12 - length : -12]))
    blobs = []
    for blob in footer["blobs"]:
        assert blob.pop("compression-codec", "none") == codec
        stored = data[blob.pop("offset") :][: blob.pop("length")]
        blobs.append((blob, decompress(codec, stored)))
    return blobs, footer["properties"]


@pytest.mark.parametrize("footer_codec", ["none", "lz4"])
@pytest.mark.parametrize("codec", CODECS)
def test_a_copy_keeps_blobs_and_properties(tmp_path, codec, footer_codec):
    rng = random.Random(1)
    blobs = [
        (
            {
                "type": rng.choice(TEXTS),
                "fields": [rng.randrange(-(2**31), 2**31) for _ in range(rng.randrange(4))],
                "snapshot-id": rng.randrange(-(2**63), 2**63),
                "sequence-number": -1,
                "properties": {key: rng.choice(TEXTS) for key in TEXTS},
            },
            content,
        )
        for content in [b"", b"x", rng.randbytes(70_000), b"again " * 100_000]
        for _ in CODECS
    ]
    properties = {"created-by": "a test", TEXTS[2]: TEXTS[3]}
    path = tmp_path / "in.puffin"
    path.write_bytes(build(blobs, properties, footer_codec, rng))
    copy = run(BUILD / "tests/drive_puffin", path, codec, footer_codec).stdout
    assert take_apart(copy, codec, footer_codec) == (blobs, properties)
