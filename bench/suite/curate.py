"""A data set on S3 whose labels and names keep changing, beside Lance: above all, the bytes moved."""

import array
import itertools
import os
import random
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from support.duckdb_extensions import load_iceberg

import floeberg

from . import lance_peer
from .dataset import Dataset, name_of, read_file
from .network import Network, through
from .race import Contender, Trial, apart, expect, race
from .results import OURS, Ceiling, Goal, Row, Speed
from .setting import FLOEBERG, MIB, Size, clear, command

IMAGE_BYTES = 18_000
DIMENSIONS = 512
CHANGED_FILES = 12
FOLDER, RENAMED, MODEL = "images", "pictures", "model.bin"
MB = 10**6
Labels = dict[str, Any]


def arrow_table(key: str, labels: Labels) -> Any:
    """Both sides get their labels so. PyArrow is imported late, since its threads survive no fork."""
    import pyarrow

    return pyarrow.table({"path": list(labels), key: list(labels.values())})


def write_table(path: Path, key: str, labels: Labels) -> Path:
    def write() -> None:
        import pyarrow.parquet

        pyarrow.parquet.write_table(arrow_table(key, labels), path)

    apart(write)
    return path


def annotate(url: str | Path, table: Any) -> None:
    with floeberg.open(url) as store, store.transaction() as tx:
        tx.annotate_from(table)


def lance_column(url: str, key: str) -> Labels:
    table = lance_peer.open_dataset(url).to_table(columns=sorted({"path", key}))
    return dict(zip(table["path"].to_pylist(), table[key].to_pylist(), strict=True))


def store_column(url: str, key: str) -> Labels:
    with floeberg.open(url) as store:
        return {entry.path: entry.attributes.get(key) for entry in store.list()}


def store_embeddings(url: str) -> Any:
    import pyarrow

    with floeberg.open(url) as store:
        return pyarrow.table(store.to_arrow(["path", "embedding"], order="stored"))


def lance_embeddings(url: str) -> Any:
    return lance_peer.open_dataset(url).to_table(columns=["path", "embedding"])


def merge(dataset: Any, table: Any) -> None:
    dataset.merge(table, "path")


def replace_column(dataset: Any, name: str) -> None:
    """Puts the column `new` in the place of another. Lance's `update` would write the rows' content again."""
    dataset.drop_columns([name])
    dataset.alter_columns({"path": "new", "name": name})


