"""Archives as macOS, Windows and other tools make them are unpacked, or the message says what to do."""

import gzip
import lzma
import os
import random
import struct
import tarfile
import zipfile
import zlib

import pytest
from support.archives import TIME, hard_link, link, member, tar_of, zip_of
from support.command import MIB, describe_tree, flip, write_tree
from support.programs import run

APPLE_DOUBLE = b"\0\5\x16\7\0\2\0\0Mac OS X        " + bytes(100)
NOISE = random.Random(1).randbytes(200_000)


def add(store, files, *words, **options):
    return store("add", write_tree(store.new_folder(), files), "--unpack", *words, **options)


def refusal(store, files, *words):
    message = add(store, files, *words, status=1).stderr.decode()
    assert store.paths() == []
    return message


def raw_zip(name, content=b"1", *, packed=None, method=0, flags=0, extra=b"", system=0):
    """One member, whose name is these very bytes."""
    packed = content if packed is None else packed
    sizes = zlib.crc32(content), len(packed), len(content), len(name), len(extra)
    shared = struct.pack("<5H3I2H", 20, flags, method, 0, 0x5021, *sizes)
    local = b"PK\3\4" + shared + name + extra + packed
    entry = b"PK\1\2" + bytes([20, system]) + shared + bytes(14) + name + extra
    return local + entry + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, len(entry), len(local), 0)


def seven_zip(folder, files, *flags):
    run(
        "7z",
        "a",
        "-snl",
        "-mx1",
        *flags,
        folder / "a.7z",
        ".",
        cwd=write_tree(folder / "in", files),
        env=UTF8,
    )
    return (folder / "a.7z").read_bytes()


UTF8 = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}


# ---- macOS ----


def test_the_attribute_files_of_macos_are_left_out_and_counted(local):
    archives = {
        "a.zip": zip_of({"pics/1.jpg": b"1", "__MACOSX/pics/": b"", "__MACOSX/pics/._1.jpg": b"anything"}),
        "b.tar": tar_of(
            {
                "./._.": APPLE_DOUBLE,
                "._big": APPLE_DOUBLE + bytes(9 * MIB),
                "pics/._2.jpg": APPLE_DOUBLE,
                "pics/2.jpg": b"2",
                ".DS_Store": b"\0\0\0\1Bud1",
                "._mine": b"a file of the user",
            }
        ),
    }
    [warning] = add(local, archives).stderr.splitlines()
    assert b"left out 5 members" in warning
    assert local.paths() == ["._mine", "pics/1.jpg", "pics/2.jpg"]


# ---- Names ----

# The second byte of 表 and of ソ is that of a backslash.
NAMES = [
    ("shift_jis", "表示/ソ~1.txt", "表示/ソ~1.txt"),
    ("shift_jis", "表示\\ソ", "表示/ソ"),
    ("cp932", "ソ", "ソ"),
    ("big5", "許功蓋.txt", "許功蓋.txt"),
    ("cp437", "dir\\Übung.txt", "dir/Übung.txt"),
    ("cp866", "Привет.txt", "Привет.txt"),
]


@pytest.mark.parametrize(("encoding", "name", "path"), NAMES)
def test_names_in_another_encoding_need_it_named(local, encoding, name, path):
    archives = {"a.zip": raw_zip(name.encode(encoding))}
    assert "--name-encoding" in refusal(local, archives)
    add(local, archives, "--name-encoding", encoding)
    assert local.files() == {path: b"1"}


def test_the_encoding_covers_a_tar_and_its_links(local):
    members = [member("é", b"1"), hard_link("hé", "é"), link("lé", "é")]
    add(
        local,
        {"a.tar": tar_of(members, format=tarfile.GNU_FORMAT, encoding="latin1")},
        "--name-encoding=latin1",
    )
    assert local.files() == {"é": b"1", "hé": b"1", "lé": "é".encode()}


def test_names_that_say_they_are_utf8_stay_so(local):
    unicode = b"\1" + struct.pack("<I", zlib.crc32(b"?3")) + "é3".encode()
    archives = {
        "1.zip": zip_of({"é1": b""}),
        "2.tar": tar_of({"é2": b""}, format=tarfile.PAX_FORMAT),
        "3.zip": raw_zip(b"?3", extra=struct.pack("<2H", 0x7075, len(unicode)) + unicode),
    }
    add(local, archives, "--name-encoding", "cp437")
    assert local.paths() == ["é1", "é2", "é3"]


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("klingon", "no known encoding"), ("utf-16", "cannot be in 'utf-16'"), ("euc-jp", "not valid euc-jp")],
)
def test_a_wrong_encoding_is_named(local, encoding, cause):
    assert cause in refusal(local, {"a.zip": raw_zip(b"\xff\xff")}, "--name-encoding", encoding)


