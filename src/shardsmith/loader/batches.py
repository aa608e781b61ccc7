"""A `DataLoader` that knows how far training has come."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch

from shardsmith.core.errors import UserError
from shardsmith.loader.collator import Collator
from shardsmith.loader.sampler import Sampler, TracedRow


class Batches:
    """Each iteration is the next epoch.

    It wraps `DataLoader` and is not one, so that Lightning saves its state and nothing divides it among ranks again.
    """

    def __init__(self, sampler: Sampler, collator: Collator, **options: Any) -> None:
        self.sampler = self.batch_sampler = sampler  # Lightning looks for both
        if not options.get("in_order", True):
            raise UserError("With `in_order=False`, a resumed run would repeat and skip batches: leave it out.")
        # With a generator of its own, starting an epoch leaves the model's random numbers alone.
        options = {"generator": torch.Generator(), "collate_fn": collator} | options
        self._loader = torch.utils.data.DataLoader(sampler.dataset, batch_sampler=sampler, **options)

    def __len__(self) -> int:
        return self.sampler.steps

    @property
    def epoch(self) -> int:
        """The epoch of the next batch."""
        return self.sampler.epoch

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self._loader:
            self.sampler.advance()
            yield batch

    def trace(self, step: int, epoch: int = 0) -> list[TracedRow]:
        return self.sampler.trace(step, epoch)

    def state_dict(self) -> dict[str, Any]:
        return self.sampler.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.sampler.load_state_dict(state)
