"""Which rows a rank trains on at each step: a pure function of the settings, the epoch and the step."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.loader.accelerate_loader import counted_epoch, dividing_ranks
from shardsmith.loader.mix import SourceShares
from shardsmith.loader.permutation import permute

if TYPE_CHECKING:
    from shardsmith.loader.dataset import Dataset
    from shardsmith.provenance.tracer import Origin

WINDOW_STEPS = 256  # steps that are worked out together, and whose rows `by_length` sorts


class Indices(list[int]):
    """A batch's rows. The seed of their fresh masks travels with them, so that any worker draws the same ones."""

    seed: tuple[int, ...]


class TracedRow(TypedDict):
    rank: int
    row: int
    documents: list[Origin]


class Sampler:
    """A batch sampler for `DataLoader`. `docs/training.md` describes the arguments."""

    def __init__(
        self,
        dataset: Dataset,
        batch_size: int,
        *,
        shuffle: bool | None = None,
        seed: int | None = None,
        by_length: bool = False,
        drop_last: bool = False,
        weights: Mapping[str, float] | None = None,
        alpha: float | None = None,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        self.dataset, self.by_length, self.drop_last = dataset, by_length, drop_last
        # If accelerate found a `batch_size` here, it would repeat rows to fill the last step.
        self.rank_rows = batch_size
        self.shuffle = dataset.partition == "train" if shuffle is None else shuffle
        self.seed = dataset.meta["config"]["seed"] if seed is None else seed
        self._rank, self._world_size = rank, world_size
        if batch_size < 1 or self.seed < 0 or not 0 <= self.rank < self.world_size:
            raise UserError(
                "A sampler needs `batch_size` from 1, `seed` from 0, and `rank` from 0 to `world_size` - 1."
            )
        self.mix = SourceShares(dataset.sources, _weights(dataset, weights, alpha), alpha)
        self._epoch_rows()  # refuses too few rows now, and not at the first step
        self.epoch = 0
        self.steps_done = 0  # counted by whoever trains, because workers fetch batches ahead
        self._resuming = False
        self._epoch_is_set = False

    # Ranks are looked up at each use: Lightning starts its processes after the sampler is made.
    @property
    def rank(self) -> int:
        return _process_group()[0] if self._rank is None else self._rank

    @property
    def world_size(self) -> int:
        return _process_group()[1] if self._world_size is None else self._world_size

    @property
    def sampler(self) -> Sampler:
        """Where accelerate and Lightning look for `set_epoch` in a batch sampler."""
        return self

    @property
    def step_rows(self) -> int:
        return self.rank_rows * self.world_size

    @property
    def steps(self) -> int:
        """The steps in a whole epoch, which are the same for every rank."""
        return -(-self._epoch_rows() // self.step_rows)

    def _epoch_rows(self) -> int:
        """The last step needs a row for every rank. It borrows from the step before, if that has any to spare."""
        rows = len(self.dataset)
        if self.drop_last or self.rank_rows == 1 or rows < self.world_size:
            rows -= rows % self.step_rows
        if not rows:
            raise UserError(
                f"The {len(self.dataset):,} rows of {self.dataset.partition} do not fill one step: "
                "lower `batch_size` or `world_size`, or turn off `drop_last`."
            )
        return rows

    def _ranks_served(self) -> Sequence[int]:
        """Whose batches to give at each step: this rank's, or those of all if accelerate picks this rank's itself."""
        if not (found := dividing_ranks(self)):
            return [self.rank]
        if self._rank not in (None, found[0]) or self._world_size not in (None, found[1]):
            raise UserError(
                f"accelerate has made this process rank {found[0]} of {found[1]}, but the sampler was given "
                f"{self.rank} of {self.world_size}: leave `rank` and `world_size` out, or do not prepare the loader."
            )
        self._rank, self._world_size = found
        return range(self.world_size)

    def __len__(self) -> int:
        return len(self._ranks_served()) * self.steps

    def set_epoch(self, epoch: int) -> None:
        # accelerate counts epochs from 0 even in a resumed run, so its count yields to any other.
        if counted_epoch() is None:
            self._epoch_is_set = True
        elif self._epoch_is_set:
            return
        if epoch != self.epoch:
            self.epoch, self.steps_done = epoch, 0

    def advance(self) -> None:
        """Note that training has taken a batch. After the last one, the next epoch begins."""
        self.steps_done += 1
        if self.steps_done == self.steps:
            self.set_epoch(self.epoch + 1)

    def state_dict(self) -> dict[str, Any]:
        """A few plain values, the same on every rank."""
        return {"epoch": self.epoch, "step": self.steps_done, "settings": self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, value in self._settings().items():
            if state["settings"][name] != value:
                raise UserError(
                    f"The saved state has {name} {state['settings'][name]!r}, and this sampler {value!r}, so rows "
                    "would be repeated or skipped. Go back to the saved setting, or start a new epoch with `set_epoch`."
                )
        self.epoch, self.steps_done = state["epoch"], state["step"]
        self._resuming = self._epoch_is_set = True

    def _settings(self) -> dict[str, Any]:
        """All that decides which rows share a step. Ranks can change, if `batch_size` makes up for it."""
        source = "" if self.dataset.source is None else f"{self.dataset.source} in "
        return {
            "data": f"{source}{self.dataset.partition} of {self.dataset.meta['content']}",
            "batch_size * world_size": self.step_rows,
            "rows in an epoch": self._epoch_rows(),
            "rows by source": self.mix.quotas.tolist(),
            **{name: getattr(self, name) for name in ("shuffle", "seed", "by_length")},
        }

    def __iter__(self) -> Iterator[Indices]:
        """The current epoch from its start, or once from where a loaded state stopped."""
        if not self._resuming:
            self.steps_done = 0
        epoch, first, self._resuming = self.epoch, self.steps_done, False
        ranks, world_size = self._ranks_served(), self.world_size
        for start in range(first - first % WINDOW_STEPS, self.steps, WINDOW_STEPS):
            for step, rows in enumerate(self._window(epoch, start), start):
                for rank in ranks if step >= first else ():
                    indices = Indices(rows[rank::world_size].tolist())
                    indices.seed = (self.seed, epoch, step, rank)
                    yield indices

    def trace(self, step: int, epoch: int = 0) -> list[TracedRow]:
        """The rows of each rank in turn at that step, which counts from 0 and may run on into later epochs."""
        if step < 0 or epoch < 0:
            raise UserError("`step` and `epoch` count from 0.")
        later_epochs, step = divmod(step, self.steps)
        rows = self._window(epoch + later_epochs, step - step % WINDOW_STEPS)[step % WINDOW_STEPS].tolist()
        documents = {row: self.dataset.trace(row) for row in sorted(rows)}  # so that each shard is looked up once
        return [
            TracedRow(rank=rank, row=row, documents=documents[row])
            for rank in range(self.world_size)
            for row in rows[rank :: self.world_size]
        ]

    def _window(self, epoch: int, start: int) -> list[np.ndarray]:
        """The rows of all ranks, for each step from `start` on."""
        numbers, end = np.arange(start, min(start + WINDOW_STEPS, self.steps) + 1), self._epoch_rows()
        bounds = np.where(numbers == self.steps, end, np.minimum(numbers * self.step_rows, end - self.world_size))
        slots = np.arange(bounds[0], bounds[-1])
        if self.shuffle:
            slots = permute(slots, len(self.dataset), (self.seed,), epoch)
        rows = self.mix.rows_in(slots, self.seed, epoch)
        if self.by_length:
            rows = rows[np.argsort(self.dataset.lengths(rows), kind="stable")]
        steps = [rows[first:last] for first, last in pairwise((bounds - bounds[0]).tolist())]
        if self.by_length and self.shuffle:
            return [steps[step] for step in np.random.default_rng([self.seed, epoch, start]).permutation(len(steps))]
        return steps


def _weights(dataset: Dataset, weights: Mapping[str, float] | None, alpha: float | None) -> Mapping[str, float]:
    """The config's weights steer training, unless the shards are mixed already or the caller asks for another mix."""
    sources = dataset.meta["config"]["sources"]
    if weights is None:
        configured = {source["name"]: source["weight"] for source in sources if source.get("weight") is not None}
        is_unmixed_train = dataset.partition == "train" and dataset.source is None and "mix" not in dataset.meta
        return configured if alpha is None and is_unmixed_train else {}
    if alpha is not None:
        raise UserError("Give `weights` or `alpha`, not both.")
    names = [source["name"] for source in sources]
    if unknown := weights.keys() - names:
        raise UserError(f"`weights` names {sorted(unknown)}, but the sources are {names}.")
    return weights


def _process_group() -> tuple[int, int]:
    """This process's rank, and the number of ranks: from `torch.distributed`, or as `torchrun` announces them."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