# ---- 7z ----


@pytest.mark.parametrize("flags", ["", "-ms=off -mhc=off", "-m0=lzma", "-m0=ppmd"])
def test_a_7z_gives_back_what_went_in(local, tmp_path, flags):
    files = {"d/noise": NOISE, "empty": b"", "\u00e9": b"1", "e\u0301": b"2", "\U0001f600": b"3"}
    source = write_tree(tmp_path / "in", files | ({} if flags else {"big": bytes(9 * MIB)}))
    (source / "d/link").symlink_to("noise")
    (source / "hollow").mkdir()
    (source / "empty").chmod(0o700)
    archive = seven_zip(tmp_path, {}, *flags.split())
    assert not add(local, {"a.7z": archive}).stderr
    local("get", tmp_path / "out")
    got, wanted = describe_tree(tmp_path / "out"), describe_tree(source)
    assert {path: (facts[0], facts[1] // 10**6, facts[2]) for path, facts in got.items()} == {
        path: (facts[0], facts[1] // 10**6, facts[2]) for path, facts in wanted.items()
    }
    assert not local.json("add", "-", "--unpack", input=archive)[0]["committed"]


def test_no_flipped_bit_or_cut_of_a_7z_goes_unnoticed(local, tmp_path):
    archive = seven_zip(tmp_path, {"a": NOISE[:50], "b": NOISE[50:90]}, "-m0=copy", "-mhc=off")
    for at in range(8, len(archive), 19):
        assert "damaged" in refusal(local, {"a.7z": flip(archive, at)})
    for length in (20, 60, len(archive) - 1):
        assert f"cut short at byte {length}" in refusal(local, {"a.7z": archive[:length]})


@pytest.mark.parametrize("flags", ["-pword", "-pword -mhe"])
def test_an_encrypted_7z_is_refused(local, tmp_path, flags):
    assert "encrypted" in refusal(local, {"a.7z": seven_zip(tmp_path, {"a": b"1"}, *flags.split())})


# ---- Dictionaries ----

TOO_GREEDY = "needs more memory than the limit of 134217728 bytes"


def lzma_zip(dictionary):
    packed = lzma.compress(NOISE, lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA1, "preset": 0}])
    return raw_zip(
        b"a", NOISE, packed=b"\x09\4\5\0\x5d" + struct.pack("<I", dictionary) + packed, method=14, flags=2
    )


def xz_zip(block, dictionary_code):
    """With three blocks, of which one states this dictionary."""
    content = NOISE + bytes(100_000)
    packed = bytearray(run("xz", "-0", "-T1", "--block-size=100000", input=content).stdout)
    header = bytes(packed[12:24])
    at = 12
    for _ in range(block):
        at = packed.index(header, at + 1)
    packed[at + 4] = dictionary_code
    packed[at + 8 : at + 12] = struct.pack("<I", zlib.crc32(packed[at : at + 8]))
    return raw_zip(b"a", content, packed=bytes(packed), method=95)


@pytest.mark.parametrize(
    ("make", "at_limit", "past_limit"),
    [
        (lzma_zip, 128 * MIB, 1024 * MIB),
        (lambda code: xz_zip(0, code), 30, 31),
        (lambda code: xz_zip(2, code), 30, 36),
    ],
    ids=["lzma", "xz", "a later block of xz"],
)
def test_a_zip_has_the_limit_on_dictionaries_that_a_tar_has(local, make, at_limit, past_limit):
    message = refusal(local, {"a.zip": make(past_limit)})
    assert TOO_GREEDY in message and "its member 'a'" in message
    assert TOO_GREEDY in local.fails("add", "-", "--unpack", input=make(past_limit))
    add(local, {"a.zip": make(past_limit)}, "--exclude", "a")
    add(local, {"a.zip": make(at_limit)})
    assert local("cat", "a").stdout.startswith(NOISE)


def test_so_has_ppmd(local):
    assert TOO_GREEDY in refusal(local, {"a.zip": raw_zip(b"a", packed=b"\xf5\x0f" + bytes(9), method=98)})


def test_so_has_a_7z(local, tmp_path):
    archive = bytearray(seven_zip(tmp_path, {"a": NOISE}, "-m0=lzma2", "-mhc=off"))
    header = 32 + struct.unpack_from("<Q", archive, 12)[0]
    archive[archive.index(b"\x21\x21\1", header) + 3] = 36
    struct.pack_into("<I", archive, 28, zlib.crc32(archive[header:]))
    struct.pack_into("<I", archive, 8, zlib.crc32(archive[12:32]))
    assert TOO_GREEDY in refusal(local, {"a.7z": bytes(archive)})


