"""The PyTorch datasets, under real loaders."""

# ruff: noqa: E402
import itertools
import json
import multiprocessing
import operator
import os
import pickle

import pytest
from support.programs import needed
from support.samples import fill, noise, packs, spending

import floeberg

needed("torchdata", "PyTorch: run scripts/setup torch")

import torch.distributed
from torch.utils.data import ChainDataset, DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from floeberg.torch import Dataset, IterableDataset

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:'set_vital' is deprecated"
)

# Enough bytes to be shuffled by blocks, and a count that nothing divides.
NUMBERS = {f"{number:03}": b"%03d" % number * 6000 for number in range(101)}


def number_of(entry, data):
    assert data == NUMBERS[entry.path]
    return int(entry.path)


def batches_of(loader):
    return [batch.tolist() for batch in loader]


def flat(batches):
    return list(itertools.chain(*batches))


@pytest.fixture
def numbers(tmp_path):
    return fill(floeberg.open(tmp_path / "numbers", create=True), NUMBERS)


def test_a_dataset_gives_samples_by_position(numbers):
    dataset = Dataset(numbers)
    assert (len(dataset), dataset[3], dataset[-1]) == (101, *numbers.take([3, 100]))
    assert Dataset(numbers, lambda pair: len(pair[1]))[torch.tensor(0)] == 18_000
    assert Dataset(numbers, content="handle")[5][1].read(3) == b"005"
    with pytest.raises(IndexError):
        dataset[101]
    fill(numbers, {"later": b""})
    entries, contents = next(iter(DataLoader(dataset, batch_size=200)))
    assert dict(zip([entry.path for entry in entries], contents, strict=True)) == NUMBERS


def test_a_batch_is_fetched_at_once(s3):
    store = fill(floeberg.open(s3.url, create=True), NUMBERS)
    loader = DataLoader(Dataset(store, number_of), batch_size=16)
    with spending(store) as spent:
        assert flat(batches_of(loader)) == list(range(101))
    assert spent["requests"] == len(loader) == 7


def test_forked_workers_share_out_the_files(url):
    store = fill(floeberg.open(url, create=True), NUMBERS)
    store.read("000")
    options = {"batch_size": 8, "num_workers": 3, "multiprocessing_context": "fork"}
    by_position = batches_of(DataLoader(Dataset(store, number_of), shuffle=True, **options))
    loader = DataLoader(IterableDataset(store, number_of, shuffle=True, batch_size=8), **options)
    scanned = batches_of(loader)
    assert sorted(flat(by_position)) == sorted(flat(scanned)) == list(range(101)) != flat(scanned)
    assert list(map(len, scanned)) == [8] * 12 + [5] and len(loader) == 13


class ByPosition(torch.utils.data.IterableDataset):
    """Lets one set of spawned workers, which are slow to start, serve both kinds of dataset."""

    def __init__(self, dataset):
        self.dataset = dataset

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        return iter(self.dataset.__getitems__(range(worker.id, len(self.dataset), worker.num_workers)))


def test_spawned_workers_read_the_version_and_follow_the_epoch(s3, monkeypatch):
    monkeypatch.syspath_prepend(os.path.dirname(__file__))
    from test_torch import ByPosition  # under a name that a new process can import

    store = fill(floeberg.open(s3.url, create=True), NUMBERS, lambda path: {"odd": int(path) % 2})
    odd = IterableDataset(store.view(where={"odd": 1}), operator.itemgetter(0), shuffle=True)
    even = Dataset(store.view(where={"odd": 0}), operator.itemgetter("__key__"), group=True)
    with store.transaction() as tx:
        tx.delete(["000", "001"])
    options = {"num_workers": 2, "multiprocessing_context": "spawn", "persistent_workers": True}
    loader, epochs = DataLoader(ChainDataset([odd, ByPosition(even)]), batch_size=None, **options), []
    for epoch in (0, 1, 0):
        odd.set_epoch(epoch)
        epochs.append([getattr(sample, "path", sample) for sample in loader])
    assert sorted(epochs[0]) == sorted(epochs[1]) == sorted(NUMBERS)
    assert epochs[0] == epochs[2] != epochs[1]


def run_rank(url, meeting, rank):
    torch.distributed.init_process_group("gloo", init_method=f"file://{meeting}", rank=rank, world_size=2)
    store, seen = floeberg.open(url), []
    for even in (True, False):
        dataset = IterableDataset(store, number_of, shuffle=True, seed=5, even=even)
        seen.append(
            batches_of(DataLoader(dataset, batch_size=5, num_workers=2, multiprocessing_context="fork"))
        )
    copy = pickle.dumps(dataset)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    assert pickle.loads(copy).state_dict()["rank"] == rank, "a spawned worker would not know its rank"
    (meeting.parent / f"rank{rank}").write_text(json.dumps(seen))


def test_two_ranks_share_out_the_files_in_as_many_batches(numbers, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=run_rank, args=(numbers.url, tmp_path / "meeting", rank)) for rank in (0, 1)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(200)
        rank.kill()
    assert [rank.exitcode for rank in ranks] == [0, 0]
    (even0, all0), (even1, all1) = (json.loads((tmp_path / f"rank{rank}").read_text()) for rank in (0, 1))
    assert len(even0) == len(even1) == 10 and len(set(flat(even0 + even1))) == 100
    assert len(all0) != len(all1) and sorted(flat(all0 + all1)) == list(range(101))


def test_the_rank_may_come_from_the_launcher(numbers, monkeypatch):
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")
    dataset = IterableDataset(numbers, shuffle="full", seed=1, even=False)
    assert list(dataset) == list(numbers.scan("full", 1, (2, 3))) and len(dataset) == 33
    assert len(IterableDataset(numbers, shard=(0, 1))) == 101


