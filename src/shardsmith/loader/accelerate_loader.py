"""Learn what a `DataLoader` prepared by accelerate, as in `Trainer`, is doing with our sampler, data set or collator.

Such a loader divides batches among ranks and counts epochs, but has no hook that reliably tells either to what it
wraps. So these functions look for its objects among our callers. Unless accelerate is imported, they do nothing.
"""

import inspect
import sys
from typing import Any

from shardsmith.core.errors import UserError


def dividing_ranks(sampler: object) -> tuple[int, int] | None:
    """This rank and the number of ranks, if the caller will give each rank one of the sampler's batches in turn."""
    if is_dispatching():
        raise UserError("With `dispatch_batches=True`, accelerate would cut up the sampler's batches: leave it out.")
    divider = _caller("BatchSamplerShard")
    if divider is None or divider.batch_sampler is not sampler:
        return None
    return divider.process_index, divider.num_processes


def is_dispatching() -> bool:
    """Whether one process reads for all and slices every tensor among them. It is the default for streamed data."""
    return _caller("DataLoaderDispatcher") is not None


def counted_epoch() -> int | None:
    """The epoch by the count of the prepared loader that is calling, if one is."""
    loader = _caller("DataLoaderShard")
    return None if loader is None else loader.iteration


def _caller(class_name: str) -> Any:
    """The nearest object of that class in `accelerate.data_loader` that has a method running, or None."""
    module = sys.modules.get("accelerate.data_loader")
    frame = module and inspect.currentframe()
    while module and frame:
        if frame.f_globals is vars(module) and isinstance(frame.f_locals.get("self"), getattr(module, class_name)):
            return frame.f_locals["self"]
        frame = frame.f_back
    return None
