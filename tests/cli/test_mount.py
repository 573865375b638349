"""floeberg mount, through the kernel."""

import contextlib
import errno
import fcntl
import json
import mmap
import os
import random
import select
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.command import FLOEBERG, MIB, describe_tree, flip, is_sanitized, own_memory, write_tree
from support.mounts import mount_line, mount_point
from support.programs import lacking, run
from support.proxy import Reply, together


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


@pytest.fixture
def folder(tmp_path):
    """An empty folder, on a machine that can mount."""
    with mount_point(tmp_path / "mounted") as place:
        place.mkdir()
        yield place


@contextlib.contextmanager
def mounted(store, folder, *words):
    """In the foreground, so that its status is seen. Afterwards, `errors` has its standard error."""
    command = [FLOEBERG, "mount", store.url, folder, "--foreground", "--json", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline(), process.stderr.read()
            yield process
        finally:
            process.terminate()
            process.errors = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 0, process.errors
    assert not mount_line(folder)


def error_of(action, *arguments):
    with pytest.raises(OSError) as caught:
        action(*arguments)
    return caught.value.errno


def content_requests(proxy):
    return [request for request in proxy.requests if request.path.endswith(".parquet")]


def test_a_mounted_store_equals_its_source(store, folder, tmp_path):
    sizes = [0, 1, 4096, 131073, MIB, MIB + 1, 3 * MIB, 9 * MIB + 5]
    files = {f"sizes/{size}": noise(size, size) for size in sizes}
    files |= {f"many/{i}": b"%d" % i for i in range(300)}
    files |= {name: name.encode() for name in ["a/x", "a.b", "a b/é", "a0", "-\n%2F", "d/e/e/p/" + "n" * 255]}
    source = write_tree(tmp_path / "source", files)
    (source / "link").symlink_to("a/x")
    (source / "a.b").chmod(0o750)
    os.utime(source / "a0", ns=(0, -1_250_000_000))
    store("add", source)
    with mounted(store, folder) as process:
        assert run("diff", "-r", source, folder).stdout == b""
        assert describe_tree(folder) == describe_tree(source)
        assert os.statvfs(folder).f_files == len(files) + 1
    assert process.errors == ""


def test_it_returns_once_ready_and_ends_when_unmounted(local, folder):
    local.add({"a": b"1"})
    result = local("mount", folder.name, "--json", "--stats", cwd=folder.parent)
    assert (folder / "a").read_bytes() == b"1"
    told = json.loads(result.stdout)
    assert (told["version"], told["folder"]) == (1, str(folder))
    assert json.loads(result.stderr)["requests"]
    process = os.pidfd_open(told["pid"])
    run("fusermount3", "-u", folder)
    assert select.select([process], [], [], 120)[0]
    os.close(process)
    assert os.listdir(folder) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_unmounts_even_while_files_are_open(local, folder, stop):
    local.add({"d/a": noise(2 * MIB)})
    with mounted(local, folder) as process:
        held = [os.open(folder / "d/a", os.O_RDONLY), os.open(folder / "d", os.O_RDONLY)]
        os.read(held[0], 1)
        process.send_signal(stop)
        process.wait(120)
        assert error_of(os.pread, held[0], 1, MIB) == errno.ENOTCONN
        for descriptor in held:
            with contextlib.suppress(OSError):
                os.close(descriptor)


def test_the_mount_of_a_killed_process_is_explained(local, folder):
    local.add({"a": b"1"})
    process = os.pidfd_open(local.json("mount", folder)[0]["pid"])
    signal.pidfd_send_signal(process, signal.SIGKILL)
    assert select.select([process], [], [], 120)[0]
    os.close(process)
    assert "remove it with fusermount3 -u" in local.fails("mount", folder)


def test_what_cannot_be_mounted_fails_in_the_caller(local, folder, tmp_path):
    assert local.url in local.fails("mount", folder)
    local.add({"a": b"1"})
    assert "7" in local.fails("mount", folder, "--at", "7")
    assert "No such file" in local.fails("mount", tmp_path / "absent")
    assert "not empty" in local.fails("mount", local.url)
    assert "set TMPDIR" in local.fails(
        "mount", folder, env={**os.environ, "TMPDIR": str(tmp_path / "absent")}
    )
    assert not mount_line(folder)


def test_the_command_starts_without_libfuse():
    assert b"libfuse" not in run("ldd", FLOEBERG).stdout


def test_a_warm_tier_answers_for_all_names(remote, proxy, folder, tier):
    files = {f"{i % 7}/{i}": b"%d" % i for i in range(500)}
    remote.add(files)
    shutil.rmtree(tier)
    remote("warm")
    with mounted(remote, folder):
        proxy.requests.clear()
        assert len(run("find", folder, "-type", "f", "-printf", "%s\n").stdout.split()) == len(files)
        assert proxy.requests == []
        assert (folder / "3/10").read_bytes() == b"10"
        assert len(proxy.requests) == 1


def test_it_stays_on_its_version_and_refuses_writes(local, folder):
    local.url += ",rw\\"
    local.add({"a": b"old"})
    local.add({"a": b"newer", "b": b""})
    with mounted(local, folder, "--at", "1"):
        local.add({"c": b""})
        assert os.listdir(folder) == ["a"]
        assert (folder / "a").read_bytes() == b"old"
        source, _, kind, options, *_ = mount_line(folder)
        assert (source.replace("\\134", "\\"), kind) == (local.url, "fuse.floeberg")
        assert {"ro", "nosuid", "nodev"} <= set(options.split(","))
        assert error_of(open, folder / "a", "w") == errno.EROFS
        assert error_of(os.mkdir, folder / "d") == errno.EROFS
        assert error_of(os.stat, os.fsencode(folder) + b"/\xff") == errno.ENOENT
        assert error_of(os.stat, folder / "a" / "b") == errno.ENOTDIR


def test_other_users_are_held_to_the_modes(local, folder):
    if os.geteuid():
        pytest.skip("--allow-other is for root, unless /etc/fuse.conf says otherwise")
    source = write_tree(local.new_folder(), {"public": b"1", "private": b"2"})
    (source / "private").chmod(0o600)
    (source / "public").chmod(0o644)
    local("add", source)
    cat = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "cat"]
    with mounted(local, folder):
        run(*cat, "public", cwd=folder, status=1)
    with mounted(local, folder, "--allow-other"):
        assert run(*cat, "public", "private", cwd=folder, status=1).stdout == b"1"


