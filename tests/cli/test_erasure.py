"""purge and verify --absent as users run them, checked by a search that does not go through floeberg."""

import os
import random
import secrets
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from support.command import MIB, LocalStore, Store, edit_metadata
from support.engines import pyiceberg_rows
from support.programs import run
from support.proxy import error
from support.s3 import BUCKET
from support.traces import unpacked

# No neighbour shares the start of the base name, so that an index holds it whole. It is a listing's last
# path, and short enough for a manifest's bound.
NAME = "p/Zq7x"
SECRETS = [b"Zq7x", b"first secret content", b"second secret content"]
OTHERS = {f"p/{n}": b"%d" % n * 40 for n in range(12)}


def holders(objects):
    return [name for name, content in objects if any(s in unpacked(content) for s in SECRETS)]


def holders_in(store):
    return holders((name, store.read(name)) for name in store.objects())


def holders_under(folder):
    return holders((path.name, path.read_bytes()) for path in folder.rglob("*") if path.is_file())


def fill(store):
    store.add(OTHERS | {NAME: SECRETS[1]})
    store.add({"far": b"away"})
    store.add({NAME: SECRETS[2], "p/0": b"changed"})
    store("rm", "p/3")


def absent(store, *paths, status=0):
    return store.json("verify", "--absent", "-", input="\n".join(paths).encode(), status=status)


def engine_files(table, snapshot_id):
    return {row["path"]: row["content"] for row in pyiceberg_rows(table.scan(snapshot_id=snapshot_id), table)}


def test_it_goes_from_every_version_branch_and_tag(store, tier):
    fill(store)
    store("tag", "first", "1")
    store("branch", "side", "2")
    store.add({NAME: SECRETS[2], "aside": b"only here"}, "--branch", "side")
    store("gc", "--older-than", "0s")
    refs = ["first", "side", "main"]
    before = {ref: store.files("--at", ref) for ref in refs}
    log, far = store.json("log"), store.locate("far")
    store("warm")
    assert {name.split("/")[0] for name in holders_in(store)} == {"data", "packs", "_index", "metadata"}
    assert holders_under(tier)
    assert {problem["path"] for problem in absent(store, "p/none", NAME, status=1)} == {NAME}

    *erased, summary = store.json("purge", NAME, "--yes")
    assert erased == [{"path": NAME}]
    assert [summary[key] for key in ("files", "copies", "packs_rewritten", "packs_dropped")] == [1, 3, 3, 0]
    assert holders_in(store) == holders_under(tier) == []
    assert absent(store, NAME)[0]["objects"] > 0
    assert (store.json("log"), store.locate("far")) == (log, far)
    table = store.table()
    for ref, files in before.items():
        del files[NAME]
        assert store.files("--at", ref) == engine_files(table, table.refs()[ref].snapshot_id) == files
        assert store("verify", "--at", ref).stderr == b""
        assert store.json("info", "--at", ref)[0]["files"] == len(files)
    store("restore", "first")
    assert store.files() == before["first"]


def test_another_machine_drops_its_copies(remote, tmp_path):
    elsewhere = {**os.environ, "FLOEBERG_CACHE_DIR": str(tmp_path / "elsewhere")}
    fill(remote)
    remote("warm", env=elsewhere)
    remote("purge", NAME, "-y")
    assert holders_under(tmp_path / "elsewhere")
    remote("info", env=elsewhere)
    assert holders_under(tmp_path / "elsewhere") == []


def test_the_proof_answers_for_the_hot_tier(local, tier, unprivileged):
    local.add({NAME: SECRETS[1]})
    local("warm")
    local("rm", NAME)
    local("gc", "--older-than", "0s", env={**os.environ, "FLOEBERG_CACHE_DIR": "off"})
    assert holders_under(tier) and not holders_in(local)
    folders = [path for path in tier.rglob("*") if path.is_dir()]
    for folder in folders:
        folder.chmod(0o500)
    message = local.fails("verify", "--absent", "-", input=NAME.encode(), via=unprivileged)
    for folder in folders:
        folder.chmod(0o700)
    assert "cannot clear the hot tier" in message
    absent(local, NAME)
    assert holders_under(tier) == []


