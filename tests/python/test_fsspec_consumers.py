"""Zarr, xarray, dask, Hugging Face's datasets and PyTorch, on the fsspec file system."""

import asyncio
import importlib
import importlib.util
import io
import pickle
import sys

import dask.array
import dask.dataframe
import fsspec
import numpy
import pandas
import pytest
import xarray
import zarr
from PIL import Image
from support.programs import run
from support.samples import python

import floeberg
from floeberg.fsspec import FileSystem

fsspec.register_implementation("floeberg", FileSystem, clobber=True)

NUMBERS = numpy.arange(1, 201)


@pytest.fixture
def fs(store):
    return FileSystem(store)


def newest(fs):
    return FileSystem(fs.store.url)


def new_array(fs, size, chunk, **options):
    return zarr.create_array(fs.get_mapper("z"), shape=(size,), chunks=(chunk,), dtype="i8", **options)


# ---- Zarr and xarray ----


def test_zarr_makes_one_commit_of_a_call(url):
    store = floeberg.open(url, create=True)
    array = zarr.create_array(
        "floeberg://z", storage_options={"store": url}, shape=(200,), chunks=(2,), dtype="i8"
    )
    store.refresh()
    start = store.version
    for count, (where, values, chunks) in enumerate(
        [(slice(None), NUMBERS, 100), (slice(1, 199), 0, 2), (slice(None), NUMBERS, 100)], 1
    ):
        array[where] = values
        store.refresh()
        assert (store.version, len(store.view("z/c"))) == (start + count, chunks)
    pinned = zarr.open_array(FileSystem(store).unstrip_protocol("z"), mode="r")
    array[:] = 7
    assert (pinned[:] == NUMBERS).all() and (array[:] == 7).all()


def test_zarrs_very_first_call_does_not_commit_each_chunk(store):
    program = """
        import sys, fsspec, numpy, zarr
        fsspec.register_implementation("floeberg", "floeberg.fsspec.FileSystem")
        options = {"store": sys.argv[1]}
        zarr.create_array("floeberg://z", storage_options=options, data=numpy.arange(1, 101), chunks=(2,))
    """
    python(program, store.url)
    store.refresh()
    assert len(store.view("z/c")) == 50
    assert len({store.log(f"z/c/{number}")[0]["version"] for number in range(50)}) == 1


def test_a_worker_makes_one_commit_of_its_first_call_on_a_pickled_array(fs):
    array = new_array(fs, 20, 2)
    before = fs.store.version
    python("import pickle, sys; pickle.load(sys.stdin.buffer)[:] = 5", input=pickle.dumps(array))
    fs.invalidate_cache()
    assert (fs.store.version, list(array[:])) == (before + 1, [5] * 20)


def test_the_tasks_that_a_call_starts_are_left_alone(fs):
    async def call():
        work = asyncio.sleep(0)
        task = asyncio.ensure_future(work)
        await task
        return task.get_coro() is work

    new_array(fs, 2, 2)
    assert zarr.core.sync.sync(call())


def test_a_call_of_zarrs_that_fails_commits_nothing(fs, monkeypatch):
    array, pipe_file = new_array(fs, 200, 2), FileSystem.pipe_file

    def failing(self, path, value):
        if path == "z/c/50":
            raise OSError("no space")
        pipe_file(self, path, value)

    monkeypatch.setattr(FileSystem, "pipe_file", failing)
    array = zarr.open_array(fs.get_mapper("z"))
    with pytest.raises(OSError, match="no space"):
        array[:] = NUMBERS
    assert not array[:].any() and not newest(fs).exists("z/c")


def test_zarr_reads_its_own_writes_in_a_transaction(fs):
    with fs.transaction:
        array = new_array(fs, 4, 4)
        array[:2] = 1
        array[2:] = 2
    assert list(zarr.open_array(newest(fs).get_mapper("z"))[:]) == [1, 1, 2, 2]
    assert fs.store.version == 2


