"""One partition of an output folder, as a sequence of rows."""

from __future__ import annotations

import operator
import random
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from shardsmith.config.objective import Objective
from shardsmith.core.errors import UserError
from shardsmith.loader.accelerate_loader import counted_epoch
from shardsmith.loader.collator import Collator
from shardsmith.loader.mix import SourceSize
from shardsmith.loader.row_list import RowList, join
from shardsmith.loader.sampler import Indices, Sampler
from shardsmith.loader.shard import Shard
from shardsmith.rows.builder import builder_for
from shardsmith.store.meta import partitions_of, read_meta, shards_of
from shardsmith.store.outputs import fetched, local_folder, name_of_output
from shardsmith.store.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

    from shardsmith.loader.batches import Batches
    from shardsmith.provenance.tracer import Fate, Origin, Tracer

MOST_OPEN_SHARDS = 20_000  # Linux allows a process 65,530 memory maps


def load(
    folder: str | PathLike[str], partition: str = "train", *, source: str | None = None, remask: bool = False
) -> Dataset:
    """The rows of a partition, or of one source in it, memory-mapped. `remask` masks them afresh at each read.

    `folder` may be a URL. Each shard is then downloaded when one of its rows is first needed.
    """
    partition = "valid" if partition == "validation" else partition
    return Dataset(local_folder(folder).expanduser().absolute(), partition, source, remask)