def test_long_names_and_paths(local, folder):
    local.add({"f": b"1"})
    deep = "/".join(["d" * 1024] * 3 + ["e" * 1019])
    local.add({"f": b"2"}, "--prefix", deep)
    local.add({"f": b"3"}, "--prefix", "c" * 1025)
    with mounted(local, folder) as process:
        assert os.listdir(folder) == ["d" * 1024, "f"]
        inside = os.open(folder, os.O_RDONLY)
        last = os.open(deep, os.O_RDONLY, dir_fd=inside)
        assert os.listdir(last) == ["f"]
        assert os.stat("f", dir_fd=last).st_size == 1
        assert not os.access("ff", os.F_OK, dir_fd=last)
        os.close(last)
        os.close(inside)
    assert "at most 1024 bytes" in process.errors


def test_listings_resume_anywhere_and_agree_with_stat(local, folder):
    names = sorted(f"{i:0100}" for i in range(1200))
    local.add({f"d/{name}": b"" for name in names})
    with mounted(local, folder):
        with os.scandir(folder / "d") as early:
            first = next(early).name
            # The kernel has the start of the listing, and asks a new handle for the rest.
            entries = list(os.scandir(folder / "d"))
            assert [first] + [entry.name for entry in early] == names
        assert [entry.name for entry in entries] == names
        assert [entry.inode() for entry in entries] == [os.stat(entry).st_ino for entry in entries]
        assert len({entry.inode() for entry in entries}) == len(names)


def pin(path, stack):
    """Reads a file into pipes, which hold on to the cache's own pages. The kernel may drop any other page at
    any time, and some do with memory to spare. Returns the pipes, as files."""
    pipes, left = [], path.stat().st_size
    with open(path, "rb", 0) as file:
        while left:
            reading, writing = os.pipe()
            pipes.append(stack.enter_context(os.fdopen(reading, "rb")))
            with open(writing, "wb", 0):
                room = min(left, fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, MIB))
                left -= room
                while room:
                    room -= os.splice(file.fileno(), writing, room)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # drops whatever is not held
    return pipes