@pytest.mark.parametrize("options", [{}, {"shards": (8,)}])
def test_zarr_does_not_write_over_a_part_of_a_chunk_that_it_has_not_seen(fs, options):
    one = new_array(fs, 4, 4, **options)
    other = zarr.open_array(newest(fs).get_mapper("z"))
    one[:2] = 1
    with pytest.raises(floeberg.ConflictError):
        other[2:] = 2
    other[2:] = 2
    assert list(other[:]) == [1, 1, 2, 2]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_xarray_writes_appends_and_reads(fs):
    data = xarray.Dataset({"n": ("x", NUMBERS)}, {"x": NUMBERS * 2})
    options = {"storage_options": {"store": fs.store.url}}
    data.isel(x=slice(100)).chunk(x=20).to_zarr("floeberg://d.zarr", **options)
    half = newest(fs).unstrip_protocol("d.zarr")
    data.isel(x=slice(100, None)).to_zarr("floeberg://d.zarr", append_dim="x", **options)
    assert xarray.open_zarr("floeberg://d.zarr", **options).equals(data)
    assert xarray.open_dataset(half, engine="zarr").equals(data.isel(x=slice(100)))


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_xarray_and_dask_make_one_commit_in_a_transaction(fs):
    data = xarray.Dataset({"n": ("x", NUMBERS), "m": ("x", -NUMBERS)})
    with fs.transaction:
        data.chunk(x=50).to_zarr(fs.get_mapper("d.zarr"))
        dask.array.from_array(NUMBERS, chunks=50).to_zarr(fs.get_mapper("z"))
        assert newest(fs).store.version == 1
    assert fs.store.version == 2
    assert xarray.open_zarr("simplecache::" + fs.unstrip_protocol("d.zarr")).equals(data)
    assert (zarr.open_array(fs.unstrip_protocol("z"), mode="r")[:] == NUMBERS).all()


# ---- dask ----


