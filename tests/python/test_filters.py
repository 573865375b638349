"""Filters in Python, and random ones against DuckDB."""

import pickle
import random
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import floeberg

START = datetime(2025, 1, 30, tzinfo=UTC)
WORDS = ["", "a", "a%", "a_b", "ab", "aB", "b'c", 'b"\\', "cat", "x" * 70, "x" * 70 + "y", "é", "Ég", "😀"]
# The values of each key ascend, and so do those of the files, roughly. That lets bounds rule rows out.
KEYS = {
    "long": (pa.int64(), [-(2**63), -3, 0, 1, 2, 2**53, 2**53 + 1, 2**53 + 2, 2**63 - 1]),
    "double": (pa.float64(), [-2.5, -0.0, 0.1, 0.8, 1.0, 2.0, 1e6]),
    "float": (pa.float32(), [-2.5, 0.0, 0.1, 0.8, 1.0, 2.0, 1e6]),
    "string": (pa.string(), sorted(WORDS)),
    "boolean": (pa.bool_(), [False, True]),
    "date": (pa.date32(), [date(1969, 7, 20), *(START.date() + timedelta(i) for i in range(4))]),
    "timestamp": (
        pa.timestamp("us", "UTC"),
        [START + timedelta(hours=12 * i, microseconds=i % 2) for i in range(7)],
    ),
}
UNTYPED = ["long", "double", "string", "boolean"]


def paths_of(view):
    return sorted(pa.table(view.to_arrow(["path"]))["path"].to_pylist())


@pytest.fixture
def store(tmp_path):
    with floeberg.open(tmp_path / "store", create=True) as opened:
        yield opened


def random_labels(rng, share):
    def pick(kind):
        values = KEYS[kind][1]
        if rng.random() < (1 if 0.4 < share < 0.5 else 0.1 if share < 0.7 else 0):
            return None
        return values[min(int((share + rng.random() / 8) * len(values)), len(values) - 1)]

    number = pick("double")
    return {
        **{kind: pick(kind) for kind in KEYS},
        **{f"json {kind}": pick(kind) for kind in UNTYPED},
        "cell": rng.choice([None, "n/a", *[None if number is None else str(number)] * 5]),
    }


