"""PyTorch datasets over a store or a view."""

import inspect
import operator
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.distributed
import torch.utils.data
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from . import _core
from ._core import Entry
from ._reading import Content, Reading, Shuffle, View
from ._store import Store
from ._values import wrong_type

__all__ = ["Dataset", "IterableDataset", "Sample"]

_Split = tuple[tuple[int, int], int]  # (rank, world), and the size of the batches that workers take in turn


class Sample(dict[str, Any]):
    """The files that share a key: {"__key__": "train/7", "jpg": ..., "seg.png": ...}.

    `entries` has the Entry of each, under the same name as its content.
    """

    entries: dict[str, Entry]


def _sample_of(pairs: list[tuple[Entry, Any]]) -> Sample:
    key = _core.sample_key(pairs[0][0].path)
    sample = Sample(__key__=key)
    sample.entries = {}
    for entry, content in pairs:
        name = entry.path[len(key) + 1 :]
        sample[name], sample.entries[name] = content, entry
    return sample


# So that a DataLoader makes batches of samples that no transform has turned into tensors.
default_collate_fn_map[Entry] = lambda batch, **_: list(batch)
default_collate_fn_map[Sample] = lambda batch, **rest: collate([dict(sample) for sample in batch], **rest)


def _needs_two_arguments(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return False
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters) == 2


class _Source:
    """A view, and how its items become samples."""

    def __init__(
        self, view: Store | View, transform: Callable[..., Any] | None, group: bool, content: Content
    ) -> None:
        if not isinstance(view, Reading):
            raise wrong_type("view", "a floeberg store or view", view)
        files = view._as_view()._for_training()
        self.view = files._grouped() if group else files
        self.content = content
        self._group = group
        self._transform = transform
        self._unpack = transform is not None and _needs_two_arguments(transform) and not group

    def sample(self, item: Any) -> Any:
        if self._group:
            item = _sample_of(item)
        if self._transform is None:
            return item
        return self._transform(*item) if self._unpack else self._transform(item)


class Dataset(torch.utils.data.Dataset[Any]):
    """A map-style dataset of one version. A DataLoader fetches each of its batches at once.

    A sample is (Entry, bytes), or with `group` a Sample. `transform` gets the sample, or the entry and the
    bytes if it needs two arguments. With `content="handle"`, open files take the place of bytes.
    """

    def __init__(
        self,
        view: Store | View,
        transform: Callable[..., Any] | None = None,
        group: bool = False,
        *,
        content: Content = "bytes",
    ) -> None:
        self._source = _Source(view, transform, group, content)
        self.__getitems__([])  # refuses bad options now, not in a worker

    def __len__(self) -> int:
        return len(self._source.view)

    def __getitem__(self, index: int) -> Any:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        source, everything = self._source, range(len(self))
        try:
            positions = [everything[operator.index(index)] for index in indices]
        except IndexError:
            raise IndexError(f"an index is outside the dataset's {len(self)} samples") from None
        return [source.sample(item) for item in source.view.take(positions, source.content)]


def _distributed_shard() -> tuple[int, int] | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def _launched_shard() -> tuple[int, int]:
    """What torchrun says."""
    rank, world = os.environ.get("RANK"), os.environ.get("WORLD_SIZE")
    return (int(rank), int(world)) if rank and world else (0, 1)


def _accelerate_batch_size() -> int | None:
    """How many samples Accelerate takes at a time, if a loader that it prepared is calling. 0 for no batches.

    Such a loader deals out the samples to the ranks itself, so it needs them all. It does not tell its
    dataset so, and a job may have other loaders that Accelerate has not prepared: only the callers show which
    it is. A forked worker still has those of its parent.
    """
    module = sys.modules.get("accelerate.data_loader")
    if module is None:
        return None
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        caller: Any = frame.f_locals.get("self") if frame.f_globals is vars(module) else None
        if isinstance(caller, module.DataLoaderShard | module.DataLoaderDispatcher):
            if not isinstance(caller.dataset, module.IterableDatasetShard):
                return int(caller.batch_size or 0)
            caller = caller.dataset
        if isinstance(caller, module.IterableDatasetShard):
            return int((caller.batch_size or 0) * (1 if caller.split_batches else caller.num_processes))
    return None


