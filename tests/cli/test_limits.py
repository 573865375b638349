"""Input at a limit of docs/limits.md works, and input past it is refused with little memory and work."""

import bz2
import json
import lzma
import os
import struct
import subprocess
import tarfile
import zlib
from pathlib import Path

import lz4.frame
import pytest
import xxhash
import zstandard
from support.archives import member, tar_of
from support.command import FLOEBERG, MIB, edit_metadata, floeberg, write_tree
from support.manifests import head, head_path, local_path, manifests, read_avro
from support.programs import capped
from support.proxy import Proxy, Reply

TIB = 1 << 40


def refused(store, *words, memory=200 * MIB, **options):
    """The default cap is below every limit on bytes, so the input cannot have been loaded."""
    return store.fails(*words, via=capped(memory), **options)


def sparse(path, size, start=b"", end=b""):
    path = Path(path)
    path.unlink(missing_ok=True)
    with open(path, "wb") as file:
        file.write(start)
        file.truncate(size)
        file.seek(size - len(end))
        file.write(end)
    return path


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.fixture
def filled(local, no_tier):
    local.add({"a": b"1", "b": b"2"})
    return local


# ---- What users give ----


def test_a_path(local):
    longest = "d/" * 2047 + "xy"
    local("add", "-", "--unpack", input=tar_of({longest: b"1"}), via=capped())
    assert local("cat", longest).stdout == b"1"
    assert "limit of 4096" in refused(local, "add", "-", "--unpack", input=tar_of({longest + "z": b""}))
    assert "limit of 4096" in refused(local, "cat", longest + "z")


def test_a_file(filled, tmp_path):
    past = sparse(tmp_path / "huge", 4 * TIB + 1)
    assert "huge': a file may have at most 4 TiB" in refused(filled, "add", past)
    header = member("huge", size=4 * TIB + 1)[0].tobuf(tarfile.GNU_FORMAT)
    assert "4 TiB" in refused(
        filled, "add", "-", "--unpack", "--unpack-limit", "9T", input=header + bytes(MIB)
    )
    os.truncate(past, 4 * TIB)
    filled("add", past, "--dry-run", via=capped())
    assert filled.version() == 1


def test_a_message_and_a_name(filled):
    assert "limit of 4096" in refused(filled, "rm", "a", "-m", "m" * 4097)
    filled("rm", "a", "-m", "m" * 4096)
    assert filled.json("log")[0]["message"] == "m" * 4096
    assert "255" in refused(filled, "tag", "t" * 256)
    filled("tag", "t" * 255)
    assert filled.paths("--at", "t" * 255) == ["b"]


def cells(count):
    """A header with two names, and a row of that many cells."""
    return "path,k\na,v" + "," * (count - 2)