class Dataset:
    """Opening it reads the meta file alone. A process maps a shard when it first needs one of its rows."""

    def __init__(self, folder: Path, partition: str, source: str | None, remask: bool) -> None:
        self.folder, self.partition, self.source, self.remask = folder, partition, source, remask
        self.meta, self._name = read_meta(folder), name_of_output(folder)
        present = partitions_of(self.meta)
        if partition not in present:
            raise UserError(f"{self._name} has no rows in {partition!r}. It has: {', '.join(present)}.")
        self.tokenizer_folder = folder / self.meta["tokenizer"]["path"]
        self.vocabulary = Vocabulary.load(self.tokenizer_folder)
        self.objective = Objective(**self.meta["config"]["objective"])
        if remask and not self.objective.settings.masks:
            raise UserError(
                f"{self._name} holds `{self.objective.name}` rows, which have no masks: leave `remask` out."
            )
        self._builder = builder_for(self.objective, self.vocabulary)

        self._paths = self._shard_paths()
        facts = [self.meta["shards"][path] for path in self._paths]
        self._firsts = [0, *accumulate(shard["rows"] for shard in facts)]
        self._open: dict[int, Shard] = {}
        self._opened_tracer: Tracer | None = None
        self._epoch: torch.Tensor | None = None  # known only under `Trainer` or accelerate
        # The meta file lists a source's shards together, so each source is one run of rows.
        self.sources: dict[str, SourceSize] = {}
        for shard in facts:
            size = self.sources.get(shard["source"], SourceSize(0, 0))
            self.sources[shard["source"]] = SourceSize(size.rows + shard["rows"], size.tokens + shard["tokens"])

    def _shard_paths(self) -> list[str]:
        sources = {path: self.meta["shards"][path]["source"] for path in shards_of(self.meta, self.partition)}
        paths = [path for path, source in sources.items() if self.source in (None, source)]
        if not paths:
            raise UserError(
                f"{self._name} has no rows of the source {self.source!r} in {self.partition}. "
                f"Those with rows there are {list(dict.fromkeys(sources.values()))}."
            )
        return paths

    def __repr__(self) -> str:
        source = "" if self.source is None else f" from {self.source}"
        return f"<{len(self):,} {self.objective.name} rows{source} of {self.partition} in {self._name}>"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open": {}, "_opened_tracer": None}

    def __len__(self) -> int:
        # The length is all that `Trainer`'s loader is sure to ask of a data set as each epoch starts.
        if self.remask and (epoch := counted_epoch()) is not None:
            self._share_epoch(epoch)
        return self._firsts[-1]

    def _share_epoch(self, epoch: int) -> None:
        """Keep it in shared memory, since workers may outlive an epoch."""
        import torch

        if self._epoch is None:
            self._epoch = torch.zeros((), dtype=torch.int64, device="cpu")
        self._epoch.share_memory_().fill_(epoch)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        # `Trainer` infers lengths only from a true dict. The rows that it trains on come from `__getitems__`.
        return dict(self.__getitems__([operator.index(index)])[0])

    def __getitems__(self, indices: Sequence[int]) -> RowList:
        """What `DataLoader` calls for a whole batch."""
        views, everything = [], range(self._firsts[-1])
        for index in indices:
            row = everything[index]
            number = bisect_right(self._firsts, row) - 1
            shard = self._shard(number)
            views.append(shard.row(row - self._firsts[number]))
        rows = dict(zip(shard.columns, map(join, zip(*views, strict=True)), strict=True))
        if self.remask:
            rng = np.random.default_rng(self._mask_seed(indices))
            rows = self._builder.remask(rows, rng)
        return RowList(rows)

    def _mask_seed(self, indices: Sequence[int]) -> Sequence[int]:
        """Where the epoch is known, the seed depends on no earlier draw, so that a resumed run finds the same one."""
        if isinstance(indices, Indices):
            return indices.seed
        if self._epoch is not None:
            return [self.meta["config"]["seed"], int(self._epoch), *(int(row) % self._firsts[-1] for row in indices)]
        return [random.getrandbits(64)]  # `DataLoader` seeds `random` for each worker and epoch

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
            self._open[number] = Shard(fetched(self.folder, path), self.meta["shards"][path]["bytes"])
        return self._open[number]

    def trace(self, index: int) -> list[Origin]:
        """The source, file, line and id of each document in that row."""
        row = operator.index(index)
        return self._tracer.row(row + self._firsts[-1] if -self._firsts[-1] <= row < 0 else row, self.partition)

    def trace_record(self, file: str | PathLike[str], line: int, position: int | None = None) -> Fate:
        """The partition and rows that hold the record, or why it was dropped."""
        return self._tracer.record(fspath(file), line, position)

    @property
    def _tracer(self) -> Tracer:
        from shardsmith.provenance.tracer import Tracer

        self._opened_tracer = self._opened_tracer or Tracer(self.folder, self.meta, self.source)
        return self._opened_tracer

    def collator(self, **options: Any) -> Collator:
        """A `collate_fn` for this objective. The options are the fields of `Collator`."""
        return Collator(self._builder, **options)

    def sampler(self, batch_size: int, **options: Any) -> Sampler:
        """A `batch_sampler`. The options are the arguments of `Sampler`."""
        return Sampler(self, batch_size, **options)

    def batches(self, batch_size: int, collator: Collator | None = None, **options: Any) -> Batches:
        """Shuffled, collated and resumable batches. Each option goes to `Sampler`, or else to `DataLoader`."""
        from shardsmith.loader.batches import Batches

        if collator and "collate_fn" in options:
            raise UserError("Give `collator` or `collate_fn`, not both.")
        ours = {name: options.pop(name) for name in Sampler.__init__.__kwdefaults__ or () if name in options}
        return Batches(self.sampler(batch_size, **ours), collator or self.collator(), **options)

    def to_datasets(self, format: str | None = "torch") -> Any:
        """The stored rows as a `datasets.Dataset` that maps the same files."""
        if self.remask:
            raise UserError("A `datasets.Dataset` gives the stored masks: load the rows without `remask`.")
        import datasets

        from shardsmith.loader.stackable_dataset import StackableDataset

        parts = [datasets.Dataset.from_file(str(fetched(self.folder, path))) for path in self._paths]
        joined = datasets.concatenate_datasets(parts)
        if "seq_lengths" in joined.column_names:
            joined = StackableDataset(joined.data, joined.info, fingerprint=joined._fingerprint)
        return joined.with_format(format)
