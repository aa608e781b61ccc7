"""One partition of an output folder, as a sequence of rows."""

from __future__ import annotations

import operator
import random
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shardsmith.config.objective import Objective
from shardsmith.core.errors import UserError
from shardsmith.loader.batch import Batch, join
from shardsmith.loader.collator import Collator
from shardsmith.loader.mix import SourceSize
from shardsmith.loader.sampler import Indices, Sampler
from shardsmith.loader.shard import Shard
from shardsmith.rows.builder import builder_for
from shardsmith.store.meta import partitions_of, read_meta, shards_of
from shardsmith.store.vocabulary import Vocabulary

if TYPE_CHECKING:
    from shardsmith.loader.batches import Batches

MOST_OPEN_SHARDS = 20_000  # Linux allows a process 65,530 memory maps


def load(folder: str | PathLike[str], partition: str = "train", *, remask: bool = False) -> Dataset:
    """The rows of a partition, memory-mapped. With `remask`, they are masked afresh each time they are read."""
    return Dataset(Path(folder).expanduser().absolute(), "valid" if partition == "validation" else partition, remask)


class Dataset:
    """Opening it reads the meta file alone. A process maps a shard when it first needs one of its rows."""

    def __init__(self, folder: Path, partition: str, remask: bool) -> None:
        self.folder, self.partition, self.remask = folder, partition, remask
        self.meta = read_meta(folder)
        present = partitions_of(self.meta)
        if partition not in present:
            raise UserError(f"{folder} has no rows in {partition!r}. It has: {', '.join(present)}.")
        self.tokenizer_folder = folder / self.meta["tokenizer"]["path"]
        self.vocabulary = Vocabulary.load(self.tokenizer_folder)
        self.objective = Objective(**self.meta["config"]["objective"])
        if remask and "mask_probability" in self.objective.unread_keys():
            raise UserError(f"{folder} holds `{self.objective.name}` rows, which have no masks: leave `remask` out.")
        self._builder = builder_for(self.objective, self.vocabulary)

        self._paths = shards_of(self.meta, partition)
        facts = [self.meta["shards"][path] for path in self._paths]
        self._firsts = [0, *accumulate(shard["rows"] for shard in facts)]
        self._open: dict[int, Shard] = {}
        # The meta file lists a source's shards together, so each source is one run of rows.
        self.sources: dict[str, SourceSize] = {}
        for shard in facts:
            size = self.sources.get(shard["source"], SourceSize(0, 0))
            self.sources[shard["source"]] = SourceSize(size.rows + shard["rows"], size.tokens + shard["tokens"])

    def __repr__(self) -> str:
        return f"<{len(self):,} {self.objective.name} rows of {self.partition} in {self.folder}>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open": {}}

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        # `Trainer` infers lengths only from a true dict. The rows that it trains on come from `__getitems__`.
        return dict(self.__getitems__([operator.index(index)])[0])

    def __getitems__(self, indices: Sequence[int]) -> Batch:
        """What `DataLoader` calls for a whole batch."""
        views, everything = [], range(len(self))
        for index in indices:
            row = everything[index]
            number = bisect_right(self._firsts, row) - 1
            shard = self._shard(number)
            views.append(shard.row(row - self._firsts[number]))
        rows = dict(zip(shard.columns, map(join, zip(*views, strict=True)), strict=True))
        if self.remask:
            # Under another sampler, use `random`: DataLoader seeds it for each worker and epoch, and Trainer too.
            rng = np.random.default_rng(indices.seed if isinstance(indices, Indices) else random.getrandbits(64))
            rows = self._builder.pad(self._builder.mask(self._builder.restore(rows).ids, rng))
        return Batch(rows)

    def lengths(self, indices: np.ndarray) -> np.ndarray:
        """How many input ids these rows store."""
        order = np.argsort(indices)
        bounds = np.searchsorted(indices[order], self._firsts)
        lengths = np.empty(len(indices), np.int64)
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            places = order[bounds[number] : bounds[number + 1]]
            lengths[places] = self._shard(number).lengths(indices[places] - self._firsts[number])
        return lengths

    def _shard(self, number: int) -> Shard:
        if number not in self._open:
            if len(self._open) == MOST_OPEN_SHARDS:
                self._open.popitem()
            path = self._paths[number]
            self._open[number] = Shard(self.folder / path, self.meta["shards"][path]["bytes"])
        return self._open[number]

    def collator(self, **options: Any) -> Collator:
        """A `collate_fn` for this objective. The options are the fields of `Collator`."""
        return Collator(self._builder, **options)

    def sampler(self, batch_size: int, **options: Any) -> Sampler:
        """A `batch_sampler`. The options are the arguments of `Sampler`."""
        return Sampler(self, batch_size, **options)

    def batches(self, batch_size: int, collator: Collator | None = None, **options: Any) -> Batches:
        """Shuffled, collated and resumable batches. Each option goes to `Sampler`, or else to `DataLoader`."""
        from shardsmith.loader.batches import Batches

        ours = {name: options.pop(name) for name in Sampler.__init__.__kwdefaults__ or () if name in options}
        return Batches(self.sampler(batch_size, **ours), collator or self.collator(), **options)

    def to_datasets(self, format: str | None = "torch") -> Any:
        """The stored rows as a `datasets.Dataset` that maps the same files."""
        if self.remask:
            raise UserError("A `datasets.Dataset` gives the stored masks: load the rows without `remask`.")
        import datasets

        parts = [datasets.Dataset.from_file(str(self.folder / path)) for path in self._paths]
        return datasets.concatenate_datasets(parts).with_format(format)