TABLES = {
    "bytes": (lambda n: "path,k\na," + "v" * (n - len('{"k":""}')), MIB, "limit of 1048576"),
    "depth": (lambda n: f'{{"path":"a","k":{nested(n - 1)}}}', 256, "limit of 256 levels"),
    "line": (lambda n: "path,k\n" + "a,v".ljust(n), 4 * MIB, "longer than 4194304 bytes"),
    "cells": (cells, 65536, "more than 65536 cells"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_attributes_and_their_tables(filled, kind):
    make, limit, message = TABLES[kind]
    assert message in refused(filled, "annotate", "-", input=make(limit + 1).encode())
    assert filled.version() == 1
    filled("annotate", "-", input=make(limit).encode(), via=capped())
    assert list(filled.attributes()["a"]) == ["k"]


def test_text_that_never_ends_a_line_or_a_quote(filled, tmp_path):
    line = sparse(tmp_path / "line", TIB, b"x" * 5 * MIB)
    assert "longer than 4194304 bytes" in refused(filled, "annotate", line)
    assert "longer than 1048576 bytes" in refused(filled, "rm", "--from", line)
    quote = sparse(tmp_path / "quote", TIB, b'path,k\na,"' + (b"x" * 1023 + b"\n") * 5000)
    assert "4194304" in refused(filled, "annotate", quote)


def test_an_archive_that_expands_without_end(filled, tmp_path):
    header = member("zeros", size=TIB)[0].tobuf(tarfile.GNU_FORMAT)
    bomb = bz2.compress(header) + bz2.compress(bytes(MIB)) * 10_000
    assert "limit of 1073741824 bytes" in refused(
        filled, "add", write_tree(tmp_path / "in", {"a.tbz": bomb}), "--unpack"
    )


def xz_asking(content, size):
    """States another dictionary: a power of two, or one and a half times that."""
    packed = bytearray(lzma.compress(content, preset=0))
    assert packed[12:16] == b"\x02\x00\x21\x01"
    packed[16] = 2 * (size.bit_length() - 13) + (size.bit_count() > 1)
    packed[20:24] = struct.pack("<I", zlib.crc32(packed[12:20]))
    return bytes(packed)


def zstd_asking(content, size):
    """A frame of one raw block."""
    window = (size.bit_length() - 11) << 3 | 4 * (size.bit_count() > 1)
    return b"\x28\xb5\x2f\xfd\0" + bytes([window]) + (len(content) << 3 | 1).to_bytes(3, "little") + content


@pytest.mark.parametrize("asking", [xz_asking, zstd_asking])
def test_the_dictionary_of_an_archive(local, asking):
    tar = tar_of({"a": b"1", "b": b"2"})
    for size in (192 * MIB, 1024 * MIB):
        for archive in (asking(tar, size), asking(tar[:1024], MIB) + asking(tar[1024:], size)):
            assert "limit of 134217728 bytes" in refused(local, "add", "-", "--unpack", input=archive)
    assert local.version() == 0
    local("add", "-", "--unpack", input=asking(tar[:1024], MIB) + asking(tar[1024:], 128 * MIB))
    assert local.paths() == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("huge", 4 * TIB + 1, b"at most 4 TiB"),
        ("d/" * 2048 + "x", TIB, b"limit of 4096"),
    ],
    ids=["size", "path"],
)
def test_a_member_in_a_pipe_is_refused_by_its_header(local, name, size, message):
    """The pipe stays open, and has no more than the first read takes."""
    start = member(name, size=size)[0].tobuf(tarfile.GNU_FORMAT).ljust(256 << 10, b"\0")
    command = [FLOEBERG, "add", local.url, "-", "--unpack"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(start)
        process.stdin.flush()
        assert process.wait(60) == 1
        assert message in process.stderr.read()


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
def test_a_huge_tar_header(filled, tmp_path, kind):
    header = member("header", size=1 << 30, type=kind)[0].tobuf(tarfile.GNU_FORMAT)
    message = refused(filled, "add", sparse(tmp_path / "a.tar", 2 << 30, header), "--unpack")
    assert "a.tar'" in message and "memory" not in message
    assert filled.version() == 1


# ---- What a store holds ----


def test_the_size_of_table_metadata(filled):
    path = sparse(head_path(Path(filled.url)), 512 * MIB + 1)
    assert f"{path.name}' has 536870913 bytes, past the limit of 536870912" in refused(filled, "ls")


def test_the_number_of_metadata_files(filled):
    last = (1 << 31) - 1
    filled.write(f"metadata/v{last - 1}.metadata.json", filled.read("metadata/v2.metadata.json"))
    filled.write("metadata/version-hint.text", b"%d" % (last - 1))
    filled("rm", "a", via=capped())
    assert head_path(Path(filled.url)).name == f"v{last}.metadata.json"
    objects = filled.objects()
    assert f"limit of {last} metadata files" in refused(filled, "rm", "b")
    assert filled.objects() == objects and filled.paths() == ["b"]
    filled.write(f"metadata/v{last + 1}.metadata.json", filled.read(f"metadata/v{last}.metadata.json"))
    assert "more versions than a table can" in refused(filled, "ls")


def test_the_values_of_table_metadata(filled):
    filled.write("metadata/v2.metadata.json", b"[" + b"{}," * (1 << 23) + b"0]")
    assert "limit of 16777216 values" in refused(filled, "ls")


def test_the_depth_of_table_metadata(filled):
    edit_metadata(filled, lambda metadata: metadata.update(theirs="HERE"))
    name = "metadata/v3.metadata.json"
    text = filled.read(name)
    filled.write(name, text.replace(b'"HERE"', nested(2048).encode()))
    assert "limit of 2048 levels" in refused(filled, "ls")
    filled.write(name, text.replace(b'"HERE"', nested(2047).encode()))
    filled("rm", "a", via=capped())
    assert filled.paths() == ["b"]


@pytest.mark.parametrize("which", ["list", "manifest"])
def test_the_size_of_a_manifest(filled, which):
    folder = Path(filled.url)
    path = manifests(folder)[0]["manifest_path"] if which == "manifest" else list_path(filled)
    name = sparse(local_path(path), 256 * MIB + 1).name
    assert f"{name}' has 268435457 bytes, past the limit of 268435456" in refused(filled, "rm", "a")


def list_path(store):
    return local_path(head(Path(store.url))["snapshots"][-1]["manifest-list"])


def avro_long(number):
    number <<= 1
    low = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(part | 128 for part in low[:-1]), low[-1]])