def fill(store, rng):
    """Gives the rows. Long padding ends a row group after some twenty files."""
    files, rows = 360, {}
    for first in range(0, files, 120):
        with store.transaction() as tx:
            # The first listing is older than the columns, and has to be converted.
            for kind in KEYS if first == 120 else []:
                tx.column(kind, kind)
            tx.column("padding", "string")
            for i in range(first, first + 120):
                path, labels = f"{i // 100}/{i:03}", random_labels(rng, i / files)
                rows[path] = {"path": path, "size": i // 40, **labels}
                given = {key: value for key, value in labels.items() if value is not None}
                tx.put(path, bytes(i // 40), attributes={**given, "padding": " " * 50_000})
    with store.transaction() as tx:
        for path in rng.sample(sorted(rows), 20):
            tx.delete(path)
            del rows[path]
        for path in rng.sample(sorted(rows), 20):
            rows[path] |= (labels := random_labels(rng, rng.random()))
            tx.annotate(path, labels)
    types = [("path", pa.string()), ("size", pa.int64()), ("cell", pa.string())]
    types += [(kind, KEYS[kind][0]) for kind in KEYS] + [(f"json {kind}", KEYS[kind][0]) for kind in UNTYPED]
    return pa.Table.from_pylist(list(rows.values()), pa.schema(types))


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def random_test(rng):
    name = rng.choice([*KEYS, *(f"json {kind}" for kind in UNTYPED), "cell", "path", "size"])
    kind = {"cell": "double", "size": "long"}.get(name, name.removeprefix("json "))

    def value():
        if name == "path":
            return quoted(f"{(i := rng.randrange(400)) // 100}/{i:03}"[: rng.randint(1, 5)])
        chosen = rng.randrange(10) if name == "size" else rng.choice(KEYS[kind][1])
        if kind in ("date", "timestamp"):
            return rng.choice(["", f"{kind} "]) + quoted(str(chosen).removesuffix("+00:00"))
        return quoted(chosen) if kind == "string" else str(chosen)

    def pattern():
        word = f"{rng.randrange(5)}/{rng.randrange(5)}" if name == "path" else rng.choice(WORDS)
        parts = [
            rng.choice([c, c, c, c, c, "_", "%", f"!{c}"]) for c in word[: rng.choice([1, 2, 3, 99])][:66]
        ]
        return quoted("".join(parts[:6]) + word[6:] + rng.choice(["", "%", "%"])) + rng.choice(
            ["", " escape '!'"]
        )

    column, negation = f'"{name}"', rng.choice(["", "not "])
    sign = rng.choice(["=", "==", "!=", "<>", "<", "<=", ">", ">="])
    items = [value() for _ in range(rng.choice([1, 2, 7]))] + ["null"] * (rng.random() < 0.2)
    tests = [
        f"{column} {sign} {value()}",
        f"{value()} {sign} {column}",
        f"{column} {negation}between {value()} and {value()}",
        f"{column} {negation}in ({', '.join(items)})",
    ]
    if name != "cell":  # where DuckDB has null for "n/a"
        tests += [f"{column} is {negation}null", f"{column} is {negation}distinct from {value()}"]
    if kind in UNTYPED:
        tests.append(f'{column} {sign} "json {kind}"')
    if kind in ("string", "path"):
        tests += [f"{column} {negation}{like} {pattern()}" for like in ("like", "like", "like", "ilike")]
    if kind == "boolean":
        tests += [column, f"{column} is {negation}{value()}"]
    return rng.choice(tests)


def random_filter(rng, depth):
    if not depth or rng.random() < 0.3:
        return random_test(rng)
    a, b, c = (random_filter(rng, depth - 1) for _ in range(3))
    truth = rng.choice(["true", "not true", "false", "not false", "null"])
    return rng.choice(
        [f"not ({a})", f"{a} and {b}", f"({a} or {b})", f"{a} or not {b} and {c}", f"({a}) is {truth}"]
    )


@pytest.mark.filterwarnings("ignore:no file matches")
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.large) for seed in range(2, 20))])
def test_random_filters_agree_with_duckdb(store, seed):
    rng = random.Random(seed)
    database = duckdb.connect(config={"threads": 1})
    database.execute("set TimeZone = 'UTC'")
    database.register("given", fill(store, rng))
    database.execute("create table files as select * replace (try_cast(cell as double) as cell) from given")
    everything, telling = store.view(), 0
    for i in range(300):
        text = random_filter(rng, rng.randrange(3))
        wanted = sorted(
            path for (path,) in database.execute(f"select path from files where {text}").fetchall()
        )
        assert paths_of((store if i % 2 else everything).view(filter=text)) == wanted, text
        telling += 0 < len(wanted) < len(everything)
    assert telling > 180


