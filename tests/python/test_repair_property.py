"""Whichever one object of a store is deleted or damaged, repair gets back every file whose bytes survive."""

import contextlib
import os
import random
import shutil
import warnings

import pytest
from support.command import describe_tree

import floeberg

SEEDS = range(int(os.environ.get("FLOEBERG_TEST_SEEDS", "3")))
OBJECTS_A_SEED = 10
PATHS = [f"{folder}{name}" for folder in ("", "a/", "a/b/") for name in "pqrst"]


def files_at(url, ref):
    with floeberg.open(url, at=ref) as store:
        store.verify()
        return {e.path: (store.read(e.path), e.attributes, e.modified, e.mode) for e in store.list()}


def refs_of(url):
    with floeberg.open(url) as store:
        return {entry["name"]: entry["version"] for entry in store.tag() + store.branch()}


def versions_of(url, most):
    found = {}
    for version in range(1, most + 1):
        with contextlib.suppress(floeberg.ExpiredError, FileNotFoundError):
            found[version] = files_at(url, version)
    return found


class History:
    """Changes a store at random, in every way that leaves objects of its own."""

    def __init__(self, url, rng):
        self.url, self.rng, self.steps, self.erased = url, rng, 0, []
        self.written = set()
        floeberg.open(url, create=True).close()
        kinds = [
            self.put,
            self.put,
            self.put,
            self.delete,
            self.delete,
            self.annotate,
            self.move,
            self.copy,
            self.compact,
            self.tag,
        ]
        kinds += [self.branch, self.restore, self.gc, self.purge, self.abandon, self.reindex]
        for step in [self.put, *rng.sample(kinds, 12)]:
            self.refs_before = refs_of(url)
            self.steps += 1
            branches = [name for name in self.refs_before if not name.startswith("tag")] or ["main"]
            with floeberg.open(url, at=rng.choice(branches)) as store:
                step(store)

    def some(self, store):
        paths = [entry.path for entry in store.list()]
        return self.rng.sample(paths, min(len(paths), self.rng.randint(1, 4)))

    def file(self, path, content):
        self.written.add((path, content))
        return path, content

    def put(self, store):
        rng = self.rng
        with store.transaction(f"step {self.steps}") as tx:
            for path in rng.choices(PATHS, k=rng.randint(1, 8)):
                content = rng.choice([b"", b"the same bytes in many files", *[rng.randbytes(300)] * 6])
                tx.put(*self.file(path, content), rng.choice([{}, {"n": rng.randrange(1000)}]))

    def delete(self, store):
        with store.transaction() as tx:
            for path in self.some(store):
                tx.delete(path)

    def annotate(self, store):
        with store.transaction() as tx:
            for path in self.some(store):
                tx.annotate(path, {"step": self.steps})

    def move(self, store, how="move"):
        with store.transaction() as tx:
            for n, path in enumerate(self.some(store)):
                getattr(tx, how)(path, self.file(f"{how}{self.steps}/{n}", store.read(path))[0])

    def copy(self, store):
        self.move(store, "copy")

    def purge(self, store):
        self.erased.append(self.rng.randbytes(100))
        with store.transaction() as tx:
            tx.put("secret", self.erased[-1])
            tx.put(*self.file(self.rng.choice(PATHS), self.rng.randbytes(300)))
        self.refs_before = refs_of(self.url)
        store.purge("secret")

    def compact(self, store):
        store.compact()

    def tag(self, store):
        store.tag(f"tag{self.steps}")

    def branch(self, store):
        store.branch(f"branch{self.steps}")

    def restore(self, store):
        store.restore(self.rng.choice(store.log())["version"])

    def gc(self, store):
        store.gc(older_than="0s")

    def abandon(self, store):
        store.stage([self.file("never/committed", self.rng.randbytes(50))])

    def reindex(self, store):
        store.reindex()


def damage(path, rng):
    """Returns how."""
    content = path.read_bytes()
    at = rng.randrange(len(content))
    how = rng.choice(["delete", "flip", "flip", "cut", "scribble"])
    path.unlink()
    if how == "flip":
        path.write_bytes(content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :])
    elif how == "cut":
        path.write_bytes(content[:at])
    elif how == "scribble":
        path.write_bytes((content[:at] + rng.randbytes(20) + content[at + 20 :])[: len(content)])
    return how