class IterableDataset(torch.utils.data.IterableDataset[Any]):
    """A scan of one version, of which each rank and each of its workers reads a part of its own.

    Samples are those of Dataset. `shuffle`, `seed`, `window_blocks` and `memory_budget` are those of
    `Store.scan`. With `even`, every rank gets as many samples and batches, for which some leave out one
    sample. Given the loader's `batch_size`, only one batch of a rank is short, not one of each worker.
    `shard` is (rank, world); by default it comes from torch.distributed, or from RANK and WORLD_SIZE.
    A loader that Accelerate has prepared splits the samples itself, so by default it gets them all.
    """

    def __init__(
        self,
        view: Store | View,
        transform: Callable[..., Any] | None = None,
        group: bool = False,
        shuffle: Shuffle = False,
        seed: int = 0,
        even: bool = True,
        *,
        batch_size: int = 1,
        shard: tuple[int, int] | None = None,
        content: Content = "bytes",
        window_blocks: int | None = None,
        memory_budget: int | None = None,
    ) -> None:
        self._source = _Source(view, transform, group, content)
        self._shuffle = shuffle
        self._seed = operator.index(seed)
        self._even = bool(even)
        self._batch_size = operator.index(batch_size)
        self._shard = shard
        self._window_blocks = window_blocks
        self._memory_budget = memory_budget
        # Shared, so that set_epoch reaches workers that persist.
        epoch: Any = torch.zeros((), dtype=torch.int64, device="cpu")
        self._next_epoch = epoch.share_memory_()
        # The epoch and the samples given out, of the latest iteration or, if `_resuming`, for the next one.
        self._progress = [0, 0]
        self._resuming = False
        self._resumed_layout: dict[str, Any] = {}
        self._scan(0, 0, (0, 1), self._split()).close()  # refuses bad options now, not in a worker

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker is outside the process group, and cannot see which loader it works for."""
        shard, batch_size = self._known_split()
        return {**vars(self), "_shard": shard, "_batch_size": batch_size}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._next_epoch.share_memory_()

    def _known_split(self) -> tuple[tuple[int, int] | None, int]:
        batch_size = _accelerate_batch_size()
        if batch_size is None:
            return self._shard or _distributed_shard(), self._batch_size
        # Accelerate fills up or cuts a short batch, so only the last of the epoch may be short.
        return self._shard or (0, 1), batch_size or self._batch_size

    def _split(self) -> _Split:
        shard, batch_size = self._known_split()
        return shard or _launched_shard(), batch_size

    def _scan(self, epoch: int, skip: int, worker: tuple[int, int], split: _Split) -> _core.Scan[Any]:
        shard, batch_size = split
        return self._source.view._scan(
            self._source.content,
            self._shuffle,
            self._seed,
            epoch,
            shard,
            skip,
            even=self._even,
            part=(*worker, batch_size),
            window_blocks=self._window_blocks,
            memory_budget=self._memory_budget,
        )

    def __len__(self) -> int:
        """The samples of this rank in an epoch."""
        with self._scan(0, 0, (0, 1), self._split()) as scan:
            return operator.length_hint(scan)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order of the next iterations. Call it with the same number on every rank."""
        if operator.index(epoch) < 0:
            raise ValueError(f"an epoch is not negative: {epoch}")
        self._next_epoch.fill_(epoch)
        if not self._resuming or epoch != self._progress[0]:
            self._progress, self._resuming = [epoch, 0], False

    def __iter__(self) -> Iterator[Any]:
        layout = self._layout()
        if self._resuming:
            self._check(self._resumed_layout, layout)
        progress = self._progress = self._progress if self._resuming else [int(self._next_epoch), 0]
        self._resuming = False
        return self._samples(progress, (layout["worker"], layout["workers"]), self._split())

    def _samples(self, progress: list[int], worker: tuple[int, int], split: _Split) -> Iterator[Any]:
        # A StatefulDataLoader that is asked for its state makes its iterator then, maybe before set_epoch.
        if not self._resuming:
            self._progress = progress
        with self._scan(progress[0], progress[1], worker, split) as scan:
            for item in scan:
                sample = self._source.sample(item)
                progress[1] += 1
                yield sample

    def _layout(self) -> dict[str, Any]:
        """All that decides which sample comes where, the epoch aside."""
        view, worker = _core.view_describe(self._source.view), torch.utils.data.get_worker_info()
        (rank, world), batch_size = self._split()
        return {
            "version": view["version"],
            "view": f"{view['fingerprint']:016x}",
            "shuffle": self._shuffle,
            "seed": self._seed,
            "window_blocks": self._window_blocks,
            "even": self._even,
            "batch_size": batch_size,
            "world_size": world,
            "rank": rank,
            "workers": worker.num_workers if worker else 1,
            "worker": worker.id if worker else 0,
        }

    @staticmethod
    def _check(state: Mapping[str, Any], layout: Mapping[str, Any]) -> None:
        for key, value in layout.items():
            if state.get(key) != value:
                raise ValueError(f"cannot resume: the state has the {key} {state.get(key)!r}, not {value!r}")

    def state_dict(self) -> dict[str, Any]:
        """Where this process's iteration stands. A StatefulDataLoader gathers that from its workers."""
        return {**self._layout(), "epoch": self._progress[0], "position": self._progress[1]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration go on from `state`. ValueError for another version, seed or layout."""
        self._resumed_layout = self._layout()
        self._check(state, self._resumed_layout)
        self._progress, self._resuming = [state["epoch"], state["position"]], True