def test_parameters_are_only_ever_values(store):
    with store.transaction() as tx:
        tx.column("score", "float")
        tx.put("a", b"1", attributes={"label": "it's", "score": 0.8}, modified=START)
        tx.put("b", b"2", attributes={"label": "x' or 'a' = 'a", "score": 0.5})

    def found(text, parameters):
        return paths_of(store.view(filter=text, parameters=parameters))

    assert found("label = ?", ["x' or 'a' = 'a"]) == ["b"]
    assert found("label in :names and score < :most", {"names": {"it's", "?"}, "most": float("inf")}) == ["a"]
    assert found("score = ? and modified = ? and path = ?", (np.float32(0.8), START, Path("a"))) == ["a"]
    assert found("size in ? and not path in ?", [np.arange(3), []]) == ["a", "b"]
    assert found("score > ?", [float("nan")]) == []
    with pytest.raises(TypeError, match="a list or a mapping"):
        found("label = ?", "a")
    with pytest.raises(TypeError, match="filter must be"):
        found(None, ["a"])
    with pytest.raises(ValueError, match="nearest: 'label'"):
        found("lable = ?", ["a"])
    assert paths_of(pickle.loads(pickle.dumps(store.view(filter="score > 0.6")))) == ["a"]


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_tokyo")
def test_a_time_without_a_zone_is_the_same_in_frames_labels_and_parameters(store):
    noon = datetime(2025, 1, 31, 12)
    with store.transaction() as tx:
        tx.put("a", b"1")
        tx.put("b", b"2", attributes={"at": noon})
        tx.put("c", b"3", attributes={"at": pd.Timestamp(noon)})
        with pytest.raises(ValueError, match="NaT"):
            tx.put("d", b"4", attributes={"at": pd.NaT})
    with store.transaction() as tx:
        tx.annotate_from(pd.DataFrame({"path": ["a"], "at": [noon]}))
    for value in [noon, pd.Timestamp(noon), np.datetime64(noon, "ns"), noon.replace(tzinfo=UTC).astimezone()]:
        assert len(store.view(filter="at = ?", parameters=[value])) == 3
    assert len(store.view(where={"at": noon})) == 3
    assert len(store.view(filter="at != ?", parameters=[pd.NaT])) == 0
    with pytest.raises(ValueError, match="needs a time zone"):
        store.view(filter="modified > ?", parameters=[noon])


def test_get_takes_a_filter(store, tmp_path):
    with store.transaction() as tx:
        for i, path in enumerate(["a/1", "a/2", "b/3"]):
            tx.put(path, path.encode(), attributes={"n": i})
    assert store.get(tmp_path / "out", "a", filter="n > ?", parameters=[0])["files"] == 1
    assert store.get(tmp_path / "out", where={"n": 2})["files"] == 1
    assert sorted(path.name for path in tmp_path.glob("out/*/*")) == ["2", "3"]
    with pytest.raises(ValueError, match="no file has the label 'm'"):
        store.get(tmp_path / "out", filter="m > 0")


@pytest.mark.filterwarnings("error")
def test_deleting_and_purging_by_a_filter(store):
    with store.transaction() as tx:
        for i, path in enumerate(["a/1", "a/2", "b/3", "b/4"]):
            tx.put(path, path.encode(), attributes={"n": i})
    with store.transaction() as tx:
        for nothing in [{}, {"filter": None}, {"filter": ""}, {"path": "", "filter": "true"}]:
            with pytest.raises((TypeError, ValueError)):
                tx.delete(**nothing)
        tx.delete([], filter="true")
        tx.delete("a", filter="n > ?", parameters=[0])
        tx.annotate("b/3", {"n": 0})
    assert paths_of(store) == ["a/1", "b/3", "b/4"]
    assert store.purge(filter="n > ?", parameters=[2], changed="keep")["paths"] == ["b/4"]
    with pytest.warns(RuntimeWarning, match="'b/3'"):
        assert store.purge(filter="n > 0")["paths"] == ["a/2"]


def test_one_label_beside_embeddings_moves_little(store, tmp_path):
    files = 10_000
    paths = [f"train/{i:05}.jpg" for i in range(files)]
    with store.transaction() as tx:
        for i, path in enumerate(paths):
            tx.put(path, path.encode(), attributes={"label": f"class {i % 10}"})
    numbers = np.random.default_rng(1).integers(0, 256, files * 128).astype(np.float32)
    with store.transaction() as tx:
        tx.annotate_from(
            pa.table({"path": paths, "embedding": pa.FixedSizeListArray.from_arrays(numbers, 128)})
        )
    with floeberg.open(tmp_path / "store") as fresh:
        assert len(fresh.view(filter="label = 'class 3'")) == files // 10
        assert fresh.io_stats()["bytes_read"] < 500_000
