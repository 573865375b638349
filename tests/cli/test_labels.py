"""Setting attributes from a table, and choosing files by them."""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile

import pytest
from support.command import (
    FLOEBERG,
    MIB,
    describe_tree,
    is_sanitized,
    peak_memory,
    peak_own_memory,
    traffic,
    write_tree,
)

FILES = {"cats/1": b"one", "cats/2": b"two", "cats2/3": b"three", "dogs/4": b"", "plain": b"five"}
TABLE = b"path,label,n\ndogs/4,dog,1\ncats/2,cat,1\ncats/1,cat,a=b\ncats2/3,cat,\n"


@pytest.fixture
def labelled(store):
    store.add(FILES)
    store("annotate", "-", input=TABLE)
    return store


def test_annotate_merges_and_keeps_the_rest(labelled):
    store, before, after = labelled, labelled.new_folder(), labelled.new_folder()
    rows = [{"path": "cats/1", "n": None, "box": [1, 2]}, {"path": "cats/2", "label": "cat"}]
    table = "\n".join(map(json.dumps, rows)).encode()
    assert store("annotate", "-", "-nq", input=table).stdout == b"M\tcats/1\n"
    [result] = store.json("annotate", "-", "-m", "Boxes", input=table)
    assert (result["version"], result["added"], result["replaced"]) == (3, 0, 1)
    assert store.attributes() == {
        "cats/1": {"label": "cat", "box": [1, 2]},
        "cats/2": {"label": "cat", "n": "1"},
        "cats2/3": {"label": "cat"},
        "dogs/4": {"label": "dog", "n": "1"},
    }
    assert not store.json("annotate", "-", input=table)[0]["committed"]
    assert not store.json("annotate", "-", input=b"path,label\ncats/1,\n")[0]["committed"]
    store("get", before, "--at", "1")
    store("get", after)
    assert describe_tree(before) == describe_tree(after)
    store("verify")
    seen = store.table().scan(selected_fields=("path", "attributes")).to_arrow().to_pylist()
    assert {
        row["path"]: json.loads(row["attributes"]) for row in seen if row["attributes"]
    } == store.attributes()


def test_an_unknown_path_fails_unless_it_may_pass(store):
    store.add(FILES)
    objects, table = store.objects(), TABLE + b"gone,x,\nzebra,,\n"
    assert "line 6 of standard input names 'gone'" in store.fails("annotate", "-", input=table)
    assert store.objects() == objects
    assert b"left out 2 of 6 rows: line 6" in store("annotate", "-", "--ignore-missing", input=table).stderr
    assert len(store.attributes()) == 4


def label_at_add(store, source, table, *words):
    return store.json("add", source, "--attributes", "-", *words, input=table)[-1]


@pytest.mark.parametrize("how", [[], ["--checksum"], ["--unpack"], ["--mirror"]], ids=str)
def test_add_writes_each_file_once_with_its_labels(local, tmp_path, how):
    files = {"small": os.urandom(MIB), "big": os.urandom(9 * MIB), "plain": b"", "d/linked": b"1"}
    source = write_tree(tmp_path / "in", files)
    os.link(source / "d/linked", source / "twin")
    if "--unpack" in how:
        with tarfile.open(tmp_path / "in.tar", "w") as tar:
            for name in ["twin", *files]:
                tar.add(source / name, name)
        source = tmp_path / "in.tar"
    table = b"path,k\nsmall,1\nbig,2\nd/linked,3\nplain,\n"
    wanted = {"small": {"k": "1"}, "big": {"k": "2"}, "d/linked": {"k": "3"}}
    assert label_at_add(local, source, table, *how, "--dry-run")["added"] == 5
    assert label_at_add(local, source, table, *how)["bytes_written"] < 10.1 * MIB
    assert local.attributes() == wanted
    again = label_at_add(local, source, table, *how)
    assert (again["committed"], again["skipped"]) == (False, 5)

    changed = label_at_add(local, source, b'{"path":"big","k":null}\n{"path":"d/linked","l":4}', *how)
    assert (changed["added"], changed["replaced"], changed["skipped"]) == (0, 2, 3)
    assert local.attributes() == {"small": {"k": "1"}, "d/linked": {"k": "3", "l": 4}}
    assert local.files() == files | {"twin": b"1"}