def test_dask_writes_and_reads_arrays(fs):
    options = {"storage_options": {"store": fs.store.url}}
    dask.array.from_array(NUMBERS, chunks=20).to_zarr("floeberg://z", **options)
    first = dask.array.from_zarr(newest(fs).unstrip_protocol("z"))
    zarr.open_array("floeberg://z", **options)[:] = 1
    second = dask.array.from_zarr("floeberg://z", **options)
    assert ((first - second).compute() == NUMBERS - 1).all()


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_dask_keeps_the_tables_of_two_versions_apart(fs, kind):
    options = {"storage_options": {"store": fs.store.url}}
    read, path = getattr(dask.dataframe, f"read_{kind}"), "t/*.csv" if kind == "csv" else "t"
    tables = []
    for factor in (1, 3):
        frame = dask.dataframe.from_pandas(pandas.DataFrame({"n": NUMBERS * factor}), npartitions=3)
        getattr(frame, f"to_{kind}")(f"floeberg://{path}", **options)
        tables += [read(f"floeberg://{path}", **options), read(newest(fs).unstrip_protocol(path))]
    sums = dask.compute(*(table["n"].sum() for table in tables))
    assert [total // NUMBERS.sum() for total in sums] == [1, 1, 3, 3]


# ---- Hugging Face ----


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """Only the Hub's client is put offline, since the offline mode of `datasets` refuses a store too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", str(tmp_path_factory.mktemp("hf")))
        patch.setenv("USE_TORCH", "0")
        module = importlib.import_module("datasets")
        for name, value in {"HF_HUB_OFFLINE": True, "HF_HUB_DISABLE_TELEMETRY": True}.items():
            patch.setattr(f"huggingface_hub.constants.{name}", value)
        patch.setattr(module.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
        patch.setattr(module.config, "HF_HUB_OFFLINE", False)
        yield module


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("pattern", ["train.csv", "*.csv"])
def test_load_dataset_gives_each_version_and_store_its_own_rows(datasets, tmp_path, plain, pattern):
    one, other = (FileSystem(tmp_path / name, create=True) for name in ("one", "other"))
    for number, fs in enumerate([one, one, other]):
        fs.pipe("train.csv", b"n\n%d\n" % number)
        url = f"floeberg://{pattern}" if plain else fs.unstrip_protocol(pattern)
        options = {"store": fs.store.url} if plain else None
        loaded = datasets.load_dataset(
            "csv", data_files=url, storage_options=options, cache_dir=str(tmp_path / "cache")
        )
        assert loaded["train"].to_dict() == {"n": [number]}


@pytest.mark.parametrize("plain", [False, True])
def test_load_dataset_downloads_many_files_at_once(datasets, fs, tmp_path, plain):
    fs.pipe({f"t/{number:02}.csv": b"n\n%d\n" % number for number in range(16)})
    url = "floeberg://t/*" if plain else fs.unstrip_protocol("t/*")
    options = {"store": fs.store.url} if plain else None
    loaded = datasets.load_dataset(
        "csv", data_files=url, storage_options=options, cache_dir=str(tmp_path / "hf")
    )
    assert loaded["train"].to_dict() == {"n": list(range(16))}


def png(width):
    Image.new("L", (width, 1)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize("plain", [False, True])
def test_a_streamed_image_folder(datasets, fs, plain):
    fs.pipe({"pics/train/cat/1.png": png(1), "pics/train/dog/2.png": png(2), "pics/test/cat/3.png": png(3)})
    url = "floeberg://pics/train/**" if plain else fs.unstrip_protocol("pics/train/**")
    options = {"store": fs.store.url} if plain else None
    loaded = datasets.load_dataset("imagefolder", data_files=url, storage_options=options, streaming=True)
    assert loaded["train"].features["label"].names == ["cat", "dog"]
    assert [(row["image"].width, row["label"]) for row in loaded["train"]] == [(1, 0), (2, 1)]


def test_a_streamed_image_folder_with_a_table_of_labels(datasets, fs):
    fs.pipe(
        {"pics/1.png": png(1), "pics/2.png": png(2), "pics/metadata.csv": b"file_name,n\n2.png,4\n1.png,3\n"}
    )
    loaded = datasets.load_dataset("imagefolder", data_files=fs.unstrip_protocol("pics/*"), streaming=True)
    assert sorted((row["image"].width, row["n"]) for row in loaded["train"]) == [(1, 3), (2, 4)]


@pytest.mark.parametrize("kind", ["csv", "json", "parquet", "text"])
def test_streamed_tables(datasets, fs, kind):
    frame = pandas.DataFrame({"text": ["a", "b"]})
    data = {
        "csv": b"text\na\nb\n",
        "json": b'{"text": "a"}\n{"text": "b"}\n',
        "parquet": frame.to_parquet(),
        "text": b"a\nb\n",
    }
    fs.pipe("table", data[kind])
    loaded = datasets.load_dataset(kind, data_files=fs.unstrip_protocol("table"), streaming=True)
    assert [row["text"] for row in loaded["train"]] == ["a", "b"]


def test_a_data_set_is_saved_and_loaded(datasets, fs):
    splits = {name: datasets.Dataset.from_dict({"name": [name]}) for name in ("train", "test")}
    datasets.DatasetDict(splits).save_to_disk("floeberg://saved", storage_options={"store": fs.store.url})
    loaded = datasets.load_from_disk(newest(fs).unstrip_protocol("saved"))
    assert {name: split[0]["name"] for name, split in loaded.items()} == {"train": "train", "test": "test"}


# ---- PyTorch ----


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_a_program_that_imports_torch_ends_quietly(store):
    program = """if True:
        import sys, torch, floeberg.fsspec
        fs = floeberg.fsspec.FileSystem(sys.argv[1])
        with fs.open("closed", "wb") as file:
            file.write(b"closed")
        with fs.open("closed.gz", "w", compression="gzip") as text:
            text.write("closed")
    """
    assert run(sys.executable, "-c", program, store.url).stderr == b""
    assert floeberg.open(store.url).read("closed") == b"closed"
