"""Reftable stacks, both ways with real git."""

import os
import random
import re
import shutil
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.programs import BUILD, lacking, run

DRIVER = BUILD / "tests" / "drive_reftable"
HASHES = ["sha1", "sha256"]


@pytest.fixture(scope="module", autouse=True)
def recent_git():
    version = shutil.which("git") and re.search(rb"(\d+)\.(\d+)", run("git", "version").stdout)
    if not version or (int(version[1]), int(version[2])) < (2, 47):
        lacking("git 2.47 or later, for reftable and `git refs verify`")


class Repository:
    """A repository with a few commits and an annotated tag, and its stack as git and floeberg each see it."""

    def __init__(self, path, hash_name="sha1", **reftable):
        self.path = path
        self.stack = path / ".git" / "reftable"
        self.environment = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
        self.environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        self.environment["GIT_COMMITTER_DATE"] = "1700000000 -0830"
        settings = {"user.name": "A U Thor", "user.email": "a@example.com", "core.logAllRefUpdates": "always"}
        settings |= {"core.fsync": "none", "maintenance.auto": "false", "reftable.lockTimeout": 60000}
        settings |= {f"reftable.{name}": value for name, value in reftable.items()}
        self.settings = [word for name, value in settings.items() for word in ("-c", f"{name}={value}")]
        self.git("init", "-q", "-b", "main", "--ref-format=reftable", f"--object-format={hash_name}")
        stream = "".join(
            f"commit refs/heads/main\ncommitter A <a@example.com> {i} +0000\ndata 0\n" for i in range(1, 200)
        )
        self.git("fast-import", "--quiet", text=stream)
        self.commits = self.git("rev-list", "main")
        self.zero = "0" * len(self.commits[0])
        self.git("tag", "-a", "-m", "one", "v1", self.commits[3])
        self.tag = self.git("rev-parse", "v1")[0]

    def git(self, *words, text=""):
        result = run(
            "git", "-C", self.path, *self.settings, *words, input=text.encode(), env=self.environment
        )
        assert not result.stderr
        return result.stdout.decode().splitlines()

    def drive(self, *words, text=""):
        return run(DRIVER, self.stack, *words, input=text.encode()).stdout.decode().splitlines()

    def tables(self):
        return [self.stack / name for name in (self.stack / "tables.list").read_text().split()]

    def refs_by_git(self, *words):
        value = "%(if)%(symref)%(then)%(symref)%(else)%(objectname) %(*objectname)%(end)"
        lines = self.git("for-each-ref", "--include-root-refs", f"--format=%(refname) {value}", *words)
        return [line.rstrip() for line in lines]

    def logs_by_git(self):
        """Without the update index and the old id, which git does not show."""
        names = "\n".join(self.git("reflog", "list"))
        form = "--format=%gD|%H %gn <%ge>|%gs"
        lines = self.git("log", "-g", "--date=raw", form, "--ignore-missing", "--stdin", text=names)
        found = (re.fullmatch(r"(.*)@\{(.*)\}\|(.*)\|(.*)", line) for line in lines)
        return sorted(f"{m[1]} {m[3]} {m[2]} {m[4]}" for m in found)

    def logs_by_floeberg(self):
        """Of commits only: `git log` leaves out the others."""
        commits = set(self.commits)
        fields = (line.split(" ", 4) for line in self.drive("logs"))
        return sorted(f"{name} {new} {rest}" for name, _, _, new, rest in fields if new in commits)

    def assert_agreement(self):
        refs = self.refs_by_git()
        assert self.drive("refs") == refs
        assert self.logs_by_floeberg() == self.logs_by_git()
        shuffled = random.Random(1).sample(refs, len(refs))
        names = [line.split()[0] for line in shuffled]
        assert self.drive("find", text="".join(f"{name}\n{name}!\n" for name in names)) == shuffled
        assert self.git(
            "cat-file", "--batch-check=%(objectname)", text="\n".join(names[:200]) + "\nzz\n"
        ) == [
            *(self.resolved(line) for line in shuffled[:200]),
            "zz missing",
        ]
        ids = [self.tag, *self.commits[:20], self.zero]
        holders = [line for object_id in ids for line in refs if object_id in line]
        assert self.drive("objects", text="\n".join(ids)) == holders
        self.git("refs", "verify", "--strict")

    def resolved(self, line):
        value = line.split()[1]
        return self.git("rev-parse", value)[0] if value.startswith("refs/") else value

    def assert_tidy(self):
        assert sorted(self.stack.iterdir()) == sorted([*self.tables(), self.stack / "tables.list"])


def footer(table):
    """The positions of the ref index, the object blocks and index, and the log blocks and index."""
    return struct.unpack(">5Q", table.read_bytes()[-44:-4])


def branch(number):
    return f"refs/heads/topic-{number % 7}/{number:05}"