def test_rows_beyond_the_sources(store, tmp_path):
    store.add({"old": b"1"})
    source = write_tree(tmp_path / "in", {"a.jpg": b"", "b.png": b""})
    table, objects = b"path,k\nold,1\na.jpg,2\nb.png,3\nc.png,4\n", store.objects()
    assert "line 5 of standard input names 'c.png'" in store.fails(
        "add", source, "--attributes=-", input=table
    )
    assert store.objects() == objects
    label_at_add(store, source, table, "--exclude", "*.png")
    assert store.attributes() == {"old": {"k": "1"}, "a.jpg": {"k": "2"}}
    assert label_at_add(store, source, table, "--ignore-missing")["added"] == 1
    assert store.paths("--where", "k=3") == ["b.png"]


def test_paths_are_full_or_below_the_prefix(local, tmp_path):
    source = write_tree(tmp_path / "in", {"a": b"", "xa": b""})
    label_at_add(local, source, b"path,k\na,1\nxa,2\n", "--prefix", "x")
    label_at_add(local, source, b"path,k\ny/a,3\nx/a,4\n", "--prefix", "y/")
    assert local.attributes() == {"x/a": {"k": "4"}, "x/xa": {"k": "2"}, "y/a": {"k": "3"}}
    assert "names 'z/b'" in local.fails("add", source, "--prefix=z", "--attributes=-", input=b"path,k\nb,1")


def test_a_bad_table_makes_no_store(local, tmp_path):
    source = write_tree(tmp_path / "in", FILES)
    assert "is no header" in local.fails("add", source, "--attributes", "-", input=b"photo,label\n")
    assert "No such file" in local.fails("add", source, "--attributes", tmp_path / "absent")
    assert "--attributes" in local.fails("add", source, "--ignore-missing", status=2)
    assert local.objects() == []


def test_where(labelled):
    store = labelled
    assert store.paths("--where", "label=cat") == ["cats/1", "cats/2", "cats2/3"]
    assert store.paths("--where", "label=cat", "--where", "n=1") == ["cats/2"]
    assert store.paths("--where=n=a=b") == ["cats/1"]
    assert store("ls", "cats", "--where", "label=cat").stdout == b"cats/1\ncats/2\n"
    assert store.json("ls", "--where", "label=dog") == store.json("ls", "dogs")
    assert store.paths("dogs/4", "--where", "label=dog") == ["dogs/4"]
    assert store.paths("--where", "label=ca") == store.paths("--where", "label=cat", "--at", "1") == []
    assert "no file or folder 'cat'" in store.fails("ls", "cat", "--where", "label=cat")

    assert store.files("--where", "n=1") == {"cats/2": b"two", "dogs/4": b""}
    assert store.files("cats/", "--where", "n=1") == {"cats/2": b"two"}
    assert store.files("cats2", "dogs/4", "plain", "--where", "label=cat") == {"cats2/3": b"three"}
    assert store.files("--where", "label=emu") == {}
    assert "'cat'" in store.fails("get", store.new_folder(), "cat", "--where", "label=cat")
    with tarfile.open(fileobj=io.BytesIO(store("get", "-", "--where", "n=1").stdout)) as tar:
        assert tar.getnames() == ["cats/2", "dogs/4"]

    store("rm", "cats/2")
    store("annotate", "-", input=b'{"path":"plain","n":1}\n{"path":"dogs/4","n":[1]}')
    assert store.paths("--where", "n=1") == ["plain"]


@pytest.mark.parametrize("condition", ["label", "=cat", "label!=cat", "n>=1", "label = cat"])
def test_a_malformed_condition_is_a_wrong_call(local, condition):
    assert "KEY=VALUE" in local.fails("ls", "--where", condition, status=2)
    assert "KEY=VALUE" in local.fails("get", local.new_folder(), "--where", condition, status=2)