def test_it_asks_first(local):
    fill(local)
    objects = local.objects()
    for answer in (b"", b"n\n", b"\n", b"yes, but\n"):
        message = local.fails("purge", NAME, input=answer)
        assert f"to be erased: {NAME}" in message and "Erase 1 file" in message and "--yes" in message
    assert "--yes" in local.fails("purge", "--from", "-", "--ignore-missing", input=f"{NAME}\ny\n".encode())
    planned = local("purge", NAME, "--dry-run").stdout.decode()
    assert planned.startswith(f"{NAME}\nDry run: would erase 1 file (41 B in all versions), rewrite 2 packs")
    assert local.objects() == objects
    assert b"Erased 1 file" in local("purge", NAME, input=b"Y\n").stdout
    assert "is in no version" in local.fails("purge", NAME, "-y")


def test_wrong_choices_erase_nothing(local):
    fill(local)
    objects = local.objects()
    assert "needs a PATH" in local.fails("purge", "-y", status=2)
    assert "KEY=VALUE" in local.fails("purge", "-y", "--where", "owner", status=2)
    assert "'p' is a folder" in local.fails("purge", "-y", "p", NAME)
    assert "is empty" in local.fails("purge", "-yr", "", status=2)
    assert "holds no path" in local.fails("purge", "-y", "--from", "-", "--where", "a=b", input=b"\n")
    assert "no path" in local.fails("verify", "--absent", "-", input=b"")
    assert "no --at" in local.fails("verify", "--absent", "-", "--at", "1", status=2)
    assert local.objects() == objects


def test_by_attribute_and_by_folder(local):
    fill(local)
    local.add({"p2/a": b"beside", "odd\nname": b"x"})
    local("annotate", "-", input=f'path,owner\n{NAME},7\np/1,8\n"odd\nname",7\n'.encode())
    local("rm", NAME)
    erased = local("purge", "--where", "owner=7", "-yq0").stdout
    assert erased == f"odd\nname\0{NAME}\0".encode()
    local("verify", "--absent", "-", "-0", input=erased)
    assert holders_in(local) == []
    assert absent(local, "p", status=1)
    assert local.json("purge", "-r", "p", "-y")[-1]["files"] == len(OTHERS)
    absent(local, "p")
    assert local.files() == {"far": b"away", "p2/a": b"beside"}
    assert local.files("--at", "1") == engine_files(local.table(), local.json("log")[-1]["snapshot_id"]) == {}


def test_the_other_rows_keep_their_lineage(local):
    local.add({"a": b"1", "b": b"2", "c": b"3"})
    local.add({"d": b"4", "e": b"5"})
    local("purge", "b", "d", "-y")
    rows = pq.read_table([f"{local.url}/{name}" for name in local.objects_like("data/")]).to_pylist()
    keys = ("path", "_row_id", "_last_updated_sequence_number")
    assert sorted(tuple(row[key] for key in keys) for row in rows) == [
        ("a", 0, 1),
        ("c", 2, 1),
        ("e", 7, 2),  # the first pack has taken the ids 3 to 5
    ]


def test_a_copied_pack_keeps_its_place_and_its_compression(local):
    for name, compress in zip("edcba", ["auto", "none"] * 3, strict=False):
        local.add(
            {name: name.encode() * 900, f"{name}-gone": SECRETS[1] * 50 + name.encode()},
            "--compress",
            compress,
        )
    assert sum(SECRETS[1] * 2 in local.read(name) for name in local.objects()) == 2
    assert len(holders_in(local)) == 5
    local("purge", *(f"{name}-gone" for name in "abcde"), "-y")
    assert holders_in(local) == []
    assert [local.json("stat", name)[0]["offset"] is None for name in "edcba"] == [
        True,
        False,
        True,
        False,
        True,
    ]
    floeberg = pytest.importorskip("floeberg", reason="a sanitizer's build has no Python package")
    with floeberg.open(local.url) as store:
        assert [entry.path for entry, _ in store.scan()] == list("edcba")


def test_bytes_whose_name_is_gone(local):
    noise = {f"p/{n}": random.Random(n).randbytes(100) for n in range(30)}
    local.add(noise | {NAME: SECRETS[1]})
    local("rm", NAME)
    local("compact")
    local("mv", "p", "q")
    local("gc", "--older-than", "0s")
    assert [name.split("/")[0] for name in holders_in(local)] == ["packs"]
    [problem] = absent(local, NAME, status=1)
    assert problem["path"] is None and "run purge with --ignore-missing" in problem["problem"]
    assert "give --ignore-missing" in local.fails("purge", NAME, "-y")
    assert "20 B that no version needs" in local.fails("purge", NAME, "--ignore-missing", input=b"n\n")
    assert b"Also erased 20 B" in local("purge", NAME, "-y", "--ignore-missing").stdout
    assert holders_in(local) == [] and len(local.files()) == 30
    absent(local, NAME)


