"""Turn the sizes that the config asks of `valid` and `test`, each a share or a count of documents, into thresholds."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from shardsmith.core.cutoff import cutoff
from shardsmith.core.errors import UserError
from shardsmith.partition.settings import PartitionSettings
from shardsmith.partition.shares import DRAWS, Thresholds

TRIAL_SHARE = 0.1  # what a trial holds out in place of a count that would take more

# Reads, chunk by chunk, the draws of the documents that a partition would keep.
Draws = Callable[[], Iterable[np.ndarray]]


def thresholds_for(settings: PartitionSettings, draws_for: Callable[[str], Draws]) -> Thresholds:
    """`draws_for` is called only with the name of a partition whose size is a count."""
    widths = {}
    for name, size in (("valid", settings.valid), ("test", settings.test)):
        widths[name] = int(size * DRAWS) if size < 1 else _width(name, int(size), draws_for(name), settings)
    if sum(widths.values()) > DRAWS:
        raise UserError("partition.valid and partition.test ask for more documents than the sources hold: lower them")
    return Thresholds(widths["valid"], DRAWS - widths["test"])


def _width(partition: str, count: int, draws: Draws, settings: PartitionSettings) -> int:
    """How many draws, from the partition's own end of the range, hold as near to `count` documents as ties allow."""
    available = sum(map(len, draws()))
    if settings.is_trial and count > TRIAL_SHARE * available:
        return int(TRIAL_SHARE * DRAWS)
    asked = sum(int(size) for size in (settings.valid, settings.test))  # a share counts as 0
    is_train_assigned = "train" in settings.assigned.values()
    if not settings.is_trial and (asked > available or (asked == available and not is_train_assigned)):
        raise UserError(
            f"`partition` holds out {asked:,} documents, but the sources that are not assigned have only "
            f"{available:,}, and train needs some: lower partition.{partition}, or give a share such as 0.05"
        )

    def from_own_end() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((~chunk if partition == "test" else chunk, np.ones(len(chunk))) for chunk in draws())

    draw, below, tied = cutoff(from_own_end, count)
    takes_the_tied = tied and (not below or count - below >= tied / 2)
    return draw + 1 if takes_the_tied else draw