class Work:
    """Each turn begins with an empty hot tier, and the data as imported, or else with its embeddings."""

    def __init__(self, network: Network, scratch: Path, size: Size) -> None:
        self.network, self.scratch = network, scratch
        self.data = Dataset(scratch / "source", size.s3_files, IMAGE_BYTES)
        paths, source = [f"{FOLDER}/{name}" for name in self.data.names], random.Random(3)
        self.labels: Labels = {path: source.choice(["cat", "dog", "bird"]) for path in paths}
        self.scores: Labels = {path: round(source.random(), 4) for path in paths}
        self.corrections: Labels = dict.fromkeys(source.sample(paths, len(paths) // 50), "fish")
        self.table = write_table(scratch / "labels.parquet", "label", self.labels)
        self.model = scratch / MODEL
        self.model.write_bytes(source.randbytes(size.model_bytes))
        self.numbers = array.array(
            "f", (source.gauss(0, DIMENSIONS**-0.5) for _ in range(len(paths) * DIMENSIONS))
        )

    def import_images(self, url: str) -> None:
        command(FLOEBERG, "add", url, self.data.folder, "--prefix", FOLDER, "--attributes", self.table)

    def import_into_lance(self, url: str) -> None:
        files = ((f"{FOLDER}/{name}", content) for name, content in self.data.walk())
        merge(lance_peer.write(url, files), arrow_table("label", self.labels))

    def trial(
        self,
        make: Callable[[str], None],
        work: Callable[..., Any],
        check: Callable[[str, Any], object],
        *inputs: Callable[[], Any],
    ) -> Contender:
        """`work` gets the URL, and what each of `inputs` has made beforehand."""

        def contender() -> Trial:
            place = self.network.place(f"curate/{os.getpid()}")

            def before() -> None:
                with self.network.directly():
                    make(place.url)
                shutil.rmtree(os.environ["FLOEBERG_CACHE_DIR"], ignore_errors=True)

            def check_and_clear(result: Any) -> None:
                with self.network.directly():
                    expect(check(place.url, result), "the result is wrong")
                place.clear()

            return Trial(partial(work, place.url, *(each() for each in inputs)), check_and_clear, before)

        return contender

    def relabel(
        self,
        key: str,
        changes: Labels,
        by_lance: Mapping[str, Callable[[Any, Any], object]],
        embedded: bool = False,
    ) -> dict[str, Contender]:
        """Each of Lance's ways gets its dataset and the table of changes."""
        after = (self.labels if key == "label" else {}) | changes
        table = partial(arrow_table, key, changes)

        def in_lance(change: Callable[[Any, Any], object]) -> Contender:
            return self.trial(
                self.embed_in_lance if embedded else self.import_into_lance,
                lambda url, ready: change(lance_peer.open_dataset(url), ready),
                lambda url, _: lance_column(url, key) == after,
                table,
            )

        make = self.embed_images if embedded else self.import_images
        ours = self.trial(make, annotate, lambda url, _: store_column(url, key) == after, table)
        return {OURS: ours} | {who: in_lance(change) for who, change in by_lance.items()}

    def add_scores(self, embedded: bool = False) -> dict[str, Contender]:
        return self.relabel("score", self.scores, {"Lance": merge}, embedded)

    def embeddings(self) -> Any:
        import pyarrow

        vectors = pyarrow.FixedSizeListArray.from_arrays(
            pyarrow.Array.from_buffers(
                pyarrow.float32(), len(self.numbers), [None, pyarrow.py_buffer(self.numbers)]
            ),
            DIMENSIONS,
        )
        return pyarrow.table({"path": list(self.labels), "embedding": vectors})

    def embed_images(self, url: str) -> None:
        self.import_images(url)
        annotate(url, self.embeddings())

    def embed_in_lance(self, url: str) -> None:
        self.import_into_lance(url)
        merge(lance_peer.open_dataset(url), self.embeddings())

    def are_embeddings(self, table: Any) -> bool:
        wanted = self.embeddings().sort_by("path")
        return bool(table.sort_by("path").cast(wanted.schema).equals(wanted))

    def add_embeddings(self) -> dict[str, Contender]:
        return {
            OURS: self.trial(
                self.import_images,
                annotate,
                lambda url, _: self.are_embeddings(store_embeddings(url)),
                self.embeddings,
            ),
            "Lance": self.trial(
                self.import_into_lance,
                lambda url, ready: merge(lance_peer.open_dataset(url), ready),
                lambda url, _: self.are_embeddings(lance_embeddings(url)),
                self.embeddings,
            ),
        }

    def read_embeddings(self) -> dict[str, Contender]:
        return {
            OURS: self.trial(
                self.embed_images, store_embeddings, lambda url, table: self.are_embeddings(table)
            ),
            "Lance": self.trial(
                self.embed_in_lance, lance_embeddings, lambda url, table: self.are_embeddings(table)
            ),
        }

    def filter_by_label(self) -> dict[str, Contender]:
        cats, condition = (
            sorted(path for path, label in self.labels.items() if label == "cat"),
            "label = 'cat'",
        )

        def ours(url: str) -> Any:
            import pyarrow

            with floeberg.open(url) as store:
                return pyarrow.table(store.view(filter=condition).to_arrow(["path"]))

        def in_lance(url: str) -> Any:
            return lance_peer.open_dataset(url).to_table(columns=["path"], filter=condition)

        def check(url: str, table: Any) -> bool:
            return sorted(table["path"].to_pylist()) == cats

        return {
            OURS: self.trial(self.embed_images, ours, check),
            "Lance": self.trial(self.embed_in_lance, in_lance, check),
        }

    def correct_labels(self) -> dict[str, Contender]:
        chosen = lance_peer.among(self.corrections)

        def new_column(dataset: Any, _: Any) -> None:
            merge(dataset, arrow_table("new", self.labels | self.corrections))
            replace_column(dataset, "label")

        ways: dict[str, Callable[[Any, Any], object]] = {
            "Lance, update": lambda dataset, _: dataset.update({"label": "'fish'"}, chosen),
            "Lance, a new column": new_column,
        }
        return self.relabel("label", self.corrections, ways)

    def rename(self) -> dict[str, Contender]:
        after = {path.replace(FOLDER, RENAMED, 1): label for path, label in self.labels.items()}

        def in_lance(url: str) -> None:
            dataset = lance_peer.open_dataset(url)
            dataset.add_columns({"new": f"replace(path, '{FOLDER}/', '{RENAMED}/')"})
            replace_column(dataset, "path")

        return {
            OURS: self.trial(
                self.import_images,
                lambda url: command(FLOEBERG, "mv", url, FOLDER, RENAMED),
                lambda url, _: store_column(url, "label") == after,
            ),
            "Lance, a new column": self.trial(
                self.import_into_lance, in_lance, lambda url, _: lance_column(url, "label") == after
            ),
        }

    def change_model(
        self, words: list[str | Path], result: str, earlier: Callable[[str], object] = lambda url: None
    ) -> dict[str, Contender]:
        """Runs a command that must make a version in which `result` has the model's bytes."""

        def make(url: str) -> None:
            command(FLOEBERG, "add", url, self.model)
            earlier(url)

        def check(url: str, output: bytes) -> bool:
            return (
                b'"committed":true' in output.replace(b" ", b"")
                and command(FLOEBERG, "cat", url, result) == self.model.read_bytes()
            )

        return {
            OURS: self.trial(make, lambda url: command(FLOEBERG, words[0], url, *words[1:], "--json"), check)
        }

    def pull(self) -> dict[str, Contender]:
        """A colleague has changed files all over the data set since the folder was pulled."""
        folder, source = self.scratch / "laptop", random.Random(7)
        changed = {
            path: source.randbytes(IMAGE_BYTES) for path in source.sample([*self.labels], CHANGED_FILES)
        }

        def make(url: str) -> None:
            shutil.rmtree(folder, ignore_errors=True)
            self.import_images(url)
            command(FLOEBERG, "pull", url, folder)
            with floeberg.open(url) as store, store.transaction() as tx:
                for path, content in changed.items():
                    tx.put(path, content)

        def check(url: str, _: bytes) -> bool:
            files = ((f"{FOLDER}/{name}", content) for name, content in self.data.walk())
            return all((folder / path).read_bytes() == changed.get(path, content) for path, content in files)

        return {OURS: self.trial(make, lambda url: command(FLOEBERG, "pull", url, folder), check)}

    def fetch_one(self) -> dict[str, Contender]:
        name = self.data.names[len(self.data.names) // 2]
        path, content = f"{FOLDER}/{name}", read_file(f"{self.data.folder}/{name}")
        info: dict[str, Any] = {}

        def make(url: str) -> None:
            self.import_images(url)
            info.update(floeberg.open(url).info())

        def by_duckdb(url: str) -> Any:
            import duckdb

            with load_iceberg(duckdb.connect(), "httpfs") as connection:
                settings = {
                    "endpoint": os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"),
                    "url_style": "path",
                    "key_id": self.network.server.access_key,
                    "secret": self.network.server.secret_key,
                }
                connection.execute(
                    "create secret (type s3, use_ssl false, "
                    + ", ".join(f"{key} '{value}'" for key, value in settings.items())
                    + ")"
                )
                query = """select content from iceberg_scan($1) join iceberg_scan($1, snapshot_from_id = $2)
                           using (content_pack, content_item) where path = $3"""
                return connection.execute(
                    query, [info["metadata_location"], info["content_snapshot_id"], path]
                ).fetchall()

        return {
            "DuckDB": self.trial(make, by_duckdb, lambda url, rows: rows == [(content,)]),
            "Lance": self.trial(
                self.import_into_lance,
                lambda url: lance_peer.read(lance_peer.open_dataset(url), path),
                lambda url, found: found == content,
            ),
        }


def relabel_on_disk(scratch: Path, count: int) -> dict[str, Contender]:
    """Each gives every file a score. The table is ready, in Arrow."""
    source = random.Random(4)
    scores: Labels = {name_of(number): round(source.random(), 4) for number in range(count)}

    def files() -> Iterator[tuple[str, bytes]]:
        return zip(scores, map(random.Random(5).randbytes, itertools.repeat(200)), strict=False)

    def ours() -> Trial:
        folder, ready = scratch / "store", arrow_table("score", scores)

        def before() -> None:
            clear(folder)
            with floeberg.open(folder, create=True) as store, store.transaction() as tx:
                for path, content in files():
                    tx.put(path, content)

        return Trial(
            partial(annotate, folder, ready),
            lambda _: expect(store_column(str(folder), "score") == scores, "the scores are wrong"),
            before,
        )

    def lance() -> Trial:
        folder, ready = scratch / "lance", arrow_table("score", scores)

        def before() -> None:
            clear(folder)
            lance_peer.write(str(folder), files())

        return Trial(
            lambda: merge(lance_peer.open_dataset(str(folder)), ready),
            lambda _: expect(lance_column(str(folder), "score") == scores, "the scores are wrong"),
            before,
        )

    return {OURS: ours, "Lance": lance}


def title(size: Size) -> str:
    return f"Curating: {size.s3_files:,} images of 18 kB on S3"


def rows(size: Size, scratch: Path, network: Network, wanted: Callable[[str], bool]) -> Iterator[Row]:
    work, rounds = Work(network, scratch, size), min(size.rounds, 2)

    def row(name: str, contenders: Callable[[], dict[str, Contender]], *goals: Goal) -> Iterator[Row]:
        if wanted(name):
            with through(network.delayed.endpoint):
                yield Row(name, race(contenders(), rounds, network.delayed.traffic), list(goals))

    yield from row("Add a score to every file", work.add_scores, Ceiling("bytes", 3 * MB), Speed("Lance"))
    yield from row(
        f"Change {len(work.corrections)} labels",
        work.correct_labels,
        Ceiling("bytes", 2 * MB),
        Speed("Lance"),
    )
    yield from row(
        f"Add an embedding of {DIMENSIONS} floats to every file",
        work.add_embeddings,
        Ceiling("bytes", 25 * MB),
        Speed("Lance"),
    )
    yield from row("Then filter by one label", work.filter_by_label, Ceiling("bytes", MB), Speed("Lance"))
    yield from row("Then read all embeddings", work.read_embeddings, Speed("Lance"))
    yield from row("Then add a score to every file", partial(work.add_scores, embedded=True), Speed("Lance"))
    yield from row(
        "Rename the folder", work.rename, Ceiling("bytes", 3 * MB), Ceiling("requests", 40), Speed("Lance")
    )
    label = write_table(scratch / "model.parquet", "stage", {MODEL: "best"})
    for verb, contenders in {
        "Copy": partial(work.change_model, ["cp", MODEL, "best.bin"], "best.bin"),
        "Relabel": partial(work.change_model, ["annotate", label], MODEL),
        "Restore": partial(
            work.change_model, ["restore", "1", MODEL], MODEL, lambda url: command(FLOEBERG, "rm", url, MODEL)
        ),
        "Touch and add": partial(
            work.change_model, ["add", work.model], MODEL, lambda url: work.model.touch()
        ),
    }.items():
        yield from row(f"{verb} a file of {size.model_bytes // MB} MB", contenders, Ceiling("bytes", MB))
    yield from row(f"Pull {CHANGED_FILES} changed files", work.pull, Ceiling("bytes", 2 * MB))
    yield from row("An engine fetches one image", work.fetch_one, Ceiling("bytes", 10 * MB, "DuckDB"))
    if wanted(name := f"Relabel {size.refs:,} files, on a disk"):
        yield Row(
            name,
            race(relabel_on_disk(scratch, size.refs), rounds),
            [Speed("Lance", 1), Ceiling("memory", 512 * MIB)],
        )