def test_it_removes_no_pack_that_the_content_snapshot_has_lost(local):
    def forget_packs(metadata):
        content = metadata["refs"].pop("floeberg_content")["snapshot-id"]
        metadata["snapshots"] = [each for each in metadata["snapshots"] if each["snapshot-id"] != content]

    fill(local)
    edit_metadata(local, forget_packs)
    objects = local.objects()
    assert "repair" in local.fails("purge", NAME, "-y")
    assert local.objects() == objects


def test_format_1(tmp_path):
    archive = Path(__file__).parents[1] / "compatibility/format-1.tar.xz"
    run("tar", "--extract", "--no-same-owner", "--file", archive, "--directory", tmp_path)
    old, path = LocalStore(str(tmp_path / "store"), tmp_path), "compacted/0002.txt"
    objects = old.objects()
    absent(old, "secret")
    assert {problem["path"] for problem in absent(old, path, status=1)} == {path}
    for flag in ("--yes", "--dry-run"):
        assert "floeberg upgrade" in old.fails("purge", path, flag)
    assert old.objects() == objects
    old("upgrade")
    files, left = old.files(), [name for name in objects if name.startswith("data/")]
    assert set(left) <= set(old.objects())
    absent(old, "secret")
    old("purge", path, "-y", "--copies", "keep")
    assert not [name for name in old.objects() if path.encode() in unpacked(old.read(name))]
    assert old.files() | {path: files[path]} == files
    absent(old, path)


def test_large_files(local):
    noise = random.Random(3).randbytes(9 * MIB)
    local.add({"chunked": noise, "huge": bytes(65 * MIB), NAME: SECRETS[1]})
    summary = local.json("purge", "huge", NAME, "-y")[-1]
    assert (summary["packs_dropped"], summary["packs_rewritten"]) == (1, 1)
    assert local("cat", "chunked").stdout == noise
    local("verify")


def test_damaged_content_is_not_copied(local):
    fill(local)
    pack, _ = local.locate("p/0")
    local.write(pack, local.read(pack).replace(b"changed", b"chanced"))
    assert "'p/0' is damaged" in local.fails("purge", NAME, "-y")
    assert local("cat", NAME).stdout == SECRETS[2]
    local("purge", NAME, "p/0", "-y")
    assert holders_in(local) == []


@pytest.mark.parametrize("folders", [("packs/",), ("packs/", "data/")])
def test_an_uncommitted_pack(store, tmp_path, folders):
    store.add(OTHERS)
    other = LocalStore(str(tmp_path / "other"), tmp_path / "scratch")
    other.add({NAME: SECRETS[1]})
    for name in other.objects_like(folders):
        store.write(name, other.read(name))
    store.write("notes.txt", b"mine")
    [problem] = absent(store, NAME, status=1)
    if listed := "data/" in folders:
        assert problem == {"path": NAME, "problem": f"'{NAME}' is in '{other.objects_like('data/')[0]}'"}
    else:
        assert "20 bytes without a name" in problem["problem"]
    flags = [] if listed else ["--ignore-missing"]
    assert store.json("purge", NAME, "-y", *flags)[-1]["packs_rewritten"] == 0
    assert holders_in(store) == [] and store.read("notes.txt") == b"mine"


def abandon_upload(store, name="packs/0123456789abcdef.parquet"):
    if isinstance(store, LocalStore):
        store.write("packs/.floeberg-partial-0123456789abcdef", SECRETS[1])
        return
    place = {"Bucket": BUCKET, "Key": f"{store.place.prefix}/{name}"}
    upload = store.place.client.create_multipart_upload(**place)["UploadId"]
    store.place.client.upload_part(**place, UploadId=upload, PartNumber=1, Body=SECRETS[1])


def test_an_abandoned_upload(store):
    store.add(OTHERS)
    abandon_upload(store)
    [problem] = absent(store, NAME, status=1)
    assert problem["path"] is None and "partial upload" in problem["problem"]
    assert "nothing matched" in store.fails("purge", NAME, "-y")
    assert store.json("purge", NAME, "-y", "--ignore-missing")[-1]["uploads_aborted"] == 1
    assert not [name for name in store.objects() if "0123456789abcdef" in name]
    absent(store, NAME)