def test_requests_do_not_grow_with_the_rows(remote, monkeypatch):
    files = {f"{i:04}": os.urandom(4000) for i in range(2000)}
    remote.add(files)
    monkeypatch.setenv("FLOEBERG_CACHE_DIR", "off")
    table = "path,odd\n" + "".join(f"{path},{int(path) % 2}\n" for path in reversed(files))
    assert traffic(remote("annotate", "-", "--stats", input=table.encode()))["requests"] < 50
    listed = remote("ls", "--where", "odd=1", "--stats")
    assert len(listed.stdout.split()) == 1000
    assert traffic(listed)["requests"] < 15 and traffic(listed)["bytes_read"] < MIB


def test_a_signal_ends_the_wait_for_a_table(local):
    local.add(FILES)
    with subprocess.Popen([FLOEBERG, "annotate", local.url, "-"], stdin=subprocess.PIPE) as process:
        process.stdin.write(
            b"path,k\n" + b"plain,x\n" * 50000
        )  # more than a pipe holds, so it has begun to read
        process.stdin.flush()
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == -signal.SIGTERM
    assert local.version() == 1


@pytest.mark.parametrize(
    ("rows", "width"), [(200_000, 1000), pytest.param(10_000_000, 10, marks=pytest.mark.large)]
)
def test_a_long_table_takes_bounded_memory(local, tmp_path, rows, width):
    if is_sanitized():
        pytest.skip("sanitizers hold on to freed memory")
    local.add({f"{i:08}": b"" for i in (0, rows // 2, rows - 1)})
    table = tmp_path / "table.csv"
    with table.open("w") as file:
        file.write("path,k\n")
        file.writelines(f"{i * 7919 % rows:08},{i * 7919 % rows:0{width}}\n" for i in range(rows))
    peak = peak_memory("annotate", local.url, table, "--ignore-missing")
    table.unlink()
    print(f"{peak / MIB:.0f} MiB")
    assert peak < 128 * MIB
    assert local.attributes() == {path: {"k": path.zfill(width)} for path in local.paths()}


@pytest.mark.parametrize("rows", [20_000, pytest.param(10_000_000, marks=pytest.mark.large)])
def test_many_files_are_labelled_in_bounded_memory(local, tmp_path, rows):
    table = tmp_path / "table.csv"

    def write_table(key):
        with table.open("w") as file:
            file.write(f"path,{key}\n")
            file.writelines(f"{i * 7919 % rows:08},{i * 7919 % rows % 1000}\n" for i in range(rows))

    # tarfile would take many minutes, so one header gets each name and its sum.
    make_tar = (
        "import sys, tarfile\n"
        "head = tarfile.TarInfo('0' * 8).tobuf()\n"
        "before, base, after = head[8:148], int(head[148:154], 8) - 8 * 48, head[154:]\n"
        f"names = (b'%08d' % i for i in range({rows}))\n"
        "sys.stdout.buffer.writelines(b'%s%s%06o%s' % (n, before, base + sum(n), after) for n in names)\n"
        "sys.stdout.buffer.write(bytes(1024))"
    )
    write_table("k")
    with subprocess.Popen([sys.executable, "-c", make_tar], stdout=subprocess.PIPE) as tar:
        adding = peak_own_memory("add", local.url, "-", "--unpack", "--attributes", table, stdin=tar.stdout)
    write_table("l")
    local("branch", "review")
    annotating = peak_own_memory("annotate", local.url, table, "--branch", "review")
    merging = peak_own_memory("merge", local.url, "review")
    print(
        f"add: {adding / MIB:.0f} MiB, annotate: {annotating / MIB:.0f} MiB, merge: {merging / MIB:.0f} MiB"
    )
    assert local.paths("--where", "k=7", "--where", "l=7") == [f"{i:08}" for i in range(7, rows, 1000)]
    assert local.paths("--filter", "k < 1 and l = k") == [f"{i:08}" for i in range(0, rows, 1000)]
    filtering = peak_own_memory("ls", local.url, "--filter", "k >= 100")
    diffing = peak_own_memory("diff", local.url, "1", "--json", "--filter", "k >= 0")
    removing = peak_own_memory("rm", local.url, "--filter", "l between 1 and 500")
    print(f"ls: {filtering / MIB:.0f} MiB, diff: {diffing / MIB:.0f} MiB, rm: {removing / MIB:.0f} MiB")
    assert local.json("info")[0]["files"] == rows // 2
    assert max(adding, annotating, merging, filtering, diffing, removing) < 512 * MIB
