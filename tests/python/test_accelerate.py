"""An epoch under Hugging Face's Accelerate, on two real ranks. Run as a program, this file is one of them."""

import json
import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import floeberg

SAMPLES = 100
# dispatch_batches, workers, batch size, and the samples that Accelerate repeats to fill the last batch.
LOADERS = [
    (None, 0, 1, 0),
    (False, 0, 1, 0),
    (True, 3, 7, 0),
    (False, 3, 5, 0),
    (False, 3, 8, 12),
]


def number_of(entry, data):
    return int(data)


def run_rank(url):
    import torch.utils.data
    from accelerate import Accelerator, skip_first_batches
    from accelerate.data_loader import prepare_data_loader
    from torch.utils.data import ChainDataset, DataLoader

    from floeberg.torch import IterableDataset

    class Spawned(torch.utils.data.IterableDataset):
        """Reads a pickled copy where no loader is among the callers, as a spawned worker does."""

        def __iter__(self):
            with ThreadPoolExecutor() as pool:
                return iter(pool.submit(list, pickle.loads(pickle.dumps(dataset))).result())

    def epoch(loader):
        return [batch.tolist() for batch in loader]

    accelerator = Accelerator(cpu=True)
    dataset = IterableDataset(floeberg.open(url), number_of, shuffle=True)
    seen = {"prepared": [], "default": epoch(accelerator.prepare(DataLoader(dataset)))}
    for dispatch, workers, batch_size, _ in LOADERS:
        loader = DataLoader(dataset, batch_size, num_workers=workers, persistent_workers=workers > 0)
        loader = prepare_data_loader(
            loader, accelerator.device, put_on_device=True, dispatch_batches=dispatch
        )
        epochs = [epoch(loader), epoch(loader)]
        loader.set_epoch(0)
        seen["prepared"].append({"length": len(loader), "epochs": [*epochs, epoch(loader)]})
    seen["chained"] = epoch(accelerator.prepare(DataLoader(ChainDataset([dataset]))))
    seen["spawned"] = epoch(accelerator.prepare(DataLoader(Spawned())))
    seen["unprepared"] = epoch(DataLoader(dataset, num_workers=1))
    seen["unprepared and skipping"] = epoch(skip_first_batches(DataLoader(dataset), 0))
    print(json.dumps(seen))
    accelerator.end_training()


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    from support.programs import needed

    needed("accelerate", "PyTorch: run scripts/setup torch")
    url = tmp_path_factory.mktemp("accelerate") / "store"
    with floeberg.open(url, create=True) as store, store.transaction() as tx:
        for number in range(SAMPLES):
            tx.put(f"{number:03}", b"%d" % number)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = os.environ | {
        "PYTHONPATH": os.path.dirname(floeberg.__path__[0]),
        "FLOEBERG_CACHE_DIR": "off",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo",
        "WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    children = [
        subprocess.Popen(
            [sys.executable, __file__, url],
            env=shared | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    try:
        return [json.loads(child.communicate(timeout=300)[0].splitlines()[-1]) for child in children]
    finally:
        for child in children:
            child.kill()
            child.communicate()


def together(epochs):
    """In the order in which Accelerate gathers them."""
    return [number for step in zip(*epochs, strict=True) for batch in step for number in batch]


@pytest.mark.parametrize("loader", ["default", "chained", "spawned", "unprepared", "unprepared and skipping"])
def test_each_sample_comes_once(ranks, loader):
    assert sorted(together(rank[loader] for rank in ranks)) == [*range(SAMPLES)]


@pytest.mark.parametrize("index", range(len(LOADERS)), ids=[str(loader) for loader in LOADERS])
def test_every_epoch_is_whole_and_has_its_own_order(ranks, index):
    seen = [rank["prepared"][index] for rank in ranks]
    first, second, first_again = (together(rank["epochs"][n] for rank in seen) for n in range(3))
    for epoch in (first, second):
        assert sorted(epoch[:SAMPLES]) == [*range(SAMPLES)] and len(epoch) == SAMPLES + LOADERS[index][-1]
    assert first == first_again != second
    assert [rank["length"] for rank in seen] == [len(rank["epochs"][0]) for rank in seen]


if __name__ == "__main__":
    run_rank(sys.argv[1])
