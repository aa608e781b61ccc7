"""Which rows make up an epoch, when sources are weighted."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shardsmith.core.errors import UserError
from shardsmith.core.mixing import shares
from shardsmith.loader.permutation import permute


@dataclass(frozen=True)
class SourceSize:
    rows: int
    tokens: int


class SourceShares:
    """An epoch has as many slots as there are rows, and each source fills a fixed number of them.

    A source is read in endless passes, each shuffled anew, and an epoch goes on where the last one stopped. So its rows
    come equally often.
    """

    def __init__(self, sources: Mapping[str, SourceSize], weights: Mapping[str, float], alpha: float | None) -> None:
        if not all(0 <= value < np.inf for value in (*weights.values(), alpha or 0)):
            raise UserError("`weights` and `alpha` must be numbers from 0 up.")
        if weights and (unweighted := [name for name in sources if name not in weights]):
            raise UserError(
                f"Some sources have a weight, but {unweighted} have none. Give the sampler `weights` with one for "
                "every source (0 leaves a source out), or `alpha=1` to read every row once."
            )
        self.rows = np.array([source.rows for source in sources.values()])
        tokens = [source.tokens for source in sources.values()]
        # Shares are of tokens, so a source with short rows needs more of them.
        wanted = shares(tokens, [weights.get(name) for name in sources], alpha) * self.rows / tokens
        if not wanted.any():
            raise UserError("Every source that has rows has the weight 0: raise one.")
        self.ends = np.rint(np.cumsum(wanted) / wanted.sum() * self.rows.sum()).astype(np.int64)
        self.quotas = np.diff(self.ends, prepend=0)

    def rows_in(self, slots: np.ndarray, seed: int, epoch: int) -> np.ndarray:
        if np.array_equal(self.quotas, self.rows):
            return slots
        sources = np.searchsorted(self.ends, slots, "right")
        draws = slots - (self.ends - self.quotas)[sources] + epoch * self.quotas[sources]
        passes, places = np.divmod(draws, self.rows[sources])
        rows = (np.cumsum(self.rows) - self.rows)[sources]
        for source in np.unique(sources).tolist():
            chosen = sources == source
            rows[chosen] += permute(places[chosen], int(self.rows[source]), (seed, source + 1), passes[chosen])
        return rows