@pytest.mark.parametrize("hash_name", HASHES)
@pytest.mark.parametrize(
    "settings",
    [
        {"blockSize": 256, "restartInterval": 2},
        {"blockSize": 1000, "indexObjects": "false"},
        {},
        {"blockSize": 65536},
    ],
    ids=str,
)
def test_floeberg_reads_what_git_wrote(tmp_path, hash_name, settings):
    repo = Repository(tmp_path, hash_name, **settings)
    # Commit 0 is held by so many refs that, in small blocks, its list of blocks is left out.
    lines = (f"create {branch(i)} {repo.commits[i % 2 * i % 199]}\n" for i in range(1500))
    repo.git("update-ref", "-m", "first", "--stdin", text="".join(lines))
    lines = (f"update {branch(i)} {repo.commits[i % 11]}\n" for i in range(0, 1500, 9))
    repo.git("update-ref", "-m", "second", "--stdin", text="".join(lines))
    repo.git("update-ref", "--stdin", text="".join(f"delete {branch(i)}\n" for i in range(0, 1500, 50)))
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", branch(1))
    repo.git("reflog", "delete", branch(9) + "@{1}")
    assert len(repo.tables()) > 1
    repo.assert_agreement()
    newer, older = (line.split() for line in repo.drive("logs") if line.startswith(branch(18)))
    assert (older[2], newer[2]) == (repo.zero, older[3]) and int(newer[1]) > int(older[1])

    repo.git("pack-refs")
    assert len(repo.tables()) == 1
    repo.assert_agreement()