def write_list(store, schema, codec=b"null", block=b""):
    def counted(*parts):
        return b"".join(avro_long(len(part)) + part for part in parts)

    header = b"Obj\1" + avro_long(2) + counted(b"avro.schema", schema.encode(), b"avro.codec", codec) + b"\0"
    path, marker = list_path(store), bytes(16)
    path.unlink()
    path.write_bytes(header + marker + avro_long(1) + counted(block) + marker)


def with_field(store, kind):
    schema = read_avro(list_path(store))[0]
    schema["fields"].append({"name": "more", "type": kind})
    return json.dumps(schema)


def deep_type(depth):
    return {"type": "array", "items": deep_type(depth - 1)} if depth else "int"


@pytest.mark.parametrize(
    "kind",
    [
        deep_type(33),
        {"type": "record", "name": "wide", "fields": [{"name": f"f{n}", "type": "int"} for n in range(2048)]},
        {"type": "int", "doc": "x" * MIB},
    ],
    ids=["deep", "wide", "long"],
)
def test_the_schema_of_a_manifest(filled, kind):
    write_list(filled, with_field(filled, kind))
    assert "over 1048576 bytes, 2048 types or 32 levels" in refused(filled, "rm", "a")


def test_a_manifest_that_unpacks_to_too_much(filled):
    schema = with_field(filled, "null")
    write_list(filled, schema, b"zstandard", zstandard.compress(bytes(16 * MIB)) * 64)
    assert "1100 times the file" in refused(filled, "rm", "a")

    deflater = zlib.compressobj(wbits=-15)
    piece = deflater.compress(bytes(MIB)) + deflater.flush(zlib.Z_FULL_FLUSH)
    write_list(filled, schema, b"deflate", piece * 4096)
    assert "limit is 268435456 bytes" in refused(filled, "rm", "a", memory=1024 * MIB)


def test_the_suffix_of_a_pack(filled, tmp_path):
    pack = filled.read(filled.locate("a")[0])
    at, length = pack.rindex(b"floeberg.suffix") + 17, 256 * MIB + 1
    end = pack[:at] + b"%016x" % 4 + pack[at + 16 : at + 17] + b"%016x" % length + pack[at + 33 :]
    path = sparse(tmp_path / "pack.parquet", 4 + length, b"PAR1", end)
    assert b"past the limit of 268435456" in floeberg("inspect", path, status=1, via=capped()).stderr


