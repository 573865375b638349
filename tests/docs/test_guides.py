"""The shell and Python examples of the README and of the pages on a topic."""

import shutil
from pathlib import Path

import pytest
from support.archives import tar_of
from support.command import read_tree, write_tree
from support.mounts import mount_point
from support.pages import examples_of, run_python, run_shell
from support.programs import BUILD, lacking, run
from support.samples import fill

import floeberg


def files_of(url):
    with floeberg.open(url) as store:
        return {entry.path: data for entry, data in store.scan()}


def shell(page, stand_ins=None, **options):
    return run_shell(examples_of(page, "sh"), stand_ins, **options)


def python(page, stand_ins=None):
    return run_python(examples_of(page, "python"), stand_ins)


def test_readme(capsys):
    headers = {"stdio.h": b"int puts();\n", "linux/fs.h": b"#" * 100001}
    Path("build").symlink_to(BUILD)
    assert b"int puts();\n" in shell("README.md", {"/usr/include": write_tree(Path("include"), headers)})
    assert read_tree(Path("out")) == headers
    table = python("README.md")["table"]
    assert sorted(capsys.readouterr().out.splitlines()) == ["cats/1.jpg 3", "stdio.h 12"]
    assert sorted(table.scan().to_arrow()["path"].to_pylist()) == ["cats/1.jpg", "stdio.h"]


def test_python(capsys):
    python("docs/python.md")
    assert capsys.readouterr().out == "cats/1.jpg 3\n"


@pytest.mark.parametrize("language", [shell, python])
def test_history(store, language):
    before = files_of("store")
    language("docs/history.md")
    assert store.diff("train-v1", 2) == [("A", "photos/new.jpg")]
    assert files_of("store") == (before | {"new.jpg": b"new"} if language is shell else before)


@pytest.mark.parametrize("language", [shell, python])
def test_merge(store, language):
    Path("checked.csv").write_text("path,label\nphotos/cat.jpg,cat\n")
    language("docs/merge.md")
    store.refresh()
    assert store.stat("images/cat.jpg").attributes["label"] == "cat"
    assert store.log()[0]["merged"] == 2


@pytest.mark.parametrize(("language", "options"), [(shell, {"answers": b"y\n"}), (python, {})])
def test_erasure(store, language, options):
    Path("takedowns.txt").write_text("people/1207/face.jpg\nletters/1.txt\n")
    language("docs/erasure.md", **options)
    assert not [name for name, content in read_tree(Path("store")).items() if b"private" in content]
    assert files_of("store")["a.txt"] == b"a.txt"


def test_filters(store, capsys):
    with store.transaction() as tx:
        tx.annotate("train/1.jpg", {"score": 0.9, "label": "cat"})
        tx.annotate("a.txt", {"score": 0.5, "label": "dog"})
        tx.annotate("b.txt", {"score": 0.7, "label": "robin's nest"})
    assert shell("docs/filters.md").startswith(b"train/1.jpg\n")
    assert list(read_tree(Path("unsure"))) == ["a.txt"]
    made = python("docs/filters.md")
    assert capsys.readouterr().out == "['train/1.jpg']\n"
    assert (len(made["nests"]), len(made["pets"])) == (1, 2)


def test_sync_from_the_shell(store):
    assert b"both\tC\tb.txt\n" in shell("docs/sync.md")
    store.refresh()
    assert [store.read(path) for path in ("photos/cat.jpg", "archive/b.jpg", "b.txt")] == [
        b"sharper\n",
        b"b",
        b"two\n",
    ]
    assert floeberg.open("store", at="review").read("b.txt") == b"three\n"
    assert {path.name for path in Path("small").iterdir()} == {".floeberg", "train"}


def test_sync_from_python(store, capsys):
    python("docs/sync.md")
    assert capsys.readouterr().out == "[{'change': 'M', 'path': 'photos/cat.jpg', 'side': 'folder'}]\n"
    assert files_of("store")["photos/cat.jpg"] == b"sharper\n"


def test_maintenance(store):
    before = files_of("store")
    fill(store, {"a.txt": b"again"})
    shell("docs/maintenance.md")
    store.refresh()
    assert (store.info()["packs"], files_of("store")) == (1, before | {"a.txt": b"again"})


def test_labels(store):
    [table] = examples_of("docs/labels.md", "csv")
    Path("labels.csv").write_text(table.text)
    assert b"\ncats/1.jpg\n" in shell("docs/labels.md")
    assert read_tree(Path("out")) == {"cats/1.jpg": b"purr"}
    assert "c.tmp" in store and "c.tmp" not in files_of("store")


def test_import(s3, bucket):
    s3.put("shards/0.tar", tar_of({"a": b"1"}))
    Path("train.tar.zst").write_bytes(run("zstd", input=tar_of({"b": b"2"})).stdout)
    shell("docs/import.md", bucket)
    assert files_of("store") == {"a": b"1", "train/b": b"2"}


def test_s3(s3, bucket, photos, monkeypatch):
    server = s3.server
    profile = (
        f"[work]\naws_access_key_id = {server.access_key}\naws_secret_access_key = {server.secret_key}\n"
    )
    write_tree(Path(".aws"), {"credentials": profile.encode()})
    stand_ins = {
        **bucket,
        "http://127.0.0.1:9000": server.endpoint,
        "KEY_ID=…": f"KEY_ID={server.access_key}",
        "ACCESS_KEY=…": f"ACCESS_KEY={server.secret_key}",
    }
    with monkeypatch.context() as patch:
        patch.delenv("AWS_ACCESS_KEY_ID")
        patch.delenv("AWS_SECRET_ACCESS_KEY")
        assert shell("docs/s3.md", stand_ins).endswith(b"cat.jpg\ncats/\ndogs/\n")
    assert files_of(f"{s3.url}/photos") == photos


def test_mount(s3, bucket):
    if not shutil.which("ffprobe"):
        lacking("ffmpeg")
    run("ffmpeg", "-f", "lavfi", "-i", "color=size=32x32:duration=0.1", "-c:v", "mpeg4", "intro.mp4")
    fill(floeberg.open(f"{s3.url}/clips", create=True), {"intro.mp4": Path("intro.mp4").read_bytes()})
    with mount_point(Path("clips").absolute()):
        assert b"32x32" in shell("docs/mount.md", {**bucket, "intro.mp4": "intro.mp4 2>&1"})
        assert list(Path("clips").iterdir()) == []