def test_top_index_level_over_several_blocks(tmp_path):
    repo = Repository(tmp_path, blockSize=256, indexObjects="false")
    spans = set()
    for step in range(12):
        numbers = range(step * 150, step * 150 + 150)
        repo.git(
            "update-ref", "--stdin", text="".join(f"create {branch(i)} {repo.commits[0]}\n" for i in numbers)
        )
        repo.git("pack-refs")
        index, _, _, logs, _ = footer(repo.tables()[0])
        spans.add(-(-(logs - index) // 256))
        refs = repo.refs_by_git()
        refs = random.Random(step).sample(refs, len(refs))
        assert repo.drive("find", text="".join(line.split()[0] + "\n" for line in refs)) == refs
    assert spans == {1, 2, 3}


@pytest.mark.parametrize("hash_name", HASHES)
@pytest.mark.parametrize("layout", ["256 aligned", "4096 aligned", "100 unaligned", "4096 unaligned"])
def test_git_reads_what_floeberg_added_and_compacted(tmp_path, hash_name, layout):
    repo = Repository(tmp_path, hash_name)
    expected = dict(line.split(" ", 1) for line in repo.refs_by_git())
    chance = random.Random(2)
    script = ""
    for size in [1200, 1, 150, 2, 30, 1, 1, 9, 1]:
        for number in chance.sample(range(1500), size):
            name, commit = branch(number), repo.commits[chance.randrange(2) * chance.randrange(199)]
            script += f"{name}\tobject {commit}\n"
            script += f"{name}\tlog {expected.get(name, repo.zero)} {commit} {1000 + size} 545 step {size}\n"
            expected[name] = commit
        script += "\n"
    script += f"refs/tags/v1\tdelete\nrefs/tags/v2\tobject {repo.tag} {repo.commits[3]}\n"
    script += "refs/heads/alias\tsymbolic refs/heads/main\n\n"
    expected["refs/tags/v2"] = expected.pop("refs/tags/v1")
    expected["refs/heads/alias"] = "refs/heads/main"
    repo.drive("add", *layout.split(), text=script)

    def check():
        assert repo.refs_by_git() == [f"{name} {value}" for name, value in sorted(expected.items())]
        repo.assert_agreement()
        repo.assert_tidy()

    assert 1 < len(repo.tables()) < 7
    check()
    logs = repo.logs_by_git()
    assert sum(" Floe Berg <floe@example.com> 2200 +0545 step 1200" in line for line in logs) == 1200

    repo.drive("compact", *layout.split())
    assert len(repo.tables()) == 1 and all(footer(repo.tables()[0])[i] for i in (0, 1, 3, 4))
    check()
    assert repo.logs_by_git() == logs

    repo.git("branch", "after", "main")
    repo.git("pack-refs")
    expected["refs/heads/after"] = repo.commits[0]
    check()


def test_git_sees_logs_deleted_and_expired(tmp_path):
    repo = Repository(tmp_path)
    commit = repo.commits[1]
    steps = "".join(f"refs/heads/main\tlog {commit} {commit} {t} 0 at {t}\n\n" for t in (100, 200, 300, 400))
    repo.drive("add", "4096", "aligned", text=steps)

    def messages():
        return [line for line in repo.git("reflog", "--format=%gs", "main") if line.startswith("at")]

    assert messages() == ["at 400", "at 300", "at 200", "at 100"]
    index = next(line.split()[1] for line in repo.drive("logs") if line.endswith("at 300"))
    repo.drive("add", "4096", "aligned", text=f"refs/heads/main\tunlog {index}\n\n")
    assert not footer(repo.tables()[-1])[3], "a table of logs alone"
    assert messages() == ["at 400", "at 200", "at 100"]
    repo.drive("compact", "200")
    assert messages() == ["at 400", "at 200"]
    repo.assert_agreement()


def test_git_adds_to_a_stack_compacted_to_nothing(tmp_path):
    repo = Repository(tmp_path)
    script = "".join(f"{line.split()[0]}\tdelete\n" for line in repo.refs_by_git())
    repo.drive("add", "4096", "aligned", text=script)
    repo.drive("compact", "2000000000")
    assert [table.stat().st_size for table in repo.tables()] == [24 + 68]
    repo.git("symbolic-ref", "HEAD", "refs/heads/again")
    repo.git("update-ref", "refs/heads/again", repo.commits[0])
    repo.assert_agreement()


def test_compaction_keeps_a_name_from_larger_blocks(tmp_path):
    repo = Repository(tmp_path, blockSize=65536)
    repo.git("update-ref", "refs/heads/" + "long" * 2000, repo.commits[0])
    refs = repo.refs_by_git()
    repo.drive("compact")
    assert repo.refs_by_git() == refs
    repo.assert_tidy()


def test_git_compacts_the_longest_log_that_a_stack_takes(tmp_path):
    repo = Repository(tmp_path)
    commit, message = repo.commits[0], random.Random(3).randbytes(1968).hex()
    script = f"refs/heads/main\tlog {commit} {commit} 1 0 {message}"
    refused = run(DRIVER, repo.stack, "add", "4096", "aligned", input=f"{script}!\n\n".encode(), status=1)
    assert b"does not fit in a block" in refused.stderr
    repo.drive("add", "4096", "aligned", text=script + "\n\n")
    repo.git("branch", "after", "main")
    repo.git("pack-refs")
    assert len(repo.tables()) == 1
    assert repo.git("reflog", "-1", "--format=%gs", "main") == [message]


def test_git_removes_a_table_that_a_dead_writer_left(tmp_path):
    repo = Repository(tmp_path)
    shutil.copy(repo.tables()[0], repo.stack / "0x000000000001-0x000000000001-00000000.ref")
    repo.drive("compact")
    repo.git("pack-refs")
    repo.assert_tidy()


def test_names_are_judged_as_git_judges_them(tmp_path):
    repo = Repository(tmp_path)
    names = ["@", "a/@", "a@{b", "a@/{b", "a{b", "a..b", "a./b", "a/b.", ".a", "a/.b", "a.lock", "a.lock/b"]
    names += ["a.locks", "/a", "a/", "a//b", "a b", "a\x7f", "a\x01", "é/ü", "ONE_LEVEL", "a]", "a-b+c"]
    names += [f"a{letter}b" for letter in "~^:?*[\\"]
    for name in names:
        verdict = subprocess.run(["git", "check-ref-format", "--allow-onelevel", name]).returncode
        script = f"refs/heads/x\tsymbolic {name}\n\n".encode()
        result = run(DRIVER, repo.stack, "add", "4096", "aligned", input=script, status=verdict)
        assert (b"is not a valid ref name" in result.stderr) == bool(verdict)


def test_git_and_floeberg_write_and_compact_at_once(tmp_path):
    repo = Repository(tmp_path)
    commit = repo.commits[0]

    def by_git(writer):
        for i in range(25):
            repo.git("update-ref", f"refs/heads/{writer}/{i}", commit)

    def by_floeberg(writer):
        for start in range(0, 25, 5):
            script = "".join(f"refs/heads/{writer}/{i}\tobject {commit}\n\n" for i in range(start, start + 5))
            repo.drive("add", "4096", "aligned", text=script)
            result = subprocess.run([DRIVER, repo.stack, "compact"], input=b"", stderr=subprocess.PIPE)
            assert result.returncode == 0 or b"another compaction holds a table" in result.stderr

    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(job, f"w{i}") for i, job in enumerate([by_git, by_floeberg] * 2)]
        seen = set()
        while not all(job.done() for job in jobs):
            now = set(repo.drive("refs"))
            assert now >= seen
            seen = now
        for job in jobs:
            job.result()
    assert len(repo.refs_by_git("refs/heads/w*/*")) == 100
    repo.assert_agreement()
    repo.assert_tidy()


def test_example(tmp_path):
    assert run(BUILD / "examples" / "reftable", tmp_path).stdout.decode().splitlines() == [
        "refs/heads/main 22222222",
        "refs/heads/topic 11111111",
        "HEAD is refs/heads/main",
        "update 2: move main",
        "update 1: start main",
    ]