def test_the_kernel_keeps_what_was_read(remote, proxy, folder):
    files = {"small": noise(700_000), "large": noise(20 * MIB)}
    remote.add(files)
    with mounted(remote, folder), contextlib.ExitStack() as stack:
        os.listdir(folder)
        proxy.take()
        pipes, fetched = {}, {}
        for name in files:
            pipes[name] = pin(folder / name, stack)
            fetched[name] = [request.bytes_down for request in proxy.take()]
        for name, content in files.items():
            assert (folder / name).read_bytes() == content
            assert b"".join(pipe.read() for pipe in pipes[name]) == content
        assert proxy.take() == []
    assert fetched["small"] == [700_000]
    assert sum(fetched["large"]) == 20 * MIB + 20 * 1024  # with its block checksums
    assert len(fetched["large"]) <= 24


@pytest.mark.threaded
def test_many_files_are_fetched_at_once(remote, proxy, folder):
    files = {str(i): noise(1000, i) for i in range(32)}
    remote.add(files)
    with mounted(remote, folder), ThreadPoolExecutor(len(files)) as pool:
        proxy.rule = together(len(files), when=lambda request: request.path.endswith(".parquet"))
        assert list(pool.map(lambda name: (folder / name).read_bytes(), files)) == list(files.values())


@pytest.mark.threaded
def test_threads_read_anywhere_in_shared_files(local, folder):
    files = {str(size): noise(size) for size in (900_000, 3 * MIB, 12 * MIB)}
    files["compressed"] = noise(5000) * 500
    local.add(files)

    def wander(seed):
        dice = random.Random(seed)
        for name in dice.choices(list(files), k=6):
            with (
                open(folder / name, "rb", 0) as file,
                mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages,
            ):
                at, length = dice.randrange(len(pages)), dice.choice([1, 5000, 2 * MIB])
                assert os.pread(file.fileno(), length, at) == files[name][at : at + length]
                assert pages[at // 2 : at // 2 + 99] == files[name][at // 2 : at // 2 + 99]

    with mounted(local, folder), ThreadPoolExecutor(12) as pool:
        list(pool.map(wander, range(12)))


@pytest.mark.parametrize("size", [300_000, 3 * MIB, 10 * MIB])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_damaged_file_never_reads_as_good(local, folder, size, share):
    local.add({"bad": noise(size), "good": b"1"})
    pack, offset = local.locate("bad")
    local.write(pack, flip(local.read(pack), offset + int((size - 1) * share)))
    with mounted(local, folder) as process:
        with open(folder / "bad", "rb", 0) as file:
            assert error_of(os.pread, file.fileno(), 10, int((size - 1) * share)) == errno.EIO
        for _ in range(3):
            assert error_of((folder / "bad").read_bytes) == errno.EIO
        assert (folder / "good").read_bytes() == b"1"
    assert "'bad' is damaged" in process.errors


def test_a_mapping_of_a_damaged_file_gets_an_error_and_no_wrong_byte(local, folder):
    content = noise(4 * MIB)
    local.add({"bad": content, "good": content[::-1]})
    pack, offset = local.locate("bad")
    local.write(pack, flip(local.read(pack), offset + 3 * MIB))
    peek = "import mmap; print(mmap.mmap(0, 0, prot=mmap.PROT_READ)[3 << 20])"
    command = ["prlimit", "--core=0", sys.executable, "-ISc", peek]
    with mounted(local, folder) as process, open(folder / "bad") as bad, open(folder / "good") as good:
        assert run(*command, stdin=bad, status=-signal.SIGBUS).stdout == b""  # how a mapping reports EIO
        assert int(run(*command, stdin=good).stdout) == content[::-1][3 * MIB]
    assert "'bad' is damaged" in process.errors


def test_the_intact_blocks_of_a_damaged_file_can_be_read(local, folder):
    content = noise(10 * MIB)
    local.add({"bad": content})
    pack, offset = local.locate("bad")
    local.write(pack, flip(local.read(pack), offset + 5 * MIB))
    with mounted(local, folder), open(folder / "bad", "rb", 0) as file:
        assert error_of(os.pread, file.fileno(), 1, 5 * MIB + 8191) == errno.EIO
        for at in (5 * MIB - 100, 5 * MIB + 8192):
            assert os.pread(file.fileno(), 100, at) == content[at : at + 100]


@pytest.mark.parametrize("compressed", [False, True])
def test_scattered_reads_fetch_their_blocks_or_share_a_page(remote, proxy, folder, compressed):
    content = noise(4096) * 1024 if compressed else noise(4 * MIB)
    remote.add({"a": content})
    with mounted(remote, folder), open(folder / "a", "rb", 0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        proxy.requests.clear()
        for at in random.Random(1).sample(range(2 * MIB, 4 * MIB, 8192), 40):
            assert os.pread(file.fileno(), 10, at) == content[at : at + 10]
    fetched = [request.bytes_down for request in content_requests(proxy)]
    if compressed:
        assert len(fetched) == 1
    else:
        assert sorted(fetched) == [4096] + [8192] * 40  # the checksums of all blocks, once


def test_set_user_id_is_not_shown(local, folder):
    source = write_tree(local.new_folder(), {"program": b"1"})
    (source / "program").chmod(0o6755)
    local("add", source)
    with mounted(local, folder):
        assert (folder / "program").stat().st_mode == 0o100755


def test_reads_go_on_after_a_failure_of_the_server(remote, proxy, folder):
    files = {"small": noise(500_000), "large": noise(2 * MIB)}
    remote.add(files)
    with mounted(remote, folder):
        for name, content in files.items():
            with open(folder / name, "rb") as file:
                proxy.rule = lambda _: Reply(400)
                assert error_of(file.read) == errno.EIO
                proxy.rule = lambda _: None
                assert file.read() == content


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
def test_ffprobe_fetches_little_of_a_video(remote, proxy, folder, tmp_path, name):
    if not shutil.which("ffprobe"):
        lacking("ffmpeg")
    video = tmp_path / name
    frames = ["-f", "rawvideo", "-pixel_format", "yuv420p", "-video_size", "160x120", "-i", "-"]
    run("ffmpeg", *frames, "-c:v", "mpeg4", "-qscale:v", "2", video, input=noise(28800 * 1000))
    remote("add", video)
    probe = ["ffprobe", "-show_entries", "stream=codec_name,width,height:format=duration,size", "-of", "json"]
    with mounted(remote, folder):
        proxy.requests.clear()
        assert run(*probe, folder / name).stdout == run(*probe, video).stdout
    fetched = sum(request.bytes_down for request in proxy.requests)
    print(f"fetched {fetched} of {video.stat().st_size} bytes")
    assert 0 < fetched <= MIB


@pytest.mark.parametrize("folders", [40, pytest.param(1000, marks=pytest.mark.large)])
def test_memory_does_not_grow_with_the_files_that_are_seen(local, folder, folders, monkeypatch):
    if is_sanitized():
        pytest.skip("sanitizers hold on to freed memory")
    source = write_tree(local.new_folder(), {f"{i:0200}": b"" for i in range(1000)})
    for i in range(folders):
        local("add", source, "--prefix", f"{i % 2}/{i}")

    def visit(half):
        return len(run("find", folder / half, "-type", "f", "-printf", "%s").stdout)

    # With an arena for each thread, 150 to 750 KiB would be added, by which threads the kernel wakes.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    with mounted(local, folder) as process:
        assert visit("0") == folders * 500
        before = own_memory(process)
        assert visit("1") == folders * 500
        grown = own_memory(process) - before
    print(f"{before} bytes, and then {grown} more")
    assert grown < (256 + folders) * 1024  # the paths alone are 100 kB a folder


def test_a_filter_hides_other_files_and_their_folders(local, folder):
    local.add({"a/big": b"123", "a/small": b"1", "b/small": b"2", "c/d/big": b"456"})
    with mounted(local, folder, "--filter", "size > 1"):
        assert sorted(os.listdir(folder)) == ["a", "c"]
        assert {path: facts[0] for path, facts in describe_tree(folder).items()} == {
            "a/big": b"123",
            "c/d/big": b"456",
        }
        assert not (folder / "a/small").exists() and not (folder / "b").exists()
    assert "(nearest: 'size')" in local.fails("mount", folder, "--filter", "sise > 1")