def check(url, history, before, name, how):
    refs, versions = before
    damaged = describe_tree(url)
    packs = [facts[0] for path, facts in damaged.items() if path.startswith("packs/")]
    labels_survive = not (name.startswith("data/") and name.endswith(".parquet")) or how == "flip"
    result = floeberg.repair(url)
    after = describe_tree(url)
    assert {path for path in damaged if after.get(path) != damaged[path]} <= {"metadata/version-hint.text"}

    def named(*kinds):
        return {finding["name"] for finding in result["findings"] if finding["kind"] in kinds}

    # A lost commit that made no version leaves nothing behind, and a guess at it must be owned up to.
    guessed = any(
        f["kind"] == "history" and "order of the packs" not in f["message"] for f in result["findings"]
    )
    assert not guessed or name.endswith((".json", ".text", ".parquet"))
    now = refs_of(url)
    for ref in refs.keys() & history.refs_before.keys() if guessed else refs:
        if not (guessed and name.endswith(".json") and how == "scribble" and ref not in now):
            assert now[ref] >= refs[ref] if ref == "main" else now[ref] == refs[ref], ref

    lost = set()
    for version, files in versions.items():
        found = files_at(url, version)
        surviving = {path for path, file in files.items() if any(file[0] in pack for pack in [b"", *packs])}
        assert found.keys() == surviving, version
        lost |= files.keys() - surviving
        for path in surviving:
            if not labels_survive and path in named("labels", "labels_elsewhere"):
                found[path] = (found[path][0], files[path][1], *found[path][2:])
            assert found[path] == files[path], (version, path)
    assert named("lost", "lost_elsewhere") - {None} == lost
    head = versions[refs["main"]].keys()
    assert result["files_lost"] == len(head - files_at(url, "main").keys())
    assert files_at(url, "main").keys() - head <= named("unsure")
    assert not any(secret in facts[0] for secret in history.erased for facts in after.values())

    assert not floeberg.repair(url)["repaired"]
    with floeberg.open(url) as store:
        with store.transaction() as tx:
            tx.put("later", b"new")
        store.gc(older_than="0s", uncommitted_older_than="0s")
        store.verify()


@pytest.mark.parametrize("seed", SEEDS)
def test_any_one_object(seed, tmp_path):
    rng = random.Random(seed)
    url, spare = tmp_path / "store", tmp_path / "spare"
    history = History(url, rng)
    refs, objects = refs_of(url), describe_tree(url)
    versions = versions_of(url, 2 * history.steps)
    assert not floeberg.repair(url)["repaired"] and describe_tree(url) == objects
    shutil.copytree(url, spare)

    head = f"metadata/v{(url / 'metadata/version-hint.text').read_text()}.metadata.json"
    others = [name for name in sorted(objects) if not name.endswith(".json") or rng.random() < 0.2]
    for name in [head, head, *rng.sample(others, min(len(others), OBJECTS_A_SEED))]:
        how = damage(url / name, rng)
        print(f"seed {seed}: {how} {name}")
        with warnings.catch_warnings(action="error"):  # a reader that has to rebuild an index warns
            check(url, history, (refs, versions), name, how)
        shutil.rmtree(url)
        shutil.copytree(spare, url)


@pytest.mark.parametrize("seed", SEEDS)
def test_many_objects(seed, tmp_path):
    """Whatever is left becomes a sound store, and no file has bytes that were never its own."""
    rng = random.Random(-1 - seed)
    url, spare = tmp_path / "store", tmp_path / "spare"
    history = History(url, rng)
    shutil.copytree(url, spare)
    for share in (0.15, 0.4, 0.8):
        kept = rng.choice([".parquet", "nothing"])
        for name in sorted(describe_tree(url)):
            if not name.endswith(kept) and rng.random() < share:
                print(f"seed {seed}: {damage(url / name, rng)} {name}")
        try:
            floeberg.repair(url)
        except FileNotFoundError:
            assert not list(url.glob("*/*.parquet"))
        else:
            with warnings.catch_warnings(action="error"):
                for files in versions_of(url, 3 * history.steps).values():
                    for path, (content, *_) in files.items():
                        if path.startswith("lost+found/"):
                            assert content in {content for _, content in history.written}
                        else:
                            assert (path, content) in history.written
            assert not floeberg.repair(url)["repaired"]
            floeberg.open(url).gc(older_than="0s")
        shutil.rmtree(url)
        shutil.copytree(spare, url)
