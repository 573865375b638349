"""`add --unpack` gives what tar and unzip give, from every kind of source."""

import ensurepip
import os
import random
import shlex
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.archives import TIME, hard_link, link, member, tar_of, zip_of
from support.command import FLOEBERG, MIB, describe_tree, is_sanitized, peak_memory, traffic, write_tree
from support.programs import run


def unpack(store, archives, *words):
    return store.add(archives, "--unpack", *words)


def tree_of(store):
    folder = store.new_folder()
    store("get", folder)
    return describe_tree(folder)


def by_tool(archive, out):
    out.mkdir(exist_ok=True)
    if archive.suffix not in (".zip", ".whl"):
        run("tar", "-xpf", archive, "-C", out)
        return describe_tree(out)
    run(
        "unzip",
        "-qo",
        archive,
        "-d",
        out,
        status={0, 1},
        umask=0o022,
        env={**os.environ, "LC_ALL": "C.UTF-8"},
    )
    return describe_tree(out)


def without_link_times(tree):
    """unzip sets none."""
    return {
        path: (content, mode >> 12 != 0o12 and time, mode) for path, (content, time, mode) in tree.items()
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    files = {name: name.encode() for name in ["a+b", "a b", "\u00e9", "e\u0301", "A", "a", "._a", "d/e/f"]}
    files |= {
        "n" * 150: b"long",
        "d/" + "e\u0301" * 60: b"accents",
        "empty": b"",
        "big": bytes(9 * MIB) + b"!",
    }
    root = write_tree(
        tmp_path_factory.mktemp("source"), files | {"noise": random.Random(1).randbytes(300_000)}
    )
    (root / "a").chmod(0o755)
    (root / "A").chmod(0o400)
    (root / "d/link").symlink_to("../e\u0301")
    (root / "d/far").symlink_to("x/" * 70 + "y")
    (root / "d/hollow").mkdir()
    for name in ["noise", "big", "empty"]:
        os.link(root / name, root / "d" / name)
    with open(root / "sparse", "wb") as sparse:
        sparse.seek(MIB)
        sparse.write(b"island")
        sparse.truncate(3 * MIB)
    return root


@pytest.mark.parametrize(
    "name, flags",
    [
        ("a.tar", "--format=gnu -S"),
        ("a.tar", "--format=posix -S"),
        ("a.tgz", "--format=posix -z"),
        ("a.tar.zst", "--zstd"),
        ("a.tar.xz", "-I 'xz -0'"),
        ("a.TAR.BZ2", "-j"),
    ],
)
def test_a_tar_gives_what_tar_gives(local, source, tmp_path, name, flags):
    run("tar", "-cf", tmp_path / name, *shlex.split(flags), "-C", source, ".")
    assert not local("add", tmp_path / name, "--unpack").stderr
    assert tree_of(local) == by_tool(tmp_path / name, tmp_path / "out")
    local("verify")
    assert not local.json("add", tmp_path / name, "--unpack")[-1]["committed"]


@pytest.mark.parametrize("flags", ["-y", "-y -0 -X", "-y -fz"])
def test_a_zip_gives_what_unzip_gives(local, source, tmp_path, monkeypatch, flags):
    monkeypatch.setenv("TZ", "WEST+5")
    run(
        "zip",
        "-qr",
        *flags.split(),
        tmp_path / "a.zip",
        ".",
        cwd=source,
        env={**os.environ, "LC_ALL": "C.UTF-8"},
    )
    assert not local("add", tmp_path / "a.zip", "--unpack").stderr
    assert without_link_times(tree_of(local)) == without_link_times(
        by_tool(tmp_path / "a.zip", tmp_path / "out")
    )


def test_a_real_wheel_gives_what_unzip_gives(local, tmp_path):
    folders = [Path(ensurepip.__file__).with_name("_bundled"), Path("/usr/share/python-wheels")]
    wheel = next(path for folder in folders for path in folder.glob("pip-*.whl"))
    local("add", wheel, "--unpack")
    assert tree_of(local) == by_tool(wheel, tmp_path / "out")


FOLDER = {"type": tarfile.DIRTYPE, "mode": 0o755}
ODD_ARCHIVES = {
    "twice.tar": tar_of([member("a", b"old"), member("b"), member("a", b"new")]),
    "links.tar": tar_of(
        [
            member("a", b"1"),
            hard_link("b", "a"),
            hard_link("c", "./b"),
            hard_link("d", "a"),
            member("a", b"2"),
            member("d", b"3"),
            link("s", "a"),
            hard_link("t", "s"),
        ]
    ),
    "folder-for-file.tar": tar_of([member("a", b"1"), member("a", **FOLDER), member("a/b", b"2")]),
    "file-for-folder.tar": tar_of([member("a", **FOLDER), member("a", b"1")]),
    "magic-name.tar": tar_of({"BZh9": b"1", "PK\3\4": b"2"}),
    "comment.tar": tar_of({"a": b"1"}, pax_headers={"comment": "as git writes one"}),
    "ustar.tar": tar_of({"d" * 140 + "/" + "n" * 90: b"1"}, format=tarfile.USTAR_FORMAT),
    "windows.zip": zip_of({"a": b"1", "d/b": b"2", "e\\c": b"3"}, system=0, attributes=0x20),
    "read-only.zip": zip_of({"a": b"1"}, system=0, attributes=0x21),
    "windows-mode.zip": zip_of({"a": b"1"}, system=0, attributes=0o100666 << 16),
    "backslash.zip": zip_of({"a\\b": b"1"}),
    "comment.zip": zip_of({"a": b"1"}, comment=b"c" * 60_000, attributes=0o755 << 16),
    "nested.zip": zip_of({"in.zip": zip_of({"a": b"1"})}),
    "twice.zip": zip_of([("a", b"old"), ("a", b"new")], zipfile.ZIP_DEFLATED),
    "setuid.zip": zip_of({"a": b"1"}, attributes=0o104755 << 16),
}


@pytest.mark.parametrize("name", ODD_ARCHIVES)
def test_an_odd_archive_gives_what_its_tool_gives(local, tmp_path, name):
    archive = write_tree(tmp_path, {name: ODD_ARCHIVES[name]}) / name
    local("add", archive, "--unpack")
    assert tree_of(local) == by_tool(archive, tmp_path / "out")
    local("verify")
    assert local.json("add", archive, "--unpack", "--dry-run")[0]["replaced"] == 0
    assert not local.json("add", archive, "--unpack")[-1]["committed"]


@pytest.mark.parametrize("name, make", [("a.tar", tar_of), ("a.zip", zip_of)])
def test_names_are_kept_whole_and_below_the_root(local, name, make):
    longest = "/".join(["d" * 240] * 17)
    unpack(
        local,
        {
            name: make(
                dict.fromkeys(["n" * 150, "./a", "/b", "c//./d", "e..", "\u00e9", "e\u0301", longest], b"1")
            )
        },
    )
    assert len(longest) == 4096
    assert local.paths() == ["a", "b", "c/d", longest, "e..", "e\u0301", "n" * 150, "\u00e9"]


def test_empty_archives_give_nothing(local):
    assert (
        unpack(local, {"a.tar": tar_of({}), "b.zip": zip_of({}), "c.tgz": tar_of({}, "w:gz")})["added"] == 0
    )


def test_special_members_are_skipped_with_a_warning(local):
    result = local("add", "-", "--unpack", input=tar_of([member("p", type=tarfile.FIFOTYPE), member("a")]))
    assert b"skipped 'p' of 'standard input': it is a FIFO" in result.stderr
    assert local.paths() == ["a"]


def test_archives_are_unpacked_where_they_lie_among_other_files(local, tmp_path):
    one = tar_of({"a": b"1"})
    files = {
        "x/s.tar": one,
        "y/s.zip": zip_of({"a": b"2"}),
        "y/b": b"3",
        "c.docx": zip_of({}),
        "._s.tar": b"4",
    }
    named = write_tree(tmp_path / "named", {"no-ending": one, "text": b"5"})
    unpack(local, files, named / "no-ending", named / "text", "--prefix", "p")
    assert local.paths() == ["p/._s.tar", "p/a", "p/c.docx", "p/text", "p/x/a", "p/y/a", "p/y/b"]
    local.add({"s.tar": one})
    assert local("cat", "s.tar").stdout == one


def test_filters_and_mirrors_see_members(local):
    shards = {"0.tar": tar_of({"0.jpg": b"", "0.cls": b""}), "1.tar": tar_of({"1.jpg": b""}), "note": b""}
    unpack(local, shards, "--include", "*.jpg", "--exclude", "1.tar")
    assert local.paths() == ["0.jpg"]
    unpack(local, shards, "--include", "*.tar", "--exclude", "*.cls")
    assert local.paths() == ["0.jpg", "1.jpg"]
    result = unpack(local, {"0.tar": tar_of({"z": b"", "0.jpg": b""}), "note": b""}, "--mirror")
    assert (result["added"], result["skipped"], result["removed"]) == (2, 1, 1)
    assert local.paths() == ["0.jpg", "note", "z"]


@pytest.mark.parametrize("folders", [[], ["--unpack-into-folders"]])
def test_a_mirror_leaves_the_members_of_an_excluded_archive_alone(local, folders):
    shards = {"0.tar": tar_of({"a": b"1"}), "d/1.zip": zip_of({"b": b"2", "c": b"3"})}
    unpack(local, shards, *folders)
    kept = {path: content for path, content in local.files().items() if not path.endswith("c")}
    shards["d/1.zip"] = zip_of({"b": b"changed", "new": b""})
    result = unpack(local, shards, "--mirror", "--exclude", "1.zip", *folders)
    assert (result["added"], result["removed"]) == (0, 1)
    assert local.files() == kept


def test_a_damaged_excluded_archive_stops_only_a_mirror_that_would_remove(local, tmp_path):
    source = write_tree(tmp_path / "in", {"0.tar": tar_of({"a": b"1"}), "1.zip": b"PK\3\4 and no more"})
    words = ["add", source, "--unpack", "--mirror", "--exclude", "1.zip"]
    local(*words)
    local.add({"b": b"2"})
    message = local.fails(*words)
    assert "would remove 'b'" in message and "1.zip" in message
    assert local.paths() == ["a", "b"]


def test_a_member_is_skipped_by_its_content_too(local):
    """Reproducible archives give all members one time."""
    same = random.Random(2).randbytes(10 * MIB)
    unpack(local, {"a.tar": tar_of({"small": b"1", "big": same + b"1", "same": same})})
    files = {"small": b"2", "big": same + b"2", "same": same}
    result = unpack(local, {"a.tar": tar_of(files)})
    assert (result["replaced"], result["skipped"]) == (2, 1)
    assert local.files() == files
    later = {"a.tar": tar_of([member("small", b"2", mtime=TIME + 1)])}
    assert unpack(local, later, "--checksum")["skipped"] == 1
    assert unpack(local, later)["replaced"] == 1


def test_a_dry_run_lists_the_members(local):
    archive = tar_of([member("a", bytes(9 * MIB)), hard_link("b", "a")])
    *changes, summary = local.json("add", "-", "--unpack", "--dry-run", input=archive)
    assert [change["path"] for change in changes] == ["a", "b"]
    assert 9 * MIB < summary["bytes_written"] < 10 * MIB  # the hard link shares its bytes
    assert not Path(local.url).exists()


def test_a_tar_from_a_pipe_needs_no_temporary_copy(local, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    big = bytes(66 * MIB)
    local("add", "-", "--unpack", input=tar_of({"big": big}, "w:gz", compresslevel=1))
    assert local("cat", "big").stdout == big
    write_tree(tmp_path, {"1": tar_of({"a": b"1"}), "2": tar_of({"b": b"2"}, "w:gz")})
    run("bash", "-c", '"$0" add "$1" --unpack <(cat 1) <(cat 2)', FLOEBERG, local.url, cwd=tmp_path)
    assert local.paths() == ["a", "b", "big"]


def test_a_zip_on_standard_input_has_its_modes_and_links(local, source, tmp_path, monkeypatch):
    archive = write_tree(tmp_path, {"z": zip_of({"a": b"1"}, attributes=0o100755 << 16)}) / "z"
    with archive.open("rb") as file:
        assert not local("add", "-", "--unpack", stdin=file).stderr
    assert local.json("stat", "a")[0]["mode"] == 0o100755
    local("add", "-", "--unpack", input=zip_of({"link": b"a"}, attributes=0o120777 << 16))
    assert local.json("ls", "link")[0]["mode"] == 0o120777
    names = ["A", "big", "noise"]
    streamed = run("zip", "-q", "-", *names, cwd=source).stdout  # sizes follow the content
    assert not local("add", "-", "--unpack", input=streamed).stderr
    stored, wanted = tree_of(local), describe_tree(source)
    assert [stored[name][::2] for name in names] == [wanted[name][::2] for name in names]
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    assert "Set TMPDIR" in local.fails("add", "-", "--unpack", input=streamed)


@pytest.mark.threaded
def test_archives_are_read_side_by_side(local, tmp_path):
    """The first pipe gets nothing until the second has been read."""
    write_tree(tmp_path, {"1": tar_of({"a": b"1"}), "2": tar_of({"b": bytes(MIB)})})
    script = 'mkfifo p q; (cat 2 > q; cat 1 > p) & "$0" add "$1" --unpack p q'
    run("bash", "-c", script, FLOEBERG, local.url, cwd=tmp_path, timeout=120)
    assert local.paths() == ["a", "b"]


@pytest.mark.threaded
def test_webdataset_shards_import_from_s3_in_one_command(remote, s3, tmp_path):
    import webdataset

    draw = random.Random(3)
    samples = [{"__key__": f"{i:04}", "bin": draw.randbytes(3000), "cls": b"%d" % i} for i in range(1200)]
    with webdataset.ShardWriter(str(tmp_path / "shard-%02d.tar"), maxcount=100, verbose=0) as writer:
        for sample in samples:
            writer.write(sample)
    shards = {path.name: path.read_bytes() for path in tmp_path.glob("shard-*")} | {
        "z.zip": zip_of({"z": b"z"})
    }
    for name, content in shards.items():
        s3.put(f"shards/{name}", content)
    stats = traffic(remote("add", f"{s3.url}/shards", "--unpack", "--stats"))
    assert stats["bytes_read"] < 1.01 * sum(map(len, shards.values()))
    assert stats["requests"] < 5 * len(shards) + 20
    assert remote.files() == {f"{s['__key__']}.{k}": s[k] for s in samples for k in ("bin", "cls")} | {
        "z": b"z"
    }
    s3.put("no-ending", shards["z.zip"])
    assert remote.json("add", f"{s3.url}/no-ending", "--unpack", "--prefix", "p")[-1]["added"] == 1
    assert remote.paths("p") == ["p/z"]


def test_a_store_is_copied_through_a_tar_stream(local, remote, source):
    local("add", source)
    remote("add", "-", "--unpack", input=local("get", "-").stdout)
    assert remote.json("ls", "-r") == local.json("ls", "-r")


def test_a_zip_with_a_long_directory_loses_no_member(local):
    names = [f"{i:05}" for i in range(70_000)]
    unpack(local, {"a.zip": zip_of((name, name.encode()) for name in names)})
    assert local.paths() == names
    assert local("cat", *names[::997]).stdout.decode() == "".join(names[::997])


@pytest.mark.large
@pytest.mark.skipif(is_sanitized(), reason="a sanitizer takes memory of its own")
@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_memory_does_not_follow_the_members(local, tmp_path, kind):
    def peak(count):
        names = (f"{count}/{i * 7919 % count:08}.jpg" for i in range(count))
        with open(tmp_path / "archive", "wb") as archive:
            if kind == "zip":
                archive.write(zip_of((name, b"") for name in names))
            else:
                archive.writelines(tarfile.TarInfo(name).tobuf(tarfile.USTAR_FORMAT) for name in names)
                archive.write(bytes(1024))
        return peak_memory("add", f"{local.url}-{count}", tmp_path / "archive", "--unpack")

    fewer, more = peak(1_000_000), peak(2_000_000)
    print(f"peaks: {fewer // MIB} and {more // MIB} MiB")
    assert more < min(fewer + 24 * MIB, 512 * MIB)