def test_the_depth_of_a_parquet_footer(filled, tmp_path):
    """An unknown member, of structs within structs, goes before the others, and the pack is sealed again."""
    pack = filled.read(filled.locate("a")[0])
    start = len(pack) - 8 - int.from_bytes(pack[-8:-4], "little")

    def inspect(depth, status):
        # Field 99, and then the first field with its id spelled out.
        footer = b"\x0c\xc6\x01" + b"\x1c" * (depth - 1) + bytes(depth) + b"\x05\x02" + pack[start + 1 : -8]
        new = bytearray(pack[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1")
        at = new.rindex(b"floeberg.suffix") + 17
        suffix = int(new[at : at + 16], 16)
        new[at + 17 : at + 33], new[at + 34 : at + 50] = b"%016x" % (len(new) - suffix), b"0" * 16
        new[at + 34 : at + 50] = xxhash.xxh3_64_hexdigest(new[suffix:]).encode()
        (tmp_path / "pack.parquet").write_bytes(new)
        return floeberg("inspect", tmp_path / "pack.parquet", status=status, via=capped()).stderr

    inspect(32, 0)
    assert b"nested too deeply" in inspect(34, 1)
    assert b"nested too deeply" in inspect(1_000_000, 1)


def puffin(footer, flags=0, length=None):
    return b"PFA1" + footer + struct.pack("<II", length or len(footer), flags) + b"PFA1"


def inspect_puffin(path, end, size=0, status=1):
    sparse(path, size or 4 + len(end), b"PFA1", end)
    return floeberg("inspect", path, status=status, via=capped()).stderr.decode()


def test_a_puffin_footer(tmp_path):
    path, past = tmp_path / "a.puffin", 256 * MIB + 1
    assert "limit of 268435456" in inspect_puffin(path, puffin(b"", length=past), past + 20)
    packer = lz4.frame.LZ4FrameCompressor()
    frame = (
        packer.begin(past) + b"".join(packer.compress(bytes(n)) for n in [MIB] * 256 + [1]) + packer.flush()
    )
    assert "limit of 268435456" in inspect_puffin(path, puffin(frame, flags=1))
    inspect_puffin(path, puffin(f'{{"blobs":[],"more":{nested(64)}}}'.encode()), status=0)
    for depth in (66, 1_000_000):
        assert "over 64 levels" in inspect_puffin(
            path, puffin(f'{{"blobs":[],"more":{nested(depth)}}}'.encode())
        )


def test_a_deletion_vector(tmp_path):
    blob = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1}
    end = puffin(json.dumps({"blobs": [blob | {"offset": 4, "length": 256 * MIB + 1}]}).encode())
    assert "limit of 268435456" in inspect_puffin(tmp_path / "a.puffin", end, 257 * MIB)


def test_an_index_root_past_the_limit_is_rebuilt(filled):
    root = head(Path(filled.url))["snapshots"][-1]["summary"]["floeberg.index"]
    sparse(Path(filled.url, root), 256 * MIB + 1)
    result = filled("cat", "a", via=capped())
    assert result.stdout == b"1" and b"past the limit of 268435456" in result.stderr


# ---- What a server says ----


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: b" " * (16 * MIB + 1), "over 16777216 bytes"),
        (lambda: b"<a>" * 1_000_000, "nested too deeply"),
        (lambda: b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "has a DTD"),
    ],
    ids=["long", "deep", "entities"],
)
def test_a_listing_from_s3(remote, proxy, body, message):
    reply = Reply(200, body())
    proxy.rule = lambda request: reply if "list-type" in request.query else None
    assert message in refused(remote, "ls")


def test_an_object_on_s3_is_refused_by_its_stated_length(remote, proxy, no_tier):
    remote.add({"a": b"1"})
    reply = Reply(206, b"{", {"content-range": f"bytes 0-0/{512 * MIB + 1}"})
    proxy.rule = lambda request: reply if request.path.endswith("/v2.metadata.json") else None
    assert "past the limit of 536870912" in refused(remote, "ls")


def test_the_reply_of_a_credential_service(remote, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    with Proxy() as agent:
        agent.rule = lambda _: Reply(200, b" " * (MIB + 1))
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.endpoint)
        assert "over 1048576 bytes" in refused(remote, "ls")