# ---- What is not unpacked ----


def test_deflate64_is_refused_with_the_way_out(local, tmp_path):
    run("7z", "a", "-tzip", "-mm=deflate64", "a.zip", "a", cwd=write_tree(tmp_path, {"a": bytes(9999)}))
    message = refusal(local, {"a.zip": (tmp_path / "a.zip").read_bytes()})
    assert "Deflate64" in message and "unzip or 7z" in message


@pytest.mark.parametrize(
    "parts", ["a.zip.001 a.zip.002", "a.tar.gz.aa a.tar.gz.ab", "a.7z.001", "a.tar.part1"]
)
def test_numbered_parts_are_refused_with_the_way_to_join_them(local, parts):
    whole = zip_of({"a": NOISE})
    files = {name: whole[at * MIB // 8 :][: MIB // 8] for at, name in enumerate(parts.split())}
    assert "cat NAME.* > NAME" in refusal(local, files)


def test_so_are_the_parts_that_zip_makes(local, tmp_path):
    parts = tmp_path / "parts"
    parts.mkdir()
    run("zip", "-qs", "64k", parts / "a.zip", "a", cwd=write_tree(tmp_path, {"a": NOISE}))
    for source in (parts, parts / "a.zip", parts / "a.z01"):
        assert "7z x NAME.zip" in local.fails("add", source, "--unpack")
    run("7z", "x", parts / "a.zip", f"-o{tmp_path}/out")
    local("add", tmp_path / "out")
    assert local.files() == {"a": NOISE}


def test_whatever_else_looks_like_an_archive_is_stored_with_a_warning(local):
    packed = {
        "a.rar": b"Rar!\x1a\7\1\0",
        "no-ending": tar_of({"a": bytes(3 * MIB)}),
        "b.csv.gz": gzip.compress(b"1"),
        "c.tar.lzma": lzma.compress(tar_of({}), lzma.FORMAT_ALONE, preset=0),
    }
    inner = {"in.zip": zip_of({"a": b""}), "big.bin": zip_of({"a": bytes(9 * MIB)})}
    plain = {"d.docx": zip_of({"a": b""}), "outer.zip.md5": b"0", "e.txt": b"PK"}
    warnings = add(local, packed | plain | {"outer.zip": zip_of(inner, zipfile.ZIP_DEFLATED)}).stderr.decode()
    assert {name for name in local.paths() if f"'{name}' is stored packed" in warnings} == {*packed, *inner}
    assert not local("add", write_tree(local.new_folder(), packed)).stderr


def test_many_such_files_are_counted(local):
    warnings = add(local, {f"{n}.rar": b"" for n in range(25)}).stderr.splitlines()
    assert len(warnings) == 11 and b"25 files in all" in warnings[-1]


# ---- Shards that repeat names ----


def test_shards_that_repeat_a_name_get_folders(local, tmp_path):
    shards = {
        "x/0.tar": tar_of({"000.jpg": b"0"}),
        "x/1.v2.TAR.GZ": tar_of({"000.jpg": b"1"}, "w:gz"),
        "x/2.zip": zip_of({"000.jpg": b"2"}),
        "plain": b"3",
    }
    assert "--unpack-into-folders" in refusal(local, shards)
    named = write_tree(tmp_path, {"shard.4": tar_of({"000.jpg": b"4"})}) / "shard.4"
    local.add(shards, named, "--unpack-into-folders", "--prefix", "p")
    assert local.files() == {
        "p/x/0/000.jpg": b"0",
        "p/x/1.v2/000.jpg": b"1",
        "p/x/2/000.jpg": b"2",
        "p/plain": b"3",
        "p/shard.4/000.jpg": b"4",
    }


@pytest.mark.parametrize("size", [10, 9 * MIB])
def test_identical_files_count_once(local, tmp_path, size):
    text = bytes(size)
    shards = {
        f"{n}.tar": tar_of([member("LICENSE", text, mtime=TIME + n), member(f"{n}.jpg")]) for n in (0, 1)
    }
    source = write_tree(tmp_path / "in", shards | {"LICENSE": text})
    for flags in (["--dry-run"], []):
        summary = local.json("add", source, "--unpack", *flags)[-1]
        assert (summary["added"], summary["replaced"]) == (3, 0)
    assert local.files() == {"LICENSE": text, "0.jpg": b"", "1.jpg": b""}
    assert not local.json("add", source, "--unpack")[-1]["committed"]
    assert local.table().scan(selected_fields=["path"]).to_arrow().num_rows == 3
    local("verify")

    write_tree(source, {"2.tar": tar_of({"LICENSE": text[1:] + b"!"})})
    assert "with different content" in local.fails("add", source, "--unpack")
