"""Which rows a rank trains on at each step: a pure function of the settings, the epoch and the step."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.loader.mix import Mix
from shardsmith.loader.permutation import permute

if TYPE_CHECKING:
    from shardsmith.loader.dataset import Dataset

WINDOW_STEPS = 256  # steps that are worked out together, and whose rows `by_length` sorts


class Indices(list[int]):
    """A batch's rows. The seed of their fresh masks travels with them, so that any worker draws the same ones."""

    seed: tuple[int, ...]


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
        found_rank, found_size = _process_group()
        self.dataset, self.batch_size, self.by_length = dataset, batch_size, by_length
        self.shuffle = dataset.partition == "train" if shuffle is None else shuffle
        self.seed = dataset.meta["config"]["seed"] if seed is None else seed
        self.rank = found_rank if rank is None else rank
        self.world_size = found_size if world_size is None else world_size
        if batch_size < 1 or self.seed < 0 or not 0 <= self.rank < self.world_size:
            raise UserError(
                "A sampler needs `batch_size` from 1, `seed` from 0, and `rank` from 0 to `world_size` - 1."
            )
        self.mix = Mix(dataset.sources, _weights(dataset, weights, alpha), alpha)

        # The last step may be smaller, but it has a row for every rank or there is no such step.
        self.step_rows = batch_size * self.world_size
        left_over = len(dataset) % self.step_rows
        self.rows = len(dataset) - (left_over if drop_last or left_over < self.world_size else 0)
        if not self.rows:
            raise UserError(
                f"The {len(dataset):,} rows of {dataset.partition} do not fill one step: "
                "lower `batch_size` or `world_size`, or turn off `drop_last`."
            )
        self.epoch = 0
        self.steps_done = 0  # counted by whoever trains, because workers fetch batches ahead
        self._resuming = False

    def __len__(self) -> int:
        """The steps in a whole epoch, which are the same for every rank."""
        return -(-self.rows // self.step_rows)

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.epoch:
            self.epoch, self.steps_done = epoch, 0

    def advance(self) -> None:
        """Note that training has taken a batch. After the last one, the next epoch begins."""
        self.steps_done += 1
        if self.steps_done == len(self):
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
        self.epoch, self.steps_done, self._resuming = state["epoch"], state["step"], True

    def _settings(self) -> dict[str, Any]:
        """All that decides which rows share a step. Ranks can change, if `batch_size` makes up for it."""
        return {
            "data": f"{self.dataset.partition} of {self.dataset.meta['content']}",
            "batch_size * world_size": self.step_rows,
            "rows in an epoch": self.rows,
            "rows by source": self.mix.quotas.tolist(),
            **{name: getattr(self, name) for name in ("shuffle", "seed", "by_length")},
        }

    def __iter__(self) -> Iterator[Indices]:
        """The current epoch from its start, or once from where a loaded state stopped."""
        if not self._resuming:
            self.steps_done = 0
        epoch, first, self._resuming = self.epoch, self.steps_done, False
        for start in range(first - first % WINDOW_STEPS, len(self), WINDOW_STEPS):
            for step, rows in enumerate(self._window(epoch, start), start):
                if step >= first:
                    indices = Indices(rows[self.rank :: self.world_size].tolist())
                    indices.seed = (self.seed, epoch, step, self.rank)
                    yield indices

    def _window(self, epoch: int, start: int) -> list[np.ndarray]:
        """The rows of all ranks, for each step from `start` on."""
        slots = np.arange(start * self.step_rows, min((start + WINDOW_STEPS) * self.step_rows, self.rows))
        if self.shuffle:
            slots = permute(slots, len(self.dataset), (self.seed,), epoch)
        rows = self.mix.rows_in(slots, self.seed, epoch)
        if self.by_length:
            rows = rows[np.argsort(self.dataset.lengths(rows), kind="stable")]
        steps = [rows[first : first + self.step_rows] for first in range(0, len(rows), self.step_rows)]
        if self.by_length and self.shuffle:
            return [steps[step] for step in np.random.default_rng([self.seed, epoch, start]).permutation(len(steps))]
        return steps


def _weights(dataset: Dataset, weights: Mapping[str, float] | None, alpha: float | None) -> Mapping[str, float]:
    """The config's weights steer training, unless the caller asks for another mix."""
    sources = dataset.meta["config"]["sources"]
    if weights is None:
        configured = {source["name"]: source["weight"] for source in sources if source.get("weight")}
        return configured if alpha is None and dataset.partition == "train" else {}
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