def test_gc_aborts_only_old_uploads(store, request):
    if store.url.startswith("s3://"):  # moto gives every upload the same date
        request.getfixturevalue("minio")
    store.add(OTHERS)
    abandon_upload(store)
    store("gc")
    assert store.json("gc", "--uncommitted-older-than", "0s", "-n")[0]["objects_removed"] == 1
    absent(store, NAME, status=1)
    assert store.json("gc", "--uncommitted-older-than", "0s")[0]["objects_removed"] == 1
    absent(store, NAME)


def test_uploads_of_others_stay(remote, s3, minio):
    remote.add(OTHERS)
    abandon_upload(remote, "backup.tar")
    remote("gc", "--uncommitted-older-than", "0s")
    assert len(remote.place.open_uploads()) == 1
    bucket = secrets.token_hex(8)
    s3.client.create_bucket(Bucket=bucket)
    twin = {"Bucket": bucket, "Key": f"{remote.place.prefix}/data/0123456789abcdef.parquet"}
    beside = {"Bucket": BUCKET, "Key": f"{remote.place.prefix}2/data/0123456789abcdef.parquet"}
    uploads = [
        place | {"UploadId": s3.client.create_multipart_upload(**place)["UploadId"]}
        for place in (twin, beside)
    ]
    assert remote.json("purge", NAME, "-y", "--ignore-missing")[-1]["uploads_aborted"] == 1
    absent(remote, NAME)
    for upload in uploads:
        s3.client.list_parts(**upload)
        s3.client.abort_multipart_upload(**upload)


class VersionedStore(Store):
    def __init__(self, client, scratch):
        self.client, self.bucket = client, secrets.token_hex(8)
        client.create_bucket(Bucket=self.bucket)
        client.put_bucket_versioning(Bucket=self.bucket, VersioningConfiguration={"Status": "Enabled"})
        super().__init__(f"s3://{self.bucket}/a+b c", scratch)

    def versions(self):
        """Each version of each object, as its key and its content."""
        for page in self.client.get_paginator("list_object_versions").paginate(Bucket=self.bucket):
            for item in page.get("Versions", []):
                got = self.client.get_object(Bucket=self.bucket, Key=item["Key"], VersionId=item["VersionId"])
                yield item["Key"], got["Body"].read()


@pytest.fixture
def versioned(s3, minio, tmp_path):
    return VersionedStore(s3.client, tmp_path)


def test_old_versions_in_a_bucket(versioned):
    fill(versioned)
    for content in (b"old notes", b"new notes"):
        versioned.client.put_object(Bucket=versioned.bucket, Key="a+b c/notes.txt", Body=content)
    versioned("rm", NAME)
    versioned("compact")
    versioned("gc", "--older-than", "0s")
    problems = absent(versioned, NAME, status=1)
    assert len(problems) >= 2 and all("the old version" in problem["problem"] for problem in problems)
    files = versioned.files()
    assert versioned.json("purge", NAME, "-y")[-1]["old_versions_removed"] >= len(problems)
    assert holders(versioned.versions()) == []
    assert ("a+b c/notes.txt", b"old notes") in versioned.versions()
    absent(versioned, NAME)
    assert versioned.files() == files


def test_a_version_that_cannot_be_removed_fails_it(versioned, proxy):
    fill(versioned)
    denied = error(403, "AccessDenied")
    proxy.rule = lambda request: denied if b"<VersionId>" in request.body else None
    assert "AccessDenied" in versioned.fails("purge", NAME, "-y")
    absent(versioned, NAME, status=1)
    proxy.rule = lambda request: denied if "versions" in request.query else None
    assert "old versions" in versioned.fails("verify", "--absent", "-", input=NAME.encode())
    proxy.rule = lambda request: denied if "uploads" in request.query else None
    assert b"partial uploads were left" in versioned("gc").stderr
    proxy.rule = lambda request: None
    assert b"finishes a purge that was cut short" in versioned("purge", NAME, "-y").stdout
    assert holders(versioned.versions()) == []
    assert "unfinished" not in str(versioned.client.list_object_versions(Bucket=versioned.bucket))
    assert "nothing matched" in versioned.fails("purge", NAME, "-y")