@pytest.mark.parametrize(("workers", "persistent"), [(0, False), (2, False), (2, True)])
@pytest.mark.parametrize("stop", [5, 13, None], ids=["mid-epoch", "last batch", "after the epoch"])
def test_a_stateful_loader_resumes_where_it_stopped(numbers, workers, persistent, stop):
    def make(epoch):
        dataset = IterableDataset(numbers, number_of, shuffle=True, seed=3, batch_size=8)
        dataset.set_epoch(epoch)
        return StatefulDataLoader(dataset, batch_size=8, num_workers=workers, persistent_workers=persistent)

    whole, following, stopped = batches_of(make(4)), batches_of(make(5)), make(4)
    seen = batches_of(itertools.islice(stopped, stop))
    resumed = make(4 if stop else 5)
    resumed.load_state_dict(pickle.loads(pickle.dumps(stopped.state_dict())))
    if stop:
        assert seen + batches_of(resumed) == whole
        resumed.dataset.set_epoch(5)
    assert batches_of(resumed) == following != whole


def test_a_state_is_refused_by_another_version_seed_or_layout(numbers):
    options = {"view": numbers.view(), "shuffle": True, "seed": 1}
    dataset = IterableDataset(**options)
    start = list(itertools.islice(dataset, 10))
    state, loader = dataset.state_dict(), StatefulDataLoader(IterableDataset(**options))
    resumed = IterableDataset(**options)
    resumed.load_state_dict(json.loads(json.dumps(state)))
    assert start + list(resumed) == list(resumed) == list(dataset)
    for key, change in [
        ("view", {"view": numbers.view(paths=["000"])}),
        ("view", {"group": True}),
        ("version", {"view": fill(numbers, {"later": b""})}),
        ("seed", {"seed": 2}),
        ("shuffle", {"shuffle": "full"}),
        ("window_blocks", {"window_blocks": 2}),
        ("world_size", {"shard": (0, 2)}),
    ]:
        with pytest.raises(ValueError, match=f"the {key} "):
            IterableDataset(**options | change).load_state_dict(state)
    with pytest.raises(ValueError, match="the workers "):
        resumed.load_state_dict(state)
        next(iter(DataLoader(resumed, num_workers=2)))
    with pytest.raises(ValueError, match="the seed "):
        other = StatefulDataLoader(IterableDataset(**options | {"seed": 2}))
        other.load_state_dict(loader.state_dict())
        next(iter(other))


def test_files_that_share_a_key_are_one_sample(tmp_path):
    store = floeberg.open(tmp_path / "store", create=True)
    fill(
        store, {"x.v1/img.01.jpg": b"1", "x.v1/img.02.jpg": b"2", "y/a.seg.png": b"3"}, lambda p: {"name": p}
    )
    fill(store, {"x.v1/img.02.json": b"[2]", "x.v1/img.01.json": b"[1]", "y/a.jpg": b"4"})
    samples = [
        {"__key__": "x.v1/img.01", "jpg": b"1", "json": b"[1]"},
        {"__key__": "x.v1/img.02", "jpg": b"2", "json": b"[2]"},
        {"__key__": "y/a", "jpg": b"4", "seg.png": b"3"},
    ]
    key = operator.itemgetter("__key__")
    for dataset in (Dataset(store, group=True), IterableDataset(store, group=True, shuffle=True)):
        found = sorted(DataLoader(dataset, batch_size=None, num_workers=2), key=key)
        assert (len(dataset), found) == (3, samples)
        assert found[2].entries["seg.png"].attributes == {"name": "y/a.seg.png"}
    (batch,) = DataLoader(Dataset(store.view("x.v1"), group=True), batch_size=2)
    assert batch == {name: [sample[name] for sample in samples[:2]] for name in samples[0]}


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_pack_that_is_cut_under_a_worker_is_an_error_and_no_signal(tmp_path, start):
    """A worker puts its own handler of SIGBUS in place."""
    store = fill(
        floeberg.open(tmp_path / "store", create=True), {f"{n}.bin": noise(9000, n) for n in range(50)}
    )
    dataset, (pack,) = Dataset(store, group=True), packs(store.url)
    dataset[0]
    loader = DataLoader(dataset, num_workers=1, multiprocessing_context=start, persistent_workers=True)
    assert len(list(loader)) == 50
    pack.chmod(0o644)
    os.truncate(pack, 10)
    with pytest.raises(floeberg.CorruptError):
        list(loader)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda store: Dataset(store.url), TypeError),
        (lambda store: Dataset(store, "decode"), TypeError),
        (lambda store: Dataset(store, content="text"), ValueError),
        (lambda store: IterableDataset(store, shuffle="yes"), ValueError),
        (lambda store: IterableDataset(store, shard=(2, 2)), ValueError),
        (lambda store: IterableDataset(store, batch_size=-1), ValueError),
        (lambda store: IterableDataset(store).set_epoch(-1), ValueError),
        (lambda store: IterableDataset(store).load_state_dict({}), ValueError),
    ],
)
def test_bad_options_are_refused_before_a_worker_starts(store, make, kind):
    with pytest.raises(kind):
        make(store)


def test_a_state_is_right_if_the_loader_was_asked_for_one_before_set_epoch(numbers):
    """Accelerate's stateful loaders do so."""
    dataset = IterableDataset(numbers, number_of, shuffle=True)
    loader = StatefulDataLoader(dataset)
    loader.state_dict()
    dataset.set_epoch(0)
    seen = batches_of(itertools.islice(loader, 10))
    resumed = StatefulDataLoader(IterableDataset(numbers, number_of, shuffle=True))
    resumed.load_state_dict(loader.state_dict())
    assert sorted(flat(seen + batches_of(resumed))) == [*range(101)]
